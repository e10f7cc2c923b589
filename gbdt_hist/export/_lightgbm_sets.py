"""The sets of LightGBM's categorical splits: 32-bit words in which bit `i` is category `i`."""

import numpy as np

from .._core.common.tree import RANKED
from .._model.forest import Forest

# The most splits times categories in one chunk. Each takes a byte, and 8 more for an index.
_FLAGS_AT_ONCE = 2**20


def pack_sets(
    forest: Forest, categories: dict[int, np.ndarray], is_swapped: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The words of all sets, split after split, and for each split their count.

    A set has the categories that go left, or right if the split `is_swapped`. It has at least one
    word. `categories` has, for each categorical feature, the number of each level.
    """
    owners, words = [np.empty(0, np.int64)], [np.empty(0, np.uint32)]
    for feature, numbers in categories.items():
        own = np.flatnonzero(forest.splits["feature"] == feature)
        n_words = int(numbers.max(initial=0)) // 32 + 1
        step = max(1, _FLAGS_AT_ONCE // (32 * n_words))
        for chosen in (own[start : start + step] for start in range(0, len(own), step)):
            bits = np.zeros((len(chosen), 32 * n_words), bool)
            bits[:, numbers] = _goes_left(forest, chosen, len(numbers)) != is_swapped[chosen, None]
            packed = np.packbits(bits, axis=1, bitorder="little").view("<u4")
            last_used = ((packed != 0) * np.arange(n_words)).max(axis=1)
            owners.append(chosen.repeat(last_used + 1))
            words.append(packed[np.arange(n_words) <= last_used[:, None]])
    splits = np.concatenate(owners)
    order = splits.argsort(kind="stable")
    return np.concatenate(words)[order], np.bincount(splits, minlength=len(forest.splits))


def _goes_left(forest: Forest, chosen: np.ndarray, n_levels: int) -> np.ndarray:
    """A boolean matrix, splits by levels, of which levels go left. The splits share a feature."""
    splits = forest.splits.take(chosen)
    goes_left = np.zeros((len(chosen), n_levels + 1), bool)  # A list may have the unseen code.
    goes_left[np.arange(len(chosen)).repeat(splits["n_levels"]), forest.listed_levels(chosen)] = 1
    is_ranked = splits["categorical"] == RANKED
    ranks = forest.ranks[splits["first_level"][is_ranked, None] + 1 + np.arange(n_levels)]
    goes_left[is_ranked, :n_levels] = ranks <= splits["threshold"][is_ranked, None]
    return goes_left[:, :n_levels]
