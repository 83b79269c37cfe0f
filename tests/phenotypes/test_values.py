"""Families, sites, confounds and the table's other columns."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bids_idgcn.core.errors import DataError, UsageError
from bids_idgcn.core.settings import PhenotypeSettings
from bids_idgcn.phenotypes.columns import further_confounds
from bids_idgcn.phenotypes.reading import read_phenotypes
from tests.phenotypes.test_reading import TWO, read, visits, write


def with_column(root, name, *cells, **options):
    rows = "".join(f"{n},{'ASD' if n % 2 else 'TD'},{cell}\n" for n, cell in enumerate(cells))
    ids = map(str, range(len(cells)))
    return read(root, f"participant_id,dx,{name}\n{rows}", *ids, **options)


def groups(column):
    return column.factorize()[0].tolist()


@pytest.mark.parametrize(
    "name",
    [
        "family_id",
        "Family ID (if any)",
        "FID",
        "rel_family_id",
        "twin_pair",
        "FamCode",
        "SibPair No.",
    ],
)
def test_relatives_are_found_without_an_option(tmp_path, name):
    found = with_column(tmp_path, name, "A", "A", "", "none", "none", "B")
    assert groups(found.table["family"]) == [0, 0, 1, 2, 3, 4]
    assert found.has_families


def test_a_blank_family_column_gives_no_families(tmp_path):
    assert not with_column(tmp_path, "family_id", "", "n/a").has_families
    assert not read(tmp_path, TWO).has_families


def test_family_ids_that_differ_stay_apart(tmp_path):
    ids = ["1-11", "11-1", "111", "1.1", "11", "1.10", "Müller", "Möller"]
    assert with_column(tmp_path, "family_id", *ids).table["family"].nunique() == len(ids)


@pytest.mark.parametrize("ids", [("F1", "F01"), ("aB", "Ab"), ("7", "07"), ("-1", "1")])
def test_family_ids_that_may_be_one_are_neither_merged_nor_split(tmp_path, ids):
    with pytest.raises(DataError, match="may be one family or two"):
        with_column(tmp_path, "family_id", *ids)


def test_two_family_columns_must_group_alike(tmp_path):
    assert with_column(tmp_path, "family,fid", "A,1", "A,1", "B,2").table["family"].nunique() == 2
    with pytest.raises(DataError, match="--family-column"):
        with_column(tmp_path, "family,fid", "A,1", "A,2")
    found = with_column(tmp_path, "family,fid", "A,1", "A,2", family_column="fid")
    assert found.table["family"].nunique() == 2


def test_accents_and_padding_do_not_split_a_site(tmp_path):
    sites = ["Zürich", "ZURICH", "Zürich", "N.Y.U.", "NYU", "NYU", "site01", "Site 1", "Site 1"]
    found = with_column(tmp_path, "site", *sites).table["site"]
    assert found.tolist() == ["Zürich"] * 3 + ["NYU"] * 3 + ["Site 1"] * 3


@pytest.mark.parametrize(
    ("sites", "noticed"),
    [
        (("Zürich", "Zuerich"), True),
        (("Zürich", "Zug", "Zuerich"), True),
        (("Tromsø", "Tromso"), True),
        (("NYU", "NYU Langone"), True),
        (("Leuven_1", "Leuven_2"), False),
        (("HospitalA", "HospitalB"), False),
        (("hospital_a", "hospital_b"), False),
        (("Site A", "Site B"), False),
    ],
)
def test_sites_that_are_nearly_alike_are_named(tmp_path, caplog, sites, noticed):
    assert with_column(tmp_path, "site", *sites).table["site"].nunique() == len(sites)
    assert ("taken as two sites" in caplog.text) == noticed


@pytest.mark.parametrize(
    ("name", "cells", "sexes"),
    [
        ("sex", ["1", "2.0", "2"], ["1", "2", "2"]),
        ("gender", ["men", "Women", "x", "X", "X"], ["M", "F", "X", "X", "X"]),
        ("Sex (M/F)", ["m", "f"], ["M", "F"]),
        ("biologicalSex", ["0", "1"], ["0", "1"]),
        ("is_male", ["yes", "no"], ["yes", "no"]),
    ],
)
def test_sex_needs_no_meaning_for_its_codes(tmp_path, name, cells, sexes):
    assert with_column(tmp_path, name, *cells).table["sex"].tolist() == sexes


@pytest.mark.parametrize("name", ["scanner", "MRI Scanner ID", "Institution", "acquisition_site"])
def test_a_scanner_stands_in_for_the_site(tmp_path, name):
    assert with_column(tmp_path, name, "A", "B").table["site"].tolist() == ["A", "B"]


def test_confounds_beside_the_usual_ones_are_known_by_name(tmp_path):
    names = "site,scanner,HeadCoil,field_strength,age_months,age_at_diagnosis,ADOS,group"
    cells = "A,1,32,3,100,4,12,ASD", "A,2,64,1.5,120,,1,TD"
    found = with_column(tmp_path, names, *cells, label_column="dx")
    samples = found.table
    assert samples["site"].tolist() == ["A", "A"]
    assert samples["scanner"].tolist() == ["1", "2"]
    assert set(further_confounds(samples)) == {
        "scanner",
        "HeadCoil",
        "field_strength",
        "age_months",
    }


def test_a_dataset_s_name_stays_its_site_beside_a_scanner(tmp_path):
    write(tmp_path / "participants.tsv", "id,dx,scanner\n1,ASD,Prisma\n2,TD,Trio\n")
    found = read_phenotypes(visits(tmp_path, name="B"), PhenotypeSettings())
    assert found.table["site"].tolist() == ["B", "B"]
    assert further_confounds(found.table) == ["scanner"]


def test_age_bands_are_kept_as_a_confound(tmp_path):
    found = with_column(tmp_path, "age", "20-25", "25-30")
    assert found.table["table_age"].tolist() == ["20-25", "25-30"]
    assert further_confounds(found.table) == ["table_age"] == list(found.covariates(["age"]))


def test_other_columns_are_kept(tmp_path):
    text = (
        "id,DX,IQ,hand,coverage,diagnosis,note\n1,Autism,-1.5,L,x,a,p\n1,Autism,-1.5,L,x,a,q\n"
        "2,TD,-9999,l,y,b,r\n3,TD,100,L,,c,\n"
    )
    others = read(tmp_path, text, *"1234", label_column="DX").table
    usual = ["participant_id", "session_id", "site", "family", "label", "age", "sex", "mean_fd"]
    others = others.drop(columns=usual)
    assert set(others) == {"diagnosis", "IQ", "hand", "table_coverage", "table_diagnosis", "note"}
    assert_array_equal(others["IQ"], [-1.5, np.nan, 100, np.nan])
    assert others[["diagnosis", "hand", "note"]].fillna("").to_numpy().tolist() == [
        ["ASD", "L", ""],
        ["control", "L", "r"],
        ["control", "L", ""],
        ["", "", ""],
    ]


def test_a_sessions_table_overrides_other_columns_too(tmp_path):
    write(tmp_path / "sub-01" / "sub-01_sessions.tsv", "session_id,iq\nses-1,90\nses-2,\n")
    found = read(tmp_path, "id,dx,iq\n1,ASD,80\n2,TD,70\n", "01/1", "01/2", "02/1")
    assert found.table["iq"].tolist() == [90, 80, 70]


def test_covariates_go_by_any_of_their_names(tmp_path):
    found = with_column(tmp_path, "AGE_AT_SCAN,Full IQ,band", "9,100,a", "10,90,b")
    names = ["age_at_scan", "age", "full_iq", "mean_fd", "band", "table_band", "site"]
    assert found.covariates(names) == ("age", "Full IQ", "mean_fd", "band", "table_band", "site")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("IQQ", '"IQQ" is not a column. Choose from .*iq'),
        ("DX", "holds the diagnosis"),
        ("label", "holds the diagnosis"),
        ("participant_id", "holds the participant id"),
        ("sex", "nobody has a value"),
        ("iq", "holds numbers, but also <70"),
    ],
)
def test_an_unusable_covariate_names_the_cause(tmp_path, name, cause):
    with pytest.raises(UsageError, match=cause):
        with_column(tmp_path, "iq", "<70", *range(80, 100)).covariates([name])
