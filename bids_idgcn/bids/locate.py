"""From the folder that the user names to the preprocessed dataset in it."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from bids_idgcn.bids.names import File, functional_folders, names_in, read_json, subfolders
from bids_idgcn.bids.tools import TOOLS
from bids_idgcn.bids.tools.own_output import APP
from bids_idgcn.core.errors import DatasetError, MissingInputError, UsageError, listing
from bids_idgcn.core.records import Dataset

NIFTI = (".nii.gz", ".nii")
RUN_FMRIPREP = "fMRIPrep with --level full --output-spaces MNI152NLin6Asym:res-2"

_NATIVE_SPACES = {"t1w", "t2w", "anat", "individual", "boldref", "bold", "func", "run", "fsnative"}
_NOT_SEARCHED = ("sub-", ".", "sourcedata", "code", "log", "work")
_SERIES_FORMATS = {".csv", ".tsv", ".txt", ".1d", ".npy", ".mat"}
_FILES_SEARCHED = 10_000
_SEARCH_DEPTH = 4  # as deep as <raw>/derivatives/fmriprep/<version>/output


def is_image(file: File) -> bool:
    """Whether this is a preprocessed BOLD image in a template's space."""
    entities = file.entities
    return (
        file.suffix == "bold"
        and file.extension in NIFTI
        and (entities.get("desc") == "preproc" or any(tool.also_reads(file) for tool in TOOLS))
        and entities.get("space", "anat").lower() not in _NATIVE_SPACES
        and entities.get("part", "mag") == "mag"
    )


def is_series(file: File) -> bool:
    """Whether this is a table of parcel means."""
    entities = file.entities
    return (
        file.suffix == "timeseries"
        and (file.extension == ".tsv" or any(tool.also_reads(file) for tool in TOOLS))
        and bool(file.atlas)
        and entities.get("stat", "mean") == "mean"
    )


def description(root: Path) -> dict[str, Any]:
    """A dataset's description, which C-PAC does not write."""
    path = root / "dataset_description.json"
    return read_json(path) if path.exists() else {}


def generated_by(described: dict[str, Any]) -> list[str]:
    """The names of the tools in a dataset's description."""
    tools = described.get("GeneratedBy")
    entries = tools if isinstance(tools, list) else []
    return [str(tool["Name"]) for tool in entries if isinstance(tool, dict) and "Name" in tool]


def made_by_this_app(described: dict[str, Any]) -> bool:
    return APP in generated_by(described)


def locate(name: str | None, given: Path, output_dir: Path) -> Dataset:
    """Find the one usable dataset at or under ``given``."""
    if not given.is_dir():
        raise MissingInputError(
            f"{given} is not a folder. In a container, give the path at which it is mounted."
        )
    root = given if _usable(given) else _only_derivative(given, output_dir)
    described = description(root)
    return Dataset(
        name, root, given, str(described.get("Name") or ""), described.get("Synthetic") is True
    )


def check_output(output_dir: Path, datasets: tuple[Dataset, ...]) -> None:
    """Refuse an output folder whose use would change an input or another tool's dataset."""
    output = output_dir.resolve()
    for dataset in datasets:
        for folder in {dataset.root.resolve(), dataset.given.resolve()}:
            inside = output.is_relative_to(folder) and folder / "derivatives" not in output.parents
            if output == folder or (inside and subfolders(folder, "sub")):
                raise UsageError(
                    f"OUTPUT_DIR {output_dir} is, or lies in, the input dataset {folder}, which is "
                    f"never modified. Choose a folder outside it, or its derivatives/{APP}."
                )
    if (described := description(output_dir)) and not made_by_this_app(described):
        raise UsageError(
            f"OUTPUT_DIR {output_dir} holds another dataset, {described.get('Name')!r}. "
            "Choose a new or empty folder."
        )


def _functional_files(root: Path) -> Iterator[File]:
    for participant in subfolders(root, "sub"):
        for files in functional_folders(root / participant):
            yield from files


def _usable(root: Path) -> bool:
    return any(is_image(file) or is_series(file) for file in _functional_files(root))


def _datasets_under(folder: Path, depth: int) -> Iterator[Path]:
    for name in names_in(folder):
        child = folder / name
        if not name.startswith(_NOT_SEARCHED) and child.is_dir():
            if subfolders(child, "sub"):
                yield child
            if depth > 1:
                yield from _datasets_under(child, depth - 1)


def _only_derivative(given: Path, output_dir: Path) -> Path:
    nested = [
        folder
        for folder in _datasets_under(given, _SEARCH_DEPTH)
        if folder.resolve() != output_dir.resolve()
    ]
    usable = list({folder.resolve(): folder for folder in nested if _usable(folder)}.values())
    # Earlier results of this app do not compete with the data that they came from.
    usable = [folder for folder in usable if not made_by_this_app(description(folder))] or usable
    if len(usable) > 1:
        raise DatasetError(
            f"{given} holds several preprocessed datasets: {listing(usable)}. Name one of them."
        )
    if not usable:
        findings = [f"{folder} {_unusable(folder)}" for folder in [given, *nested][:8]]
        raise DatasetError(
            f"Found no preprocessed BOLD images in a template's space, and no parcel time series: "
            f"{'; '.join(findings)}. {_remedy(given, nested)}"
        )
    return usable[0]


def _remedy(given: Path, nested: list[Path]) -> str:
    files = (file for folder in [given, *nested] for file in _functional_files(folder))
    imaged = any(file.suffix in ("bold", "boldref") for file in files)
    names = [] if imaged else _tables_of_numbers(given)
    if not (patterns := Counter(pattern for name in names for pattern in _patterns(name))):
        return (
            f"Run {RUN_FMRIPREP} first, and name its output folder. Series that are not in BIDS "
            "are imported by bids-idgcn-data series, and ABIDE's files by bids-idgcn-data abide."
        )
    # DPARSF writes as many files of correlations beside its series.
    pattern = max(patterns, key=lambda pattern: (patterns[pattern], "ROISignals_" in pattern))
    place = f"DIR --from {shlex.quote(str(given))}"
    if re.search(r"_rois_(ho|cc200)\.1D$", pattern):
        return f"Import ABIDE's files with `bids-idgcn-data abide {place}`, and name DIR."
    return (
        f"If these are parcel series, import them: `bids-idgcn-data series {place} --pattern "
        f"{shlex.quote(pattern)} --atlas ATLAS --repetition-time SECONDS`, and name DIR. That "
        f"pattern fits {patterns[pattern]} of {len(names)} files; {{site}} or * can stand for "
        "another part that varies."
    )


def _tables_of_numbers(folder: Path) -> list[Path]:
    paths = sorted(islice(folder.rglob("[!.]*"), _FILES_SEARCHED))
    return [path.relative_to(folder) for path in paths if path.suffix.lower() in _SERIES_FORMATS]


def _patterns(name: Path) -> Iterator[str]:
    """The name with each of its numbers in turn, the longest first, taken for the id."""
    stem = name.with_suffix("").as_posix()
    for number in sorted(dict.fromkeys(re.findall(r"\d+", stem)), key=len, reverse=True):
        first, *rest = re.split(rf"(?<!\d){number}(?!\d)", stem)
        yield f"{first}{{participant}}{'*'.join(rest)}{name.suffix}"


def _unusable(root: Path) -> str:
    if not subfolders(root, "sub"):
        return "has no sub-<label> folders"
    runs = [file for file in _functional_files(root) if file.suffix == "bold"]
    kinds = {
        "native-space" if "desc" in file.entities else "raw"
        for file in runs
        if file.extension in NIFTI and file.entities.get("desc", "preproc") == "preproc"
    }
    if any(file.extension in (".func.gii", ".dtseries.nii") for file in runs):
        kinds.add("surface")
    if not kinds:
        return "has no func/*_space-<template>_desc-preproc_bold.nii.gz"
    return f"has only {' and '.join(sorted(kinds))} BOLD data"
