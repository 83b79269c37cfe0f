"""Each person's own explanation, as tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bids_idgcn.core.records import Atlas
from bids_idgcn.core.results import BASELINE_TERM, SITE_TERM, AtlasMaps
from bids_idgcn.evaluation.outcome import Outcome
from bids_idgcn.explain.network_pairs import terms_table
from bids_idgcn.explain.ranking import explanation_table


def individual_maps(
    atlas: Atlas, number: int, parts: Sequence[tuple[pd.DataFrame, Outcome]], *, covariates: bool
) -> AtlasMaps:
    """The strongest edges and the terms of each judged sample, in the outcomes' atlas ``number``.

    ``parts`` are samples, each with what one model made of them.
    """
    if not parts:
        return AtlasMaps(atlas=atlas)
    judged = np.concatenate([~np.isnan(outcome.probability) for _, outcome in parts])
    samples = pd.concat([own for own, _ in parts])[judged]

    def each(name: str) -> np.ndarray:
        return np.concatenate([getattr(own.atlases[number], name) for _, own in parts])[judged]

    others = {SITE_TERM: each("site"), BASELINE_TERM: each("baseline")}
    if covariates:
        others["covariates"] = each("covariates")
    if len(parts[0][1].atlases) > 1:
        others["other atlases"] = each("other_atlases")
    return AtlasMaps(
        atlas=atlas,
        explanations=explanation_table(atlas, samples, each("edges"), each("contributions")),
        terms=terms_table(atlas, samples, each("pairs"), others),
    )
