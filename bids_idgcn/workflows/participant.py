"""The participant level: series, correlation and variability for every selected run."""

import logging
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

from bids_idgcn.bids.sources import Source
from bids_idgcn.connectivity.pooling import differences
from bids_idgcn.core.atomic import write_text
from bids_idgcn.core.errors import DataError, UsageError, listing
from bids_idgcn.core.records import Run
from bids_idgcn.core.settings import Settings
from bids_idgcn.core.terminal import OUTPUT_ACCEPTED
from bids_idgcn.core.workers import parallel_map, worker_count
from bids_idgcn.derivatives.extractions import write_dataset_files
from bids_idgcn.models.folder import Origin, read_folder
from bids_idgcn.report.quality import participant_page
from bids_idgcn.workflows.one_run import extract_run
from bids_idgcn.workflows.plan import Plan, plan_extraction

__all__ = ["Plan", "extract", "plan_extraction", "run"]

logger = logging.getLogger(__name__)

# A worker takes about as long to start as this many tables take to extract.
TABLES_FOR_EACH_WORKER = 60


def run(settings: Settings) -> None:
    model = settings.model.model
    trained = Origin.described_in(read_folder(Path(model))[0]).processing if model else None
    plan = plan_extraction(settings, trained)
    if shard := settings.running.shard:
        own = tuple(source for source in plan.sources if shard.owns(source.visit.participant_id))
        plan = replace(plan, sources=own)
    runs = extract(plan)
    if failed := [item for item in runs if item.failed]:
        raise DataError(
            f"{len(failed)} of {len(runs)} runs failed, for the reasons above: "
            f"{listing(item.name for item in failed)}. The others are done."
        )


def extract(plan: Plan) -> list[Run]:
    """Extract what is missing or stale, and return every run, excluded and failed ones too."""
    runs = _look_up(plan)
    due = [source for source, item in runs.items() if item.is_due]
    write_dataset_files(plan.derivatives.root, plan.datasets, plan.extraction, plan.atlas_source)
    message = "Extraction %s. Runs to do: %d of %d."
    logger.info(message, plan.extraction, len(due), len(runs), extra=OUTPUT_ACCEPTED)
    runs |= _extract_in_workers(plan, {source: runs[source] for source in due})
    _write_pages(plan, {source.visit.participant_id for source in due})
    _summarise(list(runs.values()))
    return list(runs.values())


def _look_up(plan: Plan) -> dict[Source, Run]:
    """Each run, with its outcome where that is stored. No other input's results are replaced."""
    found = {source: plan.derivatives.look_up(source, plan.extraction) for source in plan.sources}
    changed = [item.name for item, of_other_input in found.values() if of_other_input]
    if changed and not plan.running.overwrite:
        raise UsageError(
            f"{plan.derivatives.root} holds results of other input data for {listing(changed, 3)}. "
            "If the data has changed, replace them with --overwrite. If this is another study, "
            "give it another OUTPUT_DIR, or add it to the first one's command with --dataset "
            "NAME=PATH."
        )
    return {source: item for source, (item, _) in found.items()}


def _extract_in_workers(plan: Plan, due: dict[Source, Run]) -> dict[Source, Run]:
    images = sum(source.is_image for source in due)
    useful = images + (len(due) - images) // TABLES_FOR_EACH_WORKER
    results = parallel_map(
        partial(extract_run, plan.derivatives, plan.atlas_source, plan.extraction.recipe),
        due.items(),
        workers=min(worker_count(plan.running), useful),
        description="Extracting",
    )
    done, noted = {}, defaultdict(list)
    for source, (item, notes) in zip(due, results, strict=True):
        done[source] = item
        if item.failed and plan.running.overwrite:
            plan.derivatives.remove(item)
        for note in notes:
            noted[note].append(item.name)
    for note, names in noted.items():
        logger.warning("%s: %s.", listing(names, 3), note)
    return done


def _write_pages(plan: Plan, changed: set[str]) -> None:
    """Join each participant's figures, also those that another job drew for another visit."""
    visits = {
        source.visit.participant_id: source.visit for source in plan.sources if source.is_image
    }
    for participant_id, visit in visits.items():
        page, figures = (
            plan.derivatives.page(participant_id),
            plan.derivatives.figures(participant_id),
        )
        try:
            drawn = max((figure.stat().st_mtime_ns for figure in figures), default=0)
            if participant_id not in changed and page.exists() and page.stat().st_mtime_ns >= drawn:
                continue
            sections = [figure.read_text(encoding="utf-8") for figure in figures]
        except FileNotFoundError:
            continue  # Another job is drawing this participant again, and will write the page.
        if sections:
            write_text(page, participant_page(participant_id, sections, visit.dataset.synthetic))
        else:
            page.unlink(missing_ok=True)


def _summarise(runs: list[Run]) -> None:
    for item in sorted(runs, key=lambda item: item.failed):
        if item.failed:
            logger.error("Failed: %s", item.exclusion)
        elif item.exclusion:
            logger.warning("Excluded %s: %s.", item.name, item.exclusion)
    used = [item for item in runs if item.exclusion is None]
    failed = sum(item.failed for item in runs)
    excluded = len(runs) - len(used) - failed
    logger.info("Runs: %d usable, %d excluded, %d failed.", len(used), excluded, failed)
    for sentence in differences(runs):
        logger.warning("%s", sentence)
