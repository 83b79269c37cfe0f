"""Training many independent networks, as one batched model where that pays."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bids_idgcn.core.presets import NetworkRecipe
from bids_idgcn.models.devices import thread_map
from bids_idgcn.nn.inputs import Inputs
from bids_idgcn.nn.networks import Network, Targets

_DROPOUT_WINDOWS = 2**18


@dataclass(frozen=True, eq=False)
class Job:
    """One network to train. ``targets`` hold one value for each sample of ``inputs``."""

    network: Network
    inputs: Inputs
    targets: Targets
    recipe: NetworkRecipe
    seed: int

    @property
    def samples(self) -> int:
        return len(self.targets.labels)

    @property
    def batch_size(self) -> int:
        return min(self.recipe.batch_size, self.samples)

    @property
    def steps(self) -> int:
        """Steps in an epoch."""
        return -(-self.samples // self.batch_size)

    def schedule(self) -> tuple[Tensor, Tensor, Tensor]:
        """Rows, their shares of the loss, and dropout windows for every step: (steps, batch).

        An epoch's last batch is filled up with rows that have no share, so that jobs stack.
        """
        random = np.random.default_rng(self.seed)
        places = np.tile(np.arange(self.steps * self.batch_size), (self.recipe.epochs, 1))
        places[:, : self.samples] = random.permuted(places[:, : self.samples], axis=1)
        places = places.reshape(-1, self.batch_size)
        return (
            torch.from_numpy(places % self.samples),
            torch.from_numpy((places < self.samples) / self.batch_size).float(),
            torch.from_numpy(random.integers(_DROPOUT_WINDOWS, size=places.shape)),
        )


def train(jobs: Sequence[Job], device: torch.device, workers: int = 1) -> None:
    """Train each job's network in place. The result does not depend on the other jobs."""
    jobs = [job for job in jobs if job.recipe.epochs]
    if device.type == "cpu":
        list(thread_map(lambda job: train_together([job], device), jobs, workers))
        return
    alike = defaultdict(list)
    for job in jobs:
        shapes = job.inputs.features.shape[1:], job.inputs.sites.shape[1]
        alike[job.recipe, job.steps, job.batch_size, shapes].append(job)
    for group in alike.values():
        _train_within_memory(group, device)


def _train_within_memory(jobs: Sequence[Job], device: torch.device) -> None:
    try:
        return train_together(jobs, device)
    except torch.OutOfMemoryError:
        if len(jobs) == 1:
            raise
    # Outside the handler, whose traceback would keep the failed attempt's tensors alive.
    _train_within_memory(jobs[: len(jobs) // 2], device)
    _train_within_memory(jobs[len(jobs) // 2 :], device)


def train_together(jobs: Sequence[Job], device: torch.device, dense: bool | None = None) -> None:
    """Train jobs of one recipe and shape as one model."""
    networks = [job.network for job in jobs]
    stacked = Network.stack(networks).to(device)
    run_epochs(stacked, jobs, device, dense)
    stacked.unstack(networks)


def run_epochs(
    network: Network, jobs: Sequence[Job], device: torch.device, dense: bool | None = None
) -> None:
    """Everything is on the device before the first step, and no step reads anything back."""
    recipe = jobs[0].recipe
    inputs, rows, windows, targets = _on_device(jobs, device)
    parts, width = network.head.weight.shape[1:]
    masks = _dropout_masks(recipe.dropout, parts * width, device)
    head = set(network.head.parameters())
    groups: list[dict[str, Any]] = [
        {"params": [p for p in network.parameters() if p not in head]},
        {"params": list(network.head.parameters()), "lr": recipe.head_learning_rate},
    ]
    optimiser = torch.optim.Adam(
        groups,
        lr=recipe.learning_rate,
        eps=recipe.epsilon,
        weight_decay=recipe.weight_decay,
        fused=device.type != "meta",
    )
    size, longest = jobs[0].batch_size, max(job.samples for job in jobs)
    for number in range(len(rows)):
        # An epoch's last batch is only as large as some job needs.
        step = number, slice(None), slice(longest - number % jobs[0].steps * size)
        batch = inputs.take(rows[step].flatten()).batch(len(jobs), dense)
        code = network.encode(batch)
        if recipe.dropout:
            code = [
                z * masks[:, i * width : (i + 1) * width][windows[step]] for i, z in enumerate(code)
            ]
        optimiser.zero_grad()
        network.loss(code, batch.sites, Targets(*(part[step] for part in targets))).backward()
        optimiser.step()


def _on_device(jobs: Sequence[Job], device: torch.device) -> tuple[Inputs, Tensor, Tensor, Targets]:
    """The jobs' inputs end to end, and (steps, jobs, batch) rows, dropout windows and targets."""
    first_rows: dict[int, int] = {}
    parts: list[Inputs] = []
    plans = []
    for job in jobs:
        if id(job.inputs) not in first_rows:  # an ensemble's members share theirs
            first_rows[id(job.inputs)] = sum(len(part.features) for part in parts)
            parts.append(job.inputs.to(device))
        rows, shares, windows = job.schedule()
        labels, weights, offsets = (values[rows] for values in job.targets)
        plans.append(
            (rows + first_rows[id(job.inputs)], windows, labels, weights * shares, offsets)
        )
    rows, windows, *targets = (torch.stack(p, dim=1).to(device) for p in zip(*plans, strict=True))
    return Inputs.concatenate(parts), rows, windows, Targets(*targets)


def _dropout_masks(rate: float, width: int, device: torch.device) -> Tensor:
    """Masks as overlapping windows on one random sequence: (windows, width).

    Drawing a fresh mask would take a fifth of a step on the CPU, and differ between devices.
    """
    kept = np.random.default_rng(0).random(_DROPOUT_WINDOWS + width) >= rate
    return torch.from_numpy(kept / (1 - rate)).float().to(device).unfold(0, width, 1)
