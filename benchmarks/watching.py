"""Time fits that score validation rows after each round, by the loss and by named scores."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.dataset import Dataset, held_out_loss
from benchmarks.libraries import LIGHTGBM, OURS
from benchmarks.measure import Workload
from benchmarks.report import compare
from benchmarks.results import OVER_LIGHTGBM, Target, on_each, speed_over
from benchmarks.synthetic import dense

# LightGBM's metric for each score, or its nearest one.
METRICS = {
    "loss": None,
    "roc_auc": "auc",
    "average_precision": "average_precision",
    "f1": "binary_error",
    "roc_auc_ovr": "auc_mu",
    "accuracy": "multi_error",
    "r2": "l2",
    "neg_mean_absolute_error": "l1",
}
# A fit that stops on a named score may take this many times as long as one that stops on the loss.
MAX_TIME_RATIO = 1.2


def watching(
    scoring: str, n_sets: int, container: Callable, model: Any, data: Dataset
) -> Callable[[], object]:
    """Early stopping is on, with so much patience that all rounds run."""
    X, X_val, y_val = container(data.X), container(data.X_test), data.y_test
    others = {f"set {i}": (container(data.X_test.copy()), y_val) for i in range(1, n_sets)}
    if hasattr(model, "scoring"):
        model.set_params(scoring=scoring, early_stopping=True, n_iter_no_change=model.max_iter)
        return partial(model.fit, X, data.y, X_val=X_val, y_val=y_val, eval_sets=others)
    model.set_params(metric=METRICS[scoring], early_stopping_round=model.n_estimators)
    return partial(model.fit, X, data.y, eval_set=[(X_val, y_val), *others.values()])


def loss_in(container: Callable, model: Any, data: Dataset) -> float:
    return held_out_loss(model, replace(data, X_test=container(data.X_test)))


def workload(
    name: str, data: Callable, scoring: str, n_sets: int = 1, container: Callable = np.asarray
) -> Workload:
    return Workload(
        f"{name}-{scoring}" + (f"-{n_sets}sets" if n_sets > 1 else ""),
        data,
        libraries=(OURS, LIGHTGBM),
        metric=partial(loss_in, container),
        prepare=partial(watching, scoring, n_sets, container),
    )


SMALL = partial(dense, 4000, 18, test_rows=1000)
TALL = partial(dense, 150_000, 30, test_rows=30_000)
CLASSES = partial(dense, 30_000, 22, "multiclass", 5, test_rows=6000)
AMOUNTS = partial(dense, 80_000, 24, "regression", test_rows=16_000)

# The first workload of each comparison is its baseline.
COMPARISONS = [
    [workload("4kx18", SMALL, scoring) for scoring in ("loss", "roc_auc", "f1")],
    [workload("150kx30", TALL, scoring) for scoring in ("loss", "roc_auc", "average_precision")],
    [
        workload("30kx22-pandas", CLASSES, scoring, container=pd.DataFrame)
        for scoring in ("loss", "roc_auc_ovr", "accuracy")
    ],
    [
        workload("80kx24-polars", AMOUNTS, scoring, container=pl.DataFrame)
        for scoring in ("loss", "r2", "neg_mean_absolute_error")
    ],
]
WORKLOADS = [
    *(each for comparison in COMPARISONS for each in comparison),
    workload("4kx18", SMALL, "roc_auc", n_sets=3),
    workload("150kx30", TALL, "roc_auc", n_sets=3),
]
TARGETS = on_each(OVER_LIGHTGBM, 1, WORKLOADS) + [
    Target(speed_over(baseline), 1 / MAX_TIME_RATIO, [each])
    for baseline, *others in COMPARISONS
    for each in others
]

if __name__ == "__main__":
    compare(__doc__, WORKLOADS, TARGETS)
