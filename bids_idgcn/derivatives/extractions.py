"""The dataset-level files of the output folder, and the extractions that it holds."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Self

from bids_idgcn import __version__
from bids_idgcn.bids.locate import APP, description
from bids_idgcn.bids.names import read_json, read_text
from bids_idgcn.bids.sources import Source, dataset_link
from bids_idgcn.connectivity.recipe import ExtractionRecipe
from bids_idgcn.core.atomic import update_bytes, update_json
from bids_idgcn.core.errors import DataError, UsageError
from bids_idgcn.core.options import bids_label
from bids_idgcn.core.records import Dataset
from bids_idgcn.core.settings import Settings
from bids_idgcn.extraction.atlas import AtlasSource
from bids_idgcn.extraction.atlas_files import write_atlas
from bids_idgcn.extraction.treatment import same_effect

# BIDS has no connectivity files yet. The validator overlooks entries with a trailing slash.
_IGNORED = (
    "/group",
    "/logs",
    "/index.html",
    "figures",
    "*_extraction.json",
    "*_edges.npy",
    "*_quality.*",
    "*_relmat.*",
    "*_timeseries.*",
    "*_stat-coverage_*",
)


@dataclass(frozen=True)
class Extraction:
    """A label and the settings that it stands for.

    ``atlas_file`` is a custom atlas's copy in the output folder. ``variant`` holds the entities
    (space, fork ...) of the versions that were read, so that a later call takes the same ones.
    ``atlases`` are those that were asked for together, and none if only a model or a common band
    called for this extraction.
    """

    label: str
    recipe: ExtractionRecipe
    atlas_name: str
    atlas_digest: str
    atlas_file: str | None = None
    variant: dict[str, str] = field(default_factory=dict)
    atlases: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.label} (atlas {self.atlas_name})"

    def among(self, stored: list[Self], sources: Sequence[Source], settings: Settings) -> Self:
        """Refuse a label that has runs of other settings. One that does the same keeps its own."""
        for earlier in (item for item in stored if item.atlas_name == self.atlas_name):
            # Runs that needed a repetition time and had none have no results yet.
            seconds = earlier.recipe.repetition_time or self.recipe.repetition_time
            recipe = replace(earlier.recipe, repetition_time=seconds)
            if earlier.atlas_digest != self.atlas_digest:  # All labels share the atlas's copy.
                change, remedy = "the atlas has other voxels or names", "a new atlas name"
            elif earlier.label != self.label:
                continue
            elif same_effect(recipe, self.recipe, sources):
                return replace(self, recipe=recipe, atlases=earlier.atlases or self.atlases)
            else:
                change, remedy = recipe.changes(self.recipe), "a new --extraction-label"
            if not settings.running.overwrite and earlier._has_runs(settings.output_dir):
                raise UsageError(
                    f"The extraction {earlier} in {settings.output_dir} has other settings: "
                    f"{change}. Replace it with --overwrite, or keep both with {remedy}."
                )
        return self

    def _has_runs(self, output_dir: Path) -> bool:
        name = f"*_atlas-{self.atlas_name}_desc-{self.label}_quality.json"
        return any(output_dir.glob(f"sub-*/**/{name}"))


def stored_extractions(output_dir: Path) -> list[Extraction]:
    extractions = []
    for path in sorted(output_dir.glob("atlas-*_desc-*_extraction.json")):
        content = read_json(path)
        try:
            content["Settings"].pop("max_mean_fd", None)  # That limit belongs to one analysis.
            extractions.append(
                Extraction(
                    bids_label(content["Label"]),
                    ExtractionRecipe(**content["Settings"]),
                    content["Atlas"],
                    content["AtlasDigest"],
                    content["AtlasFile"],
                    content["InputEntities"],
                    tuple(content.get("Atlases", [content["Atlas"]])),
                )
            )
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise DataError(
                f"{path} is damaged or comes from a newer version ({error}). Delete it, and run "
                "the participant level again."
            ) from error
    return extractions


def write_dataset_files(
    output_dir: Path, datasets: tuple[Dataset, ...], extraction: Extraction, atlas: AtlasSource
) -> None:
    """Write what all runs share. Jobs that do so at the same time write the same bytes."""
    update_json(output_dir / "dataset_description.json", _describe(output_dir, datasets))
    ignore = output_dir / ".bidsignore"
    entries = [*(read_text(ignore).splitlines() if ignore.exists() else ()), *_IGNORED]
    update_bytes(ignore, "\n".join([*dict.fromkeys(entries), ""]).encode())
    write_atlas(output_dir, atlas)
    update_json(
        output_dir / f"atlas-{extraction.atlas_name}_desc-{extraction.label}_extraction.json",
        {
            "Label": extraction.label,
            "Settings": asdict(extraction.recipe),
            "Atlas": extraction.atlas_name,
            "AtlasDigest": extraction.atlas_digest,
            "AtlasFile": extraction.atlas_file,
            "InputEntities": extraction.variant,
            "Atlases": extraction.atlases,
        },
    )


def _describe(output_dir: Path, datasets: tuple[Dataset, ...]) -> dict[str, object]:
    earlier = description(output_dir)
    synthetic = earlier.get("Synthetic") or any(dataset.synthetic for dataset in datasets)
    links = {
        dataset_link(dataset.name): os.path.relpath(dataset.root.resolve(), output_dir.resolve())
        for dataset in datasets
    }
    return earlier | {
        "Name": f"{APP} results" + (" from SYNTHETIC data" if synthetic else ""),
        "BIDSVersion": "1.11.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": APP, "Version": __version__}],
        "DatasetLinks": earlier.get("DatasetLinks", {}) | links,
        **({"Synthetic": True} if synthetic else {}),
    }
