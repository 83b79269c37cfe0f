"""Sentences on what a saved model predicted, and for whom that means little."""

from collections.abc import Iterator

import pandas as pd

from bids_idgcn.core.results import HIGH_MOTION, NEUTRAL, Results
from bids_idgcn.report import lookup
from bids_idgcn.report.blocks import Paragraph
from bids_idgcn.report.lookup import flag, people
from bids_idgcn.report.text.wording import count, in_words, number


def application(results: Results) -> Iterator[Paragraph]:
    rows = lookup.new_predictions(results)
    if rows.empty:
        yield Paragraph("The model was applied to nobody.", warning=True)
        return
    judged = lookup.known(rows, "probability")
    if len(rows) == 1:
        yield from _one_visit(results, rows.iloc[0])
    else:
        who = count(people(rows), "participant")
        if len(rows) > people(rows):
            who = f"{len(rows):,} visits of {who}"
        calls = [f"{n} for {(rows['prediction'] == n).sum():,}" for n in results.classes[::-1]]
        outcome = f"It predicts {in_words(calls)}." if len(judged) else "It judged none of them."
        yield Paragraph(f"The model was applied to {who}. {outcome}")
        yield from unlike(rows)
    if known := people(rows[flag(rows, "in_training")]):
        verb = "was" if known == 1 else "were"
        where = "in, or related to someone in," if results.evaluation.families else "in"
        yield Paragraph(
            f"{count(known, 'participant')} {verb} {where} the model's training set. Such "
            "predictions look better than they are, so they are flagged and left out of every "
            "score.",
            warning=True,
        )
    if unseen := sorted(judged.loc[~flag(judged, "site_seen"), "site"].astype(str).unique()):
        yield Paragraph(
            f"The model has not seen {'site' if len(unseen) == 1 else 'the sites'} "
            f"{in_words(unseen)}, and uses its mean site effect there. Probabilities can be "
            "shifted at a new site.",
            warning=True,
        )


def unlike(rows: pd.DataFrame) -> Iterator[Paragraph]:
    if len(refused := lookup.known(rows, "unlike_training")):
        verb = "is" if len(refused) == 1 else "are"
        yield Paragraph(
            f"{count(len(refused), 'scan')} got no prediction, and {verb} in no score, for being "
            f"unlike the training data: {in_words(refused['participant_id'].unique(), most=4)}. "
            "The table of predictions gives each reason.",
            warning=True,
        )


def _one_visit(results: Results, row: pd.Series) -> Iterator[Paragraph]:
    who, positive = row["participant_id"], results.classes.positive
    if pd.isna(row["probability"]):
        reason = str(row.get("unlike_training")).rstrip(".")
        yield Paragraph(
            f"The model gives {who} no prediction, since the scan is unlike its training data: "
            f"{reason}.",
            warning=True,
        )
        return
    yield Paragraph(
        f"The model gives {who} a probability of {number(row['probability'])} for {positive}. "
        f"With its threshold of {number(results.model.threshold)}, the prediction is "
        f"{row['prediction']}."
    )
    sentences, moved = [], False
    if len(motion := lookup.known(results.samples, "mean_fd")):
        moved = motion["mean_fd"].max() > HIGH_MOTION
        sentences.append(f"Mean head motion was {number(motion['mean_fd'].max())} mm.")
        if moved:
            sentences.append(f"Above {HIGH_MOTION} mm, motion alone can shift a probability.")
    if len(neutral := lookup.known(results.predictions.get(NEUTRAL), "probability")):
        sentences.append(
            "With the model's dependence on head motion taken out, the probability is "
            f"{number(neutral['probability'].iloc[0])}."
        )
    if sentences:
        yield Paragraph(" ".join(sentences), warning=moved)
