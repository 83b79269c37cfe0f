from dataclasses import replace

import numpy as np
import pytest
import torch
from bids_idgcn.models.fitted import fit_together, prepare, ridge_blocks
from bids_idgcn.models.ridge import fit_ridge
from sklearn.linear_model import Ridge
from torch._subclasses.fake_tensor import FakeTensorMode

from bids_idgcn import IDGCNClassifier, attribute
from bids_idgcn.core.errors import UsageError
from bids_idgcn.core.presets import RECIPES
from bids_idgcn.explain.inversion import edge_importance
from bids_idgcn.explain.lesions import lesioned_log_odds
from bids_idgcn.models import training
from bids_idgcn.models.devices import choose_device
from bids_idgcn.models.training_set import TrainingSet
from bids_idgcn.nn.networks import Network
from tests.cohorts import make_cohort

CPU = torch.device("cpu")
COHORT = make_cohort(62)
NAMES = ["default", "paper", "gcn-spatial", "siamese-gcn"]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


def requests(name):
    """Folds of unequal size, each with two members."""
    recipe = replace(RECIPES[name], epochs=2, ensemble=2, features=None, dynamic_features=0)
    folds = [COHORT[:60], COHORT[5:]]
    return [(recipe, TrainingSet(fold, fold.labels, seed)) for seed, fold in enumerate(folds)]


def make_jobs(name):
    return [job for request in requests(name) for job in prepare(*request)[1]]


def outputs(jobs):
    with torch.no_grad():
        return torch.cat([job.network(job.inputs.batch())[0] for job in jobs])


@pytest.mark.parametrize("name", NAMES)
def test_batched_dense_training_equals_one_sparse_job_at_a_time(name):
    alone, together, untrained = make_jobs(name), make_jobs(name), outputs(make_jobs(name))
    training.train(alone, CPU)
    training.train_together(together, CPU, dense=True)
    torch.testing.assert_close(outputs(together), outputs(alone), atol=1e-4, rtol=0)
    assert (outputs(alone) - untrained).abs().max() > 1e-3


@pytest.mark.parametrize("name", NAMES)
def test_a_training_step_mixes_no_devices_and_reads_nothing_back(name):
    jobs, meta = make_jobs(name), torch.device("meta")
    network = Network.stack([job.network for job in jobs]).to(meta)
    with FakeTensorMode(allow_non_fake_inputs=True):
        training.run_epochs(network, jobs, meta)
    assert {
        parameter.grad.device for parameter in network.parameters() if parameter.grad is not None
    } == {meta}


def test_a_group_that_does_not_fit_in_memory_is_halved(monkeypatch):
    sizes, on_cpu = [], training.train_together

    def small_card(jobs, device):
        sizes.append(len(jobs))
        if len(jobs) > 2:
            raise torch.OutOfMemoryError
        on_cpu(jobs, CPU)

    expected, found = make_jobs("paper"), make_jobs("paper")
    training.train(expected, CPU)
    monkeypatch.setattr(training, "train_together", small_card)
    training.train(found, torch.device("cuda"))
    assert sizes == [4, 2, 2]
    torch.testing.assert_close(outputs(found), outputs(expected), atol=1e-4, rtol=0)


def test_each_epoch_uses_every_sample_once():
    job = make_jobs("paper")[0]
    rows, shares, _ = job.schedule()
    epochs = [row[share > 0] for row, share in zip(rows.chunk(2), shares.chunk(2), strict=True)]
    assert [sorted(epoch.tolist()) for epoch in epochs] == [list(range(60))] * 2
    assert not torch.equal(*epochs)


def test_ridge_equals_scikit_learns_and_the_network_starts_from_it():
    own = TrainingSet(COHORT, COHORT.labels)
    recipe = replace(RECIPES["default"], epochs=0)
    model = fit_together([(recipe, own)], CPU)[0]
    blocks = ridge_blocks(model.features, recipe, own)
    values = blocks[0].values
    expected = Ridge(alpha=(values**2).sum(axis=1).mean()).fit(values, own.labels).coef_
    assert np.corrcoef(fit_ridge(blocks[:1], own).weights[0], expected)[0, 1] > 0.999999
    weights, bias, _ = fit_ridge(blocks, own)
    np.testing.assert_allclose(
        model.log_odds(model.inputs(COHORT, COHORT.sites)),
        bias + sum(block.values @ w for block, w in zip(blocks, weights, strict=True)),
        atol=1e-4,
    )


def test_the_default_learns_from_variability_when_only_that_differs():
    cohort = make_cohort(200, effect=0)
    cohort.variability[:, :30] += 0.1 * cohort.labels[:, None]
    found, blind = (
        IDGCNClassifier(dynamic_features=count)
        .fit(cohort[:140], cohort.labels[:140])
        .score(cohort[140:], cohort.labels[140:])
        for count in (None, 0)
    )
    assert found > 0.75 > 0.65 > blind


def test_a_card_on_which_no_kernel_runs_is_not_chosen(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("no kernel image is available\nmore")

    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert choose_device("auto") == (CPU, "a trial kernel failed (no kernel image is available)")
    with pytest.raises(UsageError, match=r"--device cuda.*no kernel image"):
        choose_device("cuda")


@pytest.mark.gpu
@needs_cuda
@pytest.mark.parametrize("name", NAMES)
def test_cuda_trains_the_same_models_as_the_cpu(name):
    on_cpu, on_cuda = (fit_together(requests(name), torch.device(d)) for d in ("cpu", "cuda"))
    for pair in zip(on_cpu, on_cuda, strict=True):
        expected, found = (m.log_odds(m.inputs(COHORT, COHORT.sites)) for m in pair)
        np.testing.assert_allclose(found, expected, atol=2e-3)


@pytest.mark.gpu
@needs_cuda
def test_a_cuda_model_is_explained_like_its_copy_on_the_cpu(tmp_path):
    on_cuda = IDGCNClassifier(device="cuda").fit(COHORT, COHORT.labels)
    on_cuda.save(tmp_path)

    def explained(model):
        inputs = model.inputs(COHORT)
        return (
            attribute(model, COHORT),
            edge_importance(model.model_, inputs, np.ones(len(COHORT))),
            lesioned_log_odds(model.model_, inputs),
            model.inverse_transform(model.transform(COHORT), COHORT),
        )

    on_cpu = IDGCNClassifier.load(tmp_path, device="cpu")
    for found, expected in zip(explained(on_cuda), explained(on_cpu), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-3)
