"""The dataset-level files of the output folder, and the extractions that it holds."""

import gzip
import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

import pandas as pd

from bids_idgcn import __version__
from bids_idgcn.bids.locate import APP, description
from bids_idgcn.bids.names import read_json, read_text
from bids_idgcn.bids.sources import dataset_link
from bids_idgcn.connectivity.recipe import ExtractionRecipe
from bids_idgcn.core.atomic import write_bytes
from bids_idgcn.core.errors import DataError
from bids_idgcn.core.options import bids_label, flag
from bids_idgcn.core.records import Dataset
from bids_idgcn.extraction.atlas import (
    PACKAGED_FOLDER,
    PACKAGED_SPACES,
    AtlasSource,
    load_atlas,
    packaged_image,
    read_labels,
    table_of,
)

# BIDS has no connectivity files yet. The validator overlooks entries with a trailing slash.
_IGNORED = (
    "/group",
    "/logs",
    "figures",
    "*_extraction.json",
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
    """

    label: str
    recipe: ExtractionRecipe
    atlas_name: str
    atlas_digest: str
    atlas_file: str | None = None
    variant: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.label} (atlas {self.atlas_name})"

    def stored_atlas(self, output_dir: Path) -> AtlasSource:
        return load_atlas(output_dir / self.atlas_file if self.atlas_file else None)

    def differences(self, other: "Extraction") -> list[str]:
        """How ``other`` departs from these settings, in words."""
        theirs = asdict(other.recipe)
        changes = [
            f"{flag(name)} was {_spell(value)} and is now {_spell(theirs[name])}"
            for name, value in asdict(self.recipe).items()
            if value != theirs[name]
        ]
        if self.atlas_digest != other.atlas_digest:
            changes.append(f"the atlas {self.atlas_name} has other voxels or names")
        return changes


def stored_extractions(output_dir: Path) -> list[Extraction]:
    extractions = []
    for path in sorted(output_dir.glob("atlas-*_desc-*_extraction.json")):
        content = read_json(path)
        try:
            extractions.append(
                Extraction(
                    bids_label(content["Label"]),
                    ExtractionRecipe(**content["Settings"]),
                    content["Atlas"],
                    content["AtlasDigest"],
                    content["AtlasFile"],
                    content["InputEntities"],
                )
            )
        except (KeyError, TypeError, ValueError) as error:
            raise DataError(
                f"{path} is damaged or comes from a newer version ({error}). Delete it, and run "
                "the participant level again."
            ) from error
    return extractions


def atlas_copy(atlas: AtlasSource) -> str | None:
    """Where a custom atlas is kept, relative to the output folder."""
    template = f"tpl-{atlas.space or 'unknown'}"
    name = f"{template}_atlas-{atlas.regions.name}_dseg.nii.gz"
    return None if atlas.packaged else f"{template}/anat/{name}"


def write_dataset_files(
    output_dir: Path, datasets: tuple[Dataset, ...], extraction: Extraction, atlas: AtlasSource
) -> None:
    """Write what all runs share. Jobs that do so at the same time write the same bytes."""
    _update_json(output_dir / "dataset_description.json", _describe(output_dir, datasets))
    ignore = output_dir / ".bidsignore"
    entries = [*(read_text(ignore).splitlines() if ignore.exists() else ()), *_IGNORED]
    _update(ignore, "\n".join([*dict.fromkeys(entries), ""]).encode())
    if extraction.atlas_file is None:
        _write_packaged_atlas(output_dir)
    else:
        _write_custom_atlas(output_dir, output_dir / extraction.atlas_file, atlas)
    _update_json(
        output_dir / f"atlas-{extraction.atlas_name}_desc-{extraction.label}_extraction.json",
        {
            "Label": extraction.label,
            "Settings": asdict(extraction.recipe),
            "Atlas": extraction.atlas_name,
            "AtlasDigest": extraction.atlas_digest,
            "AtlasFile": extraction.atlas_file,
            "InputEntities": extraction.variant,
        },
    )


def has_moved(output_dir: Path, dataset: Dataset) -> bool:
    """Whether the last call read this dataset's namesake from another folder."""
    link = _link(output_dir, dataset)
    return (
        description(output_dir).get("DatasetLinks", {}).get(dataset_link(dataset.name), link)
        != link
    )


def _link(output_dir: Path, dataset: Dataset) -> str:
    return os.path.relpath(dataset.root.resolve(), output_dir.resolve())


def _describe(output_dir: Path, datasets: tuple[Dataset, ...]) -> dict[str, object]:
    earlier = description(output_dir)
    synthetic = earlier.get("Synthetic") or any(dataset.synthetic for dataset in datasets)
    links = {dataset_link(dataset.name): _link(output_dir, dataset) for dataset in datasets}
    return earlier | {
        "Name": f"{APP} results" + (" from SYNTHETIC data" if synthetic else ""),
        "BIDSVersion": "1.11.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": APP, "Version": __version__}],
        "DatasetLinks": earlier.get("DatasetLinks", {}) | links,
        **({"Synthetic": True} if synthetic else {}),
    }


def _write_packaged_atlas(output_dir: Path) -> None:
    for described in PACKAGED_FOLDER.glob("atlas-*_description.json"):
        _update(output_dir / described.name, described.read_bytes())
    for space in PACKAGED_SPACES:
        image = output_dir / f"tpl-{space}" / "anat" / packaged_image(space).name
        _update(image, packaged_image(space).read_bytes())
        _update(table_of(image), table_of(packaged_image(space)).read_bytes())
        _write_atlas_sidecar(image, space)


def _write_custom_atlas(output_dir: Path, image: Path, atlas: AtlasSource) -> None:
    import nibabel

    if atlas.path is None or atlas.path.resolve() == image.resolve():
        return
    regions = atlas.regions
    _update_json(
        output_dir / f"atlas-{regions.name}_description.json",
        {
            "Name": regions.name,
            "Description": f"The label image {atlas.path.name}, given with --atlas.",
            "License": "That of the original atlas.",
        },
    )
    table = pd.DataFrame({"index": regions.labels, "name": regions.names})
    table[["x", "y", "z"]] = regions.centroids.round(2)
    _update(table_of(image), table.to_csv(sep="\t", index=False, lineterminator="\n").encode())
    _write_atlas_sidecar(image, atlas.space)
    volume, affine = read_labels(atlas.path)
    copy = nibabel.Nifti1Image(volume, affine)
    copy.header.set_xyzt_units("mm")
    _update(image, gzip.compress(copy.to_bytes(), compresslevel=1, mtime=0))


def _write_atlas_sidecar(image: Path, space: str | None) -> None:
    columns = {
        axis: {"Description": f"{axis} of the region's centroid", "Units": "mm"} for axis in "xyz"
    }
    _update_json(
        table_of(image).with_suffix(".json"),
        {
            **columns,
            "hemisphere": {"Description": "L or R, where the atlas says"},
            "division": {"Description": "cortical or subcortical, where the atlas says"},
            **({} if space in PACKAGED_SPACES else {"SpatialReference": "orig"}),
        },
    )


def _update_json(path: Path, content: object) -> None:
    _update(path, (json.dumps(content, indent=2, ensure_ascii=False) + "\n").encode())


def _update(path: Path, content: bytes) -> None:
    if not path.is_file() or path.read_bytes() != content:
        write_bytes(path, content)


def _spell(value: object) -> str:
    return "not set" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
