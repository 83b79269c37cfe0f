"""A model's outcome on some samples: what it predicts, and what that rests on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from scipy.special import expit

from bids_idgcn.core.records import Array
from bids_idgcn.evaluation.outcome import AtlasOutcome, Outcome
from bids_idgcn.explain.correlation_maps import haufe_pattern
from bids_idgcn.explain.inversion import beyond_chance, edge_importance, kept_edges
from bids_idgcn.explain.lesions import lesion_changes
from bids_idgcn.explain.network_pairs import pair_sums
from bids_idgcn.explain.ranking import strongest
from bids_idgcn.models.classifier import IDGCNClassifier
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.committee import Reading
from bids_idgcn.models.devices import fetch, single_threaded
from bids_idgcn.models.training_set import TrainingSet


def apply_model(model: IDGCNClassifier, cohort: Cohort, *, explain: bool = True) -> Outcome:
    """Predict and explain each sample that is like the model's training scans."""

    def outcome(reading: Reading) -> dict[str, Array]:
        unlike = reading.unlike_training()
        found, judged = predictions(reading), np.where(pd.isna(unlike), 1, np.nan)
        return replace(
            found,
            probability=found.probability * judged,
            neutral=found.neutral * judged,
            unlike=np.array([reason or "" for reason in unlike]),
            atlases=tuple(people(reading, own) for own in range(len(reading.parts) * explain)),
        ).as_arrays()

    with single_threaded():
        rows, parts = zip(*((r, outcome(own)) for r, own in model.readings(cohort)), strict=True)
    order = np.argsort(np.concatenate(rows))
    by_sample = (name for name, values in parts[0].items() if values.ndim)
    joined = {name: np.concatenate([part[name] for part in parts])[order] for name in by_sample}
    return Outcome.from_arrays(parts[0] | joined)


def predictions(reading: Reading) -> Outcome:
    probability, neutral = expit(reading.log_odds()), expit(reading.neutral_log_odds())
    return Outcome(threshold=reading.threshold, probability=probability, neutral=neutral)


def people(reading: Reading, atlas: int, *, lesions: bool = False) -> AtlasOutcome:
    """The terms of each sample's log-odds, as the network of one atlas sees them."""
    (expert, tensors), share = reading.parts[atlas], reading.share
    network, log_odds = expert.network, reading.log_odds()
    tops, pairs, changes = [], [], []
    for inputs in network.blocks(tensors, reading.sites):
        contributions = network.contributions(inputs)
        tops.append(strongest(share * contributions))
        pairs.append(pair_sums(tensors.cohort.atlas, contributions))
        if lesions:
            changes.append(lesion_changes(network, inputs, contributions))
    terms = {
        "site": share * network.site_effects(reading.sites),
        "covariates": reading.readouts.main.covariate_term(reading.samples),
        "other_atlases": share * np.delete(reading.scores, atlas, axis=0).sum(axis=0),
    }
    own = AtlasOutcome(
        edges=np.concatenate([edges for edges, _ in tops]),
        contributions=np.concatenate([values for _, values in tops]),
        pairs=share * fetch(torch.cat(pairs)).astype(float),
        baseline=np.full(len(log_odds), share * network.baseline + reading.readouts.main.intercept),
        **terms,
    )
    if not lesions:
        return own
    without = log_odds[:, None] + share * fetch(torch.cat(changes))
    return replace(own, lesions=np.column_stack([without, log_odds]))


def edge_maps(
    reading: Reading, training: Sequence[TrainingSet], atlas: int, *, importance_only: bool = False
) -> dict[str, Array]:
    """One value for each edge of an atlas, named as in :class:`AtlasOutcome`."""
    expert, tensors = reading.parts[atlas]
    moves = edge_importance(expert.network, tensors, reading.sites, reading.threshold)
    maps = {"importance": beyond_chance(moves, expert.network, training[atlas].tensors)}
    if importance_only:
        return maps
    haufe = haufe_pattern(
        tensors.correlation, reading.scores[atlas], tensors.weights, tensors.device
    )
    return maps | {"kept": kept_edges(expert.network), "haufe": haufe}
