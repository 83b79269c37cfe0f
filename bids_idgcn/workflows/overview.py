"""``index.html``: the way in to everything in an output folder."""

import logging
from pathlib import Path

from bids_idgcn.core.atomic import write_text
from bids_idgcn.core.holdings import Pairing, StoredAnalysis
from bids_idgcn.derivatives.inventory import finished, is_synthetic, stored_analyses, stored_runs
from bids_idgcn.report.index import index_page, is_index_page

logger = logging.getLogger(__name__)

_ATTEMPTS = 3


def write_overview(root: Path) -> None:
    """List the folder again if a job ended meanwhile, whose newer page this one may replace."""
    path = root / "index.html"
    if path.exists() and not is_index_page(path):
        logger.warning("%s is not this app's page, so it is left as it is.", path)
        return
    listed = None
    for _ in range(_ATTEMPTS):
        if (paths := finished(root)) == listed:
            break
        listed, analyses = paths, stored_analyses(paths)
        runs, pairs = stored_runs(paths), _pairings(analyses) if len(analyses) > 1 else []
        write_text(path, index_page(runs, analyses, pairs, synthetic=is_synthetic(root)))
    logger.info("Overview: %s", path)


def _pairings(analyses: list[StoredAnalysis]) -> list[Pairing]:
    # Imported late: the participant level has no other use for the statistics.
    from bids_idgcn.evaluation.pairings import pairings

    return list(pairings(analyses))
