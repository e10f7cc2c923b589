"""What each MPI rank of the cluster benchmark runs. Rank 0 prints the result as JSON."""

import json
import sys

import joblib
import numpy as np
from mpi4py import MPI

from benchmarks.dataset import Dataset, held_out_loss
from benchmarks.measure import seconds_of
from gbdt_hist import HistGBClassifier, mpi

WORLD = MPI.COMM_WORLD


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


if __name__ == "__main__":
    result = time(*json.loads(sys.argv[1]))
    if WORLD.rank == 0:
        print(json.dumps(result))
