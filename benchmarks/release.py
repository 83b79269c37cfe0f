"""Whole jobs beside another checkout: python -m benchmarks.release CHECKOUT ABIDE [JOB ...]"""

import sys
import tempfile
from pathlib import Path

from benchmarks.measure import APP, compared, print_table, run
from benchmarks.studies import write_study

JOBS = ("abide", "permutations", "regions")


def row(job: str, checkout: Path, abide: Path) -> tuple[str, ...]:
    """Each side starts from the series. ``python -m`` runs the package of the folder it is in."""
    with tempfile.TemporaryDirectory() as scratch:
        study, options = abide, ["--permutations", 199] * (job == "permutations")
        if job == "regions":
            options = write_study(study := Path(scratch, "study"), 867, 400)
        theirs, ours = (
            run(*APP, study, Path(scratch, name), "group", *options, folder=folder)
            for name, folder in (("theirs", checkout), ("ours", Path(__file__).parents[1]))
        )
    memory = (f"{cost.megabytes:,.0f} MB" for cost in (theirs, ours))
    return job, *compared(theirs.seconds, ours.seconds), *memory


if __name__ == "__main__":
    checkout, abide = (Path(path).resolve() for path in sys.argv[1:3])
    header = ["Job", "That checkout", "This one", "Speed-up", "Its memory", "Ours"]
    print_table(header, (row(job, checkout, abide) for job in sys.argv[3:] or JOBS))
