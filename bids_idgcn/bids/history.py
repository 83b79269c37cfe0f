"""What a run has undergone before it reaches this app, from the keys of its sidecar."""

import math
from dataclasses import dataclass
from typing import Any

from bids_idgcn.bids.names import File
from bids_idgcn.connectivity.recipe import COSINE_HIGH_PASS
from bids_idgcn.core.errors import DataError
from bids_idgcn.core.records import Processing

PLAUSIBLE_REPETITION_TIMES = (0.05, 10.0)
UNKNOWN = "unknown"


@dataclass(frozen=True)
class History:
    """What the tool ``pipeline`` did, which calls its denoising ``strategy``.

    With ``gaps``, volumes were cut out without saying where; ``removed_volumes`` is their number
    if that is known. ``regressors`` leaves out cosines.
    """

    processing: Processing
    repetition_time: float | None = None
    mean_fd: float | None = None
    removed_volumes: int = 0
    regressors: int = 0
    pipeline: str = UNKNOWN
    strategy: str = UNKNOWN
    gaps: bool = False


def read_history(file: File, metadata: dict[str, Any]) -> History:
    def number(key: str) -> float | None:
        value = metadata.get(key, "n/a")
        try:
            return None if value == "n/a" or not math.isfinite(float(value)) else float(value)
        except (TypeError, ValueError):
            raise DataError(
                f"{file.path}: its sidecar's {key} is {value!r}, not a number."
            ) from None

    def flag(key: str, default: bool | None) -> bool | None:
        if not isinstance(value := metadata.get(key, default), bool | None):
            raise DataError(f"{file.path}: its sidecar's {key} is {value!r}, not true or false.")
        return value

    repetition_time = number("RepetitionTime")
    if repetition_time is None and metadata.get("SamplingFrequency") != "TR":
        frequency = number("SamplingFrequency")
        repetition_time = round(1 / frequency, 6) if frequency else None

    regressors = [str(name) for name in metadata.get("ConfoundRegressors") or ()]
    cosines = sum(name.startswith("cosine") for name in regressors)
    nuisance = global_signal = None
    if regressors:
        nuisance, global_signal = True, any(name.startswith("global_signal") for name in regressors)
    elif file.suffix == "bold" and not metadata.get("NuisanceRegression"):
        nuisance = global_signal = False
    removed = int(number("NumberOfVolumesDiscardedByMotionScrubbing") or 0)
    desc = file.entities.get("desc")
    label = None if desc in ("preproc", "denoised") else desc
    return History(
        Processing(
            flag("NuisanceRegression", nuisance),
            flag("GlobalSignalRegression", global_signal),
            number("HighPass") or (COSINE_HIGH_PASS if cosines else None),
            number("LowPass") or None,
        ),
        repetition_time,
        number("MeanFramewiseDisplacement"),
        removed,
        len(regressors) - cosines,
        str(metadata.get("Pipeline") or UNKNOWN),
        str(metadata.get("DenoisingStrategy") or label or UNKNOWN),
        bool(removed or flag("VolumesRemoved", False)),
    )


def believable(header: float) -> bool:
    """Whether a header's repetition time can be trusted: tools write 1 when they do not know."""
    return PLAUSIBLE_REPETITION_TIMES[0] <= header <= PLAUSIBLE_REPETITION_TIMES[1] and header != 1


def repetition_time(
    file: File, history: History, given: float | None, header: float | None = None
) -> float:
    """The sidecar's repetition time, or else the image header's, or else the ``given`` one."""
    shortest, longest = PLAUSIBLE_REPETITION_TIMES
    if (stated := history.repetition_time) is not None:
        if shortest <= stated <= longest:
            return stated
        raise DataError(
            f"{file.path}: its sidecar gives a repetition time of {stated:g} s. Correct its "
            f"RepetitionTime, which is in seconds ({shortest:g} to {longest:g})."
        )
    if header and believable(header):
        return header
    if given:
        return given
    doubt = "" if header is None else f", and the header's {header:g} s is doubtful"
    raise DataError(
        f"{file.path}: no sidecar gives its repetition time{doubt}. Pass --repetition-time "
        "SECONDS, or put RepetitionTime in its JSON sidecar."
    )
