"""The methods text on the model: its features, its network and its training."""

from collections.abc import Iterator

from bids_idgcn.core.results import PACKAGED, ModelSummary, Results
from bids_idgcn.report.text.wording import confound_words, count, in_words, number

_COUPLINGS = {
    "strong-edges": "the edges that differed most",
    "variability": "the edges' variability",
    "deviations": "absolute deviations from the training mean",
    "spatial-deviations": "absolute deviations pooled over the spatial graph",
    "functional-deviations": "absolute deviations pooled over the functional graph",
}
VIEW_STANDARD_ERRORS = 4.5
_SCREENING = {
    "forest": "ranked by a random forest of 300 trees (Breiman, 2001)",
    "effect": "ranked by their standardised group difference",
    "pca": "taken as the principal components of its row",
}


def classifier(results: Results) -> Iterator[str]:
    model, recipe = results.model, results.model.recipe
    yield (
        "The classifier was an invertible dynamic graph convolutional network (ID-GCN; "
        f"Chen et al., 2022), with the “{model.preset}” preset."
    )
    if model.started_from:
        of = ", made from ABIDE (Di Martino et al., 2014)" * (model.started_from == PACKAGED)
        yield f"It was adapted from the model “{model.started_from}”{of}, built as follows."
    if recipe.connectivity == "tangent":
        yield (
            "Each matrix was shrunk to 0.7 R + 0.3 I and mapped to tangent space "
            "(Varoquaux et al., 2010) by whitening with the training mean and taking the matrix "
            "logarithm. Edges were scaled by a prior that grows with the distance between the "
            "regions' centroids and with their mean correlation in the training set."
        )
    if recipe.tempered:
        yield "A scan that lay further from that mean than the training scans was scaled down."
    yield _features(model)
    yield from _network(model)
    if unplaced := [maps.atlas.name for maps in results.maps if not maps.atlas.has_coordinates]:
        yield (
            f"Without coordinates for {in_words(unplaced)}, the spatial graph was empty and no "
            "distances were used."
        )
    if recipe.epochs:
        yield _training(model)
    if recipe.ensemble > 1:
        yield f"Predictions were averaged over {recipe.ensemble} such networks."
    if model.started_from:
        yield (
            "Adapting kept those features and couplings. It refitted the weight of the earlier "
            "score, added a ridge regression on its errors to the head, and shrank the "
            "calibration towards the earlier one."
        )
    if len(results.maps) > 1:
        calibrated = " and calibrated" if _recalibrates(model) else ""
        yield f"Each atlas had a network of its own; their log-odds were averaged{calibrated}."
    if model.covariates:
        columns = f"{confound_words(model.covariates)} (numbers piecewise linearly, text by level)"
        yield f"To adjust for covariates, {adjustment(model, columns)}"
    yield (
        "The decision threshold was the prevalence in the training set "
        f"({number(model.threshold)} for the final model)."
    )


def adjustment(model: ModelSummary, columns: str) -> str:
    """How the influence of some columns left the score, as the end of a sentence."""
    held_out = "held-out " if model.recipe.ridge_start or model.started_from else ""
    again = ", and the rest was calibrated again" if _recalibrates(model) else ""
    return (
        f"the training set's {held_out}scores were regressed within class on {columns}. "
        f"That part was taken out of every score{again}."
    )


def _recalibrates(model: ModelSummary) -> bool:
    return model.recipe.ridge_start and not model.started_from


def _network(model: ModelSummary) -> Iterator[str]:
    recipe, graphs = model.recipe, "no graph edges"
    if k := recipe.neighbors:
        graphs = (
            f"a spatial and a functional graph, which joined each region to its {k} nearest and "
            f"its {k} most correlated regions"
        )
    # Without training, a network that starts from the closed form has no convolution.
    kind = " of Chebyshev convolutions (Defferrard et al., 2016)" * bool(recipe.epochs)
    yield (
        f"The network had {count(recipe.depth, 'invertible block')}{kind} on {graphs}. A linear "
        "head read the output, with site as a covariate."
    )
    if model.couplings:
        yield from _closed_form(model)
    elif recipe.ridge_start:
        yield (
            "The head started at the ridge solution, calibrated on inner folds, and the couplings "
            "started at zero."
        )


def _closed_form(model: ModelSummary) -> Iterator[str]:
    yield (
        f"It was {'first ' * bool(model.recipe.epochs)}fitted in closed form. The head was a ridge "
        "regression that ignored a uniform weakening of all correlations, as noise causes. It was "
        "calibrated on ten inner folds, which could add one sparse term (strong edges, "
        "variability, or absolute deviations from the training mean, alone or pooled over a "
        f"graph) if its held-out scores added to the ridge's by {VIEW_STANDARD_ERRORS} standard "
        "errors."
    )
    chosen = [
        _COUPLINGS[view] + f" for {atlas}" * (len(model.couplings) > 1)
        for atlas, view in model.couplings.items()
        if view != "linear"
    ]
    if chosen:
        yield f"The final model added {in_words(chosen, most=None)}."
    elif model.recipe.epochs:
        yield "The final model added none."
    else:
        yield "The final model added none, so it was linear in its features and used no graph."


def _features(model: ModelSummary) -> str:
    static, dynamic = model.recipe.features, model.recipe.dynamic_features
    ranked = _SCREENING[model.recipe.screening]
    if static is None:
        extra = f", and {count(dynamic, 'variability feature')} {ranked}" if dynamic else ""
        return f"Each region kept its whole row of connectivity{extra}."
    extra = f" and {count(dynamic, 'variability feature')}" if dynamic else ""
    return f"Each region kept {count(static, 'connectivity feature')}{extra}, {ranked}."


def _training(model: ModelSummary) -> str:
    recipe = model.recipe
    rate = f"learning rate {recipe.learning_rate:g}"
    if recipe.head_learning_rate != recipe.learning_rate:
        rate += f", or {recipe.head_learning_rate:g} for the head"
    dropout = f"; dropout {recipe.dropout:g}" if recipe.dropout else ""
    return (
        "The whole network was trained with Adam (Kingma and Ba, 2015) for "
        f"{count(recipe.epochs, 'epoch')} ({rate}; ε {recipe.epsilon:g}; weight decay "
        f"{recipe.weight_decay:g}; batches of {recipe.batch_size}{dropout}; random seed "
        f"{model.seed})."
    )
