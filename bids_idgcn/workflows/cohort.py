"""From a study on disk to a cohort: one sample for each visit, with its phenotypes."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bids_idgcn.bids.discovery import participants
from bids_idgcn.connectivity.edges import weighted_observed
from bids_idgcn.connectivity.pooling import differences, one_processing
from bids_idgcn.core.errors import DataError, NoMatchError, UsageError, listing
from bids_idgcn.core.records import Classes, Processing, Run, Visit
from bids_idgcn.core.settings import Settings
from bids_idgcn.core.workers import cpus, parallel_map, worker_count
from bids_idgcn.derivatives.fingerprints import digest
from bids_idgcn.derivatives.identity import identities
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.devices import single_threaded
from bids_idgcn.models.membership import join_duplicates
from bids_idgcn.phenotypes.reading import Phenotypes, read_phenotypes
from bids_idgcn.workflows.participant import Plan, extract, plan_extraction

logger = logging.getLogger(__name__)

_RUNS_WORTH_A_WORKER = 1000


def load_cohort(bids_dir: str | Path, output_dir: str | Path, **options: Any) -> Cohort:
    """The cohort of a study, extracting into ``output_dir`` whoever is still missing.

    Parameters
    ----------
    **options
        The selection, extraction and phenotype options of the command line, with underscores.
    """
    settings = Settings.from_options(Path(bids_dir), Path(output_dir), "group", **options)
    idle = {*settings.model.given(), *settings.evaluation.given(), *options.keys() & {"shard"}}
    if idle:
        raise UsageError(f"load_cohort has no use for {listing(sorted(idle))}.")
    if options.get("participant_label") is not None and not settings.selection.participant_label:
        raise NoMatchError("participant_label is empty. Leave it out to take everyone.")
    return Study.find(settings, need_labels=False).load_for_training().cohort


def visit_name(visit: Visit) -> str:
    return "_".join(filter(None, (visit.participant_id, visit.session_id)))


@dataclass(frozen=True, eq=False)
class LoadedStudy:
    """``data`` holds a digest of each selected visit's runs, the excluded ones too."""

    cohort: Cohort
    exclusions: pd.DataFrame
    data: dict[str, str]
    caveats: list[str]

    def with_exclusions(self, rows: Sequence[dict[Any, Any]]) -> Self:
        more = _exclusion_table(rows, self.cohort.classes)
        return replace(self, exclusions=pd.concat([self.exclusions, more], ignore_index=True))


@dataclass(frozen=True, eq=False)
class Study:
    """What is known before any long work: the visits, and what the tables say about them.

    ``everyone`` has the participants on disk, selected or not.
    """

    settings: Settings
    plan: Plan
    phenotypes: Phenotypes
    everyone: list[Visit]

    @classmethod
    def find(
        cls,
        settings: Settings,
        *,
        need_labels: bool,
        trained: Processing | None = None,
        classes: Classes | None = None,
    ) -> Self:
        plan = plan_extraction(settings, trained)
        everyone = participants(plan.datasets)
        phenotypes = read_phenotypes(
            plan.visits,
            settings.phenotypes,
            everyone=everyone,
            classes=classes,
            need_labels=need_labels,
        )
        return cls(settings, plan, phenotypes, everyone)

    @property
    def title(self) -> str:
        return " + ".join(d.name or d.title or d.given.resolve().name for d in self.plan.datasets)

    def load(self) -> LoadedStudy:
        runs = extract(self.plan)
        by_visit: dict[Visit, list[Run]] = defaultdict(list)
        for run in runs:
            by_visit[run.visit].append(run)
        usable = {v: [r for r in by_visit[v] if r.exclusion is None] for v in self.plan.visits}
        if not any(usable.values()):
            reasons = listing((f"{run.name}: {run.exclusion}" for run in runs), 3)
            raise DataError(f"No run is usable. {reasons}")
        data = {
            visit_name(visit): digest([(run.fingerprint, not run.exclusion) for run in own])
            for visit, own in by_visit.items()
        }
        return LoadedStudy(
            self._cohort(usable), self._exclusions(runs, usable), data, differences(runs)
        )

    def load_for_training(self) -> LoadedStudy:
        """As ``load``, with duplicated scans kept on one side of every split."""
        loaded = self.load()
        with single_threaded():
            cohort, pairs = join_duplicates(loaded.cohort, cpus(self.settings.running))
        samples = cohort.samples.to_dict("records")
        reason = "Has the same scan as {participant_id}; no fold separates the two."
        rows = [
            samples[own]
            | {"stage": "duplicate", "reason": reason.format_map(samples[other]), "included": True}
            for own, other in pairs
        ]
        return replace(loaded, cohort=cohort).with_exclusions(rows)

    def _cohort(self, usable: dict[Visit, list[Run]]) -> Cohort:
        groups = [own for own in usable.values() if own]
        runs = [run for own in groups for run in own]
        processing = one_processing(runs)
        workers = min(worker_count(self.settings.running), 1 + len(runs) // _RUNS_WORTH_A_WORKER)
        read = parallel_map(
            self.plan.derivatives.read_edges, runs, workers=workers, description="Reading"
        )
        matrices = np.empty((2, len(groups), len(self.plan.atlas.edges[0])), dtype=np.float32)
        quality = []
        for row, own in enumerate(groups):
            seconds = np.array([run.usable_seconds for run in own], dtype=float)
            matrices[:, row] = weighted_observed(np.array([next(read) for _ in own]), seconds)
            figures = np.array([(run.repetition_time, run.mean_fd) for run in own], dtype=float)
            quality.append((seconds.sum(), *weighted_observed(figures, seconds)))
        list(read)  # lets the workers and the progress bar finish
        samples = self.phenotypes.table[[bool(own) for own in usable.values()]]
        samples = samples.reset_index(drop=True)
        seconds, repetition_time, motion = np.transpose(quality)
        samples = samples.assign(
            usable_seconds=seconds,
            repetition_time=repetition_time,
            mean_fd=np.where(np.isnan(motion), samples["mean_fd"], motion),
        )
        synthetic = any(dataset.synthetic for dataset in self.plan.datasets)
        atlas, classes = self.plan.atlas, self.phenotypes.classes
        known = np.array(identities([own[0].visit for own in groups]))
        cohort = Cohort(
            samples,
            matrices[0],
            matrices[1],
            atlas,
            classes,
            processing,
            synthetic,
            identities=known,
        )
        order = cohort.canonical_order()
        return cohort if (np.diff(order) > 0).all() else cohort[order]

    def _exclusions(self, runs: Sequence[Run], usable: dict[Visit, list[Run]]) -> pd.DataFrame:
        found = self.phenotypes
        described = dict(zip(self.plan.visits, found.table.to_dict("records"), strict=True))
        rows = [
            described[run.visit]
            | {"run": run.name, "stage": "failed" if run.failed else "quality"}
            | {"reason": run.exclusion, "included": bool(usable[run.visit])}
            for run in runs
            if run.exclusion is not None
        ]
        if found.classes:
            for visit, row in described.items():
                if usable[visit] and np.isnan(row["label"]):
                    listed = visit.participant_id not in found.not_in_table
                    reason = "No label to score." if listed else "Not in the participants table."
                    rows.append(row | {"stage": "no-label", "reason": reason, "included": True})
        if not self.settings.selection.participant_label:
            reason = "In the participants table, but no selected run is on disk."
            rows += [
                {"participant_id": name, "stage": "no-data", "reason": reason, "included": False}
                for name in found.not_on_disk
            ]
        return _exclusion_table(rows, found.classes)


def _exclusion_table(rows: Sequence[dict[Any, Any]], classes: Classes | None) -> pd.DataFrame:
    columns = [
        "participant_id",
        "session_id",
        "run",
        "site",
        "label",
        "stage",
        "reason",
        "included",
    ]
    table = pd.DataFrame(rows, columns=columns).astype({"included": bool})
    for stage, own in table.groupby("stage", sort=False):
        logger.warning(
            "In the exclusions as %s: %s", stage, listing(own["participant_id"].unique())
        )
    return table.assign(label=table["label"].map(dict(enumerate(classes or ()))))
