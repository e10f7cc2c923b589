"""Exact quantiles of values that lie on several workers, and stay there.

Each worker sorts its own. In turn all propose pivots and weigh what lies under them, until the
answer is cornered. The results are those of quantiles.pyx, to the bit.
"""

from collections.abc import Sequence

import numpy as np

from ..common.cluster import Cluster
from ..common.exact_sums import exact_sums

#: Masses closer than this share of their total are equal: the weights were rounded.
TIE = 2.0**-44
# Pivots from each worker. A turn leaves it about one in this many of its values in question.
_PIVOTS = 64

#: Values, and their integer masses or None for 1 each.
Sample = tuple[np.ndarray, np.ndarray | None]


class _Search:
    """For the first value that brings the mass up to a goal. It lies in (`low`, `high`]."""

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
        step = (stop - start) // _PIVOTS + 1
        return self._values[start + step // 2 : stop : step]

    def narrow(self, pivots: np.ndarray, masses: np.ndarray, goal: float) -> None:
        first = masses.searchsorted(goal)
        if first > 0:
            self.low = pivots[first - 1]
        if first < len(pivots):
            self.high, self.reached = pivots[first], masses[first]

    def next_value(self) -> float:
        after = self._values.searchsorted(self.high, "right")
        return self._values[after] if after < len(self._values) else np.inf


def select_quantiles(samples: Sequence[Sample], quantile: float, cluster: Cluster) -> np.ndarray:
    """The quantile of each sample, of which every worker has a part."""
    searches = [_Search(*sample) for sample in samples]
    totals = _total_masses(samples, cluster)
    while True:
        proposals = zip(*cluster.gather([search.propose() for search in searches]), strict=True)
        pivots = [np.sort(np.concatenate(each)) for each in proposals]
        if not any(map(len, pivots)):
            break
        own = np.concatenate(list(map(_Search.mass_up_to, searches, pivots)))
        masses = np.split(cluster.sum(own), np.cumsum(list(map(len, pivots)))[:-1])
        for index, search in enumerate(searches):
            search.narrow(pivots[index], masses[index], (quantile - TIE) * totals[index])
    found = np.array([search.high for search in searches])
    above = cluster.min(np.array([search.next_value() for search in searches]))
    is_past = np.array([search.reached for search in searches]) > (quantile + TIE) * totals
    return np.where(is_past | (above == np.inf), found, 0.5 * found + 0.5 * above)


def huber_steps(samples: Sequence[Sample], delta: float, cluster: Cluster) -> np.ndarray:
    medians = select_quantiles(samples, 0.5, cluster)
    deviations = [
        (values - median).clip(-delta, delta) * (1 if masses is None else masses)
        for (values, masses), median in zip(samples, medians, strict=True)
    ]
    return medians + exact_sums(deviations, cluster) / _total_masses(samples, cluster)


def _total_masses(samples: Sequence[Sample], cluster: Cluster) -> np.ndarray:
    own = [len(values) if masses is None else masses.sum() for values, masses in samples]
    return cluster.sum(np.array(own, np.int64))
