import io

import numpy as np
import pandas as pd

from bids_idgcn.derivatives.matrices import matrix_table


def test_cells_are_what_python_formats():
    matrix = np.random.default_rng(0).uniform(-1, 1, (60, 60)) ** 3
    matrix[np.abs(matrix) < 1e-4] = np.nan
    matrix[0, :8] = 1, -1, 0, 0.5, 0.99999999, -0.10000002, 0.01, 1.0000001
    matrix = np.triu(matrix) + np.triu(matrix, 1).T
    names = [f"région {number}" for number in range(60)]
    header, *rows = matrix_table(names, matrix).decode().splitlines()
    assert header.split("\t") == ["Node", *names]
    for name, row, values in zip(names, rows, matrix, strict=True):
        assert row.split("\t") == [name, *(f"{v:.7g}".replace("nan", "n/a") for v in values)]


def test_tiny_values_and_a_region_named_node_are_read_back():
    matrix = np.array([[1, -1.23456e-7], [-1.23456e-7, -1e-12]])
    table = pd.read_csv(io.BytesIO(matrix_table(["Node", "b"], matrix)), sep="\t", index_col=0)
    assert list(table.columns) == list(table.index) == ["Node", "b"]
    np.testing.assert_allclose(table, matrix, atol=1e-10)
