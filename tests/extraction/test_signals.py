"""Images and confounds, against nilearn and against the ways in which peer tools go wrong."""

import gzip
import json
import os
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nilearn.glm.first_level import make_first_level_design_matrix
from nilearn.interfaces.fmriprep import load_confounds_strategy
from nilearn.maskers import NiftiLabelsMasker

from bids_idgcn.connectivity.denoising import cosine_drifts
from bids_idgcn.connectivity.recipe import STRATEGIES, ExtractionRecipe
from bids_idgcn.core.errors import UsageError
from bids_idgcn.extraction.atlas import load_atlas
from bids_idgcn.extraction.signals import read_signals
from tests.studies import (
    AFFINE,
    LABELS,
    NAMES,
    SPACE,
    Study,
    bold_data,
    confounds_table,
    fmriprep_confounds,
    save,
)


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def nilearn_series(study, image, strategy, **band):
    name, _, gsr = strategy.partition("+")
    options = {"global_signal": "basic"} if gsr else {}
    if name.startswith("scrubbing"):
        options |= {"fd_threshold": float(f"0.{name[-1]}"), "std_dvars_threshold": np.inf}
    preset = {"simple": "simple", "none": "simple", "acompcor50": "compcor"}.get(name, "scrubbing")
    confounds, kept = load_confounds_strategy(str(image), preset, **options)
    confounds = None if name == "none" else confounds
    masker = NiftiLabelsMasker(study.atlas, t_r=2.0, standardize=None, reports=False, **band)
    return masker.fit_transform(image, confounds=confounds, sample_mask=kept)


def agreement(ours, theirs):
    ours = ours[~np.isnan(ours).all(axis=1)]
    return min(np.corrcoef(a, b)[0, 1] for a, b in zip(ours.T, theirs.T, strict=True))


def add_with_confounds(study, version, dtype="float32"):
    """A run with the confounds of an fMRIPrep version, or without real data with generated ones."""
    sidecar = study.path("sub-01_task-rest", "desc-confounds_timeseries.json")
    if folder := os.environ.get("BIDS_IDGCN_TEST_DATA"):
        (real,) = Path(folder, "fmriprep-confounds").glob(f"fmriprep-{version}*/*.tsv")
        table, described = pd.read_csv(real, sep="\t"), real.with_suffix(".json").read_text()
    else:
        table, components = fmriprep_confounds(seed=int(float(version) * 10))
        described = json.dumps(components)
    image = study.add(data=bold_data(len(table)), confounds=table, dtype=dtype)
    sidecar.write_text(described)
    return image


@pytest.mark.filterwarnings("ignore:Numerical issues")
@pytest.mark.parametrize("dtype", ["float32", "int16"])
@pytest.mark.parametrize("version", ["23.1", "23.2", "24.1"])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_series_agree_with_nilearn(study, strategy, version, dtype):
    image = add_with_confounds(study, version, dtype)
    ours = study.series(denoise_strategy=strategy, min_time=0)
    assert agreement(ours, nilearn_series(study, image, strategy)) > 0.9999


@pytest.mark.parametrize("strategy", ["none", "simple", "simple+gsr"])
def test_filtered_series_agree_with_nilearn(study, strategy):
    image = add_with_confounds(study, "23.2")
    band = {"high_pass": 0.01, "low_pass": 0.1}
    ours = study.series(denoise_strategy=strategy, **band)
    assert agreement(ours, nilearn_series(study, image, strategy, **band)) > 0.9999


@pytest.mark.parametrize("ending", ["", "_hash-1a2b3c4d"])
def test_acompcor50_stops_at_half_of_the_variance(study, ending):
    table, sidecar = fmriprep_confounds(components=150, explained=0.0065)
    study.add(data=bold_data(200), confounds=table.add_suffix(ending))
    described = {name + ending: entry for name, entry in sidecar.items()}
    study.path("sub-01_task-rest", "desc-confounds_timeseries.json").write_text(
        json.dumps(described)
    )
    study.series(denoise_strategy="acompcor50")
    regressors = study.stored("timeseries.json")["ConfoundRegressors"]
    assert [name for name in regressors if "comp_cor" in name] == [
        f"a_comp_cor_{number:02}" for number in range(77)
    ]


def test_confounds_without_compcor_serve_another_strategy(study):
    study.add()
    assert "Choose another --denoise-strategy" in study.failure(denoise_strategy="acompcor50")
    assert study.series(denoise_strategy="simple").shape == (120, 4)


def test_each_remedy_for_an_image_that_lacks_something_works(study):
    study.add(confounds=False, header_tr=1, sidecar={})
    options = {}
    for advice, remedy in [
        ("--repetition-time SECONDS", {"repetition_time": 2.0}),
        ("--denoise-strategy none", {"denoise_strategy": "none", "fd_thresh": 0.5}),
        ("--fd-thresh 0", {"fd_thresh": 0.0}),
    ]:
        assert advice in study.failure(overwrite=True, **options)
        options |= remedy
    assert study.series(**options).shape == (120, 4)


def test_scrubbing_drops_nothing_below_its_limit(study):
    study.add(confounds=confounds_table().assign(framewise_displacement=0.49, std_dvars=9))
    assert np.isfinite(study.series(denoise_strategy="scrubbing.5")).all()


def test_short_stretches_between_censored_volumes_go_too(study):
    study.add(confounds=confounds_table(spikes=[4, 30, 35, 41, 114]))
    censored = np.flatnonzero(np.isnan(study.series(fd_thresh=0.5)[:, 0]))
    assert censored.tolist() == [*range(5), *range(30, 36), 41, 114]


@pytest.mark.parametrize(("volumes", "seconds"), [(120, 2.0), (128, 2.0), (405, 0.72), (20, 2.0)])
def test_cosines_are_those_of_nilearns_design(volumes, seconds):
    design = make_first_level_design_matrix(np.arange(volumes) * seconds, high_pass=1 / 128)
    np.testing.assert_allclose(cosine_drifts(volumes, seconds), design.iloc[:, :-1], atol=1e-12)


@pytest.mark.parametrize("dtype", ["float32", "int16", ">f8"])
def test_without_denoising_series_are_parcel_means(study, dtype):
    image = study.add(confounds=False, dtype=dtype)
    data = nib.load(image).get_fdata()
    expected = np.column_stack([data[label == LABELS].mean(axis=0) for label in NAMES])
    np.testing.assert_allclose(study.series(denoise_strategy="none"), expected, rtol=1e-6)
    assert list(study.stored("timeseries.tsv").columns) == list(NAMES.values())
    matrix = study.stored("pearsoncorrelation_desc-none_relmat.tsv").set_index("Node")
    np.testing.assert_allclose(matrix, np.corrcoef(expected.T), atol=1e-6)


def test_overlapping_atlases_read_together_give_what_each_gives_alone(study):
    data = bold_data()
    data[0, 0], data[5, 5, 1, 60] = 7, np.nan
    study.add(data=data)
    slices = np.zeros_like(LABELS)
    slices[2:] = [0, 5, 5, 9]
    atlases = [load_atlas(study.atlas), load_atlas(save(study.home / "slices.nii.gz", slices))]
    (source,), recipe = study.plan().sources, ExtractionRecipe()
    together = read_signals(source, recipe, atlases)
    for atlas, signals in zip(atlases, together, strict=True):
        (alone,) = read_signals(source, recipe, [atlas])
        np.testing.assert_allclose(signals.series, alone.series, rtol=1e-12)
        np.testing.assert_array_equal(signals.parcels.coverage, alone.parcels.coverage)
    np.testing.assert_allclose(together[1].series[:, 1], data[slices == 9].mean(axis=0), 1e-6)


def test_parcel_outside_the_mask_keeps_its_column(study):
    study.add()
    whole = study.series()
    mask = study.path("sub-01_task-rest", f"space-{SPACE}_desc-brain_mask.nii.gz")
    save(mask, (LABELS != 7).astype("uint8"))
    masked = study.series()
    assert np.isnan(masked[:, 1]).all()
    np.testing.assert_allclose(masked[:, [0, 2, 3]], whole[:, [0, 2, 3]], atol=1e-5)


def test_coverage_counts_what_lies_outside_the_field_of_view(study):
    study.add(data=bold_data()[:5])
    assert np.isnan(study.series()[:, 2:]).all()
    assert study.stored("bold.tsv").iloc[0].tolist() == [1, 1, 0.25, 0.25]


@pytest.mark.parametrize(
    ("value", "volumes"), [(0, slice(None)), (np.nan, slice(None)), (np.nan, 60), (np.inf, 9)]
)
def test_half_a_parcel_gives_the_mean_of_its_valid_voxels(study, value, volumes):
    data = bold_data()
    data[:2, :4, :, volumes] = value
    study.add(data=data)
    series = study.series(denoise_strategy="none")
    np.testing.assert_allclose(series[:, 0], data[2:4, :4].mean(axis=(0, 1, 2), dtype=float), 1e-6)
    assert study.stored("bold.tsv")["left back"].item() == 0.5


def test_one_voxel_of_a_parcel_is_not_enough(study):
    data = bold_data()
    voxel = data[0, 0, 0].copy()
    data[LABELS == 3] = 0
    data[0, 0, 0] = voxel
    study.add(data=data)
    assert np.isnan(study.series()[:, 0]).all()
    assert np.isfinite(study.series(min_coverage=0.0)[:, 0]).all()


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.permutations(range(3)), st.lists(st.sampled_from([1, -1]), min_size=3, max_size=3))
def test_orientation_does_not_change_the_series(tmp_path_factory, axes, flips):
    study = Study(tmp_path_factory.mktemp("orientation"))
    midway = AFFINE + np.outer([2, 2, 0, 0], [0, 0, 0, 1])  # every voxel lies on a tie
    study.add(affine=midway)
    expected = study.series()
    turned = nib.Nifti1Image(bold_data(), midway).as_reoriented(np.column_stack([axes, flips]))
    study.add(data=np.asarray(turned.dataobj), affine=turned.affine)
    np.testing.assert_allclose(study.series(), expected, atol=1e-5)


@pytest.mark.parametrize("header_tr", [0, 1, 2000])
def test_the_sidecar_wins_and_a_doubtful_header_alone_fails(study, header_tr):
    study.add(header_tr=header_tr)
    assert study.extract()[0].repetition_time == 2
    study.add(header_tr=header_tr, sidecar={})
    assert "RepetitionTime" in study.failure()


def test_a_plausible_header_is_enough(study):
    study.add(header_tr=2.2, sidecar={})
    assert study.extract()[0].repetition_time == 2.2


@pytest.mark.parametrize("band", [{}, {"high_pass": 0.01, "low_pass": 0.1}])
@pytest.mark.parametrize("spikes", [[80], [0, 1], [198, 199], [50, 149]])
def test_spikes_in_censored_volumes_have_no_effect(study, spikes, band):
    data, results = bold_data(200), []
    for _ in range(2):
        study.add(data=data, confounds=confounds_table(200, spikes=spikes))
        series = study.series(fd_thresh=0.5, **band)
        results.append(
            [
                series,
                study.last_plan.derivatives.read_edges(study.extract(fd_thresh=0.5, **band)[0]),
            ]
        )
        data[..., spikes] += 5000
    assert np.flatnonzero(np.isnan(series[:, 0])).tolist() == spikes
    for clean, spiked in zip(*results, strict=True):
        np.testing.assert_array_equal(clean, spiked)


@pytest.mark.parametrize("band", [{}, {"high_pass": 0.01, "low_pass": 0.1}])
def test_a_spike_without_motion_is_censored_before_denoising(study, band):
    data = bold_data(200)
    study.add(data=data, confounds=confounds_table(200, spikes=[80]))
    expected = study.series(fd_thresh=0.5, **band)
    data[..., 80] += 1500
    study.add(data=data, confounds=confounds_table(200))
    np.testing.assert_array_equal(study.series(**band), expected)


def test_dummy_scans_come_from_the_confounds_or_the_option(study):
    table = confounds_table()
    table[["non_steady_state_outlier00", "non_steady_state_outlier01"]] = np.eye(120, 2)
    study.add(confounds=table)
    assert len(study.series()) == 118
    assert len(study.series(dummy_scans=5)) == 115


def test_low_pass_above_nyquist_is_skipped_and_recorded(study):
    study.add()
    filtered = study.series(low_pass=0.3)
    assert "Nyquist" in study.stored("quality.json")["Notes"][0]
    np.testing.assert_array_equal(filtered, study.series())


def test_too_few_degrees_of_freedom_exclude_the_run(study):
    study.add(data=bold_data(90))
    assert study.extract()[0].exclusion is None
    (run,) = study.extract(high_pass=0.01, low_pass=0.08)
    assert "degrees of freedom" in run.exclusion
    assert not run.failed


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"min_time": 300.0}, "--min-time"),
        ({"dummy_scans": 500}, "--min-time"),
        ({"fd_thresh": 0.001}, "120 of 120 volumes censored"),
    ],
)
def test_poor_runs_are_excluded_with_a_reason(study, options, reason):
    study.add()
    (run,) = study.extract(**options)
    assert reason in run.exclusion
    assert not run.failed
    assert not list(study.out.rglob("*relmat*"))


def test_high_pass_is_applied_without_cosine_columns(study):
    study.add()
    expected = study.series()
    study.add(data=bold_data() + 300 * np.cos(np.pi * (np.arange(120) + 0.5) / 120))
    np.testing.assert_allclose(study.series(), expected, atol=1e-3)


def test_abides_denoised_images_need_no_confounds_or_mask(study):
    sidecar = {"RepetitionTime": 2.5, "NuisanceRegression": True, "GlobalSignalRegression": False}
    data = bold_data(78) - 1000
    study.add(data=data, confounds=False, sidecar=sidecar)
    np.testing.assert_allclose(study.series()[:, 0], data[LABELS == 3].mean(axis=0), atol=1e-4)
    assert study.last_plan.label == "denoised"


def test_aroma_is_refused_by_name(study):
    study.add()
    with pytest.raises(UsageError, match="ICA-AROMA"):
        study.plan(denoise_strategy="icaaroma")


def test_confounds_of_the_wrong_length_fail(study):
    study.add(confounds=confounds_table(115))
    assert "desc-confounds_timeseries.tsv has 115 rows, but its run has 120" in study.failure()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (bold_data()[..., 0], "expected a 4D image"),
        (bold_data() * np.nan, "constant, NaN"),
        (bold_data() * 0 + 7, "constant, NaN"),
    ],
)
def test_bad_images_name_the_file_and_the_cause(study, data, cause):
    image = study.add(data=data)
    failure = study.failure()
    assert cause in failure
    assert str(image) in failure


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2],
        lambda content: content[:-8] + b"\0\0\0\0" + content[-4:],
        lambda content: gzip.compress(gzip.decompress(content)[:-100]),
        lambda content: b"",
    ],
)
def test_damaged_images_name_the_file_and_the_cause(study, damage):
    image = study.add()
    image.write_bytes(damage(image.read_bytes()))
    assert f"{image}: the image is truncated, damaged" in study.failure()


@pytest.mark.parametrize("shape", [(2000, 8, 8, 9), (900, 900, 900, 9), (8, 8, 4, 60_000)])
def test_oversized_images_are_refused_from_their_header(study, shape):
    header = nib.Nifti2Header()
    header.set_data_shape(shape)
    header.set_sform(AFFINE, 4)
    study.add().write_bytes(gzip.compress(header.binaryblock + bytes(4)))
    assert "limit" in study.failure()


@pytest.mark.parametrize(("value", "dtype"), [(0, "float32"), (np.nan, "float32"), (0, "int16")])
def test_empty_volumes_are_censored(study, value, dtype):
    data, empty = bold_data(), [0, 60, 118, 119]
    study.add(data=data)
    expected = study.series(denoise_strategy="none")
    data[..., empty], expected[empty] = value, np.nan
    study.add(data=data, dtype=dtype)
    np.testing.assert_allclose(study.series(denoise_strategy="none"), expected, atol=0.05)
    assert study.stored("quality.json")["CensoredVolumes"] == 4
