"""Training a network by gradient descent."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from bids_idgcn.core.presets import NetworkRecipe
from bids_idgcn.nn.inputs import Inputs
from bids_idgcn.nn.networks import Network, Targets

_DROPOUT_WINDOWS = 2**18


def train(
    network: Network, inputs: Inputs, targets: Targets, recipe: NetworkRecipe, seed: int
) -> None:
    """Train in place. Everything is on the device first, and no step reads anything back."""
    device, (parts, width) = inputs.features.device, network.head.weight.shape
    size = min(recipe.batch_size, len(targets.labels))
    masks = _dropout_masks(recipe.dropout, parts * width, device)
    optimiser = _optimiser(network, recipe)
    for rows, windows in schedule(len(targets.labels), size, recipe.epochs, seed, device):
        batch = inputs.take(rows)
        code = network.encode(batch)
        if recipe.dropout:
            own = (mask.index_select(0, windows) for mask in masks.chunk(parts, dim=1))
            code = [z * mask for z, mask in zip(code, own, strict=True)]
        labels, weights, offsets = (values[rows] for values in targets)
        optimiser.zero_grad()
        network.loss(code, batch.sites, Targets(labels, weights / size, offsets)).backward()
        optimiser.step()
    network.conclude(inputs, targets)


def schedule(
    samples: int, size: int, epochs: int, seed: int, device: torch.device
) -> list[tuple[Tensor, Tensor]]:
    """The rows and the dropout windows of every step."""
    random = np.random.default_rng(seed)
    rows = random.permuted(np.tile(np.arange(samples), (epochs, 1)), axis=1)
    windows = random.integers(_DROPOUT_WINDOWS, size=(epochs, -(-samples // size) * size))
    plan = torch.from_numpy(np.stack([rows, windows[:, :samples]], axis=1)).to(device)
    return [(step[0], step[1]) for epoch in plan for step in epoch.split(size, dim=1)]


def _optimiser(network: Network, recipe: NetworkRecipe) -> torch.optim.Adam:
    head = set(network.head.parameters())
    groups: list[dict[str, Any]] = [
        {"params": [p for p in network.parameters() if p not in head]},
        {"params": list(network.head.parameters()), "lr": recipe.head_learning_rate},
    ]
    return torch.optim.Adam(
        groups,
        lr=recipe.learning_rate,
        eps=recipe.epsilon,
        weight_decay=recipe.weight_decay,
        fused=not network.head.bias.is_meta,
    )


def _dropout_masks(rate: float, width: int, device: torch.device) -> Tensor:
    """Masks as overlapping windows on one random sequence: (windows, width).

    Drawing a fresh mask would take a fifth of a step on the CPU, and differ between devices.
    """
    kept = np.random.default_rng(0).random(_DROPOUT_WINDOWS + width) >= rate
    return torch.from_numpy(kept / (1 - rate)).float().to(device).unfold(0, width, 1)
