"""Scores how closely gradients repeat from one year to the next.

The month and the day of the year can fit any course over time: a curve, a change of level or a
random walk. A forecast then replays an earlier year, which is right only if the years are alike.
"""

import math

import numpy as np
from scipy import sparse

from .._core.common.cluster import Cluster
from .._core.objective.losses import logarithm
from .._input.zones import DAY_SECONDS
from .trend import Trend

# A fortnight averages out the weekdays, and still follows a season. The last of a year is longer.
_FORTNIGHT_DAYS, _FORTNIGHTS = 14, 26
_WEEK_DAYS = 7
# Days are also numbered as if all months had this many, so that each date has one place in a year.
_MONTH_DAYS = 31
# Changes over a week share their days with others, which adds to the variance of a correlation.
_OVERLAP = 1.5


class Season:
    """Compares each fortnight, and each day, with the one a year before."""

    def __init__(self, seconds: np.ndarray, trend: Trend, cluster: Cluster) -> None:
        self._trend, self._cluster = trend, cluster
        rows = np.flatnonzero(np.isfinite(seconds))
        own = np.floor(seconds[rows] / DAY_SECONDS).astype(np.int64)
        self._days = days = np.unique(cluster.join(np.unique(own)))
        self._rows_by_day = _indicator(days.searchsorted(own), rows, (len(days), len(seconds)))
        self._counts = self._sums(np.ones((len(seconds), 1), np.int64))
        dates = days.astype("M8[D]")
        months, years = dates.astype("M8[M]"), dates.astype("M8[Y]")
        self._places = _MONTH_DAYS * months.astype(np.int64) + (dates - months).astype(np.int64)
        in_year = ((dates - years).astype(np.int64) // _FORTNIGHT_DAYS).clip(max=_FORTNIGHTS - 1)
        fortnights = _FORTNIGHTS * years.astype(np.int64) + in_year
        self._fortnights, codes = np.unique(fortnights, return_inverse=True)
        shape = len(self._fortnights), len(days)
        self._days_by_fortnight = _indicator(codes, np.arange(len(days)), shape)

    def scores(self, probes: np.ndarray) -> np.ndarray:
        """Two for each column of whole numbers. Each is about standard normal without a season."""
        return np.concatenate([self._smooth_scores(probes), self._holiday_scores(probes)])

    def _smooth_scores(self, probes: np.ndarray) -> np.ndarray:
        """Whether fortnights that are a year apart differ less than any two, without the trend."""
        counts = self._days_by_fortnight @ self._counts
        means = self._days_by_fortnight @ self._sums(self._trend.remove(probes)) / counts
        later, earlier = _pairs(self._fortnights, _FORTNIGHTS)
        if (n_free := len(later) - 1) < 1:
            return np.zeros(probes.shape[1])
        changes, weights = _differences(means, counts, later, earlier)
        changes -= _mean(changes, weights)
        yearly = _mean(np.square(changes), weights) * len(later) / n_free
        # Adding 1, the probes' unit, keeps a constant from dividing by zero.
        ratios = (2 * _mean(np.square(means), counts) + 1) / (yearly + 1)
        return np.array(list(map(logarithm, ratios))) * math.sqrt(n_free)

    def _holiday_scores(self, probes: np.ndarray) -> np.ndarray:
        """Whether a day's change since the week before correlates with that of a year earlier."""
        days, week_before = _pairs(self._days, _WEEK_DAYS)
        means = self._sums(probes) / self._counts
        changes, weights = _differences(means, self._counts, days, week_before)
        later, earlier = _pairs(self._places[days], 12 * _MONTH_DAYS)
        if not len(later):
            return np.zeros(probes.shape[1])
        changes = (changes - _mean(changes, weights)) * np.sqrt(weights)
        one, other = changes[later], changes[earlier]
        sizes = np.sqrt(np.square(one).sum(axis=0) * np.square(other).sum(axis=0)) + 1
        return (one * other).sum(axis=0) / sizes * math.sqrt(len(later) / _OVERLAP)

    def _sums(self, values: np.ndarray) -> np.ndarray:
        return self._cluster.sum(self._rows_by_day @ values)


def _indicator(groups: np.ndarray, members: np.ndarray, shape: tuple[int, int]) -> sparse.coo_array:
    return sparse.coo_array((np.ones(len(groups), np.int64), (groups, members)), shape)


def _pairs(times: np.ndarray, lag: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the later and the earlier of all distinct times that are `lag` apart."""
    return np.intersect1d(times, times + lag, assume_unique=True, return_indices=True)[1:]


def _differences(
    means: np.ndarray, counts: np.ndarray, later: np.ndarray, earlier: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """With their weights, which are the inverses of their variances."""
    return means[later] - means[earlier], 1 / (1 / counts[later] + 1 / counts[earlier])


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (values * weights).sum(axis=0) / weights.sum()
