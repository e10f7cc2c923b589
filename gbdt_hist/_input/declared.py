"""Reads the parameter `categorical_features`."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from .source import Source


def declared_features(choice: Any, source: Source, feature_names: list[str] | None) -> set[int]:
    """The features that the parameter `categorical_features` makes categorical."""
    if choice is None:
        return set()
    if isinstance(choice, str) and choice == "from_dtype":
        return {feature for feature, column in source.columns.items() if column.is_category}
    if isinstance(choice, str) or not np.iterable(choice):
        choice = [None]
    n_features = source.shape[1]
    items = unmasked(choice, n_features, "categorical_features")
    if all(isinstance(item, int | np.integer) and not isinstance(item, bool) for item in items):
        if outside := [int(item) for item in items if not 0 <= item < n_features]:
            raise ValueError(
                "categorical_features set as integer indices must be in [0, n_features - 1], "
                f"got: {outside} for {n_features} features. Count the columns of X from 0."
            )
        return set(map(int, items))
    if not all(isinstance(item, str) for item in items):
        raise ValueError(
            "categorical_features must be an array-like of bool, int or str, 'from_dtype' or None. "
            f"Got {items!r:.200}. Give one flat list, of only names or only indices."
        )
    return _named(items, feature_names)


def unmasked(choice: Any, n_features: int, parameter: str) -> list[Any]:
    """A choice of columns as a list, with the indices or names that a mask sets in its place.

    Zeros and ones are a mask once one of them repeats, which indices have no reason to do.
    """
    is_keyed = hasattr(choice, "items")  # A dict or a pandas Series.
    items = [item for _, item in choice.items()] if is_keyed else list(choice)
    is_binary = all(isinstance(item, Integral | np.bool_) and item in (0, 1) for item in items)
    is_boolean = all(isinstance(item, bool | np.bool_) for item in items)
    if not (items and is_binary):
        return list(choice)
    if isinstance(choice, Mapping) or (is_keyed and isinstance(choice.index[0], str)):
        return [key for key, is_set in choice.items() if is_set]
    if not is_boolean and len(set(items)) == len(items):
        return items
    if len(items) != n_features:
        raise ValueError(
            f"{parameter} set as a boolean mask must have shape (n_features,), "
            f"got: ({len(items)},) for {n_features} features. "
            "Give a value for each column of X, or list the columns by name or index."
        )
    return np.flatnonzero(items).tolist()


def _named(chosen: list[str], feature_names: list[str] | None) -> set[int]:
    if feature_names is None:
        raise ValueError(
            "categorical_features should be passed as an array of integers or as a boolean mask "
            "when the model is fitted on data without feature names. "
            "Give the columns' indices, or pass X as a frame. "
            "In a Pipeline, set_output(transform='pandas') keeps the names."
        )
    position = {name: feature for feature, name in enumerate(feature_names)}
    for name in chosen:
        if name not in position:
            raise ValueError(
                f"categorical_features has an item value '{name}' which is not a valid feature "
                f"name of the training data. Observed feature names: {feature_names!r:.500}"
            )
    return {position[name] for name in chosen}
