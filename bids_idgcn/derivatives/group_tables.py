"""Writing the tables of a group analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import mode

import numpy as np
import pandas as pd

from bids_idgcn.core.records import Atlas, row_header
from bids_idgcn.core.results import MAIN, Results
from bids_idgcn.core.tsv import write_table
from bids_idgcn.derivatives import group_columns as columns
from bids_idgcn.derivatives.analysis_records import RECORD
from bids_idgcn.derivatives.people import VISIT, visit_names

_MATRIX = {
    "RelationshipMeasure": "Share of the importance by inversion; n/a if screened out",
    "Weighted": True,
    "Directed": False,
    "ValidDiagonal": False,
    "StorageFormat": "Full",
}


def write_tables(results: Results, folder: Path, summary: Sequence[str]) -> None:
    shared = {
        "PositiveClass": results.classes.positive,
        "NegativeClass": results.classes.negative,
        "Synthetic": results.synthetic,
        "Sources": [f"bids::group/{results.label}/{RECORD}"],
    }

    def write(
        name: str, table: pd.DataFrame | None, described: Mapping[str, str], **more: object
    ) -> None:
        if table is not None:
            write_table(folder / f"{name}.tsv", table, described, shared | more)

    desc = f"desc-{results.label}"
    for method, table in results.predictions.items():
        name = desc if method == MAIN else f"methods/desc-{method.title().replace('-', '')}"
        write(f"{name}_predictions", table, columns.PREDICTIONS, Method=method)
    verdict, model = results.confounding, asdict(results.model)
    write(
        f"{desc}_metrics",
        results.metrics,
        columns.METRICS,
        Summary=list(summary),
        HeadlineScope=results.evaluation.scope,
        Model=model.pop("recipe") | model,
        **({"Confounded": verdict.confounded, "SiteAUC": verdict.site_auc} if verdict else {}),
    )
    write(f"{desc}_participants", _participants(results), columns.PARTICIPANTS)
    write(f"{desc}_groups", results.groups, columns.GROUPS)
    if results.motion is not None:
        named = results.motion["label"].map(dict(enumerate(results.classes)))
        write(f"{desc}_motion", results.motion.assign(label=named), columns.MOTION)
    write(f"{desc}_exclusions", results.exclusions, columns.EXCLUSIONS)
    write(f"{desc}_differences", results.differences, columns.DIFFERENCES)
    write(f"{desc}_permutations", results.permutations, columns.PERMUTATIONS)
    out_of_fold = {"OutOfFold": results.evaluation.cv != "none"}
    for maps in results.maps:
        atlas = f"atlas-{maps.atlas.name}"
        write(f"{atlas}_desc-lesion_importance", maps.lesions, columns.LESIONS)
        write(f"{atlas}_desc-participants_importance", maps.explanations, columns.EXPLANATIONS)
        write(f"{atlas}_desc-importance_stability", maps.stability, columns.STABILITY)
        write(f"{atlas}_desc-participants_networks", maps.terms, columns.TERMS)
        tested = {"AdjustedFor": list(maps.adjusted_for)}
        write(f"{atlas}_desc-networks_importance", maps.networks, columns.NETWORKS, **tested)
        if maps.edges is not None:
            about = out_of_fold | tested
            write(f"{atlas}_desc-edges_importance", maps.edges, columns.EDGES, **about)
            matrix = _importance_matrix(maps.edges, maps.atlas)
            regions = {name: f"Importance of each edge to {name}." for name in maps.atlas.names}
            regions[row_header(maps.atlas.names)] = "The row's region."
            write(f"{atlas}_stat-importance_relmat", matrix, regions, **_MATRIX, **out_of_fold)


def _participants(results: Results) -> pd.DataFrame:
    """One row for each visit, however often it was predicted."""
    people = results.samples.reindex(
        columns=[*VISIT, "site", "label", "mean_fd", "usable_seconds", "coverage"]
    )
    people["label"] = people["label"].map(dict(enumerate(results.classes)))
    predictions = results.predictions[MAIN].set_axis(visit_names(results.predictions[MAIN]))
    predicted = predictions.groupby(level=0).agg(
        probability=("probability", "mean"),
        prediction=("prediction", mode),
        unlike_training=("unlike_training", "first"),
    )
    return people.join(predicted.reindex(visit_names(people)).set_axis(people.index))


def _importance_matrix(edges: pd.DataFrame, atlas: Atlas) -> pd.DataFrame:
    names = pd.Index(atlas.names)
    first, second = (names.get_indexer(edges[end]) for end in ("region_a", "region_b"))
    matrix = np.full((len(names), len(names)), np.nan)
    matrix[first, second] = matrix[second, first] = edges["importance"]
    return pd.DataFrame(matrix, index=names, columns=names).reset_index(
        names=row_header(atlas.names)
    )
