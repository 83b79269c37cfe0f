import csv
import re

import numpy as np
import pandas as pd
import pytest

from bids_idgcn.connectivity.denoising import without_spikes
from bids_idgcn.core.errors import DataError, UsageError
from bids_idgcn.core.records import Processing
from tests.studies import LABELS, NAMES, Study, save, series_table


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


@pytest.mark.parametrize(
    "header", [list(NAMES.values()), [name.upper() for name in NAMES.values()], list(NAMES)]
)
def test_columns_are_matched_by_name_or_value_and_left_alone(study, header):
    study.add_series(table=series_table().set_axis(header, axis=1).iloc[:, ::-1])
    np.testing.assert_array_equal(study.series(), series_table())
    assert study.series(low_pass=0.05).std() < 0.7


def test_a_constant_column_is_an_uncovered_region(study):
    study.add_series(table=series_table().assign(**{"left back": 0}))
    (run,) = study.extract()
    correlation, variability = study.last_plan.derivatives.read_edges(run)
    assert np.isnan(correlation).tolist() == np.isnan(variability).tolist() == [1, 1, 1, 0, 0, 0]
    np.testing.assert_allclose(
        correlation[3:], series_table().corr().to_numpy()[[1, 1, 2], [2, 3, 3]], atol=1e-6
    )


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda table: table * 0, "constant"),
        (lambda table: table * np.nan, "NaN"),
        (lambda table: table.mask(table == table.iloc[5, 1]), "'left front' is NaN"),
        (lambda table: table.iloc[:, 1:], "lacks 'left back'"),
        (lambda table: table.astype(str).replace(r"\.", ",", regex=True), "row 1, column 1"),
        (lambda table: table[:0], "no rows"),
    ],
)
def test_bad_series_name_the_file_and_the_cause(study, edit, cause):
    path = study.add_series(table=edit(series_table()))
    failure = study.failure()
    assert str(path) in failure
    assert cause in failure


def test_a_table_saved_on_windows_reads_the_same(study):
    path = study.add_series()
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\t\r\n") + b"\t\t\r\n")
    np.testing.assert_array_equal(study.series(), series_table())


def test_series_are_never_regressed(study):
    study.add_series()
    with pytest.raises(UsageError, match="denoised twice"):
        study.plan(denoise_strategy="simple+gsr")


@pytest.mark.parametrize(
    ("volumes", "regions", "size"),
    [
        ([40], range(4), 200),
        ([0, 41, 119], range(4), -15),
        ([40], [2], 200),
        (range(20), range(3), 1e6),
    ],
)
def test_a_spike_is_censored_and_moves_no_correlation(study, volumes, regions, size):
    table = series_table()
    table.iloc[list(volumes), list(regions)] += size
    study.add_series(table=table)
    assert np.flatnonzero(np.isnan(study.series()[:, 0])).tolist() == list(volumes)
    assert study.stored("quality.json")["CensoredVolumes"] == len(volumes)
    matrix = study.stored("pearsoncorrelation_desc-denoised_relmat.tsv").iloc[:, 1:]
    np.testing.assert_allclose(matrix, series_table().drop(volumes).corr(), atol=1e-6)


def test_no_volume_of_abide_is_taken_for_a_spike(real_data):
    runs = 0
    for path in (real_data / "abide").glob("series*/*.npz"):
        for series in (array for array in np.load(path).values() if array.ndim == 2):
            assert not np.isnan(without_spikes(series.astype("float32"))).any()
            runs += 1
    assert runs == 867 + 867 + 338


def test_a_volume_of_zeros_is_censored(study):
    table = series_table() + 1000
    table.loc[[0, 50]] = 0
    study.add_series(table=table)
    np.testing.assert_allclose(study.series(), table.replace(0, np.nan), atol=1e-3)
    assert study.stored("quality.json")["CensoredVolumes"] == 2


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("other", ["Networks17", "Networks72", "Other"])
def test_numbered_series_need_the_atlas_that_they_name(study, first, other):
    image = np.searchsorted(list(NAMES), LABELS).astype("int16") + 1
    study.add_series(
        table=series_table().set_axis(range(first, first + 4), axis=1), ending="seg-Networks7"
    )
    with pytest.raises(DataError, match="only numbered") as refusal:
        study.plan(atlas=save(study.home / f"atlas-{other}_dseg.nii.gz", image))
    (advised,) = re.findall(r"named (\S+)", str(refusal.value))
    for name in (advised, "Networks_7_order_2mm.nii.gz"):
        atlas = save(study.home / name, image)
        np.testing.assert_array_equal(study.series(atlas=atlas), series_table())


def test_series_that_name_their_regions_may_call_their_atlas_anything(study):
    study.add_series("sub-01_task-rest", ending="seg-Mine")
    study.add_series("sub-02_task-rest", series_table(seed=1).set_axis(list(NAMES), axis=1))
    assert [run.exclusion for run in study.extract()] == [None, None]


@pytest.mark.parametrize(
    "form",
    [
        lambda matrix: matrix,
        lambda matrix: matrix.round(2) * 7,
        lambda matrix: matrix.mask(np.eye(4, dtype=bool), np.inf),
        lambda matrix: matrix * np.tri(4),
    ],
)
def test_a_matrix_saved_as_series_is_refused(study, form):
    study.add_series(table=form(series_table().corr()))
    assert "connectivity matrix" in study.failure(min_time=0)


def test_as_many_volumes_as_regions_are_still_series(study):
    study.add_series(table=series_table(4) + 1000)
    (run,) = study.extract()
    assert not run.failed


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONE])
def test_names_that_are_the_same_in_the_header_and_the_table_match(study, quoting):
    names = ["Area\u00a04a", "mm² ﬁeld", 'the "front"', "Heschl’s  gyrus"]
    written = {"sep": "\t", "index": False, "quoting": quoting}
    written |= {"quotechar": "|"} if quoting == csv.QUOTE_NONE else {}
    pd.DataFrame({"index": list(NAMES), "name": names}).to_csv(
        study.home / "atlas-toy_dseg.tsv", **written
    )
    series_table().set_axis(names, axis=1).iloc[:, ::-1].to_csv(study.add_series(), **written)
    np.testing.assert_array_equal(study.series(), series_table())


def test_columns_of_another_atlas_are_read_once_it_is_given(study):
    study.add_series()
    with pytest.raises(DataError, match="with --atlas: its label image, or a table"):
        study.plan(atlas=())
    np.testing.assert_array_equal(
        study.series(atlas=study.home / "atlas-toy_dseg.tsv"), series_table()
    )


def test_the_option_gives_the_repetition_time_only_where_no_file_does(study):
    study.add_series("sub-01_task-rest", sidecar={})
    assert "Pass --repetition-time" in study.failure()
    study.add_series("sub-02_task-rest", series_table(seed=1))
    runs = study.extract(repetition_time=1.5, overwrite=True)
    assert [run.repetition_time for run in runs] == [1.5, 2.0]


def test_series_of_a_packaged_atlas_need_no_option(study):
    values = np.random.default_rng(0).normal(size=(120, 200)).round(2)
    study.add_series(table=pd.DataFrame(values, columns=range(1, 201)), ending="atlas-CC200")
    np.testing.assert_array_equal(study.series(atlas=()), values)


def test_volumes_that_were_cut_out_in_unknown_number_are_noted(study):
    study.add_series(sidecar={"RepetitionTime": 2, "VolumesRemoved": True})
    study.extract()
    assert "span gaps" in study.stored("quality.json")["Notes"][0]


def test_sidecars_can_name_the_pipeline_and_its_strategy(study):
    study.add_series("sub-01_task-rest")
    named = {"RepetitionTime": 2, "Pipeline": "DPARSF", "DenoisingStrategy": "withGlobal"}
    study.add_series("sub-02_task-rest", sidecar=named)
    silent, told = (source.history for source in study.plan().sources)
    assert (silent.pipeline, silent.strategy) == ("unknown", "unknown")
    assert (told.pipeline, told.strategy) == ("DPARSF", "withGlobal")
    assert told.processing == Processing(None, None)
