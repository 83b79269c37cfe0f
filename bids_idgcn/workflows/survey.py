"""What a call finds on disk: its datasets, the stored extractions, and the runs of each atlas."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from bids_idgcn.bids.locate import check_output, locate
from bids_idgcn.bids.own_atlas import named_atlas, own_atlas
from bids_idgcn.bids.sources import Source, find_sources
from bids_idgcn.core.errors import DataError, DatasetError, UsageError, listing
from bids_idgcn.core.records import Dataset, ModelNeeds
from bids_idgcn.core.settings import Settings
from bids_idgcn.derivatives.extractions import Extraction, stored_extractions
from bids_idgcn.extraction.atlas import DEFAULT_ATLAS, PACKAGED_NAMES, AtlasSource, load_atlas
from bids_idgcn.extraction.series import check_atlas


class AtlasRuns(NamedTuple):
    """``variant`` holds the space, resolution, fork ... that all the sources share."""

    atlas: AtlasSource
    sources: tuple[Source, ...]
    variant: dict[str, str]


@dataclass(frozen=True, eq=False)
class Survey:
    """``needs`` are those of the model, if any, that the runs are extracted for."""

    settings: Settings
    datasets: tuple[Dataset, ...]
    stored: list[Extraction]
    needs: ModelNeeds | None

    @classmethod
    def of(cls, settings: Settings, needs: ModelNeeds | None) -> Self:
        return cls(settings, _datasets(settings), stored_extractions(settings.output_dir), needs)

    def recipe_options(self) -> dict[str, Any]:
        given = self.settings.extraction.given()
        return {name: given[name] for name in given if name not in ("atlas", "extraction_label")}

    def offered(self) -> list[Extraction]:
        """The stored extractions that this call may go on with."""
        asked, options = self.settings.extraction, self.recipe_options()
        group = self.settings.level == "group"
        min_time = options.pop("min_time", math.inf) if group else math.inf
        stored = [item for item in self.stored if not options and item.recipe.min_time <= min_time]
        if asked.extraction_label:
            stored = [item for item in stored if item.label == asked.extraction_label]
        elif not (group and self.needs):
            stored = [item for item in stored if group and item.atlases and not asked.atlas]
        # Each choice comes once, as the extraction of one of its own atlases where there is one.
        stored.sort(key=lambda item: item.atlas_name in self._names(item))
        return list({(item.label, self._wanted(item)): item for item in stored}.values())

    def one_of(self, offered: list[Extraction]) -> Extraction | None:
        """Extractions that the user asked for come first, and under a given label the default."""
        offered = [item for item in offered if item.atlases] or offered
        if self.settings.extraction.extraction_label:
            offered = [item for item in offered if item.atlases == (DEFAULT_ATLAS,)] or offered
        if len(offered) > 1:
            choices = sorted(
                f"--extraction-label {item.label} --atlas {' '.join(self._names(item))}"
                for item in offered
            )
            raise UsageError(
                f"{self.settings.output_dir} holds several extractions. Choose one with "
                f"{', or with '.join(choices)}."
            )
        return offered[0] if offered else None

    def runs_by_atlas(self, earlier: Extraction | None) -> list[AtlasRuns]:
        """Every atlas that was asked for, or those of a model's that the input can give."""
        wanted = self._wanted(earlier)
        if not wanted:
            own = own_atlas(self.datasets, self.settings.selection, PACKAGED_NAMES)
            wanted = (own or DEFAULT_ATLAS,)
        atlases = [self._atlas(item) for item in wanted]
        names = [atlas.regions.name for atlas in atlases]
        if len({name.lower() for name in names}) < len(names):
            raise UsageError(
                f"Each atlas needs a name of its own, but these are called {listing(names)}. Give "
                "each once, or rename the files to atlas-<name>_dseg."
            )
        found, misses = [], []
        for atlas in atlases:
            try:
                found.append(self._runs(atlas, earlier, among_others=len(atlases) > 1))
            except (DataError, DatasetError) as error:
                misses.append(error)
        optional = self.needs and self.needs.atlases and not self.settings.extraction.atlas
        if not misses or (optional and found):
            return found
        if optional and isinstance(misses[0], DataError):
            # What follows a message's first sentence is advice on choosing an atlas.
            raise DataError(
                f"{str(misses[0]).split('. ')[0]}. The model reads BOLD images, or series of "
                f"{listing(names)}. Give it those, or train a model of your own on these series."
            )
        raise misses[0]

    def _wanted(self, earlier: Extraction | None) -> tuple[str | Path, ...]:
        stored = (earlier.atlases or (earlier.atlas_name,)) if earlier else ()
        return self.settings.extraction.atlas or (self.needs and self.needs.atlases) or stored

    def _names(self, earlier: Extraction) -> list[str]:
        return [self._atlas(item).regions.name for item in self._wanted(earlier)]

    def _atlas(self, given: str | Path) -> AtlasSource:
        """An atlas that the output folder or a dataset holds may be given by its name."""
        for item in self.stored:
            if item.atlas_name == given and item.atlas_file:
                return load_atlas(self.settings.output_dir / item.atlas_file)
        known = given in PACKAGED_NAMES or Path(given).exists()
        return load_atlas(given if known else named_atlas(self.datasets, str(given)) or given)

    def _runs(
        self, atlas: AtlasSource, earlier: Extraction | None, *, among_others: bool
    ) -> AtlasRuns:
        name, shared = atlas.regions.name, earlier.variant if earlier else {}
        preferred = next(
            (
                item.variant
                for item in self.stored
                if earlier and (item.label, item.atlas_name) == (earlier.label, name)
            ),
            {key: value for key, value in shared.items() if key not in ("atlas", "seg")},
        )
        sources, variant = find_sources(self.datasets, self.settings.selection, atlas, preferred)
        if among_others:  # A visit that lacks this atlas's series offers another's instead.
            own = tuple(item for item in sources if item.is_image or item.file.names_atlas(name))
            sources = own or sources
        check_atlas(sources, atlas)
        return AtlasRuns(atlas, sources, variant)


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
