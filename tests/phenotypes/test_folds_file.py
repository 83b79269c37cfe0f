import pytest

from bids_idgcn.core.errors import DataError
from bids_idgcn.phenotypes.folds_file import read_folds

IDS = ["sub-002", "sub-001"]


def read(tmp_path, text):
    path = tmp_path / "folds.tsv"
    path.write_text(text)
    return read_folds(path, IDS)


@pytest.mark.parametrize(
    "text",
    [
        "participant_id\trepeat1\trepeat2\nsub-001\t1\t5\nsub-002\t0\t3\n",
        "Subject;repeat1;repeat2\n1;1,0;5.000e+00\n2;0;3\n2;0;3\n9;n/a;\n",
        "participant_id,age,repeat1,repeat2\n001,12,1,5\n002,30,0,3\n",
    ],
)
def test_folds_follow_the_participants_asked_for(tmp_path, text):
    folds = read(tmp_path, text)
    assert folds.index.tolist() == IDS
    assert folds.to_dict("list") == {"repeat1": [0, 1], "repeat2": [3, 5]}
    assert (folds.dtypes == "int64").all()


def test_columns_may_have_any_name(tmp_path):
    assert read(tmp_path, "id,a,b\n1,1,2\n2,2,1\n").to_dict("list") == {"a": [2, 1], "b": [1, 2]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,fold\n1,1\n", "no row for sub-002"),
        ("id,fold\n1,1\n2,1\nsub-001,2\n", "lines 2 and 4 put sub-001 in different folds"),
        ("id,fold\n1,1.5\n2,1\n", 'line 2 has "1.5" in column "fold"'),
        ("id,fold\n1,1\n2,\n", 'line 3 has ""'),
        ("id,fold\n1,-1\n2,1\n", 'line 2 has "-1"'),
        ("id\n1\n2\n", "no column of folds"),
        ("repeat1,repeat2\n1,2\n", "no column of participant ids"),
    ],
)
def test_unusable_folds_name_the_cause(tmp_path, text, cause):
    with pytest.raises(DataError, match=cause):
        read(tmp_path, text)


def test_abides_folds_are_five_repeats_of_five(real_data):
    path = real_data / "abide" / "folds.tsv"
    ids = [line.split("\t")[0] for line in path.read_text().splitlines()[1:]]
    folds = read_folds(path, ids)
    assert folds.shape == (867, 5)
    assert folds.nunique().tolist() == [5] * 5


def test_the_row_of_someone_unselected_goes_to_nobody_else(tmp_path):
    path = tmp_path / "folds.csv"
    path.write_text("participant_id,fold\nsub-001,1\nsub-02,2\n")
    with pytest.raises(DataError, match="no row for sub-01"):
        read_folds(path, ["sub-01", "sub-02"], ["sub-001"])
