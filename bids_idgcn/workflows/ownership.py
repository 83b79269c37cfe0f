"""Telling a dataset that has changed from another one, whose results would replace its own.

Names cannot tell: every fMRIPrep output has the same one, and a sub-01. Nor can paths alone: in a
container, every dataset is /data.
"""

import random
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from bids_idgcn.bids.discovery import every_version, participants
from bids_idgcn.bids.names import Sidecars, subfolders
from bids_idgcn.bids.sources import Source, resolve
from bids_idgcn.connectivity.correlation import likeness
from bids_idgcn.connectivity.recipe import ExtractionRecipe
from bids_idgcn.core.errors import DataError, DatasetError, IDGCNError, UsageError, listing
from bids_idgcn.core.records import Dataset, Run, Visit
from bids_idgcn.derivatives.extractions import Extraction, has_moved, stored_extractions
from bids_idgcn.derivatives.runs import Derivatives, origin
from bids_idgcn.extraction.numbers import read_numbers
from bids_idgcn.extraction.signals import read_signals
from bids_idgcn.workflows.one_run import denoised, fingerprint
from bids_idgcn.workflows.plan import Plan

# In ABIDE, strangers reach a likeness of 0.25, and a scan denoised another way keeps 0.54 or more.
_SAME_SCAN = 0.4
_SCANS_COMPARED = 3
_PEOPLE_COMPARED = 25
_ELSEWHERE = (
    "Use another OUTPUT_DIR, add this dataset with --dataset NAME=PATH, or replace the results "
    "with --overwrite."
)


class _Pair(NamedTuple):
    """An input, and a stored run of the same visit."""

    source: Source
    run: Run
    extraction: Extraction
    files: Derivatives

    @property
    def replaces(self) -> bool:
        return self.source.name == self.run.name

    @property
    def same_task(self) -> bool:
        return f"task-{self.source.file.entities.get('task')}" in self.run.name.split("_")

    @property
    def shared_entities(self) -> int:
        return len(set(self.source.name.split("_")).intersection(self.run.name.split("_")))


def check_origin(plan: Plan, run: Run, record: dict[str, object]) -> None:
    """Refuse a stored run that came from a dataset of another name."""
    if record.get("Origin", origin(run.visit)) != origin(run.visit) and not plan.running.overwrite:
        raise UsageError(
            f"{plan.derivatives.root / run.visit.participant_id} holds {record['Origin']}, not "
            f"{origin(run.visit)}. {_ELSEWHERE}"
        )


def check_content(plan: Plan, dataset: Dataset) -> None:
    """Refuse a dataset that has the ids of stored results, and for most of them other data.

    The people who are compared need not be selected: a job for one participant is vouched for by
    the others, and a job for a new one must not open the folder to the rest.
    """
    if plan.running.overwrite:
        return
    unchanged, changed = 0, []
    for pair in islice(_changes(plan, dataset), _PEOPLE_COMPARED):
        if pair:
            changed.append(pair)
        elif (unchanged := unchanged + 1) > 2 * len(changed) + 1:
            break
    if len(changed) <= unchanged:
        return
    root = plan.derivatives.root
    moved = has_moved(root, dataset) and any(pair.replaces for pair in changed)
    if moved or (len(changed) > 1 and not _same_scans(changed)):
        people = sorted(pair.run.visit.participant_id for pair in changed)
        raise UsageError(
            f"{root} holds other data as {listing(people[:3])} than {dataset.root} does, so it is "
            f"taken for another study's. {_ELSEWHERE}"
        )


def _changes(plan: Plan, dataset: Dataset) -> Iterator[_Pair | None]:
    """For each stored participant, a run that has changed, or None if one run has not."""
    root, sidecars = plan.derivatives.root, Sidecars(dataset.root)
    names = set(subfolders(root, "sub"))
    people = [person for person in participants((dataset,)) if person.participant_id in names]
    random.Random(0).shuffle(people)  # Neighbouring ids, as of one site, tend to change together.
    stored = [
        (item, Derivatives(root, replace(plan.atlas, name=item.atlas_name), item.label))
        for item in stored_extractions(root)
    ]
    variants = {source.file.variant for source in plan.sources}
    for person in people:
        try:
            sources = [resolve(found, sidecars) for found in every_version(person)]
            pairs = _pairs([source for source in sources if not source.problem], stored)
            # Files that are named otherwise would not replace the results, but would join them.
            pairs = [pair for pair in pairs if pair.replaces] or [
                pair for pair in pairs if pair.source.file.variant in variants and pair.same_task
            ]
            same = any(fingerprint(p.source, p.extraction) == p.run.fingerprint for p in pairs)
        except (DataError, DatasetError):
            continue  # Input that is out of reach says nothing, and replaces nothing.
        if same:
            yield None
        # An excluded run has nothing to lose.
        elif pairs := [pair for pair in pairs if pair.files.path(pair.run, "series").exists()]:
            yield max(pairs, key=lambda p: (p.source.file.variant in variants, p.shared_entities))


def _pairs(sources: list[Source], stored: list[tuple[Extraction, Derivatives]]) -> list[_Pair]:
    """Each input with each stored run of its visit."""
    runs = {
        visit: [
            (run, made, files)
            for extraction, files in stored
            for run, made in _stored_runs(visit, extraction, files)
        ]
        for visit in {source.visit for source in sources}
    }
    return [_Pair(source, *run) for source in sources for run in runs[source.visit]]


def _stored_runs(
    visit: Visit, extraction: Extraction, files: Derivatives
) -> Iterator[tuple[Run, Extraction]]:
    """Each run with what it was made with: --overwrite may have changed that for others since."""
    for run in files.stored_runs(visit):
        record = files.record(run)
        with suppress(KeyError, TypeError, UsageError):  # A damaged record vouches for nothing.
            atlas = record.get("AtlasDigest", extraction.atlas_digest)
            made = replace(
                extraction, recipe=ExtractionRecipe(**record["Settings"]), atlas_digest=atlas
            )
            yield replace(run, fingerprint=record["Fingerprint"]), made


def _same_scans(changed: list[_Pair]) -> bool:
    """Whether these are the stored scans, preprocessed or described anew."""
    for source, run, extraction, files in changed[:_SCANS_COMPARED]:
        recipe = extraction.recipe.for_run(denoised=source.denoised)
        try:
            atlas = extraction.stored_atlas(files.root)
            now = denoised(read_signals(source, recipe, atlas), source, recipe)
            if likeness(now, read_numbers(files.path(run, "series"))[1]) > _SAME_SCAN:
                return True
        except (ValueError, IDGCNError):
            continue  # Extraction says what is wrong with it.
    return False
