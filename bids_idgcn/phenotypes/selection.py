"""Choosing people by ``--where``. A condition is parsed, and never evaluated as code."""

import logging
import operator
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, Self

import pandas as pd

from bids_idgcn.core.errors import NoMatchError, UsageError, listing
from bids_idgcn.core.ids import match_ids
from bids_idgcn.phenotypes.diagnosis_words import Diagnosis
from bids_idgcn.phenotypes.spreadsheets import clean, columns_named
from bids_idgcn.phenotypes.values import SEXES, category_key, number

logger = logging.getLogger(__name__)

ORDERS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
ENTITIES = {"participant_id": "sub", "session_id": "ses"}


class Condition(NamedTuple):
    name: str
    sign: str
    value: str

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"([^<>=!]+)(<=|>=|!=|==|=|<|>)([^<>=]+)", clean(text))
        if not match or (match[2] in ORDERS and number(match[3].strip()) is None):
            raise UsageError(
                f"--where {text!r} is not a condition. Write a column, then = or != and values, or "
                "<, <=, > or >= and a number, all in quotation marks: --where 'sex=M' 'age<18'."
            )
        return cls(match[1].strip(), match[2], match[3].strip())

    def __str__(self) -> str:
        return "".join(self)

    def holds(self, column: pd.Series, *, strict: bool) -> "pd.Series[bool]":
        """No condition holds for a missing value. If ``strict``, each value must be somebody's."""
        held = list(column.dropna())
        if self.sign in ORDERS:
            numbers = {cell: number(str(cell)) for cell in held}
            if texts := [cell for cell, value in numbers.items() if value is None]:
                raise UsageError(
                    f"--where '{self}': {self.name} holds {listing(texts, 4)}, and only numbers "
                    "have an order. List values after = or !=."
                )
            return ORDERS[self.sign](column.map(numbers).astype(float), number(self.value))
        # A value may have a comma of its own.
        named = _named(self.value, held, column) if self.value in map(str, held) else set()
        for value in [] if named else self.value.split(","):
            named |= (own := _named(value.strip(), held, column))
            if not own:
                message = (
                    f"--where '{self}': nobody has \"{value.strip()}\"; {self.name} holds "
                    f"{listing(sorted(set(map(str, held))), 20) or 'nothing'}."
                )
                if strict:
                    raise NoMatchError(f"{message} Check the spelling.")
                logger.warning("%s", message)
        return column.notna() & (column.map(named.__contains__) != (self.sign == "!="))


def column_for(names: Mapping[str, str], name: str, flag: str) -> str:
    """The column that an option means. ``names`` has the column for each name that it may use."""
    found = [name] if name in names else columns_named(names, [name])
    if len({names[own] for own in found}) != 1:
        problem = f"could be {listing(found)}" if found else "is not a column"
        raise UsageError(f'{flag}: "{name}" {problem}. Choose from {listing(names, 40)}.')
    return names[found[0]]


def reasons_left_out(
    conditions: Sequence[Condition], table: pd.DataFrame, names: Mapping[str, str], *, strict: bool
) -> "pd.Series[str]":
    """Why each visit is left out, or an empty text."""
    reason = pd.Series("", index=table.index, dtype=object)
    for condition in conditions:
        column = table[column_for(names, condition.name, "--where")]
        if column.name == "family":
            column = column.str.split(":").str[2]
        if column.isna().all():
            raise NoMatchError(
                f"--where '{condition}': no table gives {condition.name} for anyone."
                + " To choose by measured motion, use --max-mean-fd." * (column.name == "mean_fd")
            )
        reason[(reason == "") & column.isna()] = f"Has no value for --where {condition}."
        reason[(reason == "") & ~condition.holds(column, strict=strict)] = (
            f"Fails --where {condition}."
        )
    if conditions and (reason != "").all():
        raise NoMatchError(f"Nobody meets all of --where {listing(conditions)}.")
    return reason


def _named(value: str, held: Collection[Any], column: pd.Series) -> set[Any]:
    """The cells that ``value`` is a spelling of."""
    value = value.strip("\"'")
    if column.name in ENTITIES:
        return set(match_ids([value], held, "--where", ENTITIES[str(column.name)]).values())
    if column.name == "diagnosis":
        key = Diagnosis.parse(value).key
        return {cell for cell in held if key in cell.spellings}
    if column.dtype == float:
        return {number(value)}.intersection(held)
    key = category_key(SEXES.get(value.casefold(), value) if column.name == "sex" else value)
    return {cell for cell in set(held) if category_key(str(cell)) == key}
