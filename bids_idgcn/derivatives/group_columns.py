"""What each column of the group tables means, for their sidecars."""

_VISIT = {
    "participant_id": "The participant.",
    "session_id": "The visit; n/a in a study without sessions.",
    "site": "The site.",
}
_EDGE = {"region_a": "The region with the lower label value.", "region_b": "The other region."}
_NETWORKS = {
    "network_a": "The network of one end; n/a for an atlas without networks.",
    "network_b": "The network of the other end.",
}
_METHOD = {
    "method": "idgcn is the model of this analysis, idgcn-motion-neutral the same with its "
    "dependence on head motion taken out, and abide-asd the packaged model."
}
_INTERVAL = {
    "ci_low": "Lower end of the 95% confidence interval.",
    "ci_high": "Upper end of the 95% confidence interval.",
}

PREDICTIONS = _VISIT | {
    "repeat": "The repeat of the cross-validation; n/a for a prediction by the final model.",
    "fold": "The fold in which the participant was held out; n/a for the final model.",
    "label": "The known class; n/a if there is none.",
    "probability": "The probability of the positive class.",
    "prediction": "The positive class if the probability exceeds the training prevalence.",
    "unlike_training": "Why the scan cannot be judged, so that it has no probability or "
    "prediction; n/a if it can.",
    "site_seen": "Whether the model knows the site; otherwise it used the mean site effect.",
    "in_training": "Whether the person or a relative was trained on; they are then not scored.",
}
PARTICIPANTS = PREDICTIONS | {
    "mean_fd": "Mean framewise displacement, in mm.",
    "usable_seconds": "Scan time after censoring, over all of the visit's runs.",
    "coverage": "The share of the regions that have a signal.",
    "probability": "The probability of the positive class; out of fold, and averaged over repeats, "
    "for those who were trained on.",
    "prediction": "The class predicted in most repeats; in a tie, that of the first repeat.",
}
METRICS = (
    _METHOD
    | _INTERVAL
    | {
        "scope": "overall: predictions pooled in each repeat, then averaged over repeats. "
        "fold-mean: the mean over folds. fold: one fold. site: one site, pooled like overall. "
        "sex, age and motion: one subgroup, pooled like overall.",
        "repeat": "The repeat, in scope fold.",
        "fold": "The fold, in scope fold.",
        "site": "The site, in scope site.",
        "n": "People scored. Each counts once, however many visits they have.",
        "subgroup": "The sex, the band of age in years, or the band of mean displacement.",
        "metric": "auc is from probabilities. within_site_auc counts only pairs from one site. "
        "matched_auc counts only pairs alike in site, age, sex and motion; its n is those in one. "
        "calibration_error is the expected calibration error over ten equal bins.",
        "value": "The score, from 0 to 1. Intervals are bootstrapped over families, except in "
        "scope fold-mean, where they are Nadeau and Bengio's corrected t.",
    }
)
DIFFERENCES = (
    _METHOD
    | _INTERVAL
    | {
        "metric": "The score compared.",
        "difference": "ID-GCN minus the method, averaged over the same folds.",
        "p": "Two-sided p of Nadeau and Bengio's paired t-test, for this comparison alone.",
    }
)
MOTION = (
    _METHOD
    | _INTERVAL
    | {
        "label": "The class within which the score is related to motion.",
        "n": "People of that class whose motion is known.",
        "rho": "Spearman's correlation of the score with mean framewise displacement.",
        "n_high": "Those among them who moved more than 0.2 mm.",
        "called_high": "The share of those who were called positive.",
        "called_low": "The share of the others who were called positive.",
    }
)
GROUPS = {
    "variable": "What is compared between the classes.",
    "level": "One value of a categorical variable; n/a for a numeric one.",
    **{
        f"{group}_{name}": text.format(group)
        for group in ("controls", "cases")
        for name, text in (
            ("n", "The {} who have a value, or who are at this level."),
            ("mean", "The mean among {}; for a level, its share of them."),
            ("sd", "The SD among {}; n/a for a level."),
        )
    },
    "test": "The test of the variable's difference between the classes.",
    "p": "Its p, for this variable alone; repeated on each level.",
}
PERMUTATIONS = {
    "metric": "The score tested, in the headline scope of the first repeat.",
    "observed": "The score with the real labels.",
    "null_mean": "The mean score with labels shuffled within site.",
    "null_sd": "The SD of those scores.",
    "permutations": "The number of shuffles.",
    "p": "The share of all labellings, the real one included, that score at least as high.",
}
EXCLUSIONS = _VISIT | {
    "run": "The run concerned; n/a for the whole visit.",
    "label": "The known class.",
    "stage": "failed: an error. quality: a quality limit. no-data: in the table but not on disk. "
    "selection: not among those chosen. unlike-training: a scan that cannot be judged. "
    "no-label: predicted, but neither trained on nor scored. in-training: not scored. "
    "duplicate: the same scan under another id, kept on one side of every split.",
    "reason": "Why.",
    "included": "Whether the visit is in the cohort all the same.",
}
EDGES = (
    _EDGE
    | _NETWORKS
    | {
        "importance": "The edge's share of the total importance by inversion; n/a if screened out.",
        "rank": "1 is the most important.",
        "top_10_percent": "Whether the edge is among the most important tenth of all edges.",
        "screened_out": "Whether screening dropped the edge in every fold: no model saw it.",
        "kept_share": "The share of the folds in which screening kept the edge.",
        "direction": "Whether the plain correlation is higher or lower in cases, within site.",
        "effect_size": "Cohen's d of that difference.",
        "stability": "The share of the half-cohort models that have the edge in their top tenth.",
        "haufe": "The covariance of the plain correlation with the model's log-odds.",
        "p_corrected": "Permutation p against the largest importance of each shuffle.",
        "t": "The t of the difference between the classes in the model's own feature, adjusted for "
        "what AdjustedFor names. Positive is higher in cases.",
        "q": "The false discovery rate at which that difference is a finding.",
    }
)
NETWORKS = _NETWORKS | {
    "edges": "The number of edges between the two networks.",
    "z": "Their signed, adjusted difference against shuffled labels. Positive is higher in cases.",
    "p_corrected": "Permutation p against the largest absolute z of each shuffle.",
}
TERMS = _VISIT | {
    "term": "A pair of networks, or what the model adds besides: site, baseline, and where there "
    "are any, covariates and other atlases.",
    "contribution": "What the term adds to the log-odds. A visit's terms add up to the log-odds of "
    "its probability, in the first repeat if there are several.",
}
LESIONS = {
    "region": "The region removed from the network's input, without refitting.",
    "log_loss_change": "The rise in out-of-fold log-loss, in the first repeat.",
    "accuracy_change": "The change in out-of-fold accuracy, in the first repeat.",
    "rank": "1 is the region whose removal raises the log-loss most.",
}
STABILITY = {
    "map": "importance: by inversion. haufe: the Haufe pattern. ridge-weights: the reference's. "
    "findings: each edge's t. networks: each network pair's z.",
    "labels": "real, or shuffled within site, which shows how much agreement needs no signal.",
    "r": "The mean correlation between the maps of disjoint halves.",
    "r_min": "The lowest over the splits.",
    "r_max": "The highest over the splits.",
    "splits": "The number of splits into halves.",
}
EXPLANATIONS = (
    _VISIT
    | _EDGE
    | {
        "rank": "1 is the participant's largest contribution, of either sign.",
        "contribution": "What the edge adds to the log-odds, relative to the training mean.",
    }
)
