"""One epoch of the paper's network on the CPU, shuffling included, beside plain ChebConv."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from bids_idgcn.models.fitted import prepare
from bids_idgcn.models.training import train

from benchmarks.measure import compared, print_table, timed
from benchmarks.plain_network import graphs_of, train_plain
from benchmarks.studies import make_cohort
from bids_idgcn.core.presets import PAPER
from bids_idgcn.models.devices import single_threaded
from bids_idgcn.models.training_set import TrainingSet

CPU = torch.device("cpu")
SIZES = ((40, 110, 20), (694, 110, 4), (694, 400, 1), (8000, 110, 1))


def rows(people: int, regions: int, epochs: int) -> Iterator[tuple[object, ...]]:
    cohort, cores = make_cohort(people, regions), torch.get_num_threads()
    recipe = replace(PAPER, screening="effect", epochs=epochs, ensemble=cores)
    jobs = prepare(recipe, TrainingSet(cohort, cohort.labels))[1]
    graphs, rounds = graphs_of(jobs[0]), 3 if people < 1000 else 1

    def plain() -> float:
        return timed(lambda: train_plain(graphs, epochs, CPU), rounds) / epochs

    def ours(count: int) -> float:
        return timed(lambda: train(jobs[:count], CPU, count), rounds) / epochs / count

    with single_threaded():
        yield people, regions, "1", *compared(plain(), ours(1))
        side_by_side = ours(cores)
    reference = plain()
    yield people, regions, f"{cores}, a fold on each", *compared(reference, side_by_side)
    yield people, regions, f"{cores}, one network", *compared(reference, ours(1))


def main() -> None:
    print_table(
        ["Training samples", "Regions", "Cores", "ChebConv", "Ours", "Speed-up"],
        (row for size in SIZES for row in rows(*size)),
    )


if __name__ == "__main__":
    main()
