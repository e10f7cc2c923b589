"""Long input is read a slice of rows at a time, so that converting it takes little memory."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
from narwhals import dependencies
from scipy import sparse

from .._core.common.threads import Team
from .fast_paths import read_fast
from .frames import collect
from .reading import read_table
from .schema import Schema
from .source import checked_sparse, count_rows
from .stream import Stream
from .table import Table

#: Rows that one thread converts at a time. A column of float64 then takes 2 MB.
SLICE_ROWS = 2**18
# The most slices of a CSC matrix, since each slice takes a pass over all its entries.
_MAX_CSC_SLICES = 16


class Slices:
    """X as tables, each with its range of rows. Every pass converts long input anew."""

    __slots__ = ("_estimator", "_input", "_schema", "n_rows", "whole")

    def __init__(self, X: Any, schema: Schema, estimator: str) -> None:
        #: All of X as one table. It is None for long input, which is read later, by a team.
        self.whole: Table | None = None
        if isinstance(X, Stream) or _is_long(X := collect(X)):
            self._input, self._schema, self._estimator = X, schema, estimator
            self.n_rows = count_rows(X)
        else:
            self.whole = read_table(schema, X, estimator)
            self.n_rows = self.whole.n_rows

    def tables(self, team: Team) -> Iterator[tuple[slice, Table]]:
        return chain.from_iterable(self.table_groups(team))

    def table_groups(self, team: Team) -> Iterator[list[tuple[slice, Table]]]:
        """The tables in order, in groups that the team's threads convert at the same time."""
        if self.whole is None:
            X, schema = self._input, self._schema
            if isinstance(X, Stream):
                for rows, _, source in X.read(X.columns, together=True):
                    yield [(rows, read_table(schema, source, self._estimator, rows.start == 0))]
                return
            self.whole = read_fast(schema, X, team)
            if self.whole is None and (rows := _sliceable_rows(X, schema)) is not None:
                yield from self._read_slices(rows, team)
                return
            self.whole = self.whole or read_table(schema, X, self._estimator)
        yield [(slice(0, self.n_rows), self.whole)]

    def _read_slices(self, rows: Any, team: Team) -> Iterator[list[tuple[slice, Table]]]:
        def read(span: slice) -> tuple[slice, Table]:
            return span, read_table(self._schema, rows[span], self._estimator, span.start == 0)

        is_csc = sparse.issparse(rows) and rows.format == "csc"
        size = max(SLICE_ROWS, self.n_rows // _MAX_CSC_SLICES + 1) if is_csc else SLICE_ROWS
        spans = cut_rows(self.n_rows, size)
        while group := list(islice(spans, team.size)):
            yield team.map(read, group)


def cut_rows(n_rows: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def _is_long(X: Any) -> bool:
    shape = getattr(X, "shape", None)
    return (
        type(shape) is tuple and len(shape) == 2 and type(shape[0]) is int and shape[0] > SLICE_ROWS
    )


def _sliceable_rows(X: Any, schema: Schema) -> Any:
    """An object whose slices are X's rows, or None if slicing is impossible or saves nothing."""
    if sparse.issparse(X):
        return checked_sparse(X) if X.format == "csc" or schema.levels else None
    if dependencies.is_pandas_dataframe(X):
        return X.iloc
    is_frame = dependencies.is_polars_dataframe(X) or dependencies.is_pyarrow_table(X)
    return X if is_frame or isinstance(X, np.ndarray) else None
