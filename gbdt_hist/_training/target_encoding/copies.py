"""Finds the rows that must not see each other's targets through a target statistic.

Such rows get one key, and so fall in one block. They are:

- the rows of one query;
- copies of a row, as after oversampling or a join, which all have the original's target;
- all rows of a level, where the levels themselves were oversampled, or where a level can have
  the outcome only so many times.

Equal rows are not always copies. In a lookup table, such as sales with each product's list price
as the target, they are separate events, and the statistic should learn from them.
"""

from typing import NamedTuple

import numpy as np

from ..._core.common.threads import Team
from ..._core.data.bin_edges import sample_rows
from ..._input.table import Table
from ..duplicates import count_distinct, hash_columns
from ..rows import Rows

# Values that the first look for copies hashes. Every fit with statistics pays for them.
_FIRST_LOOK_VALUES = 50_000
# Other columns that are hashed. Hashing all 1,501 of one table took a sixth of its fit.
_MAX_HASHED_COLUMNS = 64
# Rows that are sampled to judge one column. They bound the time, and what workers exchange.
_SAMPLED_ROWS = 4000
# Rows share a target if their targets differ this many times less often than any two rows' do.
_AGREEMENT_FACTOR = 10
# The other columns identify a row if they have this many patterns for each distinct row.
_IDENTIFYING_SHARE = 0.75
# With this many distinct rows a level, a statistic loses little by skipping a row's equals.
_AMPLE_DISTINCT_ROWS = 4
# Rows were oversampled if the target explains this share of the variance of their log counts.
_OVERSAMPLED_SHARE = 0.2
# A target of more distinct values than this is cut into so many quantile classes for that test.
_MAX_CLASSES = 32
# Repeats are a join's if this share of them stand together, or come in equal numbers.
_REGULAR_SHARE = 0.9
# Outcomes are capped if this share of the levels that could pass some number of them stop at it.
_CAPPED_SHARE = 0.4
# The share of levels that may pass the cap all the same, as customers who leave twice do.
_UNCAPPED_SHARE = 0.02
# Fewer levels than this may stop at one number by chance.
_MIN_CAPPED_LEVELS = 20


def row_keys(rows: Rows, columns: list[int], team: Team) -> list[np.ndarray]:
    """For each column, a uint32 key for each row."""
    if rows.queries is not None:
        return [rows.queries.astype(np.uint32)] * len(columns)
    numbers, outcomes = rows.shard.numbered(len(rows)), _find_outcomes(rows)
    has_others = rows.table.n_features > 1  # A column alone has equal rows in any case.
    has_copies = has_others and _has_copies(rows, columns, team)
    hashes = _RowHashes.of(rows, columns, team) if has_copies else None
    all_keys = []
    for column in columns:
        keys, codes = numbers, rows.table.column(column)
        if hashes and _are_copies(rows, column, hashes, team):
            keys = hashes.whole.astype(np.uint32)
        is_capped = outcomes is not None and _has_capped_outcomes(rows, column, outcomes)
        if is_capped or (has_others and _has_oversampled_levels(rows, column, team)):
            keys = np.where(codes < 0, keys, codes.astype(np.uint32))
        all_keys.append(keys)
    return all_keys


class _RowHashes(NamedTuple):
    whole: np.ndarray
    #: Without the columns that get statistics.
    others: np.ndarray

    @classmethod
    def of(cls, rows: Rows, columns: list[int], team: Team) -> "_RowHashes":
        others = hash_columns(rows.table, _other_columns(rows.table, columns), team)
        return cls(others ^ hash_columns(rows.table, np.array(columns), team) >> 1, others)


class _Sample:
    """About `n_wanted` rows of all workers, in whole levels, so a row comes with all its copies."""

    def __init__(self, rows: Rows, column: int, n_wanted: int, team: Team) -> None:
        codes, self._cluster = rows.table.column(column), rows.cluster
        chosen = sample_rows(len(rows), n_wanted / rows.n_all, codes.astype(np.uint32))
        #: Those that miss the column are left out.
        self.own_rows = chosen[codes[chosen] >= 0]
        self.levels, self.y = self.gather(codes), self.gather(rows.y)
        y = Table(len(self.levels), np.full(len(self.y), -1), self.y.T)
        self._targets = hash_columns(y, np.arange(y.n_features), team) >> 1

    def gather(self, by_own_row: np.ndarray) -> np.ndarray:
        return self._cluster.join(by_own_row.take(self.own_rows, axis=-1))

    def find_distinct(self, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each pair of a group and a target, one of its rows and their number."""
        pairs = groups.astype(np.uint64) + self._targets
        return np.unique(pairs, return_index=True, return_counts=True)[1:]

    def share_targets(self, groups: np.ndarray, among: np.ndarray | slice = slice(None)) -> bool:
        """Whether some groups have several rows, and those nearly always have one target."""
        groups, targets = groups[among].astype(np.uint64), self._targets[among]
        n_groups = count_distinct(groups)
        n_differing = count_distinct(groups + targets) - n_groups
        shares = np.unique(targets, return_counts=True)[1] / len(targets)
        n_by_chance = (1 - np.square(shares).sum()) * (len(groups) - n_groups)
        return bool(_AGREEMENT_FACTOR * n_differing < n_by_chance)

    def are_oversampled(self, groups: np.ndarray) -> bool:
        """Whether a group's number of rows depends strongly on its target."""
        first_rows, counts = self.find_distinct(groups)
        if len(counts) == 0 or counts.min() == counts.max():
            return False
        shares = (_explained_share(np.log(counts), y[first_rows]) for y in self.y)
        return max(shares) > _OVERSAMPLED_SHARE


def _has_copies(rows: Rows, columns: list[int], team: Team) -> bool:
    """Whether some rows are equal, and such rows nearly always have equal targets too."""
    features = np.union1d(_other_columns(rows.table, columns), columns)
    n_wanted = _FIRST_LOOK_VALUES // min(len(features), _MAX_HASHED_COLUMNS)
    sample = _Sample(rows, max(columns, key=rows.table.n_levels.item), n_wanted, team)
    hashes = hash_columns(rows.table.take(sample.own_rows), features, team)
    return sample.share_targets(rows.cluster.join(hashes))


def _are_copies(rows: Rows, column: int, hashes: _RowHashes, team: Team) -> bool:
    """Whether a statistic of this column should take equal rows for copies."""
    sample = _Sample(rows, column, _SAMPLED_ROWS, team)
    whole, others = map(sample.gather, hashes)
    if sample.are_oversampled(whole):
        return True
    distinct_rows, counts = sample.find_distinct(whole)
    n_levels = count_distinct(sample.levels)
    are_identified = count_distinct(others) >= _IDENTIFYING_SHARE * len(counts)
    if len(counts) > n_levels and not sample.share_targets(sample.levels, distinct_rows):
        # A level's rows differ in their targets, so a copy would tell more than the level does.
        return are_identified or len(counts) >= _AMPLE_DISTINCT_ROWS * n_levels
    # Each level has one target. A lookup table repeats its rows at random, and a join does not.
    in_order = whole[sample.gather(rows.shard.numbered(len(rows))).argsort()]
    n_together = np.count_nonzero(in_order[1:] == in_order[:-1])
    return are_identified and bool(
        n_together >= _REGULAR_SHARE * (len(whole) - len(counts))
        or np.bincount(counts, minlength=1).max() >= _REGULAR_SHARE * len(counts)
    )


def _has_oversampled_levels(rows: Rows, column: int, team: Team) -> bool:
    """Whether the levels of some targets were repeated, perhaps with noise in the other columns.

    A level's first rows would then teach the trees the class shares from before oversampling.
    """
    counts = _count_rows(rows, column)
    # Oversampling leaves the largest class as it was, with one row a level.
    if np.bincount(counts.clip(0, 3), minlength=2)[1:].argmax() != 0:
        return False
    sample = _Sample(rows, column, _SAMPLED_ROWS, team)
    return sample.share_targets(sample.levels) and sample.are_oversampled(sample.levels)


def _find_outcomes(rows: Rows) -> np.ndarray | None:
    """This worker's rows that differ from most rows, if most have the lowest or highest target."""
    if len(rows.y) == 1:
        for find_usual in rows.least, rows.greatest:
            is_outcome = rows.y[0] != find_usual(rows.y[0])
            if 2 * rows.cluster.sum(np.count_nonzero(is_outcome)) <= rows.n_all:
                return np.flatnonzero(is_outcome)
    return None


def _has_capped_outcomes(rows: Rows, column: int, outcomes: np.ndarray) -> bool:
    """Whether levels stop at one number of outcomes, however many rows they have.

    In a monthly panel, "leaves within three months" holds for a customer's last three rows. A
    statistic of those rows would tell each its target. A cap of 1 is left to `effects`.
    """
    n_outcomes = rows.cluster.sum(rows.table.take(outcomes).count_levels(column))[1:]
    has_any = n_outcomes > 0
    n_levels_above = has_any.sum() - np.bincount(n_outcomes[has_any], minlength=1).cumsum()
    cap = np.argmax(n_levels_above <= _UNCAPPED_SHARE * has_any.sum())
    with_room = n_outcomes[has_any & (_count_rows(rows, column) > cap)]
    n_capped = np.count_nonzero(with_room == cap)
    return bool(cap > 1 and n_capped >= max(_MIN_CAPPED_LEVELS, _CAPPED_SHARE * len(with_room)))


def _count_rows(rows: Rows, column: int) -> np.ndarray:
    return rows.cluster.sum(rows.table.count_levels(column))[1:]


def _explained_share(values: np.ndarray, y: np.ndarray) -> float:
    """The share of the values' variance that lies between the classes of y, beyond chance."""
    cuts = np.unique(y)
    if len(cuts) > _MAX_CLASSES:
        cuts = np.sort(y)[:: len(y) // _MAX_CLASSES + 1]
    classes, values = cuts.searchsorted(y), values - values.mean()
    between = np.square(np.bincount(classes, values)) / np.bincount(classes).clip(1)
    # Each class explains one row's variance by chance. Twice that leaves a margin.
    return float(between.sum() / np.square(values).sum()) - 2 * len(cuts) / len(y)


def _other_columns(table: Table, columns: list[int]) -> np.ndarray:
    others = np.delete(np.arange(table.n_features - len(table.derived_from)), columns)
    return others[:: len(others) // _MAX_HASHED_COLUMNS + 1]
