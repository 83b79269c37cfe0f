"""Training: cross-validate, fit the final model, explain, and report."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from bids_idgcn.connectivity.edges import observed_mean
from bids_idgcn.core.results import MAIN, EvaluationSummary, Results
from bids_idgcn.core.settings import Settings
from bids_idgcn.evaluation.assessment import assess
from bids_idgcn.evaluation.predictions import prediction_rows, prediction_table
from bids_idgcn.evaluation.splits import (
    Split,
    check_folds,
    final_split,
    fold_splits,
    half_splits,
)
from bids_idgcn.evaluation.validation import Validation
from bids_idgcn.explain.findings import find_differences
from bids_idgcn.explain.maps import atlas_maps
from bids_idgcn.explain.ranking import explanation_table
from bids_idgcn.models.classifier import OVERRIDES, IDGCNClassifier
from bids_idgcn.models.dealing import person_weights
from bids_idgcn.models.training_set import tangent_vectors
from bids_idgcn.phenotypes.folds_file import read_folds
from bids_idgcn.workflows import publishing
from bids_idgcn.workflows.cohort import LoadedStudy, Study
from bids_idgcn.workflows.outcomes import Work, list_tasks

logger = logging.getLogger(__name__)


def run(settings: Settings) -> None:
    classifier = IDGCNClassifier.from_settings(settings.model, settings.running)
    classifier.set_params(device=publishing.announce_device(settings))
    study = Study.find(settings, need_labels=True)
    folds = _given_folds(study)
    # Folds that cannot be made are refused before any long work.
    _splits(study.phenotypes.table.dropna(subset="label"), settings, folds)
    folder = publishing.analysis_folder(settings, settings.model.preset)
    options = _options(settings) | {
        "Classes": study.phenotypes.classes,
        "device": classifier.device,
    }
    record = publishing.analysis_record(study, options, folds)
    folder.check(record)

    loaded = study.load_for_training()
    cohort = loaded.cohort.labelled()
    splits = _splits(cohort.samples, settings, folds)
    tasks = list_tasks(cohort, splits, settings.evaluation, settings.running.random_seed)
    record["Data"] = loaded.data
    work = Work(cohort, classifier, tasks, folder.claim(record))
    work.do_missing(settings.running)
    folder.confirm(record)
    if settings.running.shard:
        logger.info("This shard is done. Run the command without --shard to gather the results.")
        return

    model = work.final_model()
    done = Validation(cohort, tasks, lambda t: work.store.load(t.name), classifier.random_state)
    results = _results(study, loaded, done, model, folder.path.name)
    publishing.publish(results, folder, record, model)
    publishing.announce(results, folder)


def _given_folds(study: Study) -> pd.DataFrame | None:
    path = study.settings.evaluation.folds_file
    if path is None:
        return None
    labelled = study.phenotypes.table.dropna(subset="label")
    everyone = [person.participant_id for person in study.everyone]
    folds = read_folds(path, labelled["participant_id"].unique().tolist(), everyone)
    check_folds(labelled, folds.loc[labelled["participant_id"]].to_numpy())
    return folds


def _splits(samples: pd.DataFrame, settings: Settings, folds: pd.DataFrame | None) -> list[Split]:
    seed, final = settings.running.random_seed, final_split(samples)
    given = None if folds is None else folds.loc[samples["participant_id"]].to_numpy()
    held_out = fold_splits(samples, settings.evaluation, seed, given)
    return [*held_out, final, *half_splits(samples, seed)]


def _options(settings: Settings) -> dict[str, Any]:
    evaluation = settings.evaluation
    return {
        "preset": settings.model.preset,
        **{name: getattr(settings.model, name) for name in OVERRIDES},
        **{name: getattr(evaluation, name) for name in ("cv", "folds", "repeats", "permutations")},
        "folds_file": "given" if evaluation.folds_file else None,
        "compare": evaluation.comparisons,
    }


def _results(
    study: Study, loaded: LoadedStudy, done: Validation, model: IDGCNClassifier, label: str
) -> Results:
    settings, everyone, labelled = study.settings, loaded.cohort, done.cohort
    classes, atlas = model.origin_.classes, everyone.atlas
    with_label = np.flatnonzero(~np.isnan(everyone.labels))
    # The final model has seen a labelled person, so it must not predict their other visits.
    without = np.flatnonzero(~np.isin(everyone.persons, labelled.persons))
    unpredicted = everyone.samples.drop(index=[*with_label, *without]).assign(
        stage="in-training", reason="Not predicted: another visit was trained on.", included=True
    )
    held_out = done.predictions()
    rows = {method: [own.assign(row=with_label[own["row"]])] for method, own in held_out.items()}
    explanations = []
    cv, seed = settings.evaluation.cv, settings.running.random_seed
    scope, assessment = assess(labelled.samples, held_out, cv=cv, covariates=(), seed=seed)
    if held_out:
        strongest = done.by_sample("edges"), done.by_sample("contributions")
        explanations.append(explanation_table(atlas, labelled.samples, *strongest))
    outcome = {"probability": np.empty(0), "predicted": np.empty(0, dtype=bool)}
    if len(without):
        new = everyone[without]
        outcome = publishing.predict_and_explain(model, new)
        explanations.append(
            explanation_table(atlas, new.samples, outcome["edges"], outcome["contributions"])
        )
    rows.setdefault(MAIN, []).append(prediction_rows(without, outcome))
    explained = pd.concat(explanations, ignore_index=True) if explanations else None
    features = tangent_vectors(
        labelled, observed_mean(labelled.correlation, person_weights(labelled.persons))
    )
    features[np.isnan(labelled.correlation)] = np.nan
    findings = find_differences(features, labelled.samples, atlas, seed=seed, device=model.device)
    return Results(
        label=label,
        **publishing.about(study, loaded),
        synthetic=everyone.synthetic,
        applied=False,
        classes=classes,
        model=model.describe(),
        evaluation=EvaluationSummary(
            cv=settings.evaluation.cv,
            folds=len(done.first_repeat),
            repeats=len({task.split.repeat for task in done.select("fold")}),
            folds_file=settings.evaluation.folds_file is not None,
            families=bool(settings.phenotypes.family_column),
            permutations=settings.evaluation.permutations,
            scope=scope,
        ),
        caveats=(*loaded.caveats, *done.caveats(), *findings.caveats),
        samples=everyone.samples,
        exclusions=loaded.with_exclusions(unpredicted.to_dict("records")).exclusions,
        predictions={
            method: prediction_table(everyone.samples, pd.concat(own), classes)
            for method, own in rows.items()
        },
        permutations=done.permutations(scope),
        maps=(atlas_maps(done, findings, explained),),
        **assessment,
    )
