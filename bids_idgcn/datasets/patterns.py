"""Loose files found by a pattern, and whose they are."""

import glob
import re
from pathlib import Path
from typing import NamedTuple

from bids_idgcn.core.errors import DataError, MissingInputError, NoMatchError, UsageError, listing

# Ids take as little as they can, so that one person's files never pass for several people's.
_FIELDS = {"participant": "[^/]+?", "session": "[^/]+?", "run": "[^/]+?", "site": "[^/]+"}
_PREFIXES = {"participant": "sub", "session": "ses", "run": "run"}


class LooseRun(NamedTuple):
    """A file, its BIDS entities with their prefixes, and any site."""

    path: Path
    participant: str
    session: str | None = None
    run: str | None = None
    site: str | None = None

    def stem(self, root: Path) -> Path:
        """Where its files go in a dataset, up to the atlas in their names."""
        visit = list(filter(None, [self.participant, self.session]))
        return root.joinpath(
            *visit, "func", "_".join(filter(None, [*visit, "task-rest", self.run]))
        )


def find_runs(folder: Path, pattern: str) -> list[LooseRun]:
    wildcard, expression = _compile(pattern)
    if not folder.is_dir():
        raise MissingInputError(f"--from {folder} is not a folder. Check the path.")
    runs: dict[Path, LooseRun] = {}
    people: dict[str, tuple[tuple[str, str | None], Path]] = {}
    # glob.glob passes over hidden files, such as the ._ copies that macOS leaves.
    for name in sorted(glob.glob(wildcard, root_dir=folder)):  # noqa: PTH207
        if not (match := expression.fullmatch(name)) or (folder / name).is_dir():
            continue
        found = match.groupdict()
        entities = {key: _entity(name, key, found[key]) for key in _PREFIXES if key in found}
        run = LooseRun(folder / name, **entities, site=found.get("site"))
        written = found["participant"], run.site
        first, path = people.setdefault(run.participant, (written, run.path))
        if first != written:
            raise DataError(
                f"{path} and {run.path} would both be {run.participant}, but their ids or sites "
                "differ. Give different people ids that differ in letters or digits, or import "
                "each site into a folder of its own and pool those with bids-idgcn's --dataset."
            )
        if (path := runs.setdefault(run.stem(Path()), run).path) != run.path:
            raise DataError(
                f"{path} and {run.path} are both the same run of {run.participant}. Put {{run}} "
                "or {session} in --pattern where their names differ, or make it match only one."
            )
    if not runs:
        held = (
            path.relative_to(folder) for path in sorted(folder.rglob("[!.]*")) if path.is_file()
        )
        raise NoMatchError(
            f"--pattern {pattern} matches no file below {folder}, which holds "
            f"{listing(held, 3) or 'none'}. Write such a path with {{participant}} for its id."
        )
    return list(runs.values())


def _compile(pattern: str) -> tuple[str, re.Pattern[str]]:
    """The pattern as a wildcard that finds files, and as an expression that reads their names."""
    parts = re.split(r"(\{[^{}]*\}|\*)", pattern.removeprefix("./"))
    texts, marks = parts[::2], parts[1::2]
    known = {"*", *(f"{{{field}}}" for field in _FIELDS)}
    sound = "{participant}" in marks and set(marks) <= known and all(texts[1:-1])
    if not sound or Path(pattern).is_absolute():
        raise UsageError(
            f"--pattern {pattern} must be a path below --from with {{participant}}, and optionally "
            "{session}, {run}, {site} and *, with some text between any two of them. "
            "For example: --pattern 'ROISignals_{participant}.mat'"
        )
    expression = re.escape(texts[0])
    for position, mark in enumerate(marks):
        if mark == "*":
            expression += "[^/]*"
        elif mark in marks[:position]:
            expression += f"(?P={mark[1:-1]})"
        else:
            expression += f"(?P<{mark[1:-1]}>{_FIELDS[mark[1:-1]]})"
        expression += re.escape(texts[position + 1])
    return "*".join(map(glob.escape, texts)), re.compile(expression)


def _entity(name: str, field: str, text: str) -> str:
    prefix = _PREFIXES[field]
    if not (label := re.sub(r"[^A-Za-z0-9]", "", text.removeprefix(f"{prefix}-"))):
        raise DataError(f"{name}: its {field}, {text!r}, needs a letter or a digit. Rename it.")
    return f"{prefix}-{label}"
