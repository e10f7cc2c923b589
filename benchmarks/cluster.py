"""Time `fit` on two one-thread workers of this machine."""

import argparse
import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import joblib
import numpy as np

from benchmarks import synthetic
from benchmarks.dataset import Dataset, held_out_loss
from benchmarks.libraries import EQUAL_SETTINGS, LIBRARIES, OURS
from benchmarks.measure import seconds_of
from benchmarks.report import markdown, marked, never_flattering, verdict
from benchmarks.results import within_tolerance

DASK_PEERS = ("lightgbm", "lightgbm-quantized", "xgboost")
TIMINGS = ("alone", "mpi", "mpi-feature", *(f"dask-{name}" for name in (OURS, *DASK_PEERS)))


class Case(NamedTuple):
    rows: int
    leaves: int
    #: The speed of two Dask workers over one thread.
    dask_goal: float


CASES = {"4M": Case(4_000_000, 31, 1.6), "1M": Case(1_000_000, 63, 1.4)}


def on_ranks(n_ranks: int, *arguments: object) -> Any:
    """Run `benchmarks.cluster_rank` over shared memory, and return its result."""
    launcher = Path(sys.executable).with_name("mpiexec.gforker")
    job = [sys.executable, "-m", "mpi4py", "-m", "benchmarks.cluster_rank", json.dumps(arguments)]
    environment = os.environ | {"MPIR_CVAR_CH4_NETMOD": "ucx", "UCX_TLS": "self,sm"}
    command = [launcher, "-n", str(n_ranks), *job]
    return json.loads(subprocess.check_output(command, env=environment, stdin=subprocess.DEVNULL))


def dask_estimator(library: str, data: Dataset, settings: dict) -> Any:
    parameters = LIBRARIES[library].estimator(data, settings).get_params()
    if library == OURS:
        from gbdt_hist.dask import DaskHistGBClassifier

        return DaskHistGBClassifier(**parameters)
    if library == "xgboost":
        from xgboost.collective import Config
        from xgboost.dask import DaskXGBClassifier

        return DaskXGBClassifier(**parameters, coll_cfg=Config(tracker_host_ip="127.0.0.1"))
    from lightgbm.dask import DaskLGBMClassifier

    return DaskLGBMClassifier(**parameters)


def scatter_evenly(client: Any, values: np.ndarray) -> Any:
    """A Dask array with one block on each worker."""
    import dask.array as da

    workers = sorted(client.nthreads())
    return da.concatenate(
        [
            da.from_delayed(client.scatter(part, [worker], hash=False), part.shape, part.dtype)
            for part, worker in zip(np.array_split(values, len(workers)), workers, strict=True)
        ]
    )


def time_on_dask(library: str, data: Dataset, settings: dict, repeats: int) -> tuple[float, float]:
    """The seconds and the test loss. Each worker has half of the rows before the clock starts."""
    import dask
    from distributed import Client, LocalCluster

    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    options = {"scheduler_kwargs": {"dashboard": False}, "memory_limit": 0, "silence_logs": 40}
    with (
        dask.config.set({"distributed.scheduler.work-stealing": False}),
        LocalCluster(n_workers=2, threads_per_worker=1, **addresses, **options) as cluster,
        Client(cluster) as client,
    ):
        halves = partial(scatter_evenly, client)
        # Imports are paid once in a worker, so they are not timed.
        warm_up = dask_estimator(library, data, settings | {"max_iter": 2})
        warm_up.fit(halves(data.X[:2000]), halves(data.y[:2000]))
        model, X, y = dask_estimator(library, data, settings), halves(data.X), halves(data.y)
        seconds = min(seconds_of(lambda: model.fit(X, y)) for _ in range(repeats))
    if library == "xgboost":
        from xgboost import XGBClassifier

        local = XGBClassifier()
        local.load_model(model.get_booster().save_raw())
    else:
        local = model.to_local()
    return seconds, held_out_loss(local, data)


def measure_times(names: list[str], rows: int, settings: dict, repeats: int) -> dict[str, Any]:
    data, found = synthetic.dense(rows, 28), {}
    with TemporaryDirectory() as folder:
        path = str(Path(folder, "dataset.joblib"))
        joblib.dump(data, path)
        for name in names:
            print(name, file=sys.stderr)
            if name.startswith("dask-"):
                found[name] = time_on_dask(name.removeprefix("dask-"), data, settings, repeats)
            else:
                mode = "feature" if name == "mpi-feature" else "data"
                found[name] = on_ranks(1 + (name != "alone"), path, settings, mode, repeats)
    return found


def target_rows(
    results: dict[str, Any], dask_goal: float = CASES["4M"].dask_goal
) -> list[list[str]]:
    def seconds(name: str) -> float:
        return results.get(name, [np.nan])[0]

    def is_accurate(name: str) -> bool:
        loss, lightgbm_loss = (
            results.get(each, [np.nan] * 2)[1] for each in (name, "dask-lightgbm")
        )
        return within_tolerance(loss, lightgbm_loss)

    ours, peers = f"dask-{OURS}", [f"dask-{name}" for name in DASK_PEERS]
    # A peer that has not run stays in the list, where it makes the minimum NaN.
    fastest_peer = np.min(
        [seconds(name) for name in peers if name not in results or is_accurate(name)]
    )
    two_ranks, on_dask = seconds("alone") / seconds("mpi"), fastest_peer / seconds(ours)
    two_workers = seconds("alone") / seconds(ours)
    targets = [
        ("Speed of two MPI ranks over one", 1.7, two_ranks, is_accurate("mpi")),
        ("Speed on Dask over the fastest peer", 2, on_dask, is_accurate(ours)),
        ("Speed of two Dask workers over one thread", dask_goal, two_workers, is_accurate(ours)),
    ]
    return [
        [
            name,
            f"at least {bound}",
            marked(never_flattering(value), False, counts),
            verdict(counts and value >= bound),
        ]
        for name, bound, value, counts in targets
        if not np.isnan(value)
    ]


def report(results: dict[str, Any], case: Case) -> str:
    times = [[name, *(f"{x:.4g}" for x in results[name])] for name in TIMINGS if name in results]
    tables = [
        (["Run", "Seconds", "Test loss"], times),
        (["Figure", "Goal", "Measured", "Verdict"], target_rows(results, case.dask_goal)),
    ]
    return "\n\n".join(markdown(header, rows) for header, rows in tables if rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=TIMINGS, choices=TIMINGS)
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=CASES)
    parser.add_argument("--rows", type=int, help="in place of each case's own number")
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=1, help="take the best of this many runs")
    parser.add_argument("--results", type=Path, help="a JSON file that keeps measurements")
    options = parser.parse_args()

    is_kept = options.results and options.results.exists()
    kept = json.loads(options.results.read_text()) if is_kept else {}
    for name in options.cases:
        case, results = CASES[name], kept.setdefault(name, {})
        rows = options.rows or case.rows
        own = {"max_iter": options.rounds, "max_leaf_nodes": case.leaves, "n_jobs": 1}
        results |= measure_times(options.only, rows, EQUAL_SETTINGS | own, options.repeats)
        if options.results:
            options.results.write_text(json.dumps(kept))
        print(f"{rows:,} rows, {case.leaves} leaves\n\n{report(results, case)}\n")


if __name__ == "__main__":
    main()
