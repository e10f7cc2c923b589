"""The user's monotone and interaction constraints, by the position of each column."""

from collections.abc import Set
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._input.declared import unmasked
from .._input.schema import Schema

# Unknown names that an error message lists, to keep it short.
_MOST_SHOWN = 5


def read_monotone_signs(monotonic_cst: Any, schema: Schema) -> np.ndarray | None:
    """Per column 1.0, -1.0 or 0.0, or None if no column is constrained."""
    if monotonic_cst is None:
        return None
    if hasattr(monotonic_cst, "items"):  # A dict, or a pandas Series by its labels.
        given = list(monotonic_cst.items())
        columns = _positions([key for key, _ in given], schema, "monotonic_cst")
        if len(set(columns)) < len(columns):
            raise ValueError(
                "monotonic_cst gives a column twice, such as by both its name and its index. "
                f"Give each once. Got {monotonic_cst!r:.200}."
            )
    elif isinstance(monotonic_cst, Set):
        raise ValueError(
            f"monotonic_cst is the set {monotonic_cst!r:.200}, which has no order. "
            "Give a list with a value for each column, or a dict by name or index."
        )
    else:
        columns, given = list(range(schema.n_features)), list(enumerate(monotonic_cst))
        if len(given) != schema.n_features:
            raise ValueError(
                f"monotonic_cst has shape ({len(given)},) but the input data X has "
                f"{schema.n_features} features. "
                "Give a value for each column, or a dict by name or index."
            )
    monotone_signs = np.zeros(schema.n_features)
    for column, (key, sign) in zip(columns, given, strict=True):
        if not isinstance(sign, Real) or sign not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst[{key!r}] must be either -1, 0 or 1. Got {sign!r}.")
        if sign and column in schema.levels:
            label = schema.names[column] if schema.names else column
            raise ValueError(
                "Categorical features cannot have monotonic constraints, but monotonic_cst is "
                f"{sign} for column {label!r}. If its levels have an order, pass it as "
                "an ordered pandas categorical or Arrow dictionary, or as numbers, and leave it "
                "out of categorical_features."
            )
        monotone_signs[column] = sign
    return monotone_signs if monotone_signs.any() else None


def check_link(monotone_signs: np.ndarray | None, link: str) -> None:
    if monotone_signs is not None and link == "softmax":
        raise ValueError(
            "monotonic constraints are not supported for multiclass classification. "
            "Set monotonic_cst=None."
        )


def read_groups(interaction_cst: Any, schema: Schema) -> list[tuple[int, ...]] | int | None:
    """The sets of columns that may share a branch, or how many columns of any kind may."""
    if interaction_cst is None:
        return None
    if isinstance(interaction_cst, str):
        return 2 if interaction_cst == "pairwise" else 1
    if any(isinstance(group, str) or not np.iterable(group) for group in interaction_cst):
        raise ValueError(
            f"interaction_cst must be a sequence of tuples or lists, got: {interaction_cst!r}. "
            "Put each set of columns in a list of its own, as in [['a', 'b'], ['c']]."
        )
    chosen = [unmasked(group, schema.n_features, "interaction_cst") for group in interaction_cst]
    groups = [tuple(_positions(columns, schema, "interaction_cst")) for columns in chosen]
    return [*groups, tuple(set(range(schema.n_features)).difference(*groups))]


def _positions(columns: list[Any], schema: Schema, parameter: str) -> list[int]:
    """Columns that are given by index or by name."""
    names = [column for column in columns if isinstance(column, str)]
    if names and schema.feature_names is None:
        raise ValueError(
            f"{parameter} names columns, but X has no feature names. Give their indices instead, "
            "or pass X as a frame. In a Pipeline, set_output(transform='pandas') keeps the names."
        )
    known = schema.feature_names if names and schema.feature_names is not None else ()
    position = {name: column for column, name in enumerate(known)}
    if unknown := sorted(set(names) - position.keys()):
        shown = unknown[:_MOST_SHOWN] + ["..."] * (len(unknown) > _MOST_SHOWN)
        raise ValueError(
            f"{parameter} contains {len(unknown)} unexpected feature names: {shown}. "
            f"The columns of X are {list(known)!r:.500}"
        )
    positions = [position[column] if isinstance(column, str) else column for column in columns]
    for column in positions:
        is_index = isinstance(column, Integral) and not isinstance(column, bool)
        if not (is_index and 0 <= column < schema.n_features):
            raise ValueError(
                f"{parameter} must give columns by name, or by an index in "
                f"[0, {schema.n_features - 1}]. Got {column!r}."
            )
    return [int(column) for column in positions]
