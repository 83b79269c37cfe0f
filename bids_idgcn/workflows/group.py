"""The group level: train a model, or apply one."""

from dataclasses import replace
from importlib import import_module

from bids_idgcn.core.errors import UsageError, listing
from bids_idgcn.core.options import flag
from bids_idgcn.core.settings import Settings
from bids_idgcn.evaluation.tasks import ABLATIONS
from bids_idgcn.models.classifier import OVERRIDES
from bids_idgcn.models.devices import single_threaded


def run(settings: Settings) -> None:
    _refuse_idle_options(settings)
    if settings.model.start_from:
        settings = _without_ablations(settings)
    workflow = import_module(f"bids_idgcn.workflows.{'apply' if settings.model.model else 'train'}")
    with single_threaded():
        workflow.run(settings)


def _without_ablations(settings: Settings) -> Settings:
    """An ablation starts from nothing, so it would differ from an adapted model in two ways."""
    evaluation = settings.evaluation
    if named := [name for name in evaluation.compare if name in ABLATIONS]:
        raise UsageError(f"--compare {' '.join(named)} cannot be used with --start-from.")
    kept = tuple(name for name in evaluation.comparisons if name not in ABLATIONS)
    return replace(settings, evaluation=replace(evaluation, compare=kept))


def _refuse_idle_options(settings: Settings) -> None:
    """An option that would have no effect is a misunderstanding, and not to be passed over."""
    given = {*settings.model.given(), *settings.evaluation.given()}
    if settings.running.shard:
        given.add("shard")
    splitting = {"folds", "repeats", "folds_file"}
    idle = {
        "with --model": given - {"model", "site_map", "analysis_label"} if "model" in given else (),
        "with --start-from": {"preset", *OVERRIDES} if "start_from" in given else (),
        "without --model": {"site_map"} if "model" not in given else (),
        f"with --cv {settings.evaluation.cv}": splitting if "cv" in given else (),
        "without cross-validation": {"compare", "permutations"}
        if settings.evaluation.cv == "none"
        else (),
        "with --folds-file": {"folds", "repeats"} if "folds_file" in given else (),
    }
    for when, names in idle.items():
        if useless := sorted(given.intersection(names)):
            raise UsageError(f"{listing(map(flag, useless))} cannot be used {when}.")
