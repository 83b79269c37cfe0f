"""Decide what to extract, with which settings and under which label, before any long work."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from bids_idgcn.bids.locate import check_output, locate
from bids_idgcn.bids.sources import Source, find_sources
from bids_idgcn.connectivity.recipe import ExtractionRecipe, in_label
from bids_idgcn.core.errors import UsageError, listing
from bids_idgcn.core.records import Atlas, Dataset, Processing, Visit
from bids_idgcn.core.settings import RunSettings, Settings
from bids_idgcn.derivatives.extractions import Extraction, stored_extractions
from bids_idgcn.derivatives.runs import Derivatives
from bids_idgcn.extraction.atlas import AtlasSource, load_atlas
from bids_idgcn.extraction.atlas_files import atlas_copy
from bids_idgcn.extraction.series import check_atlas
from bids_idgcn.extraction.treatment import outcome, same_effect
from bids_idgcn.models.compatibility import check_processing


@dataclass(frozen=True, eq=False)
class Plan:
    """The selected runs and what will be done to them.

    A plan grows with the study. To read results in workers, send them its ``derivatives``.
    """

    datasets: tuple[Dataset, ...]
    sources: tuple[Source, ...]
    extraction: Extraction
    atlas_source: AtlasSource
    derivatives: Derivatives
    running: RunSettings

    @property
    def atlas(self) -> Atlas:
        return self.atlas_source.regions

    @property
    def label(self) -> str:
        return self.extraction.label

    @property
    def visits(self) -> tuple[Visit, ...]:
        return tuple(dict.fromkeys(source.visit for source in self.sources))


def plan_extraction(settings: Settings, trained: Processing | None = None) -> Plan:
    """Select the runs and settle the extraction. Reads no BOLD data and writes nothing.

    Without extraction options, the group level takes the extraction that is in the output folder.
    ``trained`` is the state of a model's training data, to which new data is brought.
    """
    datasets, stored = _datasets(settings), stored_extractions(settings.output_dir)
    plan = _resumed(settings, datasets, stored, trained) or _anew(settings, datasets, trained)
    if trained:
        for state in {outcome(s, plan.extraction.recipe) for s in plan.sources if not s.problem}:
            check_processing(trained, state)
    return replace(plan, extraction=plan.extraction.among(stored, plan.sources, settings))


def _resumed(
    settings: Settings,
    datasets: tuple[Dataset, ...],
    stored: list[Extraction],
    trained: Processing | None,
) -> Plan | None:
    """The plan, if any, that goes on with a stored extraction."""
    label = settings.extraction.extraction_label
    if settings.extraction.given().keys() - {"extraction_label"}:
        return None
    plans = []
    for earlier in stored:
        if earlier.label == label or (not label and settings.level == "group"):
            atlas, recipe = earlier.stored_atlas(settings.output_dir), earlier.recipe
            sources, _ = _sources(settings, datasets, atlas, earlier.variant)
            if label or not trained or same_effect(recipe, recipe.matching(trained), sources):
                plans.append(_plan(settings, datasets, sources, earlier, atlas))
    if len(plans) > 1:
        raise UsageError(
            f"{settings.output_dir} holds several extractions: "
            f"{listing(plan.extraction for plan in plans)}. Choose one with --extraction-label."
        )
    return plans[0] if plans else None


def _anew(settings: Settings, datasets: tuple[Dataset, ...], trained: Processing | None) -> Plan:
    options = settings.extraction.given()
    label = options.pop("extraction_label", None)
    atlas = load_atlas(next(iter(options.pop("atlas", ())), None))
    sources, variant = _sources(settings, datasets, atlas, {})
    _check_not_denoised_twice(options, sources)
    recipe = replace(
        ExtractionRecipe().matching(trained) if trained else ExtractionRecipe(), **options
    )
    if label is None:
        label = recipe.label(denoised=all(source.denoised for source in sources))
        if trained and recipe.window != ExtractionRecipe.window:
            label += f"Win{in_label(recipe.window)}"
    extraction = Extraction(
        label, recipe, atlas.regions.name, atlas.digest, atlas_copy(atlas), variant
    )
    return _plan(settings, datasets, sources, extraction, atlas)


def _datasets(settings: Settings) -> tuple[Dataset, ...]:
    named = [(None, settings.bids_dir), *settings.selection.dataset]
    datasets = tuple(locate(name, folder, settings.output_dir) for name, folder in named)
    if len({name for name, _ in named}) < len(named):
        raise UsageError("Each --dataset needs a NAME of its own.")
    if len({dataset.root.resolve() for dataset in datasets}) < len(datasets):
        raise UsageError(
            f"One dataset is given twice, so its participants would count twice: "
            f"{listing(dataset.root for dataset in datasets)}."
        )
    check_output(settings.output_dir, datasets)
    return datasets


def _sources(
    settings: Settings,
    datasets: tuple[Dataset, ...],
    atlas: AtlasSource,
    preferred: Mapping[str, str],
) -> tuple[tuple[Source, ...], dict[str, str]]:
    sources, variant = find_sources(datasets, settings.selection, atlas, preferred)
    check_atlas(sources, atlas)
    return sources, variant


def _plan(
    settings: Settings,
    datasets: tuple[Dataset, ...],
    sources: tuple[Source, ...],
    extraction: Extraction,
    atlas: AtlasSource,
) -> Plan:
    derivatives = Derivatives(settings.output_dir, atlas.regions, extraction.label)
    return Plan(datasets, sources, extraction, atlas, derivatives, settings.running)


def _check_not_denoised_twice(options: Mapping[str, Any], sources: tuple[Source, ...]) -> None:
    strategy = options.get("denoise_strategy", "none")
    if strategy != "none" and all(source.denoised for source in sources):
        kind = "already denoised" if sources[0].is_image else "parcel time series"
        raise UsageError(
            f"--denoise-strategy {strategy} cannot be applied: the inputs, such as "
            f"{sources[0].file.name}, are {kind}, and nothing is denoised twice. Leave the option "
            "out, or start from fMRIPrep's output."
        )
