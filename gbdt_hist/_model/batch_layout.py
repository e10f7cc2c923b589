"""Lays a forest out for batch prediction. predict_bins.pyx describes the columns and tests."""

from collections.abc import Callable

import numpy as np

from .._core.common.tree import LISTED, RANKED, divided_leaves
from .._core.predict.batch_predict import BatchForest
from .._core.predict.forest_view import ForestView
from .._core.predict.predict_bins import (
    BYTE_TEST,
    FEATURE_COLUMNS,
    RowBinner,
    lay_out_numeric_splits,
)

#: From the indices of splits to the level codes that they list, as `Forest.listed_levels`.
ListedLevels = Callable[[np.ndarray], np.ndarray]

# 32-bit words in all bitsets, at most (64 MB). They grow as splits times listed levels.
_MAX_WORDS = 2**24
# A feature's first two bitsets: for a missing value, and for all levels that no split lists.
_MISSING, _UNLISTED = 0, 1


def make_batch_forest(
    view: ForestView,
    splits: np.ndarray,
    split_offsets: np.ndarray,
    ranks: np.ndarray,
    listed_levels: ListedLevels,
) -> BatchForest | None:
    """None if the bitsets would be too large, or a split sets zero apart from its neighbours."""
    if splits["zero_is_missing"].any():
        return None
    positions = view.feature_positions
    tests = np.zeros(len(splits), BYTE_TEST)
    features = np.zeros(len(view.features), FEATURE_COLUMNS)
    mapper = lay_out_numeric_splits(splits, positions, tests, features)
    bitsets = _lay_out_listed_splits(splits, listed_levels, positions, tests, features)
    if bitsets is None:
        return None
    n_columns = 2 * features["n_edge_sets"].sum() + 4 * features["n_words"].sum()
    rankings = _lay_out_ranked_splits(splits, positions, tests, features, n_columns)
    binner = RowBinner(features, mapper, *bitsets, ranks, rankings, n_columns + len(rankings))
    return BatchForest(view, binner, tests, divided_leaves(splits, split_offsets))


def _lay_out_ranked_splits(
    splits: np.ndarray,
    positions: np.ndarray,
    tests: np.ndarray,
    features: np.ndarray,
    first_column: int,
) -> np.ndarray:
    """Fill in the splits by rank, and return where each used ranking starts."""
    chosen = np.flatnonzero(splits["categorical"] == RANKED)
    if len(chosen) == 0:
        return np.empty(0, np.int32)
    keys = positions[chosen].astype(np.int64) << 32 | splits["first_level"][chosen]
    keys, ranking = np.unique(keys, return_inverse=True)
    features["n_rankings"] = np.bincount(keys >> 32, minlength=len(features))
    features["first_ranking"] = features["n_rankings"].cumsum() - features["n_rankings"]
    tests["column"][chosen], tests["mask"][chosen] = first_column + ranking, 0xFF
    tests["limit"][chosen] = splits["threshold"][chosen] + 1
    return keys.astype(np.int32)


def _lay_out_listed_splits(
    splits: np.ndarray,
    listed_levels: ListedLevels,
    positions: np.ndarray,
    tests: np.ndarray,
    features: np.ndarray,
) -> tuple[np.ndarray, np.ndarray] | None:
    """Fill in the splits that list levels, and return all bitsets' starts and words."""
    categorical = np.flatnonzero(splits["categorical"] == LISTED)
    if len(categorical) == 0:
        return np.empty(0, np.int32), np.empty(0, np.uint32)
    categorical = categorical[positions[categorical].argsort(kind="stable")]
    used, firsts = np.unique(positions[categorical], return_index=True)
    all_starts, all_words = [], []
    column, n_codes, n_words = 2 * features["n_edge_sets"].sum(), 0, 0
    for position, chosen in zip(used, np.split(categorical, firsts)[1:], strict=True):
        bits = np.arange(len(chosen))
        table = _level_bitsets(splits[chosen], listed_levels(chosen), _MAX_WORDS - n_words)
        if table is None:
            return None
        bitset_of_code, words = table
        width = words.shape[1]
        features["first_code"][position] = n_codes
        features["n_codes"][position] = len(bitset_of_code)
        features["first_column"][position], features["n_words"][position] = column, width
        tests["column"][chosen], tests["mask"][chosen] = column + bits // 8, 1 << bits % 8
        tests["limit"][chosen] = 1
        all_starts.append(n_words + bitset_of_code * width)
        all_words.append(words.ravel())
        column += 4 * width
        n_codes, n_words = n_codes + len(bitset_of_code), n_words + words.size
    return np.concatenate(all_starts), np.concatenate(all_words)


def _level_bitsets(
    splits: np.ndarray, codes: np.ndarray, max_words: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Per code from -1, the number of its bitset; and the bitsets, with a bit set to go right.

    `codes` are the levels that go left, split after split. Levels that no split lists share one
    bitset, so a million levels cost little more than the listed ones.
    """
    listed, inverse = np.unique(codes, return_inverse=True)
    shape = len(listed) + 2, -(-len(splits) // 32)
    if shape[0] * shape[1] > max_words:
        return None
    bitset_of_code = np.full(listed.max(initial=-1) + 3, _UNLISTED, np.int32)
    bitset_of_code[0], bitset_of_code[listed + 1] = _MISSING, np.arange(2, shape[0])

    bits = np.repeat(np.arange(len(splits)), splits["n_levels"])
    missing_bits = np.flatnonzero(splits["missing_left"])
    goes_left = np.zeros(shape, np.uint32)
    for bitset, bit in (inverse + 2, bits), (_MISSING, missing_bits):
        words = bitset * shape[1] + bit // 32
        np.bitwise_or.at(goes_left.ravel(), words, (1 << bit % 32).astype(np.uint32))
    return bitset_of_code, ~goes_left
