"""Long input is read a slice of rows at a time, so that converting it takes little memory."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
from narwhals import dependencies
from scipy import sparse

from .._core.common.threads import Team
from .reading import read_plain, read_table
from .schema import Schema
from .source import checked_sparse, count_rows
from .table import Table

SLICE_ROWS = 2**18
# Each slice of a CSC matrix takes a pass over all its entries.
_MOST_CSC_SLICES = 16


class Slices:
    """X as tables, each with its place among the rows. Every pass converts long input anew."""

    __slots__ = ("_estimator", "_input", "_schema", "n_rows", "whole")

    def __init__(self, X: Any, schema: Schema, estimator: str) -> None:
        #: The one table. It is None for long input, which waits for a team to read it.
        self.whole: Table | None = None
        if _is_long(X):
            self._input, self._schema, self._estimator = X, schema, estimator
            self.n_rows = count_rows(X)
        else:
            self.whole = read_table(schema, X, estimator)
            self.n_rows = self.whole.n_rows

    def tables(self, team: Team) -> Iterator[tuple[slice, Table]]:
        return chain.from_iterable(self.waves(team))

    def waves(self, team: Team) -> Iterator[list[tuple[slice, Table]]]:
        """The tables in order, in lists of up to one for each thread, which reads it."""
        if self.whole is None:
            X, schema = self._input, self._schema
            self.whole = read_plain(schema, X, team)
            if self.whole is None and (rows := _sliceable_rows(X, schema)) is not None:
                yield from self._sliced_waves(rows, team)
                return
            self.whole = self.whole or read_table(schema, X, self._estimator)
        yield [(slice(0, self.n_rows), self.whole)]

    def _sliced_waves(self, rows: Any, team: Team) -> Iterator[list[tuple[slice, Table]]]:
        def read(place: slice) -> tuple[slice, Table]:
            return place, read_table(self._schema, rows[place], self._estimator, place.start == 0)

        is_csc = sparse.issparse(rows) and rows.format == "csc"
        size = max(SLICE_ROWS, self.n_rows // _MOST_CSC_SLICES + 1) if is_csc else SLICE_ROWS
        places = cut_rows(self.n_rows, size)
        while wave := list(islice(places, team.size)):
            yield team.map(read, wave)


def cut_rows(n_rows: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def _is_long(X: Any) -> bool:
    shape = getattr(X, "shape", None)
    return (
        type(shape) is tuple and len(shape) == 2 and type(shape[0]) is int and shape[0] > SLICE_ROWS
    )


def _sliceable_rows(X: Any, schema: Schema) -> Any:
    """What gives slices of X's rows, or None if nothing does or nothing would be gained."""
    if sparse.issparse(X):
        return checked_sparse(X) if X.format == "csc" or schema.levels else None
    if dependencies.is_pandas_dataframe(X):
        return X.iloc
    is_frame = dependencies.is_polars_dataframe(X) or dependencies.is_pyarrow_table(X)
    return X if is_frame or isinstance(X, np.ndarray) else None
