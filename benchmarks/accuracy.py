"""Test loss and fit time with no tuning, beside the defaults of LightGBM, XGBoost and CatBoost.

The tasks named `eval-*` come first: the defaults were not chosen on them, as they were on the rest.
Every fit has one thread, and its time is CPU time.

CatBoost is slow, so its results are read from catboost.json. `--libraries catboost` measures it
again, and updates that file.
"""

import json
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.dataset import Dataset, held_out_loss
from benchmarks.libraries import LIGHTGBM, OURS, build_lightgbm, build_ours
from benchmarks.measure import Measurement, Workload
from benchmarks.real import EVALUATION_TASKS, TASKS, Task
from benchmarks.report import markdown, marked, never_flattering, run, target_table
from benchmarks.results import Figure, Results, Target, geometric_mean, within_tolerance

AUTO, XGBOOST, CATBOOST = "gbdt_hist-auto", "xgboost", "catboost"
LABELS = {
    OURS: "defaults",
    AUTO: "auto",
    LIGHTGBM: "LightGBM",
    XGBOOST: "XGBoost",
    CATBOOST: "CatBoost",
}
QUANTITIES = {"loss": "loss", "seconds": "time"}  # A field of Measurement, and its label.
CACHE = Path(__file__).with_name("catboost.json")
MAX_TRAINING_ROWS = 20_000
N_SPLITS = 3
# CatBoost takes too long on these.
MANY_CLASSES = ("rodent_species", "mnist_5k", "leaves")


def build_xgboost(data: Dataset, **keywords: Any) -> Any:
    from xgboost import XGBClassifier, XGBRegressor

    estimator = XGBRegressor if data.kind == "regression" else XGBClassifier
    return estimator(enable_categorical=True, **keywords)


def build_catboost(data: Dataset, n_jobs: int, random_state: int) -> Any:
    from catboost import CatBoostClassifier, CatBoostRegressor

    estimator = CatBoostRegressor if data.kind == "regression" else CatBoostClassifier
    return estimator(
        # The codes from `with_codes` are the only signed integers.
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
    """Categories as integer codes, since CatBoost refuses missing levels."""
    names = list(data.X.select_dtypes("category"))
    X, X_test = (
        rows.assign(**{name: rows[name].cat.codes for name in names})
        for rows in (data.X, data.X_test)
    )
    return replace(data, X=X, X_test=X_test)


def capped(task: Task, seed: int) -> Dataset:
    data = task.split(seed)
    return replace(data, X=data.X[:MAX_TRAINING_ROWS], y=data.y[:MAX_TRAINING_ROWS])


def splits_of(name: str, task: Task, with_catboost: bool) -> list[Workload]:
    libraries = [library for library in BUILDERS if library != CATBOOST or with_catboost]
    return [
        Workload(f"{name}-{seed}", partial(capped, task, seed), libraries=libraries)
        for seed in range(N_SPLITS)
    ]


# Each task's splits, by the task's name.
EVALUATION = {
    f"eval-{name}": splits_of(f"eval-{name}", task, with_catboost=False)
    for name, task in EVALUATION_TASKS.items()
}
TUNING = {name: splits_of(name, task, name not in MANY_CLASSES) for name, task in TASKS.items()}
FULL_SIZE = {
    f"full-{name}": [Workload(f"full-{name}", TASKS[name].split, libraries=[OURS, AUTO, LIGHTGBM])]
    for name in ("flights_delayed", "flights_arr_delay")
}
SPLITS = EVALUATION | TUNING | FULL_SIZE


def measure_here(
    workloads: Sequence[Workload], libraries: Sequence[str], repeats: int | None
) -> Iterator[tuple[str, str, Measurement]]:
    """Measure in this process: there are too many short fits to give each its own."""
    repeats = repeats or 1
    # Imports, those for frames included, are paid once in a process, so they are not timed.
    warm_up = TASKS["credit"].split()
    for library in set(libraries) - {CATBOOST}:
        BUILDERS[library](warm_up, n_jobs=1).fit(warm_up.X, warm_up.y)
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
            loss = float(held_out_loss(model, data))
            yield workload.name, library, Measurement(seconds, loss, repeats=repeats)


def sync_catboost_cache(results: Results) -> None:
    """Store CatBoost's new measurements, and add its stored ones to `results`."""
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


def ratio(results: Results, task: str, quantity: str, library: str, baseline: str) -> float:
    """The geometric mean over the task's splits. CatBoost is compared on the splits that it has."""
    return geometric_mean(
        [
            getattr(results.get(split, library), quantity)
            / getattr(results.get(split, baseline), quantity)
            for split in SPLITS[task]
            if CATBOOST not in (library, baseline)
            or not math.isnan(results.get(split, CATBOOST).loss)
        ]
    )


def is_accurate(results: Results, task: str, library: str) -> bool:
    return within_tolerance(ratio(results, task, "loss", library, LIGHTGBM), 1)


def target(
    quantity: str, library: str, baseline: str, bound: float, tasks: Iterable[str]
) -> Target:
    """A bound on the geometric mean over tasks. A time counts only under the loss rule."""
    figure = Figure(
        f"{QUANTITIES[quantity]} of {LABELS[library]} over {LABELS[baseline]}'s",
        lambda results, task: ratio(results, task.name, quantity, library, baseline),
        higher_is_better=False,
        counts=lambda results, task: quantity == "loss" or is_accurate(results, task.name, library),
    )
    return Target(figure, bound, [replace(SPLITS[task][0], name=task) for task in tasks])


def targets_over_lightgbm(tasks: Iterable[str]) -> list[Target]:
    return [
        target("loss", OURS, LIGHTGBM, 0.97, tasks),
        target("seconds", OURS, LIGHTGBM, 0.35, tasks),
        target("loss", AUTO, LIGHTGBM, 0.97, tasks),
        target("seconds", AUTO, LIGHTGBM, 1.25, tasks),
    ]


# The heading, tasks and targets of each part of the report.
SECTIONS = [
    ("Evaluation tasks", EVALUATION, targets_over_lightgbm(EVALUATION)),
    (
        "Tuning tasks",
        TUNING | FULL_SIZE,
        [
            *targets_over_lightgbm(TUNING),
            target(
                "loss", AUTO, CATBOOST, 0.99, [name for name in TUNING if name not in MANY_CLASSES]
            ),
        ],
    ),
]


def task_cell(results: Results, task: str, quantity: str, library: str) -> str:
    value = ratio(results, task, quantity, library, LIGHTGBM)
    text = f"{value:.0f}" if value >= 10 else never_flattering(value, higher_is_better=False)
    passes = is_accurate(results, task, library)
    if quantity == "loss":
        return marked(text, is_missed=library in (OURS, AUTO) and not passes, counts=True)
    return marked(text, is_missed=False, counts=passes)


def task_table(results: Results, tasks: Sequence[str]) -> str:
    """Loss and time over LightGBM's, for each library that runs on any of the tasks."""
    libraries = [
        library
        for library in BUILDERS
        if library != LIGHTGBM and any(library in SPLITS[task][0].libraries for task in tasks)
    ]
    columns = list(product(QUANTITIES, libraries))
    header = [
        f"{QUANTITIES[quantity].capitalize()}: defaults" if library == OURS else LABELS[library]
        for quantity, library in columns
    ]
    rows = [[f"`{task}`", *(task_cell(results, task, *each) for each in columns)] for task in tasks]
    return markdown(["Task", *header], rows)


def report(results: Results) -> str:
    parts = []
    for heading, tasks, targets in SECTIONS:
        measured = [task for task in tasks if task_cell(results, task, "loss", OURS)]
        if measured:
            parts += [
                f"## {heading}",
                target_table(targets, results),
                task_table(results, measured),
            ]
    return "\n\n".join(filter(None, parts))


def main() -> None:
    workloads = [split for splits in SPLITS.values() for split in splits]
    _, results = run(__doc__, workloads, measure_here, list(BUILDERS), on_request=[CATBOOST])
    sync_catboost_cache(results)
    print(report(results))


if __name__ == "__main__":
    main()
