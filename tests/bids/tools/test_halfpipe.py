"""Trees with the names and contents that HALFpipe writes."""

import json

import numpy as np
import pytest

from bids_idgcn.core.errors import UsageError
from bids_idgcn.core.records import Processing
from tests.studies import NAMES, advised_filter, series_table

GAUSSIAN = {"Type": "gaussian", "HighPassWidth": 125.0, "LowPassWidth": None}


def add_feature(study, feature="corrMatrix", visit="sub-01", **sidecar):
    folder = study.root / "derivatives/halfpipe" / visit.replace("_", "/") / "func/task-rest"
    folder.mkdir(parents=True, exist_ok=True)
    stem = f"{visit}_task-rest_feature-{feature}_atlas-toy"
    values = np.full((120, max(NAMES)), np.nan)
    values[:, np.array(list(NAMES)) - 1] = series_table()
    np.savetxt(folder / f"{stem}_timeseries.tsv", values, fmt="%.10f", delimiter="\t")
    np.savetxt(folder / f"{stem}_desc-correlation_matrix.tsv", np.eye(41), delimiter="\t")
    described = {"SamplingFrequency": 2.0, "FDMean": 0.17} | sidecar
    (folder / f"{stem}_timeseries.json").write_text(json.dumps(described))


@pytest.mark.parametrize("visit", ["sub-01", "sub-01_ses-2"])
def test_series_have_no_header_and_a_frequency_in_seconds(study, visit):
    add_feature(study, visit=visit)
    np.testing.assert_array_equal(study.series(), series_table())
    (run,) = study.extract()
    assert (run.repetition_time, run.mean_fd) == (2, 0.17)
    assert run.name.startswith(f"{visit}_task-rest")


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ({"ICAAROMA": True, "BandpassFilter": GAUSSIAN}, Processing(True, False, 0.008)),
        (
            {
                "ICAAROMA": False,
                "ConfoundsRemoval": ["(trans|rot)_[xyz]", "global_signal"],
                "BandpassFilter": {"Type": "frequency_based", "Low": 0.01, "High": 0.1},
            },
            Processing(True, True, 0.01, 0.1),
        ),
        ({"ICAAROMA": False, "ConfoundsRemoval": []}, Processing(False, False)),
    ],
)
def test_the_setting_tells_what_was_done(study, setting, expected):
    add_feature(study, Setting=setting)
    history = study.plan().sources[0].history
    assert (history.processing, history.pipeline) == (expected, "HALFpipe")


def test_features_are_versions_of_one_run(study):
    for feature in ("corrMatrix1", "corrMatrix2"):
        add_feature(study, feature)
    with pytest.raises(UsageError, match="feature-corrMatrix1, feature-corrMatrix2") as refusal:
        study.plan()
    (source,) = study.plan(bids_filter_file=advised_filter(study, refusal.value)).sources
    assert source.history.strategy == "corrMatrix2"


def test_our_series_from_halfpipes_can_be_read_again_with_their_own_atlas(study):
    add_feature(study)
    study.extract()
    study.root, study.out = study.out, study.home / "again"
    np.testing.assert_array_equal(study.series(atlas=()), series_table())
