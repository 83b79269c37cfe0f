"""However a table is spelled and saved, the reader gives the truth behind it, or refuses."""

import csv
import io
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bids_idgcn.core.errors import DataError, IDGCNError
from bids_idgcn.core.records import Dataset, Visit
from bids_idgcn.core.settings import PhenotypeSettings
from bids_idgcn.phenotypes.reading import read_phenotypes

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
WORDS = (
    ["control", "Control", "TD", "hc", "Typically developing"],
    ["ASD", "asd", "Autism", "autistic", "Autism spectrum disorder"],
)
HEADERS = (
    ["participant_id", "Subject ID", "SUB_ID", "ID"],
    ["diagnosis", "DX", "Group", "dx_group"],
    ["site", "SITE_ID", "Centre"],
    ["age", "Age (years)", "AGE_AT_SCAN"],
)


@st.composite
def studies(draw):
    """Each participant's number, label, site and age; both classes are present."""
    numbers = draw(st.lists(st.integers(0, 99_999), min_size=2, max_size=8, unique=True))
    labels = [0, 1, *(draw(st.integers(0, 1)) for _ in numbers[2:])]
    sites, ages = st.sampled_from(["NA", "Zürich", "São Paulo, HC", "7"]), st.integers(24, 360)
    return [
        (number, label, draw(sites), draw(ages) / 4)
        for number, label in zip(numbers, labels, strict=True)
    ]


@st.composite
def saved(draw, study):
    def pick(*choices):
        return draw(st.sampled_from(choices))

    decimal, space = pick(".", ","), pick("", " ")
    rows = [
        [
            pick("sub-{:07d}", "{:07d}", "{}", "SUB-{}", "{}.0").format(number),
            pick(*WORDS[label]),
            site,
            str(age).replace(".", decimal),
        ]
        for number, label, site, age in draw(st.permutations(study))
    ]
    order = draw(st.permutations(range(len(HEADERS))))
    text = io.StringIO()
    writer = csv.writer(text, delimiter=pick(*"\t,;"), lineterminator=pick("\n", "\r\n", "\r"))
    writer.writerows(pick([], [["Our study"], []], [["Group", "", "", ""]]))
    for row in [[pick(*names) for names in HEADERS], *rows]:
        writer.writerow([row[column] + space for column in order])
        writer.writerows(pick([], [[]], [[""] * 4]))
    return text.getvalue().encode(pick("utf-8", "utf-8-sig", "utf-16", "cp1252"))


def read(content, numbers):
    with tempfile.TemporaryDirectory() as folder:
        dataset = Dataset(None, Path(folder), Path(folder))
        (dataset.root / "participants.tsv").write_bytes(content)
        ids = [f"sub-{number:07d}" for number in numbers]
        visits = [Visit(name, None, name, dataset) for name in ids]
        return read_phenotypes(visits, PhenotypeSettings())


@quick
@given(st.data(), studies())
def test_spelling_and_saving_change_nothing(data, study):
    found = read(data.draw(saved(study)), [person[0] for person in study])
    rows = found.table[["label", "site", "age"]].itertuples(index=False, name=None)
    assert list(rows) == [person[1:] for person in study]
    assert found.classes == ("control", "ASD")
    assert found.not_in_table == found.not_on_disk == ()


@quick
@given(st.data(), studies())
def test_contradicting_row_is_always_refused(data, study):
    number, label, *rest = data.draw(st.sampled_from(study))
    content = data.draw(saved([*study, (number, 1 - label, *rest)]))
    with pytest.raises(DataError, match=f"label of sub-{number:07d}"):
        read(content, [person[0] for person in study])


@quick
@given(st.lists(st.sampled_from([*'12,,;\t\n\n"-. ', "ASD", "TD", "²", "\0", "n/a"]), max_size=30))
def test_garbled_table_gives_both_classes_or_a_message(pieces):
    try:
        outcome = set(read(("id,dx,age\n" + "".join(pieces)).encode(), [1, 2]).table["label"])
    except IDGCNError as error:
        outcome = "participants.tsv" in str(error)
    assert outcome in ({0, 1}, True)
