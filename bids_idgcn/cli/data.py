"""The ``bids-idgcn-data`` command. Heavy imports come after the arguments are read."""

import argparse
import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from bids_idgcn import __version__
from bids_idgcn.cli.arguments import Parser
from bids_idgcn.cli.main import exit_code
from bids_idgcn.core.errors import UsageError
from bids_idgcn.datasets import DEMO_PARTICIPANTS
from bids_idgcn.datasets import abide_release as release


def main(argv: Sequence[str] | None = None) -> int:
    def command() -> None:
        given = build_parser().parse_args(argv)
        from bids_idgcn.cli.logs import logging_to

        with logging_to(None, given.dataset):
            given.run(given)

    return exit_code(command)


def build_parser() -> Parser:
    parser = Parser(
        prog="bids-idgcn-data",
        description="Write a dataset that bids-idgcn can read.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    datasets = parser.add_subparsers(dest="dataset", required=True)
    for name, declare, run in (
        ("demo", _demo_options, _demo),
        ("abide", _abide_options, _abide),
        ("series", _series_options, _series),
    ):
        text = run.__doc__
        command = datasets.add_parser(name, help=text, description=text, allow_abbrev=False)
        command.add_argument("path", type=_path, metavar="DIR", help="A new or empty folder.")
        command.set_defaults(run=run)
        declare(partial(_option, command))
    return parser


def _option(
    command: argparse.ArgumentParser, flag: str, metavar: str | None, text: str, **details: Any
) -> None:
    default = " Default: %(default)s." if details.get("default") is not None else ""
    command.add_argument(flag, metavar=metavar, help=text + default, **details)


def _demo_options(add: Callable[..., None]) -> None:
    add("--participants", "N", "How many.", type=_within(int, 1), default=DEMO_PARTICIPANTS)
    add("--random-seed", "N", "Seed.", type=_within(int, 0), default=0)


def _abide_options(add: Callable[..., None]) -> None:
    several = {"nargs": "+", "action": "extend"}
    text = "Import this folder instead of downloading: the bucket's layout, nilearn's, or flat."
    add("--from", "PCP_DIR", text, dest="folder", type=_path)
    text = "paper (its 867 people), all, or site names. Default: paper, or with --from all there."
    add("--sites", "NAME", text, **several)
    for flag, text, choices, details in (
        ("--pipeline", "Preprocessing pipeline", release.PIPELINES, {}),
        ("--strategy", "Band-pass filter and global signal regression", release.STRATEGIES, {}),
        ("--derivative", "Series of HO110, CC200 or both, or images", release.EXTENSIONS, several),
    ):
        text += f". Default: {next(iter(choices))}, or with --from what the folder holds."
        add(flag, None, text, type=str.lower, choices=tuple(choices), **details)
    add("--base-url", "URL", "Download from a mirror of the bucket.", default=release.BASE_URL)
    add("--connections", "N", "Files to download at once.", type=_within(int, 1), default=8)


def _series_options(add: Callable[..., None]) -> None:
    add("--from", "FOLDER", "The folder of series files.", dest="folder", type=_path, required=True)
    text = (
        "A path below --from, with {participant}, and optionally {session}, {run}, {site} and *. "
        "Files are .csv, .tsv, .txt, .1D, .npy or .mat."
    )
    add("--pattern", "PATTERN", text, required=True)
    text = "The series' atlas: HO110, CC200, a label image, or a table of regions."
    add("--atlas", "ATLAS", text, required=True)
    seconds = _within(float, 0.05, 10)
    add("--repetition-time", "SECONDS", "Of all the series.", type=seconds, required=True)
    add("--participants-tsv", "FILE", "A table with ids and diagnoses.", dest="table", type=_path)
    add("--id-column", "NAME", "Its column of ids, if that has no usual name.")
    text = "For files that could be either way round."
    add("--regions-in", None, text, choices=("columns", "rows"))
    add("--variable", "NAME", "The series in .mat files that hold several matrices.")
    for name, what in (("nuisance", "confounds were"), ("global-signal", "the global signal was")):
        text = f"Whether {what} regressed out. Default: unknown."
        add(f"--{name}-regression", None, text, type=str.lower, choices=("yes", "no"))
    for name in ("high", "low"):
        text = f"The cut-off of a {name}-pass filter that the series have already had."
        add(f"--{name}-pass", "HZ", text, type=_within(float, 0.0001, 10))


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _within(kind: type, least: float, most: float = math.inf) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= kind(text) <= most:
            raise argparse.ArgumentTypeError(f"expected {least:g} to {most:g}, not {text}")
        return kind(text)

    return number


def _demo(given: argparse.Namespace) -> None:
    """Generate a synthetic fMRIPrep study with known altered edges."""
    from bids_idgcn.datasets.demo import make_demo

    make_demo(given.path, participants=given.participants, seed=given.random_seed)


def _abide(given: argparse.Namespace) -> None:
    """Download ABIDE Preprocessed, or import a local copy."""
    from bids_idgcn.datasets.abide import download_abide, import_abide

    derivatives = tuple(name for name in release.EXTENSIONS if name in (given.derivative or ()))
    if release.IMAGES in derivatives and len(derivatives) > 1:
        raise UsageError(
            f"A dataset holds images or series, not both. Pass --derivative {release.IMAGES} "
            "alone: images serve every atlas."
        )
    print(release.TERMS, flush=True)
    wanted = release.Variant(given.pipeline, given.strategy, derivatives)
    if given.folder:
        import_abide(given.path, given.folder, wanted, given.sites or ())
    else:
        download_abide(given.path, given.base_url, wanted, given.sites or (), given.connections)


def _series(given: argparse.Namespace) -> None:
    """Import time series that are not in BIDS."""
    from bids_idgcn.core.records import Processing
    from bids_idgcn.datasets.loose_study import import_series
    from bids_idgcn.datasets.patterns import find_runs
    from bids_idgcn.datasets.series_files import describe_run
    from bids_idgcn.extraction.atlas import load_atlas

    if given.high_pass and given.low_pass and given.high_pass >= given.low_pass:
        raise UsageError(
            "--high-pass must be below --low-pass, as in --high-pass 0.01 --low-pass 0.1."
        )
    answers = {"yes": True, "no": False, None: None}
    regressions = answers[given.nuisance_regression], answers[given.global_signal_regression]
    done = Processing(*regressions, given.high_pass, given.low_pass)
    import_series(
        given.path,
        given.folder,
        find_runs(given.folder, given.pattern),
        load_atlas(given.atlas),
        describe_run(given.repetition_time, done),
        regions_in=given.regions_in,
        variable=given.variable,
        table=given.table,
        id_column=given.id_column,
    )
