"""Fitting one atlas's network: from nothing, or from a network that was fitted elsewhere."""

import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit, logit
from torch import nn

from bids_idgcn.core.errors import DataError
from bids_idgcn.core.presets import NetworkRecipe
from bids_idgcn.core.records import Array
from bids_idgcn.models.dealing import derive_seed
from bids_idgcn.models.devices import fetch, thread_map
from bids_idgcn.models.fitting.closed_form import POOLING, fit_closed_form, usual_level
from bids_idgcn.models.fitting.features import NodeFeatures, Sites
from bids_idgcn.models.fitting.fitted import Fitted, new_network
from bids_idgcn.models.fitting.ridge import Ridge, calibrate, centring
from bids_idgcn.models.fitting.training import train
from bids_idgcn.models.training_set import TrainingSet
from bids_idgcn.nn.networks import IDGCN, Targets

# Log-odds for each unit of probability, at even odds.
_ODDS_PER_PROBABILITY = 4.0
# An earlier model's calibration counts as much as so many local people.
_PEOPLE_BEHIND_CALIBRATION = 100


class Fit(NamedTuple):
    """``scores`` are the training samples' log-odds: held out, unless the fit was by descent."""

    model: Fitted
    scores: Array


def fit_network(recipe: NetworkRecipe, training: TrainingSet) -> Fit:
    tensors, sites = training.tensors, training.cohort.sites
    features = NodeFeatures.fit(training, recipe)
    seeds = [derive_seed(training.seed, member) for member in range(recipe.ensemble)]
    members = [new_network(recipe, features, seed) for seed in seeds]
    start = fit_closed_form(training, recipe, features) if recipe.ridge_start else None
    for member in members:
        if start and isinstance(member, IDGCN):
            start.start(member)
        else:
            member.head.bias.data.fill_(logit(training.prevalence))
    model = Fitted(recipe, training.cohort.atlas, features, members, start.view if start else None)
    if recipe.epochs:
        # A closed form fits its own samples far better than new ones. Taking that optimism out
        # of the loss lets the couplings learn from the errors that new samples would show.
        offsets = start.held_out - start.fitted if start else np.zeros(len(sites))
        _descend(model, training, offsets, seeds)
    for member in members:
        member.requires_grad_(False)
    return Fit(
        _centred(model, training), start.held_out if start else model.log_odds(tensors, sites)
    )


def adapt_network(earlier: Fitted, training: TrainingSet) -> Fit:
    """Keep the features and couplings, and add to the head a ridge fit to its local errors."""
    tensors, unseen = training.tensors, np.full(len(training.labels), "")
    before = tensors.memo.get((earlier, "before"), lambda: earlier.log_odds(tensors, unseen))
    ridge = tensors.memo.get((earlier, Ridge), lambda: _local_ridge(earlier, training, before))
    errors = training.labels - expit(before + centring(before, training))
    local = ridge.fit(training, _ODDS_PER_PROBABILITY * errors)
    held_out = before + training.held_out(local.scores)

    people = training.weights.sum()
    own = calibrate(held_out[:, None], training)[0].item()
    slope = (people * own + _PEOPLE_BEHIND_CALIBRATION) / (people + _PEOPLE_BEHIND_CALIBRATION)
    intercept = centring(slope * held_out, training)
    site, kept = local.site[:-1], 1 + fetch(local.site[-1]).item()
    centre = float(np.average(local.scores[:, -1] + (kept - 1) * before, weights=training.weights))
    members = copy.deepcopy(earlier.members)
    for member, change in zip(members, local.weight.chunk(len(members)), strict=True):
        head = member.head
        head.weight.mul_(kept).add_(len(members) * change.view_as(head.weight)).mul_(slope)
        head.bias.mul_(kept).sub_(centre).mul_(slope).add_(intercept)
        head.site = nn.Parameter(slope * site, requires_grad=False)
    features = replace(earlier.features, sites=Sites.of(tensors))
    model = replace(earlier, features=features, members=members)
    return Fit(_centred(model, training), slope * held_out + intercept)


def _local_ridge(earlier: Fitted, training: TrainingSet, before: Array) -> Ridge:
    """Ridge on the code, the sites and the earlier score, which enough data can thus outvote.

    Variability is left out: it is too noisy to learn from in a small study.
    """
    tensors, features = training.tensors, earlier.features
    code = torch.cat(
        [
            torch.cat(
                [z for member in earlier.invertible_members() for z in member.encode(part)], 1
            )
            for part in earlier.blocks(tensors, training.cohort.sites)
        ]
    )
    code.view(len(code), -1, features.width)[..., features.static.width :] = 0
    sites = Sites.of(tensors).covariate(training.cohort.sites)
    covariate = tensors.put(
        np.column_stack([sites, before - np.average(before, weights=tensors.weights)])
    )
    return Ridge(code, tensors.put(tensors.weights), covariate, torch.zeros_like(code[0]))


def _descend(model: Fitted, training: TrainingSet, offsets: Array, seeds: list[int]) -> None:
    tensors = training.tensors
    inputs = model.inputs(tensors, training.cohort.sites)
    columns = training.labels, training.weights / training.weights.mean(), offsets
    targets = Targets(*map(tensors.put, columns))

    def train_member(number: int) -> None:
        train(model.members[number], inputs, targets, model.recipe, seeds[number])

    list(thread_map(train_member, range(len(seeds)), min(tensors.workers, len(seeds))))
    if not all(np.isfinite(fetch(member.head.weight)).all() for member in model.members):
        raise DataError("Training diverged. Check the matrices for infinite values.")


def _centred(model: Fitted, training: TrainingSet) -> Fitted:
    """Measure a deviation's contribution from that of the average training sample."""
    if model.view not in POOLING:
        return model
    raw = replace(model, usual=None).attributions(training.tensors, training.cohort.sites)
    return replace(model, usual=usual_level(raw, training.tensors, model.recipe))
