"""Small synthetic cohorts with known altered edges."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from bids_idgcn.core.records import Atlas, Classes, Processing
from bids_idgcn.models.cohort import Cohort, Connectomes
from bids_idgcn.models.tensors import CohortTensors
from bids_idgcn.models.training_set import TrainingSet

ALTERED = ((0, 7), (3, 11), (5, 9))


def make_atlas(regions=16):
    centroids = np.random.default_rng(1).uniform(-60, 60, (regions, 3))
    names = tuple(f"Region {number}" for number in range(regions))
    return Atlas("Toy", np.arange(1, regions + 1), names, centroids)


def make_samples(people, sites=3, labels=None):
    ids = [f"sub-{number:05d}" for number in range(people)]
    return pd.DataFrame(
        {
            "participant_id": ids,
            "session_id": None,
            "site": [f"site{number % sites}" for number in range(people)],
            "family": ids,
            "label": np.asarray(
                np.arange(people) // sites % 2 if labels is None else labels, float
            ),
        }
    )


def simulate(samples, regions=16, effect=0.8, seed=0, volumes=120):
    """Each person's id, site, label and series."""
    random = np.random.default_rng(seed)
    loadings = np.random.default_rng(2).normal(0, 0.4, (3, regions))
    for name, site, label in samples[["participant_id", "site", "label"]].to_numpy():
        series = (
            random.normal(size=(volumes, regions)) + random.normal(size=(volumes, 3)) @ loadings
        )
        for pair in ALTERED:
            series[:, pair] += effect * label * random.normal(size=(volumes, 1))
        yield name, site, int(label), series


def make_cohort(people=96, regions=16, effect=0.8, seed=0, labels=None):
    samples = make_samples(people, labels=labels)
    return cohort_of(samples, [series for *_, series in simulate(samples, regions, effect, seed)])


def cohort_of(samples, scans):
    atlas = make_atlas(scans[0].shape[1])
    correlation, variability = np.empty((2, len(scans), len(atlas.edges[0])), dtype=np.float32)
    for row, series in enumerate(scans):
        correlation[row] = np.corrcoef(series.T)[atlas.edges]
        windows = [np.corrcoef(part.T)[atlas.edges] for part in np.array_split(series, 4)]
        variability[row] = np.std(windows, axis=0)
    classes, processing = Classes("control", "ASD"), Processing(True, False)
    return Cohort(samples, correlation, variability, atlas, classes, processing)


def plain_scans(people, regions=16, seed=0, volumes=120):
    """Series in which the classes do not differ."""
    return [series for *_, series in simulate(make_samples(people), regions, 0, seed, volumes)]


def subtypes(people=240, regions=24, seed=0):
    """Half of the cases have the altered edges raised, and the other half lowered."""
    samples, random = make_samples(people), np.random.default_rng(seed)
    scans = plain_scans(people, regions, seed)
    for series, label in zip(scans, samples["label"], strict=True):
        sign = random.choice([-1, 1])
        for pair in ALTERED:
            noise = random.normal(0, 0.7, (len(series), 2))
            series[:, pair] += noise[:, :1] * [1, sign] if label else noise
    return cohort_of(samples, scans)


def with_atlases(first, second):
    other = Connectomes(
        replace(second.atlas, name="Second"), second.correlation, second.variability
    )
    return replace(first, further=(other,))


def training_set(cohort, seed=0, device="cpu"):
    return TrainingSet(CohortTensors(cohort, torch.device(device)), cohort.labels, seed)


def edge_numbers(atlas, pairs=ALTERED):
    edges = list(zip(*atlas.edges, strict=True))
    return {edges.index(pair) for pair in pairs}
