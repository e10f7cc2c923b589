"""Changes the levels that a model holds, without changing any prediction.

Each categorical column has an *entry* for missing values, one for each level, and one for unseen
levels, as a ranking does. Arrays by entry hold those of all columns, end to end.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from .._core.common.tree import LISTED, NO_RANKS, RANKED
from .._input import ragged
from .._input.column import Kind
from .._input.levels import LevelFlag
from .._input.new_levels import find_codes
from .._input.orders import Order
from .._input.schema import Schema
from .._input.spelling import spell_numbers
from .._input.table import FEW_LEVELS, LARGE_LEVEL_ROWS
from .derived import with_derived
from .forest import Forest, place_levels
from .model import Model

# Where this share of a column's values is in large levels, few new ones are to be expected.
_CLOSED_SHARE = 0.9
# The training rows of the entry for unseen levels.
_NO_ROWS = np.zeros(1, np.int64)


class _Entries:
    """By column, its number of entries, its first entry, and the entry of its unseen levels."""

    def __init__(self, schema: Schema) -> None:
        self.sizes = np.where(schema.n_levels < 0, 0, schema.n_levels + 2)
        self.firsts = ragged.starts(self.sizes)
        is_apart = schema.n_codes > schema.n_levels
        # Without a code of their own, unseen levels share the first entry with missing values.
        self.unseen = self.firsts + is_apart * (self.sizes - 1)

    def of(self, column: int) -> slice:
        return slice(first := self.firsts.item(column), first + self.sizes.item(column))

    def sent_left(self, forest: Forest) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a split that lists levels and an entry that it sends left."""
        splits = forest.splits
        missing = np.flatnonzero((splits["categorical"] == LISTED) & (splits["missing_left"] != 0))
        split_indices = np.append(np.arange(len(splits)).repeat(splits["n_levels"]), missing)
        codes = np.append(forest.listed_levels(), np.full(len(missing), -1))
        return split_indices, self.firsts[splits["feature"][split_indices]] + 1 + codes


def rankings_in_use(forest: Forest) -> Iterator[tuple[int, int, np.ndarray]]:
    """Each ranking's column, its start in `ranks`, and the splits that read it."""
    ranked = np.flatnonzero(forest.splits["categorical"] == RANKED)
    starts = forest.splits["first_level"][ranked]
    for start in np.unique(starts).tolist():
        own = ranked[starts == start]
        yield int(forest.splits["feature"][own[0]]), start, own


def sides_of_ranks(thresholds: np.ndarray) -> np.ndarray:
    """For each rank, a number that two ranks share if none of the thresholds parts them."""
    return np.sort(thresholds).searchsorted(np.arange(256))


def without_spare_levels(model: Model, counts: Mapping[int, np.ndarray]) -> Model:
    """Drop the levels that act as unseen ones, which may be e-mail addresses or account numbers.

    `counts` has each column's training rows: those that miss it, and then those of each level.
    """
    schema, levels, flags, sources = model.schema, {}, {}, {}
    if not schema.levels:
        return model
    entries, columns = _Entries(schema), sorted(schema.levels)
    n_rows = np.concatenate([part for column in columns for part in (counts[column], _NO_ROWS)])
    differs = _differs_from_unseen(model.forest, entries)
    is_kept, all_flags = _choose_levels(differs, n_rows, entries.sizes[columns])
    for column, own_flags in zip(columns, all_flags.tolist(), strict=True):
        kept = is_kept[entries.of(column)][1:-1]
        levels[column], sources[column] = schema.levels[column][kept], kept.nonzero()[0]
        if _drops_numbers(schema, column, kept):
            own_flags |= LevelFlag.PRUNED_NUMBERS
        if schema.has_flag(column, LevelFlag.COMMON_ONLY):
            own_flags = own_flags & ~LevelFlag.CLOSED | LevelFlag.PRUNED | LevelFlag.COMMON_ONLY
        flags[column] = LevelFlag(own_flags)
    pruned = replace(schema, levels=levels, level_flags=flags, earlier_levels=None)
    keeps_codes = ((pruned.n_levels == schema.n_levels) & (pruned.n_codes == schema.n_codes)).all()
    if keeps_codes and len(model.forest.ranks) == 0:
        return Model(pruned, model.forest, model.link)
    return _recode(model, pruned, sources)


def with_schema(model: Model, schema: Schema) -> Model:
    """The model over more levels. Those that it did not have act as unseen ones."""
    model = with_derived(model, schema.derived)
    sources = {j: find_codes(model.schema, j, levels) for j, levels in schema.levels.items()}
    forest = _move_ordered_splits(model.forest, model.schema.orders, schema.orders)
    return _recode(Model(model.schema, forest, model.link), schema, sources)


def _move_ordered_splits(
    forest: Forest, old: Mapping[int, Order], new: Mapping[int, Order]
) -> Forest:
    """Where an order has gained levels, a threshold follows the last level that it sent left."""
    for column, order in old.items():
        if len(new[column].levels) > len(order.levels):
            splits = forest.splits.copy()
            thresholds = splits["threshold"]
            own = (splits["feature"] == column) & np.isfinite(thresholds)
            n_left = np.arange(len(order.levels)).searchsorted(thresholds[own], "right")
            thresholds[own] = np.append(-1, new[column].find(order.levels))[n_left] + 0.5
            forest = replace(forest, splits=splits)
    return forest


def _differs_from_unseen(forest: Forest, entries: _Entries) -> np.ndarray:
    """By entry, whether any split sends it another way than an unseen level."""
    columns, n_entries = forest.splits["feature"], entries.sizes.sum()
    split_indices, left = entries.sent_left(forest)
    unseen_left = np.zeros(len(columns), bool)
    unseen_left[split_indices[left == entries.unseen[columns[split_indices]]]] = True
    n_unseen_left = np.bincount(columns[unseen_left], minlength=len(entries.sizes))
    n_left_too = np.bincount(left[unseen_left[split_indices]], minlength=n_entries)
    differs = n_left_too < n_unseen_left.repeat(entries.sizes)
    differs[left[~unseen_left[split_indices]]] = True
    for column, start, own in rankings_in_use(forest):
        ranks = forest.ranks[start:][: entries.sizes[column]]
        sides = sides_of_ranks(forest.splits["threshold"][own])[ranks]
        unseen = entries.unseen[column] - entries.firsts[column]
        differs[entries.of(column)] |= sides != sides[unseen]
    return differs


def _choose_levels(
    differs: np.ndarray, n_rows: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Whether to keep each entry, and each column's flags. `sizes` has its number of entries."""
    firsts, n_levels = ragged.starts(sizes), sizes - 2

    def by_column(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, firsts, dtype=np.int64)

    is_level = np.ones(len(differs), bool)
    is_level[firsts] = is_level[firsts + sizes - 1] = False
    n_rows, is_apart = n_rows * is_level, differs[firsts]
    total, is_large = by_column(n_rows), n_rows >= LARGE_LEVEL_ROWS
    # The warning about new levels must know the large levels of a column that has few.
    is_used = is_apart | (by_column(differs & is_level) > 0)
    kept = differs | is_large & (is_used & (n_levels <= FEW_LEVELS)).repeat(sizes)
    # LightGBM would read a dropped level as missing, so all stay unless they are identifiers.
    may_store_all = (total >= LARGE_LEVEL_ROWS * n_levels) | (2 * by_column(n_rows * kept) > total)
    kept |= (is_apart & may_store_all).repeat(sizes)
    is_closed = by_column(n_rows * (kept & is_large)) > _CLOSED_SHARE * total
    is_pruned = by_column(is_level & ~kept) > 0
    flags = is_apart * LevelFlag.UNSEEN_APART.value + is_closed * LevelFlag.CLOSED.value
    return kept, flags + is_pruned * LevelFlag.PRUNED.value


def _drops_numbers(schema: Schema, column: int, kept: np.ndarray) -> bool:
    """Whether this fit or an earlier one drops text that spells a number."""
    if schema.kinds.item(column) != Kind.TEXT:
        return False
    if schema.has_flag(column, LevelFlag.PRUNED_NUMBERS):
        return True
    return spell_numbers(schema.levels[column][~kept])


def _recode(model: Model, schema: Schema, sources: Mapping[int, np.ndarray]) -> Model:
    """The model over another schema. `sources` has, by column, the old code of each new level."""
    forest, old, new = model.forest, _Entries(model.schema), _Entries(schema)
    old_entries = old.firsts.repeat(new.sizes)  # By new entry, the old one.
    for column, codes in sources.items():
        own = old_entries[new.of(column)]
        own[1:-1] += 1 + codes.astype(np.int64)
        own[-1] = old.unseen[column]

    splits = forest.splits.copy()
    split_indices, left = _replace_entries(*old.sent_left(forest), old_entries)
    columns = splits["feature"][split_indices]
    codes = left - new.firsts[columns] - 1
    is_listed = (codes >= 0) & (codes < schema.n_codes[columns])
    levels = np.sort(split_indices[is_listed] << 32 | codes[is_listed]).astype(np.int32)
    splits["n_levels"] = np.bincount(split_indices[is_listed], minlength=len(splits))
    splits["first_level"] = 0
    level_offsets = place_levels(splits, forest.split_offsets)

    rankings, n_ranks = [NO_RANKS], 0
    for column, start, readers in rankings_in_use(forest):
        rankings.append(forest.ranks[start + old_entries[new.of(column)] - old.firsts[column]])
        splits["first_level"][readers] = n_ranks
        n_ranks += len(rankings[-1])
    ranks = np.concatenate(rankings)
    forest = replace(forest, splits=splits, levels=levels, level_offsets=level_offsets, ranks=ranks)
    return Model(schema, forest, model.link)


def _replace_entries(
    split_indices: np.ndarray, entries: np.ndarray, old_entries: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Replace each pair's old entry by all the new entries that `old_entries` maps to it."""
    order = old_entries.argsort(kind="stable")
    n_new = np.bincount(old_entries, minlength=entries.max(initial=0) + 1)
    firsts, lengths = ragged.starts(n_new)[entries], n_new[entries]
    return split_indices.repeat(lengths), order[ragged.ranges(firsts, lengths)]
