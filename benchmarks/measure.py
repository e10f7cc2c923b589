"""Times each library on a workload, in a new process and equally often.

Memory is read from Linux's /proc.
"""

import ctypes
import math
import multiprocessing
import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib

from benchmarks import synthetic
from benchmarks.dataset import Dataset, Metric, held_out_loss
from benchmarks.libraries import EQUAL_SETTINGS, LIBRARIES, LIGHTGBM, TRAINERS, Settings

# A short run is noisy, so a workload is repeated as often as LightGBM needs to fill this time.
ENOUGH_SECONDS = 1.0
# Every library makes that many runs, so this limit bounds the time that the slowest peer takes.
MAX_REPEATS = 30
# scikit-learn was never the fastest at fitting, so it runs only where a workload names it.
USUAL_LIBRARIES = tuple(name for name in TRAINERS if name != "scikit-learn")


def fitting(model: Any, data: Dataset) -> Callable[[], object]:
    return partial(model.fit, data.X, data.y, **data.fit_params)


@dataclass(frozen=True)
class Workload:
    """What to measure. Its functions are pickled, so they cannot be lambdas."""

    name: str
    data: Callable[[], Dataset]  # Workloads that share this object share one copy of the data.
    settings: Settings = field(default_factory=dict)  # Changes to EQUAL_SETTINGS.
    libraries: Sequence[str] = USUAL_LIBRARIES
    metric: Metric = held_out_loss  # Lower is better.
    # Does any untimed set-up, and returns the call to time. The model must end up fitted.
    prepare: Callable[[Any, Dataset], Callable[[], object]] = fitting
    calls: int = 1  # How many calls of the library one timed run makes.
    # False where only a fitted model is used: a peer then counts whatever its test loss.
    drops_inaccurate_peers: bool = True


@dataclass(frozen=True)
class Measurement:
    """NaN stands for "not measured", and carries over to every figure derived from it."""

    seconds: float = math.nan
    loss: float = math.nan
    added_bytes: float = math.nan
    peak_bytes: float = math.nan  # Of the whole process, data included.
    bundles: int | None = None
    lacks: str = ""  # Why the library was skipped.
    repeats: int = 0  # `seconds` is the best of this many runs.


def measure_all(
    workloads: Sequence[Workload], libraries: Sequence[str], repeats: int | None
) -> Iterator[tuple[str, str, Measurement]]:
    """Yield the workload's name, the library's name and the measurement, as each is taken."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "dataset.joblib")
        stored = None
        for workload in workloads:
            chosen = [name for name in workload.libraries if name in libraries]
            if chosen and workload.data is not stored:
                joblib.dump(workload.data(), path)
                stored = workload.data
            measure_one = partial(measure_in_new_process, workload, path)
            for library, measurement in with_equal_repeats(measure_one, chosen, repeats):
                yield workload.name, library, measurement


def with_equal_repeats(
    measure_one: Callable[[str, int | None], Measurement],
    libraries: Sequence[str],
    repeats: int | None,
) -> Iterator[tuple[str, Measurement]]:
    """Unless `repeats` is given, the first library to run sets it. LightGBM goes first."""
    for library in sorted(libraries, key=lambda name: name != LIGHTGBM):
        measurement = measure_one(library, repeats)
        repeats = measurement.repeats or repeats
        yield library, measurement


def repeats_for(seconds: float) -> int:
    return min(math.ceil(ENOUGH_SECONDS / seconds), MAX_REPEATS)


def measure_in_new_process(
    workload: Workload, path: Path, library: str, repeats: int | None
) -> Measurement:
    # The server imports this module once. It never fits, so its children inherit no thread pool.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    job = (library, path, workload.settings, workload.prepare, workload.metric, repeats)
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(measure, *job).result()


def measure(
    name: str, path: Path, changes: Settings, prepare: Callable, metric: Metric, repeats: int | None
) -> Measurement:
    library, data, settings = LIBRARIES[name], joblib.load(path), {**EQUAL_SETTINGS, **changes}
    if lacks := library.lacks(data, settings):
        return Measurement(lacks=", ".join(lacks))

    # Imports and the start of a thread pool are paid once in a process, so they are not timed.
    tiny = synthetic.dense(500, 5, data.kind, classes=3, test_rows=0)
    warm_up = {**EQUAL_SETTINGS, "max_iter": 2, "n_jobs": settings["n_jobs"]}
    library.estimator(tiny, warm_up).fit(tiny.X, tiny.y)

    model = library.estimator(data, settings)
    call = prepare(model, data)
    reset_peak_memory()
    before = peak_memory()
    times = [seconds_of(call)]
    peak = peak_memory()
    repeats = repeats or repeats_for(times[0])
    times += [seconds_of(call) for _ in range(repeats - 1)]
    loss, bundles = float(metric(model, data)), getattr(model, "n_bundles_", None)
    return Measurement(min(times), loss, peak - before, peak, bundles, repeats=repeats)


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def reset_peak_memory() -> None:
    # Freed pages that the allocator still holds could be reused without showing up as growth.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")


def peak_memory() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0])
