"""Models that were trained elsewhere: opening one, whom it knows, and the packaged reference."""

import logging
from pathlib import Path

import numpy as np

from bids_idgcn.bids.discovery import every_version
from bids_idgcn.core.errors import UsageError
from bids_idgcn.core.records import Array
from bids_idgcn.derivatives.analyses import AnalysisFolder
from bids_idgcn.derivatives.identity import identities
from bids_idgcn.models.classifier import IDGCNClassifier
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.phenotypes.reading import read_families
from bids_idgcn.workflows.cohort import Study

logger = logging.getLogger(__name__)


def open_model(source: str, folder: AnalysisFolder, device: str) -> IDGCNClassifier:
    if Path(source).resolve().is_relative_to(folder.path.resolve()):
        raise UsageError(f"{folder.path} holds the model itself. Choose another --analysis-label.")
    return IDGCNClassifier.load(source, device)


def known_people(model: IDGCNClassifier, study: Study, cohort: Cohort) -> Array:
    """One recognised visit marks all of that person's, and those of their family."""
    known = set(cohort.families[model.in_training(cohort)])
    if study.settings.phenotypes.family_column:  # A relative need not be among the selected.
        runs = (run for person in study.everyone for run in every_version(person))
        visits = list(dict.fromkeys(run.visit for run in runs))
        families = read_families(visits, study.settings.phenotypes, study.everyone)
        related = np.flatnonzero(np.isin(families, cohort.families))
        files = identities([visits[row] for row in related])
        known.update(families[row] for row in related[model.membership_.shares_files(files)])
    return np.isin(cohort.families, list(known))
