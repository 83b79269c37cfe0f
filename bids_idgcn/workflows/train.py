"""Training: cross-validate, fit the final model, explain, and report."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.results import PACKAGED, Results
from bids_idgcn.core.settings import Settings
from bids_idgcn.evaluation.assessment import assess
from bids_idgcn.evaluation.outcome import Outcome
from bids_idgcn.evaluation.predictions import prediction_rows, training_tables, with_neutral
from bids_idgcn.evaluation.splits import Split, check_folds, final_split, fold_splits, half_splits
from bids_idgcn.evaluation.tasks import list_tasks
from bids_idgcn.evaluation.validation import Validation
from bids_idgcn.explain.accounts import apply_model
from bids_idgcn.explain.maps import every_atlas
from bids_idgcn.models.classifier import OVERRIDES, IDGCNClassifier
from bids_idgcn.models.folder import model_needs
from bids_idgcn.phenotypes.folds_file import read_folds
from bids_idgcn.workflows import publishing
from bids_idgcn.workflows.outcomes import Training
from bids_idgcn.workflows.saved_models import known_families, open_model, packaged_reference
from bids_idgcn.workflows.study import LoadedStudy, Study

logger = logging.getLogger(__name__)


def run(settings: Settings) -> None:
    device, source = publishing.announce_device(settings), settings.model.start_from
    folder = publishing.analysis_folder(settings, settings.model.preset)
    earlier = open_model(source, folder, device) if source else None
    study = Study.find(settings, need_labels=True, needs=model_needs(source) if source else None)
    covariates = study.phenotypes.covariates(settings.model.covariates)
    classifier = IDGCNClassifier.from_settings(settings.model, settings.running)
    classifier.set_params(device=device, covariates=covariates)
    folds = _given_folds(study)
    # Folds that cannot be made are refused before any long work.
    _splits(study.phenotypes.table.dropna(subset="label"), settings, folds)
    options = _options(study, classifier, earlier)
    record = publishing.analysis_record(study, options, covariates, folds)
    folder.check(record)

    loaded = study.joining_duplicates(_screened(study, classifier, earlier), device)
    cohort, seed = loaded.cohort.labelled(), settings.running.random_seed
    tasks = list_tasks(cohort, _splits(cohort.samples, settings, folds), settings.evaluation, seed)
    record["Data"] = loaded.data
    training = Training(cohort, classifier, tasks, folder.claim(record))
    training.do_missing(settings.running)
    folder.confirm(record)
    if settings.running.shard:
        logger.info("This shard is done. Run the command without --shard to gather the results.")
        return

    done = Validation(cohort, tasks, training.outcome, seed)
    results = _results(study, loaded, training, done, folder.path.name)
    publishing.publish(results, folder, record, training.model)
    publishing.announce(results, folder)


def _given_folds(study: Study) -> pd.DataFrame | None:
    path, id_column = study.settings.evaluation.folds_file, study.settings.phenotypes.id_column
    if path is None:
        return None
    labelled = study.phenotypes.table.dropna(subset="label")
    people = labelled["participant_id"]
    everyone = [person.participant_id for person in study.everyone]
    folds = read_folds(path, people.unique().tolist(), everyone, id_column=id_column)
    check_folds(labelled, folds.loc[people].to_numpy())
    return folds


def _splits(samples: pd.DataFrame, settings: Settings, folds: pd.DataFrame | None) -> list[Split]:
    seed, final = settings.running.random_seed, final_split(samples)
    given = None if folds is None else folds.loc[samples["participant_id"]].to_numpy()
    held_out = fold_splits(samples, settings.evaluation, seed, given)
    return [*held_out, final, *half_splits(samples, seed)]


def _options(
    study: Study, classifier: IDGCNClassifier, earlier: IDGCNClassifier | None
) -> dict[str, Any]:
    evaluation = study.settings.evaluation
    return {
        "Classes": study.phenotypes.classes,
        **{n: getattr(classifier, n) for n in ("preset", *OVERRIDES, "covariates", "device")},
        "start_from": earlier and earlier.digest_[:16],
        **{name: getattr(evaluation, name) for name in ("cv", "folds", "repeats", "permutations")},
        "folds_file": "given" if evaluation.folds_file else None,
        "compare": evaluation.comparisons,
    }


def _screened(
    study: Study, classifier: IDGCNClassifier, earlier: IDGCNClassifier | None
) -> LoadedStudy:
    """The study without the scans that cannot be judged, and those whom ``earlier`` knows."""
    loaded = study.load()
    if earlier:
        known = np.isin(loaded.cohort.families, known_families(earlier, study, loaded.cohort))
        if known.all():
            people = listing(np.unique(loaded.cohort.persons), 3)
            raise DataError(
                f"The model to start from was trained on {people}, or on their relatives, so "
                "nobody is left to score. Leave out --start-from."
            )
        reason = "The model to start from was trained on them or on a relative."
        loaded = loaded.without(np.array([reason if own else None for own in known]), "in-training")
    return loaded.without(classifier.screen(loaded.cohort), "unlike-training")


def _results(
    study: Study, loaded: LoadedStudy, training: Training, done: Validation, label: str
) -> Results:
    everyone, model, evaluation = loaded.cohort, training.model, study.settings.evaluation
    covariates, held_out = model.origin_.covariates, done.predictions()
    if held_out and (reference := packaged_reference(study, done.cohort, model.device)) is not None:
        held_out[PACKAGED] = done.on_the_folds(reference)
    scope, assessment = assess(
        done.cohort.samples,
        held_out,
        cv=evaluation.cv,
        covariates=covariates,
        seed=done.seed,
        adapted=bool(model.origin_.started_from),
    )

    # The final model has seen a labelled person, so it must not predict their other visits.
    new = ~np.isin(everyone.persons, done.cohort.persons)
    unpredicted = everyone.samples[np.isnan(everyone.labels) & ~new].assign(
        stage="in-training", reason="Not predicted: another visit was trained on.", included=True
    )
    final, explained = Outcome(threshold=model.threshold_), done.explained()
    if new.any():
        final = apply_model(model, everyone[new])
        explained.append((everyone.samples[new], final))
    by_final = with_neutral(prediction_rows(np.flatnonzero(new), final))

    table = study.phenotypes.table  # In the cohort, copies of a scan are a family too.
    related = publishing.any_related(table[table["participant_id"].isin(done.cohort.persons)])
    maps, untested = every_atlas(done, training.features, explained, covariates, model.device)
    return Results(
        label=label,
        applied=False,
        **publishing.about(study, loaded, model),
        evaluation=done.summary(evaluation, scope, families=related),
        caveats=(*loaded.caveats, *done.caveats(), *untested),
        samples=everyone.samples,
        exclusions=loaded.with_exclusions(unpredicted).exclusions,
        predictions=training_tables(everyone.samples, held_out, by_final, model.origin_.classes),
        permutations=done.permutations(scope),
        maps=maps,
        **assessment,
    )
