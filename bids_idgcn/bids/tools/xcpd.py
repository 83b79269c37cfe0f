"""XCP-D: ``*_{atlas,seg}-<A>_stat-mean_timeseries.tsv``, from NIfTI or CIFTI data."""

import json
import re
from pathlib import Path

from bids_idgcn.bids.names import RunFile, read_json, read_text, without_hash
from bids_idgcn.bids.tools.tool import Metadata, Tool, named_columns

_HAS_GLOBAL_SIGNAL = {
    "none": False,
    "24P": False,
    "27P": True,
    "36P": True,
    "acompcor": False,
    "acompcor_gsr": True,
    "aroma": False,
    "aroma_gsr": True,
    "gsr_only": True,
}
_NOT_REGRESSED = re.compile(r"outlier|^signal__|^intercept$")
# Columns whose number differs from run to run, so that it does not tell strategies apart.
_VARYING = re.compile(r"comp_cor|aroma|cosine")


def _denoised(run: RunFile) -> Path | None:
    return run.beside("bold.json", desc=("denoised",))


def _design(run: RunFile) -> Path | None:
    return run.beside("design.tsv", desc=(None, "preproc"))


def _wrote(run: RunFile, metadata: Metadata) -> bool:
    return run.file.suffix == "timeseries" and bool(
        metadata.keys() & {"NuisanceParameters", "SoftwareFilters"}
        or _denoised(run)
        or _design(run)
    )


def _describe(run: RunFile, metadata: Metadata) -> Metadata:
    # The denoising is described beside the image from which the series were taken.
    metadata = (read_json(image) if (image := _denoised(run)) else {}) | metadata
    described = metadata | _band(metadata.get("SoftwareFilters"))
    if design := _design(run):
        described |= _regressors(design)
    if parameters := metadata.get("NuisanceParameters"):  # until 0.10
        described |= _parameters(parameters)
    return described


def _band(filters: object) -> Metadata:
    band = {}
    for name, entry in filters.items() if isinstance(filters, dict) else ():
        for key, side in (("HighPass", "High-pass"), ("LowPass", "Low-pass")):
            # A filter on one side only has the side in its name, and not in its key.
            own_key = "cutoff (Hz)" if name == f"{side} filter" else f"{side} cutoff (Hz)"
            if isinstance(entry, dict) and own_key in entry:
                band[key] = entry[own_key]
    return band


def _regressors(design: Path) -> Metadata:
    """The design's columns, and a name for them in XCP-D's manner: ``36P``, ``12P+comp_cor``."""
    columns = map(without_hash, named_columns(read_text(design))[0])
    names = [name for name in columns if not _NOT_REGRESSED.search(name)]
    kinds = [kind[0] for name in names if (kind := _VARYING.search(name))]
    words = [f"{len(names) - len(kinds)}P", *sorted(set(kinds) - {"cosine"})]
    return {"ConfoundRegressors": names, "DenoisingStrategy": "+".join(words)}


def _parameters(parameters: str | Metadata) -> Metadata:
    """``NuisanceParameters`` is the name of a configuration, or all of it."""
    has_global: bool | None
    if isinstance(parameters, dict):
        name = parameters.get("name")
        has_global = "global_signal" in json.dumps(parameters.get("confounds", parameters))
    else:
        name, has_global = parameters, _HAS_GLOBAL_SIGNAL.get(parameters)
    return {
        "DenoisingStrategy": name,
        "NuisanceRegression": name != "none",
        "GlobalSignalRegression": has_global,
    }


TOOL = Tool("XCP-D", _wrote, _describe)
