import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.nn import ChebConv
from torch_geometric.utils import dense_to_sparse

from bids_idgcn.nn.inputs import Inputs
from bids_idgcn.nn.layers import ChebyshevConvolution, Deviation, InvertibleBlock
from bids_idgcn.nn.networks import IDGCN, Head
from bids_idgcn.nn.operators import Graphs


def adjacency(samples, regions, generator, density=0.3):
    weights = torch.rand(samples, regions, regions, generator=generator)
    weights = (weights * (weights < density)).triu(1)
    weights[:, 0] = 0  # a region without edges
    return weights + weights.mT


@pytest.mark.parametrize("form", [Graphs.sparse, Graphs.dense])
def test_convolution_equals_chebconv_in_output_and_gradients(form):
    generator = torch.Generator().manual_seed(0)
    graphs = adjacency(5, 12, generator)
    ours, theirs = ChebyshevConvolution(7, 4, generator), ChebConv(7, 4, K=3, bias=False)
    for term, linear in enumerate(theirs.lins):
        linear.weight.data = ours.weight.data[term].T.clone()
    x = torch.randn(60, 7, generator=generator, requires_grad=True)
    upstream = torch.randn(60, 4, generator=generator)

    output = ours(x, form(Graphs.normalise(graphs)))
    expected = theirs(x, *dense_to_sparse(graphs)).relu()
    by_x, by_weight = torch.autograd.grad(output, [x, ours.weight], upstream)
    expected_by_x, *by_term = torch.autograd.grad(expected, [x, *theirs.parameters()], upstream)

    torch.testing.assert_close(output, expected)
    torch.testing.assert_close(by_x, expected_by_x)
    torch.testing.assert_close(by_weight, torch.stack(by_term).mT)


def test_the_edge_list_gives_pytorch_geometric_the_same_graphs():
    graphs = adjacency(3, 7, torch.Generator().manual_seed(0))
    torch.testing.assert_close(Graphs.normalise(graphs).edges(), dense_to_sparse(graphs))


def test_block_follows_the_published_equations():
    generator = torch.Generator().manual_seed(0)
    spatial, functional = (Graphs.normalise(adjacency(2, 6, generator)).sparse() for _ in "sf")
    phi, omega = (ChebyshevConvolution(3, 3, generator) for _ in "po")
    x1, x2 = torch.randn(2, 12, 3, generator=generator)
    y1 = x1 + phi(x2, spatial)
    y2 = x2 + omega(y1, functional)
    z = InvertibleBlock(phi, omega)(x1, x2, spatial, functional)
    torch.testing.assert_close(z, ((y1 + y2) / 2, (y2 - y1) / 2))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.integers(1, 5), st.integers(2, 20), st.integers(1, 12), st.floats(0, 1), st.integers(0, 99)
)
def test_inverse_recovers_both_halves_on_any_graph(samples, regions, features, density, seed):
    generator = torch.Generator().manual_seed(seed)
    network = IDGCN(3, lambda: ChebyshevConvolution(features, features, generator), Head(2, 1, 1))
    network.couple(Deviation(torch.ones(regions, features), 2), functional=seed % 2)
    network.double()
    graphs = [
        Graphs.normalise(adjacency(samples, regions, generator, density).double()) for _ in "sf"
    ]
    x = torch.randn(2, samples, regions, features, generator=generator).double()
    batch = Inputs(x[0], torch.zeros(samples, 1), *graphs)
    halves = tuple(half.view(batch.x.shape) for half in x)
    torch.testing.assert_close(network.inverse(network.encode(batch, halves), batch), halves)


def test_cutting_a_region_removes_its_edges_and_no_others():
    graphs = Graphs.normalise(adjacency(1, 8, torch.Generator().manual_seed(0), density=0.9))
    expected = graphs.dense()(torch.eye(8))
    expected[3] = expected[:, 3] = 0
    torch.testing.assert_close(graphs.without(3).sparse()(torch.eye(8)), expected)
