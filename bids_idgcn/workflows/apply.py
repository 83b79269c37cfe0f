"""Applying a saved model to new people."""

import logging
from pathlib import Path

import numpy as np

from bids_idgcn.bids.discovery import every_version
from bids_idgcn.core.errors import UsageError, listing
from bids_idgcn.core.records import Array
from bids_idgcn.core.results import MAIN, AtlasMaps, EvaluationSummary, Results
from bids_idgcn.core.settings import Settings
from bids_idgcn.derivatives.analyses import digest
from bids_idgcn.derivatives.identity import identities
from bids_idgcn.evaluation.metrics import metrics_table
from bids_idgcn.evaluation.predictions import prediction_rows, prediction_table
from bids_idgcn.explain.ranking import explanation_table
from bids_idgcn.models.classifier import IDGCNClassifier
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.compatibility import check_atlas, check_site_map, processing_doubts
from bids_idgcn.phenotypes.reading import read_families
from bids_idgcn.workflows import publishing
from bids_idgcn.workflows.cohort import Loaded, Study

logger = logging.getLogger(__name__)


def run(settings: Settings) -> None:
    source, folder = settings.model.model, publishing.analysis_folder(settings, "applied")
    assert source is not None
    if Path(source).resolve().is_relative_to(folder.path.resolve()):
        raise UsageError(f"{folder.path} holds the model itself. Choose another --analysis-label.")
    model = IDGCNClassifier.load(source, publishing.announce_device(settings))
    model.set_params(site_map=dict(settings.model.site_map))
    origin = model.origin_
    study = Study.find(settings, need_labels=False, like=origin.processing, classes=origin.classes)
    check_atlas(model.model_.atlas, study.plan.atlas)
    _check_site_map(model, study)
    weights = [p.tolist() for member in model.model_.members for p in member.head.parameters()]
    options = {"model": digest(weights), "site_map": sorted(settings.model.site_map)}
    record = publishing.analysis_record(study, options)
    folder.check(record)

    loaded = study.load()
    results = _results(model, study, loaded, folder.path.name)
    folder.claim(record | {"Data": loaded.data})
    publishing.publish(results, folder.path)


def _check_site_map(model: IDGCNClassifier, study: Study) -> None:
    here, trained = sorted(set(study.phenotypes.table["site"])), model.model_.features.sites
    check_site_map(trained, dict(study.settings.model.site_map))
    absent = [site for site, _ in study.settings.model.site_map if site not in here]
    if absent and not study.settings.selection.participant_label:
        raise UsageError(
            f"--site-map names {listing(absent)}, but this study's sites are {listing(here, 30)}."
        )


def _results(model: IDGCNClassifier, study: Study, loaded: Loaded, label: str) -> Results:
    cohort, classes = loaded.cohort, model.origin_.classes
    samples = cohort.samples
    outcome = publishing.predict_and_explain(model, cohort)
    rows = prediction_rows(np.arange(len(cohort)), outcome)
    seen, known = model.known_sites(cohort) != "", _known_people(model, study, cohort)
    if not seen.all():
        logger.info(
            "Unseen sites get the mean site effect, unless --site-map pairs them with the "
            "model's: %s",
            listing(np.unique(cohort.sites[~seen])),
        )
    whose = "Their data or a relative's" if study.settings.phenotypes.family_column else "The data"
    flagged = samples[known].assign(
        stage="in-training", reason=f"{whose} matches the model's training set.", included=True
    )
    scored = rows[~known & ~np.isnan(cohort.labels)]
    seed = study.settings.running.random_seed
    predictions = prediction_table(samples, rows, classes)
    return Results(
        label=label,
        title=study.title,
        synthetic=cohort.synthetic or model.origin_.synthetic,
        applied=True,
        classes=classes,
        processing=cohort.processing,
        model=model.describe(),
        evaluation=EvaluationSummary(families=bool(study.settings.phenotypes.family_column)),
        caveats=(*loaded.doubts, *processing_doubts(model.origin_.processing, cohort.processing)),
        samples=samples,
        exclusions=loaded.with_exclusions(flagged.to_dict("records")).exclusions,
        predictions={MAIN: predictions.assign(site_seen=seen, in_training=known)},
        metrics=metrics_table(samples, {MAIN: scored}, seed) if len(scored) else None,
        maps=(
            AtlasMaps(
                atlas=cohort.atlas,
                explanations=explanation_table(
                    cohort.atlas, samples, outcome["edges"], outcome["contributions"]
                ),
            ),
        ),
    )


def _known_people(model: IDGCNClassifier, study: Study, cohort: Cohort) -> Array:
    """One recognised visit marks all of that person's, and those of their family."""
    known, settings = set(cohort.families[model.in_training(cohort)]), study.settings
    if settings.phenotypes.family_column:  # A relative need not be among the selected.
        runs = (run for person in study.everyone for run in every_version(person))
        visits = list(dict.fromkeys(run.visit for run in runs))
        families = read_families(visits, settings.phenotypes, study.everyone)
        related = np.flatnonzero(np.isin(families, cohort.families))
        files = identities([visits[row] for row in related])
        known.update(families[row] for row in related[model.membership_.shares_files(files)])
    return np.isin(cohort.families, list(known))
