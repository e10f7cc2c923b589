"""However few the rows and however they are stored, they get the scores of a plain traversal."""

from itertools import product

import numpy as np
import pytest
from scipy import sparse

from gbdt_hist import HistGBRegressor
from tests.model.test_forest import awkward, unsorted
from tests.reference.walk import walk_forest


def misaligned(X):
    return np.frombuffer(b"x" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


STORES = {
    "plain": np.asarray,
    "fortran": np.asfortranarray,
    "backwards": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "strided": lambda X: X.repeat(2, 0).repeat(3, 1)[::2, ::3],
    "swapped": lambda X: X.astype(X.dtype.newbyteorder()),
    "misaligned": misaligned,
    "lists": np.ndarray.tolist,
    "csr": sparse.csr_matrix,
    "unsorted": unsorted,
}
SIZES = 1, 2, 3, 16, 17, 33, 200


def problem(dtype):
    rng = np.random.default_rng(0)
    X = rng.integers(60, size=(1500, 4)) % [60, 5, 60, 7]
    y = np.column_stack([np.sin(X).sum(axis=1), X[:, 0]])
    return (awkward(rng, X / 10) if np.dtype(dtype).kind == "f" else X).astype(dtype), y


@pytest.mark.parametrize("settings", [{}, {"max_leaf_nodes": 400}, {"min_samples_leaf": 1000}])
@pytest.mark.parametrize("dtype", ["float64", "float32", "int64", "uint8"])
def test_numbers(dtype, settings):
    X, y = problem(dtype)
    model = HistGBRegressor(max_iter=3, min_samples_leaf=1).set_params(**settings).fit(X, y)
    leaves, scores = walk_forest(model._model.forest, X[:200])
    for store in STORES.values():
        for n_rows in SIZES:
            np.testing.assert_array_equal(model.predict(store(X[:n_rows])), scores[:n_rows])
            np.testing.assert_array_equal(model.apply(store(X[:n_rows])), leaves[:n_rows])
    with pytest.raises(ValueError, match="0 sample"):
        model.predict(X[:0])


def fit_on_levels(scale, shift):
    """A model of two categorical columns, and rows with levels that it has and has not seen."""
    X, y = problem("int64")
    X = X * scale + shift
    model = HistGBRegressor(max_iter=3, categorical_features=[0, 1]).fit(X, y)
    return model, np.concatenate([X[:10], X[:10] + 1])


def few_copies(row):
    for name in "plain", "strided", "swapped", "misaligned", "unsorted":
        for n_rows in 1, 3:
            yield STORES[name](np.tile(row, (n_rows, 1)))


@pytest.mark.filterwarnings("ignore:.*levels that fit did not see")
@pytest.mark.parametrize(
    ("scale", "shift", "dtype"),
    [
        *product([1, 0.1], [0], ["float64", "float32", "int64"]),
        *product([3], [2**24], ["float64", "float32", "int64"]),
        (1, 2**53, "int64"),
    ],
)
def test_levels_are_found_in_a_few_rows_as_in_a_batch(scale, shift, dtype):
    model, X = fit_on_levels(scale, shift)
    X = X.astype(dtype)
    in_batch = model.predict(np.tile(X, (10, 1)))[: len(X)]
    assert len(np.unique(in_batch, axis=0)) > 5
    for row, expected in zip(X, in_batch, strict=True):
        for rows in few_copies(row):
            np.testing.assert_array_equal(model.predict(rows)[0], expected)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_float_that_could_be_several_levels_is_refused_in_a_few_rows_as_in_a_batch(dtype):
    model, _ = fit_on_levels(1, 2**53)
    row = np.full(4, 2**53 + 4, dtype)
    for rows in np.tile(row, (200, 1)), *few_copies(row):
        with pytest.raises(ValueError, match=r"column 0 of X.*could be any of several levels"):
            model.predict(rows)


def test_unsorted_rows_are_explained_validated_and_resumed_as_sorted_ones():
    X, y = problem("float64")
    X[np.random.default_rng(0).random(X.shape) < 0.9] = 0
    found = []
    for rows in sparse.csr_array(X), unsorted(X):
        model = HistGBRegressor(max_iter=2, warm_start=True).fit(rows, y)
        model.set_params(max_iter=4).fit(rows, y, X_val=rows, y_val=y)
        found.append([model.predict(X), model.validation_score_, model.shap_values(rows)])
    np.testing.assert_equal(*found)
