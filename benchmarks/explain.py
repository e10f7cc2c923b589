"""Time `shap_values` beside LightGBM's and hessboost's, each on its own model of the same size."""

from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.dataset import Dataset
from benchmarks.libraries import LIGHTGBM, OURS
from benchmarks.measure import Workload
from benchmarks.real import TASKS
from benchmarks.report import compare
from benchmarks.results import OVER_FASTEST, OVER_LIGHTGBM, on_each
from benchmarks.synthetic import dense

PEERS = (OURS, LIGHTGBM, "hessboost")


def explaining(rows: int, model: Any, data: Dataset) -> Callable[[], object]:
    model.fit(data.X, data.y)
    if hasattr(model, "booster_"):
        keywords = {"pred_contrib": True, "num_threads": model.n_jobs}
        return partial(model.booster_.predict, data.X_test[:rows], **keywords)
    if hasattr(model, "get_booster"):
        return partial(model.get_booster().predict, data.X_test[:rows], pred_contribs=True)
    return partial(model.shap_values, data.X_test[:rows])


def workload(name: str, data: Callable[[], Dataset], rows: int, **settings: Any) -> Workload:
    prepare = partial(explaining, rows)
    return Workload(name, data, settings, PEERS, prepare=prepare, drops_inaccurate_peers=False)


DENSE = partial(dense, 100_000, 28, test_rows=10_000)
BATCHES = [
    workload("10k-31leaves", DENSE, 10_000),
    workload("10k-255leaves", DENSE, 10_000, max_leaf_nodes=255),
    workload("10k-5classes", partial(dense, 50_000, 28, "multiclass", classes=5), 10_000),
    workload("10k-diamonds", TASKS["diamonds"].split, 10_000),
]
ONE_ROW = workload("1row-31leaves", DENSE, 1, n_jobs=1)

TARGETS = [*on_each(OVER_FASTEST, 2, BATCHES), *on_each(OVER_LIGHTGBM, 5, BATCHES)]

if __name__ == "__main__":
    compare(__doc__, [*BATCHES, ONE_ROW], TARGETS, is_fit=False)
