"""Trees with the names and contents that XCP-D writes."""

import json

import numpy as np
import pandas as pd
import pytest

from bids_idgcn.core.errors import DataError, UsageError
from bids_idgcn.core.records import Processing
from tests.studies import LABELS, MOTION, NAMES, advised_filter, save, save_table, series_table

VOLUMES = 300
EXPANSIONS = ("", "_derivative1", "_power2", "_derivative1_power2")
P24 = [name + ending for name in MOTION for ending in EXPANSIONS]
P36 = P24 + [
    name + ending for name in ("csf", "white_matter", "global_signal") for ending in EXPANSIONS
]
BAND = {"High-pass cutoff (Hz)": 0.01, "Low-pass cutoff (Hz)": 0.08, "Filter order": 2}
CIFTI = "space-fsLR_atlas-{}"
NIFTI = "space-MNI152NLin2009cAsym_seg-{}"


def add_run(
    study,
    run="sub-01_task-rest",
    table=None,
    *,
    variant=CIFTI,
    atlas="4S156Parcels",
    design=P36,
    motion=None,
    outliers=(),
    sidecar=None,
):
    ending = "".join(f"_{part}" for part in run.split("_") if part.startswith("hash-"))
    table = series_table(VOLUMES) if table is None else table
    series = f"{variant.format(atlas)}_stat-mean"
    study.add_series(
        run, table.add_suffix(ending), ending=series, sidecar={"SamplingFrequency": "TR"}
    )
    tables = {
        "design": dict.fromkeys(design, 0.5),
        "motion": motion or {"framewise_displacement": 0.1},
        "outliers": {"framewise_displacement": np.isin(range(VOLUMES), outliers) * 1},
    }
    for suffix, columns in tables.items():
        if columns:
            frame = pd.DataFrame(columns, index=range(VOLUMES)).add_suffix(ending)
            save_table(study.path(run, f"{suffix}.tsv"), frame)
    grid = "den-91k" if variant == CIFTI else "res-2"
    described = {"RepetitionTime": 2, "SoftwareFilters": {"Bandpass filter": BAND}}
    study.path(run, f"{variant.partition('_')[0]}_{grid}_desc-denoised_bold.json").write_text(
        json.dumps(described | (sidecar or {}))
    )


def add_table(path, names=NAMES):
    table = {"index": list(names), "label": list(names.values()), "network_label": "Vis"}
    return save_table(path, pd.DataFrame(table))


def add_cifti_atlas(study, name="4S156Parcels", names=NAMES):
    stem = study.root / f"sourcedata/atlases/tpl-fsLR/tpl-fsLR_atlas-{name}_den-91k_dseg"
    add_table(stem.with_suffix(".tsv"), names)
    stem.with_suffix(".dlabel.nii").write_bytes(b"nibabel cannot load some of these")


def test_cifti_series_are_read_by_the_table_that_comes_with_them(study):
    add_run(study)
    add_cifti_atlas(study)
    np.testing.assert_array_equal(study.series(atlas=()), series_table(VOLUMES))
    matrix = study.stored("atlas-4S156Parcels_stat-pearsoncorrelation_desc-denoised_relmat.tsv")
    assert list(matrix.columns[1:]) == list(NAMES.values())


@pytest.mark.parametrize(
    ("image", "table"),
    [
        (
            "atlases/atlas-Tian/atlas-Tian_space-MNI152NLin2009cAsym_dseg.nii.gz",
            "atlases/atlas-Tian/atlas-Tian_dseg.tsv",
        ),
        (
            "sourcedata/atlases/tpl-MNI152NLin2009cAsym/tpl-MNI152NLin2009cAsym_atlas-Tian_res-2_dseg.nii.gz",
            "sourcedata/atlases/tpl-MNI152NLin2009cAsym/tpl-MNI152NLin2009cAsym_atlas-Tian_res-2_dseg.tsv",
        ),
    ],
)
@pytest.mark.parametrize("lost", [False, True])
def test_each_versions_atlas_is_found_even_with_a_parcel_lost(study, image, table, lost):
    series = series_table(VOLUMES)
    add_run(
        study,
        table=series.assign(**{"left front": np.nan}) if lost else series,
        variant=NIFTI,
        atlas="Tian",
    )
    save(study.root / image, np.where(lost & (LABELS == 7), 0, LABELS).astype("int16"))
    add_table(study.root / table)
    expected = series.drop(columns="left front") if lost else series
    np.testing.assert_array_equal(study.series(atlas=()), expected)
    assert list(study.stored("timeseries.tsv").columns) == list(expected.columns)


def test_a_column_with_signal_is_never_dropped(study):
    add_run(
        study, variant=NIFTI, atlas="toy", table=series_table(VOLUMES).assign(extra=range(VOLUMES))
    )
    assert "it has 'extra'" in study.failure()


def test_of_several_atlases_the_smallest_whole_brain_one_is_the_default(study):
    for name, size in {"Tian": 50, "4S156Parcels": 156, "Gordon": 333}.items():
        names = {label: f"{name} {label}" for label in range(1, size + 1)}
        values = np.random.default_rng(size).normal(size=(VOLUMES, size)).round(2)
        add_run(study, table=pd.DataFrame(values, columns=list(names.values())), atlas=name)
        add_cifti_atlas(study, name, names)
    for options, chosen in [
        ({"atlas": ()}, "4s156parcels"),
        ({"atlas": ("Tian",)}, "tian"),
        ({"atlas": (), "bids_filter_file": study.filter_file(atlas="Gordon")}, "gordon"),
    ]:
        assert [source.file.atlas for source in study.plan(**options).sources] == [chosen]


def test_the_design_tells_what_was_regressed_out(study):
    components = [f"{tissue}_comp_cor_0{n}" for tissue in "cw" for n in range(5)]
    designs = [P36, P24, [*P24[:12], *components, "cosine00", "outlier_0"]]
    for number, design in enumerate(designs):
        add_run(study, f"sub-{number}_task-rest", atlas="toy", design=design)
    histories = [source.history for source in study.plan().sources]
    assert [(h.strategy, h.regressors, h.processing) for h in histories] == [
        ("36P", 36, Processing(True, True, 0.01, 0.08)),
        ("24P", 24, Processing(True, False, 0.01, 0.08)),
        ("12P+comp_cor", 22, Processing(True, False, 0.01, 0.08)),
    ]
    assert {history.pipeline for history in histories} == {"XCP-D"}


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ("acompcor_gsr", (True, True)),
        ("aroma", (True, False)),
        ("none", (False, False)),
        ("my_no_global_36P", (True, None)),
        ({"name": "own", "confounds": {"preproc": {"columns": ["global_signal"]}}}, (True, True)),
    ],
)
def test_older_versions_name_their_strategy(study, parameters, expected):
    add_run(study, atlas="toy", design=[], sidecar={"NuisanceParameters": parameters})
    assert study.plan().sources[0].history.processing == Processing(*expected, 0.01, 0.08)


def test_the_multiverse_layout_is_read_and_its_versions_told_apart(study):
    add_run(study, "sub-01_hash-0a1b2c3d_task-rest", atlas="toy", outliers=[7])
    assert np.flatnonzero(np.isnan(study.series()[:, 0])).tolist() == [7]
    add_run(study, "sub-01_hash-9f8e7d6c_task-rest", atlas="toy", design=P24)
    with pytest.raises(UsageError, match="hash-0a1b2c3d, hash-9f8e7d6c") as refusal:
        study.plan()
    (source,) = study.plan(bids_filter_file=advised_filter(study, refusal.value)).sources
    assert source.history.strategy == "24P"


def test_the_filtered_displacement_is_the_one_that_counts(study):
    motion = {"framewise_displacement": 0.6, "framewise_displacement_filtered": 0.125}
    add_run(study, atlas="toy", motion=motion)
    (run,) = study.extract(fd_thresh=0.3)
    assert (run.mean_fd, run.usable_seconds) == (0.125, 2 * VOLUMES)


@pytest.mark.parametrize(
    ("filters", "band"),
    [
        ({"High-pass filter": {"cutoff (Hz)": 0.02, "Filter order": 2}}, (0.02, None)),
        ({"Low-pass filter": {"cutoff (Hz)": 0.09, "Filter order": 2}}, (None, 0.09)),
        (None, (None, None)),
    ],
)
def test_a_filter_on_one_side_is_recorded(study, filters, band):
    add_run(study, atlas="toy", sidecar={"SoftwareFilters": filters})
    assert study.plan().sources[0].history.processing == Processing(True, True, *band)


@pytest.mark.parametrize("interpolated", [True, False])
def test_outliers_are_censored_where_they_happened(study, interpolated):
    run, table = "sub-01_task-rest_run-1", series_table(VOLUMES)
    table["left front"] = np.nan
    for atlas in ("toy", "Gordon"):
        written = table if interpolated else table.drop([30, 31])
        add_run(study, run, written, atlas=atlas, outliers=[30, 31])
    add_run(study, atlas="toy")  # all runs joined
    table.loc[[30, 31]] = np.nan
    np.testing.assert_array_equal(study.series(), table)


def test_series_without_their_atlas_are_told_to_give_it(study):
    add_run(study)
    with pytest.raises(DataError, match="--atlas"):
        study.plan(atlas=())
