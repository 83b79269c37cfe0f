"""Classify autism from resting-state fMRI with ID-GCN, an invertible graph network."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bids_idgcn.explain.inversion import attribute
    from bids_idgcn.models.classifier import IDGCNClassifier
    from bids_idgcn.models.cohort import Cohort
    from bids_idgcn.models.export import to_pyg
    from bids_idgcn.workflows.study import load_cohort

__version__ = "0.1.0"
__all__ = ["Cohort", "IDGCNClassifier", "attribute", "load_cohort", "to_pyg"]

# Imported on first use, so that --help is instant and the participant level never loads torch.
_HOMES = {
    "Cohort": "models.cohort",
    "IDGCNClassifier": "models.classifier",
    "attribute": "explain.inversion",
    "load_cohort": "workflows.study",
    "to_pyg": "models.export",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
