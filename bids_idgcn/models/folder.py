"""The files of a model folder, and what they say about its training. This needs no torch."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from bids_idgcn import __version__
from bids_idgcn.core.atomic import write_bytes, write_json
from bids_idgcn.core.errors import DataError, MissingInputError
from bids_idgcn.core.records import Atlas, Classes, ModelNeeds, Processing
from bids_idgcn.core.results import PACKAGED
from bids_idgcn.extraction.atlas import PACKAGED_FOLDER, PACKAGED_NAMES, load_atlas, packaged_atlas
from bids_idgcn.extraction.atlas_files import write_atlas
from bids_idgcn.models.cohort import Cohort

FORMAT_VERSION = 3
DESCRIPTION, ARRAYS = "model.json", "model.safetensors"
PACKAGED_MODEL = PACKAGED_FOLDER / PACKAGED


@dataclass(frozen=True)
class Origin:
    """What a model was trained on. ``sites`` pairs a dataset's digests with a site's name.

    ``name`` is a packaged model's own, and ``credits`` are the terms of the data behind it.
    """

    preset: str
    seed: int
    classes: Classes
    processing: Processing | None
    participants: int
    sites: tuple[tuple[str, str], ...]
    synthetic: bool
    covariates: tuple[str, ...] = ()
    started_from: str | None = None
    name: str | None = None
    credits: tuple[str, ...] = ()

    @classmethod
    def of(cls, cohort: Cohort, preset: str, seed: int) -> Self:
        datasets = (" ".join(sorted(own.dataset)) for own in cohort.origins)
        sites = set(zip(datasets, cohort.sites.tolist(), strict=True))
        return cls(
            preset,
            int(seed),
            cohort.classes or Classes("0", "1"),
            cohort.processing,
            len(set(cohort.persons)),
            tuple(sorted(sites)),
            cohort.synthetic,
        )

    def has_seen(self, dataset: frozenset[str], site: str) -> bool:
        """Two shared digests make a dataset the same; one could be a single copied scan."""
        return any(
            set(own.split()) == dataset or len(dataset.intersection(own.split())) >= 2
            for own, name in self.sites
            if name == site
        )


@dataclass(frozen=True, eq=False)
class ModelFolder:
    """A model's description in today's form, and its arrays' bytes."""

    path: Path
    description: dict[str, Any]
    arrays: bytes
    digest: str

    @classmethod
    def read(cls, model: str | Path) -> Self:
        """``model`` is a folder, or the packaged model's name as text."""
        folder = PACKAGED_MODEL if model == PACKAGED else Path(model).expanduser()
        if not (folder / DESCRIPTION).is_file() and (folder / "model" / DESCRIPTION).is_file():
            folder = folder / "model"
        try:
            text, arrays = ((folder / name).read_bytes() for name in (DESCRIPTION, ARRAYS))
        except OSError as error:
            raise MissingInputError(
                f"Cannot read {error.filename}: {error.strerror}. A model is {PACKAGED}, or the "
                f"folder group/<label>/model of a training run, with {DESCRIPTION} and {ARRAYS}."
            ) from error
        description, digest = _verified(folder, text, arrays)
        if description["FormatVersion"] < 3:
            description |= _one_network(description)
        return cls(folder, description, arrays, digest)

    @property
    def origin(self) -> Origin:
        origin = Origin(**self.description["Training"])
        return replace(
            origin,
            classes=Classes(*origin.classes),
            processing=self.states[0],
            sites=tuple((digests, site) for digests, site in origin.sites),
            covariates=tuple(origin.covariates),
            credits=tuple(origin.credits),
        )

    @property
    def states(self) -> list[Processing | None]:
        """What the training series of each variant had undergone."""
        described = (variant["Processing"] for variant in self.description["Variants"])
        return [own and Processing(**own) for own in described]

    def atlas(self, number: int) -> str | Path | None:
        """A packaged atlas's name, the copy in this folder, or None if it has no copy."""
        source = self.description["Atlases"][number]["Source"]
        return source if source is None or source in PACKAGED_NAMES else self.path / source


def model_needs(model: str | Path) -> ModelNeeds:
    folder = ModelFolder.read(model)
    atlases = map(folder.atlas, range(len(folder.description["Atlases"])))
    return ModelNeeds(tuple(filter(None, atlases)), tuple(filter(None, folder.states)))


def carry_atlas(folder: Path, atlas: Atlas) -> str | None:
    """Copy a user's atlas into a model folder, and return what finds it again."""
    if atlas.file and atlas.file.is_file():
        return write_atlas(folder, load_atlas(atlas.file)).relative_to(folder).as_posix()
    return _packaged_name(atlas.names)


def write_folder(folder: Path, description: dict[str, Any], arrays: bytes) -> None:
    header = {"FormatVersion": FORMAT_VERSION, "GeneratedBy": f"bids-idgcn {__version__}"}
    description = header | description
    write_bytes(folder / ARRAYS, arrays)
    write_json(folder / DESCRIPTION, description | {"SHA256": _digest(description, arrays)})


def _verified(folder: Path, text: bytes, arrays: bytes) -> tuple[dict[str, Any], str]:
    try:
        description = json.loads(text)
        version, digest = int(description["FormatVersion"]), description.pop("SHA256")
        if version <= FORMAT_VERSION and digest != _digest(description, arrays):
            raise ValueError("its checksum does not match")
    except (ValueError, KeyError, TypeError) as error:
        raise DataError(
            f"The model in {folder} is damaged ({error}). Copy the whole folder again, unchanged."
        ) from error
    if version > FORMAT_VERSION:
        raise DataError(
            f"{folder} is a model of format {version}, and bids-idgcn {__version__} reads "
            f"formats up to {FORMAT_VERSION}. Upgrade bids-idgcn."
        )
    return description, digest


def _one_network(description: dict[str, Any]) -> dict[str, Any]:
    """What formats 1 and 2 leave unsaid: they hold one atlas, one variant and no calibration."""
    atlas = description["Atlas"]
    variant = {
        "Processing": description["Training"]["processing"],
        "Views": [None],
        "Calibrations": [{"Atlases": [0], "Readouts": [{"effects": []}]}],
    }
    source = _packaged_name(tuple(atlas["Regions"]))
    return {"Atlases": [atlas | {"Source": source}], "Variants": [variant]}


def _packaged_name(regions: tuple[str, ...]) -> str | None:
    return next((n for n in PACKAGED_NAMES if packaged_atlas(name=n).names == regions), None)


def _digest(description: dict[str, Any], arrays: bytes) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode() + arrays).hexdigest()
