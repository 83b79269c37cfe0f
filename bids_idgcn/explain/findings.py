"""Where cases and controls differ, edge by edge and network by network, with error control."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy.special import stdtr
from scipy.stats import false_discovery_control

from bids_idgcn.connectivity.edges import ratio
from bids_idgcn.core.records import Array, Atlas
from bids_idgcn.evaluation.confounds_reference import varying_confounds
from bids_idgcn.evaluation.permutations import p_values, shuffles
from bids_idgcn.explain.contrasts import Adjustment, Contrast, confound_design, group_contrast
from bids_idgcn.explain.correlation_maps import Device, edge_blocks
from bids_idgcn.explain.network_pairs import network_pairs, pair_sums
from bids_idgcn.explain.ranking import stability_table
from bids_idgcn.models.dealing import deal, derive_seed

SHUFFLES = 999
SPLITS = 10
_FEWEST_IN_CLASS = 3
_FILLING_STEPS = 20
_LEAST_SPREAD = 1e-6
_UNTESTABLE = (
    "No edge or network was tested for a group difference: too few cases and controls are alike in "
    "site, motion and the other confounds."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Findings:
    """``t`` and ``q`` are (edges,), and NaN where there is no test. See ``AtlasMaps``."""

    t: Array
    q: Array
    adjusted_for: tuple[str, ...]
    networks: pd.DataFrame | None = None
    stability: pd.DataFrame | None = None
    caveats: tuple[str, ...] = ()


def find_differences(
    features: Array | torch.Tensor,
    samples: pd.DataFrame,
    atlas: Atlas,
    covariates: Sequence[str] = (),
    *,
    seed: int = 0,
    device: Device = "cpu",
) -> Findings:
    """Test (samples, edges) ``features`` of labelled samples, which are NaN where not covered."""
    names = tuple(varying_confounds(samples, covariates))
    design = confound_design(samples, names)
    adjustment = Adjustment(samples, design)
    contrast = group_contrast(samples, adjustment)
    if contrast is None:
        unknown = np.full(features.shape[1], np.nan)
        untested = network_pairs(atlas).assign(z=np.nan, p_corrected=np.nan)
        return Findings(
            t=unknown,
            q=unknown,
            adjusted_for=names,
            networks=untested if atlas.networks else None,
            caveats=(_UNTESTABLE,),
        )

    test, halves = EdgeTest(samples, adjustment, contrast, device), _halves(samples, design, seed)
    t, by_pair = np.empty(features.shape[1]), torch.zeros((), device=device)
    directions, half_maps = test.tensor(halves), np.empty((*halves.shape[:2], len(t)), np.float32)
    for edges, values in edge_blocks(features, device):
        residuals = test.standardised(values)
        t[edges] = test.t(residuals).cpu().numpy()
        half_maps[..., edges] = (directions @ residuals).cpu().numpy()
        by_pair = by_pair + pair_sums(atlas, residuals, edges)

    networks, maps = None, {"findings": half_maps}
    if atlas.networks:
        pairs = by_pair.cpu().numpy().astype(float)
        networks = _networks(atlas, pairs, samples, adjustment, seed)
        maps["networks"] = halves @ np.nan_to_num(ratio(pairs, pairs.std(axis=0)))
    versions = {
        (name, labels): list(own)
        for name, both in maps.items()
        for labels, own in zip(("real", "shuffled"), both, strict=True)
    }
    return Findings(
        t=t,
        q=_q_values(t, contrast.freedom),
        adjusted_for=names,
        networks=networks,
        stability=stability_table(versions) if halves.size else None,
    )


class EdgeTest:
    """A contrast's test, for blocks of edges on a device."""

    def __init__(
        self, samples: pd.DataFrame, adjustment: Adjustment, contrast: Contrast, device: Device
    ) -> None:
        self.device = device
        self.basis, self.scale = self.tensor(adjustment.basis), self.tensor(adjustment.scale)
        self.direction = self.tensor(contrast.direction)
        self.influence = self.tensor(contrast.influence)
        self.classes = self.tensor(samples["label"].to_numpy() == [[0], [1]]) * self.scale**2
        # Each family's first members, then its second: no step adds twice to one family, which a
        # GPU would do in any order.
        turns = pd.Series(contrast.family).groupby(contrast.family).cumcount().to_numpy()
        self.members = [
            torch.as_tensor(np.array([rows, contrast.family[rows]]), device=device)
            for rows in (np.flatnonzero(turns == turn) for turn in range(turns.max() + 1))
        ]

    def tensor(self, values: Array) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def standardised(self, values: torch.Tensor) -> torch.Tensor:
        """What the confounds leave of each edge, at unit SD; 0 where there is nothing to test."""
        missing = values.isnan()
        values = (values - values.nanmean(dim=0)).nan_to_num_() * self.scale[:, None]
        residuals = self._residuals(values)
        if not values.is_meta and (gaps := missing.any(dim=0)).any():
            residuals[:, gaps] = self._observed_residuals(values[:, gaps], missing[:, gaps])
        spread = residuals.square().mean(dim=0).sqrt()
        return residuals * torch.where(spread > _LEAST_SPREAD, 1 / spread, 0)

    def t(self, residuals: torch.Tensor) -> torch.Tensor:
        difference = self.direction @ residuals
        errors = residuals.addr(self.direction, difference, alpha=-1) * self.influence[:, None]
        by_family = errors[self.members[0][0]]
        for rows, families in self.members[1:]:
            by_family[families] += errors[rows]
        return difference / by_family.square_().sum(dim=0).sqrt()

    def _residuals(self, values: torch.Tensor) -> torch.Tensor:
        return values.addmm(self.basis, self.basis.T @ values, alpha=-1)

    def _observed_residuals(self, values: torch.Tensor, missing: torch.Tensor) -> torch.Tensor:
        """A missing value becomes what the confounds predict, so that it says nothing."""
        for _ in range(_FILLING_STEPS):
            values = values - self._residuals(values) * missing
        enough = (self.classes @ (~missing).float()).amin(dim=0) >= _FEWEST_IN_CLASS
        return self._residuals(values) * enough


def _q_values(t: Array, freedom: float) -> Array:
    q, tested = np.full(len(t), np.nan), ~np.isnan(t)
    q[tested] = false_discovery_control(2 * stdtr(freedom, -abs(t[tested])))
    return q


def _networks(
    atlas: Atlas, pairs: Array, samples: pd.DataFrame, adjustment: Adjustment, seed: int
) -> pd.DataFrame:
    """``pairs`` is (samples, pairs): each sample's residuals, summed over a pair's edges."""
    anywhere = np.zeros(len(samples), int)
    labels = [samples["label"], *shuffles(samples, anywhere, derive_seed(seed, 2), SHUFFLES)]
    adjusted = adjustment.residuals(np.array(labels))
    # Each labelling is scaled by its own error, or the real one would gain from the cases who
    # moved more being noisier.
    leverage = np.minimum((adjustment.basis**2).sum(axis=1), 1 - 1e-6)
    scores = ratio(adjusted @ pairs, np.sqrt(adjusted**2 / (1 - leverage) @ pairs**2))
    z = ratio(scores - scores[1:].mean(axis=0), scores[1:].std(axis=0).round(9))
    maxima = np.nan_to_num(abs(z[1:])).max(axis=1)
    table = network_pairs(atlas).assign(z=z[0], p_corrected=p_values(abs(z[0]), maxima + 1e-9))
    return table.sort_values("z", key=abs, ascending=False, kind="stable", ignore_index=True)


def _halves(samples: pd.DataFrame, design: Array, seed: int) -> Array:
    """(real and shuffled, halves, samples) adjusted labels; neighbours are one split's halves.

    Each half is adjusted on its own, and a split is dropped if that leaves nothing of its labels.
    """
    real, halves = samples["label"].to_numpy(), np.zeros((2, SPLITS, 2, len(samples)))
    for split in range(SPLITS):
        parts = deal(samples, real, 2, derive_seed(seed, 1, split + 1))
        labels = np.vstack([real, shuffles(samples, parts, derive_seed(seed, 3, split), 1)])
        for half in np.unique(parts):
            rows = parts == half
            adjustment = Adjustment(samples[rows], design[rows])
            halves[:, split, half, rows] = adjustment.residuals(labels[:, rows])
    usable = (halves**2).sum(axis=3).min(axis=(0, 2)) > 1e-6
    return halves[:, usable].reshape(2, -1, len(samples))
