"""Ctrl-C, forks, threads and memory around a fit."""

import gc
import multiprocessing
import pickle
import signal as signals
import subprocess
import sys
import sysconfig
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from gbdt_hist._estimators import fitting
from tests.problems import problem


@pytest.mark.parametrize("task", ["binary", "absolute_error", "ranking"])
@pytest.mark.parametrize("verbose", [0, 1])
def test_interrupt_leaves_no_thread_and_no_model(task, verbose):
    data, threads = problem(task, 30_000), set(threading.enumerate())
    model = data.model(max_iter=10**7, early_stopping=False, n_jobs=3, verbose=verbose)
    timer = threading.Timer(0.1, signals.raise_signal, [signals.SIGINT])
    # A test run in the background inherits a SIGINT that is ignored.
    handler = signals.signal(signals.SIGINT, signals.default_int_handler)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(data.X, data.y, **data.extra)
    timer.join()
    signals.signal(signals.SIGINT, handler)
    assert set(threading.enumerate()) <= threads
    assert not hasattr(model, "n_iter_")


def threaded_predictions(_=None):
    data = problem("huber", 20_000)
    return data.fit(n_jobs=2, max_iter=5).predict(data.X)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
@pytest.mark.filterwarnings("ignore:.*fork:")
def test_child_forked_after_a_threaded_fit():
    expected = threaded_predictions()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(threaded_predictions).get(60), expected)


def test_fits_in_many_threads():
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(threaded_predictions, range(4)))
    assert_array_equal(found, np.tile(threaded_predictions(), (4, 1)))


@pytest.mark.parametrize("scoring", ["loss", "r2"])
def test_training_data_is_freed_without_a_collection(scoring, monkeypatch):
    boosters = weakref.WeakSet()

    class Watched(fitting.Booster):
        def add_round(self):
            boosters.add(self)
            super().add_round()

    monkeypatch.setattr(fitting, "Booster", Watched)
    gc.disable()
    try:
        model = problem("huber").fit(early_stopping=True, scoring=scoring)
        assert model.n_iter_ > 0 == len(boosters)
    finally:
        gc.enable()


def test_threads_share_a_model_from_its_first_prediction():
    """The layouts for the kernels are made on first use, which is a race where there is no GIL."""
    data, barrier = problem("squared_error"), threading.Barrier(4)
    fitted = data.fit(max_iter=5)
    inputs = [data.X[:1], data.X[:20], data.X, sparse.csr_array(np.nan_to_num(data.X))]

    def use(model):
        barrier.wait()
        return [*map(model.predict, inputs * 3), model.shap_values(data.X[:5])]

    expected = [*map(fitted.predict, inputs * 3), fitted.shap_values(data.X[:5])]
    with ThreadPoolExecutor(4) as pool:
        for _ in range(20):
            for found in pool.map(use, [pickle.loads(pickle.dumps(fitted))] * 4):
                np.testing.assert_equal(found, expected)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this build has a GIL")
def test_the_gil_stays_off():
    script = "import sys, gbdt_hist; sys.exit(sys._is_gil_enabled())"
    subprocess.run([sys.executable, "-c", script], check=True)
