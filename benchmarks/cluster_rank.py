"""What each MPI rank of the cluster benchmark runs. Rank 0 prints the result as JSON."""

import json
import sys
from collections.abc import Iterator

import joblib
import numpy as np
from mpi4py import MPI

from benchmarks import synthetic
from benchmarks.dataset import Dataset, held_out_loss
from benchmarks.libraries import EQUAL_SETTINGS
from benchmarks.measure import seconds_of
from gbdt_hist import HistGBClassifier, mpi
from gbdt_hist._cluster.mpi_link import MpiLink
from gbdt_hist._cluster.worker import take_part
from gbdt_hist._estimators.arguments import Given
from gbdt_hist._training.parallel_mode import ParallelMode

WORLD = MPI.COMM_WORLD
TRAFFIC_ROUNDS = 30


class CountingLink(MpiLink):
    n_bytes = n_exchanges = 0

    def transfer(self, messages: list) -> list:
        self.n_bytes += sum(map(len, messages)) - len(messages[self.rank])
        self.n_exchanges += 1
        return super().transfer(messages)


def own_rows(data: Dataset) -> list[np.ndarray]:
    return [np.array(np.array_split(each, WORLD.size)[WORLD.rank]) for each in (data.X, data.y)]


def time(path: str, settings: dict, mode: str, repeats: int) -> tuple[float, float]:
    data, model = joblib.load(path, "r"), HistGBClassifier(**settings)
    X, y = own_rows(data)

    def seconds(rows: slice) -> float:
        WORLD.Barrier()
        if WORLD.size == 1:
            return seconds_of(lambda: model.fit(X[rows], y[rows]))
        return seconds_of(lambda: mpi.fit(model, X[rows], y[rows], tree_learner=mode))

    seconds(slice(1000))  # Imports are paid once in a process, so they are not timed.
    return min(seconds(slice(None)) for _ in range(repeats)), held_out_loss(model, data)


def traffic(rows: int, widths: list[int], modes: list[str]) -> list[tuple]:
    """Bytes and exchanges per tree and worker. A one-round fit's are subtracted as set-up."""
    return [
        each
        for features in widths
        for each in count(synthetic.dense(rows, features, test_rows=rows), modes)
    ]


def count(data: Dataset, modes: list[str]) -> Iterator[tuple]:
    for mode in modes:
        totals = []
        for rounds in (1, 1 + TRAFFIC_ROUNDS):
            model = HistGBClassifier(**{**EQUAL_SETTINGS, "max_iter": rounds, "n_jobs": 1})
            with CountingLink() as link:
                take_part(model, ParallelMode(link, mode), {link.rank: Given(*own_rows(data))}, {})
            totals.append(WORLD.allreduce(np.array([link.n_bytes, link.n_exchanges])))
        per_tree = (totals[1] - totals[0]) / (TRAFFIC_ROUNDS * WORLD.size)
        yield mode, data.X.shape[1], *per_tree.tolist(), held_out_loss(model, data)


if __name__ == "__main__":
    task, *arguments = json.loads(sys.argv[1])
    result = {"time": time, "traffic": traffic}[task](*arguments)
    if WORLD.rank == 0:
        print(json.dumps(result))
