"""What a trained model can be asked: the half of the estimator that comes after ``fit``."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy.special import expit, logit
from sklearn.utils.validation import check_is_fitted

from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.records import Array, Identity
from bids_idgcn.core.results import ModelSummary
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.committee import Committee, Reading
from bids_idgcn.models.devices import choose_device, fetch, single_threaded
from bids_idgcn.models.fitting.fitted import Fitted
from bids_idgcn.models.folder import Origin
from bids_idgcn.models.guards.compatibility import (
    check_site_map,
    choose_variants,
    processing_caveats,
)
from bids_idgcn.models.guards.membership import Roster
from bids_idgcn.models.storage import SavedModel, save_model
from bids_idgcn.models.tensors import CohortTensors
from bids_idgcn.nn.inputs import Inputs


class TrainedModel:
    """``committees_`` has one committee for each way in which series may have been prepared."""

    committees_: list[Committee]
    origin_: Origin
    classes_: Array
    roster_: Roster
    site_map: Mapping[str, str] | None
    allow_relatives: bool
    device: str
    n_jobs: int | None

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
                f"The scans of {who(cohort, np.isnan(margin))} are unlike the training scans, "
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

    def tensors(self, cohort: Cohort) -> list[CohortTensors]:
        """Each atlas of ``cohort`` on this estimator's device."""
        if not isinstance(cohort, Cohort):
            raise DataError(f"Expected a Cohort from load_cohort, not {type(cohort).__name__}.")
        if not len(cohort):
            raise DataError("The cohort has no samples.")
        workers = min(joblib.effective_n_jobs(self.n_jobs or -1), joblib.cpu_count())
        return CohortTensors.by_atlas(cohort, choose_device(self.device)[0], workers)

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


def who(cohort: Cohort, rows: Array) -> str:
    return listing(np.unique(cohort.persons[rows]))
