"""Maps of plain correlations, to read beside the model's own."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from bids_idgcn.connectivity.edges import blocks
from bids_idgcn.core.records import Array
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.dealing import person_weights

Device = str | torch.device


def edge_blocks(
    values: Array | torch.Tensor, device: Device
) -> Iterator[tuple[slice, torch.Tensor]]:
    """(samples, edges) values as float32 on the device, a few edges at a time to bound memory."""
    for edges in blocks(values.shape[1], len(values), budget=2**21):
        yield edges, torch.as_tensor(values[:, edges]).to(device, torch.float32)


def haufe_pattern(
    correlation: Array | torch.Tensor, output: Array, weights: Array, device: Device = "cpu"
) -> Array:
    """Each edge's covariance with a model's output. A missing edge counts as the mean."""
    contrast = weights * (output - np.average(output, weights=weights)) / weights.sum()
    both = torch.tensor(np.array([contrast, weights]), dtype=torch.float32, device=device)
    patterns = []
    for _, values in edge_blocks(correlation, device):
        (product, total), (seen, count) = both @ values.nan_to_num(), both @ _observed(values)
        patterns.append(product - seen * (total / count).nan_to_num())
    return torch.cat(patterns).cpu().numpy()


def effect_sizes(cohort: Cohort, device: Device = "cpu") -> Array:
    """Cohen's d of cases over controls for each edge, from a regression on label and site.

    It is NaN where no site has both classes.
    """
    cells = pd.get_dummies(cohort.sites).to_numpy().T * (cohort.labels == [[[0]], [[1]]])
    weights = torch.tensor(cells * person_weights(cohort.persons), device=device).float()
    sizes = []
    for _, values in edge_blocks(cohort.correlation, device):
        # Each is (class, site, edges).
        count, values = weights @ _observed(values), (values - values.nanmean(dim=0)).nan_to_num()
        mean = (weights @ values / count).nan_to_num()
        gap, evidence = mean[1] - mean[0], (count.prod(dim=0) / count.sum(dim=0)).nan_to_num()
        difference = (evidence * gap).sum(dim=0) / evidence.sum(dim=0)
        within = weights.sum(dim=(0, 1)) @ values**2 - (count * mean**2).sum(dim=(0, 1))
        spread = within.clamp(min=0) + (evidence * (gap - difference) ** 2).sum(dim=0)
        freedom = count.sum(dim=(0, 1)) - (count.sum(dim=0) > 0).sum(dim=0) - 1
        sizes.append(difference / (spread / freedom).sqrt())
    return torch.cat(sizes).nan_to_num(np.nan, np.nan, np.nan).cpu().numpy()


def _observed(values: torch.Tensor) -> torch.Tensor:
    return (~values.isnan()).float()
