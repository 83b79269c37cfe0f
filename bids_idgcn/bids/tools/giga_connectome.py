"""giga_connectome: ``*_seg-<A>_desc-denoise<Strategy>_timeseries.tsv``, numbered from 0."""

from bids_idgcn.bids.names import RunFile
from bids_idgcn.bids.tools.tool import Metadata, Tool
from bids_idgcn.connectivity.recipe import STRATEGIES

_HAS_GLOBAL_SIGNAL = {"icaaroma": False} | {
    name: "global_signal" in strategy.plain for name, strategy in STRATEGIES.items()
}


def _wrote(run: RunFile, metadata: Metadata) -> bool:
    desc = run.file.entities.get("desc", "")
    return desc.startswith("denoise") and not desc.startswith("denoised")


def _describe(run: RunFile, metadata: Metadata) -> Metadata:
    name = run.file.entities["desc"].removeprefix("denoise")
    known = name.lower() in _HAS_GLOBAL_SIGNAL
    return {
        "DenoisingStrategy": name.lower() if known else name,
        "NuisanceRegression": True,
        "GlobalSignalRegression": None
        if metadata.get("ConfoundRegressors")
        else _HAS_GLOBAL_SIGNAL.get(name.lower()),
    }


TOOL = Tool("giga_connectome", _wrote, _describe)
