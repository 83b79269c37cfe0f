"""ID-GCN as a scikit-learn estimator."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin

from bids_idgcn.core.errors import DataError, UsageError, listing
from bids_idgcn.core.presets import RECIPES, NetworkRecipe
from bids_idgcn.core.records import Array, Classes
from bids_idgcn.core.settings import ModelSettings, RunSettings
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.committee import Committee, Procedure, first_reasons
from bids_idgcn.models.devices import choose_device, single_threaded
from bids_idgcn.models.folder import ModelFolder, Origin
from bids_idgcn.models.guards.likeness import unlike_the_others
from bids_idgcn.models.guards.membership import Roster
from bids_idgcn.models.storage import load_model
from bids_idgcn.models.tensors import CohortTensors
from bids_idgcn.models.trained import TrainedModel, who
from bids_idgcn.models.training_set import TrainingSet, check_trainable

logger = logging.getLogger(__name__)

OVERRIDES = ("neighbors", "features", "dynamic_features", "epochs", "batch_size", "ensemble")


class IDGCNClassifier(TrainedModel, ClassifierMixin, BaseEstimator):
    """An invertible graph network for each atlas of a :class:`Cohort`.

    All that it learns, it learns in ``fit``.

    Parameters
    ----------
    preset : {"default", "paper"}
        Or one of the paper's comparisons: "gcn", "gcn-spatial", "siamese-gcn", "idgcn-pca".
    neighbors, features, dynamic_features, epochs, batch_size, ensemble : int or None
        As on the command line; None is the preset's value.
    covariates : sequence of str
        Columns of ``cohort.samples`` whose influence is taken out of the score.
    start_from : str, Path or None
        A model to adapt, as ``load`` takes it. Its networks' settings are kept.
    site_map : mapping or None
        Sites of another dataset that are sites of the training data.
    allow_relatives : bool
        Predict other visits and relatives of those it was fitted on, whose scores are inflated.
    device : {"auto", "cpu", "cuda"}
    random_state : int
    n_jobs : int or None
        Threads; None is all that the process may use. The result does not depend on it.

    Attributes
    ----------
    classes_ : (2,)
    threshold_ : float
        The training prevalence, above which a sample is called positive.
    """

    def __init__(
        self,
        preset: str = "default",
        *,
        neighbors: int | None = None,
        features: int | None = None,
        dynamic_features: int | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        ensemble: int | None = None,
        covariates: Sequence[str] = (),
        start_from: str | Path | None = None,
        site_map: Mapping[str, str] | None = None,
        allow_relatives: bool = False,
        device: str = "auto",
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.preset = preset
        self.neighbors = neighbors
        self.features = features
        self.dynamic_features = dynamic_features
        self.epochs = epochs
        self.batch_size = batch_size
        self.ensemble = ensemble
        self.covariates = covariates
        self.start_from = start_from
        self.site_map = site_map
        self.allow_relatives = allow_relatives
        self.device = device
        self.random_state = random_state
        self.n_jobs = n_jobs

    @classmethod
    def from_settings(cls, model: ModelSettings, running: RunSettings) -> Self:
        return cls(
            model.preset,
            **{name: getattr(model, name) for name in (*OVERRIDES, "covariates", "start_from")},
            device=running.device,
            random_state=running.random_seed,
            n_jobs=running.nprocs,
        )

    def recipe(self) -> NetworkRecipe:
        """The preset with this estimator's parameters in place."""
        if self.preset not in RECIPES:
            raise UsageError(f"preset must be one of {listing(RECIPES)}, not {self.preset!r}.")
        given = {name: getattr(self, name) for name in OVERRIDES}
        RunSettings(device=self.device, random_seed=self.random_state)  # checks the ranges
        recipe = replace(RECIPES[self.preset], **ModelSettings(**given).given())
        return recipe if recipe.epochs else replace(recipe, ensemble=1)  # All would be the same.

    def earlier(self) -> "IDGCNClassifier | None":
        """The model that ``start_from`` names."""
        return None if self.start_from is None else self.load(self.start_from, self.device)

    def procedure(self, cohort: Cohort) -> Procedure:
        """How this estimator fits ``cohort``, or any part of it."""
        covariates, earlier = self._covariates, self.earlier()
        if earlier is None:
            schedule = ModelSettings(epochs=self.epochs, ensemble=self.ensemble).given()
            return Procedure(self.recipe(), covariates, schedule=schedule)
        theirs, ours = earlier.origin_.classes, cohort.classes
        if ours and (theirs.positive == ours.negative or theirs.negative == ours.positive):
            raise DataError(
                f'The model to start from has "{theirs.positive}" as its cases and '
                f'"{theirs.negative}" as its controls, and this study has them the other way '
                "round. Swap --positive-label and --negative-label."
            )
        committee = earlier.committees_[np.bincount(earlier._variants(cohort)).argmax()]
        if len(committee.matched(self.tensors(cohort))) <= len(cohort.further):
            names = listing(atlas.name for atlas in committee.atlases)
            raise DataError(f"Only the atlases of the model to start from can be used: {names}.")
        return Procedure(committee.experts[0].network.recipe, covariates, committee)

    def screen(self, cohort: Cohort) -> Array:
        """Why each scan is unfit to train on, or None. No label is used."""
        if earlier := self.earlier():
            return earlier.unlike_training(cohort)
        with single_threaded():
            return first_reasons([unlike_the_others(own) for own in self.tensors(cohort)])

    def fit(self, cohort: Cohort, y: ArrayLike) -> Self:
        """Train on the samples whose ``y`` is not missing. The greater label is positive."""
        self.tensors(cohort)  # checks that it is a cohort
        if self.random_state is None:
            raise UsageError("random_state must be an integer, so that a fit can be repeated.")
        y, rows = np.asarray(y), cohort.canonical_order()
        if y.shape != (len(cohort),):
            raise DataError(f"Expected {len(cohort)} labels, one for each sample, not {y.shape}.")
        rows = rows[pd.notna(y[rows])]
        classes = _two_classes(y[rows], cohort)
        rows = rows[self._fit_to_train_on(cohort[rows])]
        cohort, labels = cohort[rows], np.searchsorted(classes, y[rows])
        check_trainable(cohort.families, labels, "This cohort")
        if cohort.classes is None or not np.array_equal(labels, cohort.labels):
            cohort = replace(cohort, classes=Classes(*map(str, classes)))
        by_atlas, seed = self.tensors(cohort), self.random_state
        with single_threaded():
            fitted = self.procedure(cohort).fit([TrainingSet(t, labels, seed) for t in by_atlas])
            self.adopt(fitted, by_atlas).classes_ = classes
        return self

    def adopt(self, committee: Committee, by_atlas: Sequence[CohortTensors]) -> Self:
        """Become the model of a committee that ``procedure`` fitted to these samples."""
        cohort = by_atlas[0].cohort
        origin = Origin.of(cohort, self.preset, self.random_state)
        origin = replace(origin, covariates=self._covariates)
        if self.start_from is not None:
            folder = ModelFolder.read(self.start_from)
            earlier, path = folder.origin, folder.path.resolve()
            name = earlier.name or (path.parent if path.name == "model" else path).name
            origin = replace(
                origin,
                preset=earlier.preset,
                synthetic=origin.synthetic or earlier.synthetic,
                started_from=name,
                credits=earlier.credits,
            )
        self.committees_, self.origin_ = [committee.remembering(by_atlas)], origin
        self.classes_, self.roster_ = np.arange(2), Roster.of(cohort)
        return self

    @classmethod
    def load(cls, folder: str | Path, device: str = "auto") -> Self:
        """Read a model folder, or with "abide-asd" the packaged model."""
        files = ModelFolder.read(folder)
        committees, origin, classes = load_model(files, choose_device(device)[0])
        recipe = committees[0].experts[0].network.recipe
        loaded = cls(
            origin.preset,
            **{name: getattr(recipe, name) for name in OVERRIDES},
            covariates=origin.covariates,
            device=device,
            random_state=origin.seed,
        )
        loaded.committees_, loaded.origin_, loaded.classes_ = list(committees), origin, classes
        loaded.roster_, loaded.digest_ = Roster(), files.digest
        return loaded

    @property
    def _covariates(self) -> tuple[str, ...]:
        return (self.covariates,) if isinstance(self.covariates, str) else tuple(self.covariates)

    def _fit_to_train_on(self, cohort: Cohort) -> Array:
        if (earlier := self.earlier()) and (known := earlier.in_training(cohort)).any():
            raise DataError(
                f"The model to start from was trained on {who(cohort, known)}. Fit on "
                "cohort[~IDGCNClassifier.load(start_from).in_training(cohort)]."
            )
        usable = pd.isna(self.screen(cohort))
        if not usable.all():
            logger.warning("Left out as unlike the other scans: %s", who(cohort, ~usable))
        return usable


def _two_classes(y: Array, cohort: Cohort) -> Array:
    classes = np.unique(y)
    if len(classes) != 2:
        raise DataError(f"Expected two classes, not {len(classes)}: {listing(classes)}.")
    if tuple(classes[::-1]) == cohort.classes:
        raise DataError(
            f'"{classes[1]}" sorts last, so it would be the positive class. Fit on '
            f'cohort.labels, where "{classes[0]}" is 1.'
        )
    return classes
