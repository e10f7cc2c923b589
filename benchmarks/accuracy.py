"""Test loss and fit time with no tuning, beside the defaults of LightGBM, XGBoost and CatBoost.

Every fit has one thread, and its time is CPU time. CatBoost is slow, so its results are read from
catboost.json. `--libraries catboost` measures it again, and updates that file.
"""

import json
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import synthetic
from benchmarks.dataset import Dataset, held_out_loss
from benchmarks.libraries import LIGHTGBM, OURS, build_lightgbm, build_ours
from benchmarks.measure import Measurement, Workload
from benchmarks.real import TASKS
from benchmarks.report import markdown, never_flattering, run, target_table
from benchmarks.results import Figure, Results, Target

AUTO, XGBOOST, CATBOOST = "gbdt_hist-auto", "xgboost", "catboost"
CACHE = Path(__file__).with_name("catboost.json")
MAX_TRAINING_ROWS = 20_000
MANY_CLASSES = ("rodent_species", "mnist_5k", "leaves")


def build_xgboost(data: Dataset, **keywords: Any) -> Any:
    from xgboost import XGBClassifier, XGBRegressor

    estimator = XGBRegressor if data.kind == "regression" else XGBClassifier
    return estimator(enable_categorical=True, **keywords)


def build_catboost(data: Dataset, n_jobs: int, random_state: int) -> Any:
    from catboost import CatBoostClassifier, CatBoostRegressor

    estimator = CatBoostRegressor if data.kind == "regression" else CatBoostClassifier
    return estimator(
        cat_features=list(data.X.select_dtypes(np.signedinteger)),
        thread_count=n_jobs,
        random_seed=random_state,
        verbose=0,
        allow_writing_files=False,
    )


BUILDERS = {
    OURS: build_ours,
    AUTO: partial(build_ours, max_iter="auto"),
    LIGHTGBM: build_lightgbm,
    XGBOOST: build_xgboost,
    CATBOOST: build_catboost,
}


def with_codes(data: Dataset) -> Dataset:
    """CatBoost takes no missing level. These are then the only columns of signed integers."""
    names = list(data.X.select_dtypes("category"))
    X, X_test = (
        rows.assign(**{name: rows[name].cat.codes for name in names})
        for rows in (data.X, data.X_test)
    )
    return replace(data, X=X, X_test=X_test)


def capped(task: str, seed: int) -> Dataset:
    data = TASKS[task].split(seed)
    return replace(data, X=data.X[:MAX_TRAINING_ROWS], y=data.y[:MAX_TRAINING_ROWS])


def splits_of(task: str) -> list[Workload]:
    libraries = [name for name in BUILDERS if name != CATBOOST or task not in MANY_CLASSES]
    return [
        Workload(f"{task}-{seed}", partial(capped, task, seed), libraries=libraries)
        for seed in range(3)
    ]


SPLITS = {task: splits_of(task) for task in TASKS}
FULL_SIZE = {
    f"full-{task}": [Workload(f"full-{task}", TASKS[task].split, libraries=[OURS, AUTO, LIGHTGBM])]
    for task in ("flights_delayed", "flights_arr_delay")
}


def measure_here(
    workloads: Sequence[Workload], libraries: Sequence[str], repeats: int
) -> Iterator[tuple[str, str, Measurement]]:
    """There are too many short fits to give each its own process."""
    tiny = synthetic.dense(100, 5, "regression", test_rows=0)
    for library in set(libraries) - {CATBOOST}:
        BUILDERS[library](tiny, n_jobs=1).fit(tiny.X, tiny.y)
    for workload in workloads:
        chosen = [name for name in workload.libraries if name in libraries]
        given = workload.data() if chosen else None
        for library in chosen:
            data = with_codes(given) if library == CATBOOST else given
            seconds = math.inf
            for _ in range(repeats):
                model = BUILDERS[library](data, n_jobs=1, random_state=0)
                start = time.process_time()
                model.fit(data.X, data.y)
                seconds = min(seconds, time.process_time() - start)
            yield workload.name, library, Measurement(seconds, float(held_out_loss(model, data)))


def share_with_cache(results: Results) -> None:
    """Store what was measured of CatBoost, and fill in the rest."""
    cache = json.loads(CACHE.read_text())
    stored = cache["seconds_and_loss"]
    measured = {
        name: [found[CATBOOST].seconds, found[CATBOOST].loss]
        for name, found in results.measurements.items()
        if CATBOOST in found
    }
    if measured:
        cpu = Path("/proc/cpuinfo").read_text().partition("model name")[2].splitlines()[0]
        cache |= {"version": version("catboost"), "hardware": cpu.strip("\t: ")}
        stored |= measured
        CACHE.write_text(json.dumps(cache, indent=1) + "\n")
    for name, figures in stored.items():
        results.add(name, CATBOOST, Measurement(*figures))


def ratio(results: Results, splits: Sequence[Workload], what: str, of: str, over: str) -> float:
    """The geometric mean over the splits that `over` has, if any."""
    ratios = [
        getattr(results.get(split, of), what) / getattr(results.get(split, over), what)
        for split in splits
        if CATBOOST not in (of, over) or not math.isnan(results.get(split, CATBOOST).loss)
    ]
    return float(np.prod(ratios) ** (1 / len(ratios))) if ratios else math.nan


def target(what: str, of: str, over: str, bound: float, tasks: Sequence[str]) -> Target:
    """Every task counts the same."""

    def compute(results: Results, task: Workload) -> float:
        return ratio(results, (SPLITS | FULL_SIZE)[task.name], what, of, over)

    figure = Figure(f"{what} of {of} over {over}'s", compute, higher_is_better=False)
    return Target(figure, bound, [Workload(task, partial(capped, task, 0)) for task in tasks])


TARGETS = [
    target("loss", OURS, LIGHTGBM, 0.97, list(SPLITS)),
    target("seconds", OURS, LIGHTGBM, 0.35, list(SPLITS)),
    target("loss", AUTO, CATBOOST, 0.99, [task for task in SPLITS if task not in MANY_CLASSES]),
    target("seconds", AUTO, LIGHTGBM, 1.25, list(SPLITS)),
    *(
        target("loss", ours, LIGHTGBM, 1.02, [task])
        for ours in (OURS, AUTO)
        for task in SPLITS | FULL_SIZE
    ),
]


def task_table(results: Results) -> str:
    """Loss and time over LightGBM's."""
    others = [name for name in BUILDERS if name != LIGHTGBM]
    columns = [(what, name) for what in ("loss", "seconds") for name in others]
    rows = [
        [task]
        + [never_flattering(ratio(results, splits, *each, LIGHTGBM), False) for each in columns]
        for task, splits in (SPLITS | FULL_SIZE).items()
    ]
    header = ["Over LightGBM's", *(f"{what}, {name}" for what, name in columns)]
    return markdown(header, [row for row in rows if any(row[1:3])])


def main() -> None:
    workloads = [split for splits in (SPLITS | FULL_SIZE).values() for split in splits]
    _, results = run(__doc__, workloads, measure_here, list(BUILDERS), on_request=[CATBOOST])
    share_with_cache(results)
    print(task_table(results), target_table(TARGETS, results), sep="\n\n")


if __name__ == "__main__":
    main()
