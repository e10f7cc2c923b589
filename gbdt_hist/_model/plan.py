"""Lays a forest out for replay. The structs are described in coding.pxd."""

from typing import TYPE_CHECKING

import numpy as np

from .._core.common.tree import RANKED, divided_leaves
from .._core.predict.batch_predict import Plan
from .._core.predict.forest_view import Trees
from .._core.predict.predict_bins import CODING, TEST, RowCoder, plan_numbers

if TYPE_CHECKING:
    from .forest import Forest

#: The level tables grow as splits times levels in use. Past 64 MB the walk serves instead.
_MAX_WORDS = 2**24
# The first two records of a feature, before those of the levels that its splits name.
_MISSING, _UNNAMED = 0, 1


def make_plan(forest: "Forest", trees: Trees) -> Plan | None:
    """None if its level tables would be too large."""
    splits = forest.splits
    tests, codings = np.zeros(len(splits), TEST), np.zeros(len(trees.features), CODING)
    ladders = plan_numbers(splits, trees.slots, tests, codings)
    tables = _plan_levels(forest, trees.slots, tests, codings)
    if tables is None:
        return None
    n_columns = 2 * codings["n_ladders"].sum() + 4 * codings["n_words"].sum()
    rankings = _plan_ranks(splits, trees.slots, tests, codings, n_columns)
    coder = RowCoder(codings, ladders, *tables, forest.ranks, rankings, n_columns + len(rankings))
    return Plan(trees, coder, tests, divided_leaves(splits, forest.split_offsets))


def _plan_ranks(
    splits: np.ndarray, slots: np.ndarray, tests: np.ndarray, codings: np.ndarray, first_column: int
) -> np.ndarray:
    """Fill in the splits by rank, and return where each ranking in use starts."""
    chosen = np.flatnonzero(splits["categorical"] == RANKED)
    if len(chosen) == 0:
        return np.empty(0, np.int32)
    keys = slots[chosen].astype(np.int64) << 32 | splits["first_level"][chosen]
    keys, ranking = np.unique(keys, return_inverse=True)
    codings["n_rankings"] = np.bincount(keys >> 32, minlength=len(codings))
    codings["first_ranking"] = codings["n_rankings"].cumsum() - codings["n_rankings"]
    tests["column"][chosen], tests["mask"][chosen] = first_column + ranking, 0xFF
    tests["limit"][chosen] = splits["threshold"][chosen] + 1
    return keys.astype(np.int32)


def _plan_levels(
    forest: "Forest", slots: np.ndarray, tests: np.ndarray, codings: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Fill in the splits that list levels, and return the records and words of all features."""
    categorical = np.flatnonzero(forest.splits["categorical"] == 1)
    if len(categorical) == 0:
        return np.empty(0, np.int32), np.empty(0, np.uint32)
    categorical = categorical[slots[categorical].argsort(kind="stable")]
    used, firsts = np.unique(slots[categorical], return_index=True)
    all_records, all_words = [], []
    column, n_records, n_words = 2 * codings["n_ladders"].sum(), 0, 0
    for slot, chosen in zip(used, np.split(categorical, firsts)[1:], strict=True):
        splits, bits = forest.splits[chosen], np.arange(len(chosen))
        table = _level_table(splits, forest.listed_levels(chosen), _MAX_WORDS - n_words)
        if table is None:
            return None
        records, words = table
        width = words.shape[1]
        codings["first_record"][slot], codings["n_records"][slot] = n_records, len(records)
        codings["first_column"][slot], codings["n_words"][slot] = column, width
        tests["column"][chosen], tests["mask"][chosen] = column + bits // 8, 1 << bits % 8
        tests["limit"][chosen] = 1
        all_records.append(n_words + records * width)
        all_words.append(words.ravel())
        column += 4 * width
        n_records, n_words = n_records + len(records), n_words + words.size
    return np.concatenate(all_records), np.concatenate(all_words)


def _level_table(
    splits: np.ndarray, codes: np.ndarray, most_words: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Per code from -1, its record; and per record, the splits that send it right, as bits.

    `codes` are the levels that go left, split after split. Levels that no split names share one
    record, so a million levels cost little more than those in use.
    """
    named, positions = np.unique(codes, return_inverse=True)
    shape = len(named) + 2, -(-len(splits) // 32)
    if shape[0] * shape[1] > most_words:
        return None
    records = np.full(named.max(initial=-1) + 3, _UNNAMED, np.int32)
    records[0], records[named + 1] = _MISSING, np.arange(2, shape[0])

    bits = np.repeat(np.arange(len(splits)), splits["n_levels"])
    missing_bits = np.flatnonzero(splits["missing_left"])
    goes_left = np.zeros(shape, np.uint32)
    for record, bit in (positions + 2, bits), (_MISSING, missing_bits):
        words = record * shape[1] + bit // 32
        np.bitwise_or.at(goes_left.ravel(), words, (1 << bit % 32).astype(np.uint32))
    return records, ~goes_left
