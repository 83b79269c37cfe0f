"""A cohort as PyTorch Geometric graphs, for people who bring their own network."""

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.utils import dense_to_sparse

from bids_idgcn.connectivity.edges import to_matrices
from bids_idgcn.connectivity.graphs import adjacencies
from bids_idgcn.models.cohort import Cohort


def to_pyg(cohort: Cohort, neighbors: int = 3) -> list[Data]:
    """One graph for each sample. Nothing is learned, so the list may be split in any way.

    ``x`` and ``variability`` are (regions, regions), with 0 where ``covered`` is false.
    ``edge_index`` and ``edge_weight`` are the functional graph, ``spatial_edge_index`` and
    ``spatial_edge_weight`` the spatial one. ``y`` is 1, 0, or -1 without a label. ``pos``,
    ``participant_id``, ``site`` and ``family`` come along.
    """
    positions = torch.tensor(cohort.atlas.centroids, dtype=torch.float32)
    graphs = []
    for row, sample in enumerate(cohort.samples.itertuples()):
        correlation = to_matrices(cohort.correlation[row], diagonal=1.0)
        spatial, functional = (
            dense_to_sparse(torch.from_numpy(adjacency[0]))
            for adjacency in adjacencies(
                cohort.correlation[[row]], cohort.atlas.centroids, neighbors
            )
        )
        graphs.append(
            Data(
                x=torch.from_numpy(np.nan_to_num(correlation)),
                variability=torch.from_numpy(np.nan_to_num(to_matrices(cohort.variability[row]))),
                covered=torch.from_numpy(np.isfinite(correlation).sum(axis=1) > 1),
                edge_index=functional[0],
                edge_weight=functional[1],
                spatial_edge_index=spatial[0],
                spatial_edge_weight=spatial[1],
                pos=positions,
                y=torch.tensor([int(np.nan_to_num(sample.label, nan=-1))]),
                participant_id=sample.participant_id,
                site=sample.site,
                family=sample.family,
            )
        )
    return graphs
