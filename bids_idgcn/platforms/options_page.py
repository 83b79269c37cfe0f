"""The options page of the docs, from the option declarations."""

from collections.abc import Iterable

from bids_idgcn.core.options import Option, described, flag
from bids_idgcn.core.settings import GROUPS, POSITIONALS, USAGE
from bids_idgcn.platforms.declarations import exit_codes


def options_page() -> str:
    sections = [
        "# Options",
        "<!-- Written by `make generated` from bids_idgcn/core/settings.py. Do not edit. -->",
        f"    {USAGE}",
        _table("Argument", ((f"`{name}`", text) for name, text in POSITIONALS.items())),
        "`--help` prints these options and `--version` the version. An option marked `...` takes "
        "several values,\nand can be repeated.",
    ]
    for group in GROUPS.values():
        rows = (_row(*declared) for declared in group.options())
        sections += [f"## {group.__doc__}", _table("Option", rows)]
    codes = {0: "Success.", **exit_codes()}
    sections += ["## Exit codes", _table("Code", codes.items())]
    return "\n\n".join(sections) + "\n"


def _row(name: str, default: object, declared: Option) -> tuple[str, str]:
    usage = [flag(name)]
    if declared.parse is not bool:
        usage.append(declared.metavar or "NAME")
    if declared.many:
        usage.append("...")
    sentences = [described(declared, default)]
    if declared.choices:
        sentences.append(f"Values: {_code(declared.choices)}.")
    if declared.maximum is not None:
        sentences.append(f"From {declared.minimum} to {declared.maximum}.")
    elif declared.minimum:
        sentences.append(f"At least {declared.minimum}.")
    if declared.aliases:
        sentences.append(f"Also spelled {_code(declared.aliases)}.")
    return f"`{' '.join(usage)}`", " ".join(sentences)


def _code(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def _table(heading: str, rows: Iterable[tuple[object, str]]) -> str:
    lines = [f"| {heading} | Meaning |", "|---|---|"]
    lines += (f"| {key} | " + text.replace("|", r"\|") + " |" for key, text in rows)
    return "\n".join(lines)
