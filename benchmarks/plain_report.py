"""The report's main figures as one would draw them with nilearn and scikit-learn.

python -m benchmarks.plain_report OUT
"""

import sys
from pathlib import Path

import pandas as pd
from nilearn import plotting
from sklearn.calibration import CalibrationDisplay
from sklearn.metrics import RocCurveDisplay

from bids_idgcn.extraction.atlas import packaged_atlas


def draw(folder: Path) -> None:
    def table(pattern: str) -> pd.DataFrame:
        return pd.read_csv(next(folder.glob(pattern)), sep="\t", index_col=0)

    atlas, predictions = packaged_atlas(), table("*_predictions.tsv")
    matrix = table("*_relmat.tsv").fillna(0).to_numpy()
    lesions = table("*lesion_importance.tsv").loc[list(atlas.names), "log_loss_change"]
    scored = predictions["label"] == "ASD", predictions["probability"]
    figures = [
        plotting.plot_connectome(matrix, atlas.centroids, edge_threshold="99.5%"),
        plotting.plot_markers(lesions.to_numpy(), atlas.centroids),
        plotting.plot_matrix(matrix).figure,
        RocCurveDisplay.from_predictions(*scored).figure_,
        CalibrationDisplay.from_predictions(*scored).figure_,
    ]
    for number, figure in enumerate(figures):
        for extension in ("png", "pdf"):
            figure.savefig(folder.parent / f"plain{number}.{extension}", dpi=300)


if __name__ == "__main__":
    draw(Path(sys.argv[1]) / "group" / "default")
