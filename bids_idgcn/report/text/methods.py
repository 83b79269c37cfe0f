"""A methods section with citations, written from the settings that an analysis really used."""

from collections.abc import Iterator
from typing import NamedTuple

from bids_idgcn.core.results import (
    FINDING_Q,
    MAIN,
    METHOD_NAMES,
    NEUTRAL,
    PACKAGED,
    AtlasMaps,
    EvaluationSummary,
    Results,
)
from bids_idgcn.report import lookup
from bids_idgcn.report.summary import synthetic_notice
from bids_idgcn.report.text import methods_data, methods_model
from bids_idgcn.report.text.citations import cited_in
from bids_idgcn.report.text.on_confounds import matched_on
from bids_idgcn.report.text.wording import confound_words, count, in_words

_ABIDE = "Autism Brain Imaging Data Exchange"
_ABIDE_CREDIT = (
    f"The packaged model was made from the {_ABIDE} (ABIDE I), as prepared by the Preprocessed "
    "Connectomes Project. It is for non-commercial research, under CC BY-NC-SA 3.0. In anything "
    "you publish, credit ABIDE, its sites and their funding, and that project."
)
_ATLAS_TERMS = {"CC200": "The CC200 atlas is for non-commercial use, under CC BY-NC-SA."}


class Methods(NamedTuple):
    paragraphs: list[str]
    references: list[tuple[str, str, str]]
    credits: list[str]


def describe(results: Results) -> Methods:
    """Paragraphs on the data, the model, its evaluation and its explanation."""
    parts = (
        [synthetic_notice(results)] * results.synthetic,
        methods_data.participants(results),
        methods_data.series(results),
        methods_model.classifier(results),
        _application(results) if results.applied else _evaluation(results),
        _confounds(results),
        _explanation(results),
    )
    paragraphs = [text for sentences in parts if (text := " ".join(sentences))]
    return Methods(paragraphs, cited_in(" ".join(paragraphs)), _credits(results))


def _credits(results: Results) -> list[str]:
    credits = [*results.credits, *results.model.credits]
    if lookup.uses_packaged_model(results) and not any(_ABIDE in credit for credit in credits):
        credits.append(_ABIDE_CREDIT)
    credits += [_ATLAS_TERMS.get(maps.atlas.name, "") for maps in results.maps]
    return list(dict.fromkeys(filter(None, credits)))


def _application(results: Results) -> Iterator[str]:
    model = results.model
    name = f"The packaged model “{model.packaged}”" if model.packaged else "The model"
    of = " of ABIDE (Di Martino et al., 2014)" if model.packaged == PACKAGED else ""
    yield (
        f"{name} had been trained on {count(model.participants, 'participant')}{of} from "
        f"{count(len(model.sites), 'site')}, and was applied without refitting."
    )
    if model.packaged:
        yield (
            "It has versions for series with and without band-pass filtering and global signal "
            "regression, and each scan was given the closest."
        )
    rows = lookup.new_predictions(results)
    if "unlike_training" in rows:
        yield (
            "A scan got no prediction if its partial correlations between distant regions bore "
            "little likeness to the training mean, or if it fitted that mean better mirrored."
        )
    rows = lookup.known(rows, "probability")
    if not lookup.flag(rows, "site_seen").all():
        yield "Sites that it had not seen were given its mean site effect."
    if lookup.flag(rows, "in_training").any():
        yield "Participants from its training set were left out of the scores."
    if lookup.scored_methods(results):
        yield f"Each person had the same weight in the scores. {_bootstrap(results)}."


def _evaluation(results: Results) -> Iterator[str]:
    evaluation = results.evaluation
    if evaluation.cv == "none":
        yield "The model was fitted on all labelled participants, and was not cross-validated."
        return
    yield f"Performance was estimated by {_splits(evaluation)}."
    unit = "family" if _has_families(results) else "person"
    yield (
        f"All visits of one {unit} stayed on one side of every split, and each person had the "
        "same weight however many visits they had. Everything that was learned from data was "
        "learned inside the training fold."
    )
    if copies := lookup.people(lookup.select(results.exclusions, stage="duplicate")):
        yield f"{copies:,} participants shared a scan with another, and no fold separated the two."
    methods = lookup.scored_methods(results)
    confounds = confound_words(results.confounding.available if results.confounding else ())
    references = {
        "tangent-ridge": "ridge regression on tangent-space connectivity (Varoquaux et al., 2010)",
        "confounds": f"logistic regression on confounds alone ({confounds or 'none varied'})",
        PACKAGED: "the packaged model of ABIDE (Di Martino et al., 2014), without refitting",
    }
    if used := [words for method, words in references.items() if method in methods]:
        yield f"For reference, the same folds scored {in_words(used)}."
    if others := [METHOD_NAMES[m] for m in methods if m not in (MAIN, NEUTRAL, *references)]:
        yield f"They also scored {in_words(others, most=None)}."
    means = results.evaluation.scope == "fold-mean"
    yield f"Headline scores {'are means over folds' if means else 'pool the test folds'}."
    yield (
        f"{_bootstrap(results)}; for means over folds and differences between methods they come "
        f"from the corrected resampled t-test (Nadeau and Bengio, 2003)."
    )
    if shuffles := evaluation.permutations:
        yield (
            f"The first repeat was tested against {count(shuffles, 'permutation')} of the labels "
            "within each site."
        )


def _splits(evaluation: EvaluationSummary) -> str:
    if evaluation.cv == "leave-site-out":
        return "leaving out each site in turn"
    scheme = f"{evaluation.folds}-fold cross-validation"
    if evaluation.repeats > 1:
        scheme = f"{evaluation.repeats} repeats of {scheme}"
    if evaluation.folds_file:
        return f"{scheme}, on folds given in a file"
    return f"{scheme}, stratified by site and diagnosis"


def _has_families(results: Results) -> bool:
    """Whether any two people are related. Those who share a scan are tied, but no family."""
    copies = lookup.select(results.exclusions, stage="duplicate").get("participant_id", ())
    rows = lookup.analysed(results)
    rows = rows[~rows["participant_id"].isin(copies)]
    return rows["family"].nunique() < lookup.people(rows)


def _bootstrap(results: Results) -> str:
    unit = "families" if _has_families(results) else "persons"
    return f"Confidence intervals (95%) come from a bootstrap over {unit}"


def _confounds(results: Results) -> Iterator[str]:
    if lookup.score(results, "matched_auc").known:
        yield (
            f"The matched AUC was taken over pairs of a case and a control who were alike in "
            f"{matched_on(results)}: within 3 years where age was known, and within 0.25 in the "
            "logarithm of mean framewise displacement."
        )
    if NEUTRAL in results.predictions:
        motion = "a piecewise linear function of log mean framewise displacement"
        yield f"For the motion-neutral score, {methods_model.adjustment(results.model, motion)}"
    if results.confounding and (missing := confound_words(results.confounding.unavailable)):
        yield f"Not recorded, and so not examined as confounds: {missing}."


def _explanation(results: Results) -> Iterator[str]:
    maps = results.maps[0]
    if (edges := lookup.select(maps.edges)).empty:
        return
    held_out, chance = results.evaluation.cv != "none", "each edge's variance"
    if results.model.recipe.ridge_start:
        chance = "the variance that each edge's weight would have under shuffled labels"
    yield (
        "Edge importance was found by projecting participants onto the decision boundary, "
        "inverting the network, and weighting the change in the input by the gradient "
        f"(Zhuang et al., 2019), {'out of fold' if held_out else 'on the training participants'}. "
        f"It was divided by {chance}."
    )
    if "p_corrected" in edges:
        yield "Its p-values were corrected by the maximum statistic (Nichols and Holmes, 2002)."
    if edges["haufe"].notna().any():
        yield "A second map was each edge's covariance with the output (Haufe et al., 2014)."
    yield from _differences(results, maps)
    if maps.stability is not None:
        yield (
            "A map's stability was its correlation between disjoint halves of the cohort, with "
            "real and with shuffled labels."
        )
    if maps.lesions is not None:
        yield (
            "For the lesion analysis, each region's edges were set to the training mean in turn, "
            "without refitting, and the first repeat's test folds were scored again."
        )


def _differences(results: Results, maps: AtlasMaps) -> Iterator[str]:
    if len(lookup.known(maps.edges, "q")):
        adjusted = f", adjusted for {confound_words(maps.adjusted_for)}" * bool(maps.adjusted_for)
        if curved := [name for name in ("age", "mean_fd") if name in maps.adjusted_for]:
            adjusted += f" (with splines for {confound_words(curved)})"
        unit = "family" if _has_families(results) else "person"
        yield (
            f"The groups were compared at each edge of the model's features by a linear model"
            f"{adjusted}. Standard errors were robust, clustered by {unit} and corrected for "
            "leverage, with Bell and McCaffrey's degrees of freedom. The false discovery rate was "
            f"held at {FINDING_Q} within each atlas (Benjamini and Hochberg, 1995)."
        )
    if summarised := [m.atlas.name for m in results.maps if len(lookup.known(m.networks, "z"))]:
        yield (
            "The adjusted differences were also summed within each pair of networks, and turned "
            "into a z against labels shuffled within sites, with p-values corrected by the "
            "maximum statistic (Nichols and Holmes, 2002)."
        )
        if packaged := [name for name in summarised if name in methods_data.ATLASES]:
            yield (
                f"Cortical regions of {in_words(packaged)} belonged to the one of seven networks "
                "(Yeo et al., 2011) that they overlapped most."
            )
