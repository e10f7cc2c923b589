"""The trees of one round, grown side by side."""

import threading
import tracemalloc

import numpy as np
import pytest

from gbdt_hist import HistGBRegressor
from gbdt_hist._training import rounds
from tests.problems import signal


def test_threads_keep_no_copies_of_many_rows(monkeypatch):
    monkeypatch.setattr(rounds, "_MAX_OWN_ROWS", 199_999)
    X, y = signal(200_000)
    peaks = []
    for n_jobs in (1, 8):
        tracemalloc.start()
        model = HistGBRegressor(max_iter=2, n_jobs=n_jobs, early_stopping=False)
        model.fit(X[:, :2], np.tile(y[:, None], 8))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


@pytest.mark.parametrize("output", [0, 7])
def test_an_error_in_one_tree_is_the_error_of_the_fit(output):
    def loss(y, raw):
        gradient = raw - y
        if np.ptp(raw[:, output]) > 0:
            gradient[0, output] = np.nan
        return gradient, 1.0

    (X, y), threads = signal(2000), set(threading.enumerate())
    with pytest.raises(ValueError, match="not finite"):
        HistGBRegressor(loss=loss, n_jobs=4).fit(X, np.tile(y[:, None], 8))
    assert set(threading.enumerate()) <= threads
