"""Numbers and lists, written the same way in every sentence and table."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from bids_idgcn.core.records import MISSING


def number(value: Any, spec: str = ".2f") -> str:
    """Format a number that may be missing. One that rounds to zero has no minus sign."""
    if pd.isna(value):
        return MISSING
    sign = "+" if spec.startswith("+") else ""
    return format(float(value), f"{sign}z{spec.removeprefix('+')}")


def interval(low: Any, high: Any, spec: str = ".2f") -> str:
    """``0.71 to 0.79``, or nothing when a bound is missing.

    Equal bounds give nothing too: every resample of a perfect score is perfect, which is not
    certainty.
    """
    if pd.isna(low) or pd.isna(high) or low == high:
        return ""
    return f"{number(low, spec)} to {number(high, spec)}"


def p_value(value: Any) -> str:
    return "< 0.001" if pd.notna(value) and value < 0.001 else number(value, ".3f")


def p_clause(value: Any) -> str:
    text = p_value(value)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def text(value: Any) -> str:
    return MISSING if pd.isna(value) else str(value)


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def in_words(items: Iterable[str], most: int = 6) -> str:
    """``a, b and c``; a long list ends with how many more there are."""
    words = list(items)
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return " and ".join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)
