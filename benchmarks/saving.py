"""Time saving, loading, pickling and converting beside the peers, each on its own model.

A peer writes its native format, which for XGBoost is UBJSON. `unpickle-1row` and `unpickle-batch`
include a first prediction, of one row and of 1,000. Each figure is the best of 30 calls.
"""

import math
import pickle
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.dataset import Dataset, held_out_loss
from benchmarks.libraries import EQUAL_SETTINGS, LIBRARIES, LIGHTGBM, OURS
from benchmarks.measure import MAX_REPEATS, Measurement, Workload, seconds_of
from benchmarks.report import cell, markdown, run, tally
from benchmarks.results import OVER_FASTEST, OVER_LIGHTGBM, on_each
from benchmarks.synthetic import dense

PEERS = (OURS, LIGHTGBM, "xgboost", "bonsai", "hessboost")
MODELS = {
    "8leaves": {"max_iter": 10, "max_leaf_nodes": 8},
    "31leaves": {},
    "2000leaves": {"max_iter": 10, "max_leaf_nodes": 2000, "min_samples_leaf": 2},
}
BATCH_ROWS = 1000

data = cache(partial(dense, 30_000, 28, test_rows=BATCH_ROWS))


def file_calls(library: str, model: Any, folder: str) -> tuple[Callable, Callable]:
    """A call that saves the model, and one that loads it."""
    path = str(Path(folder, f"{library}.ubj" if library == "xgboost" else library))
    if library == OURS:
        from gbdt_hist import load

        return partial(model.save, path), partial(load, path)
    if library == "bonsai":
        return partial(model.save, path), partial(type(model).from_file, path)
    booster = model.booster_ if library == LIGHTGBM else model.get_booster()
    return partial(booster.save_model, path), partial(type(booster), model_file=path)


def text_calls(library: str, model: Any) -> tuple[Callable, Callable]:
    """A call that writes LightGBM's text model, and one that reads it."""
    if library == OURS:
        from gbdt_hist.export import from_lightgbm, to_lightgbm

        return partial(to_lightgbm, model), partial(from_lightgbm, to_lightgbm(model))
    text = model.booster_.model_to_string()
    return model.booster_.model_to_string, partial(type(model.booster_), model_str=text)


def calls(library: str, size: str, data: Dataset, folder: str) -> tuple[Any, dict[str, Callable]]:
    """The fitted model, and the calls to time by the action's name."""
    model = LIBRARIES[library].estimator(data, {**EQUAL_SETTINGS, **MODELS[size]})
    pickled = pickle.dumps(model.fit(data.X, data.y))
    found = dict(zip(("save", "load"), file_calls(library, model, folder), strict=True))
    found["save"]()
    if library in (OURS, LIGHTGBM):
        found["to-lightgbm"], found["from-lightgbm"] = text_calls(library, model)
    return model, found | {
        "pickle": partial(pickle.dumps, model),
        "unpickle": partial(pickle.loads, pickled),
        "unpickle-1row": lambda: pickle.loads(pickled).predict_proba(data.X_test[:1]),
        "unpickle-batch": lambda: pickle.loads(pickled).predict_proba(data.X_test),
    }


def measure_here(
    workloads: Sequence[Workload], libraries: Sequence[str], repeats: int | None
) -> Iterator[tuple[str, str, Measurement]]:
    """One fit serves all of a model's workloads, so they share a process."""
    repeats = repeats or MAX_REPEATS
    with TemporaryDirectory() as folder:
        prepared = cache(partial(calls, data=data(), folder=folder))
        for workload in workloads:
            action, _, size = workload.name.rpartition("-")
            for library in (name for name in workload.libraries if name in libraries):
                model, found = prepared(library, size)
                seconds = min(seconds_of(found[action]) for _ in range(repeats))
                loss = held_out_loss(model, data())
                yield workload.name, library, Measurement(seconds, loss, repeats=repeats)


def milliseconds(measured: Measurement) -> str:
    return "" if math.isnan(measured.seconds) else f"{measured.seconds * 1e3:.3f}"


ACTIONS = {
    **dict.fromkeys(["save", "load"], PEERS),
    **dict.fromkeys(["pickle", "unpickle", "unpickle-1row", "unpickle-batch"], PEERS),
    **dict.fromkeys(["to-lightgbm", "from-lightgbm"], (OURS, LIGHTGBM)),
}
WORKLOADS = [
    Workload(f"{action}-{size}", data, libraries=libraries, drops_inaccurate_peers=False)
    for size in MODELS
    for action, libraries in ACTIONS.items()
]
# Reading another library's format has no goal.
TARGETS = on_each(
    OVER_LIGHTGBM, 1, [each for each in WORKLOADS if "from-lightgbm" not in each.name]
)

if __name__ == "__main__":
    chosen, results = run(__doc__, WORKLOADS, measure_here, PEERS)
    rows = [
        [
            f"`{workload.name}`",
            *(milliseconds(results.get(workload, name)) for name in PEERS),
            cell(OVER_FASTEST, workload, TARGETS, results),
            cell(OVER_LIGHTGBM, workload, TARGETS, results),
        ]
        for workload in chosen
    ]
    header = ["Milliseconds", *PEERS, "Speed over fastest peer", "Speed over LightGBM"]
    print(markdown(header, rows), tally(TARGETS, results), sep="\n\n")
