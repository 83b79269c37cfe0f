"""Trees with the names and contents that C-PAC writes."""

import json

import numpy as np
import pytest

from bids_idgcn.core.errors import UsageError
from bids_idgcn.core.records import Processing
from tests.studies import LABELS, NAMES, advised_filter, bold_data, save, series_table

RUN = "sub-01_ses-1_task-rest_run-1"
TEMPLATE = "space-MNI152NLin6ASym"


def provenance(fork):
    steps = [["bold:func_ingress", "desc-preproc_bold:func_reorient"]]
    if fork:
        steps += [
            [f"regressors:nuisance_regressors_generation_T1w_{fork}"],
            "desc-preproc_bold:nuisance_regression",
        ]
    return {"CpacProvenance": [*steps, "space-template_desc-preproc_bold:transform_timeseries"]}


def add_image(study, ending, sidecar, header_tr=2.0, folder="sub-01/ses-1"):
    stem = study.root / f"output/pipeline_cpac-default-pipeline/{folder}/func/{RUN}_{ending}"
    save(stem.with_suffix(".nii.gz"), bold_data(200), header_tr=header_tr)
    stem.with_suffix(".json").write_text(json.dumps(sidecar))
    return stem.parent


def add_fork(study, fork="default", header_tr=2.0, **more):
    ending = f"{TEMPLATE}_reg-{fork}_desc-preproc_bold"
    return add_image(study, ending, provenance(fork) | more, header_tr)


def test_forks_must_be_chosen_and_are_not_denoised_again(study):
    for fork in ("default", "defaultNoGSR"):
        add_fork(study, fork)
    with pytest.raises(UsageError, match="reg-default, reg-defaultNoGSR") as refusal:
        study.plan()
    chosen = advised_filter(study, refusal.value)
    assert study.series(bids_filter_file=chosen).mean() == pytest.approx(1000, abs=5)
    (run,) = study.extract(level="group", atlas=())
    assert "reg-default_" in f"{run.name}_"
    assert run.processing.global_signal_regression is True
    with pytest.raises(UsageError, match="denoised twice"):
        study.plan(bids_filter_file=chosen, denoise_strategy="simple")


@pytest.mark.parametrize("header_tr", [0, 1])
def test_the_native_image_gives_the_repetition_time(study, header_tr):
    folder = add_fork(study, header_tr=header_tr)
    save(folder / f"{RUN}_desc-mean_bold.nii.gz", LABELS)
    assert "--repetition-time" in study.failure()
    add_image(study, "reg-default_desc-preproc_bold", provenance("default"), header_tr=1.5)
    assert study.extract()[0].repetition_time == 1.5


@pytest.mark.parametrize(
    "sidecar", ["task-rest_bold.json", "sub-01/func/sub-01_task-rest_run-1_bold.json"]
)
@pytest.mark.parametrize("given", ["raw", "raw/derivatives/cpac"])
def test_the_raw_dataset_gives_the_repetition_time(study, sidecar, given):
    (study.home / "raw/sub-01/func").mkdir(parents=True)
    (study.home / "raw" / sidecar).write_text('{"RepetitionTime": 0.8}')
    study.root = study.home / "raw/derivatives/cpac"
    add_fork(study, header_tr=1)
    study.root = study.home / given
    assert study.extract()[0].repetition_time == 0.8


def test_the_default_band_pass_is_recorded(study):
    folder = add_fork(study, header_tr=1.5)
    np.savetxt(folder / f"{RUN}_desc-FDPower_motion.1D", [0, *[0.25] * 199])
    (run,) = study.extract()
    assert run.mean_fd == 0.25
    assert study.stored("quality.json")["DegreesOfFreedom"] == 53
    history = study.plan().sources[0].history
    assert history.processing == Processing(True, True, 0.01, 0.1)
    assert (history.pipeline, history.strategy) == ("C-PAC", "default")


@pytest.mark.parametrize(
    ("fork", "entry", "expected"),
    [
        ("default", {"Name": "default"}, Processing(True, False)),
        (
            "Regressor1",
            {
                "Name": "Regressor-1",
                "GlobalSignal": {"summary": "Mean"},
                "Bandpass": {"bottom_frequency": 0.009, "top_frequency": 0.08},
            },
            Processing(True, True, 0.009, 0.08),
        ),
        ("myGSR", {"Name": "another"}, Processing(True, None)),
        ("Off", {"Name": "default"}, Processing(False, False)),
    ],
)
def test_the_configuration_in_the_sidecar_tells_what_a_fork_did(study, fork, entry, expected):
    config = {"nuisance_corrections": {"2-nuisance_regression": {"Regressors": [entry]}}}
    add_fork(study, fork, CpacConfig=config)
    assert study.plan().sources[0].history.processing == expected


def test_volumes_that_it_killed_are_known_to_leave_gaps(study):
    entry = {"Name": "scrubbed", "Censor": {"method": "Kill", "thresholds": []}}
    config = {"nuisance_corrections": {"2-nuisance_regression": {"Regressors": [entry]}}}
    add_fork(study, "scrubbed", CpacConfig=config)
    assert study.plan().sources[0].history.gaps


def test_a_damaged_configuration_fails_its_run_alone(study):
    add_fork(study, CpacConfig="see the log")
    assert "not as C-PAC writes them" in study.failure()


def test_output_from_before_1_8_5_is_read(study):
    for number, fork in enumerate(("default", "defaultNoGSR"), 1):
        ending = f"space-template_desc-preproc-{number}_bold"
        folder = add_image(study, ending, provenance(fork), folder="sub-01_ses-1")
    np.savetxt(folder / f"{RUN}_framewise-displacement-power.1D", [0, *[0.25] * 199])
    with pytest.raises(UsageError) as refusal:
        study.plan(atlas=())
    chosen = advised_filter(study, refusal.value)
    (source,) = study.plan(atlas=(), bids_filter_file=chosen).sources
    assert source.history.processing == Processing(True, False, 0.01, 0.1)
    assert source.history.mean_fd == 0.25
    assert (source.visit.participant_id, source.visit.session_id) == ("sub-01", "ses-1")
    means = bold_data(200)[LABELS == 3].mean(axis=0)
    np.testing.assert_allclose(study.series(bids_filter_file=chosen)[:, 0], means, rtol=1e-5)


def test_an_image_without_regression_is_not_taken_for_denoised(study):
    add_image(study, "space-template_desc-preproc_bold", provenance(None), folder="sub-01_ses-1")
    assert study.plan().sources[0].history.processing == Processing(False, False)


def test_forks_that_are_also_numbered_are_read(study):
    for number, fork in enumerate(("default", "defaultNoGSR"), 1):
        add_image(study, f"{TEMPLATE}_reg-{fork}_desc-preproc{number}_bold", provenance(fork))
    (source,) = study.plan(bids_filter_file=study.filter_file(reg="defaultNoGSR")).sources
    assert source.history.processing == Processing(True, False, 0.01, 0.1)


@pytest.mark.parametrize("entity", ["", "_reg-36Parameter"])
@pytest.mark.parametrize("name", ["36-parameter", "36_parameter"])
def test_a_forks_name_may_hold_punctuation(study, name, entity):
    entry = {"Name": name, "Bandpass": {"bottom_frequency": 0.02, "top_frequency": 0.08}}
    config = {"nuisance_corrections": {"2-nuisance_regression": {"Regressors": [entry]}}}
    sidecar = provenance(name) | {"CpacConfig": config}
    add_image(study, f"{TEMPLATE}{entity}_desc-preproc_bold", sidecar)
    history = study.plan().sources[0].history
    assert history.processing == Processing(True, False, 0.02, 0.08)
    assert history.strategy == "36Parameter"


@pytest.mark.parametrize(("cleaned", "desc"), [(True, "Mean"), (False, "Mean2"), (True, "Mean-2")])
def test_afnis_parcel_series_are_read(study, cleaned, desc):
    """C-PAC turns the tabs of 3dROIstats into commas only when it has comments to remove."""
    rows, labels = series_table().astype(str).to_numpy(), [f"Mean_{label}  " for label in NAMES]
    if cleaned:
        lines = ["# 3dROIstats", "#" + ",".join(labels), *map(",".join, rows)]
    else:
        lines = ["#File\tSub-brick", "#\t\t" + "\t".join(labels)]
        for number, row in enumerate(rows):
            lines += [f"#/working/bold.nii.gz\t{number}[?]", "\t\t\t" + "\t".join(row)]
    path = study.path(RUN, f"atlas-toy_{TEMPLATE}_reg-defaultNoGSR_desc-{desc}_timeseries.1D")
    path.parent.mkdir(parents=True)
    path.write_text("\n".join([*lines, ""]))
    path.with_suffix(".json").write_text(json.dumps(provenance("defaultNoGSR")))
    path.with_name(path.name.replace("Mean", "SpatReg")).write_text("1 2\n3 4\n")
    np.testing.assert_array_equal(study.series(repetition_time=2.0), series_table())
    assert study.plan(overwrite=True).sources[0].history.processing == Processing(
        True, False, 0.01, 0.1
    )
