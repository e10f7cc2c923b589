"""A sparse matrix that changes during a call gives a result or an error, and never a crash."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from gbdt_hist import HistGBRegressor
from gbdt_hist._core.common.threads import Team
from gbdt_hist._core.data.reader import Reader
from gbdt_hist._core.data.sparse_binning import by_feature
from gbdt_hist._input.table import Table

X = sparse.random_array((4000, 60), density=0.1, format="csr", random_state=0)
Y = X[:, :9].sum(axis=1)


def shrink(matrix):
    matrix.data[100:] = 0
    matrix.eliminate_zeros()


CHANGES = [
    lambda matrix: matrix.indices.fill(2**30),
    lambda matrix: matrix.indices.fill(-(2**30)),
    lambda matrix: matrix.indices.fill(3),
    lambda matrix: matrix.indptr[1::2].fill(2**30),
    lambda matrix: matrix.indptr[1::2].fill(-(2**30)),
    lambda matrix: matrix.data.fill(np.nan),
    lambda matrix: matrix.resize(5, 5),
    shrink,
]


def change_at_call(change, number, method):
    """Make the change just before that call of a Python function. Return whether there was one."""
    matrix, n_calls = X.copy(), 0

    def count(frame, event, _):
        nonlocal n_calls
        # SciPy's own loops, which open the matrix, take it on trust.
        is_ours = "/gbdt_hist/" in frame.f_code.co_filename
        if event == "call" and is_ours and Path(frame.f_code.co_filename).name != "source.py":
            n_calls += 1
            if n_calls == number:
                change(matrix)

    sys.setprofile(count)
    with suppress(ValueError):
        method(matrix)
    sys.setprofile(None)
    return n_calls >= number


def change_at_many_points(stride=151):
    fitted = HistGBRegressor(max_iter=5, n_jobs=1).fit(X, Y)
    model = HistGBRegressor(max_iter=2, max_leaf_nodes=4, early_stopping=True, n_jobs=1)
    methods = {fitted.predict: 2, lambda matrix: model.fit(matrix, Y): stride}
    for first, change in enumerate(CHANGES):
        for method, step in methods.items():
            number = 1 + 19 * first % step
            while change_at_call(change, number, method):
                number += step


def test_the_process_survives():
    code = f"import {__name__} as test; test.change_at_many_points()"
    root = Path(__file__).parents[2]
    job = subprocess.run([sys.executable, "-c", code], cwd=root, capture_output=True, text=True)
    assert job.returncode == 0, job.stderr


@pytest.mark.parametrize(("before", "after"), [(0, 1), (1, 0)])
def test_values_that_change_between_counting_and_filing_are_noticed(monkeypatch, before, after):
    matrix, cumsum = X.copy(), np.cumsum
    matrix.data[100:] = before
    reader = Reader(Table(4000, np.full(60, -1), matrix), np.arange(60, dtype=np.int32))

    def change_and_sum(*arguments, **keywords):
        matrix.data[100:] = after
        return cumsum(*arguments, **keywords)

    monkeypatch.setattr(np, "cumsum", change_and_sum)  # It is called between the two passes.
    with Team(1) as team, pytest.raises(ValueError, match="X was changed"):
        by_feature(reader, True, team)
