"""What a group analysis found: the tables that are written, and that the report shows."""

from dataclasses import dataclass, field

import pandas as pd

from bids_idgcn.core.presets import NetworkRecipe
from bids_idgcn.core.records import Atlas, Classes, Processing

MAIN = "idgcn"
NEUTRAL = "idgcn-motion-neutral"
PACKAGED = "abide-asd"
REFERENCES = ("tangent-ridge", "confounds")
METHOD_NAMES = {
    MAIN: "ID-GCN",
    NEUTRAL: "Motion-neutral ID-GCN",
    PACKAGED: "Packaged ABIDE model",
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
# The columns of the samples that could give the diagnosis away. Covariates keep their own names.
CONFOUND_NAMES = {
    "site": "site",
    "age": "age",
    "sex": "sex",
    "mean_fd": "head motion",
    "usable_seconds": "scan length",
    "repetition_time": "repetition time",
    "coverage": "coverage",
    "band": "frequency band",
    "strategy": "denoising strategy",
    "pipeline": "preprocessing pipeline",
    "dataset": "dataset",
}
SUBGROUP_SCOPES = ("sex", "age", "motion")
HIGH_MOTION = 0.2  # mm of mean framewise displacement
FINDING_Q = 0.05
NETWORK_P = 0.05
SITE_TERM, BASELINE_TERM = "site", "baseline"


@dataclass(frozen=True)
class Confounding:
    """Whether the diagnosis can be told without the brain.

    ``site_auc`` is the AUC of each site's share of cases. ``reasons`` are whole sentences. The
    rest are columns of the samples: ``telling`` give the diagnosis away, ``available`` differ
    between people and were checked, ``constant`` are the same for everyone, and ``unavailable``
    are known for nobody.
    """

    site_auc: float
    reasons: tuple[str, ...]
    telling: tuple[str, ...] = ()
    available: tuple[str, ...] = ()
    constant: tuple[str, ...] = ()
    unavailable: tuple[str, ...] = ()

    @property
    def confounded(self) -> bool:
        return bool(self.reasons)


@dataclass(frozen=True, kw_only=True)
class ModelSummary:
    """A model's settings, and the ``participants`` and ``sites`` that it was trained on.

    ``packaged`` is the model's name if it came with the package, and ``started_from`` the name or
    folder name of the model that it was adapted from. ``covariates`` were taken out of its score.
    ``couplings`` gives, for each atlas's name, the coupling that the inner folds chose.
    ``credits`` are the sentences of credit and terms that the model carries.
    """

    preset: str
    recipe: NetworkRecipe
    threshold: float
    participants: int
    sites: tuple[str, ...]
    seed: int
    device: str
    packaged: str | None = None
    started_from: str | None = None
    covariates: tuple[str, ...] = ()
    couplings: dict[str, str] = field(default_factory=dict)
    credits: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class EvaluationSummary:
    """How the scores were made. ``scope`` is the scope of the metrics that is the headline.

    ``families`` says that some family has two people or more.
    """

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
        with permutations ``p_corrected``. ``network_a`` and ``network_b`` are missing for an atlas
        without networks. ``t`` (positive is higher in cases) and ``q`` test the adjusted group
        difference; an edge with ``q`` under ``FINDING_Q`` is a finding.
    adjusted_for : tuple of str
        The columns of the samples that ``t`` and ``z`` are adjusted for.
    networks : DataFrame
        Each unordered pair once, strongest first: ``network_a``, ``network_b``, ``edges`` (how
        many), ``z`` (against shuffled labels; positive is higher in cases), ``p_corrected``.
        None for an atlas without networks.
    lesions : DataFrame
        Most harmful first: ``region``, ``log_loss_change``, ``accuracy_change``, ``rank``.
    stability : DataFrame
        ``map`` (importance, haufe, ridge-weights, findings or networks), ``labels`` (real or
        shuffled), and the correlation between disjoint halves: ``r`` (mean), ``r_min``, ``r_max``,
        ``splits``.
    explanations : DataFrame
        Each sample's strongest edges: ``participant_id``, ``session_id``, ``rank``,
        ``region_a``, ``region_b``, ``contribution`` (to the log-odds).
    terms : DataFrame
        ``participant_id``, ``session_id``, ``term``, ``contribution``. A term is a pair of networks
        ("Visual – Default"; "all edges" for an atlas without networks), ``SITE_TERM``,
        ``BASELINE_TERM`` or whatever else the model adds. In each atlas's table, a sample's terms
        add up to its log-odds; the other atlases are one of them.
    """

    atlas: Atlas
    edges: pd.DataFrame | None = None
    lesions: pd.DataFrame | None = None
    stability: pd.DataFrame | None = None
    explanations: pd.DataFrame | None = None
    adjusted_for: tuple[str, ...] = ()
    networks: pd.DataFrame | None = None
    terms: pd.DataFrame | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Results:
    """One analysis. A table that the analysis could not give is None.

    Attributes
    ----------
    applied : bool
        A saved model was applied; otherwise one was trained.
    caveats : tuple of str
        Sentences on what limits the result, such as runs that were prepared differently.
    credits : tuple of str
        What the datasets' descriptions ask to be acknowledged, word for word.
    regressors : tuple of str
        The names of what was regressed out of any run, here or by an earlier tool.
    max_mean_fd, where
        The motion limit in mm, and the ``--where`` conditions as typed, that chose the people.
    samples : DataFrame
        ``Cohort.samples``: everyone who was included.
    exclusions : DataFrame
        ``participant_id``, ``session_id``, ``run``, ``site``, ``label`` (class name), ``stage``
        (such as failed, quality, no-data, no-label, duplicate or in-training), ``reason``, and
        ``included`` (whether the visit is in ``samples`` all the same).
    predictions : dict of method to DataFrame
        ``participant_id``, ``session_id``, ``site``, ``repeat``, ``fold``, ``label`` and
        ``prediction`` (class names), ``probability``; when applied also ``site_seen`` and
        ``in_training``. ``repeat`` and ``fold`` are missing outside cross-validation. A row with
        a reason in ``unlike_training`` has no probability or prediction.
    metrics : DataFrame
        ``method``, ``scope`` (overall, fold-mean, fold, site, sex, age or motion), ``repeat``,
        ``fold``, ``site``, ``subgroup`` (such as "F", "12 to 18" or "over 0.2 mm", in order),
        ``n``, ``metric``, ``value``, ``ci_low``, ``ci_high``. Metrics, all from 0 to 1: auc,
        balanced_accuracy, accuracy, precision, recall, specificity, f1, brier,
        calibration_error, and overall also within_site_auc and, with motion figures, matched_auc,
        whose ``n`` counts those who have a match.
    motion : DataFrame
        How the score follows motion within each class: ``method``, ``label`` (0 or 1), ``n``,
        Spearman's ``rho`` with ``ci_low`` and ``ci_high``; ``n_high`` people moved more than
        ``HIGH_MOTION``, and ``called_high`` and ``called_low`` are the shares of them and of the
        others who were called cases. None without motion figures.
    groups : DataFrame
        The labelled people, a row for each numeric ``variable`` (a column of the samples) and for
        each ``level`` of a categorical one: ``controls_n`` and ``cases_n`` (those with a value, or
        at that level), ``controls_mean``, ``controls_sd``, ``cases_mean``, ``cases_sd`` (for a
        level, the mean is its share and there is no SD), and the variable's ``test`` (its name in
        words) and ``p``, repeated on each of its levels.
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
    credits: tuple[str, ...] = ()
    regressors: tuple[str, ...] = ()
    max_mean_fd: float | None = None
    where: tuple[str, ...] = ()
    samples: pd.DataFrame
    exclusions: pd.DataFrame
    predictions: dict[str, pd.DataFrame]
    metrics: pd.DataFrame | None = None
    differences: pd.DataFrame | None = None
    permutations: pd.DataFrame | None = None
    motion: pd.DataFrame | None = None
    groups: pd.DataFrame | None = None
    confounding: Confounding | None = None
    maps: tuple[AtlasMaps, ...]
