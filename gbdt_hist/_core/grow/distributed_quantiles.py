"""Locates exact quantiles of values that are spread over workers, without moving the values.

Each worker sorts its own values. In each round all propose pivots and sum the mass up to each,
which shrinks the interval that holds the quantile. quantiles.pyx then selects from what is left.
"""

from collections.abc import Sequence

import numpy as np

from ..common.cluster import Cluster

# Pivots per worker and round. A round divides a worker's candidates by about this number, so
# 16 million values take four rounds.
_PIVOTS = 64

#: Values, and their integer masses or None for 1 each.
Sample = tuple[np.ndarray, np.ndarray | None]


class _Search:
    """Seeks the first value that brings the mass up to a goal. It lies in (`low`, `high`]."""

    def __init__(self, values: np.ndarray, masses: np.ndarray | None) -> None:
        self._cumulative = None
        if masses is None:
            self._values = np.sort(values)
        else:
            order = values.argsort()
            self._values, self._cumulative = values[order], np.append(0, masses[order].cumsum())
        self.low, self.high, self.reached = -np.inf, np.inf, 0

    def mass_up_to(self, pivots: np.ndarray) -> np.ndarray:
        counts = self._values.searchsorted(pivots, "right")
        return counts if self._cumulative is None else self._cumulative[counts]

    def propose(self) -> np.ndarray:
        start = self._values.searchsorted(self.low, "right")
        stop = self._values.searchsorted(self.high, "left")
        stride = (stop - start) // _PIVOTS + 1
        return self._values[start + stride // 2 : stop : stride]

    def shrink_interval(self, pivots: np.ndarray, masses: np.ndarray, goal: float) -> None:
        first = masses.searchsorted(goal)
        if first > 0:
            self.low = pivots[first - 1]
        if first < len(pivots):
            self.high, self.reached = pivots[first], masses[first]

    def next_value(self) -> float:
        after = self._values.searchsorted(self.high, "right")
        return self._values[after] if after < len(self._values) else np.inf


def reduce_to_two_values(
    samples: Sequence[Sample], share: float, cluster: Cluster
) -> tuple[np.ndarray, np.ndarray]:
    """Two values and their masses for each sample, of which every worker has a part.

    The first value is the lowest that brings the cumulative mass up to `share` of the total, and
    carries that mass. The second is the next higher value, or infinity, and carries the rest.
    """
    searches = [_Search(*sample) for sample in samples]
    own_totals = [len(values) if masses is None else masses.sum() for values, masses in samples]
    totals = cluster.sum(np.array(own_totals, np.int64))
    while True:
        proposals = zip(*cluster.gather([search.propose() for search in searches]), strict=True)
        pivots = [np.sort(np.concatenate(each)) for each in proposals]
        if not any(map(len, pivots)):
            break
        own = np.concatenate(list(map(_Search.mass_up_to, searches, pivots)))
        masses = np.split(cluster.sum(own), np.cumsum(list(map(len, pivots)))[:-1])
        for index, search in enumerate(searches):
            search.shrink_interval(pivots[index], masses[index], share * totals[index])
    found = np.array([search.high for search in searches])
    above = cluster.min(np.array([search.next_value() for search in searches]))
    reached = np.array([search.reached for search in searches], np.int64)
    return np.column_stack([found, above]), np.column_stack([reached, totals - reached])
