"""Results of any shape, made up without training anything."""

from dataclasses import fields, replace
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from scipy.special import logit
from scipy.stats import rankdata

from bids_idgcn.core.presets import RECIPES
from bids_idgcn.core.records import Atlas, Classes, Processing
from bids_idgcn.core.results import (
    MAIN,
    NEUTRAL,
    AtlasMaps,
    Confounding,
    EvaluationSummary,
    ModelSummary,
    Results,
)
from bids_idgcn.evaluation.groups import groups_table

EXCLUSION_COLUMNS = "participant_id session_id run site label stage reason included".split()  # noqa: SIM905
SEPARATION = {MAIN: 1.3, NEUTRAL: 1.2, "tangent-ridge": 1.25, "confounds": 0.3}
NETWORKS = ("Visual", "Default", "Limbic")
CLASSES = Classes("control", "ASD")


def mock_results(
    *,
    participants=120,
    sites=("North", "South", "West"),
    regions=12,
    classes=CLASSES,
    applied=False,
    labelled=True,
    preset="default",
    region_name="Region",
    separation=SEPARATION,
    atlases=("Mock",),
    coordinates=True,
):
    rng = np.random.default_rng(0)
    position = np.arange(participants)
    ids = [f"sub-{number:04d}" for number in position]
    samples = pd.DataFrame(
        {
            "participant_id": ids,
            "session_id": None,
            "site": [sites[number // 2 % len(sites)] for number in position],
            "family": ids,
            "label": position % 2.0 if labelled else np.nan,
            "usable_seconds": rng.uniform(200, 500, participants),
            "repetition_time": 2.0,
            "mean_fd": rng.lognormal(-2.3, 0.6, participants),
            "age": rng.uniform(7, 40, participants),
            "sex": rng.choice(["F", "M"], participants),
        }
    )
    atlases = [
        Atlas(
            name,
            np.arange(1, regions + 1),
            tuple(f"{region_name} {number}" for number in range(1, regions + 1)),
            rng.uniform([-50, -75, -20], [50, 45, 50], (regions, 3))
            * (1 if coordinates else np.nan),
            networks=tuple(NETWORKS[number % 3] for number in range(regions)),
        )
        for name in atlases
    ]
    predictions = {
        method: _predictions(rng, samples, classes, gap, applied)
        for method, gap in separation.items()
        if method == MAIN or not applied
    }
    metrics = _metrics(predictions, samples, classes) if labelled and participants > 1 else None
    excluded = ["sub-gone", None, "task-rest", sites[0], classes[1], "quality", "Moved.", False]
    tables = {} if applied else _training_tables(metrics)
    if metrics is not None:
        tables |= {"motion": _motion(predictions), "groups": groups_table(samples)}
    log_odds = logit(predictions[MAIN]["probability"].to_numpy())
    maps = tuple(
        AtlasMaps(
            atlas=atlas,
            explanations=_explanations(samples, atlas),
            terms=_terms(rng, samples, log_odds),
            **({} if applied else _maps(rng, atlas)),
        )
        for atlas in atlases
    )
    return Results(
        label="main",
        title="A mock study",
        synthetic=False,
        applied=applied,
        classes=classes,
        processing=Processing(True, False, 0.01, 0.1, strategy="simple"),
        model=ModelSummary(
            preset=preset,
            recipe=RECIPES[preset],
            threshold=0.5,
            participants=participants,
            sites=tuple(sites[:2] if applied else sites),
            seed=0,
            device="cpu",
        ),
        evaluation=EvaluationSummary() if applied else _EVALUATION,
        samples=samples,
        exclusions=pd.DataFrame([excluded], columns=EXCLUSION_COLUMNS),
        predictions=predictions,
        metrics=metrics,
        maps=maps,
        **tables,
    )


_EVALUATION = EvaluationSummary(cv="kfold", folds=5, repeats=1, permutations=99, scope="fold-mean")


def _predictions(rng, samples, classes, gap, applied):
    score = gap * (rng.normal(size=len(samples)) + gap * (samples["label"].fillna(0.5) - 0.5))
    rows = samples[["participant_id", "session_id", "site"]].assign(
        repeat=np.nan if applied else 1,
        fold=np.nan if applied else np.arange(len(samples)) % 5 + 1,
        label=samples["label"].map(dict(enumerate(classes))),
        probability=1 / (1 + np.exp(-score)),
        prediction=np.where(score > 0, classes.positive, classes.negative),
    )
    if applied:
        return rows.assign(site_seen=rows["site"].isin(rows["site"][:4]), in_training=False)
    return rows


def _metrics(predictions, samples, classes):
    records = []
    for method, rows in predictions.items():
        parts = [("overall", None, rows), ("fold-mean", None, rows)]
        parts += [("site", site, part) for site, part in rows.groupby("site")]
        parts += [("sex", sex, part) for sex, part in rows.groupby(samples["sex"])]
        for scope, site, part in parts:
            margin = 0.8 / np.sqrt(len(part))
            for metric, value in _scores(part, classes).items():
                low, high = np.clip([value - margin, value + margin], 0, 1)
                records.append((method, scope, site, len(part), metric, value, low, high))
    columns = ["method", "scope", "site", "n", "metric", "value", "ci_low", "ci_high"]
    table = pd.DataFrame(records, columns=columns).assign(repeat=np.nan, fold=np.nan)
    by_sex = table["scope"] == "sex"
    return table.assign(subgroup=table["site"].where(by_sex), site=table["site"].mask(by_sex))


def _motion(predictions):
    return pd.DataFrame(
        [
            (method, label, 60, 0.05, -0.2, 0.3, 10, 0.3, 0.2)
            for method in predictions
            for label in (0, 1)
        ],
        columns=[
            "method",
            "label",
            "n",
            "rho",
            "ci_low",
            "ci_high",
            "n_high",
            "called_high",
            "called_low",
        ],
    )


def _terms(rng, samples, log_odds):
    names = [*(f"Visual – Network {number}" for number in range(20)), "site", "baseline"]
    values = rng.normal(0, 0.2, (len(samples), len(names)))
    values[:, 0] += log_odds - values.sum(axis=1)
    who = samples.loc[samples.index.repeat(len(names)), ["participant_id", "session_id"]]
    return who.reset_index(drop=True).assign(term=names * len(samples), contribution=values.ravel())


def _scores(rows, classes):
    case = rows["label"] == classes.positive
    right = rows["label"] == rows["prediction"]
    ranks = pd.Series(rankdata(rows["probability"]), rows.index)
    auc = 0.5 + (ranks[case].mean() - ranks[~case].mean()) / len(rows)
    return {
        "auc": auc,
        "within_site_auc": auc - 0.01,
        "matched_auc": auc - 0.02,
        "accuracy": right.mean(),
        "balanced_accuracy": (right[case].mean() + right[~case].mean()) / 2,
        "recall": right[case].mean(),
        "specificity": right[~case].mean(),
        "brier": ((rows["probability"] - case) ** 2).mean(),
    }


def _explanations(samples, atlas):
    return samples[["participant_id", "session_id"]].assign(
        rank=1, region_a=atlas.names[0], region_b=atlas.names[1], contribution=0.25
    )


def _training_tables(metrics):
    auc = metrics.query("scope == 'overall' and metric == 'auc'").set_index("method")["value"]
    gaps = auc[MAIN] - auc.drop(MAIN)
    return {
        "differences": pd.DataFrame(
            [(method, "auc", gap, gap - 0.1, gap + 0.1, 0.2) for method, gap in gaps.items()],
            columns=["method", "metric", "difference", "ci_low", "ci_high", "p"],
        ),
        "permutations": pd.DataFrame(
            [("auc", auc[MAIN], 0.5, 0.04, 99, 0.01)],
            columns=["metric", "observed", "null_mean", "null_sd", "permutations", "p"],
        ),
        "confounding": Confounding(0.5, (), available=("site", "age", "sex", "mean_fd")),
    }


def _maps(rng, atlas):
    pairs = list(combinations_with_replacement(sorted(NETWORKS), 2))
    return {
        "adjusted_for": ("site", "mean_fd"),
        "networks": pd.DataFrame(pairs, columns=["network_a", "network_b"]).assign(
            edges=9, z=[1.1, -4.2, 0.3, 0.9, -1.5, 2.0], p_corrected=[0.8, 0.001, 1, 0.9, 0.6, 0.2]
        ),
        "edges": _edges(rng, atlas),
        "lesions": pd.DataFrame(
            {
                "region": rng.permutation(atlas.names),
                "log_loss_change": np.sort(rng.normal(0.002, 0.004, len(atlas)))[::-1],
                "accuracy_change": rng.normal(0, 0.01, len(atlas)),
                "rank": np.arange(1, len(atlas) + 1),
            }
        ),
        "stability": pd.DataFrame(
            [
                (kind, labels, r, r - 0.03, r + 0.03, 3)
                for kind in ("importance", "haufe", "ridge-weights")
                for labels, r in (("real", 0.45), ("shuffled", 0.1))
            ],
            columns=["map", "labels", "r", "r_min", "r_max", "splits"],
        ),
    }


def _edges(rng, atlas):
    first, second = atlas.edges
    order = rng.permutation(len(first))
    names = np.array(atlas.names)
    weight = np.sort(rng.exponential(size=len(order)))[::-1]
    effect = rng.normal(0, 0.3, len(order))
    rank = np.arange(1, len(order) + 1)
    dropped = rank > 0.9 * len(order)
    return pd.DataFrame(
        {
            "region_a": names[first[order]],
            "region_b": names[second[order]],
            "network_a": np.array(atlas.networks)[first[order]],
            "network_b": np.array(atlas.networks)[second[order]],
            "t": 10 * effect,
            "q": np.where(np.isin(rank, [1, 3, 4, len(rank) // 2]), 0.01, 0.5),
            "importance": np.where(dropped, np.nan, weight / weight.sum()),
            "rank": np.where(dropped, np.nan, rank),
            "top_10_percent": rank <= 0.1 * len(order),
            "screened_out": dropped,
            "kept_share": 1.0 - dropped,
            "direction": np.where(effect > 0, "higher", "lower"),
            "effect_size": effect,
            "stability": rng.uniform(size=len(order)),
            "haufe": effect / 10,
            "p_corrected": rng.uniform(size=len(order)),
        }
    )


def changed(results, **changes):
    """Results with other fields, of theirs or of their maps. A record's changes come as a dict."""
    of_maps = {f.name: changes.pop(f.name) for f in fields(AtlasMaps) if f.name in changes}
    for name in {"model", "evaluation"} & set(changes):
        record, new = getattr(results, name), changes[name]
        if recipe := {key: value for key, value in new.items() if not hasattr(record, key)}:
            new = {"recipe": replace(record.recipe, **recipe)}
        changes[name] = replace(record, **new)
    maps = tuple(replace(own, **of_maps) for own in results.maps)
    return replace(results, maps=maps, **changes)
