"""Telling a dataset that has changed from another one, whose results would replace its own.

Names cannot tell: every fMRIPrep output has the same one, and a sub-01. Nor can paths alone: in a
container, every dataset is /data.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from bids_idgcn.connectivity.correlation import likeness
from bids_idgcn.errors import DataError, UsageError, listing
from bids_idgcn.io.derivatives import Derivatives, origin
from bids_idgcn.io.discovery import every_version
from bids_idgcn.io.extractions import Extraction, has_moved, stored_extractions
from bids_idgcn.io.names import Sidecars
from bids_idgcn.io.numbers import read_numbers
from bids_idgcn.io.signals import read_signals
from bids_idgcn.io.sources import Source, resolve
from bids_idgcn.records import Dataset, Run
from bids_idgcn.workflows.extraction import denoised, fingerprint
from bids_idgcn.workflows.plan import Plan

# In ABIDE, strangers reach a likeness of 0.25, and a scan denoised another way keeps 0.54 or more.
_SAME_SCAN = 0.4
_SCANS_COMPARED = 3
_ELSEWHERE = (
    "Use another OUTPUT_DIR, add this dataset with --dataset NAME=PATH, or replace the results "
    "with --overwrite."
)


class _Changed(NamedTuple):
    """A run whose input is no longer the one that an extraction was made from."""

    source: Source
    run: Run
    extraction: Extraction
    files: Derivatives


def check_origin(plan: Plan, run: Run, record: dict[str, object]) -> None:
    """Refuse a stored run that came from a dataset of another name."""
    if record.get("Origin", origin(run.visit)) != origin(run.visit) and not plan.running.overwrite:
        raise UsageError(
            f"{plan.derivatives.root / run.visit.participant_id} holds {record['Origin']}, not "
            f"{origin(run.visit)}. {_ELSEWHERE}"
        )


def check_content(plan: Plan, dataset: Dataset) -> None:
    """Refuse a dataset that has the ids of stored results, and nothing else in common with them."""
    root = plan.derivatives.root
    selected = [source for source in plan.sources if source.visit.dataset == dataset]
    if plan.running.overwrite or not (changed := _changed_throughout(plan, selected)):
        return
    moved = has_moved(root, dataset)
    if not moved and _same_scans(plan, changed):
        return
    # A job for one participant is vouched for by the others.
    sidecars = Sidecars(dataset.root)
    changed = _changed_throughout(plan, (resolve(run, sidecars) for run in every_version(dataset)))
    people = dict.fromkeys(item.run.visit.participant_id for item in changed)
    if len(people) > (0 if moved else 1):
        raise UsageError(
            f"{root} holds other data as {listing(people, 3)} than {dataset.root} does, so it is "
            f"taken for another study's. {_ELSEWHERE}"
        )


def _changed_throughout(plan: Plan, sources: Iterable[Source]) -> list[_Changed]:
    """The stored runs among ``sources`` if all of them have changed, and otherwise none."""
    root, changed = plan.derivatives.root, []
    stored = [
        (item, Derivatives(root, replace(plan.atlas, name=item.atlas_name), item.label))
        for item in stored_extractions(root)
    ]
    for source in sources:
        run = Run(source.visit, source.name)
        for extraction, files in stored:
            if source.problem or not (before := files.record(run).get("Fingerprint")):
                continue
            try:
                if fingerprint(source, extraction) == before:
                    return []
            except DataError:
                continue  # Input that is out of reach says nothing, and replaces nothing.
            if files.path(run, "series").exists():  # An excluded run has nothing to lose.
                changed.append(_Changed(source, run, extraction, files))
    return changed


def _same_scans(plan: Plan, changed: list[_Changed]) -> bool:
    """Whether these are the stored scans, preprocessed or described anew."""
    comparable = [c for c in changed if c.extraction.atlas_digest == plan.atlas_source.digest]
    for source, run, extraction, files in comparable[:_SCANS_COMPARED]:
        recipe = extraction.recipe.for_run(denoised=source.denoised)
        try:
            now = denoised(read_signals(source, recipe, plan.atlas_source), source, recipe)
            if likeness(now, read_numbers(files.path(run, "series"))[1]) > _SAME_SCAN:
                return True
        except ValueError:
            continue  # Extraction says what is wrong with it.
    return False
