"""What a run has undergone before it reaches this app, from its name and metadata."""

import json
import math
from dataclasses import dataclass, field
from typing import Any

from bids_idgcn.bids.names import File
from bids_idgcn.connectivity.recipe import COSINE_HIGH_PASS, STRATEGIES
from bids_idgcn.core.errors import DataError
from bids_idgcn.core.records import Processing

PLAUSIBLE_REPETITION_TIMES = (0.05, 10.0)
UNKNOWN = "unknown"
# The strategies of giga_connectome, XCP-D and C-PAC. Of any other, nothing is assumed.
_HAS_GLOBAL_SIGNAL = (
    {name: name.endswith("+gsr") for name in [*STRATEGIES, "icaaroma"]}
    | dict.fromkeys(["24P", "acompcor", "aroma", "defaultNoGSR", "aCompCor"], False)
    | dict.fromkeys(["27P", "36P", "acompcor_gsr", "aroma_gsr", "gsr_only"], True)
    | dict.fromkeys(["default", "36Parameter"], True)
)


@dataclass(frozen=True)
class History:
    """``removed_volumes`` were cut out by an earlier tool that did not say where."""

    processing: Processing
    repetition_time: float | None = None
    mean_fd: float | None = None
    removed_volumes: int = 0
    regressors: int = 0
    pipeline: str = field(default=UNKNOWN, repr=False)
    strategy: str = field(default=UNKNOWN, repr=False)


def read_history(file: File, metadata: dict[str, Any]) -> History:
    """Understand this app's keys, XCP-D's and giga_connectome's, and C-PAC's ``reg-`` label."""

    def number(key: str, source: dict[str, Any] = metadata) -> float | None:
        value = source.get(key)
        if value in (None, "n/a"):
            return None
        try:
            result = float(value)
        except (TypeError, ValueError):
            raise DataError(
                f"{file.path}: its sidecar's {key} is {value!r}, not a number."
            ) from None
        return result if math.isfinite(result) else None

    repetition_time = number("RepetitionTime")
    if repetition_time is None and metadata.get("SamplingFrequency") != "TR":
        frequency = number("SamplingFrequency")
        repetition_time = round(1 / frequency, 6) if frequency else None

    high_pass, low_pass = number("HighPass"), number("LowPass")
    filters = metadata.get("SoftwareFilters")
    for entry in filters.values() if isinstance(filters, dict) else ():
        if isinstance(entry, dict):
            high_pass = high_pass or number("High-pass cutoff (Hz)", entry)
            low_pass = low_pass or number("Low-pass cutoff (Hz)", entry)
    regressors = [str(name) for name in metadata.get("ConfoundRegressors") or ()]
    cosines = sum(name.startswith("cosine") for name in regressors)
    if cosines and not high_pass:
        high_pass = COSINE_HIGH_PASS

    nuisance, global_signal = _regression(file, metadata, regressors)
    return History(
        Processing(
            _flag(file, metadata, "NuisanceRegression", nuisance),
            _flag(file, metadata, "GlobalSignalRegression", global_signal),
            high_pass or None,
            low_pass or None,
        ),
        repetition_time,
        number("MeanFramewiseDisplacement"),
        int(number("NumberOfVolumesDiscardedByMotionScrubbing") or 0),
        len(regressors) - cosines,
        strategy=preparation(file, metadata) or UNKNOWN,
    )


def preparation(file: File, metadata: dict[str, Any]) -> str:
    """An earlier tool's name for its denoising, or nothing if it gives none."""
    parameters = metadata.get("NuisanceParameters")
    if isinstance(parameters, dict):
        parameters = parameters.get("name", "a configuration of its own")
    desc = file.entities.get("desc", "preproc")
    names = parameters, file.entities.get("reg"), None if desc in ("preproc", "denoised") else desc
    return " ".join(str(name) for name in names if name)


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
    # Tools write 1 into the header when they do not know.
    if header and shortest <= header <= longest and header != 1:
        return header
    if given:
        return given
    doubt = "" if header is None else f", and the header's {header:g} s is doubtful"
    raise DataError(
        f"{file.path}: no sidecar gives its repetition time{doubt}. Pass --repetition-time "
        "SECONDS, or put RepetitionTime in its JSON sidecar."
    )


def _flag(file: File, metadata: dict[str, Any], key: str, default: bool | None) -> bool | None:
    value = metadata.get(key)
    if value is not None and not isinstance(value, bool):
        raise DataError(f"{file.path}: its sidecar's {key} is {value!r}, not true or false.")
    return default if value is None else value


def _regression(
    file: File, metadata: dict[str, Any], regressors: list[str]
) -> tuple[bool | None, bool | None]:
    """Whether confounds, and the global signal among them, were regressed out."""
    if regressors:
        return True, any(name.startswith("global_signal") for name in regressors)
    if parameters := metadata.get("NuisanceParameters"):  # XCP-D: a name or a whole configuration
        if parameters == "none":
            return False, False
        if isinstance(parameters, dict):
            return True, "global_signal" in json.dumps(parameters.get("confounds", parameters))
        return True, _HAS_GLOBAL_SIGNAL.get(str(parameters))
    if fork := file.entities.get("reg"):
        return (False, False) if fork.lower() == "off" else (True, _HAS_GLOBAL_SIGNAL.get(fork))
    if (desc := file.entities.get("desc", "")).startswith("denoise") and desc != "denoised":
        return True, _HAS_GLOBAL_SIGNAL.get(desc.removeprefix("denoise").lower())
    if file.suffix == "bold" and not metadata.get("NuisanceRegression"):
        return False, False
    return None, None
