"""Ranks the levels of a column by their counts and by ordered target statistics.

Rows are dealt into blocks by a hash. A training row's statistic is the Newton step of its level on
the earlier blocks alone, so it knows nothing of the row's own target (Prokhorenkova et al., 2018).
The model keeps each level's step on all blocks. Both are cut into the same ranks, so a split of the
derived column is a threshold on a ranking of the levels, as tree.pxd describes.

Trees cannot mend the difference between the two, as they never see it. So the rows of a settled
level, whose step one row hardly moves, train on the model's step. Only the first block stays at 0,
from which trees learn what to predict for an unseen level.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from .._core.cluster import Cluster
from .._core.sums import exact_sum
from .._core.threads import Team
from .._data.table import Table
from .rows import Rows

# Every tree scans all statistics, so beyond this many outputs they are those of groups of outputs.
_MAX_OUTPUTS = 32
# A column keeps its Fisher splits if this share of its values is in levels of this many rows.
_FISHER_SHARE, _FISHER_ROWS = 0.25, 10
# A level is settled once the variance of the levels' effects is this many times that of its error,
# and it has this many rows.
_SETTLED_SIGNAL, _SETTLED_ROWS = 8, 3
# Every level starts with this many rows of median weight at the base score.
_PRIOR_ROWS = 10
_N_RANKS = 32
# The ranks are quantiles of up to this many cells.
_SAMPLED_CELLS = 20_000
# A cell is one level in one block. Very many levels get fewer blocks.
_MIN_BLOCKS, _MAX_BLOCKS, _MAX_CELLS = 4, 32, 2**22
# Whole numbers add exactly in doubles, in any order, while they stay well below 2**53.
_GRID_STEPS = 2.0**51

#: Each output's gradients and hessians at the base score.
Slopes = Iterable[tuple[np.ndarray, np.ndarray]]


class Derived(NamedTuple):
    column: int
    #: By stored row of the table, and by code from -1.
    row_ranks: np.ndarray
    level_ranks: np.ndarray


def derive(
    rows: Rows,
    columns: list[int],
    slopes: Slopes,
    n_outputs: int,
    team: Team,
    last: np.ndarray | None,
) -> tuple[list[Derived], list[float], list[int]]:
    """Each column's counts and then its statistics for each output, and each output's noise.

    Last come the columns whose levels are too rare for Fisher splits.
    """
    if not columns:
        return [], [], []
    all_levels = team.map(partial(_Levels, rows.table, *_places(rows, last)), columns)

    def sums(values: np.ndarray | None) -> list[np.ndarray]:
        """These whole numbers are all that the statistics read from the rows."""
        own = team.map(lambda levels: levels.sums(values), all_levels)
        return [rows.cluster.sum(each) for each in own]

    def each_column(method: Callable[..., Derived], *totals: list[np.ndarray]) -> list[Derived]:
        return team.map(lambda given: method(*given), zip(all_levels, *totals, strict=True))

    derived, noises = each_column(_Levels.by_count, sums(None)), []
    # Unit weights have a median of 1, so one huge weight does not swell the prior.
    by_target = partial(_Levels.by_target, prior=_PRIOR_ROWS * _GRID_STEPS / rows.total_weight)

    def noted() -> Slopes:
        for gradient, hessian in slopes:
            noises.append(_level_noise(gradient, hessian, rows.cluster))
            yield gradient, hessian

    for pair in noted() if n_outputs <= _MAX_OUTPUTS else _grouped(noted(), n_outputs, rows):
        gradient, hessian = (_on_grid(each, rows.cluster) for each in pair)
        derived += each_column(by_target, sums(gradient), sums(hessian))
    return derived, noises, [levels.column for levels in all_levels if levels.are_rare]


def _grouped(slopes: Slopes, n_outputs: int, rows: Rows) -> Slopes:
    """The outputs stand in a square. Its rows and columns are the groups, so two name an output."""
    width = math.ceil(math.sqrt(n_outputs))
    groups = np.zeros((width + math.ceil(n_outputs / width), 2, len(rows)))
    for output, (gradient, hessian) in enumerate(slopes):
        # Targets may have any units.
        unit = exact_sum(np.abs(gradient), rows.cluster) or 1.0
        for group in output % width, width + output // width:
            groups[group, 0] += gradient / unit
            groups[group, 1] += hessian
    return map(tuple, groups)


class _Levels:
    """The levels of one column. Missing values are one more."""

    def __init__(self, table: Table, places: np.ndarray, first_last: int, column: int) -> None:
        self.column, self._stored, self._codes = column, table.rows, table.columns[column]
        n_levels = int(table.n_levels[column]) + 1
        self._shape = min(max(_MAX_CELLS // n_levels, _MIN_BLOCKS), _MAX_BLOCKS), n_levels
        # The blocks before any `last` row.
        self._n_open_blocks = max(first_last * self._shape[0] >> 16, 1)
        cells = (places * self._shape[0] >> 16).astype(np.int64) * n_levels + 1
        cells += self._codes if table.rows is None else self._codes[table.rows]
        self._cells = cells.astype(np.int32) if math.prod(self._shape) < 2**31 else cells

    def sums(self, values: np.ndarray | None) -> np.ndarray:
        """Blocks by levels."""
        sums = np.bincount(self._cells, values, math.prod(self._shape))
        return sums.astype(np.float64, copy=False).reshape(self._shape)

    def by_count(self, counts: np.ndarray) -> Derived:
        """This comes first: all ranks are quantiles by these counts."""
        filled, by_level = np.flatnonzero(counts), counts.sum(axis=0)
        self._counts, self._sample = by_level, filled[:: len(filled) // _SAMPLED_CELLS + 1]
        self._sample_counts, present = counts.take(self._sample), by_level[1:]
        self.are_rare = present[present >= _FISHER_ROWS].sum() < _FISHER_SHARE * present.sum()
        return self._ranked(np.broadcast_to(by_level, self._shape), by_level)

    def by_target(self, gradients: np.ndarray, hessians: np.ndarray, prior: float) -> Derived:
        gradients, hessians = gradients.cumsum(axis=0), hessians.cumsum(axis=0)
        steps = np.zeros((self._shape[0] + 1, self._shape[1]), np.float32)
        steps[1:] = -gradients / (hessians + prior)
        n_open = self._n_open_blocks
        signal, noise = _signal_and_noise(gradients[:n_open], hessians[:n_open])
        settled = self._counts / self._counts.sum() * signal > _SETTLED_SIGNAL * noise
        settled &= self._counts >= _SETTLED_ROWS
        steps[1:, settled] = steps[n_open, settled]
        return self._ranked(steps[:-1], steps[-1])

    def _ranked(self, by_cell: np.ndarray, by_level: np.ndarray) -> Derived:
        by_cell = np.ascontiguousarray(by_cell, np.float32)
        sample = by_cell.take(self._sample)
        edges = _rank_edges(sample, self._sample_counts)
        row_ranks = np.zeros(len(self._codes), np.uint8)
        stored = slice(None) if self._stored is None else self._stored
        row_ranks[stored] = _ranks(by_cell.take(self._cells), edges)
        return Derived(self.column, row_ranks, _ranks(by_level.astype(np.float32), edges))


def _signal_and_noise(gradients: np.ndarray, hessians: np.ndarray) -> tuple[float, float]:
    """The variances of the levels' effects, and of the error of a level that held all rows.

    From running sums by block. The steps of two halves share their effect and none of their error.
    """
    middle = (len(gradients) - 1) // 2
    in_both = (hessians[middle] > 0) & (hessians[-1] > hessians[middle])
    if not in_both.any():
        return 0.0, 0.0
    gradients, hessians = (
        np.diff(sums[[middle, -1]][:, in_both], axis=0, prepend=0) for sums in (gradients, hessians)
    )
    steps, precisions = gradients / hessians, hessians.prod(axis=0) / hessians.sum(axis=0)
    noise = np.mean(precisions * np.square(steps[0] - steps[1])) / _GRID_STEPS
    # Else a few large levels with an effect would vouch for many small ones without.
    weights = np.minimum(precisions, np.median(precisions))
    steps -= np.average(steps, axis=1, weights=weights, keepdims=True)
    return np.average(steps.prod(axis=0), weights=weights), noise


def _rank_edges(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    shares = np.arange(1, _N_RANKS) / _N_RANKS
    edges = np.quantile(values, shares, weights=counts, method="inverted_cdf")
    # Values that equal an edge but for rounding stay below it, whatever the scale of y.
    slack = 1e-5 * np.abs(edges).mean()
    # A value that fills a rank gets one to itself, and so does the 0 of unseen levels.
    alone = np.r_[edges[1:][edges[1:] == edges[:-1]], 0]
    return np.unique(np.r_[edges + slack, alone + slack, alone - slack])


def _ranks(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """From 1, since binning treats zeros apart. With so few edges, this beats a search."""
    ranks = np.ones(len(values), np.uint8)
    for edge in edges:
        ranks += (values > edge).view(np.uint8)
    return ranks


def _places(rows: Rows, last: np.ndarray | None) -> tuple[np.ndarray, int]:
    """Each row's place in the order, below 2**16, and where those of the `last` rows begin.

    The rows of a query share their targets, and so their place.
    """
    places = rows.shard.numbered(len(rows)) if rows.queries is None else rows.queries
    places = places.astype(np.uint32)
    for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35):
        places = (places ^ places >> shift) * np.uint32(factor)
    places >>= 16
    if last is None:
        return places, 2**16
    cut = 2**16 - 2**16 * rows.cluster.sum(int(last.sum())) // rows.n_all - 1
    return np.where(last, cut + (places * (2**16 - cut) >> 16), places * cut >> 16), cut


def _on_grid(values: np.ndarray, cluster: Cluster) -> np.ndarray:
    return np.rint(values / (exact_sum(np.abs(values), cluster) or 1.0) * _GRID_STEPS)


def _level_noise(gradient: np.ndarray, hessian: np.ndarray, cluster: Cluster) -> float:
    """Parting normal errors by their sign explains 2 / pi of their variance."""
    size = exact_sum(np.abs(gradient), cluster) or 1.0
    variance = exact_sum(np.square(gradient / size), cluster) / (exact_sum(hessian, cluster) or 1.0)
    return size * math.sqrt(2 / math.pi * variance)
