"""ID-GCN as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import joblib
import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from bids_idgcn.core.errors import DataError, UsageError, listing
from bids_idgcn.core.presets import RECIPES, NetworkRecipe
from bids_idgcn.core.records import Array, Classes
from bids_idgcn.core.results import ModelSummary
from bids_idgcn.core.settings import ModelSettings, RunSettings
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.compatibility import check_atlas, check_processing, check_site_map
from bids_idgcn.models.devices import choose_device, single_threaded
from bids_idgcn.models.fitted import Fitted, fit_together
from bids_idgcn.models.folder import Origin
from bids_idgcn.models.membership import Membership
from bids_idgcn.models.storage import load_model, save_model
from bids_idgcn.models.training_set import TrainingSet, check_trainable
from bids_idgcn.nn.inputs import Inputs

OVERRIDES = ("neighbors", "features", "dynamic_features", "epochs", "batch_size", "ensemble")


class IDGCNClassifier(ClassifierMixin, BaseEstimator):
    """An invertible graph network on a :class:`Cohort`. All that it learns, it learns in ``fit``.

    Parameters
    ----------
    preset : {"default", "paper"}
        Or one of the paper's comparisons: "gcn", "gcn-spatial", "siamese-gcn", "idgcn-pca".
    neighbors, features, dynamic_features, epochs, batch_size, ensemble : int or None
        As on the command line; None is the preset's value.
    site_map : mapping or None
        Sites of another dataset that are sites of the training data.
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
        site_map: Mapping[str, str] | None = None,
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
        self.site_map = site_map
        self.device = device
        self.random_state = random_state
        self.n_jobs = n_jobs

    @classmethod
    def from_settings(cls, model: ModelSettings, running: RunSettings) -> Self:
        return cls(
            model.preset,
            **{name: getattr(model, name) for name in OVERRIDES},
            device=running.device,
            random_state=running.random_seed,
        )

    def recipe(self) -> NetworkRecipe:
        """The preset with this estimator's parameters in place."""
        if self.preset not in RECIPES:
            raise UsageError(f"preset must be one of {listing(RECIPES)}, not {self.preset!r}.")
        given = {name: getattr(self, name) for name in OVERRIDES}
        RunSettings(device=self.device, random_seed=self.random_state)  # checks the ranges
        return replace(RECIPES[self.preset], **ModelSettings(**given).given())

    def fit(self, cohort: Cohort, y: ArrayLike) -> Self:
        """Train on the samples whose ``y`` is not missing. The greater label is positive."""
        _check_is_cohort(cohort)
        if self.random_state is None:
            raise UsageError("random_state must be an integer, so that a fit can be repeated.")
        y = np.asarray(y)
        if y.shape != (len(cohort),):
            raise DataError(f"Expected {len(cohort)} labels, one for each sample, not {y.shape}.")
        rows = cohort.canonical_order()
        rows = rows[pd.notna(y[rows])]
        classes, labels = np.unique(y[rows], return_inverse=True)
        if len(classes) != 2:
            raise DataError(f"Expected two classes, not {len(classes)}: {listing(classes)}.")
        if tuple(classes[::-1]) == cohort.classes:
            raise DataError(
                f'"{classes[1]}" sorts last, so it would be the positive class. Fit on '
                f'cohort.labels, where "{classes[0]}" is 1.'
            )
        cohort = cohort[rows]
        check_trainable(cohort.families, labels, "This cohort")
        if cohort.classes is None or not np.array_equal(labels, cohort.labels):
            cohort = replace(cohort, classes=Classes(*map(str, classes)))
        workers = joblib.effective_n_jobs(self.n_jobs or -1)
        training = TrainingSet(cohort, labels, self.random_state, workers)
        fit_classifiers([(self, training)], workers)
        self.classes_ = classes
        return self.remember(training)

    def remember(self, training: TrainingSet) -> Self:
        """Learn to recognise the training participants, which only a model that is kept needs."""
        with single_threaded():
            self.membership_ = Membership.fit(training)
        return self

    @property
    def threshold_(self) -> float:
        return self._model.threshold

    def decision_function(self, cohort: Cohort) -> Array:
        """Log-odds relative to the threshold, so that positive values are positive predictions."""
        return self._log_odds(cohort) - np.log(self.threshold_ / (1 - self.threshold_))

    def predict_proba(self, cohort: Cohort) -> Array:
        """(samples, 2) probabilities. No row depends on the other samples."""
        positive = expit(self._log_odds(cohort))
        return np.column_stack([1 - positive, positive])

    def predict(self, cohort: Cohort) -> Array:
        positive = self.decision_function(cohort) > 0
        return self.classes_[positive.astype(int)]

    def node_features(self, cohort: Cohort) -> Array:
        """The network's input: (samples, regions, features)."""
        return self.inputs(cohort).features.cpu().numpy()

    def transform(self, cohort: Cohort) -> Array:
        """What the linear layer reads, each member's z1 then z2: (samples, values)."""
        batch = self.inputs(cohort).batch()
        parts = [z[0] for member in self._model.members for z in member.encode(batch)]
        return torch.cat(parts, dim=1).cpu().numpy()

    def inverse_transform(self, z: ArrayLike, cohort: Cohort) -> Array:
        """The node features that give ``z`` on the cohort's graphs, averaged over both copies."""
        members, inputs = self._model.invertible_members(), self.inputs(cohort)
        code = torch.tensor(np.asarray(z), dtype=torch.float32, device=inputs.features.device)
        expected = (len(cohort), 2 * len(members) * inputs.features[0].numel())
        if code.shape != expected:
            raise DataError(f"Expected z of shape {expected}, not {tuple(code.shape)}.")
        batch = inputs.batch()
        halves = [
            x
            for member, own in zip(members, code.chunk(len(members), dim=1), strict=True)
            for x in member.inverse(own.chunk(2, dim=1), batch)
        ]
        return torch.stack(halves).mean(dim=0).view(inputs.features.shape).cpu().numpy()

    def in_training(self, cohort: Cohort) -> Array:
        """Whether each sample's data was in the training set, whatever its id is now."""
        check_atlas(self._model.atlas, cohort.atlas)
        with single_threaded():
            return self.membership_.contains(cohort)

    def known_sites(self, cohort: Cohort) -> Array:
        """Each sample's site among the model's, or "" for a site that the model has not seen."""
        mapped = dict(self.site_map or {})
        check_site_map(self._model.features.sites, mapped)
        pairs = list(
            zip((own.dataset for own in cohort.origins), cohort.sites.tolist(), strict=True)
        )
        own = {pair: pair[1] if self.origin_.has_seen(*pair) else "" for pair in set(pairs)}
        return np.array([mapped.get(pair[1], own[pair]) for pair in pairs])

    def inputs(self, cohort: Cohort) -> Inputs:
        """The cohort as the tensors that the network reads."""
        _check_is_cohort(cohort)
        check_atlas(self._model.atlas, cohort.atlas)
        check_processing(self.origin_.processing, cohort.processing)
        if not len(cohort):
            raise DataError("The cohort has no samples.")
        with single_threaded():
            return self._model.inputs(cohort, self.known_sites(cohort))

    def save(self, folder: str | Path) -> None:
        """Write ``model.safetensors`` and ``model.json``: no code, and no participant's id."""
        save_model(Path(folder), self._model, self.origin_, self.membership_, self.classes_)

    @classmethod
    def load(cls, folder: str | Path, device: str = "auto") -> Self:
        model, origin, membership, classes = load_model(Path(folder), choose_device(device)[0])
        parameters = {name: getattr(model.recipe, name) for name in OVERRIDES}
        loaded = cls(origin.preset, **parameters, device=device, random_state=origin.seed)
        loaded.model_, loaded.origin_ = model, origin
        loaded.membership_, loaded.classes_ = membership, classes
        return loaded

    def describe(self) -> ModelSummary:
        """The settings and the training set, for a methods section."""
        return ModelSummary(
            preset=self.origin_.preset,
            recipe=self._model.recipe,
            threshold=self.threshold_,
            participants=self.origin_.participants,
            sites=self._model.features.sites,
            seed=self.origin_.seed,
            device=self._model.device.type,
        )

    @property
    def _model(self) -> Fitted:
        check_is_fitted(self, "model_")
        return self.model_

    def _log_odds(self, cohort: Cohort) -> Array:
        with single_threaded():
            return self._model.log_odds(self.inputs(cohort))


def _check_is_cohort(given: object) -> None:
    if not isinstance(given, Cohort):
        raise DataError(f"Expected a Cohort from load_cohort, not {type(given).__name__}.")


def fit_classifiers(jobs: Sequence[tuple[IDGCNClassifier, TrainingSet]], workers: int = 1) -> None:
    """Fit each classifier on its training set. ``IDGCNClassifier.fit`` is the one-job case."""
    if not jobs:
        return
    requests = [(classifier.recipe(), training) for classifier, training in jobs]
    with single_threaded():
        models = fit_together(requests, choose_device(jobs[0][0].device)[0], workers)
    for (classifier, training), model in zip(jobs, models, strict=True):
        classifier.model_, classifier.classes_ = model, np.arange(2)
        classifier.origin_ = Origin.of(training.cohort, classifier.preset, classifier.random_state)
