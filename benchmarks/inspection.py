"""Time `gbdt_hist.shap.Explainer`, `nodes` and `importances` beside LightGBM's equivalents."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from benchmarks.dataset import Dataset
from benchmarks.libraries import LIGHTGBM, OURS
from benchmarks.measure import Workload
from benchmarks.real import TASKS
from benchmarks.report import compare
from benchmarks.results import OVER_LIGHTGBM, on_each
from benchmarks.synthetic import dense

Call = Callable[[], object]


def explanation(rows: int, model: Any, data: Dataset) -> Call:
    """The explainer is made outside the timing. LightGBM's takes far longer to make."""
    import shap

    from gbdt_hist.shap import Explainer

    explainer = shap.TreeExplainer if hasattr(model.fit(data.X, data.y), "booster_") else Explainer
    return partial(explainer(model), data.X_test[:rows])


def node_frame(model: Any, data: Dataset) -> Call:
    if hasattr(model.fit(data.X, data.y), "booster_"):
        return model.booster_.trees_to_dataframe
    return lambda: pd.DataFrame(model.nodes())


def gains(model: Any, data: Dataset) -> Call:
    if hasattr(model.fit(data.X, data.y), "booster_"):
        return partial(model.booster_.feature_importance, "gain")
    return partial(model.importances, "gain")


MODELS = {
    "10trees": (partial(dense, 1_000, 10, test_rows=1_000), {"max_iter": 10}, 1),
    "200leaves": (partial(dense, 30_000, 30, test_rows=1_000), {"max_leaf_nodes": 200}, 300),
    "diamonds": (TASKS["diamonds"].split, {}, 2_000),
}
WORKLOADS = [
    Workload(
        f"{what}-{name}",
        data,
        settings,
        (OURS, LIGHTGBM),
        prepare=prepare,
        drops_inaccurate_peers=False,
    )
    for name, (data, settings, rows) in MODELS.items()
    for what, prepare in [
        (f"explanation-{rows}", partial(explanation, rows)),
        ("nodes", node_frame),
        ("importances", gains),
    ]
]
TARGETS = on_each(OVER_LIGHTGBM, 1, WORKLOADS)

if __name__ == "__main__":
    compare(__doc__, WORKLOADS, TARGETS, is_fit=False)
