"""Converts any frame that narwhals supports to one of pandas, polars or pyarrow."""

from typing import Any

import narwhals as nw
import numpy as np
from narwhals import dependencies
from scipy import sparse

from .._warnings import warn
from .batch_readers import is_arrow_dataset

_PLAIN_CONTAINERS = (np.ndarray, list, tuple, sparse.sparray, sparse.spmatrix)


def collect(X: Any) -> Any:
    """X as a frame of pandas, polars or pyarrow if it is any other frame, and else unchanged.

    A lazy frame's query is run, so call this once and pass the result on.
    """
    frame = _foreign_frame(X)
    return X if frame is None else _to_native(frame)


def collect_arguments(arguments: dict[str, Any], suffix: str = "") -> dict[str, Any]:
    """`X` and the arguments that have a value for each of its rows, all collected.

    Beside a lazy X, a string names the column that holds the argument, which is then no feature.
    One query gives all such columns, so they stay in step even if its order is not defined.
    """
    others = {name: each for name, each in arguments.items() if name != "X" and each is not None}
    X, lazy = arguments["X"], _foreign_frame(arguments["X"])
    if not isinstance(lazy, nw.LazyFrame):
        return arguments | {"X": collect(X)} | {n: _collect_column(v) for n, v in others.items()}
    named = {name: each for name, each in others.items() if isinstance(each, str)}
    apart = {name: each for name, each in others.items() if name not in named}
    for name, column in named.items():
        if column not in lazy.collect_schema():
            raise ValueError(
                f"{name}{suffix}={column!r} is not a column of X{suffix}. "
                "Name one of its columns, or pass the values themselves."
            )
    frame = nw.from_native(_to_native(lazy), eager_only=True)
    if apart and not _keeps_its_order(lazy, frame):
        name = next(iter(apart)) + suffix
        raise ValueError(
            f"X{suffix} is a lazy frame whose rows may come in another order each time, so they "
            f"cannot be paired with {name}. Keep {name} in the frame and pass its column's name, "
            "or collect the whole frame first."
        )
    return {
        **arguments,
        "X": frame.drop(*set(named.values())).to_native(),
        **{name: frame[column].to_native() for name, column in named.items()},
        **{name: _collect_column(each) for name, each in apart.items()},
    }


def warn_of_other_order(arguments: dict[str, Any], suffix: str, prefix: str) -> None:
    """Warn if a pandas index shows another row order than X's. Rows are paired by position."""
    index = index_of(arguments["X"])
    for name, values in arguments.items():
        # Repeated labels do not say which rows belong together.
        if is_reordered(index, index_of(values)) and index.is_unique and values.index.is_unique:
            name += suffix
            warn(
                f"{prefix}By its index, {name} has the rows of X{suffix} in another order, but "
                "rows are paired by position. To pair them by index, pass "
                f"{name}.loc[X{suffix}.index]. If position is right, pass {name}.to_numpy()."
            )


def index_of(values: Any) -> Any:
    """The row labels of a pandas frame or series, or else None."""
    pandas = dependencies.get_pandas()
    return values.index if pandas and isinstance(values, pandas.DataFrame | pandas.Series) else None


def is_reordered(index: Any, other: Any) -> bool:
    """Whether two results of `index_of` have the same labels, but in another order."""
    if index is None or other is None or len(other) != len(index):
        return False
    # Across types, pandas' `equals` and `isin` may disagree with each other, warn or raise.
    if _label_types(other) != _label_types(index):
        return False
    return not other.equals(index) and bool(other.isin(index).all())


def _label_types(index: Any) -> str | list[str]:
    """The dtype of a plain index, or that of each level of a MultiIndex."""
    is_multi = isinstance(index, dependencies.get_pandas().MultiIndex)
    return [str(level.dtype) for level in index.levels] if is_multi else str(index.dtype)


def _foreign_frame(X: Any) -> nw.DataFrame[Any] | nw.LazyFrame[Any] | None:
    if X is None or isinstance(X, _PLAIN_CONTAINERS) or _is_read_directly(X):
        return None
    X = nw.to_native(X, pass_through=True)
    if dependencies.is_dask_dataframe(X):
        raise TypeError(
            "Got a Dask frame. Call its compute() and pass the result, or use gbdt_hist.dask."
        )
    frame = nw.from_native(X.to_table() if is_arrow_dataset(X) else X, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame | nw.LazyFrame) else None


def _to_native(frame: nw.DataFrame[Any] | nw.LazyFrame[Any]) -> Any:
    eager = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    if _is_read_directly(eager.to_native()):
        return eager.to_native()
    # Arrow keeps the nulls of whole numbers, but only pandas has labels that are not text.
    return eager.to_pandas() if eager.implementation.is_pandas_like() else eager.to_arrow()


def _keeps_its_order(lazy: nw.LazyFrame[Any], first: nw.DataFrame[Any]) -> bool:
    """Whether a second run gives the same rows, which after a join or a grouping it may not."""
    second = nw.from_native(_to_native(lazy), eager_only=True)
    return first.shape == second.shape and all(
        map(_are_equal, first.iter_columns(), second.iter_columns())
    )


def _are_equal(first: nw.Series[Any], second: nw.Series[Any]) -> bool:
    if first.dtype.is_float():
        return np.array_equal(first.to_numpy(), second.to_numpy(), equal_nan=True)
    if first.dtype.is_nested() or first.null_count() == len(first):
        return True  # Nested types are refused later, and nulls show no order.
    if first.dtype in (nw.Categorical, nw.Enum):
        first, second = first.cast(nw.String), second.cast(nw.String)
    return (first.is_null() == second.is_null()).all() and (first == second).drop_nulls().all()


def _collect_column(values: Any) -> Any:
    """A lazy frame of one column stands for that column, since most have no type for one."""
    if isinstance(values, nw.Series):
        return values.to_native()
    collected = collect(values)
    if collected is values or collected.shape[1] != 1:
        return collected
    return next(nw.from_native(collected, eager_only=True).iter_columns()).to_native()


def _is_read_directly(X: Any) -> bool:
    pandas, polars = dependencies.get_pandas(), dependencies.get_polars()
    arrow = dependencies.get_pyarrow()
    return bool(
        (pandas and isinstance(X, pandas.DataFrame | pandas.Series))
        or (polars and isinstance(X, polars.DataFrame | polars.Series))
        or (arrow and isinstance(X, arrow.Table | arrow.RecordBatch))
    )
