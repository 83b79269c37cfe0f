"""The paper's network as one would write it with PyTorch Geometric."""

import torch
from bids_idgcn.models.training import Job
from torch import nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import ChebConv

from bids_idgcn.nn.operators import Graphs


class PlainIDGCN(nn.Module):
    def __init__(self, regions: int, features: int, sites: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(ChebConv(features, features, K=3, bias=False) for _ in range(6))
        self.dropout = nn.Dropout(0.5)
        self.head = nn.Linear(2 * regions * features + sites, 2)

    def forward(self, data: Data) -> torch.Tensor:
        x1 = x2 = data.x
        for phi, omega in zip(self.layers[::2], self.layers[1::2], strict=True):
            y1 = x1 + phi(x2, data.spatial_index, data.spatial_weight).relu()
            y2 = x2 + omega(y1, data.edge_index, data.edge_weight).relu()
            x1, x2 = (y1 + y2) / 2, (y2 - y1) / 2
        code = torch.cat([x1, x2], dim=1).view(data.num_graphs, -1)
        return self.head(torch.cat([self.dropout(code), data.site], dim=1))


def graphs_of(job: Job) -> list[Data]:
    """The job's own features and edges, one ``Data`` for each sample."""

    def edges(graphs: Graphs, row: int) -> tuple[torch.Tensor, torch.Tensor]:
        real = graphs.weights[row] != 0
        index = torch.stack([graphs.rows[row, real], graphs.columns[row, real]]).long()
        return index, -graphs.weights[row, real]

    inputs = job.inputs
    return [
        Data(
            inputs.features[row],
            **dict(zip(("edge_index", "edge_weight"), edges(inputs.functional, row), strict=True)),
            **dict(
                zip(("spatial_index", "spatial_weight"), edges(inputs.spatial, row), strict=True)
            ),
            site=inputs.sites[row : row + 1],
            y=job.targets.labels[row : row + 1].long(),
        )
        for row in range(job.samples)
    ]


def train_plain(graphs: list[Data], epochs: int, device: torch.device) -> None:
    network = PlainIDGCN(*graphs[0].x.shape, graphs[0].site.shape[1]).to(device)
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-3, weight_decay=5e-4)
    for _ in range(epochs):
        for batch in DataLoader(graphs, batch_size=32, shuffle=True):
            batch = batch.to(device)
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(batch), batch.y).backward()
            optimiser.step()
    network.cpu()  # waits for the device, as our training does
