"""What a trained model loses without each region."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from scipy.special import log_expit, logit
from torch import Tensor

from bids_idgcn.connectivity.edges import take_edges
from bids_idgcn.core.records import Array, Atlas
from bids_idgcn.models.devices import fetch
from bids_idgcn.models.fitting.fitted import Fitted
from bids_idgcn.nn.inputs import Inputs


def lesion_changes(model: Fitted, inputs: Inputs, contributions: Tensor) -> Tensor:
    """How each sample's log-odds change without each region in turn: (samples, regions).

    A closed-form network is a sum over edges, so it loses just the ``contributions`` of the
    region's edges. Any other is run again, with these at the training mean and its links cut.
    """
    if not model.recipe.epochs and model.recipe.ridge_start:
        return -_whole_rows(contributions, len(model.atlas)).sum(dim=2)
    slots = fetch(torch.hstack([model.features.static.slots, model.features.dynamic.slots]))
    first, second = (take_edges(ends, slots, -1) for ends in model.atlas.edges)
    own = np.arange(len(model.atlas))[:, None]
    partners = torch.tensor(np.where(first == own, second, first), device=inputs.features.device)
    without = []
    for region in range(len(model.atlas)):
        features = inputs.features * (partners != region)
        features[:, region] = 0
        graphs = inputs.spatial.without(region), inputs.functional.without(region)
        without.append(model.forward(Inputs(features, inputs.sites, *graphs)))
    return torch.stack(without, dim=1) - model.forward(replace(inputs, presence=None))[:, None]


def _whole_rows(edges: Tensor, regions: int) -> Tensor:
    first, second = torch.triu_indices(regions, regions, 1, device=edges.device)
    matrices = edges.new_zeros(len(edges), regions, regions)
    matrices[:, first, second] = edges
    return matrices + matrices.mT


def lesion_table(
    atlas: Atlas, log_odds: Array, thresholds: Array, labels: Array, weights: Array
) -> pd.DataFrame:
    """The change in log-loss and accuracy, most harmful first, from each sample's own fold.

    A region whose column is NaN, because nobody has it, gets no figures and no rank.
    """
    sign = 2 * labels[:, None] - 1
    loss = np.average(-log_expit(sign * log_odds), axis=0, weights=weights)
    right = (log_odds > logit(thresholds)[:, None]) == (sign > 0)
    accuracy = np.where(np.isnan(loss), np.nan, np.average(right, axis=0, weights=weights))
    table = pd.DataFrame(
        {
            "region": atlas.names,
            "log_loss_change": loss[:-1] - loss[-1],
            "accuracy_change": accuracy[:-1] - accuracy[-1],
        }
    ).sort_values("log_loss_change", ascending=False, kind="stable", ignore_index=True)
    return table.assign(
        rank=table["log_loss_change"].rank(ascending=False, method="first").astype("Int64")
    )
