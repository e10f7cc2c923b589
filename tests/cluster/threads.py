"""Threads that stand in for workers."""

import copy
import queue
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from gbdt_hist._cluster.containers import cut, length
from gbdt_hist._cluster.link import Link
from gbdt_hist._cluster.worker import split_arguments, take_part
from gbdt_hist._estimators.arguments import Given, read_eval_sets
from gbdt_hist._model.state import model_to_state
from gbdt_hist._training.parallel_mode import ParallelMode


class ThreadLink(Link):
    def __init__(self, rank, boxes):
        self.rank, self.size, self._boxes = rank, len(boxes), boxes
        self.n_bytes = 0

    def transfer(self, message, target, source):
        self.n_bytes += len(message)
        self._boxes[target][self.rank].put(bytes(message))
        box = self._boxes[self.rank][source]
        if (received := box.get(timeout=30)) is None:
            box.put(None)
            raise ConnectionError(f"Lost worker {source}.")
        return received

    def __exit__(self, *error):
        try:
            super().__exit__(*error)
        finally:
            for boxes in self._boxes:
                boxes[self.rank].put(None)


def on_threads(function, n_workers):
    """The finished futures of `function(link)` for each worker."""
    boxes = [[queue.SimpleQueue() for _ in range(n_workers)] for _ in range(n_workers)]

    def run(rank):
        with ThreadLink(rank, boxes) as link:
            return function(link)

    with ThreadPoolExecutor(n_workers) as pool:
        return [pool.submit(run, rank) for rank in range(n_workers)]


def results_on_threads(function, n_workers):
    futures = on_threads(function, n_workers)
    # The error that began it comes first.
    futures.sort(key=lambda future: "of the fit failed" in str(future.exception()))
    return [future.result() for future in futures]


def deal_rows(given, shares, owners, rank):
    """Partitions that end at these shares of the rows, as far as this worker owns them."""
    if given.X is None:
        return {}
    ends = [round(share * length(given.X)) for share in (0, *shares, 1)]
    return {
        place: Given(*(None if each is None else cut(each, *span) for each in given))
        for place, (span, owner) in enumerate(zip(pairwise(ends), owners, strict=True))
        if owner == rank
    }


def fit_on_threads(
    model,
    X,
    y,
    mode="data",
    shares=(0.1, 0.35, 0.351, 0.8),
    owners=(1, 0, 3, 1, 0),
    top_k=20,
    **rest,
):
    """By default the partitions are uneven and take turns, and worker 2 has none."""
    given = split_arguments(model, {"X": X, "y": y, **rest})
    sets = read_eval_sets(rest.get("eval_sets"), given[0])

    def fit(link):
        own = copy.copy(model).set_params(n_jobs=1 + (link.rank == 1))
        parts = [deal_rows(each, shares, owners, link.rank) for each in given]
        watched = {name: deal_rows(each, shares, owners, link.rank) for name, each in sets.items()}
        take_part(own, ParallelMode(link, mode, top_k), *parts, watched)
        return own, link

    models, links = zip(*results_on_threads(fit, max(owners) + 1), strict=True)
    for other in models[1:]:
        assert_same_model(models[0], other)
    models[0].links = links
    return models[0]


def assert_same_model(first, second):
    """All that a file would hold of the model, to the bit, and the scores of each round."""
    expected, found = (model_to_state(each._model) for each in (first, second))
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        assert found[name].tobytes() == values.tobytes(), name
    for name in ("train_score_", "validation_score_", "classes_"):
        np.testing.assert_array_equal(
            getattr(first, name, None), getattr(second, name, None), strict=True
        )
