"""What a trained model loses without each region."""

import numpy as np
import pandas as pd
import torch
from scipy.special import log_expit, logit

from bids_idgcn.connectivity.edges import take_edges
from bids_idgcn.core.records import Array, Atlas
from bids_idgcn.models.fitted import Fitted, in_blocks
from bids_idgcn.nn.inputs import Inputs
from bids_idgcn.nn.lesioning import lesion_narrow, lesion_plainly
from bids_idgcn.nn.networks import DEPTH


def lesioned_log_odds(model: Fitted, inputs: Inputs) -> Array:
    """(samples, regions + 1) log-odds without each region in turn, and last with all of them.

    The region's row and column are set to the training mean and its graph edges are cut.
    """
    first, second = (take_edges(ends, model.features.slots, -1) for ends in model.atlas.edges)
    own = np.arange(len(model.atlas))[:, None]
    partners = torch.from_numpy(np.where(first == own, second, first))
    hidden, members = model.recipe.hidden, model.invertible_members()
    lesion, width = (lesion_narrow, 2 * DEPTH * hidden) if hidden else (lesion_plainly, None)
    outputs = [
        torch.stack([lesion(member, part, partners) for member in members]).mean(dim=0)
        for part in in_blocks(inputs, width)
    ]
    without = torch.cat(outputs).cpu().numpy()
    return np.column_stack([without, model.log_odds(inputs).astype(without.dtype)])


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
