"""Which runs a call selects, each one once, whatever versions of it are on disk."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Protocol

from bids_idgcn.bids.filters import EntityFilter
from bids_idgcn.bids.locate import RUN_FMRIPREP, description, is_image, is_series, made_by_this_app
from bids_idgcn.bids.names import (
    VARIANT_KEYS,
    File,
    RunFile,
    functional_folders,
    misnamed,
    names_in,
    subfolders,
)
from bids_idgcn.core.errors import DatasetError, NoMatchError, UsageError, listing
from bids_idgcn.core.ids import match_ids
from bids_idgcn.core.records import Atlas, Dataset, Visit
from bids_idgcn.core.settings import SelectionSettings

logger = logging.getLogger(__name__)

_USUAL_SPACE = "mni152nlin6asym"
_ATLAS_KEYS = {"atlas", "seg"}
_RESTING = re.compile(r"(?i:^rest|resting|^rs(fmri)?\d*$)|Rest|^$")  # or no task at all


class AtlasInUse(Protocol):
    """What choosing runs needs to know of the atlas. ``spaces`` is empty if they are unknown."""

    @property
    def regions(self) -> Atlas: ...
    @property
    def spaces(self) -> tuple[str, ...]: ...
    @property
    def packaged(self) -> bool: ...


def discover(
    datasets: tuple[Dataset, ...],
    selection: SelectionSettings,
    atlas: AtlasInUse,
    preferred: Mapping[str, str],
) -> list[RunFile]:
    """Select runs. Of several versions of a run, one with the ``preferred`` entities is taken."""
    people = _choose_people(datasets, selection.participant_label)
    found = [item for person in people.values() for item in every_version(person)]
    _name_the_misnamed(datasets, people, everyone=not selection.participant_label)
    if not found:
        raise NoMatchError(
            f"{listing(people)}: no preprocessed BOLD image in a template's space, and no parcel "
            f"time series. Run {RUN_FMRIPREP} for them first."
        )
    found = _filter(found, selection)
    versions = defaultdict(list)
    for item in _in_atlas_space(found, atlas, selection.space or preferred.get("space")):
        versions[item.visit.participant_id, item.file.run].append(item)
    chosen = [_one_version(items, atlas, preferred) for items in versions.values()]

    narrowed = selection.session_id or selection.bids_filter_file
    if not narrowed and (idle := people.keys() - {item.visit.participant_id for item in chosen}):
        logger.warning("No run to read for %s.", listing(sorted(idle)))
    _check_one_template(chosen)
    return _without_concatenations(chosen)


def selected_runs(datasets: tuple[Dataset, ...], selection: SelectionSettings) -> list[RunFile]:
    """Every version of the selected runs, whatever the atlas."""
    people = _choose_people(datasets, selection.participant_label)
    found = [item for person in people.values() for item in every_version(person)]
    return _filter(found, selection) if found else []


def participants(datasets: tuple[Dataset, ...]) -> list[Visit]:
    """Everyone who has a folder, as a visit without a session."""
    return list(_choose_people(datasets, ()).values())


def shared_variant(found: Iterable[RunFile]) -> dict[str, str]:
    """The space, resolution, fork ... that all these runs have in common."""
    return dict(sorted(frozenset.intersection(*(item.file.variant for item in found))))


def _choose_people(datasets: tuple[Dataset, ...], labels: tuple[str, ...]) -> dict[str, Visit]:
    people: dict[str, Visit] = {}
    for dataset in datasets:
        for source_id in subfolders(dataset.root, "sub"):
            name = f"sub-{dataset.name or ''}{source_id.removeprefix('sub-')}"
            if name in people:
                raise UsageError(
                    f"{dataset.root / source_id} and {people[name].dataset.root}/"
                    f"{people[name].source_id} would both be {name}. Choose another --dataset NAME."
                )
            people[name] = Visit(name, None, source_id, dataset)
    if not labels:
        return people

    chosen = match_ids(labels, list(people), "--participant-label")
    if missing := [label for label in labels if label not in chosen]:
        raise NoMatchError(
            f"--participant-label {listing(missing)}: no such participant. "
            f"There are: {listing(people)}."
        )
    return {name: people[name] for name in sorted(chosen.values())}


def _name_the_misnamed(
    datasets: tuple[Dataset, ...], people: Mapping[str, Visit], *, everyone: bool
) -> None:
    if everyone:
        folders = [d.root / n for d in datasets for n in names_in(d.root) if n.startswith("sub-")]
    else:
        folders = [person.dataset.root / person.source_id for person in people.values()]
    if paths := [path for folder in folders for path in misnamed(folder)]:
        logger.warning(
            "Left out, as a BIDS label holds only letters and digits: %s.", listing(paths, 4)
        )


def every_version(person: Visit) -> Iterable[RunFile]:
    """All that could be read of a participant, selected or not."""
    for files in functional_folders(person.dataset.root / person.source_id):
        for file in files:
            if not (is_image(file) or is_series(file)):
                continue
            if f"sub-{file.entities.get('sub')}" != person.source_id:
                raise DatasetError(
                    f"{file.path} lies in the folder of another participant. Move or rename it."
                )
            folders = file.folder.parts[len(person.dataset.root.parts) :]
            session = next((name for name in folders if name.startswith("ses-")), None)
            if "ses" in file.entities:
                session = f"ses-{file.entities['ses']}"
            yield RunFile(replace(person, session_id=session), file, files)


def _filter(found: list[RunFile], selection: SelectionSettings) -> list[RunFile]:
    query = {}
    if path := selection.bids_filter_file:
        entity_filter = EntityFilter(path)
        query = entity_filter.query
        if not (passing := [item for item in found if entity_filter.matches(item.file)]):
            raise NoMatchError(
                f"--bids-filter-file {path} matches no run. "
                f"There are: {listing((item.file.name for item in found), 4)}."
            )
        found = passing
    if sessions := {label.removeprefix("ses-") for label in selection.session_id}:
        found = _having(found, "ses", sessions.__contains__, f"--session-id {listing(sessions)}")
    if tasks := {label.removeprefix("task-") for label in selection.task_id}:
        found = _having(found, "task", tasks.__contains__, f"--task-id {listing(tasks)}")
    elif "task" not in query:
        asked = "The default, resting-state tasks (choose others with --task-id),"
        found = _having(found, "task", _RESTING.search, asked)
    if space := selection.space:
        if not (passing := [item for item in found if _lies_in(item.file, space)]):
            raise NoMatchError(f"--space {space} matches no run. The runs have: {_spaces(found)}.")
        found = passing
    return found


def _lies_in(file: File, space: str) -> bool:
    """A template without a cohort stands for any of them. fMRIPrep's spelling is taken too."""
    names = (file.space, file.space.partition("+")[0], file.entities.get("space", ""))
    return space.replace(":cohort-", "+").lower() in map(str.lower, names)


def _spaces(found: list[RunFile]) -> str:
    return listing(sorted({item.file.space or "no space" for item in found}))


def _having(
    found: list[RunFile], key: str, accept: Callable[[str], object], asked: str
) -> list[RunFile]:
    passing = [item for item in found if accept(item.file.entities.get(key, ""))]
    if not passing:
        raise NoMatchError(f"{asked} matches no run. The runs have: {_values(found, key)}.")
    return passing


def _values(found: list[RunFile], key: str) -> str:
    values = {item.file.entities.get(key) for item in found}
    return listing(sorted(f"{key}-{value}" if value else f"no {key}-" for value in values))


def _in_atlas_space(found: list[RunFile], atlas: AtlasInUse, asked: str | None) -> list[RunFile]:
    """Drop images that the atlas does not fit. With --space, the user vouches for their atlas."""
    if not atlas.spaces or (asked and not atlas.packaged):
        return found
    fitting = [
        item
        for item in found
        if is_series(item.file) or any(_lies_in(item.file, space) for space in atlas.spaces)
    ]
    if not fitting:
        vouch = f" If it fits them all the same, pass --space {found[0].file.space}."
        raise DatasetError(
            f"The atlas {atlas.regions.name} is in {' or '.join(atlas.spaces)}, but the images "
            f"are in {_spaces(found)}. Give an --atlas in their space, or preprocess them into "
            f"the atlas's (fMRIPrep's --output-spaces).{'' if atlas.packaged else vouch}"
        )
    runs = {(item.visit, item.file.run) for item in fitting}
    if lost := [item.file.name for item in found if (item.visit, item.file.run) not in runs]:
        logger.warning("Left out, as the atlas is not in their space: %s.", listing(lost, 4))
    return fitting


def _check_one_template(chosen: list[RunFile]) -> None:
    """One label image cannot fit two templates or cohorts, unless both are versions of MNI152."""
    images = [item for item in chosen if is_image(item.file)]
    spaces = {item.file.space.lower() for item in images}
    if len({"mni152" if space.startswith("mni152") else space for space in spaces}) > 1:
        raise UsageError(
            f"The images are in several templates: {_spaces(images)}. Name the atlas's, as in "
            f"--space {images[0].file.space}."
        )


def _one_version(
    versions: list[RunFile], atlas: AtlasInUse, preferred: Mapping[str, str]
) -> RunFile:
    if len(versions) == 1:
        return versions[0]

    def rank(item: RunFile) -> tuple[object, ...]:
        entities = item.file.entities
        return (
            -len(entities.items() & preferred.items()),
            not is_image(item.file),
            item.file.atlas != atlas.regions.name.lower(),
            not item.file.names_atlas(atlas.regions.name),
            "reg" not in entities,  # C-PAC's final images have it
            "echo" in entities,  # the combination of the echoes has none
            (atlas.packaged or is_series(item.file)) and item.file.space.lower() != _USUAL_SPACE,
        )

    best = min(map(rank, versions))
    tied = [item for item in versions if rank(item) == best]
    keys = sorted(VARIANT_KEYS - {"res", "den"})
    if differing := [key for key in keys if len({i.file.entities.get(key) for i in tied}) > 1]:
        # Series of other atlases alone are a lack of the dataset, which a model may do without.
        raise (DatasetError if _ATLAS_KEYS & {*differing} else UsageError)(
            f"{tied[0].file.folder} holds one run in several versions: "
            f"{'; '.join(_values(tied, key) for key in differing)}. "
            + _how_to_choose(tied[-1].file, differing)
        )
    # Resolutions give nearly the same parcel means, so the usual 2 mm one is as good as any.
    return min(tied, key=lambda item: item.file.entities.get("res", "").lstrip("0") != "2")


def _how_to_choose(example: File, keys: list[str]) -> str:
    if set(keys) <= {"space", "cohort"} and example.space:
        return f"Name the atlas's space, as in --space {example.space}."
    query = json.dumps({"bold": {key: example.entities.get(key) for key in keys}})
    advice = f"Choose with a --bids-filter-file that holds {query}"
    return advice + (", and give that atlas with --atlas." if _ATLAS_KEYS & {*keys} else ".")


def _without_concatenations(chosen: list[RunFile]) -> list[RunFile]:
    """XCP-D can also write a visit's runs joined together, under a name with no ``run-``."""
    joined = {
        (item.visit, tuple(pair for pair in item.file.run if pair[0] not in dropped))
        for item in chosen
        for dropped in (("run",), ("run", "dir"))
        if any(key in item.file.entities for key in dropped)
    }
    repeated = dict.fromkeys(
        item
        for item in chosen
        if (item.visit, item.file.run) in joined
        and is_series(item.file)
        and not made_by_this_app(description(item.visit.dataset.root))
    )
    if repeated:
        names = listing((item.file.name for item in repeated), 3)
        logger.info("Left out, as the numbered runs joined together: %s.", names)
    return [item for item in chosen if item not in repeated]
