"""Time `predict_proba` beside the peers, each on its own model of the same size.

A small batch is timed over 200 calls on different rows, so that no library gains from a branch
predictor that has learnt them.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import polars as pl

from benchmarks.dataset import Dataset
from benchmarks.goals import BATCH_PREDICTION, for_each
from benchmarks.libraries import ENGINES, LIGHTGBM, OURS
from benchmarks.measure import Workload
from benchmarks.real import TASKS
from benchmarks.report import compare
from benchmarks.results import OVER_FASTEST, OVER_LIGHTGBM, Target, on_each
from benchmarks.synthetic import dense, hold_out, mixed, word_counts

TRAINING_ROWS = 20_000
ROWS = 100_000
TALL_ROWS = 700_000
CALLS = 200
# The quantized variants predict as the plain libraries do.
PEERS = (OURS, LIGHTGBM, "xgboost", "scikit-learn", "bonsai", "hessboost", *ENGINES)
# For shapes on which the others take long to fit or to compile, or cannot read the input.
FEW_PEERS = (OURS, LIGHTGBM, "xgboost", "bonsai", "hessboost")


def predicting(
    rows: int, model: Any, data: Dataset, as_mappings: bool = False, as_lists: bool = False
) -> Callable[[], object]:
    model.fit(data.X, data.y)
    predict = getattr(model, "predict_native", model.predict_proba)
    if hasattr(model, "booster_") and not hasattr(data.X, "columns"):
        predict = partial(model.booster_.predict, num_threads=model.n_jobs)
    stop = min(rows * CALLS, data.X_test.shape[0])
    batches = [data.X_test[start : start + rows] for start in range(0, stop, rows)]
    if as_mappings and hasattr(model, "save"):
        batches = [batch.to_dict("records") for batch in batches]
    if as_lists:
        batches = [batch.tolist() for batch in batches]
    predict(batches[0])  # Several libraries prepare their model on the first call.
    return lambda: [predict(batch) for batch in batches]


def flights() -> Dataset:
    data = TASKS["flights_delayed"].split()
    train, test = slice(TRAINING_ROWS), slice(-ROWS, None)
    return Dataset(data.kind, data.X[train], data.y[train], data.X[test], data.y[test])


def tall_with_missing() -> Dataset:
    data = mixed(TRAINING_ROWS + TALL_ROWS, 22)
    return hold_out(data.kind, data.X, data.y, TRAINING_ROWS)


def in_frames(make_frame: Callable[[pd.DataFrame], Any], arrays: Callable[[], Dataset]) -> Dataset:
    data = arrays()
    X, X_test = (make_frame(pd.DataFrame(rows).add_prefix("x")) for rows in (data.X, data.X_test))
    return replace(data, X=X, X_test=X_test)


def workload(
    name: str,
    data: Callable[[], Dataset],
    rows: int = ROWS,
    libraries: Any = PEERS,
    **settings: Any,
) -> Workload:
    form = {name: settings.pop(name, False) for name in ("as_mappings", "as_lists")}
    prepare = partial(predicting, rows, **form)
    calls = 1 if rows >= ROWS else CALLS
    return Workload(
        name, data, settings, libraries, prepare=prepare, calls=calls, drops_inaccurate_peers=False
    )


DENSE = partial(dense, TRAINING_ROWS, 28, test_rows=ROWS)
FRAMES = {"pandas": pd.DataFrame, "polars": pl.from_pandas}
BATCHES = [
    workload("100kx28", DENSE),
    workload("100kx28-255leaves", DENSE, max_leaf_nodes=255),
    workload("100kx28-1000trees", DENSE, max_iter=1000),
    workload("100kx28-5classes", partial(DENSE, "multiclass", classes=5)),
    workload("100k-flights", flights),
    workload("20kx1000", partial(dense, 5_000, 1_000, test_rows=20_000)),
    workload("50kx50k-words", partial(word_counts, 5_000, 50_000)),
    workload(
        "100kx28-2000leaves",
        partial(dense, 60_000, 28, test_rows=ROWS),
        ROWS,
        FEW_PEERS,
        max_iter=20,
        max_leaf_nodes=2000,
        min_samples_leaf=5,
    ),
    workload(
        "10kx20-100classes",
        partial(dense, 3_000, 20, "multiclass", 100, 10_000),
        ROWS,
        FEW_PEERS,
        max_iter=5,
    ),
    workload("700kx22-missing", tall_with_missing, TALL_ROWS),
    *(
        workload(f"{name}-{library}", partial(in_frames, make, data), TALL_ROWS, FEW_PEERS)
        for name, data in (("100kx28", DENSE), ("700kx22-missing", tall_with_missing))
        for library, make in FRAMES.items()
    ),
    workload("10kx28-lists", partial(DENSE, test_rows=10_000), ROWS, FEW_PEERS, as_lists=True),
    workload("10rows", DENSE, 10, n_jobs=1),
    workload("100rows", DENSE, 100, n_jobs=1),
    workload("1000rows", partial(DENSE, test_rows=1000 * CALLS), 1000),
]
LINEAR = workload("100kx28-linear", DENSE, ROWS, (OURS, LIGHTGBM), linear_leaves=True)
ONE_SPARSE_ROW = workload("1row-sparse", partial(word_counts, 3_000, 5_000), 1, FEW_PEERS, n_jobs=1)
ONE_ROW = workload("1row", DENSE, 1, n_jobs=1)
ONE_MAPPING = workload("1row-mapping", flights, 1, (OURS, LIGHTGBM), n_jobs=1, as_mappings=True)
ONE_FRAME = workload("1row-frame", flights, 1, (OURS, LIGHTGBM), n_jobs=1)

TARGETS = [
    *for_each(BATCH_PREDICTION, BATCHES),
    Target(OVER_LIGHTGBM, BATCH_PREDICTION[OVER_LIGHTGBM], [LINEAR]),
    *on_each(OVER_FASTEST, 2, [ONE_SPARSE_ROW, ONE_ROW]),
    Target(OVER_LIGHTGBM, 2, [ONE_ROW]),
    Target(OVER_LIGHTGBM, 10, [ONE_MAPPING]),
    Target(OVER_LIGHTGBM, 5, [ONE_FRAME]),
]

if __name__ == "__main__":
    single_rows = ONE_SPARSE_ROW, ONE_ROW, ONE_MAPPING, ONE_FRAME
    compare(__doc__, [*BATCHES, LINEAR, *single_rows], TARGETS, is_fit=False)
