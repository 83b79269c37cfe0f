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
    if len(results.maps) > 1:
        yield "Each atlas had a network of its own; their log-odds were averaged and calibrated."
    if model.started_from:
        of = ", made from ABIDE (Di Martino et al., 2014)" * (model.started_from == PACKAGED)
        yield (
            f"Training started from the model “{model.started_from}”{of}. Its features and "
            "couplings were kept, a ridge regression on its errors was added to its head, and the "
            "calibration was shrunk towards its own."
        )
    if model.covariates:
        yield (
            f"In each training set, held-out scores were regressed within class on "
            f"{confound_words(model.covariates)}, and that part was taken out of every score."
        )
    yield (
        "The decision threshold was the prevalence in the training set "
        f"({number(model.threshold)} for the final model)."
    )


def _network(model: ModelSummary) -> Iterator[str]:
    recipe, graphs = model.recipe, "no graph edges"
    if k := recipe.neighbors:
        graphs = (
            f"a spatial and a functional graph, which joined each region to its {k} nearest and "
            f"its {k} most correlated regions"
        )
    yield (
        f"The network had {count(recipe.depth, 'invertible block')} of Chebyshev convolutions "
        f"(Defferrard et al., 2016) on {graphs}. A linear head read the output, with site as a "
        "covariate."
    )
    if model.couplings:
        chosen = [
            _COUPLINGS.get(view, view) + f" for {atlas}" * (len(model.couplings) > 1)
            for atlas, view in model.couplings.items()
            if view != "linear"
        ]
        yield (
            "It was fitted in closed form. The head was a ridge regression, calibrated on ten "
            "inner folds. These could add one sparse term (strong edges, variability, or absolute "
            "deviations from the training mean, alone or pooled over a graph) if its held-out "
            f"scores added to the ridge's by three standard errors. The final model added "
            f"{in_words(chosen, most=None) or 'none'}."
        )
    elif recipe.ridge_start:
        yield (
            "The head started at the ridge solution, calibrated on inner folds, and the couplings "
            "started at zero."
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
