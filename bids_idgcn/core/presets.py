"""The settings of the one code path that trains every graph network."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class NetworkRecipe:
    """How to build and train a network. The defaults are the paper's network.

    Attributes
    ----------
    connectivity
        ``pearson``: centred correlations. ``tangent``: tangent-space vectors, each edge scaled
        by the prior that its length and its mean correlation give it.
    screening
        How a region's features are chosen: by a random forest, by the standardised group
        difference, or as the principal components of its row.
    neighbors, features, dynamic_features
        The paper's k, M and J. ``features=None`` is the whole row.
    depth
        The number of invertible blocks.
    tempered
        Scale down the features of a scan that is further from the mean than the training scans
        are, as short and noisy scans are, so that it gets a less confident probability.
    hidden
        Width of a graph convolution's output, where that is not the width of its input.
    ridge_start
        Start from the closed-form fit of the head and of one coupling.
    epsilon
        Adam's. With the usual tiny one, every edge with a steady gradient gains weight at the
        same pace: importances cannot tell a strong effect from a weak one, and couplings that
        start from a fitted model soon learn noise.
    """

    network: Literal["invertible", "gcn", "gcn-spatial", "siamese"] = "invertible"
    connectivity: Literal["pearson", "tangent"] = "pearson"
    screening: Literal["forest", "effect", "pca"] = "forest"
    neighbors: int = 3
    features: int | None = 48
    dynamic_features: int = 10
    depth: int = 3
    tempered: bool = False
    hidden: int | None = None
    ridge_start: bool = False
    epochs: int = 12
    batch_size: int = 32
    ensemble: int = 1
    learning_rate: float = 1e-3
    head_learning_rate: float = 1e-3
    weight_decay: float = 0.1
    epsilon: float = 0.3
    dropout: float = 0.5


PAPER = NetworkRecipe()
DEFAULT = NetworkRecipe(
    connectivity="tangent",
    screening="effect",
    features=None,
    depth=1,
    tempered=True,
    hidden=16,
    ridge_start=True,
    epochs=0,
    head_learning_rate=5e-6,
    weight_decay=1e-2,
    epsilon=0.03,
    dropout=0.0,
)
# With no path around their convolutions, these need Adam's usual epsilon to learn in time.
_GCN = replace(
    PAPER,
    network="gcn",
    features=None,
    dynamic_features=0,
    hidden=58,
    learning_rate=3e-4,
    head_learning_rate=3e-4,
    weight_decay=5e-4,
    epsilon=1e-8,
)

RECIPES = {
    "default": DEFAULT,
    "paper": PAPER,
    "gcn": _GCN,
    "gcn-spatial": replace(_GCN, network="gcn-spatial"),
    "siamese-gcn": replace(_GCN, network="siamese"),
    "idgcn-pca": replace(PAPER, screening="pca"),
}
