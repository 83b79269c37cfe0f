"""From a study on disk to a cohort: one sample for each visit, with its phenotypes."""

import logging
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bids_idgcn.bids.discovery import participants
from bids_idgcn.connectivity.pooling import describe_visit, differences, one_processing
from bids_idgcn.core.errors import DataError, NoMatchError, UsageError, listing
from bids_idgcn.core.records import Array, Classes, ModelNeeds, Run, Visit
from bids_idgcn.core.settings import Settings
from bids_idgcn.core.workers import cpus
from bids_idgcn.derivatives.fingerprints import digest
from bids_idgcn.derivatives.identity import identities
from bids_idgcn.derivatives.people import VISIT, visit_names
from bids_idgcn.models.cohort import Cohort, Connectomes
from bids_idgcn.models.devices import single_threaded
from bids_idgcn.models.guards.membership import join_duplicates
from bids_idgcn.phenotypes.reading import Phenotypes, read_phenotypes
from bids_idgcn.workflows.participant import extract
from bids_idgcn.workflows.plan import Plan, in_common_band, plan_extraction, plan_for_reference

logger = logging.getLogger(__name__)

VisitRuns = dict[Visit, list[Run]]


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
    study = Study.find(settings, need_labels=False)
    return study.joining_duplicates(study.load()).cohort


@dataclass(frozen=True, eq=False)
class LoadedStudy:
    """``data`` holds a digest of each selected visit's runs, the excluded ones too.

    ``regressors`` names all that were regressed out of any run here. When a model is applied,
    visits are in one cohort only if their atlases and preparation are alike, and the smaller
    cohorts are the ``others``.
    """

    cohort: Cohort
    exclusions: pd.DataFrame
    data: dict[str, str]
    caveats: list[str]
    regressors: tuple[str, ...]
    others: tuple[Cohort, ...] = ()

    def with_exclusions(self, rows: pd.DataFrame) -> Self:
        more = _exclusion_table(rows, self.cohort.classes)
        return replace(self, exclusions=pd.concat([self.exclusions, more], ignore_index=True))

    def without(self, reasons: Array, stage: str) -> Self:
        """Take out of the cohort, and list, each sample whose reason is not None."""
        out = pd.notna(reasons)
        if not out.any():
            return self
        rows = self.cohort.samples.assign(stage=stage, reason=reasons, included=False)[out]
        if out.all():
            raise DataError(f"No scan is left to train on. {listing(rows['reason'].unique(), 2)}")
        gone = np.isin(visit_names(self.exclusions), visit_names(rows))
        listed = self.exclusions.assign(included=self.exclusions["included"] & ~gone)
        kept = replace(
            self,
            cohort=self.cohort[~out],
            exclusions=listed[~gone | (listed["stage"] != "no-label")],
        )
        return kept.with_exclusions(rows)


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
        needs: ModelNeeds | None = None,
        classes: Classes | None = None,
    ) -> Self:
        """``needs`` are those of the model that will be applied, or that training starts from."""
        plan = plan_extraction(settings, needs)
        everyone = participants(plan.datasets)
        phenotypes = read_phenotypes(
            plan.visits,
            settings.phenotypes,
            everyone=everyone,
            classes=classes,
            need_labels=need_labels,
        )
        plan = plan.only(phenotypes.visits)
        # What a model predicts for one person must not depend on who else is there.
        plan = plan if settings.model.model else in_common_band(plan)
        return cls(settings, plan, phenotypes, everyone)

    def for_model(self, needs: ModelNeeds) -> Self:
        """The same visits as a model can read them. Raises if the input cannot give that."""
        return replace(self, plan=plan_for_reference(self.plan, needs))

    @property
    def title(self) -> str:
        return " + ".join(d.name or d.title or d.given.resolve().name for d in self.plan.datasets)

    def load(self) -> LoadedStudy:
        runs = extract(self.plan)
        by_visit: VisitRuns = {visit: [] for visit in self.phenotypes.visits}
        for run in runs:
            by_visit[run.visit].append(run)
        usable = self._usable(by_visit)
        data = {
            visit.name: digest([(run.fingerprint, not run.exclusion) for run in own])
            for visit, own in by_visit.items()
        }
        caveats = differences([run for run in runs if run.atlas == self.plan.atlas.name])
        regressors = dict.fromkeys(n for own in usable.values() for r in own for n in r.regressors)
        exclusions = self._exclusions(by_visit, usable)
        cohort, *others = map(self._cohort, self._kinds(usable))
        return LoadedStudy(cohort, exclusions, data, caveats, tuple(regressors), tuple(others))

    def joining_duplicates(self, loaded: LoadedStudy, device: str = "cpu") -> LoadedStudy:
        """Keep scans that are there under two ids on one side of every split."""
        with single_threaded():
            cohort, pairs = join_duplicates(loaded.cohort, cpus(self.settings.running), device)
        reason = "Has the same scan as {}; no fold separates the two."
        reasons = [reason.format(cohort.persons[other]) for _, other in pairs]
        rows = cohort.samples.iloc[[own for own, _ in pairs]]
        listed = rows.assign(stage="duplicate", reason=reasons, included=True)
        return replace(loaded, cohort=cohort).with_exclusions(listed)

    def _usable(self, runs: VisitRuns) -> VisitRuns:
        good = {visit: [run for run in own if not run.exclusion] for visit, own in runs.items()}
        if usable := {visit: own for visit, own in good.items() if own and not self._lacking(own)}:
            return usable
        poor = [f"{run.name}: {run.exclusion}" for run in chain(*runs.values()) if run.exclusion]
        reason = listing(poor, 3) or f"No visit has all of {listing(self._lacking([]))}."
        raise DataError(f"No run is usable. {reason}")

    def _lacking(self, runs: Sequence[Run]) -> list[str]:
        """The atlases that a visit needs beside its runs'. A model to apply can do with any."""
        needed = [] if self.settings.model.model else self.plan.by_atlas()
        return [part.atlas.name for part in needed if all(r.atlas != part.atlas.name for r in runs)]

    def _kinds(self, usable: VisitRuns) -> list[VisitRuns]:
        """A model reads each visit as it would read it alone, whereas training pools them all."""
        if not self.settings.model.model:
            return [usable]
        kinds: dict[object, VisitRuns] = defaultdict(dict)
        for visit, runs in usable.items():
            kinds[frozenset((run.atlas, run.processing) for run in runs)][visit] = runs
        return sorted(kinds.values(), key=len, reverse=True)

    def _cohort(self, usable: VisitRuns) -> Cohort:
        processing = one_processing([run for own in usable.values() for run in own])
        parts = []
        for part in self.plan.by_atlas():
            runs = [[run for run in own if run.atlas == part.atlas.name] for own in usable.values()]
            if all(runs):
                parts.append((Connectomes(part.atlas, *part.derivatives.read_visits(runs)), runs))
        (first, runs), *further = parts
        found = self.phenotypes
        table = found.table[[visit in usable for visit in found.visits]].reset_index(drop=True)
        measured = pd.DataFrame(map(describe_visit, runs))
        measured["mean_fd"] = measured["mean_fd"].fillna(table["mean_fd"])
        return Cohort(
            table.assign(**measured),
            first.correlation,
            first.variability,
            first.atlas,
            found.classes,
            processing,
            synthetic=any(dataset.synthetic for dataset in self.plan.datasets),
            further=tuple(edges for edges, _ in further),
            identities=np.array(identities(list(usable))),
        )

    def _exclusions(self, runs: VisitRuns, usable: Container[Visit]) -> pd.DataFrame:
        found, rows = self.phenotypes, []
        for visit, described in zip(found.visits, found.table.to_dict("records"), strict=True):
            row = described | {"included": visit in usable}
            poor = {(run.name, run.exclusion): run.failed for run in runs[visit] if run.exclusion}
            for (name, reason), failed in poor.items():
                stage = "failed" if failed else "quality"
                rows.append(row | {"run": name, "stage": stage, "reason": reason})
            if absent := self._lacking(runs[visit]):
                reason = f"No run gives the atlas {listing(absent)}."
                rows.append(row | {"stage": "no-data", "reason": reason})
            if found.classes and row["included"] and np.isnan(row["label"]):
                listed = visit.participant_id not in found.not_in_table
                reason = "No label to score." if listed else "Not in the participants table."
                rows.append(row | {"stage": "no-label", "reason": reason})
        rows += found.left_out.assign(included=False).to_dict("records")
        if not self.settings.selection.participant_label:
            reason = "In the participants table, but no selected run is on disk."
            rows += [
                {"participant_id": name, "stage": "no-data", "reason": reason, "included": False}
                for name in found.not_on_disk
            ]
        return _exclusion_table(pd.DataFrame(rows), found.classes)


def _exclusion_table(rows: pd.DataFrame, classes: Classes | None) -> pd.DataFrame:
    columns = [*VISIT, "run", "site", "label", "stage", "reason", "included"]
    types = dict.fromkeys(columns, object) | {"included": bool}
    table = rows.reindex(columns=columns).astype(types)
    for stage, own in table.groupby("stage", sort=False):
        logger.warning(
            "In the exclusions as %s: %s", stage, listing(own["participant_id"].unique())
        )
    return table.assign(label=table["label"].map(dict(enumerate(classes or ()))))
