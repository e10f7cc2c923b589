"""Cuts and joins the user's containers by rows, whatever they are."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import get_pandas, get_pyarrow
from scipy import sparse


def length(values: Any) -> int:
    return values.shape[0] if sparse.issparse(values) else len(values)


def width(values: Any) -> int:
    """The number of columns, which is 1 for a vector."""
    shape = values.shape if hasattr(values, "shape") else np.shape(values[:1])
    return shape[1] if len(shape) > 1 else 1


def cut(values: Any, start: int, stop: int) -> Any:
    if start == 0 and stop == length(values):
        return values
    if sparse.issparse(values):
        return values.tocsr()[start:stop]
    return getattr(values, "iloc", values)[start:stop]


def concatenate(parts: Sequence[Any]) -> Any:
    first, pandas, arrow = parts[0], get_pandas(), get_pyarrow()
    if len(parts) == 1:
        return first
    if any(map(sparse.issparse, parts)):
        return sparse.vstack(list(map(sparse.csr_array, parts)), format="csr")
    if isinstance(first, list | tuple):
        return list(chain.from_iterable(parts))
    if pandas and isinstance(first, pandas.DataFrame):
        return _concatenate_frames(parts)
    if pandas and isinstance(first, pandas.Series):
        return pandas.concat(parts, ignore_index=True)
    if arrow and isinstance(first, arrow.Table):
        return arrow.concat_tables(parts, promote_options="permissive")
    if nw.dependencies.is_into_dataframe(first):
        return nw.concat([nw.from_native(part) for part in parts], how="vertical").to_native()
    if any(map(np.ma.is_masked, parts)):
        return np.ma.concatenate(parts)
    arrays = list(map(np.asarray, parts))
    if len({array.dtype.kind in "biuf" for array in arrays}) > 1:
        # NumPy would turn the numbers into text silently.
        arrays = [array.astype(object) for array in arrays]
    return np.concatenate(arrays)


def _concatenate_frames(frames: Sequence[Any]) -> Any:
    pandas, first = get_pandas(), frames[0]
    for frame in frames:
        if not frame.columns.equals(first.columns):
            raise ValueError(
                "The partitions of X have different columns: "
                f"{first.columns.tolist()!r:.200} and {frame.columns.tolist()!r:.200}. "
                "Give every partition the same columns, in the same order."
            )
    joined = pandas.concat(frames, ignore_index=True)
    # pandas drops the categorical type where the partitions' categories differ.
    is_category = np.any([frame.dtypes == "category" for frame in frames], axis=0)
    return joined.astype(dict.fromkeys(first.columns[is_category], "category"))
