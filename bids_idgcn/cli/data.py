"""The ``bids-idgcn-data`` command. Heavy imports come after the arguments are read."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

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

    def add(name: str, text: str) -> argparse.ArgumentParser:
        command = datasets.add_parser(name, help=text, description=text, allow_abbrev=False)
        command.add_argument("path", type=_path, metavar="DIR", help="A new or empty folder.")
        return command

    demo = add("demo", "Generate a small synthetic fMRIPrep-style study with known altered edges.")
    demo.set_defaults(run=_demo)
    demo.add_argument(
        "--participants",
        type=_from(1),
        default=DEMO_PARTICIPANTS,
        metavar="N",
        help="Number of participants. Default: %(default)s.",
    )
    demo.add_argument(
        "--random-seed", type=_from(0), default=0, metavar="N", help="Seed. Default: %(default)s."
    )

    abide = add("abide", "Download ABIDE Preprocessed, or import a local copy, as a BIDS dataset.")
    abide.set_defaults(run=_abide)
    abide.add_argument(
        "--from",
        dest="folder",
        type=_path,
        metavar="PCP_DIR",
        help="Import this folder instead of downloading: the bucket's layout, nilearn's, or flat.",
    )
    abide.add_argument(
        "--sites",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="paper (its 867 participants), all, or site names. "
        "Default: paper, or with --from everyone in the folder.",
    )
    for name, text, choices in (
        ("pipeline", "Preprocessing pipeline", release.PIPELINES),
        ("strategy", "Band-pass filter and global signal regression", release.STRATEGIES),
    ):
        default = getattr(release.DEFAULT, name)
        abide.add_argument(
            f"--{name}",
            type=str.lower,
            choices=tuple(choices),
            help=f"{text}. Default: {default}, or with --from what the folder holds.",
        )
    abide.add_argument(
        "--derivative",
        nargs="+",
        action="extend",
        default=[],
        type=str.lower,
        choices=release.EXTENSIONS,
        help="Time series of HO110, of CC200 or of both, or BOLD images. "
        "Default: rois_ho, or with --from what the folder holds.",
    )
    abide.add_argument(
        "--base-url",
        default=release.BASE_URL,
        metavar="URL",
        help="Download from a mirror of the bucket. Default: %(default)s.",
    )
    abide.add_argument(
        "--connections",
        type=_from(1),
        default=8,
        metavar="N",
        help="Files to download at once. Default: %(default)s.",
    )
    return parser


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _from(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"expected a whole number from {least}, not {text!r}")
        return int(text)

    return number


def _demo(given: argparse.Namespace) -> None:
    from bids_idgcn.datasets.demo import make_demo

    make_demo(given.path, participants=given.participants, seed=given.random_seed)


def _abide(given: argparse.Namespace) -> None:
    from bids_idgcn.datasets.abide import download_abide, import_abide

    derivatives = tuple(name for name in release.EXTENSIONS if name in given.derivative)
    if release.IMAGES in derivatives and len(derivatives) > 1:
        raise UsageError(
            f"A dataset holds images or series, not both. Pass --derivative {release.IMAGES} "
            "alone: images serve every atlas."
        )
    print(release.TERMS, flush=True)
    wanted = release.Variant(given.pipeline, given.strategy, derivatives)
    if given.folder:
        import_abide(given.path, given.folder, wanted, given.sites)
    else:
        download_abide(given.path, given.base_url, wanted, given.sites, given.connections)
