"""Whether a scan looks like the training scans at all, and is the right way round."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from bids_idgcn.connectivity.edges import edge_numbers
from bids_idgcn.connectivity.tangent import EdgeLayout, pick
from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.records import Array, Atlas
from bids_idgcn.models.devices import fetch
from bids_idgcn.models.tensors import CohortTensors

# Real scans from other sites and pipelines reach 1.5 times this share of a typical scan's likeness
# or more, and noise or shuffled regions stay under it.
_LEAST_SHARE = 0.2
# Scans that have less in common than this many SDs of chance have no pattern to be judged by.
_PATTERN_SDS = 4.0
_MIRRORED_SDS = 3.0
# Any smooth field links regions that are nearer than this to each other, or to the mirror image.
_NEAR_MM, _NEAR_MIRROR_MM = 40.0, 20.0


class Resemblance(NamedTuple):
    """Each scan's correlation with a mean pattern: of its distant edges, and of its asymmetry."""

    whole: Array
    asymmetry: Array


@dataclass(frozen=True, eq=False)
class Likeness:
    """The training scans' mean ``pattern`` of partial correlations, (edges,).

    ``typical`` holds both figures of :class:`Resemblance` for a good training scan.
    """

    pattern: Array
    typical: Array

    @classmethod
    def fit(cls, tensors: CohortTensors) -> Self:
        own = _leaving_out(tensors, np.arange(len(tensors)))
        return cls(fetch(_patterns(tensors).mean(dim=0)), _typical(own))

    def reasons(self, tensors: CohortTensors, atlas: Atlas) -> Array:
        """Why each scan cannot be judged, or None. A mirrored site is refused."""
        mean = tensors.put(self.pattern)[None]
        own = _resemblance(tensors, atlas, lambda _: mean)
        _refuse_mirrored_sites(tensors, own.asymmetry, self.typical[1])
        return _reasons(own, self.typical, atlas)


def unlike_the_others(tensors: CohortTensors) -> Array:
    """The same reasons within a training set, where each scan is held against all the others."""
    sites = np.unique(tensors.cohort.sites, return_inverse=True)[1]
    if sites.any():
        by_site = _leaving_out(tensors, sites)
        _refuse_mirrored_sites(tensors, by_site.asymmetry, _typical(by_site)[1])
    own = _leaving_out(tensors, np.arange(len(tensors)))
    return _reasons(own, _typical(own), tensors.cohort.atlas)


def pattern_of(correlation: Tensor, layout: EdgeLayout) -> Tensor:
    """Centred partial correlations of unit length; 0 for uncovered regions."""
    precision = torch.linalg.inv_ex(layout.shrunk(correlation.nan_to_num())).inverse.mT
    partial = layout.upper(precision).neg_().masked_fill_(correlation.isnan(), torch.nan)
    return normalize((partial - partial.nanmean(dim=1, keepdim=True)).nan_to_num_(0, 0, 0))


def _patterns(tensors: CohortTensors) -> Tensor:
    def compute() -> Tensor:
        layout = EdgeLayout(tensors.correlation.shape[1], tensors.device)
        return tensors.by_block(lambda rows: pattern_of(tensors.correlation[rows], layout))

    return tensors.memo.get("patterns", compute)


def _mirror(atlas: Atlas, device: torch.device) -> Tensor:
    """Each edge's counterpart across the midline; itself, if the atlas has no coordinates."""
    from scipy.optimize import linear_sum_assignment

    opposite = np.arange(len(atlas))
    if atlas.has_coordinates:
        apart = np.square(atlas.centroids[:, None] * [-1, 1, 1] - atlas.centroids).sum(axis=-1)
        opposite = linear_sum_assignment(apart)[1]
    first, second = atlas.edges
    return torch.tensor(edge_numbers(len(atlas))[opposite[first], opposite[second]], device=device)


def _distant(atlas: Atlas) -> Array:
    """The edges on which a brain differs from smoothed noise; all, if there are no coordinates."""
    first, second = (atlas.centroids[ends] for ends in atlas.edges)
    apart, across = (np.linalg.norm(first - second * flip, axis=1) for flip in (1, [-1, 1, 1]))
    return ~((apart < _NEAR_MM) | (across < _NEAR_MIRROR_MM))


def _resemblance(
    tensors: CohortTensors, atlas: Atlas, mean_for: Callable[[slice], Tensor]
) -> Resemblance:
    mirror, distant, found = _mirror(atlas, tensors.device), tensors.put(_distant(atlas)), []
    for rows in tensors.blocks():
        own = _patterns(tensors)[rows]
        covered = own != 0
        both, used = torch.stack([own, mean_for(rows) * covered]), covered * distant
        centres = (both * used).sum(2, keepdim=True) / used.sum(1, keepdim=True).clamp_min(1)
        pairs = (both - centres) * used, both - pick(both.flatten(0, 1), mirror).view_as(both)
        found.append(torch.stack([torch.linalg.vecdot(*normalize(pair, dim=2)) for pair in pairs]))
    return Resemblance(*fetch(torch.hstack(found)))


def _leaving_out(tensors: CohortTensors, groups: Array) -> Resemblance:
    """Each scan beside the mean of the scans outside its group."""
    patterns = _patterns(tensors)
    if groups.max() + 1 == len(groups):
        sums, groups = patterns, np.arange(len(groups))
    else:
        sums = tensors.put(groups == np.arange(groups.max() + 1)[:, None]) @ patterns
    total, index = sums.sum(dim=0), torch.tensor(groups, device=tensors.device)
    return _resemblance(tensors, tensors.cohort.atlas, lambda rows: total - sums[index[rows]])


def _typical(own: Resemblance) -> Array:
    """The upper quartile, which bad scans do not move until they are most of the study."""
    return np.quantile([own.whole, np.abs(own.asymmetry)], 0.75, axis=1)


def _mirrored_below(typical: float, atlas: Atlas) -> float:
    chance = 2 / len(atlas)  # An asymmetry has a quarter of regions squared free values.
    if typical < _PATTERN_SDS * chance:
        return -np.inf
    return -max(_LEAST_SHARE * typical, _MIRRORED_SDS * chance)


def _reasons(own: Resemblance, typical: Array, atlas: Atlas) -> Array:
    reasons = np.full(len(own.whole), None)
    reasons[own.asymmetry < _mirrored_below(typical[1], atlas)] = (
        f"In {atlas.name}, it fits the training scans better with left and right swapped."
    )
    if typical[0] * np.sqrt(_distant(atlas).sum()) >= _PATTERN_SDS:
        for row in np.flatnonzero(own.whole < _LEAST_SHARE * typical[0]):
            reasons[row] = (
                f"In {atlas.name}, its connectivity correlates at {own.whole[row]:.2f} with the "
                f"training scans' mean, where a good scan reaches {typical[0]:.2f}."
            )
    return reasons


def _refuse_mirrored_sites(tensors: CohortTensors, asymmetry: Array, typical: float) -> None:
    limit = _mirrored_below(typical, tensors.cohort.atlas)
    samples, mirrored = tensors.cohort.samples, []
    for column in samples.columns.intersection(["site", "dataset"]):
        for name, rows in samples.groupby(column).indices.items():
            if len(rows) > 1 and np.median(asymmetry[rows]) < limit / np.sqrt(len(rows) / 2):
                mirrored.append(f'{column} "{name}"')
    if mirrored:
        raise DataError(
            f"The scans of {listing(mirrored)} fit the training scans better with left and right "
            "swapped, so their images or the order of their regions are mirrored. Check the "
            "orientation in their preprocessing, and the order of the regions in their series."
        )
