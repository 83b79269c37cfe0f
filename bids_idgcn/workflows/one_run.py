"""From one run's inputs to its files. This is what a worker does."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np

from bids_idgcn import __version__
from bids_idgcn.bids.sources import Source
from bids_idgcn.connectivity.correlation import correlation
from bids_idgcn.connectivity.denoising import below_nyquist, usable
from bids_idgcn.connectivity.recipe import ExtractionRecipe
from bids_idgcn.connectivity.run_quality import Quality
from bids_idgcn.connectivity.windows import MIN_WINDOWS, variability
from bids_idgcn.core.errors import DataError, OutputError
from bids_idgcn.core.records import Array, Run
from bids_idgcn.derivatives.runs import Derivatives
from bids_idgcn.extraction.atlas import AtlasSource
from bids_idgcn.extraction.signals import Signals, read_signals
from bids_idgcn.extraction.treatment import assess, denoised, recipe_for
from bids_idgcn.report.quality import run_section

logger = logging.getLogger(__name__)

Tables = dict[str, tuple[Array, dict[str, object]]]


class Destination(NamedTuple):
    """An atlas, and where its results go."""

    atlas: AtlasSource
    derivatives: Derivatives


def extract_run(
    destinations: Mapping[str, Destination], recipe: ExtractionRecipe, job: tuple[Source, list[Run]]
) -> list[tuple[Run, list[str]]]:
    """Read a run once, and return its outcome and notes in each atlas that is due."""
    source, runs = job
    recipe, own = recipe_for(source, recipe), [destinations[run.atlas] for run in runs]
    try:
        signals = read_signals(source, recipe, [destination.atlas for destination in own])
        return [_extract(source, recipe, *each) for each in zip(runs, signals, own, strict=True)]
    except (OutputError, MemoryError):  # These are the machine's faults, and not the run's.
        raise
    except Exception as error:  # One bad run, however it fails, does not stop the others.
        logger.debug("%s failed", source.name, exc_info=True)
        reason = str(error) if isinstance(error, DataError) else f"{type(error).__name__}: {error}"
        if source.file.folder.as_posix() not in reason:
            reason = f"{source.file.path}: {reason}"
        return [(replace(run, exclusion=reason, failed=True), []) for run in runs]


def _extract(
    source: Source, recipe: ExtractionRecipe, run: Run, signals: Signals, destination: Destination
) -> tuple[Run, list[str]]:
    atlas, derivatives = destination
    seconds, before = signals.repetition_time, source.history.processing
    band = below_nyquist(recipe.filter(before), seconds)
    quality = assess(signals, source, recipe.outcome(before))
    run = replace(
        run,
        repetition_time=seconds,
        usable_seconds=quality.usable_seconds,
        mean_fd=quality.mean_fd,
        regressors=tuple(signals.regressors),
        coverage=quality.covered_regions / quality.regions,
        exclusion=quality.exclusion(recipe),
    )

    notes = []
    if band != recipe.filter(before):
        notes.append("the low-pass is at or above the Nyquist frequency, so it was not needed")
    if source.history.gaps:
        notes.append("an earlier tool cut out volumes at unknown times, so windows may span gaps")
    shared: dict[str, object] = {"Sources": source.uris}
    tables: Tables = {}
    if signals.parcels is not None:
        tables["coverage"] = signals.parcels.coverage[np.newaxis], shared
    if run.exclusion is None:
        series = denoised(signals, source, recipe)
        spread, count = variability(series, seconds, recipe.window)
        if count < MIN_WINDOWS:
            notes.append(f"fewer than {MIN_WINDOWS} usable windows, so variability is n/a")
        tables["series"] = series, shared | _series_metadata(signals, source, run)
        tables["correlation"] = correlation(series), shared
        tables["variability"] = spread, shared | {"WindowLength": recipe.window, "Windows": count}

    figure = _figure(run, quality, signals, tables, atlas, recipe, notes)
    details = _details(quality, signals, atlas) | {"Notes": notes, "Settings": asdict(recipe)}
    made_with = {"AtlasDigest": atlas.digest, "Version": __version__}
    derivatives.write(run, tables, figure, details | shared | made_with)
    return run, notes


def _series_metadata(signals: Signals, source: Source, run: Run) -> dict[str, object]:
    """All that a later reader needs, so that these series can be an input in their turn."""
    assert run.processing is not None
    metadata = {
        "RepetitionTime": signals.repetition_time,
        "SamplingFrequency": 1 / signals.repetition_time,
        "NuisanceRegression": run.processing.nuisance_regression,
        "GlobalSignalRegression": run.processing.global_signal_regression,
        "HighPass": run.processing.high_pass,
        "LowPass": run.processing.low_pass,
        "ConfoundRegressors": list(signals.regressors) or None,
        "MeanFramewiseDisplacement": run.mean_fd,
        "NumberOfVolumesDiscardedByMotionScrubbing": source.history.removed_volumes or None,
        "VolumesRemoved": source.history.gaps or None,
    }
    return {key: value for key, value in metadata.items() if value is not None}


def _details(quality: Quality, signals: Signals, atlas: AtlasSource) -> dict[str, object]:
    covered = usable(signals.series)[1]
    return {
        "Volumes": quality.volumes,
        "DummyScans": quality.dummy_scans,
        "CensoredVolumes": quality.censored_volumes,
        "DegreesOfFreedom": quality.degrees_of_freedom,
        "CoveredRegions": quality.covered_regions,
        "UncoveredRegions": [atlas.regions.names[region] for region in np.flatnonzero(~covered)],
    }


def _figure(
    run: Run,
    quality: Quality,
    signals: Signals,
    tables: Tables,
    atlas: AtlasSource,
    recipe: ExtractionRecipe,
    notes: list[str],
) -> str | None:
    if signals.parcels is None or signals.affine is None:
        return None
    return run_section(
        run=run,
        quality=quality,
        recipe=recipe,
        notes=notes,
        atlas=atlas.regions,
        mean_image=signals.parcels.mean_image,
        regions=signals.parcels.regions,
        affine=signals.affine,
        coverage=signals.parcels.coverage,
        displacement=signals.displacement,
        kept=signals.kept,
        correlation=tables["correlation"][0] if "correlation" in tables else None,
    )
