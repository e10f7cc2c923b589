"""Ranks the levels of a column by ordered target statistics (Prokhorenkova et al., 2018).

A hash puts the rows in a random order, which is cut into blocks. A training row's statistic is the
Newton step of its level on the earlier blocks alone, so it knows nothing of the row's own
target. The model keeps each level's step on all blocks. Both are cut into the same ranks, so a
split of the derived column is a threshold on a ranking of the levels, as tree.pxd describes.

A level's first rows have no earlier ones. They teach the trees what to predict for an unseen level.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..._core.common.threads import Team
from ..._core.data.level_counts import sum_by_code
from ..._input.table import LARGE_LEVEL_ROWS, Table
from .effects import find_priors, noise_share
from .slices import map_levels

#: Positions in the random order of the rows. They are the top 16 bits of a hash.
N_POSITIONS = 2**16
# A level whose rows fill fewer blocks than this counts as small, since they are copies of a few.
_LARGE_LEVEL_BLOCKS = 4
# A column keeps its Fisher splits if this share of its values is in large levels.
_FISHER_SHARE = 0.25
# Quantiles that a statistic is cut into. With the extra edges below, a rank fits in a byte.
_N_RANKS = 64
# A cell is one level in one block. The quantiles are of up to this many cells, to bound the time.
_SAMPLED_CELLS = 20_000
# More blocks let a row see more earlier rows. Very many levels get fewer, to bound the memory.
_MIN_BLOCKS, _MAX_BLOCKS, _MAX_CELLS = 4, 32, 2**22


class DerivedColumn(NamedTuple):
    """A ranking of a column's levels, which trees split like a numeric column."""

    #: The user's column.
    column: int
    #: By stored row of the table.
    row_ranks: np.ndarray
    #: For missing values, each level, and an unseen level.
    level_ranks: np.ndarray
    #: The outputs whose gradients it is made from. None stands for all.
    outputs: Sequence[int] | None = None


class LevelBlocks:
    """The rows of one column, by block and level. Missing values are level 0.

    `place_rows` puts the rows in order. Those from position `first_held` on are validation
    rows, which tests skip.
    """

    def __init__(self, table: Table, column: int, first_held: int) -> None:
        self.column, self._table = column, table
        #: Whether `derive` has found an effect of any level other than the missing one.
        self.has_effect = False
        #: For each call of `derive`, the share of the variance that the levels leave unexplained.
        self.noise_shares: list[float] = []
        n_levels = int(table.n_levels[column]) + 1
        n_blocks = min(max(_MAX_CELLS // n_levels, _MIN_BLOCKS), _MAX_BLOCKS)
        self._shape = n_blocks, n_levels
        # The first blocks are the smallest, so that few rows of a large level lack earlier ones.
        self._n_tested_blocks = max(int(math.sqrt(first_held / N_POSITIONS) * n_blocks), 1)
        self._cells = np.empty(table.n_rows, np.int64)

    def place_rows(self, rows: slice, positions: np.ndarray) -> None:
        """Give these rows their blocks. All rows need one before the methods below."""
        (n_blocks, n_levels), stored = self._shape, self._table.rows
        blocks = np.sqrt(positions, dtype=np.float32) * (n_blocks / math.sqrt(N_POSITIONS))
        codes = self._table.columns[self.column][rows if stored is None else stored[rows]]
        self._cells[rows] = blocks.astype(np.int64) * n_levels + 1 + codes

    def sums(self, values: np.ndarray | None) -> np.ndarray:
        """Blocks by levels, over this worker's rows."""
        return sum_by_code(self._cells, values, math.prod(self._shape)).reshape(self._shape)

    def set_counts(self, counts: np.ndarray, team: Team) -> None:
        """Take the `sums` of all workers' rows. The methods below need them."""
        is_filled = np.empty(self._shape, bool)

        def count(levels: slice) -> tuple[np.ndarray, ...]:
            own = np.greater(counts[:, levels], 0, out=is_filled[:, levels])
            return counts[:, levels].sum(axis=0), own.sum(axis=0), own.argmax(axis=0)

        by_level, n_filled, self._first_blocks = map_levels(count, self._shape[1], team)
        self._largest_level = 1 + by_level[1:].argmax()
        filled = np.flatnonzero(is_filled)
        self._sample = filled[:: len(filled) // _SAMPLED_CELLS + 1]
        self._sample_counts = counts.take(self._sample)
        self._is_large = by_level >= LARGE_LEVEL_ROWS
        self._is_large &= n_filled >= _LARGE_LEVEL_BLOCKS
        n_in_large, n_present = by_level[1:][self._is_large[1:]].sum(), by_level[1:].sum()
        self.suits_fisher_splits = bool(n_in_large >= _FISHER_SHARE * n_present)

    def small_levels_matter(self, gradients: np.ndarray, hessians: np.ndarray, team: Team) -> bool:
        """Whether the small levels have an effect on the output that has these sums."""
        priors = self._priors(_centred(gradients, hessians), hessians, 1.0, team)
        return bool(np.isfinite(priors[1:][~self._is_large[1:]]).any())

    def derive(
        self, gradients: np.ndarray, hessians: np.ndarray, row_hessian: float, team: Team
    ) -> DerivedColumn | None:
        """The statistic for these sums of one output, or None if no level has an effect."""
        gradients = _centred(gradients, hessians)
        priors = self._priors(gradients, hessians, row_hessian, team)
        self.noise_shares.append(noise_share(priors[self._largest_level], row_hessian))
        if np.isinf(priors).all():
            return None
        self.has_effect |= bool(np.isfinite(priors[1:]).any())
        statistics = np.zeros((self._shape[0] + 1, self._shape[1]), np.float32)

        def fill(own: slice) -> tuple[()]:
            weights = hessians[:, own].cumsum(axis=0) + priors[own]
            statistics[1:, own] = -gradients[:, own].cumsum(axis=0) / weights
            return ()

        map_levels(fill, self._shape[1], team)
        edges = _rank_edges(statistics.take(self._sample), self._sample_counts)
        level_ranks = _ranks(np.append(statistics[-1], np.float32(0)), edges)
        if statistics.size < len(self._cells):
            row_ranks = self._by_row(_ranks(statistics.ravel(), edges).take, team)
        else:
            row_ranks = self._by_row(lambda cells: _ranks(statistics.take(cells), edges), team)
        return DerivedColumn(self.column, self._by_stored_row(row_ranks), level_ranks)

    def codes_with_first_rows_as(self, unseen: int, team: Team) -> np.ndarray:
        """The codes by stored row, with each level's first block hidden as the code `unseen`."""
        n_levels = self._shape[1]
        is_first = np.zeros(self._shape, bool)
        is_first[self._first_blocks[1:], np.arange(1, n_levels)] = True
        codes = self._table.column(self.column).astype(np.min_scalar_type(-n_levels))
        np.putmask(codes, self._by_row(is_first.take, team), unseen)
        return self._by_stored_row(codes)

    def _priors(
        self, gradients: np.ndarray, hessians: np.ndarray, row_hessian: float, team: Team
    ) -> np.ndarray:
        tested = slice(self._n_tested_blocks)
        return find_priors(gradients[tested], hessians[tested], self._is_large, row_hessian, team)

    def _by_row(self, of_cells: Callable[[np.ndarray], np.ndarray], team: Team) -> np.ndarray:
        cells = self._cells
        return np.concatenate(team.map_rows(lambda rows: of_cells(cells[rows]), len(cells)))

    def _by_stored_row(self, values: np.ndarray) -> np.ndarray:
        if self._table.rows is None:
            return values
        stored = np.zeros(len(self._table.columns[self.column]), values.dtype)
        stored[self._table.rows] = values
        return stored


def _centred(gradients: np.ndarray, hessians: np.ndarray) -> np.ndarray:
    """Centre the levels' gradients, so that an effect of missing values is not taken for theirs."""
    if not hessians[:, 0].any():
        return gradients
    return gradients - hessians * (gradients[:, 1:].sum() / max(hessians[:, 1:].sum(), 1))


def _rank_edges(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    shares = np.arange(1, _N_RANKS) / _N_RANKS
    edges = np.quantile(values, shares, weights=counts, method="inverted_cdf")
    # Values that equal an edge but for rounding stay below it, whatever the scale of y.
    slack = 1e-5 * np.abs(edges).mean()
    # A value that fills a rank gets one to itself, and so does the 0 of unseen levels.
    own_rank = np.r_[edges[1:][edges[1:] == edges[:-1]], 0]
    return np.unique(np.r_[edges + slack, own_rank + slack, own_rank - slack])


def _ranks(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Each value's rank, from 1 since binning treats zeros apart. Few edges need no search."""
    ranks = np.ones(len(values), np.uint8)
    for edge in edges.astype(np.float32):
        ranks += (values > edge).view(np.uint8)
    return ranks
