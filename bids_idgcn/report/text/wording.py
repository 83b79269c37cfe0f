"""Numbers and lists, written the same way in every sentence and table."""

from collections.abc import Iterable
from math import isnan, nan
from typing import Any, NamedTuple

import pandas as pd

from bids_idgcn.core.records import MISSING
from bids_idgcn.core.results import CONFOUND_NAMES


class Estimate(NamedTuple):
    """A value and its 95% confidence interval."""

    value: float = nan
    low: float = nan
    high: float = nan

    @property
    def known(self) -> bool:
        return not isnan(self.value)

    @property
    def bounded(self) -> bool:
        return not (isnan(self.low) or isnan(self.high))

    def shown(self, spec: str = ".2f") -> str:
        return number(self.value, spec)

    def bounds(self, spec: str = ".2f") -> str:
        """``0.71 to 0.79``, or nothing when a bound is missing.

        Equal bounds give nothing too: every resample of a perfect score is perfect, which is not
        certainty.
        """
        if not self.bounded or self.low == self.high:
            return ""
        return f"{number(self.low, spec)} to {number(self.high, spec)}"

    def describe(self, spec: str = ".2f") -> str:
        return self.shown(spec) + (f" (95% CI {self.bounds(spec)})" if self.bounds(spec) else "")


def number(value: Any, spec: str = ".2f") -> str:
    """Format a number that may be missing. One that rounds to zero has no minus sign.

    The ``spec`` "p" is for p-values.
    """
    if pd.isna(value):
        return MISSING
    if spec == "p":
        return "< 0.001" if value < 0.001 else f"{value:.3f}"
    sign = "+" if spec.startswith("+") else ""
    return format(float(value), f"{sign}z{spec.removeprefix('+')}")


def p_clause(value: Any) -> str:
    text = number(value, "p")
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def text(value: Any) -> str:
    return MISSING if pd.isna(value) else str(value)


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def in_words(items: Iterable[str], most: int | None = 6) -> str:
    """``a, b and c``; a long list ends with how many more there are."""
    words = list(items)
    if most and len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return " and ".join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)


def confound_words(columns: Iterable[str]) -> str:
    return in_words((CONFOUND_NAMES.get(column, column) for column in columns), most=None)
