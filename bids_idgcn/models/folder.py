"""The two files of a model folder, and what they say about its training. This needs no torch."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from bids_idgcn import __version__
from bids_idgcn.core.atomic import write_bytes, write_json
from bids_idgcn.core.errors import DataError, MissingInputError
from bids_idgcn.core.records import Classes, Processing
from bids_idgcn.models.cohort import Cohort

FORMAT_VERSION = 2
DESCRIPTION, ARRAYS = "model.json", "model.safetensors"


@dataclass(frozen=True)
class Origin:
    """What a model was trained on. ``sites`` pairs a dataset's digests with a site's name."""

    preset: str
    seed: int
    classes: Classes
    processing: Processing | None
    participants: int
    sites: tuple[tuple[str, str], ...]
    synthetic: bool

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

    @classmethod
    def described_in(cls, description: dict[str, Any]) -> Self:
        training = description["Training"]
        return replace(
            cls(**training),
            classes=Classes(*training["classes"]),
            processing=training["processing"] and Processing(**training["processing"]),
            sites=tuple(map(tuple, training["sites"])),
        )


def write_folder(folder: Path, description: dict[str, Any], arrays: bytes) -> None:
    header = {"FormatVersion": FORMAT_VERSION, "GeneratedBy": f"bids-idgcn {__version__}"}
    description = header | description
    write_bytes(folder / ARRAYS, arrays)
    write_json(folder / DESCRIPTION, description | {"SHA256": _digest(description, arrays)})


def read_folder(folder: Path) -> tuple[dict[str, Any], bytes]:
    """The description and the arrays' bytes, if the folder is whole and of a known format."""
    if not (folder / DESCRIPTION).is_file() and (folder / "model" / DESCRIPTION).is_file():
        folder = folder / "model"
    try:
        text, arrays = ((folder / name).read_bytes() for name in (DESCRIPTION, ARRAYS))
    except OSError as error:
        raise MissingInputError(
            f"Cannot read {error.filename}: {error.strerror}. A model is the folder "
            f"group/<label>/model of a training run, with {DESCRIPTION} and {ARRAYS}."
        ) from error
    try:
        description = json.loads(text)
        if (version := description["FormatVersion"]) > FORMAT_VERSION:
            raise DataError(
                f"{folder} is a model of format {version}, and bids-idgcn {__version__} reads "
                f"formats up to {FORMAT_VERSION}. Upgrade bids-idgcn."
            )
        if description.pop("SHA256") != _digest(description, arrays):
            raise ValueError("its checksum does not match")
        return description, arrays
    except DataError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise DataError(
            f"The model in {folder} is damaged ({error}). Copy both of its files again, unchanged."
        ) from error


def _digest(description: dict[str, Any], arrays: bytes) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode() + arrays).hexdigest()
