"""Applying a saved model to new people."""

import logging

import numpy as np
import pandas as pd

from bids_idgcn.core.errors import UsageError, listing
from bids_idgcn.core.results import CONFOUND_NAMES, MAIN, AtlasMaps, EvaluationSummary, Results
from bids_idgcn.core.settings import Settings
from bids_idgcn.derivatives.analyses import AnalysisFolder
from bids_idgcn.derivatives.analysis_records import Record
from bids_idgcn.derivatives.fingerprints import digest
from bids_idgcn.derivatives.people import VISIT, Tables, everyone, save_people, visit_names
from bids_idgcn.evaluation.assessment import assess
from bids_idgcn.evaluation.predictions import prediction_rows, prediction_table
from bids_idgcn.explain.ranking import explanation_table
from bids_idgcn.models.classifier import IDGCNClassifier
from bids_idgcn.models.compatibility import check_atlas, check_site_map, processing_doubts
from bids_idgcn.workflows import publishing
from bids_idgcn.workflows.cohort import LoadedStudy, Study
from bids_idgcn.workflows.participant import model_needs
from bids_idgcn.workflows.saved_models import known_people, open_model

logger = logging.getLogger(__name__)


def run(settings: Settings) -> None:
    source, folder = settings.model.model, publishing.analysis_folder(settings, "applied")
    assert source is not None
    model = open_model(source, folder, publishing.announce_device(settings))
    model.set_params(site_map=dict(settings.model.site_map))
    origin = model.origin_
    study = Study.find(
        settings, need_labels=False, needs=model_needs(source), classes=origin.classes
    )
    check_atlas(model.model_.atlas, study.plan.atlas)
    _check_site_map(model, study)
    weights = [p.tolist() for member in model.model_.members for p in member.head.parameters()]
    options = {"model": digest(weights), "site_map": sorted(settings.model.site_map)}
    record = publishing.analysis_record(study, options)
    folder.check(record)

    loaded = study.load()
    record["Data"] = loaded.data
    folder.check(record)
    own = _predict(model, study, loaded, record)
    if folder.is_outdated(record):  # It has to make way before anybody is stored in it.
        publishing.publish(_results(model, study, loaded, own, folder), folder, record)
    save_people(folder.work(record), record["Phenotypes"], own)
    for tables in everyone(folder.work(record)):
        results = _results(model, study, loaded, tables, folder)
        visits = tables["visits"].set_axis(visit_names(tables["visits"]))
        publishing.publish(results, folder, record | visits[["Phenotypes", "Data"]].to_dict())
    publishing.announce(results, folder)


def _check_site_map(model: IDGCNClassifier, study: Study) -> None:
    here, trained = sorted(set(study.phenotypes.table["site"])), model.model_.features.sites
    check_site_map(trained, dict(study.settings.model.site_map))
    absent = [site for site, _ in study.settings.model.site_map if site not in here]
    if absent and not study.settings.selection.participant_label:
        raise UsageError(
            f"--site-map names {listing(absent)}, but this study's sites are {listing(here, 30)}."
        )


def _predict(model: IDGCNClassifier, study: Study, loaded: LoadedStudy, record: Record) -> Tables:
    """All that is found for each visit alone."""
    cohort, samples = loaded.cohort, loaded.cohort.samples
    outcome = publishing.predict_and_explain(model, cohort)
    seen, known = model.known_sites(cohort) != "", known_people(model, study, cohort)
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
    caveats = [*loaded.caveats, *processing_doubts(model.origin_.processing, cohort.processing)]
    digests = {
        part: [*map(record[part].get, record["Phenotypes"])] for part in ("Phenotypes", "Data")
    }
    return {
        "visits": study.phenotypes.table[VISIT].assign(**digests),
        "caveats": samples[VISIT].merge(pd.DataFrame({"text": caveats}), how="cross"),
        "samples": samples.filter([*VISIT, "family", "label", *CONFOUND_NAMES]),
        "exclusions": loaded.with_exclusions(flagged.to_dict("records")).exclusions,
        "outcomes": samples[VISIT].assign(
            probability=outcome["probability"],
            predicted=outcome["predicted"],
            site_seen=seen,
            in_training=known,
        ),
        "explanations": explanation_table(
            cohort.atlas, samples, outcome["edges"], outcome["contributions"]
        ),
    }


def _results(
    model: IDGCNClassifier,
    study: Study,
    loaded: LoadedStudy,
    tables: Tables,
    folder: AnalysisFolder,
) -> Results:
    """The results of everyone in ``tables``, whichever job predicted them."""
    cohort, classes = loaded.cohort, model.origin_.classes
    samples, outcomes, exclusions = tables["samples"], tables["outcomes"], tables["exclusions"]
    if len(tables["visits"]) == len(study.phenotypes.table):  # Or other jobs may have had the data.
        absent = loaded.exclusions.query("stage == 'no-data'")
        exclusions = pd.concat([exclusions.query("stage != 'no-data'"), absent], ignore_index=True)
    rows = prediction_rows(np.arange(len(samples)), outcomes)
    scored = rows[~outcomes["in_training"] & samples["label"].notna()]
    seed = study.settings.running.random_seed
    predictions = prediction_table(samples, rows, classes)
    return Results(
        label=folder.path.name,
        **publishing.about(study, loaded),
        synthetic=cohort.synthetic or model.origin_.synthetic,
        applied=True,
        classes=classes,
        model=model.describe(),
        evaluation=EvaluationSummary(families=bool(study.settings.phenotypes.family_column)),
        caveats=tuple(tables["caveats"]["text"].unique()),
        samples=samples,
        exclusions=exclusions,
        predictions={MAIN: predictions.join(outcomes[["site_seen", "in_training"]])},
        **assess(samples, {MAIN: scored}, cv="none", covariates=(), seed=seed)[1],
        maps=(AtlasMaps(atlas=cohort.atlas, explanations=tables["explanations"]),),
    )
