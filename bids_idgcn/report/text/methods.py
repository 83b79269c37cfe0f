"""A methods section with citations, written from the settings that an analysis really used."""

from collections.abc import Iterator
from typing import NamedTuple

from bids_idgcn import __version__
from bids_idgcn.core.records import Processing
from bids_idgcn.core.results import (
    CONFOUND_NAMES,
    MAIN,
    REFERENCES,
    EvaluationSummary,
    ModelSummary,
    Results,
)
from bids_idgcn.report import lookup
from bids_idgcn.report.summary import synthetic_notice
from bids_idgcn.report.text.citations import cited_in
from bids_idgcn.report.text.wording import count, in_words, number

_SCREENING = {
    "forest": "ranked by a random forest of 300 trees (Breiman, 2001)",
    "effect": "ranked by their standardised group difference",
    "pca": "taken as the principal components of its row",
}


class Methods(NamedTuple):
    paragraphs: list[str]
    references: list[tuple[str, str, str]]
    credits: list[str]


def describe(results: Results) -> Methods:
    """Paragraphs on the data, the model, its evaluation and its explanation."""
    parts = (
        _data(results),
        _model(results.model),
        _application(results) if results.applied else _evaluation(results),
        _explanation(results),
    )
    paragraphs = [text for sentences in parts if (text := " ".join(sentences))]
    credits = list(dict.fromkeys([*results.credits, *results.model.credits]))
    return Methods(paragraphs, cited_in(" ".join(paragraphs)), credits)


def _data(results: Results) -> Iterator[str]:
    samples, atlas = results.samples, results.maps[0].atlas
    if results.synthetic:
        yield synthetic_notice(results)
    yield (
        f"Resting-state fMRI data of {count(lookup.people(samples), 'participant')} from "
        f"{count(samples['site'].nunique(), 'site')} were analysed with bids-idgcn {__version__}."
    )
    name = f"the {atlas.name} atlas"
    if atlas.name == "HO110":
        name = "the Harvard-Oxford atlas (Desikan et al., 2006)"
    yield f"Time series were the means of {len(atlas)} regions of {name}."
    if results.processing:
        yield from _processing(results.processing)
    yield "Connectivity, R, was the Pearson correlation between regions."
    if results.model.recipe.dynamic_features:
        length = f" of {results.processing.window:g} s" if results.processing else ""
        yield f"Its variability was each edge's standard deviation over sliding windows{length}."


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
    high, low = processing.high_pass, processing.low_pass
    if high and low:
        yield f"They were band-pass filtered at {high:.3g}–{low:.3g} Hz."
    elif high or low:
        yield f"They were {'high' if high else 'low'}-pass filtered at {high or low:.3g} Hz."


def _model(model: ModelSummary) -> Iterator[str]:
    yield (
        f"The classifier was an invertible dynamic graph convolutional network (ID-GCN; "
        f"Chen et al., 2022), with the “{model.preset}” preset."
    )
    if model.recipe.connectivity == "tangent":
        yield (
            "Each matrix was shrunk to 0.7 R + 0.3 I and mapped to tangent space "
            "(Varoquaux et al., 2010) by whitening with the training mean and taking the matrix "
            "logarithm. Edges were "
            "scaled by a prior that grows with the distance between the regions' centroids and "
            "with their mean correlation in the training set."
        )
    yield _features(model)
    graphs = "no graph edges"
    if k := model.recipe.neighbors:
        graphs = (
            f"a spatial and a functional graph, which joined each region to its {k} nearest and "
            f"its {k} most correlated regions"
        )
    yield (
        "Three invertible blocks applied Chebyshev convolutions with three terms "
        f"(Defferrard et al., 2016) on {graphs}. A linear head read their output, with site as a "
        "covariate."
    )
    if model.recipe.ridge_start:
        yield (
            "The head started at the ridge solution, calibrated on inner folds, and the couplings "
            "started at zero."
        )
    if model.recipe.epochs:
        yield _training(model)
    if model.recipe.ensemble > 1:
        yield f"Predictions were averaged over {model.recipe.ensemble} such networks."
    yield (
        "The decision threshold was the prevalence in the training set "
        f"({number(model.threshold)} for the final model)."
    )


def _features(model: ModelSummary) -> str:
    static, dynamic = model.recipe.features, model.recipe.dynamic_features
    ranked = _SCREENING[model.recipe.screening]
    if static is None:
        extra = f", and {count(dynamic, 'variability feature')} {ranked}" if dynamic else ""
        return f"Each region kept its whole row of connectivity{extra}."
    extra = f" and {count(dynamic, 'variability feature')}" if dynamic else ""
    return f"Each region kept {count(static, 'connectivity feature')}{extra}, {ranked}."


def _training(model: ModelSummary) -> str:
    settings = [f"learning rate {model.recipe.learning_rate:g}"]
    if model.recipe.head_learning_rate != model.recipe.learning_rate:
        settings[0] += f", or {model.recipe.head_learning_rate:g} for the head"
    settings += [
        f"weight decay {model.recipe.weight_decay:g}",
        f"batches of {model.recipe.batch_size}",
    ]
    settings.insert(1, f"ε {model.recipe.epsilon:g}")
    if model.recipe.dropout:
        settings.append(f"dropout {model.recipe.dropout:g}")
    settings.append(f"random seed {model.seed}")
    return (
        f"The whole network was trained with Adam (Kingma and Ba, 2015) for "
        f"{count(model.recipe.epochs, 'epoch')} ({'; '.join(settings)})."
    )


def _application(results: Results) -> Iterator[str]:
    model = results.model
    yield (
        f"The model had been trained on {count(model.participants, 'participant')} from "
        f"{count(len(model.sites), 'site')}, and was applied without refitting."
    )
    rows = lookup.new_predictions(results)
    if not lookup.flag(rows, "site_seen").all():
        yield "Sites that it had not seen were given its mean site effect."
    if lookup.flag(rows, "in_training").any():
        yield "Participants from its training set were left out of the scores."
    if results.metrics is not None:
        yield f"Each person had the same weight in the scores. {_bootstrap(results)}."


def _evaluation(results: Results) -> Iterator[str]:
    evaluation = results.evaluation
    if evaluation.cv == "none":
        yield "The model was fitted on all labelled participants, and was not cross-validated."
        return
    yield f"Performance was estimated by {_splits(evaluation)}."
    unit = "family" if evaluation.families else "person"
    yield (
        f"All visits of one {unit} stayed on one side of every split, and each person had the "
        "same weight however many visits they had. Everything that was learned from data was "
        "learned inside the training fold."
    )
    methods = lookup.scored_methods(results)
    samples = results.samples
    confounds = [
        word for c, word in CONFOUND_NAMES.items() if c in samples and samples[c].notna().any()
    ]
    references = {
        "tangent-ridge": "ridge regression on tangent-space connectivity (Varoquaux et al., 2010)",
        "confounds": f"logistic regression on confounds alone ({in_words(confounds)})",
    }
    if used := [references[method] for method in REFERENCES if method in methods]:
        yield f"For reference, the same folds scored {in_words(used)}."
    if others := [lookup.method_name(m) for m in methods if m not in (MAIN, *REFERENCES)]:
        yield f"They also scored {in_words(others, most=len(others))}."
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


def _bootstrap(results: Results) -> str:
    related = results.samples["family"].nunique() < lookup.people(results.samples)
    unit = "families" if related or results.evaluation.families else "persons"
    return f"Confidence intervals (95%) come from a bootstrap over {unit}"


def _explanation(results: Results) -> Iterator[str]:
    maps = results.maps[0]
    if (edges := maps.edges) is None:
        return
    held_out = results.evaluation.cv != "none"
    yield (
        "Edge importance was found by projecting each participant onto the decision boundary, "
        f"inverting the network, and weighting the change in its input by the gradient "
        f"(Zhuang et al., 2019), {'out of fold' if held_out else 'on the training participants'}."
    )
    if edges["haufe"].notna().any():
        yield "A second map was each edge's covariance with the output (Haufe et al., 2014)."
    if (maps.stability) is not None:
        yield (
            "A map's stability was its correlation between models trained on disjoint halves of "
            "the cohort, with real and with shuffled labels. An edge's stability was the share of "
            "half-cohort models that put it in their top 10%."
        )
    if "p_corrected" in edges:
        yield "Edge p-values were corrected by the maximum statistic (Nichols and Holmes, 2002)."
    if (maps.lesions) is not None:
        yield (
            "For the lesion analysis, each region was removed from the input in turn, without "
            "refitting, and the first repeat's test folds were scored again."
        )
