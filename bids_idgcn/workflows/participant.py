"""The participant level: series, correlation and variability for every selected run."""

import logging
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bids_idgcn.bids.sources import Source
from bids_idgcn.core.atomic import write_text
from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.records import Run
from bids_idgcn.core.settings import Settings
from bids_idgcn.core.terminal import OUTPUT_ACCEPTED
from bids_idgcn.core.workers import parallel_map, worker_count
from bids_idgcn.derivatives.extractions import write_dataset_files
from bids_idgcn.models.folder import Origin, read_folder
from bids_idgcn.report.quality import participant_page
from bids_idgcn.workflows.one_run import extract_run, fingerprint, outcome
from bids_idgcn.workflows.ownership import check_content, check_origin
from bids_idgcn.workflows.plan import Plan, plan_extraction
from bids_idgcn.workflows.pooling import differences

__all__ = ["Plan", "extract", "plan_extraction", "run"]

logger = logging.getLogger(__name__)

# A worker takes about as long to start as this many tables take to extract.
TABLES_FOR_EACH_WORKER = 60


class _Checked(NamedTuple):
    """A settled run is current, or failed before its data was read."""

    run: Run
    settled: bool


def run(settings: Settings) -> None:
    model = settings.model.model
    like = Origin.described_in(read_folder(Path(model))[0]).processing if model else None
    plan = plan_extraction(settings, like)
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
    checked = [_check(plan, source) for source in plan.sources]
    for dataset in plan.datasets:
        own = [item for item in checked if item.run.visit.dataset == dataset]
        if not (own and all(item.settled and not item.run.failed for item in own)):
            check_content(plan, dataset)
    runs = [item.run for item in checked]
    stale = [index for index, item in enumerate(checked) if not item.settled]
    write_dataset_files(plan.derivatives.root, plan.datasets, plan.extraction, plan.atlas_source)
    logger.info(
        "Extraction %s. Runs to do: %d of %d.",
        plan.extraction,
        len(stale),
        len(runs),
        extra=OUTPUT_ACCEPTED,
    )

    images = sum(plan.sources[index].is_image for index in stale)
    useful = images + (len(stale) - images) // TABLES_FOR_EACH_WORKER
    results = parallel_map(
        partial(extract_run, plan.derivatives, plan.atlas_source, plan.extraction.recipe),
        [(plan.sources[index], runs[index]) for index in stale],
        workers=min(worker_count(plan.running), useful),
        description="Extracting",
    )
    noted = defaultdict(list)
    for index, (done, notes) in zip(stale, results, strict=True):
        runs[index] = replace(done, visit=runs[index].visit)
        for note in notes:
            noted[note].append(done.name)

    # Results are outdated only if their input was read and has changed. An input that is out of
    # reach, on a lost mount or dropped by DataLad, leaves them as they are.
    for index in stale:
        if runs[index].failed:
            plan.derivatives.remove(runs[index])
    _write_pages(plan, {runs[index].visit.participant_id for index in stale})
    for note, names in noted.items():
        logger.warning("%s: %s.", listing(names, 3), note)
    _summarise(runs)
    for sentence in differences(plan.sources, runs):
        logger.warning("%s", sentence)
    return runs


def _check(plan: Plan, source: Source) -> _Checked:
    run = Run(source.visit, source.name)
    record = plan.derivatives.record(run)
    check_origin(plan, run, record)
    if source.problem:
        return _Checked(replace(run, exclusion=source.problem, failed=True), settled=True)
    try:
        run = replace(run, fingerprint=fingerprint(source, plan.extraction))
    except DataError as error:
        return _Checked(replace(run, exclusion=str(error), failed=True), settled=True)
    current = plan.derivatives.current(run, record)
    if current is None:
        return _Checked(run, settled=False)
    return _Checked(replace(current, processing=outcome(source, plan.extraction.recipe)), True)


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
