"""Decide what to extract, with which settings and under which label, before any long work."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from bids_idgcn.bids.sources import Source
from bids_idgcn.connectivity.pooling import common_band
from bids_idgcn.connectivity.recipe import Band, ExtractionRecipe, in_label
from bids_idgcn.core.errors import DataError, UsageError
from bids_idgcn.core.records import Atlas, Dataset, ModelNeeds, Processing, Visit
from bids_idgcn.core.settings import ExtractionSettings, Settings
from bids_idgcn.derivatives.extractions import Extraction, stored_extractions
from bids_idgcn.derivatives.runs import Derivatives
from bids_idgcn.extraction.atlas import AtlasSource
from bids_idgcn.extraction.atlas_files import atlas_copy
from bids_idgcn.extraction.treatment import outcome, same_effect
from bids_idgcn.models.guards.compatibility import check_processing
from bids_idgcn.workflows.survey import Survey

logger = logging.getLogger(__name__)

REFERENCE_LABEL = "reference"


@dataclass(frozen=True, eq=False)
class Plan:
    """The selected runs and what will be done to them; ``further`` has each atlas after the first.

    ``asked_for`` is the user's own extraction, where a common band has taken its place. A plan
    grows with the study, so workers are sent its ``derivatives`` instead.
    """

    settings: Settings
    datasets: tuple[Dataset, ...]
    sources: tuple[Source, ...]
    extraction: Extraction
    atlas_source: AtlasSource
    further: tuple["Plan", ...] = ()
    asked_for: Extraction | None = None

    @staticmethod
    def joining(parts: Iterable["Plan"]) -> "Plan":
        first, *further = parts
        return replace(first, further=tuple(further))

    def by_atlas(self) -> list["Plan"]:
        return [replace(self, further=()), *self.further]

    def only(self, visits: Iterable[Visit]) -> "Plan":
        kept = set(visits)
        return Plan.joining(
            replace(part, sources=tuple(item for item in part.sources if item.visit in kept))
            for part in self.by_atlas()
        )

    def under(self, **changes: Any) -> "Plan":
        """The same runs in an extraction with another ``label``, ``recipe`` ..."""
        return Plan.joining(
            replace(part, extraction=replace(part.extraction, **changes))
            for part in self.by_atlas()
        )

    @property
    def atlas(self) -> Atlas:
        return self.atlas_source.regions

    @property
    def label(self) -> str:
        return self.extraction.label

    @property
    def derivatives(self) -> Derivatives:
        return Derivatives(self.settings.output_dir, self.atlas, self.label)

    @property
    def every_source(self) -> list[Source]:
        return [source for part in self.by_atlas() for source in part.sources]

    @property
    def visits(self) -> tuple[Visit, ...]:
        visits = {source.visit for source in self.every_source}
        return tuple(sorted(visits, key=lambda v: (v.participant_id, v.session_id or "")))

    @property
    def states(self) -> list[Processing]:
        """What the runs will have undergone."""
        readable = (source for source in self.every_source if not source.problem)
        return list(dict.fromkeys(outcome(source, self.extraction.recipe) for source in readable))


def plan_extraction(settings: Settings, needs: ModelNeeds | None = None) -> Plan:
    """Select the runs and settle the extraction. Reads no BOLD data and writes nothing.

    Without extraction options, the group level takes the extraction that is in the output folder.
    With a model's ``needs``, the runs are extracted as that model can read them.
    """
    survey = Survey.of(settings, needs)
    plan = _resumed(survey) or _anew(survey)
    if needs:
        _check_states(plan, needs)
    return _claimed(plan, survey.stored)


def in_common_band(plan: Plan) -> Plan:
    """Bring runs that differ in their band to the one they share. A cut-off of 0 stays off."""
    recipe, states = plan.extraction.recipe, plan.states
    sides = {
        side: cutoff
        for side, cutoff in common_band(states)._asdict().items()
        if getattr(recipe, side) != 0 and len({getattr(state, side) for state in states}) > 1
    }
    if not sides:
        return plan
    band = Band(recipe.high_pass, recipe.low_pass)._replace(**sides)
    if band.high_pass and band.low_pass and band.high_pass >= band.low_pass:
        raise DataError(
            f"The runs' bands do not overlap: some are above {band.high_pass:g} Hz, and others "
            f"below {band.low_pass:g} Hz. Select runs that share a band, or pass --high-pass 0 "
            "--low-pass 0 to leave them as they are."
        )
    logger.info(
        "The runs differ in their band, so all are brought to the one they share: %s.", band
    )
    own = Plan.joining(replace(part, asked_for=part.extraction) for part in plan.by_atlas())
    label = f"{plan.label[:40]}Common{band.label}"
    common = own.under(label=label, recipe=replace(recipe, **sides), atlases=())
    return _claimed(common, stored_extractions(plan.settings.output_dir))


def plan_for_reference(plan: Plan, needs: ModelNeeds) -> Plan:
    """The study's own extraction where a model can read it, or else one for that model alone."""
    if shared := [
        p for p in plan.by_atlas() if p.atlas_source.packaged and p.atlas.name in needs.atlases
    ]:
        with suppress(DataError):
            _check_states(plan, needs)
            return Plan.joining(shared)
    own = ("dummy_scans", "min_coverage", "min_time", "repetition_time")
    options = {name: getattr(plan.extraction.recipe, name) for name in own}
    extraction = ExtractionSettings(extraction_label=REFERENCE_LABEL, **options)
    return plan_extraction(replace(plan.settings, extraction=extraction), needs).only(plan.visits)


def _resumed(survey: Survey) -> Plan | None:
    """The plan, if any, that goes on with a stored extraction."""
    offered, needs = survey.offered(), survey.needs
    if needs and not survey.settings.extraction.extraction_label:
        plans = {str(earlier): _plan(survey, earlier) for earlier in offered}
        chosen = survey.one_of([item for item in offered if _serves(plans[str(item)], needs)])
        return plans[str(chosen)] if chosen else None
    chosen = survey.one_of(offered)
    return _plan(survey, chosen) if chosen else None


def _anew(survey: Survey) -> Plan:
    plan, options, needs = _plan(survey), survey.recipe_options(), survey.needs
    sources, recipe = plan.every_source, ExtractionRecipe()
    _check_not_denoised_twice(options, sources)
    recipe = replace(
        recipe.matching(needs.states[0]) if needs and needs.states else recipe, **options
    )
    label = recipe.label(denoised=all(source.denoised for source in sources))
    if needs and recipe.window != ExtractionRecipe.window:
        label += f"Win{in_label(recipe.window)}"
    label = survey.settings.extraction.extraction_label or label
    if survey.settings.level == "group" and "min_time" in options:
        # A limit above the extraction's own belongs to this analysis alone.
        limits = (item.recipe.min_time for item in survey.stored if item.label == label)
        lowest = min(recipe.min_time, next(limits, ExtractionRecipe.min_time))
        recipe = replace(recipe, min_time=lowest)
    return plan.under(label=label, recipe=recipe)


def _plan(survey: Survey, earlier: Extraction | None = None) -> Plan:
    """The runs in each atlas, under the label and recipe of ``earlier``."""
    found = survey.runs_by_atlas(earlier)
    label, recipe = (earlier.label, earlier.recipe) if earlier else ("", ExtractionRecipe())
    together = () if survey.needs else tuple(atlas.regions.name for atlas, _, _ in found)
    parts = []
    for atlas, sources, variant in found:
        name, copy = atlas.regions.name, atlas_copy(atlas)
        extraction = Extraction(label, recipe, name, atlas.digest, copy, variant, together)
        parts.append(Plan(survey.settings, survey.datasets, sources, extraction, atlas))
    return Plan.joining(parts)


def _claimed(plan: Plan, stored: list[Extraction]) -> Plan:
    return Plan.joining(
        replace(part, extraction=part.extraction.among(stored, part.sources, plan.settings))
        for part in plan.by_atlas()
    )


def _serves(plan: Plan, needs: ModelNeeds) -> bool:
    """Whether a plan does all that bringing its runs to one of the model's states would do."""
    recipe = plan.extraction.recipe
    wanted = [recipe.matching(state) for state in needs.states] or [recipe]
    return any(same_effect(recipe, other, plan.every_source) for other in wanted)


def _check_states(plan: Plan, needs: ModelNeeds) -> None:
    """Refuse runs that fit none of the model's states, by how they miss the first."""
    for given in plan.states:
        misses = []
        for trained in needs.states:
            try:
                check_processing(trained, given)
            except DataError as error:
                misses.append(error)
        if misses and len(misses) == len(needs.states):
            raise misses[0]


def _check_not_denoised_twice(options: Mapping[str, Any], sources: list[Source]) -> None:
    strategy = options.get("denoise_strategy", "none")
    if strategy != "none" and all(source.denoised for source in sources):
        kind = "already denoised" if sources[0].is_image else "parcel time series"
        raise UsageError(
            f"--denoise-strategy {strategy} cannot be applied: the inputs, such as "
            f"{sources[0].file.name}, are {kind}, and nothing is denoised twice. Leave the option "
            "out, or start from fMRIPrep's output."
        )
