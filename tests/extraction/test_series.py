import json

import numpy as np
import pandas as pd
import pytest

from bids_idgcn.core.errors import DataError, UsageError
from bids_idgcn.core.records import Processing
from tests.studies import NAMES, Study, save_table, series_table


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


def test_giga_connectome_series_need_their_atlas(study):
    study.add_series(
        table=series_table().set_axis(range(4), axis=1),
        ending="seg-Mine_desc-denoiseScrubbing.5+gsr",
        sidecar={"SamplingFrequency": 0.5, "NumberOfVolumesDiscardedByMotionScrubbing": 3},
    )
    with pytest.raises(DataError, match="--atlas"):
        study.plan(atlas=None)
    (run,) = study.extract()
    assert (run.repetition_time, run.processing.global_signal_regression) == (2, True)
    assert "span gaps" in study.stored("quality.json")["Notes"][0]


@pytest.mark.parametrize("interpolated", [True, False])
def test_xcpd_outliers_are_censored_where_they_happened(study, interpolated):
    run, table = "sub-01_task-rest_run-1", series_table()
    table["left front"] = np.nan
    marks = pd.DataFrame({"framewise_displacement": np.isin(range(120), [30, 31]) * 1})
    for ending in ("space-X_seg-toy_stat-mean", "space-X_seg-Gordon_stat-mean"):
        study.add_series(
            run, table if interpolated else table.drop([30, 31]), ending=ending, sidecar={}
        )
    study.add_series(ending="space-X_seg-toy_stat-mean")  # all runs joined
    save_table(study.path(run, "outliers.tsv"), marks)
    save_table(study.path(run, "motion.tsv"), marks * 6)
    band = {"High-pass cutoff (Hz)": 0.01, "Low-pass cutoff (Hz)": 0.08}
    study.path(run, "space-X_desc-denoised_bold.json").write_text(
        json.dumps(
            {"RepetitionTime": 2, "NuisanceParameters": "36P", "SoftwareFilters": {"B": band}}
        )
    )
    table.loc[[30, 31]] = np.nan
    np.testing.assert_array_equal(study.series(), table)
    (result,) = study.extract()
    assert (result.processing, result.mean_fd) == (Processing(True, True, 0.01, 0.08), 0.1)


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


def test_a_volume_of_zeros_is_censored(study):
    table = series_table() + 1000
    table.loc[[0, 50]] = 0
    study.add_series(table=table)
    np.testing.assert_allclose(study.series(), table.replace(0, np.nan), atol=1e-3)
    assert study.stored("quality.json")["CensoredVolumes"] == 2


def test_numbered_series_of_two_atlases_are_not_pooled(study):
    numbered = series_table().set_axis(range(4), axis=1)
    study.add_series("sub-01_task-rest", numbered, ending="seg-Networks7")
    study.add_series("sub-02_task-rest", ending="seg-Named")
    assert len(study.plan().sources) == 2
    study.add_series("sub-03_task-rest", numbered, ending="seg-Networks17")
    with pytest.raises(DataError, match="name different atlases"):
        study.plan()


@pytest.mark.parametrize(
    ("endings", "parameters", "shown"),
    [
        (["seg-toy"] * 2, ["24P", "acompcor"], "1 with 24P, 1 with acompcor"),
        (["seg-toy_desc-denoiseA", "seg-toy_desc-denoiseB"], [None] * 2, "1 with denoiseB"),
    ],
)
def test_series_that_were_denoised_unalike_are_pointed_out(
    study, caplog, endings, parameters, shown
):
    for number, (ending, name) in enumerate(zip(endings, parameters, strict=True)):
        sidecar = {"RepetitionTime": 2, "NuisanceParameters": name}
        study.add_series(f"sub-{number}_task-rest", ending=ending, sidecar=sidecar)
    study.extract()
    assert shown in caplog.text
