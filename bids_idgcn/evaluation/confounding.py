"""Whether a study's diagnoses can be told without looking at the brain."""

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from bids_idgcn.connectivity.edges import ratio
from bids_idgcn.core.results import MAIN, Confounding
from bids_idgcn.evaluation.scores import ordered_pairs
from bids_idgcn.models.dealing import person_weights

TELLING_AUC = 0.7
SITE_ALPHA = 0.01


def assess_confounding(samples: pd.DataFrame, headline: pd.DataFrame | None) -> Confounding:
    """``headline`` is the metrics table in its headline scope, if there was cross-validation."""
    label, weights = samples["label"].to_numpy(), person_weights(samples["participant_id"])
    site = pd.factorize(samples["site"])[0]
    counts = np.array([np.bincount(site, weights * (label == value)) for value in (0, 1)])
    share = counts[1] / counts.sum(axis=0)
    site_auc = ratio(*ordered_pairs(label, share[site], weights[:, None])).item()
    reasons = []
    if site_auc >= TELLING_AUC and chi2_contingency(counts).pvalue < SITE_ALPHA:
        reasons.append(
            f"The site alone gives the diagnosis away (AUC {site_auc:.2f}), so only the "
            "within-site AUC says anything about the brain."
        )
    if headline is not None:
        auc = headline.query("metric == 'auc'").set_index("method")
        plain = auc.loc["confounds"]
        if plain["ci_low"] > 0.5 and plain["value"] >= min(
            auc.at[MAIN, "ci_low"], auc.at[MAIN, "value"] - 0.02
        ):
            reasons.append(
                f"Site, scan settings, motion, age and sex alone reach an AUC of "
                f"{plain['value']:.2f}, and the model does not clearly do better."
            )
    return Confounding(site_auc, tuple(reasons))
