"""The methods text on who was analysed, who was not, and what their series had undergone."""

from collections.abc import Iterator

import pandas as pd

from bids_idgcn import __version__
from bids_idgcn.connectivity.windows import BAND, STEP_SECONDS
from bids_idgcn.core.records import Atlas, Processing
from bids_idgcn.core.results import Results
from bids_idgcn.report import lookup
from bids_idgcn.report.lookup import people
from bids_idgcn.report.text.wording import count, in_words

ATLASES = {
    "HO110": "the Harvard-Oxford atlas (Desikan et al., 2006)",
    "CC200": "the CC200 atlas (Craddock et al., 2012)",
}
# Poor quality is one stage, whose causes these words of its reasons tell apart.
_LIMITS = {
    "--max-mean-fd": "for head motion",
    "displacement is unknown": "whose head motion was unknown",
    "--min-time": "for too little usable scan time",
}
_WHY = _LIMITS | {
    "failed": "whose data could not be read",
    "quality": "for poor data quality",
    "selection": "who were not selected",
    "unlike-training": "whose scans were unlike the others",
    "no-data": "who had no scan",
    "no-label": "who had no label",
    "in-training": "who were in the starting model's training set",
    "duplicate": "whose scans were copies of others",
}


def participants(results: Results) -> Iterator[str]:
    analysed = lookup.analysed(results)
    about, labels = [], analysed["label"]
    if labels.notna().any():
        groups = {results.classes[n]: labels == n for n in (1, 0)} | {
            "without a label": labels.isna()
        }
        about = [f"{people(analysed[own]):,} {name}" for name, own in groups.items() if own.any()]
    if len(analysed) > people(analysed):
        about.append(f"{len(analysed):,} visits")
    who = count(people(analysed), "participant") + (f" ({', '.join(about)})" if about else "")
    yield (
        f"Resting-state fMRI data of {who} from {count(analysed['site'].nunique(), 'site')} were "
        f"analysed with bids-idgcn {__version__}."
    )
    if results.where:
        yield f"Participants were selected by {in_words(results.where, most=None)}."
    if results.max_mean_fd:
        yield f"The limit on mean framewise displacement was {results.max_mean_fd:g} mm."
    yield _excluded(lookup.left_out(results))
    if others := people(results.samples) - people(analysed):
        who = f"A further {count(others, 'participant')}"
        if results.applied:
            yield f"{who} got no prediction, because their scans were unlike the training data."
        else:
            predicted = len(lookup.known(lookup.new_predictions(results), "probability"))
            yield (
                f"{who} had no label, and took no part in training, scores or tests"
                f"{'; the final model only predicted them' if predicted else ''}."
            )


def _excluded(rows: pd.DataFrame) -> str:
    if rows.empty:
        return "Nobody was excluded."
    parts = []
    rows = rows.drop_duplicates("participant_id")
    stages = rows["stage"]
    for limit in _LIMITS:
        stages = stages.mask(rows["reason"].str.contains(limit, na=False), limit)
    for stage, own in rows.groupby(stages, sort=False):
        groups = [f"{n:,} {name}" for name, n in own["label"].value_counts().sort_index().items()]
        detail = f" ({', '.join(groups)})" if own["label"].notna().all() else ""
        parts.append(f"{len(own):,} {_WHY.get(str(stage), f'as “{stage}”')}{detail}")
    verb = "was" if people(rows) == 1 else "were"
    return f"{count(people(rows), 'participant')} {verb} excluded: {in_words(parts, most=None)}."


def series(results: Results) -> Iterator[str]:
    atlases = [_regions(maps.atlas) for maps in results.maps]
    yield f"Time series were the means of {in_words(atlases, most=None)}."
    if results.processing:
        yield from _processing(results.processing)
    if results.regressors:
        yield f"The regressors were {_regressors(results.regressors)}."
    yield "Connectivity, R, was the Pearson correlation between regions."
    if results.model.recipe.dynamic_features:
        length = f" of {results.processing.window:g} s" if results.processing else ""
        yield (
            f"Its variability was each edge's standard deviation over sliding windows{length}, "
            f"every {STEP_SECONDS:g} s, of the series filtered at {BAND[0]}–{BAND[1]} Hz."
        )


def _regions(atlas: Atlas) -> str:
    return f"{len(atlas):,} regions of {ATLASES.get(atlas.name, f'the {atlas.name} atlas')}"


def _regressors(names: tuple[str, ...]) -> str:
    """Numbered ones, such as ``cosine00``, are named by their first and last."""
    kinds: dict[str, list[str]] = {}
    for name in names:
        kinds.setdefault(name.rstrip("0123456789"), []).append(name)
    parts = []
    for own in kinds.values():
        first, *later = sorted(own, key=lambda name: (len(name), name))
        parts += [f"{first} to {later[-1]}"] if len(own) > 2 else own
    return in_words(parts, most=None)


def _processing(processing: Processing) -> Iterator[str]:
    done = {
        "nuisance regression": processing.nuisance_regression,
        "global signal regression": processing.global_signal_regression,
    }
    if processing.strategy == "none":
        yield "No confounds were regressed out."
    elif processing.strategy:
        yield (
            f"They were denoised with the “{processing.strategy}” strategy, "
            f"{'with' if processing.global_signal_regression else 'without'} global signal "
            "regression."
        )
    else:
        known = [f"{'with' if v else 'without'} {k}" for k, v in done.items() if v is not None]
        yield f"They arrived already processed{', ' if known else ''}{in_words(known)}."
    if processing.fd_thresh:
        yield f"Volumes displaced by more than {processing.fd_thresh:g} mm were censored."
    yield "Any volume that was empty, or a spike far outside a run's range, was censored."
    high, low = processing.high_pass, processing.low_pass
    if high and low:
        yield f"Series were band-pass filtered at {high:.3g}–{low:.3g} Hz."
    elif high or low:
        yield f"Series were {'high' if high else 'low'}-pass filtered at {high or low:.3g} Hz."
