"""The finished tasks of a training analysis, and the scores that they add up to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from bids_idgcn.core.results import MAIN, EvaluationSummary
from bids_idgcn.core.settings import EvaluationSettings
from bids_idgcn.evaluation.metrics import HEADLINE_METRICS, point_scores
from bids_idgcn.evaluation.outcome import Outcome
from bids_idgcn.evaluation.permutations import moved_share, p_values
from bids_idgcn.evaluation.predictions import prediction_rows, with_neutral
from bids_idgcn.evaluation.tasks import Task
from bids_idgcn.models.cohort import Cohort

_TELLING_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Validation:
    """``outcome`` reads what one of the ``tasks`` on the labelled ``cohort`` left behind."""

    cohort: Cohort
    tasks: Sequence[Task]
    outcome: Callable[[Task], Outcome]
    seed: int

    def select(self, kind: str, method: str = MAIN, permutation: int = 0) -> list[Task]:
        wanted = kind, method, permutation
        return [t for t in self.tasks if (t.split.kind, t.method, t.permutation) == wanted]

    @property
    def first_repeat(self) -> list[Task]:
        return [task for task in self.select("fold") if task.split.repeat == 1]

    @cached_property
    def shuffles(self) -> list[list[Task]]:
        """The folds of each permutation."""
        numbers = sorted({task.permutation for task in self.tasks if task.split.kind == "fold"})
        return [self.select("fold", MAIN, number) for number in numbers[1:]]

    def explained(self) -> list[tuple[pd.DataFrame, Outcome]]:
        """The samples of each fold of the first repeat, which alone explains them."""
        return [
            (self.cohort.samples.iloc[t.split.test], self.outcome(t)) for t in self.first_repeat
        ]

    def predictions(self) -> dict[str, pd.DataFrame]:
        """Each method's out-of-fold predictions."""
        methods = dict.fromkeys(task.method for task in self.tasks if task.split.kind == "fold")
        found = {method: self._rows(self.select("fold", method)) for method in methods}
        return with_neutral(found[MAIN]) | found if found else {}

    def on_the_folds(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The predictions of a model that saw nobody here, dealt out as the other methods' are."""
        folds = self._rows(self.select("fold"))[["row", "repeat", "fold"]]
        return folds.merge(rows.drop(columns=["repeat", "fold"]), on="row")

    def permutations(self, scope: str) -> pd.DataFrame | None:
        if not self.shuffles:
            return None
        samples = self.cohort.samples
        scores = pd.DataFrame(
            point_scores(
                samples.assign(label=own[0].labels(self.cohort, self.seed)), self._rows(own), scope
            )
            for own in (self.first_repeat, *self.shuffles)
        )[list(HEADLINE_METRICS)]
        observed, null = scores.iloc[0], scores.iloc[1:]
        table = {"observed": observed, "null_mean": null.mean(), "null_sd": null.std()}
        p = [p_values(observed[name], null[name].to_numpy()).item() for name in null]
        return pd.DataFrame(table).assign(permutations=len(null), p=p).reset_index(names="metric")

    def summary(
        self, settings: EvaluationSettings, scope: str, *, families: bool
    ) -> EvaluationSummary:
        return EvaluationSummary(
            cv=settings.cv,
            folds=len(self.first_repeat),
            repeats=len({task.split.repeat for task in self.select("fold")}),
            folds_file=settings.folds_file is not None,
            families=families,
            permutations=settings.permutations,
            scope=scope,
        )

    def caveats(self) -> list[str]:
        """Say so where shuffling is too constrained to stand for chance."""
        shuffled = self.select("fold", MAIN, 1) or self.select("half", MAIN, 1)
        share = moved_share(self.cohort.samples, shuffled[0].split.parts) if shuffled else 1
        text = (
            f"Sites, families and folds constrain a shuffle: it changes {share:.0%} as many labels "
            "as a free one, so every comparison with shuffled labels understates the evidence."
        )
        return [text] * (share < _TELLING_SHARE)

    def _rows(self, tasks: Sequence[Task]) -> pd.DataFrame:
        return pd.concat(
            prediction_rows(t.split.test, self.outcome(t), t.split.repeat, t.split.fold)
            for t in tasks
        ).reset_index(drop=True)
