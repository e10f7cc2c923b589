"""Times one library on one workload in a process of its own. Memory is read from Linux's /proc."""

import ctypes
import math
import multiprocessing
import re
import sys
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
from benchmarks.libraries import EQUAL_SETTINGS, LIBRARIES, TRAINERS, Settings

# A short run is noisy, so it repeats until the runs have taken this long together.
ENOUGH_SECONDS = 1.0


def fitting(model: Any, data: Dataset) -> Callable[[], object]:
    return partial(model.fit, data.X, data.y, **data.fit_params)


@dataclass(frozen=True)
class Workload:
    """What to measure. Its functions cross to another process, so they cannot be lambdas."""

    name: str
    data: Callable[[], Dataset]  # Workloads that share this object share one copy of the data.
    settings: Settings = field(default_factory=dict)  # Changes to EQUAL_SETTINGS.
    libraries: Sequence[str] = tuple(TRAINERS)
    metric: Metric = held_out_loss  # Lower is better.
    # Does any untimed set-up, and returns the call to time. The model must end up fitted.
    prepare: Callable[[Any, Dataset], Callable[[], object]] = fitting
    needs_accuracy: bool = True  # Whether a peer with a worse loss is out of the race.


@dataclass(frozen=True)
class Measurement:
    """NaN stands for "not measured", and carries over to every figure derived from it."""

    seconds: float = math.nan
    loss: float = math.nan
    added_bytes: float = math.nan
    peak_bytes: float = math.nan  # Of the whole process, data included.
    bundles: int | None = None
    lacks: str = ""  # Why the library was skipped.


def measure_all(
    workloads: Sequence[Workload], libraries: Sequence[str], repeats: int
) -> Iterator[tuple[str, str, Measurement]]:
    """Yield the workload's name, the library's name and the measurement, as each is taken."""
    # The server imports this module once. It never fits, so its children inherit no thread pool.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    with TemporaryDirectory() as folder:
        path = Path(folder, "dataset.joblib")
        stored = None
        for workload in workloads:
            for library in (name for name in workload.libraries if name in libraries):
                print(f"{workload.name}: {library}", file=sys.stderr)
                if workload.data is not stored:
                    joblib.dump(workload.data(), path)
                    stored = workload.data
                job = (path, workload.settings, workload.prepare, workload.metric, repeats)
                with ProcessPoolExecutor(1, context) as process:
                    measurement = process.submit(measure, library, *job).result()
                yield workload.name, library, measurement


def measure(
    name: str, path: Path, changes: Settings, prepare: Callable, metric: Metric, repeats: int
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
    while len(times) < repeats or sum(times) < ENOUGH_SECONDS:
        times.append(seconds_of(call))
    bundles = getattr(model, "n_bundles_", None)
    return Measurement(min(times), float(metric(model, data)), peak - before, peak, bundles)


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
