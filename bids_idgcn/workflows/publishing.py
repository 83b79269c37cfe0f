"""What training and applying share: the device, the results folder and its contents."""

import logging
from collections.abc import Sequence
from typing import Any

import pandas as pd

from bids_idgcn import __version__
from bids_idgcn.bids.locate import description
from bids_idgcn.core.results import CONFOUND_NAMES, Results
from bids_idgcn.core.settings import Settings
from bids_idgcn.derivatives.analyses import REPORT, AnalysisFolder
from bids_idgcn.derivatives.analysis_records import Record
from bids_idgcn.derivatives.fingerprints import digest
from bids_idgcn.derivatives.group_tables import write_tables
from bids_idgcn.derivatives.people import VISIT, visit_names
from bids_idgcn.derivatives.runs import METHOD_VERSION
from bids_idgcn.models.classifier import IDGCNClassifier
from bids_idgcn.models.devices import choose_device
from bids_idgcn.phenotypes.columns import further_confounds
from bids_idgcn.report.page import write_report
from bids_idgcn.report.summary import headline
from bids_idgcn.workflows.overview import write_overview
from bids_idgcn.workflows.study import LoadedStudy, Study

logger = logging.getLogger(__name__)


def announce_device(settings: Settings) -> str:
    device, reason = choose_device(settings.running.device)
    logger.info("Device: %s, because %s.", device.type, reason)
    return device.type


def analysis_folder(settings: Settings, default_label: str) -> AnalysisFolder:
    label = settings.evaluation.analysis_label or default_label
    return AnalysisFolder(settings.output_dir / "group" / label, settings.running.overwrite)


def columns_in_use(samples: pd.DataFrame, covariates: Sequence[str]) -> pd.DataFrame:
    """The table's other columns change no result, and are not copied into the output."""
    names = [*VISIT, "family", "label", *CONFOUND_NAMES, *further_confounds(samples), *covariates]
    return samples.filter(list(dict.fromkeys(names)))


def any_related(samples: pd.DataFrame) -> bool:
    return bool((samples.groupby("family")["participant_id"].nunique() > 1).any())


def analysis_record(
    study: Study,
    options: dict[str, Any],
    covariates: Sequence[str],
    folds: pd.DataFrame | None = None,
) -> dict[str, Any]:
    """All that defines an analysis and is known before extraction, free of any path."""
    settings, found = study.settings, study.phenotypes
    table = columns_in_use(found.table, covariates)
    described = table if folds is None else table.join(folds.add_prefix("fold "), "participant_id")
    rows = described.map(str).to_numpy().tolist()
    shared = {
        "Atlas": " ".join(part.atlas.name for part in study.plan.by_atlas()),
        "Extraction": study.plan.label,
        "max_mean_fd": settings.selection.max_mean_fd,
        "min_time": max(settings.extraction.min_time or 0, study.plan.extraction.recipe.min_time),
        "where": sorted(settings.phenotypes.where),
        "random_seed": settings.running.random_seed,
    }
    return {
        "Settings": shared | options,
        "Version": __version__,
        "MethodVersion": METHOD_VERSION,
        "Phenotypes": dict(zip(visit_names(table), map(digest, rows), strict=True)),
        "Data": {},
    }


def about(study: Study, loaded: LoadedStudy, model: IDGCNClassifier) -> dict[str, Any]:
    """The parts of the results that describe the study and the model."""
    described = [description(dataset.root) for dataset in study.plan.datasets]
    credits = [str(own["HowToAcknowledge"]) for own in described if own.get("HowToAcknowledge")]
    return {
        "title": study.title,
        "synthetic": loaded.cohort.synthetic or model.origin_.synthetic,
        "classes": model.origin_.classes,
        "model": model.describe(),
        "processing": loaded.cohort.processing,
        "credits": tuple(dict.fromkeys(credits)),
        "regressors": loaded.regressors,
        "max_mean_fd": study.settings.selection.max_mean_fd,
        "where": study.settings.phenotypes.where,
    }


def publish(
    results: Results, folder: AnalysisFolder, record: Record, model: IDGCNClassifier | None = None
) -> None:
    with folder.replacing(record) as new:
        if model is not None:
            model.save(new / "model")
        write_tables(results, new, headline(results))
        write_report(results, new)
    write_overview(folder.path.parents[1])


def announce(results: Results, folder: AnalysisFolder) -> None:
    for sentence in headline(results):
        logger.info("%s", sentence)
    logger.info("Report: %s", folder.path / REPORT)
