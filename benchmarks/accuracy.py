"""Test loss and fit time with no tuning, beside the defaults of LightGBM, XGBoost and CatBoost.

The tasks named `eval-*` and `fresh-*` come first: nothing was chosen on them, unlike the rest.
Every fit has one thread, and its time is CPU time.

CatBoost and the tuned LightGBM are slow, so their results are read from catboost.json and
lightgbm-tuned.json. `--libraries catboost` or `--libraries lightgbm-tuned` measures one again, and
updates its file.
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
from benchmarks.real import BLEND_TASKS, EVALUATION_TASKS, FRESH_TASKS, TASKS, Task
from benchmarks.report import markdown, marked, never_flattering, run, target_table
from benchmarks.results import Figure, Results, Target, geometric_mean, within_tolerance
from benchmarks.tuned import TunedLightGBM

AUTO, XGBOOST, CATBOOST = "gbdt_hist-auto", "xgboost", "catboost"
FAST, BEST, TUNED = "gbdt_hist-fast", "gbdt_hist-best", "lightgbm-tuned"
LABELS = {
    OURS: "defaults",
    AUTO: "auto",
    LIGHTGBM: "LightGBM",
    XGBOOST: "XGBoost",
    CATBOOST: "CatBoost",
    FAST: "fast",
    BEST: "best",
    TUNED: "tuned LightGBM",
}
QUANTITIES = {"loss": "loss", "seconds": "time"}  # A field of Measurement, and its label.
# The libraries whose results are kept in a file, and the package of each.
STORED = {CATBOOST: "catboost", TUNED: "lightgbm"}
MAX_TRAINING_ROWS = 20_000
N_SPLITS = 3
# CatBoost takes too long on these.
MANY_CLASSES = ("rodent_species", "mnist_5k", "leaves")
# Tuning LightGBM on three splits of these would take too long.
ONE_SPLIT = ("storms", "hotel_rates", "vote_2016", "third_child", "births")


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


def build_blend(data: Dataset, **keywords: Any) -> Any:
    from gbdt_hist import AutoHistGBClassifier, AutoHistGBRegressor

    estimator = AutoHistGBRegressor if data.kind == "regression" else AutoHistGBClassifier
    return estimator(**keywords)


BUILDERS = {
    OURS: build_ours,
    AUTO: partial(build_ours, max_iter="auto"),
    LIGHTGBM: build_lightgbm,
    XGBOOST: build_xgboost,
    CATBOOST: build_catboost,
    FAST: partial(build_blend, effort="fast"),
    BEST: partial(build_blend, effort="best"),
    TUNED: TunedLightGBM,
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


def splits_of(name: str, task: Task, libraries: Sequence[str]) -> list[Workload]:
    return [
        Workload(f"{name}-{seed}", partial(capped, task, seed), libraries=libraries)
        for seed in range(N_SPLITS)
    ]


def full_size(name: str, task: Task, libraries: Sequence[str]) -> list[Workload]:
    return [Workload(f"{name}-0", task.split, libraries=libraries)]


EVERYWHERE = OURS, AUTO, LIGHTGBM, FAST, BEST
# Each task's splits, by the task's name.
EVALUATION = {
    f"eval-{name}": splits_of(f"eval-{name}", task, [*EVERYWHERE, XGBOOST, TUNED])
    for name, task in EVALUATION_TASKS.items()
}
FRESH = {
    f"fresh-{name}": (full_size if name in ONE_SPLIT else splits_of)(
        f"fresh-{name}", task, [*EVERYWHERE, TUNED]
    )
    for name, task in FRESH_TASKS.items()
}
TUNING = {
    name: splits_of(name, task, [*EVERYWHERE, XGBOOST] + [CATBOOST] * (name not in MANY_CLASSES))
    for name, task in TASKS.items()
}
FULL_SIZE = {
    f"full-{name}": full_size(f"full-{name}", TASKS[name], EVERYWHERE)
    for name in ("flights_delayed", "flights_arr_delay")
}
BLEND_TUNING = {name: splits_of(name, task, EVERYWHERE) for name, task in BLEND_TASKS.items()}
SPLITS = EVALUATION | FRESH | TUNING | FULL_SIZE | BLEND_TUNING


def measure_here(
    workloads: Sequence[Workload], libraries: Sequence[str], repeats: int | None
) -> Iterator[tuple[str, str, Measurement]]:
    """Measure in this process: there are too many short fits to give each its own."""
    repeats = repeats or 1
    # Imports, those for frames included, are paid once in a process, so they are not timed.
    warm_up = TASKS["credit"].split()
    for library in set(libraries) - set(STORED):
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


def sync_stored(results: Results, library: str) -> None:
    """Store the library's new measurements, and add its stored ones to `results`."""
    path = Path(__file__).with_name(f"{library}.json")
    cache = json.loads(path.read_text())
    stored = cache["seconds_and_loss"]
    measured = {
        name: [round(found[library].seconds, 2), found[library].loss]
        for name, found in results.measurements.items()
        if library in found
    }
    if measured:
        cpu = Path("/proc/cpuinfo").read_text().partition("model name")[2].splitlines()[0]
        cache |= {"version": version(STORED[library]), "hardware": cpu.strip("\t: ")}
        stored |= measured
        path.write_text(json.dumps(cache, indent=1) + "\n")
    for name, figures in stored.items():
        results.add(name, library, Measurement(*figures))


def ratio(results: Results, task: str, quantity: str, library: str, baseline: str) -> float:
    """The geometric mean over those of the task's splits on which both have run."""
    ratios = [
        getattr(results.get(split, library), quantity)
        / getattr(results.get(split, baseline), quantity)
        for split in SPLITS[task]
    ]
    return geometric_mean([each for each in ratios if not math.isnan(each)])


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


def blend_targets(tasks: Iterable[str]) -> list[Target]:
    return [
        each
        for library, bounds in {FAST: (0.985, 0.99, 2), BEST: (0.977, 0.983, 10)}.items()
        for each in (
            target("loss", library, AUTO, bounds[0], tasks),
            target("loss", library, TUNED, bounds[1], tasks),
            target("seconds", library, LIGHTGBM, bounds[2], tasks),
        )
    ]


# The heading, tasks, libraries and targets of each part of the report.
SECTIONS = [
    (
        "Auto estimators",
        EVALUATION | FRESH,
        [FAST, BEST, AUTO, TUNED],
        blend_targets(EVALUATION | FRESH),
    ),
    ("Evaluation tasks", EVALUATION, [OURS, AUTO, XGBOOST], targets_over_lightgbm(EVALUATION)),
    (
        "Tuning tasks",
        TUNING | FULL_SIZE,
        [OURS, AUTO, XGBOOST, CATBOOST],
        [
            *targets_over_lightgbm(TUNING),
            target(
                "loss", AUTO, CATBOOST, 0.99, [name for name in TUNING if name not in MANY_CLASSES]
            ),
        ],
    ),
    (
        "Auto estimators on the tasks that they were chosen on",
        TUNING | FULL_SIZE | BLEND_TUNING,
        [FAST, BEST, AUTO],
        blend_targets(TUNING | FULL_SIZE | BLEND_TUNING),
    ),
]


def task_cell(results: Results, task: str, quantity: str, library: str) -> str:
    value = ratio(results, task, quantity, library, LIGHTGBM)
    text = f"{value:.0f}" if value >= 10 else never_flattering(value, higher_is_better=False)
    passes = is_accurate(results, task, library)
    if quantity == "loss":
        return marked(text, is_missed=library.startswith(OURS) and not passes, counts=True)
    return marked(text, is_missed=False, counts=passes)


def task_table(results: Results, tasks: Sequence[str], libraries: Sequence[str]) -> str:
    """Loss and time over LightGBM's."""
    columns = list(product(QUANTITIES, libraries))
    header = [
        f"{QUANTITIES[quantity].capitalize()}: " * (library == libraries[0]) + LABELS[library]
        for quantity, library in columns
    ]
    rows = [[f"`{task}`", *(task_cell(results, task, *each) for each in columns)] for task in tasks]
    return markdown(["Task", *header], rows)


def report(results: Results) -> str:
    parts = []
    for heading, tasks, libraries, targets in SECTIONS:
        measured = [task for task in tasks if task_cell(results, task, "loss", libraries[0])]
        if measured:
            parts += [
                f"## {heading}",
                target_table(targets, results),
                task_table(results, measured, libraries),
            ]
    return "\n\n".join(filter(None, parts))


def main() -> None:
    workloads = [split for splits in SPLITS.values() for split in splits]
    _, results = run(__doc__, workloads, measure_here, list(BUILDERS), on_request=list(STORED))
    for library in STORED:
        sync_stored(results, library)
    print(report(results))


if __name__ == "__main__":
    main()
