"""Applying a saved model to new people."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bids_idgcn.core.errors import UsageError, listing
from bids_idgcn.core.records import Atlas
from bids_idgcn.core.results import AtlasMaps, EvaluationSummary, Results
from bids_idgcn.core.settings import Settings
from bids_idgcn.derivatives.analysis_records import Record
from bids_idgcn.derivatives.people import VISIT, Tables, everyone, save_people, visit_names
from bids_idgcn.evaluation.assessment import assess
from bids_idgcn.evaluation.predictions import prediction_rows, prediction_table, with_neutral
from bids_idgcn.explain.accounts import apply_model
from bids_idgcn.explain.individuals import individual_maps
from bids_idgcn.models.classifier import IDGCNClassifier
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.folder import model_needs
from bids_idgcn.models.guards.compatibility import check_site_map, shared_atlases
from bids_idgcn.workflows import publishing
from bids_idgcn.workflows.plan import Plan
from bids_idgcn.workflows.saved_models import known_families, open_model
from bids_idgcn.workflows.study import LoadedStudy, Study

logger = logging.getLogger(__name__)

_DIGESTS = ["Phenotypes", "Data"]


def run(settings: Settings) -> None:
    source, folder = settings.model.model, publishing.analysis_folder(settings, "applied")
    assert source is not None
    model = open_model(source, folder, publishing.announce_device(settings))
    model.set_params(site_map=dict(settings.model.site_map), n_jobs=settings.running.nprocs)
    needs, origin = model_needs(source), model.origin_
    study = Study.find(settings, need_labels=False, needs=needs, classes=origin.classes)
    _atlases(model, study.plan.by_atlas())
    _check_site_map(model, study)
    options = {"model": model.digest_[:16], "site_map": sorted(settings.model.site_map)}
    record = publishing.analysis_record(study, options, origin.covariates)
    folder.check(record)

    loaded = study.load()
    record["Data"] = loaded.data
    folder.check(record)
    own, label = _predict(model, study, loaded, record), folder.path.name
    if folder.is_outdated(record):  # It has to make way before anybody is stored in it.
        publishing.publish(_results(model, study, loaded, own, label), folder, record)
    save_people(folder.work(record), record["Phenotypes"], own)
    for tables in everyone(folder.work(record)):
        results, visits = _results(model, study, loaded, tables, label), tables["visits"]
        digests = {
            part: dict(zip(visit_names(visits), visits[part], strict=True)) for part in _DIGESTS
        }
        publishing.publish(results, folder, record | digests)
    publishing.announce(results, folder)


def _atlases(model: IDGCNClassifier, parts: Sequence[Plan | Cohort]) -> list[Atlas]:
    """Those of the parts' atlases that the model has. Raises if there are none."""
    given = [part.atlas for part in parts]
    return [given[place] for place in shared_atlases(model.committees_[0].atlases, given)]


def _check_site_map(model: IDGCNClassifier, study: Study) -> None:
    here = sorted(set(study.phenotypes.table["site"]))
    check_site_map(model.describe().sites, dict(study.settings.model.site_map))
    absent = [site for site, _ in study.settings.model.site_map if site not in here]
    if absent and not study.settings.selection.participant_label:
        raise UsageError(
            f"--site-map names {listing(absent)}, but this study's sites are {listing(here, 30)}."
        )


def _predict(model: IDGCNClassifier, study: Study, loaded: LoadedStudy, record: Record) -> Tables:
    """All that is found for each visit alone."""
    cohorts, parts = (loaded.cohort, *loaded.others), defaultdict(list)
    known = known_families(model, study, *cohorts)
    for cohort in cohorts:
        for name, table in _cohort_tables(model, cohort, known, loaded.caveats).items():
            parts[name].append(table)
    tables = {name: pd.concat(own, ignore_index=True) for name, own in parts.items()}
    samples, rows = tables["samples"], tables["rows"]
    if not rows["site_seen"].all():
        logger.info(
            "Unseen sites get the mean site effect, unless --site-map pairs them with the "
            "model's: %s",
            listing(np.unique(samples["site"][~rows["site_seen"]])),
        )
    whose = "Their data or a relative's" if study.phenotypes.has_families else "The data"
    unlike = samples.assign(stage="unlike-training", reason=rows["unlike_training"])
    trained = samples.assign(
        stage="in-training", reason=f"{whose} matches the model's training set."
    )
    flagged = pd.concat([unlike.dropna(subset="reason"), trained[rows["in_training"]]])
    listed = loaded.with_exclusions(flagged.assign(included=True))
    digests = {part: [record[part][visit] for visit in record["Phenotypes"]] for part in _DIGESTS}
    visits = study.phenotypes.table[VISIT].assign(**digests)
    return tables | {"visits": visits, "exclusions": listed.exclusions}


def _cohort_tables(
    model: IDGCNClassifier, cohort: Cohort, known: list[str], caveats: list[str]
) -> Tables:
    samples, covariates, outcome = (
        cohort.samples,
        model.origin_.covariates,
        apply_model(model, cohort),
    )
    rows = prediction_rows(np.arange(len(cohort)), outcome).assign(
        site_seen=model.known_sites(cohort) != "", in_training=np.isin(cohort.families, known)
    )
    texts = pd.DataFrame({"text": [*caveats, *model.caveats(cohort)]})
    tables = {
        "caveats": samples[VISIT].merge(texts, how="cross"),
        "samples": publishing.columns_in_use(samples, covariates),
        "rows": samples[VISIT].join(rows),
    }
    for number, atlas in enumerate(_atlases(model, cohort.by_atlas())):
        maps = individual_maps(atlas, number, [(samples, outcome)], covariates=bool(covariates))
        assert maps.explanations is not None
        assert maps.terms is not None
        tables |= {f"{atlas.name} edges": maps.explanations, f"{atlas.name} terms": maps.terms}
    return tables


def _results(
    model: IDGCNClassifier, study: Study, loaded: LoadedStudy, tables: Tables, label: str
) -> Results:
    """The results of everyone in ``tables``, whichever job predicted them."""
    samples, exclusions, origin = tables["samples"], tables["exclusions"], model.origin_
    if len(tables["visits"]) == len(study.phenotypes.table):
        # Those who are not on disk or not chosen are known only to a job that saw everyone.
        names = visit_names(tables["visits"])
        parts = exclusions, loaded.exclusions
        stored, own = (np.isin(visit_names(part), names) for part in parts)
        exclusions = pd.concat([exclusions[stored], loaded.exclusions[~own]], ignore_index=True)
    rows = tables["rows"].assign(row=samples.index)
    scored = rows[rows["probability"].notna() & ~rows["in_training"] & samples["label"].notna()]
    covariates = [name for name in origin.covariates if name in samples]
    seed = study.settings.running.random_seed
    here = [part.atlas for part in study.plan.by_atlas()]
    atlases = {atlas.name: atlas for atlas in (*model.committees_[0].atlases, *here)}
    return Results(
        label=label,
        applied=True,
        **publishing.about(study, loaded, model),
        evaluation=EvaluationSummary(families=publishing.any_related(samples.loc[scored.index])),
        caveats=tuple(tables["caveats"]["text"].unique()),
        samples=samples,
        exclusions=exclusions,
        predictions={
            name: prediction_table(samples, own, origin.classes)
            for name, own in with_neutral(rows).items()
        },
        maps=tuple(
            AtlasMaps(
                atlas=atlas, explanations=tables[f"{name} edges"], terms=tables[f"{name} terms"]
            )
            for name, atlas in atlases.items()
            if f"{name} edges" in tables
        ),
        **assess(samples, with_neutral(scored), cv="none", covariates=covariates, seed=seed)[1],
    )
