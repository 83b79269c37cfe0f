"""C-PAC 1.8: denoised images, and parcel series as ``*_desc-Mean_timeseries.1D``."""

import json
import re
from contextlib import suppress
from statistics import fmean

from bids_idgcn.bids.history import UNKNOWN, believable
from bids_idgcn.bids.names import File, RunFile, Sidecars, files_in, read_text
from bids_idgcn.bids.tools.tool import Metadata, Tool

# The forks of its own configurations, for sidecars that do not hold the whole configuration.
_DEFAULT_BAND = {"bottom_frequency": 0.01, "top_frequency": 0.1}
_FORKS: dict[str, Metadata] = {
    "default": {"GlobalSignal": True, "Bandpass": _DEFAULT_BAND},
    "defaultnogsr": {"Bandpass": _DEFAULT_BAND},
    "36parameter": {"GlobalSignal": True},
    "acompcor": {},
}
_FORK_IN_PROVENANCE = re.compile(r'nuisance_regressors_generation_(?:T1w_|EPItemplate_)?([^"]+)"')


def _also_reads(file: File) -> bool:
    """Forks may be numbered: ``desc-preproc-1`` before 1.8.5, and ``desc-preproc1`` since."""
    desc = re.sub(r"-?\d+$", "", file.entities.get("desc", ""))
    if file.suffix == "bold":
        own = "reg" in file.entities or file.entities.get("space") == "template"
        return own and desc in ("preproc", "cleaned")
    return file.extension == ".1D" and desc == "Mean"


def _wrote(run: RunFile, metadata: Metadata) -> bool:
    return "reg" in run.file.entities or "CpacProvenance" in metadata or _also_reads(run.file)


def _describe(run: RunFile, metadata: Metadata) -> Metadata:
    described = {"MeanFramewiseDisplacement": _mean_displacement(run)}
    if "RepetitionTime" not in metadata:
        described["RepetitionTime"] = _from_raw_dataset(run) or _from_native_image(run)
    return described | _denoising(run, metadata)


def _fork(run: RunFile, metadata: Metadata) -> str:
    """A file's name has the fork only if there are several, and never before 1.8.5."""
    if "reg" in run.file.entities or not metadata.get("CpacProvenance"):
        return run.file.entities.get("reg", UNKNOWN)
    steps = json.dumps(metadata["CpacProvenance"])
    if "nuisance_regression" not in steps:
        return "Off"
    named = _FORK_IN_PROVENANCE.search(steps)
    return _as_in_file_names(named[1]) if named else UNKNOWN


def _as_in_file_names(fork: str) -> str:
    """``36-parameter`` becomes ``36Parameter``."""
    return re.sub(r"[\W_]+(.?)", lambda gap: gap[1].upper(), fork)


def _denoising(run: RunFile, metadata: Metadata) -> Metadata:
    fork = _fork(run, metadata)
    if fork.lower() == "off":
        return {
            "DenoisingStrategy": "none",
            "NuisanceRegression": False,
            "GlobalSignalRegression": False,
        }

    corrections = metadata.get("CpacConfig", {}).get("nuisance_corrections", {})
    configured = corrections.get("2-nuisance_regression", {}).get("Regressors") or ()
    forks = _FORKS | {_as_in_file_names(entry["Name"]).lower(): entry for entry in configured}
    steps = forks.get(fork.lower())
    band, censoring = ((steps or {}).get(step) or {} for step in ("Bandpass", "Censor"))
    return {
        "DenoisingStrategy": fork,
        "NuisanceRegression": True,
        "GlobalSignalRegression": None if steps is None else bool(steps.get("GlobalSignal")),
        "HighPass": band.get("bottom_frequency"),
        "LowPass": band.get("top_frequency"),
        "VolumesRemoved": censoring.get("method") == "Kill",
    }


def _mean_displacement(run: RunFile) -> float | None:
    stem = "_".join(map("-".join, run.file.run))
    before_1_8_5 = run.file.folder / f"{stem}_framewise-displacement-power.1D"
    table = run.beside("motion.1D", desc=("FDPower",)) or before_1_8_5
    # The first volume has nothing to have moved from.
    return round(fmean(map(float, read_text(table).split()[1:])), 6) if table.exists() else None


def _from_raw_dataset(run: RunFile) -> float | None:
    """The raw dataset is the one that the user named, or the one whose derivatives these are."""
    dataset = run.visit.dataset
    around = [path.parent for path in dataset.root.absolute().parents if path.name == "derivatives"]
    for root in {dataset.given, *around} - {dataset.root}:
        person = root / run.visit.source_id
        folder = person / (run.visit.session_id or "") / "func"
        bold = File(folder, run.file.name, dict(run.file.run), "bold", ".nii.gz")
        # C-PAC adds ses-1 to data without sessions.
        siblings = files_in(person / "func") + files_in(folder)
        if seconds := Sidecars(root).inherited(bold, siblings).get("RepetitionTime"):
            return float(seconds)
    return None


def _from_native_image(run: RunFile) -> float | None:
    """Denoising and resampling can lose the header's repetition time."""
    for other in run.siblings:
        native = other.suffix == "bold" and "space" not in other.entities
        if native and other.extension == ".nii.gz" and other.run == run.file.run:
            import nibabel

            # It may be a mean image, or have been dropped to save space.
            with suppress(IndexError, OSError, nibabel.filebasedimages.ImageFileError):
                header = nibabel.Nifti1Image.from_filename(other.path).header
                if believable(seconds := round(float(header.get_zooms()[3]), 6)):
                    return seconds
    return None


def _split(text: str) -> tuple[list[str], str]:
    """AFNI's comments, one of which has the labels as ``Mean_10``, among rows of numbers."""
    rows = (line.replace(",", " ").split() for line in text.splitlines() if "#" not in line)
    return re.findall(r"\bMean_(\d+)\b", text), "\n".join("\t".join(row) for row in rows if row)


TOOL = Tool("C-PAC", _wrote, _describe, _split, _also_reads)
