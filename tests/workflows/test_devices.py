"""The group level's numerical work stays on the chosen device, and gives the same there."""

import numpy as np
import pytest
import torch

from bids_idgcn import IDGCNClassifier
from bids_idgcn.core.settings import EvaluationSettings, RunSettings
from bids_idgcn.derivatives.analyses import TaskStore
from bids_idgcn.evaluation.splits import final_split, fold_splits, half_splits
from bids_idgcn.evaluation.tasks import list_tasks
from bids_idgcn.explain.accounts import apply_model
from bids_idgcn.explain.findings import find_differences
from bids_idgcn.models import trained
from bids_idgcn.models.fitting import closed_form, ridge
from bids_idgcn.workflows.outcomes import Training
from tests.cohorts import make_cohort, subtypes, with_atlases
from tests.series_studies import table

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
COHORT = with_atlases(subtypes(60, regions=12), make_cohort(60, regions=14))
COHORT.correlation[0, :11] = np.nan  # One scan lacks a region.
PARAMETERS = [{}, {"epochs": 1}, {"preset": "paper", "epochs": 1, "features": 4}]


def analyse(folder, **parameters):
    """Folds, permutations, halves, the final model, findings, and applying that model."""
    settings, samples = EvaluationSettings(folds=2, permutations=1), COHORT.samples
    splits = [
        *fold_splits(samples, settings, 0),
        final_split(samples),
        *half_splits(samples, 0)[:2],
    ]
    tasks, model = list_tasks(COHORT, splits, settings, 0), IDGCNClassifier(**parameters)
    training = Training(COHORT, model, tasks, TaskStore(folder))
    training.do_missing(RunSettings(nprocs=1))
    features = training.features(0)
    find_differences(features, samples, COHORT.atlas, seed=0, device=features.device)
    return features, [*map(training.outcome, tasks), apply_model(training.model, COHORT)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("parameters", PARAMETERS)
def test_the_whole_path_runs_on_meta_tensors(parameters, monkeypatch, tmp_path):
    """Meta tensors have no values and mix with no others; what is read back is made up."""
    on_cpu, generator = torch.Tensor.cpu, torch.Generator().manual_seed(0)

    def read_back(tensor):
        if not tensor.is_meta:
            return on_cpu(tensor)
        return (torch.rand(tensor.shape, generator=generator) / 20).to(tensor.dtype)

    monkeypatch.setattr(torch.Tensor, "cpu", read_back)
    monkeypatch.setattr(trained, "choose_device", lambda _: (torch.device("meta"), ""))
    monkeypatch.setattr(closed_form, "_supported", lambda views, *_: views[-1])  # a coupling
    monkeypatch.setattr(ridge, "_STEPS", 2)  # Each operation on meta tensors is slow.
    features, outcomes = analyse(tmp_path, **parameters)
    assert features.is_meta
    assert outcomes[0].atlases[1].lesions.shape == (30, 15)
    assert outcomes[-1].atlases[0].contributions.shape == (60, 20)


@pytest.mark.gpu
@needs_cuda
@pytest.mark.parametrize("parameters", PARAMETERS)
def test_cuda_fits_and_explains_as_the_cpu_does_and_repeats_exactly(parameters, tmp_path):
    expected, found, again = (
        analyse(tmp_path / str(number), device=device, **parameters)[1]
        for number, device in enumerate(("cpu", "cuda", "cuda"))
    )
    for outcomes in zip(expected, found, again, strict=True):
        on_cpu, first, second = (outcome.as_arrays() for outcome in outcomes)
        for name, values in on_cpu.items():
            np.testing.assert_array_equal(second[name], first[name])
            # Two edges of nearly equal size can change places.
            if values.dtype.kind == "f" and not name.endswith("contributions"):
                np.testing.assert_allclose(first[name], values, atol=5e-3, rtol=0.02, err_msg=name)


@pytest.mark.gpu
@needs_cuda
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_whole_group_run_on_cuda_agrees_with_the_cpu(study, preset):
    for device in ("cpu", "cuda"):
        options = "--device", device, "--analysis-label", device, "--permutations", "2"
        assert study.run("--preset", preset, "--compare", "gcn", *options) == 0
    on_cpu, on_cuda = (table(study.out / "group" / d, "_predictions") for d in ("cpu", "cuda"))
    np.testing.assert_allclose(on_cuda["probability"], on_cpu["probability"], atol=0.01)
