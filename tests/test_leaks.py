"""Fits and predictions leave neither memory nor threads behind, even those that raise."""

import gc
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gbdt_hist import HistGBRegressor
from tests.problems import problem, signal

X, Y = signal(400)
FRAME = pd.DataFrame({"size": X[:, 0], "shop": [f"shop {row % 50}" for row in range(400)]})
SMALL = {"max_iter": 2, "n_jobs": 2}


def too_short_after_a_round(y, raw):
    return raw - y, 1.0 if np.ptp(raw - y) == np.ptp(y) else np.ones(3)


def use_in_every_way():
    for task in ("classes", "quantile", "ranking"):
        problem(task, 400).fit(**SMALL, early_stopping=True).shap_values(X[:5])
    HistGBRegressor(**SMALL, goss_a=0.2).fit(sparse.csr_array(X * (X > 1)), Y).predict(X)
    HistGBRegressor(**SMALL).fit(FRAME, Y).predict([{"size": 1.0, "shop": "shop 7"}])
    with pytest.raises(ValueError, match="arrays of y's shape"):
        HistGBRegressor(too_short_after_a_round, **SMALL).fit(X, Y)
    with pytest.raises(ZeroDivisionError):
        HistGBRegressor(scoring=lambda *_: 1 / 0, **SMALL).fit(X, Y, X_val=X, y_val=Y)


def bytes_held_after(n_times):
    for _ in range(n_times):
        use_in_every_way()
    gc.collect()
    return tracemalloc.get_traced_memory()[0]


def test_nothing_piles_up():
    threads = set(threading.enumerate())
    use_in_every_way()
    tracemalloc.start()  # It sees the kernels' memory too, which all comes from Python or NumPy.
    try:
        held = [bytes_held_after(3) for _ in range(4)]
    finally:
        tracemalloc.stop()
    # A cache may grow in some steps, but a leak grows in all. One array of rows is 3,200 bytes.
    assert min(np.diff(held)) < 3 * 3000, held
    assert set(threading.enumerate()) <= threads
