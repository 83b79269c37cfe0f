import unicodedata

import openpyxl
import pandas as pd
import pytest

from bids_idgcn.core.errors import DataError, MissingInputError
from bids_idgcn.phenotypes import spreadsheets
from bids_idgcn.phenotypes.spreadsheets import name_key, read_spreadsheet

FIELDS = ["id"], ["site"]
ROWS = [["id", "site", "age"], ["007", "Montréal", "12,5"], ["010", "NA", ""]]
CLEAN = "".join("\t".join(row) + "\n" for row in ROWS)


def read(tmp_path, content, name="table.tsv"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_spreadsheet(path, *FIELDS)


def rows_of(table):
    return [list(table.columns), *table.to_numpy().tolist()]


SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace("\t", ";"),
    "commas": CLEAN.replace("12,5", '"12,5"').replace("\t", ","),
    "excel separator line": "sep=;\n" + CLEAN.replace("\t", ";"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "stray spaces": CLEAN.replace("\t", " \t\xa0").replace("\n", "\u200b \n"),
    "empty rows": "\n\t\t\n" + CLEAN.replace("\n", "\n\n\t\t\n"),
    "title": "Site\t\t\nExported 1 May, 2024; by site\n\n" + CLEAN,
    "trimmed row ends": CLEAN.replace("\t\n", "\n").rstrip(),
    "unnamed columns": "".join(
        f"{i or ''}\t{line}\t\n" for i, line in enumerate(CLEAN.splitlines())
    ),
    "repeated header": CLEAN + "id\tsite\tage\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_read_like_the_clean_file(tmp_path, form):
    assert rows_of(read(tmp_path, SAVED[form])) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("cell", ["12€", "ÅÄÖ", "–1,5"])
def test_text_that_is_unlike_prose_is_decoded_rightly(tmp_path, encoding, cell):
    content = f"id;site\n1;{cell}\n2;{cell}\n".encode(encoding)
    assert read(tmp_path, content)["site"].tolist() == [cell, cell]


def test_rows_are_indexed_by_their_line(tmp_path):
    assert read(tmp_path, "Title\n\nid\n1\n\n2\n").index.tolist() == [4, 6]


def write_workbook(path, **sheets):
    with pd.ExcelWriter(path) as writer:
        for title, rows in sheets.items():
            pd.DataFrame(rows).to_excel(writer, sheet_name=title, header=False, index=False)
    return path


def test_workbook_is_read_from_the_sheet_with_the_header(tmp_path):
    path = write_workbook(
        tmp_path / "table.xlsx",
        notes=[["Read me", "first"]],
        data=[["Study", "", ""], ["", "", ""], *ROWS, [50772, "NYU", 9.5]],
    )
    assert rows_of(read_spreadsheet(path, *FIELDS)) == [*ROWS, ["50772", "NYU", "9.5"]]


def test_merged_cells_hold_for_every_row_that_they_span(tmp_path):
    book = openpyxl.Workbook()
    header = [["Study"], ["id", "Recruitment"], [None, "site", "group"]]
    for row in [*header, [1, "NYU", "ASD"], [2], [3, None, "control"], [4], [5, "UM"]]:
        book.active.append(row)
    for cells in ("A1:XFD1", "A2:A3", "B2:C2", "B4:B6", "C4:C5", "C6:C7"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "table.xlsx")
    assert rows_of(read_spreadsheet(tmp_path / "table.xlsx", *FIELDS)) == [
        ["id", "site", "group"],
        ["1", "NYU", "ASD"],
        ["2", "NYU", "ASD"],
        ["3", "NYU", "control"],
        ["4", "", "control"],
        ["5", "UM", ""],
    ]


def test_a_broken_formula_is_not_an_empty_cell(tmp_path):
    path = write_workbook(tmp_path / "table.xlsx", data=[["id", "site"], ["1", "#REF!"]])
    assert read_spreadsheet(path, *FIELDS)["site"].tolist() == ["#REF!"]


def test_workbook_with_two_likely_sheets_is_refused(tmp_path):
    path = write_workbook(tmp_path / "table.xlsx", old=ROWS, new=ROWS)
    with pytest.raises(DataError, match="sheets old, new"):
        read_spreadsheet(path, *FIELDS)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("table.tsv", "", "is empty"),
        ("table.csv", "id,site,age\n1,NYU,12,5\n", "line 2 has 4 cells, and the header has 3"),
        ("table.csv", 'id,site\n1,A\n2,"B\n3,C\n', "line 3.*quotation mark"),
        ("table.csv", "id,site,site\n1,A,B\n", 'two different columns named "site"'),
        ("table.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(64), "Save it as CSV"),
        ("table.xlsx", CLEAN, "not a readable Excel workbook"),
    ],
)
def test_unreadable_table_names_the_cause(tmp_path, name, content, cause):
    with pytest.raises(DataError, match=f"{name}.*{cause}"):
        read(tmp_path, content, name)


def test_missing_table_is_a_missing_input(tmp_path):
    with pytest.raises(MissingInputError, match=r"absent\.csv"):
        read_spreadsheet(tmp_path / "absent.csv", *FIELDS)


def test_oversized_table_is_refused(tmp_path):
    path = tmp_path / "large.tsv"
    with path.open("wb") as file:
        file.truncate(spreadsheets.MAX_TABLE_BYTES + 1)
    with pytest.raises(DataError, match="limit for a table is 512 MiB"):
        read_spreadsheet(path, *FIELDS)


def test_workbook_is_measured_unpacked(tmp_path, monkeypatch):
    path = write_workbook(tmp_path / "table.xlsx", data=ROWS * 100)
    monkeypatch.setattr(spreadsheets, "MAX_TABLE_BYTES", path.stat().st_size)
    with pytest.raises(DataError, match="limit for a table"):
        read_spreadsheet(path, *FIELDS)


KNOWN = ["id", "subject"], ["group"], ["site"], ["age"], ["sex"]


def test_the_sheet_with_the_essential_columns_is_read_however_few_it_has(tmp_path):
    final = [["id", "group"], ["1", "ASD"]]
    path = write_workbook(tmp_path / "table.xlsx", more=[["id", "age", "sex"]], final=final)
    assert rows_of(read_spreadsheet(path, *KNOWN)) == final


def test_a_second_sheet_with_the_essential_columns_is_refused_even_if_hidden(tmp_path):
    path = write_workbook(
        tmp_path / "table.xlsx", new=[["id", "group"]], old=[["subject", "group", "site", "age"]]
    )
    book = openpyxl.load_workbook(path)
    book["old"].sheet_state = "hidden"
    book.save(path)
    with pytest.raises(DataError, match=r"sheets new, old \(hidden\)"):
        read_spreadsheet(path, *KNOWN)


def test_a_second_header_must_have_the_same_order(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("id,group,site\n1,ASD,A\nSubject,Group,SITE\n2,TD,B\n")
    assert rows_of(read_spreadsheet(path, *KNOWN))[1:] == [
        ["1", "ASD", "A"],
        ["2", "TD", "B"],
    ]
    path.write_text("id,group,site,kin\n1,ASD,A,F\nid,group,kin,site\n2,TD,G,B\n")
    with pytest.raises(DataError, match='line 3 is a second header, which has "kin" where'):
        read_spreadsheet(path, *KNOWN)


def test_formatting_far_below_the_table_is_not_read(tmp_path):
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    book.active["Z1048576"].number_format = "0.00"
    book.save(tmp_path / "table.xlsx")
    assert rows_of(read_spreadsheet(tmp_path / "table.xlsx", *FIELDS)) == ROWS


def test_a_cell_may_take_two_lines(tmp_path):
    table = read(tmp_path, 'id,notes,site\n1,"moved,\ntwice",A\n2,,B\n')
    assert rows_of(table)[1:] == [["1", "moved, twice", "A"], ["2", "", "B"]]


def test_names_are_compared_in_one_form():
    assert name_key("Heschl’s\xa0gyrus²") == name_key('Heschl"s gyrus2 ') != name_key("Heschl")
