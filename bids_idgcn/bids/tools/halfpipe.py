"""HALFpipe: ``func/task-<T>/*_feature-<F>_atlas-<A>_timeseries.tsv``."""

import re

from bids_idgcn.bids.names import RunFile
from bids_idgcn.bids.tools.tool import Metadata, Tool


def _wrote(run: RunFile, metadata: Metadata) -> bool:
    return "feature" in run.file.entities and "stat" not in run.file.entities


def _describe(run: RunFile, metadata: Metadata) -> Metadata:
    described = {
        "DenoisingStrategy": run.file.entities["feature"],
        # HALFpipe stores the repetition time under this name, in seconds and not in Hz.
        "RepetitionTime": metadata.get("SamplingFrequency"),
        "MeanFramewiseDisplacement": metadata.get("FDMean"),
    }
    if not (setting := metadata.get("Setting")):
        return described
    patterns = setting.get("ConfoundsRemoval") or []
    band = setting.get("BandpassFilter") or {}
    # A Gaussian filter has widths in seconds, and the other kind cut-offs in Hz.
    high_width, low_width = band.get("HighPassWidth"), band.get("LowPassWidth")
    return described | {
        "NuisanceRegression": bool(patterns or setting.get("ICAAROMA")),
        "GlobalSignalRegression": any(re.fullmatch(p, "global_signal") for p in patterns),
        "HighPass": 1 / high_width if high_width else band.get("Low"),
        "LowPass": 1 / low_width if low_width else band.get("High"),
    }


def _split(text: str) -> tuple[list[str], str]:
    """There is no header, and a column for each label value from 1 to the highest."""
    count = text.strip().partition("\n")[0].rstrip().count("\t") + 1
    return [str(label) for label in range(1, count + 1)], text.strip()


TOOL = Tool("HALFpipe", _wrote, _describe, _split)
