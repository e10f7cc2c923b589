"""Long input is read a slice of rows at a time, so that converting it takes little memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from narwhals import dependencies
from scipy import sparse

from .reading import read_table
from .schema import Schema
from .source import checked_sparse, count_rows
from .table import Table

SLICE_ROWS = 2**18


class Slices:
    """X as tables, each with its place among the rows. Every pass converts long input anew."""

    __slots__ = ("_estimator", "_rows", "_schema", "n_rows", "whole")

    def __init__(self, X: Any, schema: Schema, estimator: str) -> None:
        self._schema, self._estimator = schema, estimator
        self._rows = _sliceable_rows(X, bool(schema.levels))
        #: The one table, where X is not sliced.
        self.whole = read_table(schema, X, estimator) if self._rows is None else None
        self.n_rows = count_rows(X) if self.whole is None else self.whole.n_rows

    def __iter__(self) -> Iterator[tuple[slice, Table]]:
        if self.whole is not None:
            yield slice(0, self.n_rows), self.whole
            return
        for part in cut_rows(self.n_rows, SLICE_ROWS):
            yield part, read_table(self._schema, self._rows[part], self._estimator)


def cut_rows(n_rows: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def _sliceable_rows(X: Any, has_levels: bool) -> Any:
    """What gives slices of X's rows, or None if X is short, needs no converting, or has none."""
    shape = getattr(X, "shape", None)
    if type(shape) is not tuple or len(shape) != 2 or type(shape[0]) is not int:
        return None
    if shape[0] <= SLICE_ROWS:
        return None
    if isinstance(X, np.ndarray):
        return X if has_levels or X.dtype not in (np.float64, np.float32) else None
    if sparse.issparse(X):
        is_converted = X.format == "csc" or has_levels
        return checked_sparse(X) if is_converted else None
    if dependencies.is_pandas_dataframe(X):
        return X.iloc
    return X if dependencies.is_polars_dataframe(X) or dependencies.is_pyarrow_table(X) else None
