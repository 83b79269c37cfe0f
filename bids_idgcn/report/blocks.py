"""What a section of a page is made of: paragraphs, tables and pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, repeat
from typing import Any, ClassVar, NamedTuple

from bids_idgcn.report.text.wording import Estimate, number, text

MOST_ROWS = 300  # keeps the page small; the TSV files hold every row


class Column(NamedTuple):
    """Numbers in the format ``spec``, or else text. ``details`` are set smaller, below them."""

    title: str
    values: Any
    spec: str = ""
    details: Any = None

    def cells(self, count: int) -> list[tuple[Any, str, str]]:
        details = repeat("") if self.details is None else self.details
        return [
            (value, number(value, self.spec) if self.spec else text(value), detail)
            for value, detail in islice(zip(self.values, details, strict=False), count)
        ]


def estimated(title: str, estimates: Sequence[Estimate], spec: str = ".2f") -> Column:
    bounds = [estimate.bounds(spec) for estimate in estimates]
    return Column(title, [estimate.value for estimate in estimates], spec, bounds)


@dataclass(frozen=True)
class Paragraph:
    """Text, which may end with a link to a file beside the report."""

    kind: ClassVar[str] = "paragraph"
    text: str
    link: str = ""
    warning: bool = False


@dataclass(frozen=True)
class Table:
    """A sortable table scrolls, and prints only its first rows. A ``total`` is the last row."""

    kind: ClassVar[str] = "table"
    name: str
    title: str
    caption: str
    columns: Sequence[Column]
    total: bool = False
    sortable: bool = False

    def __len__(self) -> int:
        return len(self.columns[0].values)

    @property
    def rows(self) -> list[tuple]:
        return list(zip(*(column.cells(MOST_ROWS) for column in self.columns), strict=True))


@dataclass(frozen=True)
class Picture:
    """A figure: ``source`` is a data URI, and ``files`` are its copies beside the report."""

    kind: ClassVar[str] = "picture"
    title: str
    caption: str
    source: str
    files: Sequence[str]


Block = Paragraph | Table | Picture


class Section(NamedTuple):
    name: str
    title: str
    blocks: Sequence[Block]
