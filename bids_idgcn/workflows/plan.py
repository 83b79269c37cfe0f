"""Decide what to extract, with which settings and under which label, before any long work."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bids_idgcn.bids.discovery import discover, shared_variant
from bids_idgcn.bids.locate import check_output, locate
from bids_idgcn.bids.names import Sidecars
from bids_idgcn.bids.sources import Source, resolve
from bids_idgcn.connectivity.recipe import COSINE_HIGH_PASS, ExtractionRecipe, in_label
from bids_idgcn.core.errors import DataError, UsageError, listing
from bids_idgcn.core.records import Atlas, Dataset, Processing, Visit
from bids_idgcn.core.settings import RunSettings, Settings
from bids_idgcn.derivatives.extractions import Extraction, atlas_copy, stored_extractions
from bids_idgcn.derivatives.runs import Derivatives
from bids_idgcn.extraction.atlas import AtlasSource, load_atlas
from bids_idgcn.extraction.series import is_numbered, read_parcel_series
from bids_idgcn.models.compatibility import check_processing
from bids_idgcn.workflows.one_run import outcome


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


def plan_extraction(settings: Settings, like: Processing | None = None) -> Plan:
    """Select the runs and settle the extraction. Reads no BOLD data and writes nothing.

    Without extraction options, the group level takes the extraction that is in the output folder.
    ``like`` is the state of a model's training data, to which new data is brought.
    """
    plan = _settle(settings, like)
    if like:
        readable = (source for source in plan.sources if not source.problem)
        for state in dict.fromkeys(outcome(source, plan.extraction.recipe) for source in readable):
            check_processing(like, state)
    return plan


def _settle(settings: Settings, like: Processing | None) -> Plan:
    options = settings.extraction.given()
    label = options.pop("extraction_label", None)
    atlas_path = next(map(Path, options.pop("atlas", ())), None)
    recipe = replace(ExtractionRecipe.matching(like) if like else ExtractionRecipe(), **options)
    datasets = _datasets(settings)
    stored = stored_extractions(settings.output_dir)

    if not options and atlas_path is None and (label or settings.level == "group"):
        candidates = [item for item in stored if label in (None, item.label)]
        if plan := _adopt(settings, datasets, candidates, recipe if like and not label else None):
            return plan

    atlas = load_atlas(atlas_path)
    sources, variant = _sources(settings, datasets, atlas, {})
    denoised = all(source.denoised for source in sources)
    if "fd_thresh" not in options:
        recipe = _censoring_where_possible(recipe, sources)
    _check_not_denoised_twice(options, sources)
    if denoised:  # The strategy has no effect, so it must not set two such extractions apart.
        recipe = replace(recipe, denoise_strategy=ExtractionRecipe.denoise_strategy)
    if label is None:
        label = recipe.label(denoised=denoised)
        if like and recipe.window != ExtractionRecipe.window:
            label += f"Win{in_label(recipe.window)}"
    for earlier in stored:
        if (earlier.label, earlier.atlas_name) == (label, atlas.regions.name):
            recipe = _spelled_as(earlier.recipe, recipe, sources)
    extraction = Extraction(
        label, recipe, atlas.regions.name, atlas.digest, atlas_copy(atlas), variant
    )
    if not settings.running.overwrite:
        _check_label_is_free(settings.output_dir, extraction, stored)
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
    found = discover(datasets, settings.selection, atlas, preferred)
    sidecars = {dataset: Sidecars(dataset.root) for dataset in datasets}
    sources = sorted(
        (resolve(item, sidecars[item.visit.dataset]) for item in found),
        key=lambda source: (
            source.visit.participant_id,
            source.visit.session_id or "",
            source.name,
        ),
    )
    _check_one_atlas(sources, atlas)
    return tuple(sources), shared_variant(found)


def _check_one_atlas(sources: list[Source], atlas: AtlasSource) -> None:
    examples = {item.file.atlas: item for item in reversed(sources) if not item.is_image}
    if atlas.packaged:
        # Series of another atlas would all fail alike; one message before the work says it better.
        for item in examples.values():
            if not item.names_atlas(atlas.regions):
                read_parcel_series(item.file.path, atlas.regions, by_position=False)
    elif len(examples) > 1:
        numbered = [item.file.name for item in examples.values() if is_numbered(item.file.path)]
        if len(numbered) > 1:
            raise DataError(
                f"{listing(numbered)} name different atlases, and their columns are only numbered, "
                "so they may be other regions. Choose one atlas with --bids-filter-file, or "
                "rename the files if they are the same."
            )


def _plan(
    settings: Settings,
    datasets: tuple[Dataset, ...],
    sources: tuple[Source, ...],
    extraction: Extraction,
    atlas: AtlasSource,
) -> Plan:
    derivatives = Derivatives(settings.output_dir, atlas.regions, extraction.label)
    return Plan(datasets, sources, extraction, atlas, derivatives, settings.running)


def _adopt(
    settings: Settings,
    datasets: tuple[Dataset, ...],
    candidates: list[Extraction],
    wanted: ExtractionRecipe | None,
) -> Plan | None:
    """The plan, if any, that goes on with a stored extraction; it must act as ``wanted`` does."""
    plans = []
    if wanted or len(candidates) == 1:
        for stored in candidates:
            atlas = stored.stored_atlas(settings.output_dir)
            sources, _ = _sources(settings, datasets, atlas, stored.variant)
            if wanted is None or _acts_as(stored.recipe, wanted, sources):
                extraction = replace(stored, atlas_digest=atlas.digest)
                plans.append(_plan(settings, datasets, sources, extraction, atlas))
        candidates = [plan.extraction for plan in plans]
    if len(candidates) > 1:
        same_label = len({item.label for item in candidates}) < len(candidates)
        raise UsageError(
            f"{settings.output_dir} holds several extractions: {listing(candidates)}. Choose one "
            + (
                "by repeating its options, with --atlas"
                if same_label
                else "with --extraction-label"
            )
            + "."
        )
    return plans[0] if plans else None


def _acts_as(
    recipe: ExtractionRecipe, wanted: ExtractionRecipe, sources: tuple[Source, ...]
) -> bool:
    wanted = _censoring_where_possible(wanted, sources)
    if wanted.fd_thresh is None:
        wanted = replace(wanted, fd_thresh=recipe.fd_thresh)
    return all(outcome(source, recipe) == outcome(source, wanted) for source in sources)


def _spelled_as(
    stored: ExtractionRecipe, recipe: ExtractionRecipe, sources: tuple[Source, ...]
) -> ExtractionRecipe:
    """A model names the cosines' cut-off as its high-pass, which is the same as naming none."""
    respelled = replace(recipe, high_pass=stored.high_pass)
    implied = {stored.high_pass, recipe.high_pass} == {None, COSINE_HIGH_PASS}
    return respelled if implied and _acts_as(respelled, recipe, sources) else recipe


def _censoring_where_possible(
    recipe: ExtractionRecipe, sources: tuple[Source, ...]
) -> ExtractionRecipe:
    """A model's censoring needs each volume's displacement; without it, the report says so."""
    possible = all(source.confounds or source.motion or not source.denoised for source in sources)
    return recipe if possible else replace(recipe, fd_thresh=None)


def _check_not_denoised_twice(options: Mapping[str, Any], sources: tuple[Source, ...]) -> None:
    strategy = options.get("denoise_strategy", "none")
    if strategy != "none" and all(source.denoised for source in sources):
        kind = "already denoised" if sources[0].is_image else "parcel time series"
        raise UsageError(
            f"--denoise-strategy {strategy} cannot be applied: the inputs, such as "
            f"{sources[0].file.name}, are {kind}, and nothing is denoised twice. Leave the option "
            "out, or start from fMRIPrep's output."
        )


def _check_label_is_free(
    output_dir: Path, extraction: Extraction, stored: list[Extraction]
) -> None:
    for earlier in stored:
        if earlier.atlas_name != extraction.atlas_name:
            continue
        # Under another label only the atlas matters, whose copy both extractions share.
        if earlier.label != extraction.label:
            earlier = replace(earlier, recipe=extraction.recipe)
        if changes := earlier.differences(extraction):
            raise UsageError(
                f"The extraction {earlier} in {output_dir} has other settings: "
                f"{'; '.join(changes)}. Replace it with --overwrite, or keep both with a new "
                + ("--extraction-label." if earlier.recipe != extraction.recipe else "atlas name.")
            )
