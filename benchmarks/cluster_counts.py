"""Count what a tree costs in messages, bytes and barriers, and estimate 64 machines from that.

Threads stand in for workers. No count depends on the machine's speed or load.
"""

import argparse
import copy
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from benchmarks import synthetic
from benchmarks.libraries import EQUAL_SETTINGS
from benchmarks.report import markdown, verdict
from gbdt_hist import HistGBClassifier
from gbdt_hist._cluster.worker import take_part
from gbdt_hist._core.common.threads import Team
from gbdt_hist._core.grow import exchange
from gbdt_hist._core.grow.cell_packing import CellPacker
from gbdt_hist._estimators.arguments import Given
from gbdt_hist._training.boosting import Booster
from gbdt_hist._training.parallel_mode import ParallelMode
from tests.cluster.threads import results_on_threads

#: By leaves: the most exchanges, or barriers, that a tree should take.
GOALS = {31: 16, 255: 32}
NARROW, WIDE = 28, 200
ROWS = {NARROW: 200_000, WIDE: 50_000}
#: The settings that add exchanges to each tree, at their defaults.
DEFAULTS = {"l2_regularization": "auto", "early_stopping": True}

# What the estimate assumes.
MACHINES, CORES = 64, 8
#: The mode, rows and features of each estimate, and the features of the count that it rests on.
ESTIMATES = [
    ("data", 10**9, NARROW, NARROW),
    ("data", 10**8, NARROW, NARROW),
    ("data", 2 * 10**8, WIDE, WIDE),
    ("voting", 2 * 10**8, WIDE, WIDE),
    ("feature", 2 * 10**7, 2000, WIDE),
]
#: For a tree, on one core: 100 trees on 4M x 28 took 13.4 s on an AMD EPYC.
SECONDS_PER_VALUE = 1.2e-9
SECONDS_PER_MESSAGE = 100e-6
#: A cell of 1,000M rows has up to 11 bytes, at 10 Gbit/s. Packing and adding it take 5 ns.
SECONDS_PER_CELL = 11 * 8 / 10e9 + 5e-9
#: In the feature mode every worker repeats the work on rows, which is worth this many features.
UNSHARED_FEATURES = 25

#: The link and the count of cells of the worker that this thread stands for.
worker = threading.local()


class Traffic(NamedTuple):
    """For a tree, of the worker that sends most."""

    n_messages: float
    n_bytes: float
    n_cells: float


class CountingPacker(CellPacker):
    def pack(self, words: np.ndarray) -> memoryview:
        worker.n_cells += words.shape[1]
        return super().pack(words)


@cache
def table(n_features: int) -> tuple[np.ndarray, np.ndarray]:
    data = synthetic.dense(ROWS[n_features], n_features, test_rows=1)
    return data.X, data.y


def for_a_tree(fit: Callable[[], Any], read: Callable[[Team], Any]) -> np.ndarray:
    """How much `read` grows in a round, on the worker where that is most."""
    readings: dict[Booster, list] = {}
    add_round = Booster.add_round

    def counted(booster: Booster) -> None:
        readings.setdefault(booster, []).append(read(booster.team))
        add_round(booster)

    with mock.patch.object(Booster, "add_round", counted):
        fit()
    # The first tree has no earlier one to guess its splits by, so it is left out.
    return np.max([np.diff(each[1:], axis=0).mean(axis=0) for each in readings.values()], axis=0)


def count_traffic(n_workers: int, n_features: int, mode: str, **settings: Any) -> Traffic:
    model = HistGBClassifier(**EQUAL_SETTINGS | settings | {"n_jobs": 1})
    X, y = (np.array_split(each, n_workers) for each in table(n_features))

    def fit(link: Any) -> None:
        worker.link, worker.n_cells = link, 0
        own = {link.rank: Given(X[link.rank], y[link.rank])}
        take_part(copy.copy(model), ParallelMode(link, mode), own, {})

    def read(_: Team) -> Traffic:
        return Traffic(worker.link.n_rounds, worker.link.n_bytes, worker.n_cells)

    with mock.patch.object(exchange, "CellPacker", CountingPacker):
        return Traffic(*for_a_tree(lambda: results_on_threads(fit, n_workers), read))


def count_barriers(n_threads: int, **settings: Any) -> float:
    model = HistGBClassifier(**EQUAL_SETTINGS | settings)
    with mock.patch("gbdt_hist._estimators.fitting.count_threads", return_value=n_threads):
        return for_a_tree(lambda: model.fit(*table(NARROW)), lambda team: team.n_barriers)


def goal_rows(rounds: int) -> list[list[str]]:
    counters: dict[str, Callable[..., float]] = {
        "Exchanges": lambda **own: count_traffic(2, NARROW, "data", **own).n_messages,
        "Exchanges, with early stopping and automatic L2": lambda **own: (
            count_traffic(2, NARROW, "data", **own | DEFAULTS).n_messages
        ),
        "Exchanges, feature mode": lambda **own: (
            count_traffic(2, NARROW, "feature", **own).n_messages
        ),
        f"Exchanges, {WIDE} features": lambda **own: (
            count_traffic(2, WIDE, "data", **own).n_messages
        ),
        "Barriers, 2 threads": lambda **own: count_barriers(2, **own),
        "Barriers, 32 threads": lambda **own: count_barriers(32, **own),
    }
    rows = []
    for name, count in counters.items():
        rows.append([name])
        for leaves, goal in GOALS.items():
            found = count(max_iter=rounds, max_leaf_nodes=leaves)
            rows[-1].append(f"{found:.1f}, {verdict(found <= goal)}")
    return rows


def estimate(mode: str, n_rows: int, n_features: int, traffic: Traffic) -> float:
    """The speed of MACHINES over one."""
    alone, share = SECONDS_PER_VALUE * n_rows * n_features / CORES, 1 / MACHINES
    if mode == "feature":
        share += UNSHARED_FEATURES / n_features
    waiting = traffic.n_messages * SECONDS_PER_MESSAGE + traffic.n_cells * SECONDS_PER_CELL
    return alone / (alone * share + waiting)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, nargs="*", default=[2, 3, 8, 16, MACHINES])
    parser.add_argument("--rounds", type=int, default=20, help="for the goals")
    options = parser.parse_args()
    header = ["For a tree", *(f"{leaves} leaves, goal {goal}" for leaves, goal in GOALS.items())]
    print(markdown(header, goal_rows(options.rounds)), end="\n\n", flush=True)

    cases = [("data", NARROW), ("data", WIDE), ("feature", WIDE), ("voting", WIDE)]
    counted = {
        (mode, width): {
            size: count_traffic(size, width, mode, max_iter=4) for size in options.workers
        }
        for mode, width in cases
    }
    rows = [
        [mode, f"{width}", *(f"{n:.0f} / {size / 1e3:,.0f}" for n, size, _ in by_size.values())]
        for (mode, width), by_size in counted.items()
    ]
    print(markdown(["Mode", "Features", *(f"{n} workers" for n in options.workers)], rows))
    if MACHINES in options.workers:
        rows = []
        for mode, n_rows, n_features, width in ESTIMATES:
            speed = estimate(mode, n_rows, n_features, counted[mode, width][MACHINES])
            rows.append([mode, f"{n_rows / 1e6:,.0f}M x {n_features:,}", f"{int(speed)}"])
        print("", markdown(["Mode", "Rows x features", "Estimated speed"], rows), sep="\n")


if __name__ == "__main__":
    main()
