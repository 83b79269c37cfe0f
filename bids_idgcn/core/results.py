"""What a group analysis found: the tables that are written, and that the report shows."""

from dataclasses import dataclass

import pandas as pd

from bids_idgcn.core.presets import NetworkRecipe
from bids_idgcn.core.records import Atlas, Classes, Processing

MAIN = "idgcn"
REFERENCES = ("tangent-ridge", "confounds")
METHOD_NAMES = {
    MAIN: "ID-GCN",
    "tangent-ridge": "Tangent-space ridge",
    "confounds": "Confounds alone",
    "svm": "SVM",
    "random-forest": "Random forest",
    "gcn": "GCN",
    "siamese-gcn": "Siamese GCN",
    "gcn-spatial": "GCN with the spatial graph",
    "idgcn-pca": "ID-GCN with PCA",
    "idgcn-static": "ID-GCN without dynamic features",
    "idgcn-no-edges": "ID-GCN without graph edges",
}


@dataclass(frozen=True)
class Confounding:
    """Whether the diagnosis can be told without the brain.

    ``site_auc`` is the AUC of each site's share of cases. ``reasons`` are whole sentences.
    """

    site_auc: float
    reasons: tuple[str, ...]

    @property
    def confounded(self) -> bool:
        return bool(self.reasons)


@dataclass(frozen=True, kw_only=True)
class ModelSummary:
    """A model's settings, and the ``participants`` and ``sites`` that it was trained on."""

    preset: str
    recipe: NetworkRecipe
    threshold: float
    participants: int
    sites: tuple[str, ...]
    seed: int
    device: str


@dataclass(frozen=True, kw_only=True)
class EvaluationSummary:
    """How the scores were made. ``scope`` is the scope of the metrics that is the headline."""

    cv: str = "none"
    folds: int = 0
    repeats: int = 0
    folds_file: bool = False
    families: bool = False
    permutations: int = 0
    scope: str = "overall"


@dataclass(frozen=True, kw_only=True, eq=False)
class AtlasMaps:
    """What one atlas's network rests on. A table that the analysis could not give is None.

    Attributes
    ----------
    edges : DataFrame
        Most important first: ``region_a``, ``region_b``, ``importance`` (share of the total;
        missing if screened out), ``rank``, ``top_10_percent``, ``screened_out``, ``kept_share``,
        ``direction`` (higher or lower, in cases), ``effect_size``, ``stability``, ``haufe``, and
        with permutations ``p_corrected``.
    lesions : DataFrame
        Most harmful first: ``region``, ``log_loss_change``, ``accuracy_change``, ``rank``.
    stability : DataFrame
        ``map`` (importance, haufe or ridge-weights), ``labels`` (real or shuffled), and the
        correlation between disjoint halves: ``r`` (mean), ``r_min``, ``r_max``, ``splits``.
    explanations : DataFrame
        Each sample's strongest edges: ``participant_id``, ``session_id``, ``rank``,
        ``region_a``, ``region_b``, ``contribution`` (to the log-odds).
    """

    atlas: Atlas
    edges: pd.DataFrame | None = None
    lesions: pd.DataFrame | None = None
    stability: pd.DataFrame | None = None
    explanations: pd.DataFrame | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Results:
    """One analysis. A table that the analysis could not give is None.

    Attributes
    ----------
    applied : bool
        A saved model was applied; otherwise one was trained.
    caveats : tuple of str
        Sentences on what limits the result, such as runs that were prepared differently.
    samples : DataFrame
        ``Cohort.samples``: everyone who was included.
    exclusions : DataFrame
        ``participant_id``, ``session_id``, ``run``, ``site``, ``label`` (class name), ``stage``
        (failed, quality, no-data, no-label, duplicate or in-training), ``reason``, and ``included``
        (whether the visit is in ``samples`` all the same).
    predictions : dict of method to DataFrame
        ``participant_id``, ``session_id``, ``site``, ``repeat``, ``fold``, ``label`` and
        ``prediction`` (class names), ``probability``; when applied also ``site_seen`` and
        ``in_training``. ``repeat`` and ``fold`` are missing outside cross-validation.
    metrics : DataFrame
        ``method``, ``scope`` (overall, fold-mean, fold or site), ``repeat``, ``fold``, ``site``,
        ``n``, ``metric``, ``value``, ``ci_low``, ``ci_high``. Metrics, all from 0 to 1: auc,
        balanced_accuracy, accuracy, precision, recall, specificity, f1, brier,
        calibration_error, and overall also within_site_auc.
    differences : DataFrame
        ID-GCN minus each other method: ``method``, ``metric`` (auc or balanced_accuracy),
        ``difference``, ``ci_low``, ``ci_high``, ``p``.
    permutations : DataFrame
        ``metric``, ``observed``, ``null_mean``, ``null_sd``, ``permutations``, ``p``.
    maps : tuple of AtlasMaps
        One for each atlas.
    """

    label: str
    title: str
    synthetic: bool
    applied: bool
    classes: Classes
    processing: Processing | None
    model: ModelSummary
    evaluation: EvaluationSummary
    caveats: tuple[str, ...] = ()
    samples: pd.DataFrame
    exclusions: pd.DataFrame
    predictions: dict[str, pd.DataFrame]
    metrics: pd.DataFrame | None = None
    differences: pd.DataFrame | None = None
    permutations: pd.DataFrame | None = None
    confounding: Confounding | None = None
    maps: tuple[AtlasMaps, ...]

    @property
    def atlas(self) -> Atlas:
        return self.maps[0].atlas

    @property
    def edges(self) -> pd.DataFrame | None:
        return self.maps[0].edges

    @property
    def lesions(self) -> pd.DataFrame | None:
        return self.maps[0].lesions

    @property
    def stability(self) -> pd.DataFrame | None:
        return self.maps[0].stability

    @property
    def explanations(self) -> pd.DataFrame | None:
        return self.maps[0].explanations
