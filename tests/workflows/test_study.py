"""Which runs form a cohort: its atlases, its band and the limits of one analysis."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import signal

from bids_idgcn import load_cohort
from bids_idgcn.cli.main import main
from bids_idgcn.connectivity.recipe import Band
from bids_idgcn.core.errors import DataError, UsageError
from bids_idgcn.core.records import ModelNeeds, Processing
from bids_idgcn.extraction.atlas import packaged_atlas
from bids_idgcn.extraction.images import Bold
from bids_idgcn.workflows import study as studies
from tests.studies import LABELS, Study, confounds_table, save, save_table, series_table

PLAIN = Processing(True, False)
BOTH = ("HO110", "CC200")
BAND_PASSED = {"RepetitionTime": 2.0, "HighPass": 0.01, "LowPass": 0.1}


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


@pytest.fixture
def halves(study):
    return save(study.home / "atlas-halves_dseg.nii.gz", 1 + (LABELS > 10).astype("int16"))


def find(study, needs=None, **options):
    settings = study.settings("group", **options)
    return studies.Study.find(settings, need_labels=False, needs=needs)


def names(cohort):
    return tuple(own.atlas.name for own in cohort.by_atlas())


def add_packaged(study, run, atlases=BOTH, seed=0, **sidecar):
    for name in atlases:
        regions = packaged_atlas(name=name).names
        values = np.random.default_rng(seed).normal(size=(70, len(regions))).round(2)
        study.add_series(
            run,
            pd.DataFrame(values, columns=regions),
            ending=f"atlas-{name}_stat-mean",
            sidecar={"RepetitionTime": 2.0, **sidecar},
        )


def written(study):
    return {path: path.stat().st_mtime_ns for path in study.out.glob("sub-*/func/*")}


def test_two_atlases_give_what_each_gives_alone_for_one_reading(study, halves, monkeypatch):
    study.add()
    opened, start = [], Bold.__init__
    monkeypatch.setattr(Bold, "__init__", lambda *given: (opened.append(1), start(*given))[1])
    both = find(study, atlas=(study.atlas, halves)).load().cohort
    assert (names(both), len(opened)) == (("toy", "halves"), 1)
    assert names(find(study, atlas=None).load().cohort) == ("toy", "halves")
    study.out = study.home / "alone"
    for together, atlas in zip(both.by_atlas(), (study.atlas, halves), strict=True):
        alone = find(study, atlas=atlas).load().cohort
        np.testing.assert_allclose(together.correlation, alone.correlation, atol=1e-6)
        np.testing.assert_allclose(together.variability, alone.variability, atol=1e-6)


def test_a_visit_needs_series_of_every_atlas(study):
    add_packaged(study, "sub-1_task-rest", ["CC200"])
    add_packaged(study, "sub-2_task-rest", seed=1)
    add_packaged(study, "sub-3_task-rest", ["HO110"])
    loaded = find(study, atlas=BOTH).load()
    assert list(loaded.cohort.persons) == ["sub-2"]
    assert [own.correlation.shape for own in loaded.cohort.by_atlas()] == [(1, 5995), (1, 19900)]
    assert loaded.exclusions[["participant_id", "reason", "included"]].to_numpy().tolist() == [
        ["sub-1", "No run gives the atlas HO110.", False],
        ["sub-3", "No run gives the atlas CC200.", False],
    ]


def test_an_atlas_is_given_once_and_must_be_there(study):
    add_packaged(study, "sub-1_task-rest", ["HO110"])
    with pytest.raises(UsageError, match="a name of its own"):
        find(study, atlas=("HO110", "HO110"))
    with pytest.raises(DataError, match="CC200"):
        find(study, atlas=BOTH)


@pytest.mark.parametrize("there", [BOTH, BOTH[:1], BOTH[1:]])
def test_a_model_gets_those_of_its_atlases_that_the_input_gives(study, there):
    add_packaged(study, "sub-1_task-rest", there, GlobalSignalRegression=True, LowPass=0.1)
    needs = ModelNeeds(BOTH, (PLAIN, Processing(True, True, 0.01, 0.1)))
    cohort = find(study, needs, atlas=None, model="any").load().cohort
    assert names(cohort) == there
    assert (cohort.processing.high_pass, cohort.processing.low_pass) == (None, 0.1)
    with pytest.raises(DataError, match="global signal"):
        find(study, needs._replace(states=(PLAIN,)), atlas=None, model="any")


def test_series_that_a_model_cannot_read_are_not_told_to_give_their_atlas(study):
    study.add_series()
    with pytest.raises(DataError, match="images, or series of HO110, CC200") as error:
        find(study, ModelNeeds(BOTH, (PLAIN,)), atlas=None, model="any")
    assert "--atlas" not in str(error.value)


def test_a_run_does_not_borrow_the_variant_of_a_model_from_other_runs(study):
    add_packaged(study, "sub-1_task-rest", ["HO110"], GlobalSignalRegression=True)
    add_packaged(study, "sub-2_task-rest", ["HO110"])
    options = {"needs": ModelNeeds(BOTH, (PLAIN, Processing(True, True))), "model": "any"}
    loaded = find(study, atlas=None, **options).load()
    cohorts = loaded.cohort, *loaded.others
    assert [own.processing.global_signal_regression for own in cohorts] == [True, None]


def test_those_who_are_not_chosen_are_listed_and_neither_extracted_nor_set_the_band(study):
    for number in range(4):
        sidecar = BAND_PASSED if number > 1 else None
        study.add_series(f"sub-{number}_task-rest", series_table(seed=number), sidecar=sidecar)
    people = {"participant_id": range(4), "diagnosis": ["ASD", "TD", "ADHD", "TD"]}
    people |= {"age": [9, 10, 11, 30], "ados": [7, 1, 2, 0], "band": list("abcd")}
    save_table(study.root / "participants.tsv", pd.DataFrame(people))
    loaded = find(study, where="age<18", positive_label="ASD", negative_label="TD").load()
    samples = loaded.cohort.samples[["ados", "band", "table_band"]]
    assert samples.to_numpy().tolist() == [[7, "unfiltered", "a"], [1, "unfiltered", "b"]]
    assert sorted(loaded.exclusions.query("not included")["participant_id"]) == ["sub-2", "sub-3"]
    assert sorted(path.name for path in study.out.glob("sub-*")) == ["sub-0", "sub-1"]


def test_extracting_for_a_model_does_not_change_what_a_plain_call_takes(study, halves):
    study.add()
    own = find(study, denoise_strategy="simple+gsr")
    own.load()
    needs = ModelNeeds((halves,), (PLAIN,))
    for other in (own.for_model(needs), find(study, needs, atlas=None, model="any")):
        cohort = other.load().cohort
        assert (names(cohort), cohort.processing.global_signal_regression) == (("halves",), False)
    plan = find(study, atlas=None).plan
    assert (plan.label, plan.atlas.name, plan.further) == ("simpleGsr", "toy", ())


def test_a_reference_model_reads_the_studys_own_extraction_where_it_can(study):
    add_packaged(study, "sub-1_task-rest")
    own = find(study, atlas="HO110")
    own.load()
    before = written(study)
    assert names(own.for_model(ModelNeeds(BOTH, (PLAIN,))).load().cohort) == ("HO110",)
    assert written(study) == before


@pytest.fixture
def mixed(study):
    """One scan as it is, and the same as another tool band-passed it."""
    raw = series_table(300)
    band = signal.butter(5, [0.01, 0.1], "bandpass", fs=0.5, output="sos")
    study.add_series("sub-1_task-rest", raw)
    filtered = pd.DataFrame(signal.sosfiltfilt(band, raw, axis=0), columns=raw.columns)
    study.add_series("sub-2_task-rest", filtered, sidecar=BAND_PASSED)
    return study


def test_training_brings_runs_to_their_common_band(mixed):
    mixed.extract()
    for _ in range(2):  # The second call finds the user's extraction and the common one.
        loaded = find(mixed, atlas=None).load()
        np.testing.assert_allclose(*loaded.cohort.correlation, atol=0.02)
    bands = list(loaded.cohort.samples["band"])
    assert bands == ["0.01 to 0.1 Hz", "0.01 to 0.1 Hz on arrival"]
    assert "differ in their band" in loaded.caveats[0]
    assert loaded.cohort.processing.low_pass == 0.1


def test_a_common_band_does_not_carry_over_to_an_analysis_of_other_people(mixed):
    find(mixed).load()
    cohort = find(mixed, atlas=None, participant_label="1").load().cohort
    assert (cohort.atlas.name, list(cohort.samples["band"])) == ("toy", ["unfiltered"])


def test_a_cut_off_of_zero_leaves_the_bands_as_they_are(mixed):
    cohort = find(mixed, high_pass=0, low_pass=0).load().cohort
    assert list(map(Band.parse, cohort.samples["band"])) == [Band(), Band(0.01, 0.1)]
    assert np.abs(np.subtract(*cohort.correlation)).max() > 0.05


def test_neither_a_model_nor_the_participant_level_looks_at_other_peoples_bands(mixed):
    assert mixed.extract()[0].processing.low_pass is None
    options = {"needs": ModelNeeds((), (PLAIN,)), "model": "any"}
    together = find(mixed, **options).load().cohort
    alone = find(mixed, participant_label="1", **options).load().cohort
    np.testing.assert_array_equal(together.correlation[:1], alone.correlation)


def test_a_models_censoring_does_not_depend_on_who_else_is_there(study):
    study.add(confounds=confounds_table(spikes=[40]))
    study.add_series("sub-02_task-rest")
    runs = study.extract(like=replace(PLAIN, fd_thresh=0.3))
    assert [run.usable_seconds for run in runs] == [238, 240]


@pytest.mark.parametrize("band", [Band(), Band(0.008), Band(None, 0.1), Band(1e-5, 0.25)])
def test_a_band_is_read_back_from_its_words(band):
    assert Band.parse(str(band)) == Band.parse(f"{band}, from 0.2 to 0.3 Hz") == band


def test_samples_say_how_each_visit_was_prepared(study):
    study.add()
    other = Study(shutil.copytree(study.home, study.home / "b", ignore=lambda *_: ["prep"]))
    other.add_series(table=series_table().assign(**{"left back": np.nan}))
    samples = find(study, dataset={"Oslo": other.root}).load().cohort.samples
    assert samples[["strategy", "dataset", "coverage"]].to_numpy().tolist() == [
        ["simple", "BIDS_DIR", 1],
        ["unknown", "Oslo", 0.75],
    ]


@pytest.mark.parametrize("first", ["participant", "group"])
def test_a_motion_limit_belongs_to_one_analysis_and_extracts_nothing_again(study, first):
    for number, motion in enumerate((0.1, 0.3, 0.6)):
        sidecar = {"RepetitionTime": 2.0, "MeanFramewiseDisplacement": motion}
        study.add_series(f"sub-{number}_task-rest", series_table(seed=number), sidecar=sidecar)
    if first == "group":
        assert len(load_cohort(study.root, study.out, atlas=study.atlas, max_mean_fd=0.2)) == 1
    else:
        assert main(study.arguments("--max-mean-fd", "0.2")) == 0
    before = written(study)
    assert len(load_cohort(study.root, study.out)) == 3
    loaded = find(study, atlas=None, max_mean_fd=0.5).load()
    assert list(loaded.cohort.persons) == ["sub-0", "sub-1"]
    assert "above --max-mean-fd 0.5" in loaded.exclusions["reason"].item()
    assert written(study) == before


def test_a_group_calls_time_limit_does_not_carry_over_either(study):
    for number, volumes in enumerate((70, 120)):
        study.add_series(f"sub-{number}_task-rest", series_table(volumes, number))
    assert len(find(study, min_time=200).load().cohort) == 1
    before = written(study)
    assert len(find(study, atlas=None).load().cohort) == 2
    assert len(find(study, atlas=None, min_time=150).load().cohort) == 1
    assert written(study) == before


@pytest.mark.parametrize("edit", ["9.56", "0.56"])
def test_an_edited_matrix_is_made_again(study, edit):
    study.add_series()
    expected = find(study).load().cohort.correlation
    (path,) = study.out.rglob("*pearson*.tsv")
    whole = path.read_text()
    cell = whole.splitlines()[1].split("\t")[2]
    path.write_text(whole.replace(cell, edit.ljust(len(cell), "0")))
    np.testing.assert_array_equal(find(study).load().cohort.correlation, expected)
    assert path.read_text() == whole


def test_the_cohort_holds_the_numbers_of_the_tables(study):
    add_packaged(study, "sub-1_task-rest", ["HO110"])
    cohort = find(study, atlas=None).load().cohort
    for ending, edges in (("correlation", cohort.correlation), ("variability", cohort.variability)):
        matrix = study.stored(f"{ending}_desc-denoised_relmat.tsv").set_index("Node").to_numpy()
        np.testing.assert_array_equal(edges[0], matrix[cohort.atlas.edges].astype("float32"))
