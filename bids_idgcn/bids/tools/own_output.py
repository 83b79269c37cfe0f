"""This app's series, as input in their turn. Their sidecars already have the right keys."""

from bids_idgcn.bids.names import RunFile, read_json
from bids_idgcn.bids.tools.tool import Metadata, Tool
from bids_idgcn.connectivity.recipe import ExtractionRecipe
from bids_idgcn.core.options import flag

APP = "bids-idgcn"
_CENSORING = ("fd_thresh", "dummy_scans", "min_coverage")


def _wrote(run: RunFile, metadata: Metadata) -> bool:
    return run.file.extension == ".tsv" and run.beside("quality.json") is not None


def _describe(run: RunFile, metadata: Metadata) -> Metadata:
    """The extraction's label, and the options that decided what was left out."""
    record = run.beside("quality.json")
    settings = read_json(record).get("Settings", {}) if record else {}
    label = run.file.entities.get("desc", "denoised")
    words = [] if label == "denoised" else [label]
    for name in _CENSORING:
        if name in settings and settings[name] != getattr(ExtractionRecipe, name):
            words.append(f"{flag(name)} {settings[name]:g}")
    return {"DenoisingStrategy": " ".join(words)}


TOOL = Tool(APP, _wrote, _describe)
