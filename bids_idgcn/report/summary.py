"""The result in plain words, for the top of the report and for the log."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pandas as pd

from bids_idgcn.core.results import PACKAGED, Results
from bids_idgcn.report import lookup
from bids_idgcn.report.blocks import Paragraph
from bids_idgcn.report.lookup import CHANCE, SIGNIFICANCE, people
from bids_idgcn.report.text import on_confounds, on_maps, on_predictions
from bids_idgcn.report.text.wording import Estimate, count, number, p_clause

NOT_A_DIAGNOSIS = (
    "This is a research tool, not a diagnosis. "
    "Its predictions must not guide decisions about anyone."
)
_SMALL_GROUP = 10
_PACKAGED_TERMS = (
    "The packaged model was made from ABIDE, which is for non-commercial research under "
    "CC BY-NC-SA 3.0. Credit it in what you publish."
)
_REFERENCES = {
    PACKAGED: "the packaged ABIDE model",
    "tangent-ridge": "a linear model of the same connectivity (tangent-space ridge)",
    "confounds": "a model with no brain data (confounds alone)",
}


class Summary(NamedTuple):
    """The result with what most limits it, then head motion, then the rest."""

    first: list[Paragraph]
    motion: list[Paragraph]
    rest: list[Paragraph]


def headline(results: Results) -> list[str]:
    """What the analysis found and how far to trust it, most important first."""
    return [
        *([synthetic_notice(results)] if results.synthetic else []),
        *(paragraph.text for part in summarise(results) for paragraph in part),
        NOT_A_DIAGNOSIS,
    ]


def synthetic_notice(results: Results) -> str:
    what = "These data, or the model's training data," if results.applied else "These data"
    return f"{what} are synthetic: no result here says anything about real people."


def summarise(results: Results) -> Summary:
    auc = lookup.score(results, "auc")
    assessed = auc.known or not results.applied  # Confounds mislead a score, or a training.
    first = [
        *(on_predictions.application(results) if results.applied else []),
        _performance(results, auc),
        _chance(results, auc),
        _small_group(results, auc),
        on_confounds.verdict(results) if assessed else None,
        _packaged_does_better(results),
    ]
    rest = [
        *(Paragraph(text, warning=True) for text in results.caveats),
        *([] if results.applied else on_predictions.unlike(lookup.new_predictions(results))),
        on_confounds.duplicates(results),
        on_confounds.covariates(results),
        _decisions(results),
        *(_against(results, method) for method in _REFERENCES),
        on_confounds.checked(results) if assessed else None,
        _within_sites(results),
        _permutation(results),
        *_maps(results),
        Paragraph(_PACKAGED_TERMS) if lookup.uses_packaged_model(results) else None,
    ]
    return Summary(_given(first), _given([on_confounds.motion(results)]), _given(rest))


def _given(paragraphs: Iterable[Paragraph | None]) -> list[Paragraph]:
    return [paragraph for paragraph in paragraphs if paragraph]


def at_chance(results: Results) -> bool:
    """Whether the confidence interval fails to put the AUC above chance."""
    return lookup.score(results, "auc").low <= CHANCE


def _performance(results: Results, auc: Estimate) -> Paragraph:
    negative, positive = results.classes
    rows = lookup.scored_predictions(results)
    if auc.known:
        who = f"{count(people(rows), 'participant')} whom it was not trained on"
        if not results.applied and results.evaluation.cv == "leave-site-out":
            who = f"{count(people(rows), 'participant')} at sites that it was not trained on"
        return Paragraph(
            f"In {who}, ID-GCN scored an AUC of {auc.describe()} for {positive} against "
            f"{negative}, where 0.5 is chance and 1 is perfect."
        )
    if not results.applied and results.evaluation.cv == "none":
        trained = count(people(results.samples.dropna(subset="label")), "participant")
        return Paragraph(
            f"ID-GCN was trained on {trained} to tell {positive} from {negative}. It was not "
            "cross-validated, so nothing here says how well it predicts."
        )
    if people(rows) < 2:
        return Paragraph(
            f"Accuracy was not measured here. That takes a study of {positive} against {negative}, "
            "with labels for people who are new to the model."
        )
    return Paragraph(
        f"No AUC was measured in the {count(people(rows), 'labelled participant')}: "
        "that takes enough people of both classes."
    )


def _chance(results: Results, auc: Estimate) -> Paragraph | None:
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
    return Paragraph(text, warning=True)


def _small_group(results: Results, auc: Estimate) -> Paragraph | None:
    rows = lookup.scored_predictions(results)
    if not auc.known or rows.empty:
        return None
    size, name = min((people(rows[rows["label"] == name]), name) for name in results.classes)
    if size >= _SMALL_GROUP:
        return None
    return Paragraph(
        f"The {name} group has only {count(size, 'scored participant')}, too few to trust the "
        "scores or their confidence intervals.",
        warning=True,
    )


def _permutation(results: Results) -> Paragraph | None:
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
        return Paragraph(f"{text} That is too few permutations to reach p = {SIGNIFICANCE}.")
    if row["p"] > SIGNIFICANCE:
        return Paragraph(f"{text} The real labels did not do clearly better.", warning=True)
    return Paragraph(text)


def _decisions(results: Results) -> Paragraph | None:
    balanced, recall, specificity = (
        lookup.score(results, metric) for metric in ("balanced_accuracy", "recall", "specificity")
    )
    if not (balanced.known and recall.known and specificity.known):
        return None
    negative, positive = results.classes
    return Paragraph(
        f"ID-GCN was right for {recall.value:.0%} of the {positive} group and "
        f"{specificity.value:.0%} of the {negative} group: a balanced accuracy of "
        f"{balanced.describe('.0%')}."
    )


def _against(results: Results, method: str) -> Paragraph | None:
    other = lookup.score(results, "auc", method)
    if not other.known or (method == PACKAGED and _packaged_does_better(results)):
        return None
    gap, _ = lookup.difference(results, method)
    name = _REFERENCES[method]
    if method == "confounds" and on_confounds.verdict(results):
        return Paragraph(
            f"The AUC is {number(other.value)} for {name}. In a confounded study, a higher AUC "
            "than that does not show that ID-GCN reads the diagnosis."
        )
    if gap.low > 0 and at_chance(results):
        return Paragraph(
            f"The AUC is {number(other.value)} for {name}, and ID-GCN's may be chance."
        )
    if not gap.bounded:
        return Paragraph(f"The AUC is {number(other.value)} for {name}; the gap was not tested.")
    verdict = (
        "better" if gap.low > 0 else "worse" if gap.high < 0 else "neither clearly better nor worse"
    )
    return Paragraph(
        f"ID-GCN is {verdict} than {name}, whose AUC is {number(other.value)}: "
        f"the mean difference over folds is {gap.describe('+.3f')}.",
        warning=gap.high < 0 or (method == "confounds" and gap.low <= 0),
    )


def _packaged_does_better(results: Results) -> Paragraph | None:
    own, packaged = lookup.score(results, "auc"), lookup.score(results, "auc", PACKAGED)
    if not packaged.value > own.value:
        return None
    gap, _ = lookup.difference(results, PACKAGED)
    sure = "" if gap.high < 0 else ", though that gap may be chance"
    adapt = f", or adapt it with --start-from {PACKAGED} --analysis-label adapted"
    return Paragraph(
        f"The packaged ABIDE model does better here than the model trained on this study: an AUC "
        f"of {packaged.describe()} against {number(own.value)}{sure}. Apply it with --model "
        f"{PACKAGED} --analysis-label packaged{'' if results.model.started_from else adapt}.",
        warning=True,
    )


def _within_sites(results: Results) -> Paragraph | None:
    within = lookup.score(results, "within_site_auc")
    if not within.known or results.samples["site"].nunique() < 2:
        return None
    text = f"Comparing people only within their own site, the AUC is {within.describe()}"
    if within.low <= CHANCE < within.high:
        return Paragraph(f"{text}, which cannot be told from chance.", not at_chance(results))
    return Paragraph(f"{text}.", warning=within.high <= CHANCE)


def _maps(results: Results) -> Iterator[Paragraph]:
    for maps in results.maps:
        name = f"{maps.atlas.name}: " if len(results.maps) > 1 else ""
        found = [
            on_maps.edges(maps),
            on_maps.networks(maps, results.classes),
            on_maps.importance(maps, results.model.started_from),
        ]
        for paragraph in _given(found):
            yield Paragraph(name + paragraph.text, paragraph.warning)
