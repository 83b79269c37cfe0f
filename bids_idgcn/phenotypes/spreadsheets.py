"""Tables as people keep them: TSV, CSV or Excel, with the header wherever it is."""

import csv
import io
import logging
import re
import unicodedata
import zipfile
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

import charset_normalizer
import pandas as pd

from bids_idgcn.core.errors import DataError, MissingInputError, listing
from bids_idgcn.core.limits import MAX_TABLE_BYTES

logger = logging.getLogger(__name__)

DELIMITERS = "\t;,|"
# What editors and spreadsheets save. Without this list, short tables pass for rare encodings.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
WORKBOOKS = (".xlsx", ".xlsm")
HEADER_SEARCH_ROWS = 50

Rows = list[tuple[int, list[str]]]


def read_spreadsheet(
    path: Path, header_names: Collection[str], fields: Sequence[Collection[str]] = ()
) -> pd.DataFrame:
    """Read a table as stripped strings, indexed by line number; an empty cell is ``""``.

    The header is the row that holds most of ``header_names``, compared by `column_key`. What lies
    above it, empty rows, repeats of the header and columns without a name are left out.

    ``fields`` has the synonyms for each column that is read: first the id, then what the table is
    about. A workbook may have only one sheet with those two.
    """
    names, *synonyms = ({column_key(name) for name in own} for own in (header_names, *fields))
    try:
        _check_size(path, path.stat().st_size)
        workbook = path.suffix.lower() in WORKBOOKS
        rows = _read_workbook(path, names, synonyms[:2]) if workbook else _read_text(path, names)
    except OSError as error:
        raise MissingInputError(
            f"Cannot read the table {path}: {error.strerror or error}. Check the path."
        ) from error
    rows = [(line, [_clean(cell) for cell in cells]) for line, cells in rows]
    rows = [(line, cells) for line, cells in rows if any(cells)]
    if not rows:
        raise DataError(f"{path} is empty. It needs a header row and a row for each entry.")
    scores = [_header_score(cells, names) for _, cells in rows[:HEADER_SEARCH_ROWS]]
    start = scores.index(max(scores))
    if not synonyms:
        return _frame(path, rows[start][1], rows[start + 1 :], names)
    # Tables that were pasted below each other keep their headers, which must then agree.
    headers = {row for row, (_, cells) in enumerate(rows) if _is_header(cells, names, synonyms[0])}
    above = [row for row in range(start - 1) if row in headers and row + 1 not in headers]
    start = min(above, default=start)
    for row in sorted(headers):
        if row > start + 1:  # The row right below a header may describe its columns.
            _check_same_columns(path, rows[start][1], *rows[row], names, synonyms)
    body = [rows[row] for row in range(start + 1, len(rows)) if row not in headers]
    return _frame(path, rows[start][1], body, names)


def column_key(name: str) -> str:
    """A column's name without letter case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def columns_named(table: pd.DataFrame, names: Iterable[str]) -> list[str]:
    """The table's columns that have one of ``names``, in the order of ``names``."""
    keys = dict.fromkeys(column_key(name) for name in names)
    return [column for key in keys for column in table.columns if column_key(column) == key]


def _check_size(path: Path, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise DataError(
            f"{path} holds {size / 2**20:.0f} MiB, and the limit for a table is "
            f"{MAX_TABLE_BYTES / 2**20:.0f} MiB. Keep only the rows and columns that are needed."
        )


def _clean(cell: str) -> str:
    """Drop the invisible characters that pasting leaves, and give each letter one form."""
    visible = re.sub("[\ufeff\u200b\u200e\u200f\u2060]", "", cell)
    return " ".join(unicodedata.normalize("NFKC", visible).split())


def _header_score(cells: list[str], names: set[str]) -> tuple[int, int]:
    """Rank a row as the header: by known names, then by width, which tells it from a title."""
    keys = [column_key(cell) for cell in cells if cell.strip()]
    known = len(names.intersection(keys))
    return known, len(keys) if known else min(len(keys), 2)


def _best_header(rows: Iterable[list[str]], names: set[str]) -> list[str]:
    filled = islice((cells for cells in rows if any(cells)), HEADER_SEARCH_ROWS)
    return max(filled, key=lambda cells: _header_score(cells, names), default=[])


def _is_header(cells: list[str], names: set[str], ids: set[str]) -> bool:
    known = names.intersection(column_key(cell) for cell in cells if cell[:1].isalpha())
    return len(known) > 1 and not ids.isdisjoint(known)


def _check_same_columns(
    path: Path,
    header: list[str],
    line: int,
    cells: list[str],
    names: set[str],
    synonyms: list[set[str]],
) -> None:
    for first, second in zip(header, cells, strict=False):
        keys = {column_key(first), column_key(second)}
        alike = len(keys) == 1 or any(keys <= own for own in synonyms)
        if second and keys & names and not alike:
            raise DataError(
                f'{path}: line {line} is a second header, which has "{second}" where the first has '
                f'"{first}". Keep one header, with all rows in its order.'
            )


def _read_text(path: Path, names: set[str]) -> Rows:
    decoded = charset_normalizer.from_bytes(
        path.read_bytes(), cp_isolation=ENCODINGS, threshold=10, preemptive_behaviour=False
    ).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise DataError(f"{path} is not a text table. Save it as .xlsx, or as CSV in UTF-8.")
    lines = list(io.StringIO(text, newline=None))

    def score(delimiter: str) -> tuple[int, int]:
        split = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        return _header_score(_best_header(split, names), names)

    rows: Rows = []
    try:
        # Strict, because a stray quotation mark would swallow the rows after it.
        reader = csv.reader(
            lines, delimiter=max(DELIMITERS, key=score), skipinitialspace=True, strict=True
        )
        for cells in reader:
            rows.append((reader.line_num, cells))
    except csv.Error as error:
        raise DataError(
            f"{path}: cannot read on from line {rows[-1][0] + 1 if rows else 1} ({error}). "
            "Look there for a stray quotation mark."
        ) from error
    return rows


def _read_workbook(path: Path, names: set[str], needed: list[set[str]]) -> Rows:
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        sheets = _sheets(path)
    except (DataError, OSError):
        raise
    except Exception as error:  # A damaged workbook fails in zipfile, XML or openpyxl.
        raise DataError(
            f"{path} is not a readable Excel workbook ({error}). Save it again, as .xlsx or CSV."
        ) from error
    known = {
        title: names.intersection(map(column_key, _best_header(rows, names)))
        for title, rows in sheets.items()
        if any(rows)
    }
    best = [title for title in known if needed and all(known[title] & own for own in needed)]
    best = best or [title for title in known if len(known[title]) == max(map(len, known.values()))]
    if len(best) > 1:
        raise DataError(
            f"{path}: the table could be any of the sheets {listing(best)}. "
            "Put all its rows on one sheet, and save that sheet alone."
        )
    if len(known) > 1:
        logger.info("%s: reading the sheet %s.", path, best[0])
    return list(enumerate(sheets[best[0]], start=1)) if best else []


def _sheets(path: Path) -> dict[str, list[list[str]]]:
    """Each sheet's cells as text. A cell that is merged down a column holds for all its rows."""
    from openpyxl import load_workbook

    # Only the full reader knows the merges, and only the streaming one skips formatted blanks.
    layout, sheets = load_workbook(path), {}
    with closing(load_workbook(path, read_only=True, data_only=True)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()
            rows = [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
            for merged in layout[sheet.title].merged_cells.ranges:
                spanned, column = rows[merged.min_row - 1 : merged.max_row], merged.min_col - 1
                for row in spanned:
                    row += [""] * (column + 1 - len(row))
                    row[column] = spanned[0][column]
            width = max(map(len, rows), default=0)
            title = sheet.title + " (hidden)" * (sheet.sheet_state != "visible")
            sheets[title] = [row + [""] * (width - len(row)) for row in rows]
    return sheets


def _frame(path: Path, header: list[str], rows: Rows, names: set[str]) -> pd.DataFrame:
    width = len(header)
    body = {}
    for line, cells in rows:
        if any(cells[width:]):
            raise DataError(
                f"{path}: line {line} has {len(cells)} cells, and the header has {width}. Give "
                "every column a name, and put quotation marks around a cell that holds a separator."
            )
        if cells != header:
            body[line] = cells[:width] + [""] * (width - len(cells))
    columns: dict[str, list[str]] = {}
    for position, name in enumerate(header):
        values = [cells[position] for cells in body.values()]
        if name and columns.setdefault(name, values) != values and column_key(name) in names:
            raise DataError(f'{path} has two different columns named "{name}". Rename one.')
    return pd.DataFrame(columns, index=list(body), dtype=str)
