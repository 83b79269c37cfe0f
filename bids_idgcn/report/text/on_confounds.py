"""Sentences on whether the score reflects head motion, or anything else but the diagnosis."""

from collections.abc import Iterator

import pandas as pd

from bids_idgcn.core.results import HIGH_MOTION, MAIN, NEUTRAL, Results
from bids_idgcn.report import lookup
from bids_idgcn.report.blocks import Paragraph
from bids_idgcn.report.lookup import CHANCE
from bids_idgcn.report.text.wording import confound_words, count, in_words, number

_FEWEST_MOVERS = 5


def verdict(results: Results) -> Paragraph | None:
    if results.confounding is None or not results.confounding.confounded:
        return None
    by = confound_words(results.confounding.telling)
    opening = (
        f"This study is confounded{f' by {by}' if by else ''}: the label can be told without "
        "looking at the brain."
    )
    return Paragraph(" ".join([opening, *results.confounding.reasons]), warning=True)


def checked(results: Results) -> Paragraph | None:
    """Which confounds the verdict rests on, and which it could not."""
    if (found := results.confounding) is None:
        return None
    lists = {
        "Confounds that were available, and checked": found.available,
        "The same for everyone": found.constant,
        "Not available, so not ruled out": found.unavailable,
    }
    sentences = [f"{lead}: {confound_words(names)}." for lead, names in lists.items() if names]
    return Paragraph(" ".join(sentences)) if sentences else None


def covariates(results: Results) -> Paragraph | None:
    if not results.model.covariates:
        return None
    names = confound_words(results.model.covariates)
    return Paragraph(f"The influence of {names} was taken out of ID-GCN's score.")


def motion(results: Results) -> Paragraph | None:
    """How the score follows motion, the AUC among people who moved alike, and the neutral AUC."""
    if not lookup.score(results, "auc").known:
        return None
    if lookup.known(results.samples, "mean_fd").empty:
        return Paragraph("There are no motion figures, so the score may follow head motion unseen.")
    trends = lookup.known(lookup.select(results.motion, method=MAIN), "rho")
    follows = not trends.empty and bool(((trends["ci_low"] > 0) | (trends["ci_high"] < 0)).any())
    matched = lookup.score(results, "matched_auc")
    vanishes = matched.low <= CHANCE < lookup.score(results, "auc").low
    sentences = [*_trend(results, trends, follows), _matched(results, vanishes)]
    if (neutral := lookup.score(results, "auc", NEUTRAL)).known:
        sentences.append(
            "With its dependence on motion taken out, the same model (motion-neutral ID-GCN) "
            f"scores {neutral.describe()}."
        )
    return Paragraph(" ".join(sentences), warning=follows or vanishes)


def matched_on(results: Results) -> str:
    known = [name for name in ("age", "sex") if len(lookup.known(results.samples, name))]
    return in_words(["site", *known, "motion"])


def _trend(results: Results, trends: pd.DataFrame, follows: bool) -> Iterator[str]:
    if trends.empty:
        return
    each = [
        f"{number(row['rho'])} in {results.classes[row['label']]}"
        for row in trends.to_dict("records")
    ]
    opening = "The score does not clearly follow head motion within a group"
    if follows:
        way = "higher" if trends.loc[trends["rho"].abs().idxmax(), "rho"] > 0 else "lower"
        opening = f"The score follows head motion: within a group, those who move more score {way}"
    yield f"{opening} (ρ = {in_words(each)})."
    controls = lookup.select(trends, label=0).dropna(subset=["called_high", "called_low"])
    for row in controls.to_dict("records"):
        if min(row["n_high"], row["n"] - row["n_high"]) >= _FEWEST_MOVERS:
            yield (
                f"In the {results.classes.negative} group, {row['called_high']:.0%} of the "
                f"{row['n_high']:,} who moved more than {HIGH_MOTION} mm were called "
                f"{results.classes.positive}, against {row['called_low']:.0%} of the others."
            )


def _matched(results: Results, vanishes: bool) -> str:
    matched = lookup.score(results, "matched_auc")
    if not matched.known:
        return f"Too few people can be matched on {matched_on(results)} to score matched pairs."
    size = int(lookup.select(results.metrics, metric="matched_auc", method=MAIN)["n"].max())
    return (
        f"Among {count(size, 'participant')} in pairs matched on {matched_on(results)}, the AUC is "
        f"{matched.describe()}{', which cannot be told from chance' if vanishes else ''}."
    )


def duplicates(results: Results) -> Paragraph | None:
    """Copies of one scan are made one family, which is how they are paired here."""
    rows = lookup.select(results.exclusions, stage="duplicate")
    if rows.empty:
        return None
    copies = results.samples[results.samples["participant_id"].isin(rows["participant_id"])]
    opposed = [
        " and ".join(own["participant_id"].unique())
        for _, own in copies.groupby("family")
        if own["label"].nunique() > 1
    ]
    if not opposed:
        return None
    shown = "; ".join(opposed[:3]) + (f"; and {len(opposed) - 3:,} more" if opposed[3:] else "")
    return Paragraph(
        f"{count(len(opposed), 'scan')} {'appears' if len(opposed) == 1 else 'appear'} twice with "
        f"opposite diagnoses, so one label of each pair is wrong: {shown}. Both copies are "
        "included, and no fold separates them.",
        warning=True,
    )
