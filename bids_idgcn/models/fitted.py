"""A trained graph network with everything it needs to read new samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import logit

from bids_idgcn.connectivity.edges import blocks, take_edges
from bids_idgcn.core.errors import DataError, UsageError
from bids_idgcn.core.presets import NetworkRecipe
from bids_idgcn.core.records import Array, Atlas
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.dealing import derive_seed
from bids_idgcn.models.devices import thread_map
from bids_idgcn.models.features import EdgeFeatures, NodeFeatures, static_values
from bids_idgcn.models.ridge import Block, Linear, fit_ridge
from bids_idgcn.models.training import Job, train
from bids_idgcn.models.training_set import TrainingSet, cohort_graphs
from bids_idgcn.nn.inputs import Inputs
from bids_idgcn.nn.networks import IDGCN, NETWORKS, Network, Shape, SiameseGCN, Targets
from bids_idgcn.nn.operators import Graphs

# Prior variance of a site's effect, relative to that of all static edges together.
_SITE_VARIANCE = 0.05
# Prior SD of a variability's weight, relative to a static edge's: windows are short and noisy.
_DYNAMIC_PRIOR = 0.15


@dataclass(frozen=True, eq=False)
class Fitted:
    """``members`` are averaged as log-odds; ``threshold`` is the training prevalence."""

    recipe: NetworkRecipe
    atlas: Atlas
    features: NodeFeatures
    members: Sequence[Network]
    threshold: float

    def inputs(self, cohort: Cohort, sites: Array) -> Inputs:
        """The cohort as tensors, where the networks are. ``sites`` are the model's names."""
        graphs = cohort_graphs(cohort, self.atlas.centroids, self.recipe.neighbors)
        return self._inputs(cohort, self.features.static_values(cohort), sites, graphs)

    def training_inputs(self, training: TrainingSet) -> Inputs:
        """The same for the model's own training set, which has the slow parts at hand."""
        cohort, graphs = training.cohort, training.graphs(self.recipe.neighbors)
        return self._inputs(cohort, static_values(training, self.recipe), cohort.sites, graphs)

    def _inputs(
        self, cohort: Cohort, static: Array, sites: Array, graphs: tuple[Graphs, Graphs]
    ) -> Inputs:
        return Inputs(
            torch.from_numpy(self.features.lay_out(static, cohort.variability)),
            torch.from_numpy(self.features.site_covariate(sites)),
            *graphs,
        ).to(self.device)

    @property
    def device(self) -> torch.device:
        return self.members[0].head.bias.device

    def log_odds(self, inputs: Inputs) -> Array:
        batches = (block.batch() for block in in_blocks(inputs))
        outputs = [torch.cat([member(batch) for member in self.members]) for batch in batches]
        return torch.cat(outputs, dim=1).mean(dim=0).cpu().numpy().astype(float)

    def invertible_members(self) -> list[IDGCN]:
        members = [member for member in self.members if isinstance(member, IDGCN)]
        if not members or self.features.static.axes is not None:
            raise UsageError("Only the presets default and paper can be traced back to edges.")
        return members


def in_blocks(inputs: Inputs, width: int | None = None) -> Iterator[Inputs]:
    """Blocks of samples that fit a CPU's cache, or that keep a GPU busy.

    ``width`` is how many values of each region are worked on, if not all its features.
    """
    (samples, regions, features), device = inputs.features.shape, inputs.features.device
    budget = 2**19 if device.type == "cpu" else 2**24
    for rows in blocks(samples, regions * (width or features), budget):
        yield inputs.take(torch.arange(rows.start, rows.stop, device=device))


def new_network(recipe: NetworkRecipe, features: NodeFeatures, seed: int) -> Network:
    shape = Shape(len(features.static.slots), features.width, len(features.sites), recipe.hidden)
    return NETWORKS[recipe.network](shape, torch.Generator().manual_seed(seed))


def fit_together(
    requests: Sequence[tuple[NetworkRecipe, TrainingSet]], device: torch.device, workers: int = 1
) -> list[Fitted]:
    """Fit folds, permutations and their ensemble members; on a GPU, as one batched model."""
    prepared = list(
        thread_map(lambda request: prepare(*request), requests, min(workers, len(requests)) or 1)
    )
    train([job for _, jobs in prepared for job in jobs], device, workers)
    for model, jobs in prepared:
        for job in jobs:
            if isinstance(job.network, SiameseGCN):
                _compare_with_classes(job.network, job, model.threshold)
            if not all(parameter.isfinite().all() for parameter in job.network.parameters()):
                raise DataError("Training diverged. Check the matrices for infinite values.")
            job.network.requires_grad_(False).to(device)
    return [model for model, _ in prepared]


def prepare(recipe: NetworkRecipe, training: TrainingSet) -> tuple[Fitted, list[Job]]:
    cohort = training.cohort
    features = NodeFeatures.fit(training, recipe)
    seeds = [derive_seed(training.seed, member) for member in range(recipe.ensemble)]
    members = [new_network(recipe, features, seed) for seed in seeds]
    offsets = np.zeros(len(cohort))
    if recipe.ridge_start:
        linear = fit_ridge(ridge_blocks(features, recipe, training), training)
        # Ridge fits its own training samples far better than new ones. Taking that optimism out
        # of the loss lets the couplings learn from the errors that new samples would show.
        offsets = -linear.optimism
        for member in members:
            assert isinstance(member, IDGCN)
            _start_from(linear, member, features)
    else:
        for member in members:
            member.head.bias.data.fill_(logit(training.prevalence))
    model = Fitted(recipe, cohort.atlas, features, members, training.prevalence)
    inputs = model.training_inputs(training)
    columns = training.labels, training.weights / training.weights.mean(), offsets
    targets = Targets(*(torch.tensor(column, dtype=torch.float32) for column in columns))
    jobs = [Job(m, inputs, targets, recipe, seed) for m, seed in zip(members, seeds, strict=True)]
    return model, jobs


def ridge_blocks(
    features: NodeFeatures, recipe: NetworkRecipe, training: TrainingSet
) -> list[Block]:
    """The static edges, the dynamic edges and the sites, as the network will see them."""
    cohort = training.cohort

    def edges(kind: EdgeFeatures, values: Array, prior: float) -> Block:
        kept = kind.width if kind.width < len(cohort.atlas) else None
        return Block(kind.standardise(values), prior, kept)

    site_prior = np.sqrt(_SITE_VARIANCE * cohort.correlation.shape[1])
    return [
        edges(features.static, static_values(training, recipe), 1.0),
        edges(features.dynamic, cohort.variability, _DYNAMIC_PRIOR),
        Block(features.site_covariate(cohort.sites), site_prior),
    ]


def _start_from(linear: Linear, network: IDGCN, features: NodeFeatures) -> None:
    def shared_among_rows(weight: Array, slots: Array) -> Array:
        rows_with_edge = np.bincount(slots[slots >= 0], minlength=len(weight))
        return take_edges(weight / np.maximum(rows_with_edge, 1), slots)

    *by_edge, by_site = linear.weights
    slots = features.static.slots, features.dynamic.slots
    weight = np.hstack(list(map(shared_among_rows, by_edge, slots)))
    network.start_as_linear(torch.from_numpy(weight), torch.from_numpy(by_site), linear.bias)


@torch.no_grad()
def _compare_with_classes(network: SiameseGCN, job: Job, prevalence: float) -> None:
    code = torch.cat([network.encode(part.batch())[0][0] for part in in_blocks(job.inputs)])
    labels, weights, _ = job.targets
    controls, cases = (w @ code / w.sum() for w in (weights * (1 - labels), weights * labels))
    network.compare_with(controls, cases, logit(prevalence))
