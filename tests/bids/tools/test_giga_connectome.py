"""Trees with the names and contents that giga_connectome writes."""

import json

import numpy as np
import pandas as pd
import pytest

from bids_idgcn.core.errors import DataError, DatasetError, UsageError
from bids_idgcn.core.records import ModelNeeds, Processing
from bids_idgcn.workflows.plan import plan_extraction
from tests.studies import advised_filter, save_table, series_table

RUN = "sub-1_ses-timepoint1_task-rest_run-01"


def add_strategy(study, name, **sidecar):
    table = series_table().set_axis(range(4), axis=1)
    save_table(study.path(RUN, f"seg-toy_desc-denoise{name}_timeseries.tsv"), table)
    study.path(RUN, f"desc-denoise{name}_timeseries.json").write_text(
        json.dumps({"SamplingFrequency": 0.5} | sidecar)
    )


def test_series_are_read_by_position_with_their_atlas(study):
    add_strategy(study, "Scrubbing.5+gsr", NumberOfVolumesDiscardedByMotionScrubbing=3)
    with pytest.raises(DataError, match="--atlas"):
        study.plan(atlas=())
    np.testing.assert_array_equal(study.series(), series_table())
    (run,) = study.extract()
    assert (run.repetition_time, run.processing.global_signal_regression) == (2, True)
    assert "span gaps" in study.stored("quality.json")["Notes"][0]


def test_of_several_atlases_the_one_that_is_given_is_read(study):
    add_strategy(study, "Simple")
    other = series_table(seed=1).set_axis(range(4), axis=1)
    save_table(study.path(RUN, "seg-MIST4_desc-denoiseSimple_timeseries.tsv"), other)
    with pytest.raises(DatasetError, match="give that atlas with --atlas") as refusal:
        study.plan(atlas=())
    for options in ({"bids_filter_file": advised_filter(study, refusal.value)}, {}):
        np.testing.assert_array_equal(study.series(**options), series_table())


def test_a_model_takes_the_one_of_its_atlases_that_is_among_several(study):
    add_strategy(study, "Simple")
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 200)))
    save_table(study.path(RUN, "seg-CC200_desc-denoiseSimple_timeseries.tsv"), table)
    needs = ModelNeeds(("HO110", "CC200"), (Processing(True, False),) * 2)
    plan = plan_extraction(study.settings("group", atlas=()), needs)
    assert [own.atlas.name for own in plan.by_atlas()] == ["CC200"]


def test_the_advised_filter_chooses_a_label_with_a_dot(study):
    for name in ("Scrubbing.2", "Scrubbing.2+gsr", "Scrubbing.5+gsr"):
        add_strategy(study, name)
    with pytest.raises(UsageError) as refusal:
        study.plan()
    (source,) = study.plan(bids_filter_file=advised_filter(study, refusal.value)).sources
    assert (source.history.pipeline, source.history.strategy) == (
        "giga_connectome",
        "scrubbing.5+gsr",
    )


@pytest.mark.parametrize(
    ("name", "sidecar", "expected"),
    [
        ("Simple", {}, False),
        ("MyNogsr", {}, None),
        ("MyNogsr", {"ConfoundRegressors": ["csf", "global_signal"]}, True),
    ],
)
def test_nothing_is_guessed_from_an_unknown_strategys_name(study, name, sidecar, expected):
    add_strategy(study, name, **sidecar)
    assert study.plan().sources[0].history.processing.global_signal_regression is expected
