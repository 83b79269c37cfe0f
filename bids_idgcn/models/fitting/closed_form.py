"""The default network's fit: a ridge, and beside it the one view that the inner folds support.

Ridge finds many small shifts of the mean. A view finds a few edges that differ strongly in another
way. Three of the views are couplings, so the network as a whole is not linear when they are chosen.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, softshrink

from bids_idgcn.connectivity.screening import best_of_rows
from bids_idgcn.core.presets import NetworkRecipe
from bids_idgcn.core.records import Array
from bids_idgcn.models.devices import fetch
from bids_idgcn.models.fitting.features import (
    AllEdges,
    EdgeFeatures,
    NodeFeatures,
    Sites,
    spread_of,
)
from bids_idgcn.models.fitting.ridge import Ridge, calibrate
from bids_idgcn.models.tensors import CohortTensors
from bids_idgcn.models.training_set import TrainingSet
from bids_idgcn.nn.layers import Deviation
from bids_idgcn.nn.networks import IDGCN

LINEAR, STRONG_EDGES, VARIABILITY = "linear", "strong-edges", "variability"
OWN, SPATIAL, FUNCTIONAL = "deviations", "spatial-deviations", "functional-deviations"
POOLING = {OWN: 0.0, SPATIAL: 2.0, FUNCTIONAL: 2.0}
# A view weights an edge by how far the z of its group difference exceeds this.
_EDGE_Z = 2.5
# A view joins the ridge if its held-out scores add to the ridge's by this many standard errors.
# Folds share their training samples, so chance gives half as much again as it would on new ones.
_VIEW_Z = 4.5
# Noise in the series shrinks every correlation, in this direction.
_NOISY_SHARE = 0.7
_RARELY_THERE = 0.1


class View(NamedTuple):
    """A weight for each edge of a view, and its (samples, fits) scores."""

    name: str
    weight: Tensor
    scores: Array


class ClosedForm(NamedTuple):
    """The weights of a one-block network, and its training samples' log-odds.

    ``by_feature`` and ``by_deviation`` are (regions, width). ``held_out`` are the log-odds from
    the inner folds, and ``fitted`` those of the whole fit.
    """

    view: str
    gain: Tensor
    by_feature: Tensor
    by_deviation: Tensor
    site: Tensor
    bias: float
    held_out: Array
    fitted: Array

    def start(self, network: IDGCN) -> None:
        add_coupling(network, self.view, self.gain)
        network.read_linearly(self.by_feature, self.by_deviation)
        network.head.site.data.copy_(self.site)
        network.head.bias.data.fill_(self.bias)


def add_coupling(network: IDGCN, view: str, gain: Tensor) -> None:
    if view in POOLING:
        network.couple(Deviation(gain, POOLING[view]), functional=view == FUNCTIONAL)


def fit_closed_form(
    training: TrainingSet, recipe: NetworkRecipe, features: NodeFeatures
) -> ClosedForm:
    static, screened = _static(training.tensors, recipe), _screening(training, recipe)
    ridge = ridge_of(training.tensors, recipe).fit(training, training.labels, screened)
    views = [] if screened is not None else list(_views(training, recipe))
    view = _supported(views, ridge.scores, training)
    parts = [ridge.scores] if view is None else [ridge.scores, view.scores]
    held_out = np.column_stack([training.held_out(scores) for scores in parts])
    slopes, intercept = calibrate(held_out, training)
    fitted = np.column_stack([scores[:, -1] for scores in parts]) @ slopes
    bias = intercept - float(np.average(fitted, weights=training.weights))

    nothing = torch.zeros_like(ridge.weight)
    added = {view.name: float(slopes[1]) * view.weight} if view else {}
    linear = float(slopes[0]) * ridge.weight + added.get(STRONG_EDGES, nothing)
    by_deviation = next((added[name] for name in POOLING if name in added), nothing)
    return ClosedForm(
        view.name if view else LINEAR,
        _rows(features, _gain(static), nothing),
        _rows(
            features,
            _shared(linear, features.static),
            _shared(added.get(VARIABILITY, nothing), features.dynamic),
        ),
        _rows(features, by_deviation, nothing),
        float(slopes[0]) * ridge.site,
        bias,
        held_out @ slopes + intercept,
        fitted + bias,
    )


def ridge_of(tensors: CohortTensors, recipe: NetworkRecipe) -> Ridge:
    """Ridge on the static edges and the sites, blind to how noisy a scan is."""

    def build() -> Ridge:
        static, sites = _static(tensors, recipe), Sites.of(tensors).covariate(tensors.cohort.sites)
        noisy = tensors.put(_NOISY_SHARE * tensors.reference[None])
        drift = tensors.space(tensors.reference).transform(noisy, np.zeros(noisy.shape, bool))[0]
        drift *= static.features.scale
        return Ridge(
            static.values, tensors.put(tensors.weights), tensors.put(sites), normalize(drift, dim=0)
        )

    return tensors.memo.get((Ridge, recipe.tempered), build)


def _static(tensors: CohortTensors, recipe: NetworkRecipe) -> AllEdges:
    return AllEdges.of(tensors, recipe.connectivity, tempered=recipe.tempered)


def _screening(training: TrainingSet, recipe: NetworkRecipe) -> Tensor | None:
    """The edges that each fit keeps. Screening once for all would flatter held-out scores."""
    if not recipe.features or recipe.features >= len(training.cohort.atlas):
        return None
    effects = _static(training.tensors, recipe).effects(training.contrasts()).abs()
    best = torch.stack([best_of_rows(own, recipe.features).flatten() for own in effects])
    return torch.zeros_like(effects).scatter_(1, best, 1).T


def _views(training: TrainingSet, recipe: NetworkRecipe) -> Iterator[View]:
    tensors, contrasts = training.tensors, training.contrasts()
    values = {STRONG_EDGES: _static(tensors, recipe)}
    if recipe.dynamic_features:
        values[VARIABILITY] = AllEdges.of(tensors, "variability")
    for name in POOLING if recipe.neighbors else (OWN,):
        values[name] = _deviations(tensors, recipe, name)
    for name, edges in values.items():
        weights = softshrink(edges.effects(contrasts), _EDGE_Z) / edges.spread.clamp_min(1e-9)
        yield View(name, weights[-1], fetch((weights @ edges.values.T).T).astype(float))


def _deviations(tensors: CohortTensors, recipe: NetworkRecipe, name: str) -> AllEdges:
    """A coupling's output on the training samples, with each edge's two rows added up."""

    def build() -> AllEdges:
        static = _static(tensors, recipe)
        whole, centroids = static.features, tensors.cohort.atlas.centroids
        coupling = Deviation(whole.by_region(_gain(static)[None])[0], POOLING[name])
        graphs = tensors.graphs(centroids, recipe.neighbors)[name == FUNCTIONAL]

        def output(rows: slice) -> Tensor:
            x = whole.by_region(static.values[rows])
            return whole.by_edge(coupling(x.flatten(0, 1), graphs.take(rows).operator()).view_as(x))

        values = tensors.by_block(output)
        usual = usual_level(values, tensors, recipe)
        for rows, presence in _presences(tensors, recipe):
            values[rows].addcmul_(presence, usual, value=-1)
        spread = spread_of(values, tensors)
        return AllEdges(whole, values.add_(usual), spread)

    return tensors.memo.get((name, recipe.tempered, recipe.neighbors), build)


def usual_level(values: Tensor, tensors: CohortTensors, recipe: NetworkRecipe) -> Tensor:
    """The mean of (samples, edges) sizes, for a scan that is neither filled in nor tempered."""
    shares = tensors.put(tensors.weights / tensors.weights.sum())
    total = torch.zeros_like(values[0])
    for rows, presence in _presences(tensors, recipe):
        total += shares[rows] @ presence
    return shares @ values / total.clamp_min(_RARELY_THERE)


def _presences(tensors: CohortTensors, recipe: NetworkRecipe) -> Iterator[tuple[slice, Tensor]]:
    whole, parts = _static(tensors, recipe).features, tensors.blocks()
    by_scan = tensors.memo.get(
        "presence", lambda: [whole.presence(tensors.tangent()[r]) for r in parts]
    )
    for rows, share in zip(parts, by_scan, strict=True):
        yield rows, tensors.correlation[rows].isfinite() * share


def _supported(views: list[View], ridge: Array, training: TrainingSet) -> View | None:
    """The view whose held-out scores say most about what the ridge's leave unexplained."""
    roots = np.sqrt(training.weights)[:, None]
    known = np.linalg.qr(roots * np.column_stack([np.ones(len(ridge)), training.held_out(ridge)]))[
        0
    ]
    columns = roots * np.column_stack(
        [training.labels, *(training.held_out(v.scores) for v in views)]
    )
    labels, *others = (columns - known @ (known.T @ columns)).T
    partial = [own @ labels / (np.linalg.norm(own) * np.linalg.norm(labels) or 1) for own in others]
    if max(partial, default=0) * np.sqrt(training.weights.sum()) < _VIEW_Z:
        return None
    return views[int(np.argmax(partial))]


def _gain(static: AllEdges) -> Tensor:
    """Each edge deviates in its own SDs, so that neighbours count alike."""
    return (1 / static.spread).where(static.spread > 0, 0)


def _shared(weight: Tensor, kind: EdgeFeatures) -> Tensor:
    """An edge's weight, divided among the rows that kept it."""
    return weight / kind.copies.clamp_min(1)


def _rows(features: NodeFeatures, static: Tensor, dynamic: Tensor) -> Tensor:
    parts = features.static.by_region(static[None]), features.dynamic.by_region(dynamic[None])
    return torch.cat(parts, dim=2)[0]
