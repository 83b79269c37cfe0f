"""Series as people keep them outside BIDS: text, NumPy or MATLAB files, either way round.

Numbers in text are moved as text: printing them again would take most of an import's time, and
could only lose digits.
"""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np

from bids_idgcn.connectivity.correlation import is_matrix, pearson
from bids_idgcn.core.errors import DataError, UsageError, listing
from bids_idgcn.core.records import MISSING, Array, Atlas
from bids_idgcn.extraction.atlas import ABIDE_ARTEFACT, packaged_atlas
from bids_idgcn.extraction.series import match_columns
from bids_idgcn.phenotypes.spreadsheets import read_text

_MISSING = ("", "n/a", "na", "#n/a")
_COMMENT = re.compile(r"\s*(%|#(?!N/A|[A-Z/0]+[!?]))")  # #DIV/0! is a spreadsheet's failed cell.
_DPARSF_VARIABLE = "ROISignals"
_AFNI_HEADINGS = ["File", "Sub-brick"]  # 3dROIstats names each volume in two columns.


@dataclass(frozen=True, eq=False)
class Sheet:
    """Numbers, or their text from the given ``lines``, with any headings of columns and rows."""

    where: Path | str
    cells: Array
    top: Sequence[str] = ()
    left: Sequence[str] = ()
    lines: Sequence[int] = ()

    @cached_property
    def values(self) -> Array:
        try:
            return self.cells.astype(float)
        except ValueError:  # Some have a decimal comma, are empty, or are no numbers.
            values = np.vectorize(_number, otypes=[object])(self.cells)
        for row, column in np.argwhere(np.equal(values, np.array(None)))[:1]:
            raise DataError(
                f"{self.where}: line {self.lines[row]} holds {self.cells[row, column][:40]!r}, "
                "which is not a number. Write numbers as in -1234.5, and begin any title with #."
            )
        return values.astype(float)

    def transposed(self) -> Self:
        return type(self)(self.where, self.cells.T, self.left, self.top)

    def text(self, columns: Sequence[int]) -> str:
        """Rows of a TSV file. Text is kept as it is, unless BIDS would not take it."""
        from_text = self.cells.dtype == object
        if from_text and _is_plain(text := _rows(self.cells[:, columns])):
            return text
        values = self.values if from_text else self.cells
        return _rows(values[:, columns].astype(str).astype(object)).replace("nan", MISSING)


def read_sheet(path: Path, atlas: Atlas, variable: str | None = None) -> Sheet:
    """``variable`` names the series in a MATLAB file that holds several matrices."""
    if path.suffix.lower() not in (".npy", ".mat"):
        return _read_text(path, atlas)
    return Sheet(path, numbers(path, _read_binary(path, variable)))


def numbers(where: Path | str, array: object) -> Array:
    values = np.squeeze(np.asarray(array))
    if values.ndim != 2 or values.dtype.kind not in "iuf":
        raise DataError(
            f"{where}: expected numbers for volumes and regions, but it holds {values.dtype} "
            f"of shape {values.shape}."
        )
    return values


def oriented(
    sheet: Sheet, atlas: Atlas, regions_in: str | None = None, otherwise: str | None = None
) -> Sheet:
    """The sheet with a column for each region. The atlas's size decides, and then any names.

    ``regions_in`` is "columns" or "rows", and ``otherwise`` the same for when nothing decides.
    """
    if is_matrix(sheet.values):
        raise DataError(
            f"{sheet.where} is a connectivity matrix, not time series. Give the series, or in "
            "Python use Cohort.from_matrices."
        )
    ways = {"columns": sheet, "rows": sheet.transposed()}
    fitting = [
        way
        for name, way in ways.items()
        if regions_in in (None, name) and way.cells.shape[1] in _widths(atlas)
    ]
    if not fitting:
        rows, columns = sheet.cells.shape
        raise DataError(
            f"{sheet.where} has {rows} rows and {columns} columns of numbers, but the atlas "
            f"{atlas.name} needs {len(atlas)} {regions_in or 'of either'}. Give the atlas that "
            "the series came from: its label image, or a table of its regions."
        )
    named = [way for way in fitting if way.top and not _counts(way.top)]
    if len(fitting := named or fitting) > 1:
        if otherwise:
            return ways[otherwise]
        raise UsageError(
            f"{sheet.where}: both its rows and its columns could be the {len(atlas)} regions of "
            f"{atlas.name}. Pass --regions-in columns or --regions-in rows."
        )
    return fitting[0]


def region_columns(sheet: Sheet, atlas: Atlas) -> list[int]:
    """Each region's column: by its heading, or else in ascending order of label value."""
    width = sheet.cells.shape[1]
    if sheet.top and (not _counts(sheet.top) or set(sheet.top) == set(atlas.names)):
        return match_columns(sheet.where, sheet.top, atlas)
    if width not in _widths(atlas):
        raise DataError(f"{sheet.where} has {width} regions, and {atlas.name} has {len(atlas)}.")
    return list(range(width)) if width == len(atlas) else _without_artefact(sheet, atlas)


def _widths(atlas: Atlas) -> range:
    """The numbers of columns that fit. ABIDE's HO110 series have one too many."""
    return range(len(atlas), len(atlas) + 1 + np.array_equal(atlas.labels, packaged_atlas().labels))


def _without_artefact(sheet: Sheet, atlas: Atlas) -> list[int]:
    """All columns but ABIDE's extra one, if the data agree that it is the extra one.

    Left and right twins are neighbours and correlate strongly, so dropping another column than
    the extra one parts the twins between the two.
    """
    values = np.nan_to_num(sheet.values)
    matrix = values if is_matrix(values) else np.nan_to_num(pearson(values[values.any(axis=1)]))
    names = packaged_atlas().names
    left = [region for region, name in enumerate(names) if name.startswith("Left")]
    right = [names.index(names[region].replace("Left", "Right")) for region in left]
    artefact = int(np.searchsorted(atlas.labels, ABIDE_ARTEFACT))
    kept = {extra: np.delete(np.arange(len(matrix)), extra) for extra in (0, len(atlas), artefact)}
    extra = max(kept, key=lambda extra: matrix[kept[extra][left], kept[extra][right]].sum())
    if extra != artefact:
        raise DataError(
            f"{sheet.where} has {len(matrix)} regions without names, and {atlas.name} has "
            f"{len(atlas)}. They are not ABIDE's, whose 83rd is an artefact: left and right "
            f"correlate better without the {'last' if extra else 'first'}. Remove the extra one."
        )
    return kept[artefact].tolist()


def _counts(headings: Sequence[str]) -> bool:
    """Whether headings only count, as programs write them: 0 1 2, V1 V2 V3, ROI_001 ROI_002."""
    if not (first := re.fullmatch(r"(\D*)(0*[01])(?:\.0)?", headings[0])):
        return False
    prefix, start = re.escape(first[1]), int(first[2])
    numbers = [re.fullmatch(rf"{prefix}(\d{{1,9}})(?:\.0)?", heading) for heading in headings]
    return all(number and int(number[1]) == count for count, number in enumerate(numbers, start))


def _read_binary(path: Path, variable: str | None) -> object:
    from scipy.io import loadmat

    try:
        if path.suffix.lower() == ".npy":
            return np.load(path, allow_pickle=False)
        content = loadmat(path)
    except Exception as error:  # Damage surfaces in NumPy, SciPy, zlib or the file system.
        raise DataError(
            f"Cannot read {path} ({error}). It must hold a plain array of numbers; in MATLAB, "
            "save it with '-v7'."
        ) from error
    matrices = [name for name, value in content.items() if np.squeeze(value).ndim > 1]
    chosen = variable or (matrices[0] if len(matrices) == 1 else _DPARSF_VARIABLE)
    if chosen not in matrices:
        advice = " Name the series with --variable." if matrices else ""
        raise DataError(f"{path} holds these matrices: {listing(matrices) or 'none'}.{advice}")
    return content[chosen]


def _read_text(path: Path, atlas: Atlas) -> Sheet:
    lines, rows, remarks = _split(path)
    grid = _grid(path, lines, rows)
    if grid[0, :2].tolist() == _AFNI_HEADINGS:
        grid = grid[:, len(_AFNI_HEADINGS) :]
    width = grid.shape[1]
    # An empty last column is a separator that closes each line, unless the atlas needs it.
    if not any(grid[:, -1]) and (width != len(atlas) or width - 1 in map(len, remarks)):
        grid = grid[:, :-1]
    filled = np.flatnonzero(list(map(any, rows)))
    down = int(_is_heading(grid[filled[0], 1:], atlas))
    across = int(_is_heading(grid[filled[1:], 0], atlas))
    # A row of empty cells is a missing volume or region, unless it lacks a heading or is a margin.
    if across:
        grid, lines = grid[filled], [lines[row] for row in filled]
    elif down or len(rows) != len(atlas):
        grid, lines = grid[filled[0] : filled[-1] + 1], lines[filled[0] : filled[-1] + 1]
    top, left = grid[0, across:].tolist() * down, grid[down:, 0].tolist() * across
    # AFNI and NumPy write the headings as a comment.
    top = top or next((cells[across:] for cells in remarks if len(cells) == grid.shape[1]), [])
    return Sheet(path, grid[down:, across:], top, left, lines[down:])


def _grid(path: Path, lines: list[int], rows: list[list[str]]) -> Array:
    """Rows of equal length, as an array of their text."""
    width = len(rows[-1 if len(rows) < 3 else 1])
    if len(rows[0]) == width - 1:  # R's row names have no heading, nor has a closing separator.
        rows[0].insert(0 if rows[1][-1] else width, "")
    for line, cells in zip(lines, rows, strict=True):
        if len(cells) != width:
            raise DataError(
                f"{path}: line {line} has {len(cells)} cells, where others have {width}. The file "
                "may be cut short. Lines that are neither headings nor numbers must begin with #."
            )
    return np.fromiter(chain.from_iterable(rows), object, len(rows) * width).reshape(-1, width)


def _split(path: Path) -> tuple[list[int], list[list[str]], list[list[str]]]:
    """The lines' numbers and cells, and the comments' cells. The last line gives the separator."""
    lines = dict(enumerate(read_text(path).split("\n"), 1))
    remarks = [line for line in lines.values() if _COMMENT.match(line)]
    data = {n: line for n, line in lines.items() if line.strip(" ") and line not in remarks}
    filled = [line for line in data.values() if line.strip("\t ,;")]
    if len(filled) < 2:
        raise DataError(f"{path} holds no series: it has fewer than two lines of numbers.")
    last = re.sub(r'"[^"]*"', "x", filled[-1])
    separator = next((mark for mark in "\t;," if mark in last.rstrip()), " ")

    def cells(line: str) -> list[str]:
        if '"' in line:
            return next(csv.reader([line.rstrip(" ")], delimiter=separator, skipinitialspace=True))
        return line.split() if separator == " " else line.split(separator)

    comments = [cells(line.replace("#", "").lstrip("% \t").rstrip()) for line in remarks]
    return list(data), list(map(cells, data.values())), comments


def _is_heading(cells: Array, atlas: Atlas) -> bool:
    """Whether a first row or column is names, label values, or a count of regions or time."""
    try:
        found = cells.astype(float)
    except ValueError:
        read = [_number(cell) for cell in cells]
        if None in read:
            return 2 * read.count(None) > len(read)
        found = np.array(read, dtype=float)
    values = set(found.tolist())
    if len(found) < 3 or len(values) < len(found) or not np.isfinite(found).all():
        return False
    if values <= {*atlas.labels.tolist(), ABIDE_ARTEFACT}:
        return True
    steps = np.diff(found)
    even = len(found) > 9 and np.ptp(steps) < 0.1 * steps.min()
    return bool(even or (steps.min() > 0 and not (found % 1).any()))


def _rows(cells: Array) -> str:
    """A column of zeros was out of view, and is written as missing."""
    cells[:, [not any(cell.strip("0.+-eE nNaA") for cell in own) for own in cells.T]] = MISSING
    return "\n".join(map("\t".join, cells.tolist())).replace(" ", "")


def _is_plain(text: str) -> bool:
    """Whether rows have nothing but the characters of numbers, or n/a, in every cell."""
    codes = np.frombuffer(f"\t{text}\t".encode(), dtype=np.uint8)
    between_cells = codes <= ord("\n")
    other = text.encode().translate(None, b"0123456789.+-eE\t\n")
    return not (other.replace(b"n/a", b"") or (between_cells[1:] & between_cells[:-1]).any())


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return np.nan if cell.strip().lower() in _MISSING else None
