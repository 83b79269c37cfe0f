import numpy as np
import pytest
import torch
from scipy.linalg import fractional_matrix_power, logm

from bids_idgcn.connectivity.edges import to_matrices
from bids_idgcn.connectivity.graphs import adjacencies
from bids_idgcn.connectivity.screening import best_of_rows
from bids_idgcn.connectivity.tangent import TangentSpace, log_by_eigenvalues, log_by_products
from tests.cohorts import make_cohort


def tangent(correlation, mean):
    space = TangentSpace(mean, torch.device("cpu"))
    return space.transform(torch.from_numpy(correlation), np.isnan(correlation)).numpy()


@pytest.mark.parametrize("logarithm", [log_by_eigenvalues, log_by_products])
def test_both_matrix_logarithms_equal_scipys(logarithm):
    series = np.random.default_rng(0).normal(size=(60, 40)) + np.random.default_rng(1).normal(
        size=40
    )
    matrix = series @ series.T / 40 + 0.02 * np.eye(60)  # Eigenvalues from 0.02 to about 60.
    found = logarithm(torch.tensor(matrix[None], dtype=torch.float32))
    np.testing.assert_allclose(found[0], logm(matrix), atol=2e-4)


def test_both_matrix_logarithms_put_a_floor_under_an_indefinite_matrix():
    matrices = torch.diag_embed(torch.tensor([[1, 2, -0.05], [1, 2, 3]]))
    torch.testing.assert_close(
        log_by_products(matrices), log_by_eigenvalues(matrices), atol=1e-4, rtol=0
    )


def without_region(cohort, region):
    first, second = cohort.atlas.edges
    lost = (first == region) | (second == region)
    return np.where(lost, np.nan, cohort.correlation), lost


def test_tangent_vector_is_the_logarithm_of_the_whitened_matrix():
    cohort = make_cohort(10)
    shrunk = 0.7 * to_matrices(cohort.correlation.astype(float), 1) + 0.3 * np.eye(16)
    whitener = fractional_matrix_power(shrunk.mean(axis=0), -0.5)
    expected = logm(whitener @ shrunk[3] @ whitener)[cohort.atlas.edges]
    found = tangent(cohort.correlation[3:4], cohort.correlation.mean(axis=0))
    np.testing.assert_allclose(found[0], expected, atol=1e-5)


def test_an_uncovered_region_barely_moves_the_other_edges():
    cohort = make_cohort(20)
    mean = cohort.correlation.mean(axis=0)
    holed, lost = without_region(cohort, 4)
    whole, found = tangent(cohort.correlation, mean), tangent(holed, mean)
    assert np.corrcoef(whole[:, ~lost].ravel(), found[:, ~lost].ravel())[0, 1] > 0.98
    assert np.abs(found[:, lost]).mean() < np.abs(whole[:, lost]).mean() / 2


def test_graphs_link_the_nearest_and_the_most_correlated_regions():
    cohort = make_cohort(2)
    centroids, matrix = cohort.atlas.centroids, to_matrices(cohort.correlation[0], -np.inf)
    found = adjacencies(cohort.correlation, centroids, 3)
    apart = np.linalg.norm(centroids[:, None] - centroids, axis=2) + np.diag([np.inf] * 16)
    for graph, order in zip(found, (apart, -matrix), strict=True):
        expected = np.zeros((16, 16))
        for region in range(16):
            for other in np.argsort(order[region])[:3]:
                expected[region, other] = expected[other, region] = abs(matrix[region, other])
        np.testing.assert_allclose(graph[0], expected)


def test_an_uncovered_region_has_no_graph_edges():
    cohort = make_cohort(2)
    for graph in adjacencies(without_region(cohort, 4)[0], cohort.atlas.centroids, 3):
        assert np.isfinite(graph).all()
        assert not graph[:, 4].any()


def test_an_atlas_without_coordinates_has_an_empty_spatial_graph():
    spatial, functional = adjacencies(make_cohort(2).correlation, np.full((16, 3), np.nan), 3)
    assert not spatial.any()
    assert functional.any()


def test_each_region_keeps_its_own_best_edges():
    # Edges of four regions: 01 02 03 12 13 23.
    best = best_of_rows(torch.tensor([1.0, 6, 2, 3, 5, 4]), 2)
    assert best.tolist() == [[1, 2], [4, 3], [1, 5], [4, 5]]
