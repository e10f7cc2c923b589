"""Converts a pipeline with skl2onnx, inferring the input types from its fitted steps."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import skl2onnx
from skl2onnx.common import data_types
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ._skl2onnx import register_all


def write_pipeline(pipeline: Pipeline, dtype: np.dtype[Any]) -> Any:
    """The outputs have the names and the order that an estimator's own graph gives them."""
    check_is_fitted(pipeline)
    register_all()
    classifies = is_classifier(pipeline)
    proto = skl2onnx.convert_sklearn(
        pipeline,
        "pipeline",
        _inputs(pipeline, dtype),
        options={"zipmap": False} if classifies else None,
        final_types=None if classifies else [("prediction", None)],
    )
    if classifies:
        proto.graph.output.reverse()
    return proto


def _inputs(pipeline: Pipeline, dtype: np.dtype[Any]) -> list[tuple[str, Any]]:
    numbers = data_types.FloatTensorType if dtype == np.float32 else data_types.DoubleTensorType
    by_kind = dict.fromkeys("OSU", data_types.StringTensorType)
    by_kind |= dict.fromkeys("biu", data_types.Int64TensorType)
    first = next(_steps(pipeline))
    width = first.n_features_in_
    types = [by_kind.get(kind, numbers) for kind in _column_kinds(first, width)]
    names = [*getattr(first, "feature_names_in_", ())]
    if len(set(types)) == 1 and not (names and isinstance(first, ColumnTransformer)):
        return [("X", types[0]([None, width]))]
    names = names or [f"x{column}" for column in range(width)]
    return [(name, kind([None, 1])) for name, kind in zip(names, types, strict=True)]


def _column_kinds(transformer: Any, width: int) -> list[str]:
    """For each column that it takes, NumPy's kind: that of an encoder's categories, or a float."""
    if isinstance(transformer, ColumnTransformer):
        names, kinds = getattr(transformer, "feature_names_in_", None), ["f"] * width
        for _, part, chosen in transformer.transformers_:
            columns = _positions(chosen, names, width)
            for column, kind in zip(columns, _column_kinds(part, len(columns)), strict=True):
                kinds[column] = kinds[column] if kind == "f" else kind
        return kinds
    # Imputers may stand before an encoder, and leave the types as they are.
    for step in _steps(transformer):
        if len(getattr(step, "categories_", ())) == width:
            return [np.array(each[:1].tolist()).dtype.kind for each in step.categories_]
        if not hasattr(step, "statistics_"):
            break
    return ["f"] * width


def _positions(chosen: Any, names: np.ndarray | None, width: int) -> list[int]:
    """The columns that a ColumnTransformer's key picks."""
    key = chosen if isinstance(chosen, slice) else np.ravel(chosen)
    if isinstance(key, slice) or key.dtype.kind in "biu":
        return np.arange(width)[key].tolist()
    return [list(() if names is None else names).index(name) for name in key]


def _steps(transformer: Any) -> Iterator[Any]:
    if not isinstance(transformer, Pipeline):
        yield transformer
        return
    for _, step in transformer.steps:
        if step not in (None, "passthrough"):
            yield from _steps(step)
