"""Rebuild the packaged model from ABIDE: python -m scripts.build_model ABIDE OUT

ABIDE is what `bids-idgcn-data abide ABIDE --derivative rois_ho rois_cc200` writes, and OUT is an
output folder for its extraction.
"""

from argparse import ArgumentParser
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from bids_idgcn import Cohort, IDGCNClassifier, load_cohort
from bids_idgcn.connectivity.correlation import correlation
from bids_idgcn.connectivity.denoising import denoise
from bids_idgcn.connectivity.recipe import Band
from bids_idgcn.core.atomic import write_json
from bids_idgcn.core.records import Array, Processing
from bids_idgcn.core.results import PACKAGED
from bids_idgcn.datasets.abide_release import TERMS
from bids_idgcn.extraction.atlas import PACKAGED_NAMES, packaged_atlas, packaged_image, read_labels
from bids_idgcn.extraction.numbers import read_numbers
from bids_idgcn.models.cohort import Connectomes
from bids_idgcn.models.folder import PACKAGED_MODEL

# New images are brought to the first state.
STATES = [
    Processing(True, regressed, *band)
    for regressed, band in product((False, True), (Band(), Band(0.01, 0.1)))
]
PROBE = PACKAGED_MODEL / "probe.json"
Series = Sequence[Sequence[Array]]  # for each atlas, for each sample


def read_abide(abide: Path, out: Path) -> tuple[Cohort, Series]:
    cohort = load_cohort(abide, out, atlas=PACKAGED_NAMES).labelled()
    if cohort.processing != STATES[0]:
        raise SystemExit(f"{abide} must hold series with no band-pass and no global regression.")
    pattern = "{}/func/*_atlas-{}_stat-mean_desc-denoised_timeseries.tsv"
    return cohort, [
        [read_numbers(next(out.glob(pattern.format(person, name))))[1] for person in cohort.persons]
        for name in PACKAGED_NAMES
    ]


def global_signals(series: Series) -> list[Array]:
    """Each scan's mean over the first atlas's voxels, from the regions' sizes: (volumes, 1)."""
    voxels = read_labels(packaged_image())[0]
    sizes = np.unique(voxels[voxels > 0], return_counts=True)[1]
    return [np.nan_to_num(scan) @ sizes[:, None] / sizes.sum() for scan in series[0]]


def in_state(cohort: Cohort, series: Series, state: Processing) -> Cohort:
    """The cohort as if brought to ``state``, without variability, which adds nothing on ABIDE."""
    regressors = [own[:, : int(state.global_signal_regression)] for own in global_signals(series)]
    band, parts = Band(state.high_pass, state.low_pass), []
    for own, scans in zip(cohort.by_atlas(), series, strict=True):
        runs, upper = (
            zip(scans, regressors, cohort.samples["repetition_time"], strict=True),
            own.atlas.edges,
        )
        edges = np.array([correlation(denoise(*run, band))[upper] for run in runs], np.float32)
        parts.append(Connectomes(own.atlas, edges, np.full_like(edges, np.nan)))
    samples = cohort.samples.drop(columns="band", errors="ignore")
    first, *further = parts
    return replace(
        cohort, samples=samples, processing=state, further=tuple(further), **first._asdict()
    )


def fit(copies: Sequence[Cohort]) -> IDGCNClassifier:
    """One model with a variant for each copy of the same people."""
    model, *others = (IDGCNClassifier(dynamic_features=0).fit(own, own.labels) for own in copies)
    model.committees_ += [other.committees_[0] for other in others]
    model.origin_ = replace(model.origin_, name=PACKAGED, credits=(TERMS,))
    return model


def probe() -> list[list[float]]:
    """What this recipe predicts in a fixed synthetic study, which any change of method moves."""
    random, people = np.random.default_rng(0), 36
    labels, series = np.arange(people) % 2, []
    for name in PACKAGED_NAMES:
        loadings = random.normal(0.3, 0.5, (7, len(packaged_atlas(name=name))))
        sources = random.normal(size=(people, 90, 7))
        sources[..., 0] *= 1 + 0.3 * labels[:, None]
        series.append(
            list(sources @ loadings + random.normal(size=(people, 90, loadings.shape[1])))
        )
    cohort = Cohort.from_series(
        series,
        repetition_time=2.0,
        atlas=list(PACKAGED_NAMES),
        labels=labels,
        sites=np.arange(people) % 3,
        columns={"mean_fd": random.lognormal(-2, 0.5, people)},
    )
    names = [f"sub-{number:02}" for number in range(people)]  # Ids decide the inner folds.
    cohort.samples[["participant_id", "family"]] = np.column_stack([names, names])
    copies = [in_state(cohort, series, state) for state in STATES]
    model = fit([own[:32] for own in copies])
    return [
        model.predict_proba(own[32:], motion_neutral=neutral)[:, 1].round(5).tolist()
        for own in copies
        for neutral in (False, True)
    ]


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("abide", type=Path)
    parser.add_argument("out", type=Path)
    given = parser.parse_args()
    abide = read_abide(given.abide, given.out)
    fit([in_state(*abide, state) for state in STATES]).save(PACKAGED_MODEL)
    write_json(PROBE, probe())
