"""ID-GCN as a scikit-learn estimator."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import joblib
import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from bids_idgcn.core.errors import DataError, UsageError, listing
from bids_idgcn.core.presets import RECIPES, NetworkRecipe
from bids_idgcn.core.records import Array, Classes, Identity
from bids_idgcn.core.results import ModelSummary
from bids_idgcn.core.settings import ModelSettings, RunSettings
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.committee import Committee, Procedure, Reading, first_reasons
from bids_idgcn.models.compatibility import check_site_map, choose_variants, processing_caveats
from bids_idgcn.models.devices import choose_device, fetch, single_threaded
from bids_idgcn.models.fitting.fitted import Fitted
from bids_idgcn.models.folder import ModelFolder, Origin
from bids_idgcn.models.likeness import unlike_the_others
from bids_idgcn.models.membership import Roster
from bids_idgcn.models.storage import SavedModel, load_model, save_model
from bids_idgcn.models.tensors import CohortTensors
from bids_idgcn.models.training_set import TrainingSet, check_trainable
from bids_idgcn.nn.inputs import Inputs

logger = logging.getLogger(__name__)

OVERRIDES = ("neighbors", "features", "dynamic_features", "epochs", "batch_size", "ensemble")


class IDGCNClassifier(ClassifierMixin, BaseEstimator):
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

    def tensors(self, cohort: Cohort) -> list[CohortTensors]:
        """Each atlas of ``cohort`` on this estimator's device."""
        if not isinstance(cohort, Cohort):
            raise DataError(f"Expected a Cohort from load_cohort, not {type(cohort).__name__}.")
        if not len(cohort):
            raise DataError("The cohort has no samples.")
        workers = min(joblib.effective_n_jobs(self.n_jobs or -1), joblib.cpu_count())
        return CohortTensors.by_atlas(cohort, choose_device(self.device)[0], workers)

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

    @property
    def threshold_(self) -> float:
        return self._committees[0].threshold

    def decision_function(self, cohort: Cohort) -> Array:
        """Log-odds relative to the threshold, so that positive values are positive predictions."""
        return self._log_odds(cohort, Reading.log_odds) - logit(self.threshold_)

    def predict_proba(self, cohort: Cohort, *, motion_neutral: bool = False) -> Array:
        """(samples, 2) probabilities; NaN for a scan that is unlike the training scans.

        No row depends on the other samples.
        """
        score = Reading.neutral_log_odds if motion_neutral else Reading.log_odds
        positive = expit(self._log_odds(cohort, score))
        return np.column_stack([1 - positive, positive])

    def predict(self, cohort: Cohort) -> Array:
        margin = self.decision_function(cohort)
        if np.isnan(margin).any():
            raise DataError(
                f"The scans of {_who(cohort, np.isnan(margin))} are unlike the training scans, "
                "and have no class; unlike_training(cohort) says why. Predict "
                "cohort[pandas.isna(model.unlike_training(cohort))]."
            )
        return self.classes_[(margin > 0).astype(int)]

    def unlike_training(self, cohort: Cohort) -> Array:
        """Why each scan cannot be judged, or None."""
        return self.by_sample(cohort, Reading.unlike_training)

    def in_training(self, cohort: Cohort) -> Array:
        """Whether each sample's data was in the training set, whatever its id is now."""
        return self.by_sample(cohort, Reading.in_training)

    def shares_files(self, people: Sequence[Identity]) -> Array:
        """Whether any of each person's files is a training participant's."""
        known = self._committees[0].experts[0].memberships
        return np.any([membership.shares_files(people) for membership in known], axis=0)

    def edge_features(self, cohort: Cohort) -> Array:
        """(samples, edges) tangent vectors, or correlations, for one atlas after the other."""
        return self.by_sample(cohort, lambda own: own.by_edge(Fitted.edge_features))

    def edge_weights(self, cohort: Cohort) -> Array:
        """(edges,) log-odds for each unit of ``edge_features``, as a mean over the samples."""
        slopes = self.by_sample(cohort, lambda own: own.share * own.by_edge(Fitted.slopes))
        return slopes.mean(axis=0)

    def node_features(self, cohort: Cohort) -> Array:
        """The input of the first atlas's network: (samples, regions, features)."""
        return fetch(self._first_network(cohort)[1].features)

    def transform(self, cohort: Cohort) -> Array:
        """What that network's linear layer reads, each member's z1 then z2: (samples, values)."""
        network, inputs = self._first_network(cohort)
        return fetch(torch.cat([z for own in network.members for z in own.encode(inputs)], dim=1))

    def inverse_transform(self, z: ArrayLike, cohort: Cohort) -> Array:
        """The node features that give ``z`` on the cohort's graphs, averaged over both copies."""
        network, inputs = self._first_network(cohort)
        members = network.invertible_members()
        code = torch.tensor(np.asarray(z), dtype=torch.float32, device=inputs.features.device)
        expected = (len(cohort), 2 * len(members) * inputs.features[0].numel())
        if code.shape != expected:
            raise DataError(f"Expected z of shape {expected}, not {tuple(code.shape)}.")
        halves = [
            x
            for member, own in zip(members, code.chunk(len(members), dim=1), strict=True)
            for x in member.inverse(own.chunk(2, dim=1), inputs)
        ]
        return fetch(torch.stack(halves).mean(dim=0).view_as(inputs.features))

    def known_sites(self, cohort: Cohort) -> Array:
        """Each sample's site among the model's, or "" for a site that the model has not seen."""
        mapped = dict(self.site_map or {})
        check_site_map(self.describe().sites, mapped)
        pairs = list(zip((o.dataset for o in cohort.origins), cohort.sites.tolist(), strict=True))
        own = {pair: pair[1] if self.origin_.has_seen(*pair) else "" for pair in set(pairs)}
        return np.array([mapped.get(pair[1], own[pair]) for pair in pairs])

    def caveats(self, cohort: Cohort) -> list[str]:
        """How these series differ from the model's, where that cannot be ruled out or undone."""
        states = [committee.processing for committee in self._committees]
        used = np.unique(self._variants(cohort))
        return processing_caveats([states[number] for number in used], cohort.processing, states)

    def readings(self, cohort: Cohort) -> list[tuple[Array, Reading]]:
        """The rows that each variant of the model reads, and what it makes of them."""
        by_atlas, sites, found = self.tensors(cohort), self.known_sites(cohort), []
        variants = self._variants(cohort)
        for number in np.unique(variants):
            rows = np.flatnonzero(variants == number)
            own = by_atlas if len(rows) == len(cohort) else [t.part(rows) for t in by_atlas]
            found.append((rows, self._committees[number].read(own, sites[rows])))
        return found

    def by_sample(self, cohort: Cohort, function: Callable[[Reading], Array]) -> Array:
        """What ``function`` gives for each sample, in the cohort's order."""
        with single_threaded():
            rows, values = zip(
                *((r, function(own)) for r, own in self.readings(cohort)), strict=True
            )
        return np.concatenate(values)[np.argsort(np.concatenate(rows))]

    def save(self, folder: str | Path) -> None:
        """Write the model and any atlas of your own: no code, and no participant's id."""
        save_model(Path(folder), SavedModel(self._committees, self.origin_, self.classes_))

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

    def describe(self) -> ModelSummary:
        """The settings and the training set, for a methods section."""
        networks, origin = [e.network for e in self._committees[0].experts], self.origin_
        return ModelSummary(
            preset=origin.preset,
            recipe=networks[0].recipe,
            threshold=self.threshold_,
            participants=origin.participants,
            sites=networks[0].features.sites.names,
            seed=origin.seed,
            device=networks[0].features.static.mean.device.type,
            packaged=origin.name,
            started_from=origin.started_from,
            covariates=origin.covariates,
            couplings={own.atlas.name: own.view for own in networks if own.view},
            credits=origin.credits,
        )

    @property
    def _committees(self) -> list[Committee]:
        check_is_fitted(self, "committees_")
        return self.committees_

    @property
    def _covariates(self) -> tuple[str, ...]:
        return (self.covariates,) if isinstance(self.covariates, str) else tuple(self.covariates)

    def _variants(self, cohort: Cohort) -> Array:
        return choose_variants([committee.processing for committee in self._committees], cohort)

    def _first_network(self, cohort: Cohort) -> tuple[Fitted, Inputs]:
        (_, reading), *others = self.readings(cohort)
        if others:
            raise DataError("These series were prepared in several ways. Take one at a time.")
        expert, tensors = reading.parts[0]
        with single_threaded():
            return expert.network, expert.network.inputs(tensors, reading.sites)

    def _log_odds(self, cohort: Cohort, score: Callable[[Reading], Array]) -> Array:
        check_is_fitted(self, "roster_")
        if not self.allow_relatives and isinstance(cohort, Cohort):
            self.roster_.refuse_relatives(cohort)
        return self.by_sample(
            cohort, lambda own: np.where(pd.isna(own.unlike_training()), score(own), np.nan)
        )

    def _fit_to_train_on(self, cohort: Cohort) -> Array:
        if (earlier := self.earlier()) and (known := earlier.in_training(cohort)).any():
            raise DataError(
                f"The model to start from was trained on {_who(cohort, known)}. Fit on "
                "cohort[~IDGCNClassifier.load(start_from).in_training(cohort)]."
            )
        usable = pd.isna(self.screen(cohort))
        if not usable.all():
            logger.warning(
                "Left out as unlike the other scans: %s",
                _who(cohort, ~usable),
            )
        return usable


def _who(cohort: Cohort, rows: Array) -> str:
    return listing(np.unique(cohort.persons[rows]))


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
