"""Gathers the scores and labels of each query on one worker. Features are never sent."""

import numpy as np

from .._input import ragged
from .._input.shard import WHOLE, Shard


class Queries:
    """Every query has one owner among the workers that hold its rows. Rows are sorted by query."""

    def __init__(self, codes: np.ndarray, shard: Shard = WHOLE) -> None:
        self._cluster = cluster = shard.cluster
        #: Where each of this worker's queries starts among the collected rows, and the last ends.
        self.starts = ragged.run_starts(codes)
        #: The number of each query's first row, among the rows of all workers.
        self.firsts = self.starts[:-1]
        if cluster.size == 1:
            return
        assert shard.numbers is not None
        local = codes[self.firsts].astype(np.int64)
        by_worker = cluster.gather(local)
        holders = np.arange(cluster.size).repeat(list(map(len, by_worker)))
        everyone = np.concatenate(by_worker)
        order = everyone.argsort(kind="stable")
        first, stop = (everyone[order].searchsorted(local, side) for side in ("left", "right"))
        owners = holders[order[first + local % (stop - first)]].repeat(np.diff(self.starts))
        self._sent = [np.flatnonzero(owners == rank) for rank in range(cluster.size)]
        numbers = cluster.all_to_all([shard.numbers[rows] for rows in self._sent])
        self._cuts = np.cumsum(list(map(len, numbers)))[:-1]
        self._order = np.concatenate(numbers).argsort(kind="stable")
        self.starts = ragged.run_starts(self.collect(codes))
        self.firsts = self.collect(shard.numbers)[self.starts[:-1]].astype(np.int64)

    def collect(self, values: np.ndarray) -> np.ndarray:
        """From a value for each own row, one for each row of the own queries."""
        if self._cluster.size == 1:
            return values
        received = self._cluster.all_to_all([values[rows] for rows in self._sent])
        return np.concatenate(received)[self._order]

    def hand_back(self, values: np.ndarray) -> np.ndarray:
        """The reverse of `collect`."""
        if self._cluster.size == 1:
            return values
        as_received = np.empty_like(values)
        as_received[self._order] = values
        received = self._cluster.all_to_all(np.split(as_received, self._cuts))
        own = np.empty(sum(map(len, received)), values.dtype)
        for rows, part in zip(self._sent, received, strict=True):
            own[rows] = part
        return own
