"""An atlas's copy in a folder of results, a dataset or a model, which `load_atlas` reads back."""

import gzip
from pathlib import Path

import pandas as pd

from bids_idgcn.core.atomic import update_bytes, update_json
from bids_idgcn.extraction.atlas import (
    PACKAGED_FOLDER,
    PACKAGED_SPACES,
    AtlasSource,
    read_labels,
    table_of,
)

_COLUMNS = {
    **{axis: {"Description": f"{axis} of the region's centroid", "Units": "mm"} for axis in "xyz"},
    "hemisphere": {"Description": "L, R or B for both, where the atlas says"},
    "division": {"Description": "cortical, subcortical or cerebellar, where the atlas says"},
    "network": {"Description": "The region's functional network, where the atlas says"},
    "lobe": {"Description": "The region's lobe, where the atlas says"},
}


def atlas_copy(atlas: AtlasSource) -> str | None:
    """Where in a folder `write_atlas` keeps an atlas, or None if its name is enough to load it."""
    return None if atlas.packaged else _place(atlas, atlas.space).as_posix()


def write_atlas(folder: Path, atlas: AtlasSource) -> Path:
    """Write any images, their tables and a description, and return the file to load.

    Files that are already right are not touched, so jobs may do this at the same time.
    """
    description = folder / f"atlas-{atlas.regions.name}_description.json"
    target = folder / _place(atlas, next(iter(atlas.spaces), None))
    if atlas.path is None:
        update_bytes(description, (PACKAGED_FOLDER / description.name).read_bytes())
        for space in atlas.spaces:
            image = folder / _place(atlas, space)
            _write_table(table_of(image), table_of(atlas.image(space)).read_bytes(), space)
            update_bytes(image, atlas.image(space).read_bytes())
    elif atlas.path.resolve() != target.resolve():
        kind = "label image" if atlas.has_image else "region table"
        update_json(
            description,
            {
                "Name": atlas.regions.name,
                "Description": f"The {kind} {atlas.path.name}, given with --atlas.",
                "License": "That of the original atlas.",
            },
        )
        _write_table(table_of(target) if atlas.has_image else target, _table(atlas), atlas.space)
        if atlas.has_image:
            update_bytes(target, _image(atlas.path))
    return target


def _place(atlas: AtlasSource, space: str | None) -> Path:
    template = f"tpl-{space or 'unknown'}"
    ending = ".nii.gz" if atlas.has_image else ".tsv"
    return Path(template, "anat", f"{template}_atlas-{atlas.regions.name}_dseg{ending}")


def _table(atlas: AtlasSource) -> bytes:
    regions = atlas.regions
    table = pd.DataFrame({"index": regions.labels, "name": regions.names})
    if regions.has_coordinates:
        table[["x", "y", "z"]] = regions.centroids.round(2)
    for column, groups in (("network", regions.networks), ("lobe", regions.lobes)):
        if groups:
            table[column] = groups
    return table.to_csv(sep="\t", index=False, lineterminator="\n").encode()


def _image(path: Path) -> bytes:
    import nibabel

    copy = nibabel.Nifti1Image(*read_labels(path))
    copy.header.set_xyzt_units("mm")
    return gzip.compress(copy.to_bytes(), compresslevel=1, mtime=0)


def _write_table(path: Path, content: bytes, space: str | None) -> None:
    update_bytes(path, content)
    reference = {} if space in PACKAGED_SPACES else {"SpatialReference": "orig"}
    update_json(path.with_suffix(".json"), _COLUMNS | reference)
