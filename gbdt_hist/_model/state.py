"""A model as named one-dimensional arrays of numbers. docs/file-format.md describes each."""

from collections.abc import Mapping
from typing import Any, cast, get_args

import numpy as np

from .._core.common.tree import LEAF, NO_TERMS, RANKED, SPLIT, TERM
from .._input.schema import Schema
from .._input.state import borrowed_field, field
from .checks import check_forest, require
from .forest import Forest, place_levels
from .model import Link, Model

State = dict[str, np.ndarray]

# Spelled out, so that a change to the kernels' structs cannot change the format unnoticed.
_SPLIT_FIELDS = {
    "feature": "int32",
    "threshold": "float64",
    "categorical": "int16",
    "n_levels": "int32",
    "missing_left": "int16",
    "left": "int32",
    "right": "int32",
    "gain": "float64",
    "weight": "float64",
    "count": "int64",
}
_ZERO_FIELD = {"zero_is_missing": "int8"}
_LEAF_FIELDS = {"value": "float64", "weight": "float64", "count": "int64"}
_TERM_FIELDS = {
    "leaf": "int32",
    "output": "int64",
    "feature": "int32",
    "centre": "float64",
    "slope": "float64",
}


def model_to_state(model: Model) -> State:
    forest, covers = model.forest, model.forest.leaves["cover"]
    split_fields = _SPLIT_FIELDS | (_ZERO_FIELD if forest.splits["zero_is_missing"].any() else {})
    return {
        "link": np.frombuffer(model.link.encode(), np.uint8),
        "base_score": forest.base_score,
        "split_offsets": forest.split_offsets,
        "left_levels": forest.listed_levels(),
        "ranks": forest.ranks,
        "rankings": forest.splits["first_level"][forest.splits["categorical"] == RANKED],
        **{
            f"split_{name}": forest.splits[name].astype(kind) for name, kind in split_fields.items()
        },
        **{f"leaf_{name}": forest.leaves[name].copy() for name in _LEAF_FIELDS},
        **({"leaf_cover": covers.copy()} if covers.any() else {}),
        **({} if forest.vectors is None else {"leaf_vectors": forest.vectors.ravel()}),
        **(_terms_to_state(forest) if len(forest.terms) else {}),
        **model.schema.to_state(),
    }


def _terms_to_state(forest: Forest) -> State:
    columns = {f"term_{name}": forest.terms[name].copy() for name in _TERM_FIELDS}
    return {"term_offsets": forest.term_offsets, **columns}


def model_from_state(state: Mapping[str, np.ndarray]) -> Model:
    """The model, which shares no memory with the state. Any fault is a ValueError."""
    link = field(state, "link", "uint8").tobytes().decode()
    require(link in get_args(Link), f"its link {link!r:.40} is unknown")
    schema, forest = Schema.from_state(state), _read_forest(state)
    check_forest(forest, schema)
    return Model(schema, forest, cast(Link, link))


def _read_forest(state: Mapping[str, np.ndarray]) -> Forest:
    zeros = _ZERO_FIELD if "split_zero_is_missing" in state else {}
    splits = _read_records(state, "split", _SPLIT_FIELDS | zeros, SPLIT)
    is_whole = splits["missing_left"] == state["split_missing_left"]
    require(is_whole, "a flag is neither 0 nor 1")
    offsets = field(state, "split_offsets", "int64")
    level_offsets = place_levels(splits, offsets)
    is_ranked, rankings = splits["categorical"] == RANKED, field(state, "rankings", "int32")
    require(is_ranked.sum() == len(rankings), "its splits do not account for its rankings")
    splits["first_level"][is_ranked] = rankings
    covers = {"cover": "float64"} if "leaf_cover" in state else {}
    base_score, is_linear = field(state, "base_score", "float64"), "term_offsets" in state
    return Forest(
        base_score=base_score,
        splits=splits,
        leaves=_read_records(state, "leaf", _LEAF_FIELDS | covers, LEAF),
        levels=field(state, "left_levels", "int32"),
        split_offsets=offsets,
        level_offsets=level_offsets,
        ranks=field(state, "ranks", "uint8"),
        vectors=_read_vectors(state, len(base_score)) if "leaf_vectors" in state else None,
        terms=_read_records(state, "term", _TERM_FIELDS, TERM) if is_linear else NO_TERMS,
        term_offsets=field(state, "term_offsets", "int64") if is_linear else np.zeros_like(offsets),
    )


def _read_vectors(state: Mapping[str, np.ndarray], n_outputs: int) -> np.ndarray:
    values = field(state, "leaf_vectors", "float64")
    require(n_outputs > 0 and len(values) % n_outputs == 0, "a leaf lacks a value for an output")
    return values.reshape(-1, n_outputs)


def _read_records(
    state: Mapping[str, np.ndarray], prefix: str, fields: dict[str, str], dtype: np.dtype[Any]
) -> np.ndarray:
    columns = {
        name: borrowed_field(state, f"{prefix}_{name}", kind) for name, kind in fields.items()
    }
    require(len(set(map(len, columns.values()))) == 1, f"its {prefix} arrays differ in length")
    records = np.zeros(len(next(iter(columns.values()))), dtype)
    for name, column in columns.items():
        records[name] = column
    return records
