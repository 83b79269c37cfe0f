"""One epoch of the paper's network on the CPU, shuffling included, beside plain ChebConv."""

from collections.abc import Iterator
from dataclasses import replace

import torch

from benchmarks.measure import compared, print_table, timed
from benchmarks.plain_network import graphs_of, train_plain
from benchmarks.studies import make_cohort
from bids_idgcn.core.presets import PAPER
from bids_idgcn.models.devices import single_threaded, thread_map
from bids_idgcn.models.fitting.fit import fit_network
from bids_idgcn.models.fitting.fitted import new_network
from bids_idgcn.models.fitting.training import train
from bids_idgcn.models.tensors import CohortTensors
from bids_idgcn.models.training_set import TrainingSet
from bids_idgcn.nn.networks import Targets

SIZES = ((40, 110, 20), (694, 110, 4), (694, 400, 1), (8000, 110, 1))


def rows(people: int, regions: int, epochs: int) -> Iterator[tuple[object, ...]]:
    cohort, cores = make_cohort(people, regions), torch.get_num_threads()
    recipe = replace(PAPER, screening="effect", epochs=epochs)
    tensors = CohortTensors(cohort, torch.device("cpu"))
    model = fit_network(replace(recipe, epochs=0), TrainingSet(tensors, cohort.labels)).model
    inputs, labels = model.inputs(tensors, cohort.sites), tensors.put(cohort.labels)
    targets = Targets(labels, torch.ones_like(labels), torch.zeros_like(labels))
    graphs, rounds = graphs_of(inputs, labels), 3 if people < 1000 else 1

    def plain() -> float:
        return timed(lambda: train_plain(graphs, epochs), rounds) / epochs

    def one(seed: int) -> None:
        train(new_network(recipe, model.features, seed), inputs, targets, recipe, seed)

    def ours(count: int) -> float:
        return timed(lambda: list(thread_map(one, range(count), count)), rounds) / epochs / count

    with single_threaded():
        yield people, regions, "1", *compared(plain(), ours(1))
        side_by_side = ours(cores)
    yield people, regions, f"{cores}, a fold on each", *compared(plain(), side_by_side)


def main() -> None:
    print_table(
        ["Training samples", "Regions", "Cores", "ChebConv", "Ours", "Speed-up"],
        (row for size in SIZES for row in rows(*size)),
    )


if __name__ == "__main__":
    main()
