"""Which edges a model's decisions rest on."""

import torch
from scipy.special import logit
from torch import Tensor

from bids_idgcn.core.records import Array
from bids_idgcn.models.classifier import IDGCNClassifier
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.devices import fetch
from bids_idgcn.models.fitting.closed_form import ridge_of
from bids_idgcn.models.fitting.features import AllEdges
from bids_idgcn.models.fitting.fitted import Fitted
from bids_idgcn.models.tensors import CohortTensors
from bids_idgcn.nn.inputs import Inputs
from bids_idgcn.nn.networks import IDGCN

# A closed-form network moves everyone along one direction, so a few samples show its map.
_SAMPLES_OF_CLOSED_FORM = 4


def edge_importance(
    model: Fitted, tensors: CohortTensors, sites: Array, threshold: float
) -> Tensor:
    """Each edge's part in moving samples to the decision boundary: (edges,).

    A sample's code is projected on the boundary and inverted, with its graphs held fixed. The
    two copies x1 and x2 then differ; each one's change is weighted by its own gradient, and the
    two are added. Magnitudes are averaged last, because cases and controls move opposite ways.
    """

    def by_inversion(member: IDGCN, inputs: Inputs) -> Tensor:
        code, gradients = member.code_and_gradients(inputs)
        normal = member.head.weight
        margin = member.head.evidence(code) + member.head.bias - logit(threshold)
        steps = margin[:, None] / normal.square().sum().clamp_min(1e-30)
        x1, x2 = member.inverse([z - steps * w for z, w in zip(code, normal, strict=True)], inputs)
        return (inputs.x - x1) * gradients[0] + (inputs.x - x2) * gradients[1]

    parts = tensors.blocks()
    if not model.recipe.epochs:
        parts = [slice(row, row + 1) for row in range(min(len(tensors), _SAMPLES_OF_CLOSED_FORM))]
    total, weights = torch.zeros_like(model.features.static.mean), tensors.put(tensors.weights)
    for rows, inputs in zip(parts, model.blocks(tensors, sites, parts), strict=True):
        moves = torch.stack([by_inversion(own, inputs) for own in model.invertible_members()])
        total += (
            weights[rows] @ model.features.by_edge(moves.mean(0).view_as(inputs.features)).abs()
        )
    return total


def beyond_chance(importance: Tensor, model: Fitted, training: CohortTensors) -> Array:
    """Importance in units of what each edge would get under shuffled labels, summing to 1.

    Importance goes with the square of an edge's weight, and by chance alone that is greater for
    edges that vary more or that the prior favours. An adapted model's weights were fitted
    elsewhere, but under the same prior.
    """
    if model.recipe.ridge_start:
        chance = ridge_of(training, model.recipe).chance
    else:
        chance = AllEdges.of(training, model.recipe.connectivity).spread.square()
    corrected = fetch((importance / chance).where(chance > 1e-6 * chance.mean(), 0))
    return corrected / (corrected.sum() or 1)


def attribute(classifier: IDGCNClassifier, cohort: Cohort) -> Array:
    """Explain each sample: (samples, edges), in the order of ``cohort.atlas.edges``.

    A row adds up to the sample's log-odds less those of an average person at the same site. The
    edges of further atlases follow the first's.
    """
    return classifier.by_sample(cohort, lambda own: own.share * own.by_edge(Fitted.attributions))


def kept_edges(model: Fitted) -> Array:
    """Whether each edge passed screening, as a correlation or as a variability."""
    return fetch(model.features.static.copies + model.features.dynamic.copies > 0)
