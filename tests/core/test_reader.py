import numpy as np
import pytest

from gbdt_hist._core.data.reader import Reader
from gbdt_hist._input.table import Table


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "i4", "u2", "i1"])
@pytest.mark.parametrize("width", [1, 7, 8, 9, 30])
def test_any_features_and_rows_in_any_layout(dtype, width):
    rng = np.random.default_rng(width)
    X = rng.uniform(0, 100, (600, width)).astype(dtype)
    for matrix in X, np.asfortranarray(X), X[::-2], X[:, ::-1], np.hstack([X, X])[:, 1 : width + 1]:
        # One feature comes from a column of its own, which is a view of the same memory.
        whole = Table(len(matrix), np.full(width, -1), matrix, {width // 2: matrix[:, 0]})
        expected = matrix.astype(float)
        expected[:, width // 2] = matrix[:, 0]
        for rows in np.arange(len(matrix)), np.arange(5, 280), rng.integers(300, size=43):
            for share in 0.3, 1:
                features = np.flatnonzero(rng.random(width) < share).astype(np.int32)
                for order in features, features[::-1].copy():
                    found = Reader(whole.take(rows), order).read()
                    np.testing.assert_array_equal(found.T, expected[rows][:, order])
