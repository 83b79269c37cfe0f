import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from bids_idgcn.core.errors import DataError, IDGCNError, MissingInputError
from bids_idgcn.core.records import Classes, Dataset, Visit
from bids_idgcn.core.settings import PhenotypeSettings
from bids_idgcn.phenotypes.reading import read_phenotypes

AUTISM = Classes("control", "ASD")
TWO = "participant_id,diagnosis\nsub-01,ASD\nsub-02,control\n"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text.replace(",", "\t"))
    return path


def visits(root, *labels, name=None):
    """Visits of one dataset; ``01/a`` is session ``a`` of ``sub-01``."""
    dataset = Dataset(name, root, root)
    return [
        Visit(f"sub-{name or ''}{who}", f"ses-{when}" if when else None, f"sub-{who}", dataset)
        for who, _, when in (label.partition("/") for label in labels or ("01", "02"))
    ]


def read(root, text, *labels, **options):
    write(root / "participants.tsv", text)
    return read_phenotypes(visits(root, *labels), PhenotypeSettings(**options))


def test_table_has_a_row_for_each_visit_and_lists_who_is_unmatched(tmp_path):
    text = "Subject,DX,Center,Age,Gender,mean_fd\n1,ASD,NA,89+,m,0.2\n2,TD,,-9999,F,\n9,ADHD,X,,,\n"
    found = read(tmp_path, text, "02", "01/a", "03")
    table = found.table
    assert table["participant_id"].tolist() == ["sub-02", "sub-01", "sub-03"]
    assert table["session_id"].tolist() == [None, "ses-a", None]
    assert table["site"].tolist() == ["unknown", "NA", "unknown"]
    assert table["family"].tolist() == ["sub-02", "sub-01", "sub-03"]
    assert_array_equal(
        table[["label", "age", "mean_fd"]], [[0, np.nan, np.nan], [1, 89, 0.2], [np.nan] * 3]
    )
    assert table["sex"].fillna("missing").tolist() == ["F", "M", "missing"]
    assert (found.classes, found.not_in_table, found.not_on_disk) == (AUTISM, ("sub-03",), ("9",))


@pytest.mark.parametrize("field", ["site", "family"])
def test_a_blank_column_that_an_option_names_is_refused(tmp_path, field):
    with pytest.raises(DataError, match='"home" is blank'):
        read(tmp_path, "id,dx,home\n1,ASD,\n2,TD,\n", **{f"{field}_column": "home"})


def test_without_a_site_column_there_is_one_site(tmp_path):
    assert read(tmp_path, TWO).table["site"].tolist() == ["all", "all"]


def test_spellings_of_a_site_are_one_site(tmp_path):
    text = "id,dx,site\n1,ASD,um 1\n2,TD,UM_1\n3,TD,UM_1\n4,TD,1.1\n5,TD,11\n"
    sites = read(tmp_path, text, *"12345").table["site"]
    assert sites.tolist() == ["UM_1", "UM_1", "UM_1", "1.1", "11"]


def test_levels_explain_codes(tmp_path):
    levels = {
        "Group": {"Levels": {"1": "Autism", "2": {"Description": "Control"}, "9": "Unknown"}},
        "sex": {"Levels": {"1": "female", "2": "male"}},
    }
    (tmp_path / "participants.json").write_text(json.dumps(levels))
    found = read(tmp_path, "id,group,sex\n1,1,1\n2,2.0,2\n3,9,\n", *"123")
    assert_array_equal(found.table["label"], [1, 0, np.nan])
    assert found.table["sex"].fillna("missing").tolist() == ["F", "M", "missing"]
    assert found.classes == AUTISM


def test_broken_sidecar_is_named(tmp_path):
    (tmp_path / "participants.json").write_text("{'diagnosis': 1,}")
    with pytest.raises(DataError, match=r"participants\.json"):
        read(tmp_path, TWO)


def test_an_unreadable_age_is_missing_and_named(tmp_path, caplog):
    table = read(tmp_path, "id,dx,sex,age\n1,ASD,1,teen\n2,TD,2,12 years\n").table
    assert_array_equal(table["age"], [np.nan, 12])
    assert 'column "age" holds teen' in caplog.text


def test_duplicate_rows_that_agree_count_once(tmp_path):
    assert read(tmp_path, TWO + "1,autism\n").table["label"].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (TWO + "1,control\n", {}, 'sub-01 is "ASD" on line 2 .* but "control" on line 4'),
        ("id,dx,site\n1,ASD,A\n2,TD,A\n2,TD,B\n", {}, "site of sub-02"),
        ("id,group,diagnosis\n1,ASD,ASD\n2,TD,TD\n", {}, "diagnosis, group.*--label-column"),
        ("id,dx,site,center\n1,ASD,A,X\n2,TD,B,X\n", {}, "site, center.*--site-column"),
        ("id,status\n1,ASD\n2,TD\n", {}, "no diagnosis column; its columns are id, status"),
        (TWO, {"site_column": "scanner"}, 'no column "scanner"'),
        (TWO, {"family_column": "family"}, 'no column "family"'),
        ("subject,id,dx\n1,2,ASD\n2,1,TD\n", {}, "columns subject, id, which do not agree"),
        ("name,dx\n1,ASD\n2,TD\n", {}, "no column of participant ids"),
        ("id,dx\nA1,ASD\nA2,TD\n", {}, r"no usable label .* on disk \(sub-01, sub-02\)"),
    ],
)
def test_ambiguous_table_names_the_cause(tmp_path, text, options, cause):
    with pytest.raises(DataError, match=cause):
        read(tmp_path, text, **options)


def test_options_choose_columns(tmp_path):
    text = "id,Group,diagnosis,dx\n1,A,TD,ASD\n2,B,ASD,TD\n"
    table = read(tmp_path, text, label_column="DX", site_column="group").table
    assert table["label"].tolist() == [1, 0]
    assert table["site"].tolist() == ["A", "B"]


def test_table_is_found_in_the_raw_dataset(tmp_path):
    write(tmp_path / "participants.tsv", TWO)
    root = tmp_path / "derivatives" / "fmriprep"
    assert read(root, "participant_id\nsub-01\nsub-02\n").table["label"].tolist() == [1, 0]


def test_stale_copy_of_the_raw_table_is_refused(tmp_path):
    write(tmp_path / "participants.tsv", TWO)
    with pytest.raises(DataError, match="label of sub-01"):
        read(tmp_path / "derivatives" / "fmriprep", "id,dx\n1,TD\n2,ASD\n")


def test_sessions_table_overrides_the_participants_table(tmp_path):
    write(tmp_path / "sub-01" / "sub-01_sessions.tsv", "session_id,age,dx\nses-1,10,TD\nses-2,,\n")
    write(tmp_path / "sessions.tsv", "participant_id,session_id,age\nsub-02,ses-1,21\n")
    table = read(tmp_path, "id,dx,age\n1,ASD,9\n2,TD,20\n", "01/1", "01/2", "02/1").table
    assert_array_equal(table[["label", "age"]], [[0, 10], [1, 9], [0, 21]])


def test_table_given_by_option_is_the_only_one_read(tmp_path):
    write(tmp_path / "sub-01" / "sub-01_sessions.tsv", "session_id,dx\nses-1,ASD\n")
    mine = write(tmp_path / "mine.txt", "id,dx\n1,TD\n2,ASD\n")
    table = read(tmp_path, TWO, "01/1", "02", participants_tsv=mine).table
    assert table["label"].tolist() == [0, 1]


def test_table_may_have_a_row_for_each_visit(tmp_path):
    text = "id,session,dx,age\n1,1,ASD,9\n1,2,ASD,11\n2,,TD,20\n"
    assert read(tmp_path, text, "01/02", "01/01", "02/01").table["age"].tolist() == [11, 9, 20]


def test_datasets_keep_their_people_families_and_sites_apart(tmp_path):
    text = "id,dx,kin\n1,ASD,sub-A03\n2,TD,sub-A03\n3,TD,\n"
    everyone = []
    for name in "AB":
        write(tmp_path / name / "participants.tsv", text)
        everyone += visits(tmp_path / name, "01", "02", "03", name=name)
    table = read_phenotypes(everyone, PhenotypeSettings(family_column="kin")).table
    assert table["site"].tolist() == list("AAABBB")
    assert table["family"].factorize()[0].tolist() == [0, 0, 1, 2, 2, 3]


def test_datasets_of_one_raw_study_share_its_families(tmp_path):
    write(tmp_path / "participants.tsv", "id,dx,kin\n1,ASD,7\n2,TD,7.0\n")
    everyone = visits(tmp_path / "derivatives" / "a", "01", name="A")
    everyone += visits(tmp_path / "derivatives" / "b", "02", name="B")
    found = read_phenotypes(everyone, PhenotypeSettings(family_column="kin"))
    assert found.table["family"].nunique() == 1
    assert found.not_on_disk == ()


def test_one_table_serves_several_datasets(tmp_path, caplog):
    everyone = visits(tmp_path, "01", name="A") + visits(tmp_path, "01", "02", name="B")
    path = write(tmp_path / "all.tsv", "id,dx\nsub-A01,ASD\nB01,TD\nB2,ASD\n")
    settings = PhenotypeSettings(participants_tsv=path)
    assert read_phenotypes(everyone, settings).table["label"].tolist() == [1, 0, 1]
    write(path, TWO)
    with pytest.raises(DataError, match="no usable label"):
        read_phenotypes(everyone, settings)
    assert "needs ids such as sub-B01" in caplog.text


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("sub-01,ASD\nsub-03,ASD\nsub-B01,TD\n", [1, 0, np.nan]),
        ("sub-01,ASD\nsub-03,ASD\nsub-B01,TD\nsub-B03,TD\n", [1, 0, 0]),
        ("sub-01,ASD\nsub-03,ASD\n", [1, np.nan, np.nan]),
    ],
)
def test_the_row_of_someone_not_on_disk_does_not_go_to_another_dataset(tmp_path, text, labels):
    everyone = visits(tmp_path, "01") + visits(tmp_path, "01", "03", name="B")
    settings = PhenotypeSettings(participants_tsv=write(tmp_path / "all.tsv", "id,dx\n" + text))
    found = read_phenotypes(everyone, settings, classes=AUTISM)
    assert_array_equal(found.table["label"], labels)
    assert found.not_on_disk == ("sub-03",)


def test_datasets_with_ids_of_their_own_need_no_prefix_in_a_shared_table(tmp_path):
    everyone = visits(tmp_path, "01") + visits(tmp_path, "02", name="B")
    settings = PhenotypeSettings(participants_tsv=write(tmp_path / "all.tsv", TWO))
    assert read_phenotypes(everyone, settings).table["label"].tolist() == [1, 0]


@pytest.mark.parametrize(
    "text",
    [
        "Participant,BIDS_ID,dx\n1,sub-02,TD\n2,sub-01,ASD\n",
        "id,participant_id,dx\n1,02,TD\n2,01,ASD\n",
        "Participant,Subject,dx\n2,02,TD\n1,01,ASD\n",
    ],
)
def test_a_running_number_is_not_taken_for_the_id(tmp_path, text):
    assert read(tmp_path, text).table["label"].tolist() == [1, 0]


@pytest.mark.parametrize(
    "text",
    [
        "ID,Subject,dx\n1,P02,TD\n2,P01,ASD\n",
        "Participant,Subject,dx\n101,2,TD\n102,1,ASD\n",
        "ID,Folder,dx\n1,sub-02,TD\n2,sub-01,ASD\n",
        "ID,Folder,dx\n1,sub-02,TD\n2,sub-01,ASD\n3,,ASD\nTotal: 3,,\n",
        "ID,Folder,dx\n1,sub-02,TD\n2,sub-02,TD\n3,sub-01,ASD\n4,sub-01,ASD\n",
    ],
)
def test_what_may_be_a_running_number_needs_the_other_ids_to_agree(tmp_path, text):
    with pytest.raises(DataError, match="do not agree on who is on which row"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("Participant,Subject,dx\nNDAR7,502,TD\nNDAR9,501,ASD\n", ("501", "502")),
        ("ID,Subject,Folder,dx\n2,,sub-02,TD\n1,,sub-01,ASD\n", ()),
    ],
)
def test_an_id_that_is_not_in_doubt_may_stand_beside_others(tmp_path, text, labels):
    assert read(tmp_path, text, *labels).table["label"].tolist() == [1, 0]


def test_levels_say_what_an_abbreviation_stands_for(tmp_path):
    levels = {"TD": "Tic disorder", "HC": "Healthy siblings of patients"}
    (tmp_path / "participants.json").write_text(json.dumps({"dx": {"Levels": levels}}))
    text = "id,dx\n1,ASD\n2,HC\n3,TD\n"
    assert read(tmp_path, text).classes == AUTISM
    with pytest.raises(DataError, match='which class has "Tic disorder"'):
        read(tmp_path, text, *"123")


def test_a_sessions_row_that_misses_its_visit_is_refused(tmp_path):
    table = write(tmp_path / "sub-01" / "sub-01_sessions.tsv", "session_id,dx\nV2,TD\n")
    with pytest.raises(DataError, match='line 2 has "V2", and sub-01 has ses-1'):
        read(tmp_path, TWO, "01/1", "02/1")
    (table.parent / "ses-V2").mkdir()  # there, but not selected
    assert read(tmp_path, TWO, "01/1", "02/1").table["label"].tolist() == [1, 0]


def test_training_needs_a_table(tmp_path):
    with pytest.raises(MissingInputError, match="--participants-tsv"):
        read_phenotypes(visits(tmp_path), PhenotypeSettings())


@pytest.mark.parametrize("text", [None, "id,age\n1,9\n", "id,dx\n1,\n", "id,dx\n1,TD\n2,TD\n"])
def test_a_study_without_labels_is_told_about_the_packaged_model(tmp_path, text):
    if text:
        write(tmp_path / "participants.tsv", text)
    with pytest.raises(IDGCNError, match="--model abide-asd"):
        read_phenotypes(visits(tmp_path), PhenotypeSettings())


@pytest.mark.parametrize(
    ("text", "labels", "classes"),
    [
        (None, [np.nan, np.nan], None),
        ("id,age\n1,9\n", [np.nan, np.nan], None),
        ("id,dx\n1,HC\n2,n/a\n", [0, np.nan], AUTISM),
        ("id,dx\n1,HC\n2,ADHD\n", [np.nan, np.nan], None),
    ],
)
def test_applying_a_model_needs_no_labels(tmp_path, text, labels, classes):
    if text:
        write(tmp_path / "participants.tsv", text)
    found = read_phenotypes(
        visits(tmp_path), PhenotypeSettings(), classes=AUTISM, need_labels=False
    )
    assert_array_equal(found.table["label"], labels)
    assert found.classes == classes
    assert found.table["site"].tolist() == ["all", "all"]


def test_a_family_that_is_entered_for_another_visit_holds(tmp_path):
    text = "id,session,dx,kin\n1,1,ASD,F\n1,2,ASD,\n2,1,TD,F\n2,2,TD,\n"
    assert read(tmp_path, text, "01/2", "02/2", family_column="kin").table["family"].nunique() == 1


def test_each_labelled_dataset_needs_the_family_column(tmp_path):
    write(tmp_path / "A" / "participants.tsv", "id,dx,kin\n1,ASD,F\n2,TD,F\n")
    other = write(tmp_path / "B" / "participants.tsv", "id,dx,famid\n1,ASD,G\n2,TD,G\n")
    everyone = visits(tmp_path / "A") + visits(tmp_path / "B", name="B")
    settings = PhenotypeSettings(family_column="kin")
    with pytest.raises(DataError, match=r'B/participants\.tsv has no column "kin"'):
        read_phenotypes(everyone, settings)
    write(other, "id,dx,kin\n1,ASD,\n2,TD,\n")
    assert read_phenotypes(everyone, settings).table["family"].nunique() == 3


@pytest.mark.parametrize(
    "text",
    [
        "sub-01,ASD,F\nsub-03,TD,\n",
        "sub-001,ASD,F\nsub-B01,TD,F\nsub-B03,ASD,G\n",
    ],
)
def test_a_selection_does_not_change_what_a_table_says_of_a_person(tmp_path, text):
    everyone = visits(tmp_path, "01", "001") + visits(tmp_path, "01", "03", name="B")
    path = write(tmp_path / "all.tsv", "id,dx,kin\n" + text)
    settings = PhenotypeSettings(participants_tsv=path, family_column="kin")
    options = {"everyone": everyone, "classes": AUTISM, "need_labels": False}
    whole = read_phenotypes(everyone, settings, **options).table
    alone = [read_phenotypes([visit], settings, **options).table for visit in everyone]
    pd.testing.assert_frame_equal(pd.concat(alone, ignore_index=True), whole)


@pytest.mark.parametrize("described", [".", "derivatives/fmriprep"])
def test_a_copy_of_the_table_needs_no_copy_of_its_levels(tmp_path, described):
    text, root = "id,dx\n1,1\n2,2\n", tmp_path / "derivatives" / "fmriprep"
    for folder in (tmp_path, root):
        write(folder / "participants.tsv", text)
    levels = {"dx": {"Levels": {"1": "Autism", "2": "Control"}}}
    (tmp_path / described / "participants.json").write_text(json.dumps(levels))
    found = read(root, text)
    assert (found.table["label"].tolist(), found.classes) == ([1, 0], AUTISM)


def test_levels_that_contradict_each_other_are_shown(tmp_path):
    root = tmp_path / "derivatives" / "fmriprep"
    for folder, meaning in ((tmp_path, "Autism"), (root, "Control")):
        write(folder / "participants.tsv", "id,dx\n1,1\n")
        (folder / "participants.json").write_text(json.dumps({"dx": {"Levels": {"1": meaning}}}))
    with pytest.raises(DataError, match=r'"1" \(Control\) on line 2 .* but "1" \(Autism\)'):
        read_phenotypes(visits(root), PhenotypeSettings())


def test_ids_from_101_are_no_running_number(tmp_path):
    ids = [str(number) for number in range(101, 221)]
    rows = "".join(f"{n},MRN{n},{'ASD' if int(n) % 2 else 'TD'}\n" for n in ids)
    assert read(tmp_path, "Subject,ID,dx\n" + rows, *ids).table["label"].tolist() == [1, 0] * 60


def test_datasets_that_pad_their_numbers_differently_still_number_alike(tmp_path, caplog):
    everyone = visits(tmp_path, "01") + visits(tmp_path, "001", "002", name="B")
    settings = PhenotypeSettings(participants_tsv=write(tmp_path / "all.tsv", TWO))
    found = read_phenotypes(everyone, settings, classes=AUTISM)
    assert_array_equal(found.table["label"], [1, np.nan, np.nan])
    assert found.not_on_disk == ("sub-02",)
    assert "needs ids such as sub-B001" in caplog.text


def test_a_folder_with_no_run_and_no_row_may_be_in_both_datasets(tmp_path):
    everyone = visits(tmp_path, "01", "phantom") + visits(tmp_path, "02", "phantom", name="B")
    settings = PhenotypeSettings(participants_tsv=write(tmp_path / "all.tsv", TWO))
    found = read_phenotypes(everyone[::2], settings, everyone=everyone)
    assert found.table["label"].tolist() == [1, 0]


def test_families_in_a_sessions_table_need_not_include_the_selected(tmp_path):
    write(tmp_path / "sessions.tsv", "participant_id,session_id,kin\nsub-01,1,\nsub-03,1,F\n")
    table = read(tmp_path, TWO, "01/1", "02/1", family_column="kin").table
    assert table["family"].tolist() == ["sub-01", "sub-02"]


@pytest.mark.parametrize(
    "text",
    [
        "id,dx,sex\n1,ASD,M\nid,diagnosis,gender\n2,TD,F\n",
        "subject_id,dx,age,sex\nSubject ID,Diagnosis,Age (years),Sex (M/F)\n1,ASD,9,M\n2,TD,9,F\n",
        "id,dx,sex,\n1,ASD,M,\nid,dx,sex,notes\n2,TD,F,moved\n",
    ],
)
def test_a_second_header_that_agrees_changes_nothing(tmp_path, text):
    assert read(tmp_path, text).table[["label", "sex"]].to_numpy().tolist() == [[1, "M"], [0, "F"]]


def test_the_table_above_a_wider_one_is_not_taken_for_its_title(tmp_path):
    with pytest.raises(DataError, match="line 3 is a second header"):
        read(tmp_path, "id,dx\n1,ASD\nid,age,dx,sex\n2,9,TD,F\n")
