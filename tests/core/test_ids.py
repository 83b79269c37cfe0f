import pytest

from bids_idgcn.core.errors import DataError
from bids_idgcn.core.ids import match_ids


def match(cells, *ids):
    return match_ids(cells, ids, "table.tsv")


@pytest.mark.parametrize(
    ("cell", "on_disk"),
    [
        ("50772", "sub-0050772"),
        ("50772.0", "sub-0050772"),
        ("'0050772", "sub-0050772"),
        ("SUB_50772", "sub-0050772"),
        ("Subject 3", "sub-03"),
        ("P_001", "sub-P001"),
        ("p1", "sub-P001"),
        ("sub01", "sub-sub01"),
        ("0", "sub-00"),
    ],
)
def test_id_matches_its_folder(cell, on_disk):
    assert match([cell], on_disk, "sub-other") == {cell: on_disk}


@pytest.mark.parametrize("cell", ["1", "100", "P10", "101", "1_0", ""])
def test_other_ids_do_not_match(cell):
    assert match([cell], "sub-010") == {}


def test_exact_spelling_settles_similar_ids():
    assert match(["1", "sub-01"], "sub-01", "sub-1") == {"1": "sub-1", "sub-01": "sub-01"}


def test_id_that_fits_two_folders_is_refused():
    with pytest.raises(DataError, match='"1" could be any of sub-001, sub-01'):
        match(["1"], "sub-01", "sub-001")
