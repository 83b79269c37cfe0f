"""ABIDE Preprocessed in a local folder: the bucket's layout, nilearn's, or flat."""

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from bids_idgcn.core.errors import DataError, MissingInputError, NoMatchError, UsageError, listing
from bids_idgcn.datasets.abide_release import (
    EXTENSIONS,
    PHENOTYPES,
    PIPELINES,
    STRATEGIES,
    Variant,
)

# The table lies this far above the files in the bucket's layout: Outputs/cpac/strategy/rois_ho.
TABLE_DEPTH = 4

Files = dict[str, dict[int, Path]]  # by derivative and participant number


def find_files(folder: Path, wanted: Variant) -> tuple[Variant, Files]:
    """The one variant in ``folder`` that fits ``wanted``, and its files."""
    if not folder.is_dir():
        raise MissingInputError(f"--from {folder} is not a folder. Check the path.")
    found = _scan(folder)
    if not found:
        raise MissingInputError(
            f"{folder} holds no ABIDE files. Expected names such as NYU_0050952_rois_ho.1D or "
            "NYU_0050952_func_preproc.nii.gz, there or in a subfolder."
        )
    variant = _choose(folder, found, wanted)
    files: Files = {derivative: {} for derivative in variant.derivatives}
    for derivative, own in files.items():
        for number, path in sorted(found[variant._replace(derivatives=(derivative,))]):
            first = own.setdefault(number, path)
            if first != path and not filecmp.cmp(first, path):
                raise DataError(
                    f"{first} and {path} are different files of one participant. "
                    "Point --from at the folder that holds the right one."
                )
    return variant.otherwise(wanted), files


def find_table(folder: Path, data_file: Path) -> Path:
    """The phenotype table nearest to ``data_file``, inside ``folder`` or just above it."""
    places = [*data_file.parents[: TABLE_DEPTH + 1], folder]
    for place in places:
        for path in [place / PHENOTYPES, *sorted(place.glob("Phenotypic_V1_0b_preprocessed*"))]:
            if path.is_file():
                return path
    if elsewhere := sorted(folder.rglob(PHENOTYPES)):
        return elsewhere[0]
    raise MissingInputError(
        f"{folder} has no {PHENOTYPES}, which holds the diagnoses. Put ABIDE's table there."
    )


def _scan(folder: Path) -> dict[Variant, list[tuple[int, Path]]]:
    found = defaultdict(list)
    patterns = {
        derivative: re.compile(rf"(?:\w+_)?(\d{{7}})_{derivative}{re.escape(extension)}", re.I)
        for derivative, extension in EXTENSIONS.items()
    }
    for parent, _, names in os.walk(folder.resolve(), followlinks=True):
        place = Path(parent)
        pipeline, strategy = _named_in(place, PIPELINES), _named_in(place, STRATEGIES)
        for name in names:
            for derivative, pattern in patterns.items():
                if match := pattern.fullmatch(name):
                    variant = Variant(pipeline, strategy, (derivative,))
                    found[variant].append((int(match[1]), place / name))
    return found


def _named_in(folder: Path, names: Collection[str]) -> str | None:
    """The name that the innermost of the last few folders has as a word, if any."""
    for part in reversed(folder.parts[-TABLE_DEPTH:]):
        if match := re.search(rf"(?<![a-z])({'|'.join(names)})(?![a-z])", part.lower()):
            return match[1]
    return None


def _choose(folder: Path, found: Collection[Variant], wanted: Variant) -> Variant:
    fitting = list(found)
    for field in ("pipeline", "strategy"):
        if value := getattr(wanted, field):
            # An option picks among named folders, or else says what unnamed files are.
            named = [variant for variant in fitting if getattr(variant, field) == value]
            fitting = named or [variant for variant in fitting if getattr(variant, field) is None]
    held = [(name,) for name in EXTENSIONS if any(name in item.derivatives for item in fitting)]
    derivatives = wanted.derivatives or (held[0] if held else ())
    fitting = [
        variant
        for variant in {item._replace(derivatives=derivatives) for item in fitting}
        if all(variant._replace(derivatives=(name,)) in found for name in derivatives)
    ]
    if not fitting:
        values = *wanted[:2], " ".join(wanted.derivatives)
        options = zip(("--pipeline", "--strategy", "--derivative"), values, strict=True)
        asked = " ".join(f"{option} {value}" for option, value in options if value)
        raise NoMatchError(
            f"{folder} has nothing for {asked}. It holds {listing(sorted(map(str, found)))}."
        )
    if len(fitting) > 1:
        differing = [
            f"--{field}"
            for field in Variant._fields
            if len({getattr(variant, field) for variant in fitting}) > 1
        ]
        raise UsageError(
            f"{folder} holds several sets of files: {listing(sorted(map(str, fitting)), 16)}. "
            f"Choose one with {' and '.join(differing)}."
        )
    if not (fitting[0].strategy or wanted.strategy):
        raise UsageError(
            f"No folder name in {folder} says how its files were denoised, and a model depends on "
            f"that. Pass the strategy that you downloaded: --strategy {' | '.join(STRATEGIES)}."
        )
    return fitting[0]
