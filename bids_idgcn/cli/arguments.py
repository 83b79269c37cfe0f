"""Command-line arguments to settings."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from bids_idgcn import __version__
from bids_idgcn.core.errors import LevelError, UsageError
from bids_idgcn.core.options import Option, described, flag
from bids_idgcn.core.settings import DESCRIPTION, GROUPS, LEVELS, POSITIONALS, USAGE, Settings


class Parser(argparse.ArgumentParser):
    """A parser whose complaints end like every other usage error."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message.rstrip('.')}. See {self.prog} --help.")


def build_parser() -> Parser:
    parser = Parser(
        prog="bids-idgcn",
        usage=USAGE,
        description=DESCRIPTION,
        allow_abbrev=False,
    )
    for name, text in POSITIONALS.items():
        parser.add_argument(name, help=text)
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    for group in GROUPS.values():
        section = parser.add_argument_group(group.__doc__)
        for name, default, declared in group.options():
            section.add_argument(
                flag(name), *declared.aliases, dest=name, **_keywords(declared, default)
            )
    return parser


def parse(argv: Sequence[str] | None = None) -> Settings:
    given = vars(build_parser().parse_args(argv))
    bids_dir, output_dir, level = (given.pop(name) for name in POSITIONALS)
    if level not in LEVELS:
        raise LevelError(f"Unknown analysis level {level!r}. Use {' or '.join(LEVELS)}.")
    options = {
        name: tuple(value) if isinstance(value, list) else value for name, value in given.items()
    }
    return Settings.from_options(Path(bids_dir), Path(output_dir), level, **options)


def _keywords(declared: Option, default: object) -> dict[str, Any]:
    keywords: dict[str, Any] = {"help": described(declared, default), "default": argparse.SUPPRESS}
    if declared.parse is bool:
        return keywords | {"action": "store_true"}
    if declared.many:
        keywords |= {"nargs": "+", "action": "extend"}
    return keywords | {
        "type": _explaining(declared.parse),
        "metavar": declared.metavar,
        "choices": declared.choices or None,
    }


def _explaining(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    # argparse hides the message of any error but its own kind.
    def convert(text: str) -> Any:
        try:
            return parse(text)
        except UsageError as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    convert.__name__ = parse.__name__
    return convert
