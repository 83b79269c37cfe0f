"""The group level with 199 permutations on CUDA, beside the same job on this machine's CPUs."""

import sys
import tempfile
from pathlib import Path

from benchmarks.measure import APP, compared, print_table, run
from benchmarks.studies import write_study
from bids_idgcn.cli.main import exit_code
from bids_idgcn.models.devices import choose_device

PEOPLE = 867


def row(regions: int) -> tuple[object, ...]:
    with tempfile.TemporaryDirectory() as scratch:
        study, out = Path(scratch, "study"), Path(scratch, "out")
        options = write_study(study, PEOPLE, regions)
        run(*APP, study, out, "participant", *options)
        job = *APP, study, out, "group", "--permutations", 199
        costs = [run(*job, "--device", own, "--analysis-label", own) for own in ("cpu", "cuda")]
    return PEOPLE, regions, *compared(*(cost.seconds for cost in costs))


def main() -> None:
    print(f"CUDA: {choose_device('cuda')[1]}")
    if "--check" not in sys.argv:
        print_table(["Participants", "Regions", "CPU", "CUDA", "Speed-up"], map(row, (110, 400)))


if __name__ == "__main__":
    sys.exit(exit_code(main))
