"""Changes the levels that a model holds, without changing any prediction.

Arrays by level have an entry for missing values, one for each level, and one for unseen levels.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from .._core.tree import LISTED, NO_RANKS, RANKED
from .._data import ragged
from .._data.column import Kind
from .._data.levels import LevelFlag
from .._data.new_levels import find_codes
from .._data.schema import Schema
from .._data.spelling import find_spellings
from .._data.table import FEW_LEVELS, LARGE_LEVEL_ROWS
from .forest import Forest, place_levels
from .model import Model

# Where this share of a column's values is in large levels, few new ones are to be expected.
_CLOSED_SHARE = 0.9


def rankings_in_use(forest: Forest) -> Iterator[tuple[int, int, np.ndarray]]:
    """Each ranking's column, its start in `ranks`, and the splits that read it."""
    ranked = np.flatnonzero(forest.splits["categorical"] == RANKED)
    starts = forest.splits["first_level"][ranked]
    for start in np.unique(starts).tolist():
        own = ranked[starts == start]
        yield int(forest.splits["feature"][own[0]]), start, own


def differs_from_unseen(model: Model) -> dict[int, np.ndarray]:
    """By column and level, whether any split sends it another way than an unseen level."""
    schema, forest = model.schema, model.forest
    differs = {column: np.zeros(len(levels) + 2, bool) for column, levels in schema.levels.items()}
    for column, start, own in rankings_in_use(forest):
        ranks = forest.ranks[start + 1 + _own_codes(schema, column)]
        sides = np.unique(forest.splits["threshold"][own]).searchsorted(np.arange(256))[ranks]
        differs[column] |= sides != sides[-1]
    for column, own in _listing_splits(forest):
        owners, codes = _left_codes(forest, own)
        unseen_left = np.zeros(len(own), bool)
        unseen_left[owners[codes == schema.unseen_code(column)]] = True
        size = len(differs[column])
        n_with_unseen = np.bincount(codes[unseen_left[owners]] + 1, minlength=size)
        n_without = np.bincount(codes[~unseen_left[owners]] + 1, minlength=size)
        differs[column][:-1] |= ((n_with_unseen < unseen_left.sum()) | (n_without > 0))[:-1]
    return differs


def without_spare_levels(model: Model, counts: Mapping[int, np.ndarray]) -> Model:
    """Drop the levels that act as unseen ones, which may be e-mail addresses or account numbers.

    `counts` has each column's training rows: those that miss it, and then those of each level.
    """
    schema, levels, flags = model.schema, {}, {}
    if not schema.levels:
        return model
    for column, differs in differs_from_unseen(model).items():
        kept, rows = differs[1:-1], counts[column][1:]
        is_large, is_apart = rows >= LARGE_LEVEL_ROWS, bool(differs[0])
        if differs.any() and len(rows) <= FEW_LEVELS:
            kept |= is_large  # The warning about new levels must know them.
        if is_apart and 2 * rows[kept].sum() > rows.sum():
            kept[:] = True  # LightGBM would read the others as missing.
        levels[column], flag = (
            schema.levels[column][kept],
            LevelFlag(is_apart * LevelFlag.UNSEEN_APART),
        )
        if rows[kept & is_large].sum() > _CLOSED_SHARE * rows.sum():
            flag |= LevelFlag.CLOSED
        dropped = schema.levels[column][~kept]
        if len(dropped):
            flag |= LevelFlag.PRUNED
        if schema.kinds[column] == Kind.TEXT and find_spellings(
            dropped[:: len(dropped) // 100 + 1]
        ):
            flag |= LevelFlag.PRUNED_NUMBERS
        flags[column] = flag | schema.level_flags.get(column, 0) & LevelFlag.PRUNED_NUMBERS
    return with_schema(model, replace(schema, levels=levels, level_flags=flags))


def with_schema(model: Model, schema: Schema) -> Model:
    """The model over other levels. Those that it did not have act as unseen ones."""
    old, forest = model.schema, model.forest
    sources = {column: _old_codes(old, schema, column) for column in schema.levels}
    splits, rankings, n_ranks = forest.splits.copy(), [NO_RANKS], 0
    for column, start, own in rankings_in_use(forest):
        rankings.append(forest.ranks[start + 1 + sources[column]])
        splits["first_level"][own] = n_ranks
        n_ranks += len(rankings[-1])
    keys = [np.zeros(0, np.int64)]
    for column, own in _listing_splits(forest):
        listable = sources[column][1 : 1 + schema.n_codes[column]]
        owners, codes = _recoded(*_left_codes(forest, own), listable)
        splits["n_levels"][own] = np.bincount(owners, minlength=len(own))
        keys.append(own[owners] << 32 | codes)
    is_ranked = splits["categorical"] == RANKED
    starts = splits["first_level"][is_ranked]
    splits["first_level"] = 0
    level_offsets = place_levels(splits, forest.split_offsets)
    splits["first_level"][is_ranked] = starts
    forest = replace(
        forest,
        splits=splits,
        levels=np.sort(np.concatenate(keys)).astype(np.int32),
        level_offsets=level_offsets,
        ranks=np.concatenate(rankings),
    )
    return Model(schema, forest, model.link)


def _own_codes(schema: Schema, column: int) -> np.ndarray:
    """The codes of missing values, of each level, and of unseen levels."""
    return np.append(np.arange(-1, len(schema.levels[column])), schema.unseen_code(column))


def _old_codes(old: Schema, new: Schema, column: int) -> np.ndarray:
    """By level of the new schema, the code that stood for it in the old one."""
    codes = find_codes(old, column, new.levels[column])
    return np.r_[-1, codes.astype(np.int64), old.unseen_code(column)]


def _listing_splits(forest: Forest) -> Iterator[tuple[int, np.ndarray]]:
    """Each column that splits list levels of, and those splits."""
    listing = np.flatnonzero(forest.splits["categorical"] == LISTED)
    columns = forest.splits["feature"][listing]
    for column in np.unique(columns).tolist():
        yield column, listing[columns == column]


def _left_codes(forest: Forest, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a position in `chosen` and a code, from -1, that this split sends left."""
    missing = np.flatnonzero(forest.splits["missing_left"][chosen])
    owners = np.arange(len(chosen)).repeat(forest.splits["n_levels"][chosen])
    codes = np.append(forest.listed_levels(chosen), np.full(len(missing), -1))
    return np.append(owners, missing), codes


def _recoded(
    owners: np.ndarray, codes: np.ndarray, sources: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Replace each pair's old code by all the new codes whose source it is."""
    order = sources.argsort(kind="stable")
    firsts, ends = (sources[order].searchsorted(codes, side) for side in ("left", "right"))
    return owners.repeat(ends - firsts), order[ragged.ranges(firsts, ends - firsts)]
