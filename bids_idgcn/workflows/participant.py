"""The participant level: series, correlation and variability for every selected run."""

import logging
from collections import defaultdict
from functools import partial
from itertools import chain

from bids_idgcn.bids.sources import Source
from bids_idgcn.connectivity.pooling import differences
from bids_idgcn.connectivity.run_quality import within_limits
from bids_idgcn.core.atomic import write_text
from bids_idgcn.core.errors import DataError, UsageError, listing
from bids_idgcn.core.records import Run
from bids_idgcn.core.settings import Settings
from bids_idgcn.core.terminal import OUTPUT_ACCEPTED
from bids_idgcn.core.workers import parallel_map, worker_count
from bids_idgcn.derivatives.extractions import write_dataset_files
from bids_idgcn.derivatives.inventory import note_failures
from bids_idgcn.models.folder import model_needs
from bids_idgcn.report.quality import participant_page
from bids_idgcn.workflows.one_run import Destination, extract_run
from bids_idgcn.workflows.overview import write_overview
from bids_idgcn.workflows.plan import Plan, plan_extraction

logger = logging.getLogger(__name__)

# A worker takes about as long to start as this many tables take to extract.
TABLES_FOR_EACH_WORKER = 60


def run(settings: Settings) -> None:
    model = settings.model.model or settings.model.start_from
    plan = plan_extraction(settings, model_needs(model) if model else None)
    if shard := settings.running.shard:
        plan = plan.only(visit for visit in plan.visits if shard.owns(visit.participant_id))
    runs = extract(plan)
    write_overview(settings.output_dir)
    if settings.selection.max_mean_fd:
        logger.warning("--max-mean-fd is not stored: give it to each group call that needs it.")
    if failed := list(dict.fromkeys(item.name for item in runs if item.failed)):
        raise DataError(
            f"{len(failed)} of {len({item.name for item in runs})} runs failed, for the reasons "
            f"above: {listing(failed)}. The others are done."
        )


def extract(plan: Plan) -> list[Run]:
    """Extract what is missing or stale. Every run comes back once for each atlas, used or not."""
    settings, parts, runs = plan.settings, plan.by_atlas(), _look_up(plan)
    due = {source: item for source, item in runs.items() if item.is_due}
    for part in parts:
        for extraction in filter(None, (part.asked_for, part.extraction)):
            write_dataset_files(settings.output_dir, plan.datasets, extraction, part.atlas_source)
        counts = sum(source in due for source in part.sources), len(part.sources)
        message = "Extraction %s. Runs to do: %d of %d."
        logger.info(message, part.extraction, *counts, extra=OUTPUT_ACCEPTED)
    runs |= _extract_in_workers(plan, due)
    note_failures(settings.output_dir, list(runs.values()))
    for part in parts:
        _write_pages(part, {item.visit.participant_id for item in due.values()})
    limits = settings.selection.max_mean_fd, settings.extraction.min_time
    outcomes = [within_limits(item, *limits) for item in runs.values()]
    _summarise(outcomes)
    return outcomes


def _look_up(plan: Plan) -> dict[Source, Run]:
    """Each run, with its outcome where that is stored. No other input's results are replaced."""
    found = {
        source: part.derivatives.look_up(source, part.extraction)
        for part in plan.by_atlas()
        for source in part.sources
    }
    changed = sorted({item.name for item, of_other_input in found.values() if of_other_input})
    if changed and not plan.settings.running.overwrite:
        raise UsageError(
            f"{plan.derivatives.root} holds results of other input data for {listing(changed, 3)}. "
            "If the data has changed, replace them with --overwrite. If this is another study, "
            "give it another OUTPUT_DIR, or add it to the first one's command with --dataset "
            "NAME=PATH."
        )
    return {source: item for source, (item, _) in found.items()}


def _extract_in_workers(plan: Plan, due: dict[Source, Run]) -> dict[Source, Run]:
    destinations = {
        part.atlas.name: Destination(part.atlas_source, part.derivatives)
        for part in plan.by_atlas()
    }
    by_file = defaultdict(list)  # One pass over an image serves every atlas.
    for source in due:
        by_file[source.file.path].append(source)
    images = sum(sources[0].is_image for sources in by_file.values())
    useful = images + (len(by_file) - images) // TABLES_FOR_EACH_WORKER
    results = parallel_map(
        partial(extract_run, destinations, plan.extraction.recipe),
        [(sources[0], [due[source] for source in sources]) for sources in by_file.values()],
        workers=min(worker_count(plan.settings.running), useful),
        description="Extracting",
    )
    done, noted = {}, defaultdict(set)
    for source, (item, notes) in zip(
        chain(*by_file.values()), chain.from_iterable(results), strict=True
    ):
        done[source] = item
        if item.failed and plan.settings.running.overwrite:
            destinations[item.atlas].derivatives.remove(item)
        for note in notes:
            noted[note].add(item.name)
    for note, names in noted.items():
        logger.warning("%s: %s.", listing(sorted(names), 3), note)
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
    """A run counts once, with its worst outcome in any atlas."""
    ranked = sorted(runs, key=lambda item: (item.failed, item.exclusion is not None))
    worst = list({item.name: item for item in ranked}.values())
    excluded = [item for item in worst if item.exclusion and not item.failed]
    failed = [item for item in worst if item.failed]
    for item in excluded:
        logger.warning("Excluded %s: %s.", item.name, item.exclusion)
    for item in failed:
        logger.error("Failed: %s", item.exclusion)
    usable = len(worst) - len(excluded) - len(failed)
    logger.info("Runs: %d usable, %d excluded, %d failed.", usable, len(excluded), len(failed))
    for sentence in differences(worst):
        logger.warning("%s", sentence)
