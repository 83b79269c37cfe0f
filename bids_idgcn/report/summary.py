"""The result in plain words, for the top of the report and for the log."""

from typing import NamedTuple

import pandas as pd

from bids_idgcn.core.results import AtlasMaps, Results
from bids_idgcn.report import lookup
from bids_idgcn.report.lookup import CHANCE, SIGNIFICANCE, flag, people
from bids_idgcn.report.text.wording import Estimate, count, in_words, number, p_clause

NOT_A_DIAGNOSIS = (
    "This is a research tool, not a diagnosis. "
    "Its predictions must not guide decisions about anyone."
)
_SMALL_GROUP = 10
_WEAK_STABILITY = 0.4
_REFERENCES = {
    "tangent-ridge": "a linear model of the same connectivity (tangent-space ridge)",
    "confounds": "a model with no brain data (confounds alone)",
}


class Finding(NamedTuple):
    """A sentence or two; ``warning`` marks one that limits what the result means."""

    text: str
    warning: bool = False
    motion: bool = False


def headline(results: Results) -> list[str]:
    """What the analysis found and how far to trust it, most important first."""
    return [
        *([synthetic_notice(results)] if results.synthetic else []),
        *(finding.text for finding in findings(results)),
        NOT_A_DIAGNOSIS,
    ]


def synthetic_notice(results: Results) -> str:
    what = "These data, or the model's training data," if results.applied else "These data"
    return f"{what} are synthetic: no result here says anything about real people."


def findings(results: Results) -> list[Finding]:
    """The headline, without the two notices that the page shows as banners."""
    auc = lookup.score(results, "auc")
    found = [
        *(_application(results) if results.applied else []),
        *(Finding(text, warning=True) for text in results.caveats),
        _performance(results, auc),
        _chance(results, auc),
        _small_group(results, auc),
        _confounding(results),
        _decisions(results),
        *(_against(results, method) for method in _REFERENCES),
        _within_sites(results),
        _permutation(results),
        _stability(results.maps[0]),
    ]
    return [finding for finding in found if finding]


def at_chance(results: Results) -> bool:
    """Whether the confidence interval fails to put the AUC above chance."""
    return lookup.score(results, "auc").low <= CHANCE


def _application(results: Results) -> list[Finding]:
    rows = lookup.new_predictions(results)
    if rows.empty:
        return [Finding("The model was applied to nobody.", warning=True)]
    positive = results.classes.positive
    threshold = number(results.model.threshold)
    if len(rows) == 1:
        row = rows.iloc[0]
        opening = (
            f"The model gives {row['participant_id']} a probability of "
            f"{number(row['probability'])} for {positive}. With its threshold of {threshold}, "
            f"the prediction is {row['prediction']}."
        )
    else:
        who = count(people(rows), "participant")
        if len(rows) > people(rows):
            who = f"{len(rows):,} visits of {who}"
        calls = [f"{n} for {(rows['prediction'] == n).sum():,}" for n in results.classes[::-1]]
        opening = f"The model was applied to {who}. It predicts {in_words(calls)}."
    found = [Finding(opening)]
    if known := people(rows[flag(rows, "in_training")]):
        verb = "was" if known == 1 else "were"
        where = "in, or related to someone in," if results.evaluation.families else "in"
        text = (
            f"{count(known, 'participant')} {verb} {where} the model's training set. Such "
            "predictions look better than they are, so they are flagged and left out of every "
            "score."
        )
        found.append(Finding(text, warning=True))
    if unseen := sorted(rows.loc[~flag(rows, "site_seen"), "site"].astype(str).unique()):
        text = (
            f"The model has not seen {'site' if len(unseen) == 1 else 'the sites'} "
            f"{in_words(unseen)}, and uses its mean site effect there. Probabilities can be "
            "shifted at a new site."
        )
        found.append(Finding(text, warning=True))
    return found


def _performance(results: Results, auc: Estimate) -> Finding:
    negative, positive = results.classes
    rows = lookup.scored_predictions(results)
    if auc.known:
        who = f"{count(people(rows), 'participant')} whom it was not trained on"
        if not results.applied and results.evaluation.cv == "leave-site-out":
            who = f"{count(people(rows), 'participant')} at sites that it was not trained on"
        return Finding(
            f"In {who}, ID-GCN scored an AUC of {auc.describe()} for {positive} against "
            f"{negative}, where 0.5 is chance and 1 is perfect."
        )
    if not results.applied and results.evaluation.cv == "none":
        trained = count(people(results.samples.dropna(subset="label")), "participant")
        return Finding(
            f"ID-GCN was trained on {trained} to tell {positive} from {negative}. It was not "
            "cross-validated, so nothing here says how well it predicts."
        )
    if rows.empty:
        return Finding(
            f"Accuracy was not measured here. That takes a study of {positive} against {negative}, "
            "with labels for people who are new to the model."
        )
    return Finding(
        f"No AUC was measured in the {count(people(rows), 'labelled participant')}: "
        "that takes enough people of both classes."
    )


def _chance(results: Results, auc: Estimate) -> Finding | None:
    if auc.known and not auc.bounded:
        text = "The AUC has no confidence interval, so it cannot be told from chance."
    elif auc.high < CHANCE:
        text = "The result is below chance. Check the labels, and the balance of each site."
    elif at_chance(results):
        text = "The result cannot be told from chance: its confidence interval includes 0.5."
    else:
        return None
    if results.maps[0].edges is not None:
        text += " Do not interpret the edges and regions."
    return Finding(text, warning=True)


def _small_group(results: Results, auc: Estimate) -> Finding | None:
    rows = lookup.scored_predictions(results)
    if not auc.known or rows.empty:
        return None
    size, name = min((people(rows[rows["label"] == name]), name) for name in results.classes)
    if size >= _SMALL_GROUP:
        return None
    return Finding(
        f"The {name} group has only {count(size, 'scored participant')}, too few to trust the "
        "scores or their confidence intervals.",
        warning=True,
    )


def _confounding(results: Results) -> Finding | None:
    if results.confounding is None or not results.confounding.confounded:
        return None
    opening = "This study is confounded: the label can be told without looking at the brain."
    return Finding(" ".join([opening, *results.confounding.reasons]), warning=True)


def _permutation(results: Results) -> Finding | None:
    rows = lookup.select(results.permutations, metric="auc")
    if rows.empty or pd.isna(rows["p"].iloc[0]):
        return None
    row = rows.iloc[0]
    shuffles = int(row["permutations"])
    text = (
        f"With the labels shuffled within sites, the AUC averaged {number(row['null_mean'])} "
        f"({count(shuffles, 'permutation')}, {p_clause(row['p'])})."
    )
    if 1 / (shuffles + 1) > SIGNIFICANCE:
        return Finding(f"{text} That is too few permutations to reach p = {SIGNIFICANCE}.")
    if row["p"] > SIGNIFICANCE:
        return Finding(f"{text} The real labels did not do clearly better.", warning=True)
    return Finding(text)


def _decisions(results: Results) -> Finding | None:
    balanced, recall, specificity = (
        lookup.score(results, metric) for metric in ("balanced_accuracy", "recall", "specificity")
    )
    if not (balanced.known and recall.known and specificity.known):
        return None
    negative, positive = results.classes
    return Finding(
        f"ID-GCN was right for {recall.value:.0%} of the {positive} group and "
        f"{specificity.value:.0%} of the {negative} group: a balanced accuracy of "
        f"{balanced.describe('.0%')}."
    )


def _against(results: Results, method: str) -> Finding | None:
    other = lookup.score(results, "auc", method)
    if not other.known:
        return None
    gap, _ = lookup.difference(results, method)
    name = _REFERENCES[method]
    if not gap.bounded:
        return Finding(f"The AUC is {number(other.value)} for {name}; the gap was not tested.")
    verdict = (
        "better" if gap.low > 0 else "worse" if gap.high < 0 else "neither clearly better nor worse"
    )
    return Finding(
        f"ID-GCN is {verdict} than {name}, whose AUC is {number(other.value)}: "
        f"the mean difference over folds is {gap.describe('+.3f')}.",
        warning=gap.high < 0 or (method == "confounds" and gap.low <= 0),
    )


def _within_sites(results: Results) -> Finding | None:
    within = lookup.score(results, "within_site_auc")
    if not within.known or results.samples["site"].nunique() < 2:
        return None
    text = f"Comparing people only within their own site, the AUC is {within.describe()}"
    if within.low <= CHANCE < within.high:
        return Finding(f"{text}, which cannot be told from chance.", not at_chance(results))
    return Finding(f"{text}.", warning=within.high <= CHANCE)


def _stability(maps: AtlasMaps) -> Finding | None:
    real, shuffled = (lookup.split_half(maps, "importance", k) for k in ("real", "shuffled"))
    if not real.known:
        return None
    text = f"Edge maps from two separate halves of the cohort correlate at r = {number(real.value)}"
    if not shuffled.known:
        return Finding(f"{text}.")
    text += f", against {number(shuffled.value)} with shuffled labels."
    if min(real.value, real.low) <= max(shuffled.value, shuffled.high):
        return Finding(
            f"{text} Shuffled labels can agree as well, so the map as a whole is no evidence of "
            "a group difference.",
            warning=True,
        )
    if real.value < _WEAK_STABILITY:
        text += " That is weak: expect another cohort to rank the edges differently."
    return Finding(text)
