import json

import pytest

from bids_idgcn.core.errors import DataError, NoMatchError, UsageError
from bids_idgcn.core.settings import PhenotypeSettings
from bids_idgcn.phenotypes.folds_file import read_folds
from bids_idgcn.phenotypes.reading import read_phenotypes
from tests.phenotypes.test_reading import AUTISM, read, visits, write

STUDY = """participant_id\tGroup\tSITE_ID\tGender\tage\tIQ²\twave\tfamily_id
1\tautism\tNYU\tmale\t9\t100\t1\tF1
2\tTD\tZürich\tfemale\t17,5\t90\t2\tF1
3\tADHD\tNYU\tmale\t18\t\t3\tF2
4\tHC\tSão Paulo, HC\tmale\t\t120\t1\t
5\tASD\tYale\tfemale\t30\t70\t2\t
"""


def select(root, *where, classes=AUTISM, **options):
    (root / "participants.tsv").write_text(STUDY, encoding="utf-8")
    settings = PhenotypeSettings(where=where, **options)
    return read_phenotypes(visits(root, *"12345"), settings, classes=classes)


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        (["sex=M"], "134"),
        (["gender == Female"], "25"),
        (["site=NYU,YALE"], "135"),
        (["site_id=zurich"], "2"),
        (["site=São Paulo, HC"], "4"),
        (["age<18"], "12"),
        (["age>=17,5", "age <= 18"], "23"),
        (["group!=ADHD"], "1245"),
        (["group=control"], "24"),
        (["diagnosis='ASD'"], "15"),
        (["IQ²>80", "sex=M"], "14"),
        (["iq2!=100"], "245"),
        (["wave=1,2"], "1245"),
        (["participant_id!=sub-3,4"], "125"),
        (["family_id=F1"], "12"),
    ],
)
def test_where_keeps_those_for_whom_all_conditions_hold(tmp_path, where, kept):
    found = select(tmp_path, *where)
    names = [f"sub-{digit}" for digit in kept]
    assert [visit.participant_id for visit in found.visits] == names
    assert found.table["participant_id"].tolist() == names
    assert len(found.table) == len(kept) == 5 - len(found.left_out)


def test_those_who_are_left_out_are_listed_with_the_reason(tmp_path):
    found = select(tmp_path, "age<18", classes=None)
    assert found.classes == AUTISM
    assert found.left_out[["participant_id", "reason"]].to_numpy().tolist() == [
        ["sub-3", "Fails --where age<18."],
        ["sub-4", "Has no value for --where age<18."],
        ["sub-5", "Fails --where age<18."],
    ]


@pytest.mark.parametrize(
    ("where", "error", "cause"),
    [
        ("age", UsageError, "not a condition"),
        ("age<ten", UsageError, "not a condition"),
        ("age>8 and age<18", UsageError, "not a condition"),
        ("len('a')>0", UsageError, "is not a column"),
        ("weight<80", UsageError, '"weight" is not a column. Choose from .*IQ2'),
        ("site<3", UsageError, "only numbers have an order"),
        ("group!=ADDH", NoMatchError, 'nobody has "ADDH"; group holds ADHD, ASD, control'),
        ("age>99", NoMatchError, "Nobody meets"),
        ("mean_fd<0.2", NoMatchError, "--max-mean-fd"),
    ],
)
def test_a_wrong_condition_names_the_cause(tmp_path, where, error, cause):
    with pytest.raises(error, match=cause):
        select(tmp_path, where)


def test_a_diagnosis_goes_by_its_code_or_its_level(tmp_path):
    levels = {"dx": {"Levels": {"1": "Autism", "2": "Control", "3": "ADHD"}}}
    (tmp_path / "participants.json").write_text(json.dumps(levels))
    for where in ("dx!=3", "dx=1,2", "dx!=adhd"):
        found = read(tmp_path, "id,dx\n1,1\n2,2\n3,3\n", *"123", where=(where,))
        assert found.table["label"].tolist() == [1, 0]


def test_naming_both_classes_leaves_the_other_diagnoses_out(tmp_path):
    with pytest.raises(DataError, match="--positive-label and --negative-label"):
        select(tmp_path, classes=None)
    found = select(tmp_path, classes=None, positive_label=("ADHD",), negative_label=("control",))
    assert found.table["label"].tolist() == [0, 1, 0]
    assert found.classes == ("control", "ADHD")
    assert found.left_out["participant_id"].tolist() == ["sub-1", "sub-5"]
    assert set(found.left_out["reason"]) == {'The diagnosis "ASD" is in neither class.'}


@pytest.mark.parametrize("header", ["ScanDir ID,x", "ScanDir ID,participant_id", "Subject,ID"])
def test_id_column_names_the_ids(tmp_path, header):
    text, name = f"{header},dx,fold\n2,1,TD,5\n1,2,ASD,6\n", header.split(",")[0].lower()
    assert read(tmp_path, text, id_column=name).table["label"].tolist() == [1, 0]
    folds = read_folds(tmp_path / "participants.tsv", ["sub-01", "sub-02"], id_column=name)
    assert folds["fold"].tolist() == [6, 5]


def test_id_column_must_be_in_one_table_only(tmp_path):
    write(tmp_path / "sessions.tsv", "participant_id,session_id,age\nsub-02,ses-1,21\n")
    found = read(tmp_path, "code,dx\n1,ASD\n2,TD\n", "01/1", "02/1", id_column="code")
    assert found.table["age"].fillna(0).tolist() == [0, 21]
    with pytest.raises(DataError, match='no column "cod"'):
        read(tmp_path, "id,dx\n1,ASD\n2,TD\n", id_column="cod")
