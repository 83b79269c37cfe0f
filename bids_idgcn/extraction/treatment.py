"""What a recipe does to one run, given what that run has undergone already."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bids_idgcn.bids.sources import Source
from bids_idgcn.connectivity.denoising import below_nyquist, degrees_of_freedom, denoise, usable
from bids_idgcn.connectivity.recipe import Band, ExtractionRecipe
from bids_idgcn.connectivity.run_quality import Quality
from bids_idgcn.core.records import Array, Processing, Run
from bids_idgcn.extraction.signals import Signals


def recipe_for(source: Source, recipe: ExtractionRecipe) -> ExtractionRecipe:
    """Nothing is denoised twice, and a model's censoring needs each volume's displacement."""
    if not source.denoised:
        return recipe
    impossible = recipe.censors_like_model and not (source.confounds or source.motion)
    return replace(
        recipe, denoise_strategy="none", fd_thresh=None if impossible else recipe.fd_thresh
    )


def outcome(source: Source, recipe: ExtractionRecipe) -> Processing:
    return recipe_for(source, recipe).outcome(source.history.processing)


def planned_run(source: Source, recipe: ExtractionRecipe, atlas: str) -> Run:
    """What is known of a run before its data is read."""
    before, after = source.history.processing, outcome(source, recipe)
    arrived, band = (Band(state.high_pass, state.low_pass) for state in (before, after))
    # Another tool's filter is not ours, so a band also says how the run arrived.
    earlier = "" if not any(arrived) else " on arrival" if arrived == band else f", from {arrived}"
    return Run(
        source.visit,
        source.name,
        processing=after,
        atlas=atlas,
        band=f"{band}{earlier}",
        strategy=after.strategy or source.history.strategy,
        pipeline=source.history.pipeline,
    )


def effect(source: Source, recipe: ExtractionRecipe) -> dict[str, object]:
    """The settings in normal form: recipes that do the same to a run give the same answer."""
    own = recipe_for(source, recipe)
    return {
        "Strategy": own.denoise_strategy,
        "Cosines": own.uses_cosines,
        "CensorAbove": own.censor_above,
        "DummyScans": own.dummy_scans,
        "Filter": own.filter(source.history.processing),
        "MinCoverage": own.min_coverage,
        "MinTime": own.min_time,
        "RepetitionTime": None if source.history.repetition_time else own.repetition_time,
        "Window": own.window,
    }


def same_effect(one: ExtractionRecipe, other: ExtractionRecipe, sources: Iterable[Source]) -> bool:
    return one == other or all(effect(source, one) == effect(source, other) for source in sources)


def denoised(signals: Signals, source: Source, recipe: ExtractionRecipe) -> Array:
    band = below_nyquist(recipe.filter(source.history.processing), signals.repetition_time)
    regressors = np.reshape(list(signals.regressors.values()), (-1, len(signals.kept))).T
    return denoise(signals.series, regressors, signals.repetition_time, band)


def assess(signals: Signals, source: Source, processing: Processing) -> Quality:
    mean_fd = source.history.mean_fd
    if signals.displacement is not None and np.isfinite(signals.displacement).any():
        mean_fd = round(float(np.nanmean(signals.displacement)), 6)
    # Cosines are counted through the band that they remove.
    regressors = sum(not name.startswith("cosine") for name in signals.regressors)
    freedom = degrees_of_freedom(
        int(signals.kept.sum()),
        regressors + source.history.regressors,
        signals.repetition_time,
        Band(processing.high_pass, processing.low_pass),
    )
    return Quality(
        repetition_time=signals.repetition_time,
        volumes=len(signals.kept),
        dummy_scans=signals.dummy_scans,
        censored_volumes=int((~signals.kept).sum()),
        regions=signals.series.shape[1],
        covered_regions=int(usable(signals.series)[1].sum()),
        mean_fd=mean_fd,
        degrees_of_freedom=round(freedom, 1),
    )
