"""Takes the trend over a date out of gradients, so that it is not mistaken for a season.

In two and a half years of growth, the months that came three times lie lower than the others.
"""

import numpy as np
from scipy import sparse

from .._core.common.cluster import Cluster

# A line of its own for about every two years follows a curve, but leaves most of a yearly cycle.
_PIECE_SECONDS = 2 * 365 * 86_400
# Only placeholders such as the year 9999 span more pieces.
_MAX_PIECES = 1000
# Times within a piece are whole numbers below this, so that sums over rows are exact.
_N_TIMES = 2**16


class Trend:
    """Least-squares lines over equal pieces of the dates' span. Missing dates are a piece too."""

    def __init__(self, seconds: np.ndarray, cluster: Cluster) -> None:
        is_known, self._cluster = np.isfinite(seconds), cluster
        first = cluster.min(float(seconds[is_known].min(initial=np.inf)))
        span = max(cluster.max(float(seconds[is_known].max(initial=-np.inf))) - first, 1.0)
        n_pieces = max(round(min(span / _PIECE_SECONDS, _MAX_PIECES)), 1)
        ticks = np.full(len(seconds), n_pieces * _N_TIMES, np.int64)
        ticks[is_known] = (seconds[is_known] - first) / span * (n_pieces * _N_TIMES - 1)
        self._pieces, times = np.divmod(ticks, _N_TIMES)
        ones = np.ones((len(ticks), 1), np.int64)
        arrays = ones.ravel(), self._pieces, np.arange(len(ticks) + 1)
        self._rows_by_piece = sparse.csc_array(arrays, (n_pieces + 1, len(ticks)))
        self._counts = self._sums(ones).clip(1)
        self._times = self._centred(times[:, None])
        self._squares = self._sums(np.square(self._times)).clip(1)

    def remove(self, values: np.ndarray) -> np.ndarray:
        """`values` and the result are whole numbers, with a row for each date."""
        values = self._centred(values)
        slopes = self._sums(values * self._times) / self._squares
        return values - (slopes[self._pieces] * self._times).astype(np.int64)

    def _centred(self, values: np.ndarray) -> np.ndarray:
        return values - (self._sums(values) // self._counts)[self._pieces]

    def _sums(self, values: np.ndarray) -> np.ndarray:
        return self._cluster.sum(self._rows_by_piece @ values)
