"""What a section of a page is made of: paragraphs, tables, cards and pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from bids_idgcn.report.text.wording import Estimate, number, text

_STYLED_BY = 300
_LONGEST_WORD = 24
_LONGEST_NAME = 60


class Cell(NamedTuple):
    text: str
    detail: str
    link: str


class Column(NamedTuple):
    """Numbers in the format ``spec``, or else text, as a list or a Series.

    ``details`` are set smaller, below the values, and ``links`` are paths from the page.
    """

    title: str
    values: Any
    spec: str = ""
    details: Any = None
    links: Any = None

    def cells(self, rows: Sequence[int]) -> list[Cell]:
        values, details, links = (
            [""] * len(rows) if part is None else pd.Series(part).iloc[list(rows)]
            for part in (self.values, self.details, self.links)
        )
        texts = (number(value, self.spec) if self.spec else text(value) for value in values)
        return [Cell(*cell) for cell in zip(texts, details, links, strict=True)]

    @property
    def style(self) -> str:
        """How cells wrap: numbers and single words never, and overlong words if they must."""
        if self.spec:
            return "n"
        cells = self.cells(range(min(len(self.values), _STYLED_BY)))
        words = f"{self.title} {' '.join(f'{cell.text} {cell.detail}' for cell in cells)}".split()
        if any(len(word) > _LONGEST_WORD for word in words):
            return "long"
        if not any(" " in cell.text for cell in cells):
            return "word"
        return "prose" if any(len(cell.text) > _LONGEST_NAME for cell in cells) else "name"


def estimated(title: str, estimates: Sequence[Estimate], spec: str = ".2f") -> Column:
    bounds = [estimate.bounds(spec) for estimate in estimates]
    return Column(title, [estimate.value for estimate in estimates], spec, bounds)


@dataclass(frozen=True)
class Paragraph:
    """A ``warning`` limits what the result means. A ``link`` to a file beside the page ends it."""

    kind: ClassVar[str] = "paragraph"
    text: str
    warning: bool = False
    link: str = ""


@dataclass(frozen=True)
class Table:
    """A ``total`` is the last row.

    A table that is ``sortable``, or has a ``search`` hint, scrolls, starts with ``shown`` rows and
    prints only the first. ``facts`` are further columns, for a `Card`. In a card, ``owners`` give
    the position of the person to whom each row belongs.
    """

    kind: ClassVar[str] = "table"
    name: str
    title: str
    caption: str
    columns: Sequence[Column]
    total: bool = False
    sortable: bool = False
    search: str = ""
    shown: int = 300
    facts: Sequence[Column] = ()
    owners: Any = None

    def __len__(self) -> int:
        return len(self.columns[0].values)

    @property
    def browsable(self) -> bool:
        return self.sortable or bool(self.search)

    @property
    def rows(self) -> list[tuple[Cell, ...]]:
        """The rows that the page opens with."""
        rows: Sequence[int] = range(min(len(self), self.shown) if self.browsable else len(self))
        if self.owners is not None:
            rows = np.flatnonzero(self.owners == 0).tolist()
        return list(zip(*(column.cells(rows) for column in self.columns), strict=True))


@dataclass(frozen=True)
class Card:
    """A table of ``people``, and all about the one who is picked.

    Their first fact is a probability, which is marked on ``spread``: for each group its name, its
    style, and the heights of 20 bars.
    """

    kind: ClassVar[str] = "card"
    people: Table
    spread: Sequence[tuple[str, str, Sequence[float]]]
    tables: Sequence[Table]


@dataclass(frozen=True)
class Picture:
    """A figure: ``source`` is a data URI, and ``files`` are its copies beside the report."""

    kind: ClassVar[str] = "picture"
    title: str
    caption: str
    source: str
    files: Sequence[str]


Block = Paragraph | Table | Card | Picture


class Section(NamedTuple):
    name: str
    title: str
    blocks: Sequence[Block]
