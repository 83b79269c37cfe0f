"""From the finished tasks of an analysis to the maps of an atlas."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bids_idgcn.connectivity.edges import to_matrices
from bids_idgcn.core.records import Array
from bids_idgcn.core.results import MAIN, REFERENCES, AtlasMaps
from bids_idgcn.evaluation.tasks import Task
from bids_idgcn.evaluation.validation import Validation
from bids_idgcn.explain.findings import Findings
from bids_idgcn.explain.lesions import lesion_table
from bids_idgcn.explain.patterns import effect_sizes
from bids_idgcn.explain.ranking import edge_table, stability_table
from bids_idgcn.models.dealing import person_weights

_STABLE_MAPS = {"importance": MAIN, "haufe": MAIN, "ridge-weights": REFERENCES[0]}


def atlas_maps(
    done: Validation, findings: Findings, explanations: pd.DataFrame | None
) -> AtlasMaps:
    observed = np.isfinite(done.cohort.correlation).any(axis=0)
    halves = {
        (name, labels): done.each(done.select("half", method, shuffle), name)
        for name, method in _STABLE_MAPS.items()
        for shuffle, labels in enumerate(("real", "shuffled"))
    }
    stability = [stability_table(halves) if done.select("half") else None, findings.stability]
    return AtlasMaps(
        atlas=done.cohort.atlas,
        edges=_edges(done, findings, observed, halves["importance", "real"]),
        lesions=_lesions(done, observed) if done.first_repeat else None,
        stability=joined(stability),
        adjusted_for=findings.adjusted_for,
        networks=findings.networks,
        explanations=explanations,
    )


def joined(tables: Sequence[pd.DataFrame | None]) -> pd.DataFrame | None:
    found = [table for table in tables if table is not None]
    return pd.concat(found, ignore_index=True) if found else None


def _edges(
    done: Validation, findings: Findings, observed: Array, halves: Sequence[Array]
) -> pd.DataFrame:
    explained, persons = done.select("fold") or done.select("final"), done.cohort.persons

    def mean(tasks: Sequence[Task], name: str) -> Array:
        people = [len(set(persons[task.split.test])) for task in tasks]
        return np.average(done.each(tasks, name), axis=0, weights=people)

    return edge_table(
        done.cohort.atlas,
        importance=mean(explained, "importance"),
        kept_share=np.where(observed, np.mean(done.each(explained, "kept"), axis=0), np.nan),
        effect_size=effect_sizes(done.cohort),
        haufe=mean(explained, "haufe"),
        halves=halves,
        t=findings.t,
        q=findings.q,
        tested=mean(done.first_repeat or explained, "importance"),
        null_maxima=np.array([mean(tasks, "importance").max() for tasks in done.shuffles]),
    )


def _lesions(done: Validation, observed: Array) -> pd.DataFrame:
    cohort, log_odds = done.cohort, done.by_sample("lesions")
    log_odds[:, np.flatnonzero(~to_matrices(observed).any(axis=1))] = np.nan
    thresholds, weights = done.by_sample("thresholds"), person_weights(cohort.persons)
    return lesion_table(cohort.atlas, log_odds, thresholds, cohort.labels, weights)
