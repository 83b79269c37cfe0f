"""brainlife's loose input files, linked into a dataset that the app can read."""

import filecmp
import re
from pathlib import Path
from typing import Any

from bids_idgcn.bids.locate import description, made_by_this_app
from bids_idgcn.core.atomic import write_json
from bids_idgcn.core.errors import (
    DataError,
    DatasetError,
    MissingInputError,
    OutputError,
    UsageError,
    listing,
)
from bids_idgcn.derivatives.extractions import stored_extractions
from bids_idgcn.platforms.brainlife_config import Config, Input

Entities = dict[str, str]

# Each BIDS entity, and the keys of brainlife's metadata that may hold it.
_META_KEYS = {
    "sub": ("subject",),
    "ses": ("session",),
    "task": ("task", "TaskName"),
    "acq": ("acquisition", "acq"),
    "dir": ("dir",),
    "run": ("run",),
}
# Where brainlife's fMRIPrep app puts these, beside the image's folder bold_img.
_COMPANIONS = {"mask": Path("bold_mask/mask.nii.gz"), "regressors": Path("regress/regressors.tsv")}


def stage(config: Config, dataset: Path) -> None:
    """Fill the empty folder ``dataset``."""
    images, extracted = config.inputs["bold"], config.inputs["connectivity"]
    if bool(images) == bool(extracted):
        raise UsageError(
            "config.json must give either bold (preprocessed images) or connectivity (the output "
            "folders of earlier tasks of this app)."
        )
    if images:
        _stage_images(config, dataset)
    else:
        _merge([item.path for item in extracted], dataset, config.extraction_label)


def _stage_images(config: Config, dataset: Path) -> None:
    images = config.inputs["bold"]
    runs = [_entities(image, task="rest") for image in images]
    _check_distinct(images, runs)
    masks = _companions(config, "mask", runs)
    regressors = _companions(config, "regressors", runs)
    for image, run, mask, confounds in zip(images, runs, masks, regressors, strict=True):
        folders = [f"{key}-{run[key]}" for key in ("sub", "ses") if key in run]
        stem = dataset.joinpath(*folders, "func", _name(run))
        spatial = f"{stem}_space-{_space(image, config.space)}"
        write_json(Path(f"{spatial}_desc-preproc_bold.json"), image.meta)
        _link(image.path, Path(f"{spatial}_desc-preproc_bold{_extension(image.path)}"))
        if mask:
            _link(mask, Path(f"{spatial}_desc-brain_mask{_extension(mask)}"))
        if confounds:
            _link(confounds, Path(f"{stem}_desc-confounds_timeseries.tsv"))
            if (sidecar := confounds.with_suffix(".json")).exists():
                _link(sidecar, Path(f"{stem}_desc-confounds_timeseries.json"))
    _describe(dataset, [image.meta for image in images])


def _label(value: object) -> str:
    return re.sub(r"[^A-Za-z0-9]", "", "" if value is None else str(value))


def _entities(item: Input, **defaults: str) -> Entities:
    entities = {}
    for entity, keys in _META_KEYS.items():
        values = (item.meta[key] for key in keys if item.meta.get(key) is not None)
        labels = (_label(str(value).removeprefix(f"{entity}-")) for value in values)
        if label := next(filter(None, labels), defaults.get(entity)):
            entities[entity] = label
    if "sub" not in entities:
        raise DataError(f"config.json gives no subject for {item.path}. Set it in its metadata.")
    return entities


def _name(run: Entities) -> str:
    return "_".join(f"{key}-{value}" for key, value in run.items())


def _check_distinct(images: list[Input], runs: list[Entities]) -> None:
    subjects: dict[str, str] = {}
    seen: dict[str, Input] = {}
    for image, run in zip(images, runs, strict=True):
        subject = str(image.meta["subject"]).removeprefix("sub-")
        if (other := subjects.setdefault(run["sub"], subject)) != subject:
            raise DataError(
                f"The subjects {other!r} and {subject!r} would both be sub-{run['sub']}, as BIDS "
                "keeps only letters and digits. Rename one."
            )
        if (first := seen.setdefault(_name(run), image)) is not image:
            raise DataError(
                f"{first.path} and {image.path} are both {_name(run)}. "
                "Tell them apart with session or run in their metadata."
            )


def _companions(config: Config, key: str, runs: list[Entities]) -> list[Path | None]:
    """Each run's mask or regressors. The lists may be in different orders.

    A file belongs to the image that it was written with or, failing that, goes by its metadata.
    The fMRIPrep app may give it the T1w's session and run, so a subject's only image takes it too.
    """
    beside = [_beside(image.path, _COMPANIONS[key]) for image in config.inputs["bold"]]
    if not config.inputs[key]:
        return beside
    paired: dict[int, Path] = {}
    for item in config.inputs[key]:
        own = _entities(item)
        theirs = [index for index, run in enumerate(runs) if run["sub"] == own["sub"]]
        fits = (
            [index for index in theirs if beside[index] == item.path]
            or [index for index in theirs if runs[index] == own]
            or [index for index in theirs if own.items() <= runs[index].items()]
            or theirs
        )
        if len(fits) != 1 or fits[0] in paired:
            raise DataError(
                f"The {key} {item.path} is {_name(own)}, which does not give it a run of its own "
                f"among {listing(map(_name, runs), 4)}. Give it the subject, session, task and "
                "run of its image."
            )
        paired[fits[0]] = item.path
    if missing := [_name(run) for index, run in enumerate(runs) if index not in paired]:
        raise MissingInputError(f"config.json gives no {key} for {listing(missing, 4)}.")
    return [paired[index] for index in range(len(runs))]


def _beside(image: Path, companion: Path) -> Path | None:
    places = [image.with_name(companion.name)]
    if image.parent.name == "bold_img":
        places.append(image.parent.parent / companion)
    return next((path for path in places if path.exists()), None)


def _space(image: Input, fallback: str | None) -> str:
    tagged = (tag.removeprefix("space-") for tag in image.tags if tag.startswith("space-"))
    if not (space := _label(image.meta.get("space") or next(tagged, fallback))):
        raise DataError(
            f"Nothing says which template {image.path} is in. Set space in its metadata or in "
            "config.json, such as MNI152NLin6Asym."
        )
    return space


def _extension(image: Path) -> str:
    return ".nii" if image.suffix == ".nii" else ".nii.gz"


def _merge(outputs: list[Path], dataset: Path, label: str | None) -> None:
    """Link several output folders' participants into one: only ``label``, where they have it."""
    for output in outputs:
        if not output.is_dir() or not made_by_this_app(description(output)):
            raise DatasetError(
                f"config.json: connectivity names {output}, which is not an output folder of "
                "this app."
            )
        _check_extracted_alike(outputs[0], output)
        chosen = label in [extraction.label for extraction in stored_extractions(output)]
        for file in output.glob("sub-*/**/func/sub-*" + f"_desc-{label}_*" * chosen):
            link = dataset / file.relative_to(output)
            if not link.exists():
                _link(file, link)
            elif not filecmp.cmp(file, link, shallow=False):
                raise DataError(f"{file} and {link.resolve()} differ. Select only one of them.")
    for file in outputs[0].glob("tpl-*/**/*_dseg.*"):  # A lab's own atlas comes with its series.
        _link(file, dataset / file.relative_to(outputs[0]))
    _describe(dataset, [description(output) for output in outputs])


def _check_extracted_alike(first: Path, other: Path) -> None:
    ours, theirs = stored_extractions(first), stored_extractions(other)
    if list(map(str, ours)) != list(map(str, theirs)):
        changes = [f"{listing(ours)} against {listing(theirs)}"]
    else:
        changes = [
            a.recipe.changes(b.recipe) if a.atlas_digest == b.atlas_digest else "the atlases differ"
            for a, b in zip(ours, theirs, strict=True)
        ]
    if changes := list(dict.fromkeys(filter(None, changes))):
        raise DataError(
            f"{first} and {other} were not extracted alike: {'; '.join(changes)}. Select the "
            "outputs of tasks that had the same options."
        )


def _describe(dataset: Path, sources: list[dict[str, Any]]) -> None:
    described = {"Name": "brainlife inputs", "BIDSVersion": "1.11.0", "DatasetType": "derivative"}
    synthetic = any(source.get("Synthetic") is True for source in sources)
    write_json(dataset / "dataset_description.json", {**described, "Synthetic": synthetic})


def _link(source: Path, link: Path) -> None:
    try:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(source.resolve())
    except OSError as error:
        raise OutputError(f"Cannot link {source} as {link}: {error.strerror}.") from error
