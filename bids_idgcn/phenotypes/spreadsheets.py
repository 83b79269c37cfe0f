"""The one reader of users' tables: TSV, CSV or Excel, with the header wherever it is."""

import io
import logging
import re
import unicodedata
import zipfile
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from itertools import islice
from math import inf
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd

from bids_idgcn.core.errors import DataError, MissingInputError, listing
from bids_idgcn.core.limits import MAX_TABLE_BYTES

logger = logging.getLogger(__name__)

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
HEADER_ROWS = 50  # how far down the header may be

Rows = dict[int, list[str]]  # by line number
Known = Mapping[str, int]  # the number of the field that each column name stands for


def read_spreadsheet(path: Path, *fields: Collection[str]) -> pd.DataFrame:
    """Read a table as clean strings, indexed by line number; an empty cell is ``""``.

    Each of ``fields`` has the usual names of one column: first the key, then what the table is
    about. They tell the header from a title, and the sheet from a workbook's others.
    """
    known = {column_key(name): number for number, names in enumerate(fields) for name in names}
    header, body = _header_and_body(path, _read_rows(path, known), known)
    for line, cells in body.items():
        if any(cells[len(header) :]):
            raise DataError(
                f"{path}: line {line} has {len(cells)} cells, and the header has {len(header)}. "
                "Name every column, and put quotation marks around a cell that holds a separator."
            )
        cells += [""] * (len(header) - len(cells))
    columns: dict[str, list[str]] = {}
    for position, name in enumerate(header):
        values = [cells[position] for cells in body.values()]
        if name and columns.setdefault(name, values) != values and column_key(name) in known:
            raise DataError(f'{path} has two different columns named "{name}". Rename one.')
    return pd.DataFrame(columns, index=list(body), dtype=str)


def read_text(path: Path) -> str:
    """The text of a user's file, with ``\\n`` for every kind of line end."""
    # Validity alone decides: a table is too unlike prose to be judged by how plausible it looks.
    valid = charset_normalizer.from_bytes(_read_bytes(path), cp_isolation=ENCODINGS, threshold=inf)
    decoded = min(valid, key=lambda match: match.encoding == "cp1252", default=None)
    if decoded is None or "\0" in (text := str(decoded)):
        raise DataError(f"{path} is not a text table. Save it as CSV in UTF-8.")
    return re.sub(r"\r\n?", "\n", text)


def clean(text: str) -> str:
    """Drop the invisible characters that pasting leaves, and give each letter one form."""
    visible = re.sub("[\ufeff\u200b\u200e\u200f\u2060]", "", text)
    return " ".join(unicodedata.normalize("NFKC", visible).split())


def name_key(name: str) -> str:
    """The form in which names are compared: clean, and without quotation marks of any kind."""
    return clean(re.sub("[\"'‘’“”]", "", name))


@lru_cache(maxsize=2**16)
def column_key(name: str) -> str:
    """A column's name without letter case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", clean(name).casefold())


def columns_named(table: Iterable[Any], names: Iterable[str]) -> list[str]:
    """The table's columns that have one of ``names``, in the order of ``names``."""
    keys, columns = dict.fromkeys(map(column_key, names)), list(table)
    return [column for key in keys for column in columns if column_key(column) == key]


def _header_and_body(path: Path, rows: Rows, known: Known) -> tuple[list[str], Rows]:
    """Tables that were pasted below each other keep their headers, which must then agree."""
    headers = [
        line
        for line, cells in rows.items()
        if len(names := known.keys() & map(column_key, cells)) > 1 and 0 in map(known.get, names)
    ]
    # A header may take two lines, of which one groups or describes the columns.
    top = [line for line in headers if line <= headers[0] + 1] or islice(rows, HEADER_ROWS)
    start = max(top, key=lambda line: _header_score(rows[line], known))
    for line in (line for line in headers if line > start + 1):
        for first, second in zip(rows[start], rows[line], strict=False):
            if second and known.get(column_key(first)) != known.get(column_key(second)):
                raise DataError(
                    f'{path}: line {line} is a second header, which has "{second}" where the first '
                    f'has "{first}". Keep one header, with all rows in its order.'
                )
    body = (line for line in rows if line > start and line not in headers)
    return rows[start], {line: rows[line] for line in body if rows[line] != rows[start]}


def _header_score(cells: Iterable[str], known: Known) -> tuple[int, int]:
    """Rank a row as the header: by known names, then by width, which tells it from a title."""
    keys = [column_key(cell) for cell in cells if cell]
    names = len(known.keys() & keys)
    return names, len(keys) if names else min(len(keys), 2)


def _read_rows(path: Path, known: Known) -> Rows:
    workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    if not (rows := _workbook_rows(path, known) if workbook else _text_rows(path, known)):
        raise DataError(f"{path} is empty. It needs a header row and a row for each entry.")
    return rows


def _text_rows(path: Path, known: Known) -> Rows:
    text = "\n" + read_text(path)  # so that rows are numbered from 1, as lines are
    lines, head = text.split("\n"), text.lstrip().split("\n", HEADER_ROWS)[:HEADER_ROWS]
    separator = max(
        "\t;,|", key=lambda mark: max(_header_score(line.split(mark), known) for line in head)
    )
    try:
        table = pd.read_csv(
            io.StringIO(text),
            sep=separator,
            names=range(1 + max(line.count(separator) for line in lines)),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            engine="python",  # which does not let a stray quotation mark swallow rows
        )
    except pd.errors.ParserError as error:
        odd = next((f", line {n}" for n, line in enumerate(lines) if line.count('"') % 2), "")
        raise DataError(f"{path}{odd}: {error}. Look for a stray quotation mark.") from error
    rows = ([clean(cell) for cell in row if isinstance(cell, str)] for row in table.to_numpy())
    return {line: cells for line, cells in enumerate(rows) if any(cells)}


def _workbook_rows(path: Path, known: Known) -> Rows:
    """The one sheet that has the first two fields or, failing that, the most known names."""
    from openpyxl import load_workbook

    content = io.BytesIO(_read_bytes(path))
    try:
        _check_size(path, sum(member.file_size for member in zipfile.ZipFile(content).infolist()))
        sheets = {
            sheet.title + " (hidden)" * (sheet.sheet_state != "visible"): rows
            for sheet in load_workbook(content, data_only=True).worksheets
            if (rows := _sheet_rows(sheet))
        }
    except DataError:
        raise
    except Exception as error:  # A damaged workbook fails in zipfile, XML or openpyxl.
        raise DataError(
            f"{path} is not a readable Excel workbook ({error}). Save it again, as .xlsx or CSV."
        ) from error
    scores = {}
    for title, rows in sheets.items():
        header = max(islice(rows.values(), HEADER_ROWS), key=lambda row: _header_score(row, known))
        found = [known[key] for key in known.keys() & map(column_key, header)]
        scores[title] = len(known) if {0, 1} <= set(found) else len(found)
    best = [title for title in sheets if scores[title] == max(scores.values())]
    if len(best) > 1:
        raise DataError(
            f"{path}: the table could be any of the sheets {listing(best)}. "
            "Put all its rows on one sheet, and save that sheet alone."
        )
    if len(sheets) > 1:
        logger.info("%s: reading the sheet %s.", path, best[0])
    return sheets[best[0]] if best else {}


def _sheet_rows(sheet: Any) -> Rows:
    """A cell that is merged down a column holds for all its rows."""
    for merged in list(sheet.merged_cells.ranges):
        sheet.unmerge_cells(merged.coord)
        for line, column in merged.left:
            sheet.cell(line, column, merged.start_cell.value)
    rows: Rows = {}
    for line, values in enumerate(sheet.values, start=1):
        if any(cells := ["" if value is None else clean(str(value)) for value in values]):
            rows[line] = cells
        elif line > next(reversed(rows), 0) + 1000:  # Formatting can run down a million rows.
            break
    return rows


def _read_bytes(path: Path) -> bytes:
    try:
        _check_size(path, path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise MissingInputError(
            f"Cannot read the table {path}: {error.strerror or error}. Check the path."
        ) from error


def _check_size(path: Path, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise DataError(
            f"{path} holds {size / 2**20:.0f} MiB, and the limit for a table is "
            f"{MAX_TABLE_BYTES / 2**20:.0f} MiB. Keep only the rows and columns that are needed."
        )
