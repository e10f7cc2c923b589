"""Short ways for the one row, or few, that a server gets. The general way takes all else."""

from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas, get_polars

from .._core.data.fast_input import VALUE_TYPES
from .imported import CodedSchema
from .python_values import PLAIN_TYPES, UnreadableValueError, from_cells
from .schema import Schema
from .table import Table

# Up to so many rows, finding levels one by one is quicker than NumPy's calls for each column.
_FEW_ROWS = 16


def read_one_row(schema: Schema, X: Any) -> Table | None:
    """X as a table, if it is one row that can be read with no error and no warning."""
    cells = _only_row(schema, X)
    try:
        return None if cells is None else _read_row(schema, cells)
    except (UnreadableValueError, OverflowError):
        return None  # The general way copes, or names the column.


def read_short_array(schema: Schema, X: Any) -> Table | None:
    """X as a table, if it is a few rows of plain numbers whose levels need no more than a look."""
    if type(X) is not np.ndarray or X.shape[1:] != (schema.n_features,) or schema.names:
        return None
    if type(schema) is CodedSchema:
        return None
    encoders, is_plain = schema.encoders, X.dtype in VALUE_TYPES and X.flags.aligned
    if not (is_plain and 0 < len(X) <= _FEW_ROWS and len(encoders) == len(schema.special)):
        return None
    codes = [encoder.find(cell) for j, encoder in encoders.items() for cell in X[:, j].tolist()]
    if None in codes:
        return None
    columns = np.array(codes, np.int32).reshape(-1, len(X))
    return Table(len(X), schema.n_levels, X, dict(zip(encoders, columns, strict=True)))


def _only_row(schema: Schema, X: Any) -> list[Any] | None:
    """The values of X in a new list, if it is one row that plainly has these features."""
    if type(X) is list:
        if len(X) != 1:
            return None
        row = X[0]
        if type(row) is dict and schema.names and row.keys() == schema.name_set:
            return [row[name] for name in schema.names]
        is_plain = (
            type(row) in (list, tuple) and not schema.names and type(schema) is not CodedSchema
        )
        return list(row) if is_plain and len(row) == schema.n_features else None
    pandas, polars = get_pandas(), get_polars()
    if pandas and type(X) is pandas.DataFrame:
        if len(X) == 1 and X.columns.tolist() == schema.names != [] and not schema.has_guesses:
            return _pandas_row(schema, X)
    elif polars and type(X) is polars.DataFrame and len(X) == 1 and schema.survives_python:
        return list(X.row(0)) if X.columns == schema.names else None
    return None


def _pandas_row(schema: Schema, frame: Any) -> list[Any] | None:
    try:
        row = frame.iloc[0]
    except (ValueError, TypeError):
        return None  # A value does not fit the one type that pandas chose for the row.
    # That type may have rounded a level, or in pandas 2 turned a missing flag into True.
    is_numbers = isinstance(row.dtype, np.dtype) and row.dtype != bool
    is_exact = row.dtype == object or (is_numbers and not schema.special)
    return list(row.to_numpy()) if is_exact else None


def _read_row(schema: Schema, cells: list[Any]) -> Table:
    columns = {}
    for feature in schema.special:
        cell, cells[feature] = cells[feature], None
        order = schema.orders.get(feature)
        encoder = order.encoder if order else schema.encoders.get(feature)
        code = encoder.find(cell) if encoder else None
        if code is None:
            columns[feature] = schema.convert(feature, from_cells([cell]))
        elif order:
            cells[feature] = order.positions.item(code)
        else:
            columns[feature] = np.array([code], dtype=np.int32)
    if not PLAIN_TYPES.issuperset(map(type, cells)):
        for feature, cell in enumerate(cells):
            if type(cell) not in PLAIN_TYPES:
                cells[feature] = schema.convert(feature, from_cells([cell]))[0]
    return Table(1, schema.n_levels, np.array([cells], dtype=np.float64), columns)
