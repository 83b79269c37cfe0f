"""From the outcomes of finished tasks to the tables of an analysis."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bids_idgcn.connectivity.edges import to_matrices
from bids_idgcn.core.records import Array
from bids_idgcn.core.results import MAIN
from bids_idgcn.evaluation.metrics import HEADLINE_METRICS, point_scores
from bids_idgcn.evaluation.permutations import moved_share, p_values
from bids_idgcn.evaluation.tasks import Task
from bids_idgcn.explain.lesions import lesion_table
from bids_idgcn.explain.patterns import effect_sizes
from bids_idgcn.explain.ranking import edge_table, stability_table
from bids_idgcn.models.dealing import person_weights
from bids_idgcn.workflows.outcomes import RIDGE, Work
from bids_idgcn.workflows.publishing import prediction_rows

_TELLING_SHARE = 0.5


class Gathered:
    """Reads a finished :class:`Work`."""

    def __init__(self, work: Work) -> None:
        self.work = work
        self.groups: dict[tuple[str, str, int], list[Task]] = {}
        for task in work.tasks:
            self.groups.setdefault((task.split.kind, task.method, task.permutation), []).append(
                task
            )
        self.observed: Array = np.isfinite(work.cohort.correlation).sum(axis=0) > 0
        self.folds = self.groups.get(("fold", MAIN, 0), [])
        self.first_repeat = [task for task in self.folds if task.split.repeat == 1]
        self.shuffles = [
            tasks for (kind, _, shuffle), tasks in self.groups.items() if kind == "fold" and shuffle
        ]

    def predictions(self) -> dict[str, pd.DataFrame]:
        """Each method's out-of-fold predictions."""
        return {
            method: self._rows(tasks)
            for (kind, method, shuffle), tasks in self.groups.items()
            if kind == "fold" and not shuffle
        }

    def by_sample(self, name: str) -> Array:
        """An outcome of the first repeat, in the order of the cohort."""
        rows = np.concatenate([task.split.test for task in self.first_repeat])
        return np.concatenate(self._each(self.first_repeat, name))[np.argsort(rows)]

    def edges(self) -> pd.DataFrame:
        explained = self.folds or self.groups["final", MAIN, 0]
        return edge_table(
            self.work.cohort.atlas,
            importance=self._mean(explained, "importance"),
            kept_share=np.where(
                self.observed, np.mean(self._each(explained, "kept"), axis=0), np.nan
            ),
            effect_size=effect_sizes(self.work.cohort),
            haufe=self._mean(explained, "haufe"),
            halves=self._each(self.groups.get(("half", MAIN, 0), []), "importance"),
            tested=self._mean(self.first_repeat or explained, "importance"),
            null_maxima=np.array([self._mean(t, "importance").max() for t in self.shuffles]),
        )

    def lesions(self) -> pd.DataFrame:
        cohort = self.work.cohort
        log_odds, thresholds = self.by_sample("lesions"), self.by_sample("thresholds")
        weights = person_weights(cohort.persons)
        log_odds[:, np.flatnonzero(~to_matrices(self.observed).any(axis=1))] = np.nan
        return lesion_table(cohort.atlas, log_odds, thresholds, cohort.labels, weights)

    def stability(self) -> pd.DataFrame | None:
        if ("half", MAIN, 0) not in self.groups:
            return None
        return stability_table(
            {
                (name, labels): self._each(self.groups["half", method, shuffle], name)
                for name, method in (
                    ("importance", MAIN),
                    ("haufe", MAIN),
                    ("ridge-weights", RIDGE),
                )
                for shuffle, labels in enumerate(("real", "shuffled"))
            }
        )

    def permutations(self, scope: str) -> pd.DataFrame | None:
        if not self.shuffles:
            return None
        cohort, seed = self.work.cohort, self.work.classifier.random_state
        scores = pd.DataFrame(
            point_scores(
                cohort.samples.assign(label=tasks[0].labels(cohort, seed)), self._rows(tasks), scope
            )
            for tasks in (self.first_repeat, *self.shuffles)
        )[list(HEADLINE_METRICS)]
        observed, null = scores.iloc[0], scores.iloc[1:]
        return pd.DataFrame(
            {
                "observed": observed,
                "null_mean": null.mean(),
                "null_sd": null.std(),
                "permutations": len(null),
                "p": [p_values(observed[name], null[name].to_numpy()).item() for name in null],
            }
        ).reset_index(names="metric")

    def doubts(self) -> list[str]:
        """Say so where shuffling is too constrained to stand for chance."""
        shuffled = self.shuffles or [self.groups.get(("half", MAIN, 1), [])]
        if not shuffled[0]:
            return []
        share = moved_share(self.work.cohort.samples, shuffled[0][0].split.parts)
        text = (
            f"Sites, families and folds constrain a shuffle: it changes {share:.0%} as many labels "
            "as a free one, so every comparison with shuffled labels understates the evidence."
        )
        return [text] * (share < _TELLING_SHARE)

    def _each(self, tasks: Sequence[Task], name: str) -> list[Array]:
        return [self.work.store.load(task.name)[name] for task in tasks]

    def _mean(self, tasks: Sequence[Task], name: str) -> Array:
        persons = self.work.cohort.persons
        people = [len(set(persons[task.split.test])) for task in tasks]
        return np.average(self._each(tasks, name), axis=0, weights=people)

    def _rows(self, tasks: Sequence[Task]) -> pd.DataFrame:
        return pd.concat(
            prediction_rows(
                t.split.test, self.work.store.load(t.name), t.split.repeat, t.split.fold
            )
            for t in tasks
        ).reset_index(drop=True)
