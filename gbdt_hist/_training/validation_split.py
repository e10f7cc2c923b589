"""Which rows are held out for validation."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._core.common.cluster import Cluster
from .._core.data.bin_edges import sample_rows
from .._core.data.level_counts import count_codes
from .._input import ragged
from .._input.shard import WHOLE, Shard
from .outliers import has_extreme_weight
from .rows import Rows, class_totals

#: With fewer rows than this, none can be spared.
MIN_ROWS_TO_SPLIT = 50
#: Up to this many rows, a tenth is too few to stop by.
SMALL_TABLE_ROWS = 10_000
#: The rows or queries that a score needs in order to tell rounds apart.
MIN_VALIDATION_ROWS = SMALL_TABLE_ROWS // 10
# Each fold of a small table then trains on four fifths of it.
_N_FOLDS = 5
# With this many held rows, the coverage of a 90% interval has a standard error of 0.7%.
_ENOUGH_FOLD_ROWS = 2000
# Random numbers are drawn in batches of this size, which bounds their memory on a cluster.
_DRAWS_AT_ONCE = 2**20


class TooFewRowsError(ValueError):
    """No rows can be held out."""


class Split(NamedTuple):
    """Masks of the rows on each side. Rows on neither side are a gap."""

    training: np.ndarray
    validation: np.ndarray

    def parts(self, rows: Rows) -> tuple[Rows, Rows]:
        return rows.take(np.flatnonzero(self.training)), rows.take(np.flatnonzero(self.validation))

    def keeps_whole(self, codes: np.ndarray, cluster: Cluster) -> bool:
        """Whether no code occurs on both sides."""
        training, validation = (cluster.join(np.unique(codes[side])) for side in self)
        return not np.isin(training, validation).any()


@dataclass(frozen=True)
class Splitter:
    """Draws validation rows from `rows`. Queries stay whole, and so do groups of duplicates."""

    rows: Rows
    seed: int
    #: Whether each class gives its share, and at least one row unless that is its last.
    stratified: bool = False
    #: What `duplicate_keys` gave.
    duplicates: np.ndarray | None = None

    def hold_out(self, size: float) -> np.ndarray:
        """A mask of validation rows. `size` is their share if under 1, else their number.

        A row that outweighs all others is kept for training.
        """
        rows = self.rows
        share, kept = size if size < 1 else size / rows.n_all, has_extreme_weight(rows)
        if rows.queries is not None:
            held = _draw_queries(rows.queries, rows.cluster, share, self.seed)
            kept = np.isin(rows.queries, rows.cluster.join(rows.queries[kept]))
        elif self.stratified:
            held = _draw_by_class(rows.y[0], rows.shard, share, self.seed)
        else:
            held = _draw(len(rows), rows.shard, share, self.seed)
        if self.duplicates is not None:
            held = self._draw_duplicates(self.duplicates, share, held)
        spared = held & ~kept
        return spared if rows.cluster.max(spared.any()) else held

    def hold_out_groups(self, groups: np.ndarray, size: float) -> Split:
        """As `hold_out`, in whole groups. Groups of every size and class give their share."""
        rows, cluster = self.rows, self.rows.cluster
        n_groups = int(rows.greatest(groups)) + 1
        sizes = cluster.sum(np.bincount(groups, minlength=n_groups))
        strata = np.zeros(n_groups, int)
        if self.stratified and len(rows.y) == 1:
            # A group counts for the rarest class that it has.
            counts = class_totals(rows.y[0], int(rows.greatest(rows.y[0])) + 1, None, cluster)
            np.maximum.at(strata, groups, (-counts).argsort(kind="stable").argsort()[rows.y[0]])
            strata = cluster.max(strata)
        # The last group of a stratum is never drawn, so one with most of the rows gets its own.
        strata[2 * sizes > rows.n_all] = strata.max() + 1
        by_size = sizes.argsort(kind="stable")[np.count_nonzero(sizes == 0) :]
        share, drawn = size if size < 1 else size / rows.n_all, np.zeros(n_groups, bool)
        drawn[by_size] = _draw_by_class(strata[by_size], WHOLE, share, self.seed)
        return Split(~drawn[groups], drawn[groups])

    def draw_folds(self) -> list[np.ndarray]:
        """Masks of disjoint fifths of a small table: as many as hold enough rows between them."""
        n_wanted = math.ceil(_N_FOLDS * _ENOUGH_FOLD_ROWS / self.rows.n_all)
        folds, is_left = [], np.ones(len(self.rows), bool)
        for n_left in range(_N_FOLDS, 1, -1)[:n_wanted]:
            fold = is_left.copy()
            fold[is_left] = self._take(np.flatnonzero(is_left)).hold_out(1 / n_left)
            folds.append(fold)
            is_left &= ~fold
        return [*folds, is_left & ~has_extreme_weight(self.rows)][:n_wanted]

    def _take(self, chosen: np.ndarray) -> "Splitter":
        duplicates = None if self.duplicates is None else self.duplicates[chosen]
        return replace(self, rows=self.rows.take(chosen), duplicates=duplicates)

    def _draw_duplicates(self, keys: np.ndarray, share: float, by_row: np.ndarray) -> np.ndarray:
        """A class keeps the draw `by_row` if none of its groups is drawn, or far too many rows."""
        rows, by_group = self.rows, np.zeros(len(keys), bool)
        # The number of rows sets the draws of successive folds apart.
        salt = np.random.default_rng([self.seed, rows.n_all]).integers(2**32, dtype=np.uint32)
        by_group[sample_rows(len(keys), share, keys ^ salt)] = True
        labels = rows.y[0] if self.stratified else np.zeros(len(keys), int)
        n_classes = int(rows.greatest(labels)) + 1
        sizes, n_held = (
            class_totals(each, n_classes, None, rows.cluster) for each in (labels, labels[by_group])
        )
        is_fair = (n_held > 0) & (2 * (sizes - n_held) >= (1 - share) * sizes)
        return np.where(is_fair[labels], by_group, by_row)


def _draw_queries(codes: np.ndarray, cluster: Cluster, share: float, seed: int) -> np.ndarray:
    starts = ragged.run_starts(codes)
    own = codes[starts[:-1]]
    queries = np.unique(cluster.join(own))
    drawn = _draw(len(queries), WHOLE, share, seed)
    return drawn[queries.searchsorted(own)].repeat(np.diff(starts))


def _draw_by_class(labels: np.ndarray, shard: Shard, share: float, seed: int) -> np.ndarray:
    # NumPy sorts 16-bit keys in linear time.
    labels = labels.astype(np.int16)
    order = labels.argsort(kind="stable")
    n_classes = shard.cluster.max(int(labels.max(initial=0))) + 1
    own_sizes = count_codes(labels, n_classes)[1:]
    by_class = shard if shard.numbers is None else shard.take(order, labels[order])
    drawn = _draw(len(order), by_class, share, seed)
    own_drawn = np.diff(np.flatnonzero(drawn).searchsorted(own_sizes.cumsum()), prepend=0)
    sizes, n_drawn = shard.cluster.sum(own_sizes), shard.cluster.sum(own_drawn)
    is_emptied = (n_drawn == sizes) & (sizes > 0)
    drawn[by_class.find(ragged.starts(sizes)[is_emptied])] = False
    # Scorers such as ROC AUC need every class.
    is_missed = (n_drawn == 0) & (sizes > 1)
    drawn[by_class.find(ragged.starts(sizes)[is_missed])] = True
    if n_drawn.sum() + is_missed.sum() == is_emptied.sum():
        raise _too_few(sizes.sum())
    held = np.zeros_like(drawn)
    held[order[np.flatnonzero(drawn)]] = True
    return held


def _draw(n_own: int, shard: Shard, share: float, seed: int) -> np.ndarray:
    """Stratified by position: one random item from each of `n_drawn` equal ranges of items.

    Any range of sorted items, such as one class, then gives its share.
    """
    n_items = n_own + shard.n_others
    n_drawn = max(1, math.ceil(round(share * n_items, 6)))
    if n_drawn >= n_items:
        raise _too_few(n_items)
    drawn, generator = np.zeros(n_own, bool), np.random.default_rng(seed)
    for first in range(0, n_drawn, _DRAWS_AT_ONCE):
        edges = np.arange(first, min(first + _DRAWS_AT_ONCE, n_drawn) + 1) * n_items // n_drawn
        drawn[shard.find(generator.integers(edges[:-1], edges[1:]))] = True
    return drawn


def _too_few(n_items: int) -> TooFewRowsError:
    return TooFewRowsError(
        f"With n_samples={n_items} rows, queries or groups, validation_fraction leaves nothing to "
        "train or to validate on. Lower it, pass X_val, or set early_stopping=False."
    )
