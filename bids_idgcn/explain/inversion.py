"""Which edges a model's decisions rest on."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor

from bids_idgcn.core.records import Array
from bids_idgcn.models.classifier import IDGCNClassifier
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.devices import single_threaded
from bids_idgcn.models.fitted import Fitted, in_blocks
from bids_idgcn.nn.inputs import Batch, Inputs
from bids_idgcn.nn.networks import IDGCN


def edge_importance(model: Fitted, inputs: Inputs, weights: Array) -> Array:
    """Each edge's share in moving samples to the decision boundary: (edges,), summing to 1.

    A sample's code is projected on the boundary and inverted, with its graphs held fixed. The
    two copies x1 and x2 then differ; each one's change is weighted by its own gradient, and the
    two are added. Magnitudes are averaged last, because cases and controls move opposite ways.
    """

    def by_inversion(member: IDGCN, batch: Batch) -> Tensor:
        code, gradients = _code_and_gradients(member, batch)
        normal = member.head.weight[0]
        margin = member.head.evidence(code) + member.head.bias - logit(model.threshold)
        steps = margin[..., None] / normal.square().sum().clamp_min(1e-30)
        x1, x2 = member.inverse([z - steps * w for z, w in zip(code, normal, strict=True)], batch)
        return (batch.x - x1) * gradients[0] + (batch.x - x2) * gradients[1]

    total, done = np.zeros(len(model.features.static.mean)), 0
    for block in _by_edge(model, inputs, by_inversion):
        total += weights[done : done + len(block)] @ np.abs(block)
        done += len(block)
    return total / (total.sum() or 1)


def attributions(model: Fitted, inputs: Inputs) -> Iterator[Array]:
    """Each edge's contribution to a sample's log-odds, in blocks of (samples, edges).

    These are integrated gradients from the training mean, where the features are zero. The
    network is linear along that ray, so the integral is exactly input times gradient.
    """
    return _by_edge(model, inputs, lambda m, batch: batch.x * sum(_code_and_gradients(m, batch)[1]))


def attribute(classifier: IDGCNClassifier, cohort: Cohort) -> Array:
    """Explain each sample: (samples, edges), in the order of ``cohort.atlas.edges``.

    A row adds up to the sample's log-odds less those of an average person at the same site.
    """
    inputs = classifier.inputs(cohort)
    with single_threaded():
        return np.concatenate(list(attributions(classifier.model_, inputs)))


def kept_edges(model: Fitted) -> Array:
    """Whether each edge passed screening, as a correlation or as a variability."""
    return np.isin(np.arange(len(model.features.static.mean)), model.features.slots)


def _code_and_gradients(member: IDGCN, batch: Batch) -> tuple[list[Tensor], tuple[Tensor, ...]]:
    with torch.enable_grad():
        halves = [batch.x.detach().requires_grad_() for _ in range(2)]
        code = member.encode(batch, halves)
        gradients = torch.autograd.grad(member.head.evidence(code).sum(), halves)
    return [z.detach() for z in code], gradients


def _by_edge(
    model: Fitted, inputs: Inputs, by_feature: Callable[[IDGCN, Batch], Tensor]
) -> Iterator[Array]:
    """Average signed values over members; add an edge's two rows, and its R and V."""
    members, edges = model.invertible_members(), len(model.features.static.mean)
    places = torch.from_numpy(model.features.slots + 1).flatten().to(model.device)
    for part in in_blocks(inputs):
        batch = part.batch()
        values = torch.stack([by_feature(member, batch) for member in members]).mean(dim=0)
        values = values.view(len(part.features), -1)
        totals = values.new_zeros(len(values), edges + 1)
        yield totals.scatter_add_(1, places.expand_as(values), values)[:, 1:].cpu().numpy()
