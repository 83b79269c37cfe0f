"""Maps of plain correlations, to read beside the model's own."""

import numpy as np
import pandas as pd

from bids_idgcn.connectivity.edges import blocks, centred, observed_mean, ratio
from bids_idgcn.core.records import Array
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.dealing import person_weights


def haufe_pattern(correlation: Array, output: Array, weights: Array) -> Array:
    """Each edge's covariance with a model's output."""
    contrast = weights * (output - np.average(output, weights=weights)) / weights.sum()
    return contrast.astype(np.float32) @ centred(correlation, observed_mean(correlation, weights))


def effect_sizes(cohort: Cohort) -> Array:
    """Cohen's d of cases over controls for each edge, from a regression on label and site.

    It is NaN where no site has both classes.
    """
    site = pd.factorize(cohort.sites)[0]
    at_site = (site == np.arange(site.max() + 1)[:, None]) * person_weights(cohort.persons)
    cases_at_site = at_site * cohort.labels
    sizes = []
    for edges in blocks(cohort.correlation.shape[1], len(cohort), budget=2**22):
        values = cohort.correlation[:, edges].astype(float)
        observed, values = ~np.isnan(values), np.nan_to_num(values)
        count, cases, total = at_site @ observed, cases_at_site @ observed, at_site @ values
        mean, share = (np.nan_to_num(ratio(part, count)) for part in (total, cases))
        by_label = (cases * (1 - share)).sum(axis=0)
        together = (cases_at_site @ values - cases * mean).sum(axis=0)
        spread = (at_site @ values**2 - total * mean).sum(axis=0)
        difference = ratio(together, np.round(by_label, 9))
        freedom = count.sum(axis=0) - (count > 0).sum(axis=0) - 1
        variance = ratio(np.maximum(spread - difference * together, 0), freedom)
        sizes.append(ratio(difference, np.sqrt(variance)))
    return np.concatenate(sizes)
