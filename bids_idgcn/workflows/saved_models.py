"""Models that were trained elsewhere: opening one, whom it knows, and the packaged reference."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from bids_idgcn.bids.discovery import every_version
from bids_idgcn.core.errors import DataError, IDGCNError, OutputError, UsageError, listing
from bids_idgcn.core.records import Array
from bids_idgcn.core.results import PACKAGED
from bids_idgcn.datasets.abide_release import PAPER_SITES, TERMS, is_abide
from bids_idgcn.derivatives.analyses import AnalysisFolder
from bids_idgcn.derivatives.identity import identities
from bids_idgcn.derivatives.people import visit_names
from bids_idgcn.evaluation.predictions import prediction_rows
from bids_idgcn.explain.accounts import apply_model
from bids_idgcn.models.classifier import IDGCNClassifier
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.folder import model_needs
from bids_idgcn.phenotypes.diagnosis_words import ASD
from bids_idgcn.phenotypes.reading import read_families
from bids_idgcn.phenotypes.spreadsheets import column_key
from bids_idgcn.workflows.study import Study

logger = logging.getLogger(__name__)


def open_model(source: str, folder: AnalysisFolder, device: str) -> IDGCNClassifier:
    path = Path(source).expanduser().resolve()
    if source != PACKAGED and path.is_relative_to(folder.path.resolve()):
        raise UsageError(f"{folder.path} holds the model itself. Choose another --analysis-label.")
    return IDGCNClassifier.load(source, device)


def known_families(model: IDGCNClassifier, study: Study, *cohorts: Cohort) -> list[str]:
    """One recognised visit marks all of that person's, and those of their family."""
    known: set[str] = set()
    for cohort in cohorts:
        recognised = model.in_training(cohort) | _of_abide_sites(model, study, cohort)
        known.update(cohort.families[recognised])
    if study.phenotypes.has_families:  # A relative need not be among the selected.
        runs = (run for person in study.everyone for run in every_version(person))
        visits = list(dict.fromkeys(run.visit for run in runs))
        families = read_families(visits, study.settings.phenotypes, study.everyone)
        related = np.flatnonzero(pd.Index(families).isin(study.phenotypes.table["family"]))
        files = identities([visits[row] for row in related])
        known.update(families[row] for row in related[model.shares_files(files)])
    return sorted(known)


def _of_abide_sites(model: IDGCNClassifier, study: Study, cohort: Cohort) -> Array:
    """Who is from a site that the packaged model, and so any adapted from it, has learned whole.

    Their scans are not all recognised once they have been through another pipeline.
    """

    def key(site: str) -> str:
        return column_key(site).rstrip("12")

    # Where the table names no site, these cannot be ruled out.
    learned = {*map(key, PAPER_SITES), "all", "unknown"} if TERMS in model.origin_.credits else ()
    people = [v.participant_id for v in study.phenotypes.visits if is_abide(v.dataset.title)]
    return np.isin(cohort.persons, people) & [key(site) in learned for site in cohort.sites]


def packaged_reference(study: Study, cohort: Cohort, device: str) -> pd.DataFrame | None:
    """The packaged model's predictions for the rows of ``cohort``, where it is a fair reference."""
    autism = cohort.classes is not None and cohort.classes.positive == ASD
    if not autism or any(is_abide(dataset.title) for dataset in study.plan.datasets):
        return None
    try:
        readable, own = study.for_model(model_needs(PACKAGED)), cohort
        if readable.plan.label != study.plan.label:
            own = readable.load().cohort
        model = IDGCNClassifier.load(PACKAGED, device)
        if (known := model.in_training(own)).any():
            raise DataError(f"It was trained on {listing(np.unique(own.persons[known]), 3)}.")
        rows = pd.Index(visit_names(cohort.samples)).get_indexer(pd.Index(visit_names(own.samples)))
        found = prediction_rows(rows, apply_model(model, own, explain=False))[rows >= 0]
    except OutputError:
        raise
    except IDGCNError as error:
        # What follows a message's first sentence is advice for those who asked for this model.
        logger.info("%s is not scored beside this model: %s", PACKAGED, str(error).split(". ")[0])
        return None
    return found if found["probability"].notna().any() else None
