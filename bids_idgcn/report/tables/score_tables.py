"""Tables of how well the model predicted: overall, by site, and against other methods."""

from bids_idgcn.core.results import (
    HIGH_MOTION,
    MAIN,
    METHOD_NAMES,
    NEUTRAL,
    SUBGROUP_SCOPES,
    Results,
)
from bids_idgcn.report import lookup
from bids_idgcn.report.blocks import Column, Table, estimated
from bids_idgcn.report.text.wording import Estimate

METRICS = {
    "auc": ("AUC", ".3f", "Share of pairs in which {positive} scores above {negative}"),
    "within_site_auc": ("Within-site AUC", ".3f", "The same, for pairs from one site (pooled)"),
    "matched_auc": (
        "Matched AUC",
        ".3f",
        "The same, for pairs alike in site, age, sex and motion (pooled)",
    ),
    "balanced_accuracy": ("Balanced accuracy", ".1%", "The mean of recall and specificity"),
    "accuracy": ("Accuracy", ".1%", "Share of all predictions that were right"),
    "recall": ("Recall", ".1%", "Share of the {positive} group predicted as such"),
    "specificity": ("Specificity", ".1%", "Share of the {negative} group predicted as such"),
    "precision": ("Precision", ".1%", "Share of {positive} predictions that were right"),
    "f1": ("F1", ".3f", "The harmonic mean of precision and recall"),
    "brier": ("Brier score", ".3f", "Mean squared error of the probability; lower is better"),
    "calibration_error": (
        "Calibration error",
        ".3f",
        "Mean gap between probability and outcome rate (pooled); lower is better",
    ),
}
_IN_PARTS = {"auc": ".2f", "balanced_accuracy": ".0%", "recall": ".0%", "specificity": ".0%"}


def scope_note(results: Results) -> str:
    if results.evaluation.scope == "fold-mean":
        return "Means over the test folds, with 95% confidence intervals."
    return "All scored predictions pooled, with 95% confidence intervals."


def metrics(results: Results) -> Table:
    rows = [
        (title, score.shown(spec), score.bounds(spec), meaning)
        for metric, (title, spec, meaning) in METRICS.items()
        if (score := lookup.score(results, metric)).known
    ]
    titles, values, bounds, meanings = zip(*rows, strict=True) if rows else [()] * 4
    columns = [
        Column("Metric", titles),
        Column("ID-GCN", values, details=bounds),
        Column("Meaning", [meaning.format(**results.classes._asdict()) for meaning in meanings]),
    ]
    return Table("metrics", "Scores", scope_note(results), columns)


def sites(results: Results) -> Table | None:
    scores = {metric: lookup.scores(results).parts("site", metric) for metric in _IN_PARTS}
    sizes = site_sizes(results)
    if len(sizes) < 2 or not any(scores.values()):
        return None
    columns = [
        Column("Site", list(sizes)),
        Column("Participants", list(sizes.values()), ",.0f"),
    ] + [
        estimated(METRICS[metric][0], [scores[metric].get(s, Estimate()) for s in sizes], spec)
        for metric, spec in _IN_PARTS.items()
    ]
    caption = "With 95% confidence intervals. A site with one class has no AUC."
    return Table("site-scores", "Scores at each site", caption, columns)


def subgroups(results: Results) -> Table:
    scores = lookup.scores(results)
    sizes = {
        (scope, str(row["subgroup"])): row["n"]
        for scope in SUBGROUP_SCOPES
        for row in scores.rows.get((MAIN, scope, "auc"), ())
    }
    columns = [
        Column("Subgroup", [f"{scope.capitalize()}: {name}" for scope, name in sizes]),
        Column("Participants", list(sizes.values()), ",.0f"),
    ]
    for metric, spec in _IN_PARTS.items():
        estimates = [scores.parts(scope, metric).get(name, Estimate()) for scope, name in sizes]
        columns.append(estimated(METRICS[metric][0], estimates, spec))
    caption = (
        "Pooled, with 95% confidence intervals. Recall is the share of the "
        f"{results.classes.positive} group who were recognised, and specificity that of the "
        f"{results.classes.negative} group. Overlapping intervals do not show that subgroups fare "
        "alike."
    )
    return Table("subgroup-scores", "Scores by sex, age and motion", caption, columns)


def motion(results: Results) -> Table | None:
    rows = lookup.select(results.motion)
    if rows.empty or not lookup.score(results, "auc").known:
        return None
    rows = rows[rows["method"].isin([MAIN, NEUTRAL])]
    trends = [Estimate(*own) for own in rows[["rho", "ci_low", "ci_high"]].to_numpy(float)]
    called = f"Called {results.classes.positive}"
    high, low = ([f"of {n:,}" for n in own] for own in (rows["n_high"], rows["n"] - rows["n_high"]))
    return Table(
        "motion-trends",
        "How the score follows motion",
        "Spearman's ρ between probability and mean displacement within each group, with its 95% "
        "confidence interval. It is near 0 for a score that ignores motion.",
        [
            Column("Score", rows["method"].map(METHOD_NAMES)),
            Column("Group", [results.classes[label] for label in rows["label"]]),
            estimated("ρ", trends, "+.2f"),
            Column(f"{called}, over {HIGH_MOTION} mm", rows["called_high"], ".0%", high),
            Column(f"{called}, the others", rows["called_low"], ".0%", low),
        ],
    )


def site_sizes(results: Results) -> dict[str, int]:
    rows = lookup.scored_predictions(results)
    return {} if rows.empty else rows.groupby("site")["participant_id"].nunique().to_dict()


def comparison(results: Results) -> Table | None:
    methods = lookup.scored_methods(results)
    if len(methods) < 2 or results.differences is None:
        return None
    gaps, p = zip(*(lookup.difference(results, method) for method in methods), strict=True)
    return Table(
        "comparison",
        "Paired comparisons",
        "Every method had the same folds. The difference is ID-GCN minus that method, averaged "
        "over folds. The p-values allow for overlapping folds, but not for the number of methods.",
        [
            Column("Method", [METHOD_NAMES[method] for method in methods]),
            *(
                estimated(
                    METRICS[metric][0],
                    [lookup.score(results, metric, m) for m in methods],
                    METRICS[metric][1],
                )
                for metric in ("auc", "within_site_auc", "matched_auc", "balanced_accuracy")
                if lookup.score(results, metric).known
            ),
            estimated("Difference in AUC", gaps, "+.3f"),
            Column("p", p, "p"),
        ],
    )


def permutations(results: Results) -> Table | None:
    rows = lookup.select(results.permutations)
    if rows.empty:
        return None
    return Table(
        "permutations",
        "Permutation test",
        "The first repeat, run again with the labels shuffled within each site.",
        [
            Column("Metric", [METRICS[metric][0] for metric in rows["metric"]]),
            Column("Observed", rows["observed"], ".3f"),
            Column("Shuffled mean", rows["null_mean"], ".3f"),
            Column("Shuffled SD", rows["null_sd"], ".3f"),
            Column("Permutations", rows["permutations"], ",.0f"),
            Column("p", rows["p"], "p"),
        ],
    )
