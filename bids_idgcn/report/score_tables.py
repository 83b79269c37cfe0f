"""Tables of how well the model predicted: overall, by site, and against other methods."""

from bids_idgcn.core.results import MAIN, Results
from bids_idgcn.report import lookup
from bids_idgcn.report.blocks import Cell, Table, estimated, figures, numeric, words
from bids_idgcn.report.lookup import Estimate, method_name
from bids_idgcn.report.wording import p_value

METRICS = {
    "auc": ("AUC", ".3f", "Share of pairs in which {positive} scores above {negative}"),
    "within_site_auc": ("Within-site AUC", ".3f", "The same, for pairs from one site (pooled)"),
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


def scope_note(results: Results) -> str:
    if lookup.headline_scope(results) == "fold-mean":
        return "Means over the test folds, with 95% confidence intervals."
    return "All scored predictions pooled, with 95% confidence intervals."


def metrics(results: Results) -> Table | None:
    rows = [
        [Cell(title), estimated(estimate, spec), Cell(meaning.format(**results.classes._asdict()))]
        for metric, (title, spec, meaning) in METRICS.items()
        if (estimate := lookup.score(results, metric)).known
    ]
    columns = words("Metric") + figures("ID-GCN") + words("Meaning")
    return Table("metrics", "Scores", scope_note(results), columns, rows) if rows else None


def sites(results: Results) -> Table | None:
    shown = ("auc", "balanced_accuracy", "recall", "specificity")
    scores = {metric: lookup.site_scores(results, metric) for metric in shown}
    names = sorted({site for by_site in scores.values() for site in by_site})
    if len(names) < 2:
        return None
    sizes = site_sizes(results)
    return Table(
        "site-scores",
        "Scores at each site",
        "With 95% confidence intervals. A site with one class has no AUC.",
        words("Site") + figures("Participants", *(METRICS[metric][0] for metric in shown)),
        [
            [
                Cell(site),
                numeric(sizes.get(site), ",.0f"),
                *(
                    estimated(scores[m].get(site, Estimate()), ".2f" if m == "auc" else ".0%")
                    for m in shown
                ),
            ]
            for site in names
        ],
    )


def site_sizes(results: Results) -> dict[str, int]:
    rows = lookup.scored_predictions(results)
    if rows.empty:
        return {}
    return {str(s): n for s, n in rows.groupby("site")["participant_id"].nunique().items()}


def comparison(results: Results) -> Table | None:
    methods = lookup.scored_methods(results)
    if len(methods) < 2:
        return None
    shown = ("auc", "within_site_auc", "balanced_accuracy")
    rows = []
    for method in methods:
        gap, p = lookup.difference(results, method)
        rows.append(
            [
                Cell(method_name(method)),
                *(estimated(lookup.score(results, m, method), METRICS[m][1]) for m in shown),
                *([Cell("")] * 2 if method == MAIN else [estimated(gap, "+.3f"), Cell(p_value(p))]),
            ]
        )
    return Table(
        "comparison",
        "Paired comparisons",
        "Every method had the same folds. The difference is ID-GCN minus that method, averaged "
        "over folds. The p-values allow for overlapping folds, but not for the number of methods.",
        words("Method") + figures(*(METRICS[m][0] for m in shown), "Difference in AUC", "p"),
        rows,
    )


def permutations(results: Results) -> Table | None:
    tests = lookup.present(results.permutations)
    if tests is None:
        return None
    rows = []
    for test in tests.to_dict("records"):
        title, spec, _ = METRICS.get(test["metric"], (test["metric"], ".3f", ""))
        values = [numeric(test[column], spec) for column in ("observed", "null_mean", "null_sd")]
        rows.append(
            [Cell(title), *values, numeric(test["permutations"], ",.0f"), Cell(p_value(test["p"]))]
        )
    return Table(
        "permutations",
        "Permutation test",
        "The first repeat, run again with the labels shuffled within each site.",
        words("Metric") + figures("Observed", "Shuffled mean", "Shuffled SD", "Permutations", "p"),
        rows,
    )
