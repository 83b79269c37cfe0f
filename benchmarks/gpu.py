"""Cross-validated training on CUDA, beside plain ChebConv on the same card."""

import sys
from dataclasses import replace

import numpy as np
import torch
from bids_idgcn.models.fitted import prepare
from bids_idgcn.models.training import train

from benchmarks.measure import compared, print_table, timed
from benchmarks.plain_network import graphs_of, train_plain
from benchmarks.studies import make_cohort
from bids_idgcn.cli.main import exit_code
from bids_idgcn.core.presets import PAPER
from bids_idgcn.models.devices import choose_device
from bids_idgcn.models.training_set import TrainingSet


def row(device: torch.device, people: int, folds: int, epochs: int) -> tuple[object, ...]:
    cohort, random = make_cohort(people, 110), np.random.default_rng(0)
    recipe = replace(PAPER, screening="effect", epochs=epochs)
    parts = (cohort[random.permutation(people)[: people * 4 // 5]] for _ in range(folds))
    jobs = [prepare(recipe, TrainingSet(part, part.labels))[1][0] for part in parts]
    graphs = [graphs_of(job) for job in jobs]
    train_plain(graphs[0], 1, device)  # warms the card up
    train(jobs[:1], device)
    reference = timed(lambda: [train_plain(own, epochs, device) for own in graphs])
    return people, folds, *compared(reference, timed(lambda: train(jobs, device)))


def main() -> None:
    device, reason = choose_device("cuda")
    print(f"CUDA: {reason}")
    if "--check" not in sys.argv:
        header = ["Participants", "Folds", "ChebConv", "Ours", "Speed-up"]
        print_table(header, (row(device, 867, folds, PAPER.epochs) for folds in (5, 25)))


if __name__ == "__main__":
    sys.exit(exit_code(main))
