"""Time saving, loading, pickling and converting beside the peers, each on its own model.

A peer writes its native format, which for XGBoost is UBJSON. `unpickle-1row` and `unpickle-batch`
include a first prediction, of one row and of 1,000. Each figure is the best of many calls.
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
from benchmarks.measure import Measurement, Workload, seconds_of
from benchmarks.report import markdown, never_flattering, run
from benchmarks.synthetic import dense

PEERS = (OURS, LIGHTGBM, "xgboost", "bonsai", "hessboost")
MODELS = {
    "31leaves": {},
    "2000leaves": {"max_iter": 10, "max_leaf_nodes": 2000, "min_samples_leaf": 2},
}
BATCH_ROWS = 1000
ENOUGH_SECONDS = 0.1

data = cache(partial(dense, 30_000, 28, test_rows=BATCH_ROWS))


def file_calls(library: str, model: Any, folder: str) -> tuple[Callable, Callable]:
    """What saves the model, and what loads it."""
    path = str(Path(folder, f"{library}.ubj" if library == "xgboost" else library))
    if library == OURS:
        from gbdt_hist import load

        return partial(model.save, path), partial(load, path)
    if library == "bonsai":
        return partial(model.save, path), partial(type(model).from_file, path)
    booster = model.booster_ if library == LIGHTGBM else model.get_booster()
    return partial(booster.save_model, path), partial(type(booster), model_file=path)


def text_calls(library: str, model: Any) -> tuple[Callable, Callable]:
    """What writes LightGBM's text model, and what reads it."""
    if library == OURS:
        from gbdt_hist.export import from_lightgbm, to_lightgbm

        return partial(to_lightgbm, model), partial(from_lightgbm, to_lightgbm(model))
    text = model.booster_.model_to_string()
    return model.booster_.model_to_string, partial(type(model.booster_), model_str=text)


def calls(library: str, size: str, data: Dataset, folder: str) -> tuple[Any, dict[str, Callable]]:
    """The fitted model, and what to time."""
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
    workloads: Sequence[Workload], libraries: Sequence[str], repeats: int
) -> Iterator[tuple[str, str, Measurement]]:
    """One fit serves all of a model's workloads, so they share a process."""
    with TemporaryDirectory() as folder:
        prepared = cache(partial(calls, data=data(), folder=folder))
        for workload in workloads:
            action, _, size = workload.name.rpartition("-")
            for library in (name for name in workload.libraries if name in libraries):
                model, found = prepared(library, size)
                times: list[float] = []
                while len(times) < max(3, repeats) or sum(times) < ENOUGH_SECONDS:
                    times.append(seconds_of(found[action]))
                yield workload.name, library, Measurement(min(times), held_out_loss(model, data()))


def milliseconds(measured: Measurement) -> str:
    return "" if math.isnan(measured.seconds) else f"{measured.seconds * 1e3:.3f}"


ACTIONS = {
    **dict.fromkeys(["save", "load"], PEERS),
    **dict.fromkeys(["pickle", "unpickle", "unpickle-1row", "unpickle-batch"], PEERS),
    **dict.fromkeys(["to-lightgbm", "from-lightgbm"], (OURS, LIGHTGBM)),
}
WORKLOADS = [
    Workload(f"{action}-{size}", data, libraries=libraries, needs_accuracy=False)
    for size in MODELS
    for action, libraries in ACTIONS.items()
]

if __name__ == "__main__":
    chosen, results = run(__doc__, WORKLOADS, measure_here, PEERS)
    rows = [
        [
            workload.name,
            *(milliseconds(results.get(workload, name)) for name in PEERS),
            never_flattering(results.over_fastest(workload)),
        ]
        for workload in chosen
    ]
    print(markdown(["Milliseconds", *PEERS, "Speed over fastest peer"], rows))
