"""Time `fit` on two one-thread workers of this machine, and count the traffic of each mode."""

import argparse
import json
import os
import subprocess
import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import numpy as np

from benchmarks import synthetic
from benchmarks.dataset import Dataset, held_out_loss
from benchmarks.libraries import EQUAL_SETTINGS, LIBRARIES, OURS
from benchmarks.measure import seconds_of
from benchmarks.report import markdown, marked, never_flattering, verdict
from benchmarks.results import within_tolerance

MODES = ("data", "feature", "voting")
DASK_PEERS = ("lightgbm", "lightgbm-quantized", "xgboost")
TIMINGS = ("alone", "mpi", "mpi-feature", *(f"dask-{name}" for name in (OURS, *DASK_PEERS)))
TRAFFIC_ROWS = 20_000
TRAFFIC_FEATURES = (30, 2000)

# What the estimate for larger clusters assumes.
ESTIMATED_ROWS = {30: 10**9, 2000: 20 * 10**6}
CORES = 8
BYTES_PER_SECOND = 10e9 / 8
SECONDS_PER_MESSAGE = {"MPI": 20e-6, "Dask": 150e-6}
# A histogram bin is sent as one 64-bit word at TRAFFIC_ROWS, as two on large data, and as three
# from this many rows on.
THREE_WORD_ROWS = 2**27
# In the feature mode every worker repeats the per-row work, which costs as much as this many
# features' histograms.
UNSHARED_FEATURES = 25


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


def time_on_dask(library: str, data: Dataset, settings: dict, repeats: int) -> tuple[float, float]:
    """The seconds and the test loss. Each worker has half of the rows before the clock starts."""
    import dask
    import dask.array as da
    from distributed import Client, LocalCluster

    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    options = {"scheduler_kwargs": {"dashboard": False}, "memory_limit": 0, "silence_logs": 40}
    with (
        dask.config.set({"distributed.scheduler.work-stealing": False}),
        LocalCluster(n_workers=2, threads_per_worker=1, **addresses, **options) as cluster,
        Client(cluster) as client,
    ):

        def halves(values: np.ndarray) -> Any:
            pairs = zip(np.array_split(values, 2), sorted(client.nthreads()), strict=True)
            return da.concatenate(
                [
                    da.from_delayed(
                        client.scatter(half, [worker], hash=False), half.shape, half.dtype
                    )
                    for half, worker in pairs
                ]
            )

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


def measure_times(names: list[str], rows: int, rounds: int, repeats: int) -> dict[str, Any]:
    data, found = synthetic.dense(rows, 28), {}
    settings = {**EQUAL_SETTINGS, "max_iter": rounds, "n_jobs": 1}
    with TemporaryDirectory() as folder:
        path = str(Path(folder, "dataset.joblib"))
        joblib.dump(data, path)
        for name in names:
            print(name, file=sys.stderr)
            if name.startswith("dask-"):
                found[name] = time_on_dask(name.removeprefix("dask-"), data, settings, repeats)
            else:
                mode = "feature" if name == "mpi-feature" else "data"
                found[name] = on_ranks(1 + (name != "alone"), "time", path, settings, mode, repeats)
    if "alone" in names:
        found["seconds_per_value"] = found["alone"][0] / (data.X.size * rounds)
    return found


def target_rows(results: dict[str, Any]) -> list[list[str]]:
    def seconds(name: str) -> float:
        return results.get(name, [np.nan])[0]

    def is_accurate(name: str) -> bool:
        loss, lightgbm_loss = (
            results.get(each, [np.nan] * 2)[1] for each in (name, "dask-lightgbm")
        )
        return within_tolerance(loss, lightgbm_loss)

    sent = {(mode, features): size for mode, features, size, *_ in results.get("traffic", [])}
    ours, peers = f"dask-{OURS}", [f"dask-{name}" for name in DASK_PEERS]
    # A peer that has not run stays in the list, where it makes the minimum NaN.
    fastest_peer = np.min(
        [seconds(name) for name in peers if name not in results or is_accurate(name)]
    )
    two_ranks, on_dask = seconds("alone") / seconds("mpi"), fastest_peer / seconds(ours)
    voting_saves = sent.get(("data", 2000), np.nan) / sent.get(("voting", 2000), np.nan)
    targets = [
        ("Speed of two MPI ranks over one", 1.7, two_ranks, is_accurate("mpi")),
        ("Speed on Dask over the fastest peer", 2, on_dask, is_accurate(ours)),
        ("Bytes of the data mode over voting, 2,000 features", 10, voting_saves, True),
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


def estimate_rows(results: dict[str, Any]) -> list[list[str]]:
    """Speed over one machine, from the measured seconds a value and the counted traffic."""
    if "seconds_per_value" not in results:
        return []
    lines = []
    for mode, features, sent, exchanges, _ in results.get("traffic", []):
        rows, speeds = ESTIMATED_ROWS[features], []
        seconds_per_feature = results["seconds_per_value"] * rows / CORES
        # With two workers, each sent half of every histogram. A histogram is divided among the
        # workers in panels of 8 features, so it has no more receivers than panels.
        histogram_bytes = 2 * sent * (3 if rows >= THREE_WORD_ROWS else 2)
        receivers = 40 if mode == "voting" and features > 80 else -(-features // 8)
        for per_message, machines in product(SECONDS_PER_MESSAGE.values(), (16, 64)):
            work, received = (
                features / machines,
                histogram_bytes * (machines - 1) / min(machines, receivers),
            )
            if mode == "feature":
                work, received = max(work, 8) + UNSHARED_FEATURES, sent * (machines - 1)
            waiting = exchanges * (machines - 1) * per_message + received / BYTES_PER_SECOND
            speeds.append(features * seconds_per_feature / (work * seconds_per_feature + waiting))
        lines.append(
            [mode, f"{rows:,} x {features:,}", *(f"{int(10 * speed) / 10}" for speed in speeds)]
        )
    return lines


def report(results: dict[str, Any]) -> str:
    times = [[name, *(f"{x:.4g}" for x in results[name])] for name in TIMINGS if name in results]
    traffic = [
        [mode, f"{features:,}", f"{size / 1e3:,.1f}", f"{messages:.0f}", f"{loss:.5f}"]
        for mode, features, size, messages, loss in results.get("traffic", [])
    ]
    tables = [
        (["Run", "Seconds", "Test loss"], times),
        (
            ["Mode", "Features", "KB a tree and worker", "Messages a tree and peer", "Test loss"],
            traffic,
        ),
        (["Estimate", "Data", "MPI 16", "MPI 64", "Dask 16", "Dask 64"], estimate_rows(results)),
        (["Figure", "Goal", "Measured", "Verdict"], target_rows(results)),
    ]
    return "\n\n".join(markdown(header, rows) for header, rows in tables if rows)


def main() -> None:
    parser, names = argparse.ArgumentParser(description=__doc__), [*TIMINGS, "traffic"]
    parser.add_argument("--only", nargs="+", default=names, choices=names)
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=1, help="take the best of this many runs")
    parser.add_argument("--results", type=Path, help="a JSON file that keeps measurements")
    options = parser.parse_args()

    is_kept = options.results and options.results.exists()
    results = json.loads(options.results.read_text()) if is_kept else {}
    if timed := [name for name in options.only if name in TIMINGS]:
        results |= measure_times(timed, options.rows, options.rounds, options.repeats)
    if "traffic" in options.only:
        results["traffic"] = on_ranks(2, "traffic", TRAFFIC_ROWS, TRAFFIC_FEATURES, MODES)
    if options.results:
        options.results.write_text(json.dumps(results))
    print(report(results))


if __name__ == "__main__":
    main()
