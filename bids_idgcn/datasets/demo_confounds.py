"""Confounds of a synthetic scan, measured from its voxels and laid out as fMRIPrep writes them."""

import numpy as np
import pandas as pd
from nilearn.signal import create_cosine_drift

from bids_idgcn.core.records import Array
from bids_idgcn.datasets.demo_signals import Brain, Scan, displacement

MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
HIGH_PASS_HZ = 1 / 128
OUTLIER_FD_MM, OUTLIER_STD_DVARS = 0.5, 1.5
LEAST_COMPONENTS = 6


def measure_confounds(
    brain: Brain, scan: Scan, repetition_time: float
) -> tuple[pd.DataFrame, dict[str, object]]:
    """The confounds table and its sidecar."""
    voxels, volumes = scan.voxels, len(scan.voxels)
    signals = {
        "global_signal": voxels.mean(axis=1, dtype=float),
        "csf": voxels[:, brain.csf].mean(axis=1, dtype=float),
        "white_matter": voxels[:, brain.white_matter].mean(axis=1, dtype=float),
        **dict(zip(MOTION, scan.motion.T, strict=True)),
    }
    columns: dict[str, Array] = {}
    for name, values in signals.items():
        slope = np.diff(values, prepend=np.nan)
        columns |= {
            name: values,
            f"{name}_derivative1": slope,
            f"{name}_power2": values**2,
            f"{name}_derivative1_power2": slope**2,
        }
    dvars = np.r_[np.nan, np.sqrt((np.diff(voxels, axis=0) ** 2).mean(axis=1))]
    columns["dvars"], columns["std_dvars"] = dvars, dvars / np.nanmedian(dvars)
    columns["framewise_displacement"] = np.r_[np.nan, displacement(scan.motion)[1:]]

    # Like fMRIPrep, estimate drifts and components without the volumes before steady state.
    steady = voxels[scan.dummy_scans :].astype(float)
    drifts = create_cosine_drift(HIGH_PASS_HZ, np.arange(len(steady)) * repetition_time)
    padding = (scan.dummy_scans, 0)
    for number, cosine in enumerate(drifts[:, :-1].T):  # the last column is the constant
        columns[f"cosine{number:02d}"] = np.pad(cosine, padding)
    sidecar: dict[str, object] = {"Synthetic": True}
    tissues = {
        "combined": brain.white_matter | brain.csf,
        "CSF": brain.csf,
        "WM": brain.white_matter,
    }
    for prefix, (tissue, mask) in zip("acw", tissues.items(), strict=True):
        components, shares = _compcor(steady[:, mask], drifts)
        for number, component in enumerate(components.T):
            name = f"{prefix}_comp_cor_{number:02d}"
            columns[name] = np.pad(component, padding)
            sidecar[name] = {
                "Method": "aCompCor",
                "Mask": tissue,
                "Retained": True,
                "VarianceExplained": round(shares[number], 6),
                "CumulativeVarianceExplained": round(shares[: number + 1].sum(), 6),
            }

    moved = columns["framewise_displacement"] > OUTLIER_FD_MM
    for name, flagged in {
        "non_steady_state_outlier": range(scan.dummy_scans),
        "motion_outlier": np.flatnonzero(moved | (columns["std_dvars"] > OUTLIER_STD_DVARS)),
    }.items():
        for number, volume in enumerate(flagged):
            columns[f"{name}{number:02d}"] = (np.arange(volumes) == volume).astype(float)
    return pd.DataFrame(columns), sidecar


def _compcor(series: Array, drifts: Array) -> tuple[Array, Array]:
    """The components that explain half the variance, and each one's share of it."""
    series = series - drifts @ (np.linalg.pinv(drifts) @ series)
    series /= series.std(axis=0)
    variances, components = np.linalg.eigh(series @ series.T)
    shares = variances[::-1] / variances.sum()
    count = max(int(np.searchsorted(shares.cumsum(), 0.5)) + 1, LEAST_COMPONENTS)
    return components[:, ::-1][:, :count], shares
