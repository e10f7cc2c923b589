"""Equal rows have one digest, however they are held."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from gbdt_hist._cluster.digest import digest
from gbdt_hist._estimators.arguments import Given

DATA = np.random.default_rng(0).integers(0, 3, (50, 5)).astype(float)
DATA[3, 1] = np.nan
X, Y = DATA[:, :4], DATA[:, 4]


def with_stored_zeros(X):
    return sparse.coo_array((X.ravel(), np.indices(X.shape).reshape(2, -1)))


@pytest.mark.parametrize(
    "store",
    [
        np.ascontiguousarray,
        np.asfortranarray,
        np.float32,
        np.ndarray.tolist,
        pd.DataFrame,
        pl.DataFrame,
        sparse.csr_array,
        sparse.csc_matrix,
        with_stored_zeros,
    ],
)
def test_only_values_count(store):
    expected = digest(Given(X, Y))
    assert digest(Given(store(X), pd.Series(Y.astype(int), index=range(50, 100)))) == expected
    changed = X.copy()
    changed[-1, -1] += 1
    for other in (
        Given(store(changed), Y),
        Given(store(X[::-1]), Y),
        Given(store(X), Y[::-1]),
        Given(store(X), Y, Y),
    ):
        assert digest(other) != expected


def test_text_and_long_integers():
    frame = pd.DataFrame({"town": ["Oslo", None, "Bodø"], "id": 2**60 + np.arange(3)})
    y = np.array(["a", "b", "a"])
    expected = digest(Given(frame, y))
    categories = frame.astype({"town": pd.CategoricalDtype(["Oslo", "Rome", "Bodø"])})
    for same in (pickle.loads(pickle.dumps(frame)), categories):
        assert digest(Given(same, y.astype(object))) == expected
    for other in (frame.assign(id=2**60), frame.assign(town="Oslo")):
        assert digest(Given(other, y)) != expected
