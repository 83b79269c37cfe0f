"""The paper's network as one would write it with PyTorch Geometric."""

import torch
from torch import nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import ChebConv

from bids_idgcn.nn.inputs import Inputs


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


def graphs_of(inputs: Inputs, labels: torch.Tensor) -> list[Data]:
    """The same features and edges as ours, one ``Data`` for each sample."""
    graphs = []
    for row, label in enumerate(labels.long().split(1)):
        own = inputs.take(torch.tensor([row]))
        spatial = dict(zip(("spatial_index", "spatial_weight"), own.spatial.edges(), strict=True))
        index, weight = own.functional.edges()
        graphs.append(Data(own.x, index, edge_weight=weight, **spatial, site=own.sites, y=label))
    return graphs


def train_plain(graphs: list[Data], epochs: int) -> None:
    network = PlainIDGCN(*graphs[0].x.shape, graphs[0].site.shape[1])
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-3, weight_decay=5e-4)
    for _ in range(epochs):
        for batch in DataLoader(graphs, batch_size=32, shuffle=True):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(batch), batch.y).backward()
            optimiser.step()
