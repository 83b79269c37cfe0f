"""ABIDE Preprocessed in a local folder: the bucket's layout, nilearn's, or flat."""

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Collection
from itertools import chain
from pathlib import Path

from bids_idgcn.core.errors import DataError, MissingInputError, NoMatchError, UsageError, listing
from bids_idgcn.datasets.abide_release import EXTENSIONS, PHENOTYPES, PIPELINES, STRATEGIES, Variant

# The table lies this far above the files in the bucket's layout: Outputs/cpac/strategy/rois_ho.
TABLE_DEPTH = 4

FILE_NAME = re.compile(rf"(?:\w+_)?(\d{{7}})_({'|'.join(EXTENSIONS)})(\..+)", re.IGNORECASE)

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
    near = [*data_file.parents[: TABLE_DEPTH + 1], folder]
    names = PHENOTYPES, "Phenotypic_V1_0b_preprocessed*"
    nearby = (path for place in near for name in names for path in sorted(place.glob(name)))
    if table := next(chain(nearby, folder.rglob(PHENOTYPES)), None):
        return table
    raise MissingInputError(
        f"{folder} has no {PHENOTYPES}, which holds the diagnoses. Put ABIDE's table there."
    )


def _scan(folder: Path) -> dict[Variant, list[tuple[int, Path]]]:
    found = defaultdict(list)
    for parent, _, names in os.walk(folder.resolve(), followlinks=True):
        place = Path(parent)
        pipeline, strategy = _named_in(place, PIPELINES), _named_in(place, STRATEGIES)
        for match in filter(None, map(FILE_NAME.fullmatch, names)):
            if match[3].lower() == EXTENSIONS[derivative := match[2].lower()].lower():
                variant = Variant(pipeline, strategy, (derivative,))
                found[variant].append((int(match[1]), place / match[0]))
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
        raise NoMatchError(
            f"{folder} has nothing for that --pipeline, --strategy and --derivative. "
            f"It holds {listing(sorted(map(str, found)))}."
        )
    if len(fitting) > 1:
        fields = zip(Variant._fields, zip(*fitting, strict=True), strict=True)
        differing = [f"--{field}" for field, values in fields if len(set(values)) > 1]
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
