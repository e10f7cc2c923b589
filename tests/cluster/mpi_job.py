"""What each of three ranks runs: `python -m tests.cluster.mpi_job SCENARIO`."""

import copy
import os
import signal as signals
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from mpi4py import MPI

from gbdt_hist import HistGBClassifier, HistGBRegressor, mpi
from gbdt_hist._cluster import mpi_link
from tests.cluster.threads import assert_same_model
from tests.problems import problem, signal

WORLD = MPI.COMM_WORLD
X, Y = signal(12_000)
# Very uneven, and rank 1 has no rows.
OWN = [slice(0, 30), slice(0, 0), slice(30, None)][WORLD.rank]


def check(model, X, y, own=OWN, tree_learner="data", comm=None, **rest):
    alone = copy.copy(model).fit(X, y, **rest)
    rest = {name: values[own] for name, values in rest.items()}
    fitted = mpi.fit(model, X[own], y[own], comm=comm, tree_learner=tree_learner, **rest)
    assert fitted is model
    assert model.n_jobs is None
    assert_same_model(model, alone)


def models():
    for task in ("quantile", "classes", "ranking"):
        case = problem(task, 12_000)
        for mode in ("data", "feature", "voting"):
            model = case.model(max_iter=3)
            check(model, case.X, case.y, OWN, mode, sample_weight=np.abs(Y), **case.extra)
    frame = pd.DataFrame({"x": X[:, 0], "town": np.where(np.arange(12_000) < 25, "Oslo", "Bodø")})
    labels = np.where(np.arange(12_000) < 25, 7, Y > 0)
    check(HistGBClassifier(max_iter=3, random_state=0), frame, labels, X_val=frame, y_val=labels)
    # Every rank passes all rows.
    check(HistGBRegressor(max_iter=3, random_state=0), X, Y, slice(None), "feature")
    # Rank 0 holds views, and the others copies.
    table = np.column_stack([X, Y])
    views = table[:, :-1], table[:, -1]
    copies = WORLD.bcast(views)
    rows = copies if WORLD.rank else views
    check(HistGBRegressor(max_iter=3, random_state=0), *rows, slice(None), "feature")


def watching():
    model, groups = HistGBRegressor(max_iter=3, cv=3, scoring=["r2", "loss"]), np.arange(12_000) % 9
    alone = copy.copy(model).fit(X, Y, groups=groups, eval_sets={"new": (X, -Y)})
    mpi.fit(model, X[OWN], Y[OWN], groups=groups[OWN], eval_sets={"new": (X[OWN], -Y[OWN])})
    assert_same_model(model, alone)
    np.testing.assert_equal(model.history_, alone.history_)
    with pytest.raises(ValueError, match="eval_sets the same names"):
        mpi.fit(model, X[OWN], Y[OWN], eval_sets={str(WORLD.rank): (X, Y)})


def two_fits_at_once():
    comm = WORLD.Split(WORLD.rank == 1)
    own = slice(None) if comm.size == 1 else OWN
    check(HistGBRegressor(max_iter=3 + comm.size, random_state=0), X, Y, own, comm=comm)


def bad_input():
    y = np.where(np.arange(12_000) == 5, np.nan, Y)
    model = HistGBRegressor(max_iter=3, random_state=0)
    with pytest.raises(ValueError, match="y contains NaN"):
        mpi.fit(model, X[OWN], y[OWN])
    with pytest.raises(TypeError, match="qid"):
        mpi.fit(model, X[OWN], Y[OWN], **({"qid": Y} if WORLD.rank == 2 else {}))
    assert not hasattr(model, "n_iter_")


def fit_until_signal(number):
    def loss(y, raw):
        if WORLD.rank == 2 and np.ptp(raw) > 0:
            os.kill(os.getpid(), number)
        return raw - y, 1.0

    mpi.fit(HistGBRegressor(loss, max_iter=10**6), X[OWN], Y[OWN])


def interrupted():
    expected = KeyboardInterrupt if WORLD.rank == 2 else RuntimeError
    signals.signal(signals.SIGINT, signals.default_int_handler)
    with pytest.raises(expected):
        fit_until_signal(signals.SIGINT)


def stopped_by_one_rank():
    from tests.estimators.test_callbacks import Pruner  # It needs scikit-learn 1.9.

    model = HistGBRegressor()
    if WORLD.rank == 2:
        model.set_callbacks(Pruner())
    assert mpi.fit(model, X[OWN], Y[OWN]).n_iter_ == 3


def foreign_message():
    request = WORLD.isend(b"not of the fit", (WORLD.rank + 1) % 3)
    check(HistGBRegressor(max_iter=3, random_state=0), X, Y)
    assert WORLD.recv() == b"not of the fit"
    request.wait()


def messages_in_pieces():
    with mock.patch.object(mpi_link, "_PIECE_BYTES", 8), mpi_link.MpiLink() as link:
        for size in 0, 7, 8, 9, 16, 100:
            sent = np.arange(size, dtype=np.uint8) + link.rank
            source = (link.rank - 1) % 3
            assert link.shift(sent, 1) == bytes(range(source, source + size))


def cpu_quota():
    with (
        mock.patch.dict(os.environ, OMP_NUM_THREADS=""),
        mock.patch("os.sched_getaffinity", return_value=set(range(64))),
        mock.patch("gbdt_hist._estimators.threads._cpu_count", return_value=6),
        mock.patch.object(mpi, "take_part") as take_part,
    ):
        mpi.fit(HistGBRegressor(), X[OWN], Y[OWN])
    assert take_part.call_args.args[0].n_jobs == 2


def killed():
    fit_until_signal(signals.SIGKILL)


if __name__ == "__main__":
    for scenario in sys.argv[1:]:
        globals()[scenario]()
        if all(WORLD.allgather(True)) and WORLD.rank == 0:
            print(scenario, flush=True)
