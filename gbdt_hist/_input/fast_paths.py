"""Fast paths for input that needs no conversion, and for the few rows that a server gets.

Each gives the table that the general reader would, or else None. Errors and warnings are left to
the general reader.
"""

from datetime import date
from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas, get_polars
from scipy import sparse

from .._core.common.threads import Team
from .._core.data.fast_input import VALUE_TYPES, floats_from_lists, is_readable_csr
from .imported import CodedSchema
from .python_values import PLAIN_TYPES, UnreadableValueError, from_cells, read_time
from .schema import Schema
from .source import MAX_ROWS
from .table import Table

# Rows up to which looking up each level in Python is faster than NumPy's calls for each column.
_MAX_LOOKUP_ROWS = 16
_TEXT_TYPES = frozenset({str, type(None)})
_CSR = (sparse.csr_array, sparse.csr_matrix)


def read_fast(schema: Schema, X: Any, team: Team | None = None) -> Table | None:
    """X as a table, or None if no fast path applies. `team` validates a CSR matrix in parallel."""
    kind, shape = type(X), schema.plain_shape
    if kind is np.ndarray:
        # Where longdouble equals float64, as on Windows, the general reader renames it.
        if X.dtype not in VALUE_TYPES or X.dtype.char == "g" or not X.flags.aligned:
            return None
        return _as_table(schema, X) if X.shape[1:] == shape else _read_short_array(schema, X)
    if kind in _CSR:
        is_readable = X.shape[1:] == shape and is_readable_csr(X, team or Team(1))
        return _as_table(schema, X) if is_readable else None
    if kind is list and shape and (matrix := floats_from_lists(X, *shape)) is not None:
        return _as_table(schema, matrix)
    cells = _only_row(schema, X)
    try:
        return None if cells is None else _read_row(schema, cells)
    except (UnreadableValueError, OverflowError):
        return None


def _as_table(schema: Schema, matrix: Any) -> Table | None:
    n_rows = matrix.shape[0]
    return Table(n_rows, schema.n_levels, matrix, {}) if 0 < n_rows <= MAX_ROWS else None


def _read_short_array(schema: Schema, X: np.ndarray) -> Table | None:
    """For a few rows of numbers, whose only conversion is to look up the codes of levels."""
    if X.shape[1:] != (schema.n_features,) or schema.names or type(schema) is CodedSchema:
        return None
    encoders = schema.encoders
    if schema.derived or not (
        0 < len(X) <= _MAX_LOOKUP_ROWS and len(encoders) == len(schema.special)
    ):
        return None
    codes = [encoder.find(cell) for j, encoder in encoders.items() for cell in X[:, j].tolist()]
    if None in codes:
        return None
    columns = np.array(codes, np.int32).reshape(-1, len(X))
    return Table(len(X), schema.n_levels, X, dict(zip(encoders, columns, strict=True)))


def _only_row(schema: Schema, X: Any) -> list[Any] | None:
    """The values of X in a new list, if it is one row with exactly the schema's features."""
    if type(X) is list:
        if len(X) != 1:
            return None
        row = X[0]
        if type(row) is dict and schema.names and row.keys() == schema.name_set:
            return [row[name] for name in schema.names]
        is_positional = (
            type(row) in (list, tuple) and not schema.names and type(schema) is not CodedSchema
        )
        return list(row) if is_positional and len(row) == schema.n_features else None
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


def _read_row(schema: Schema, cells: list[Any]) -> Table | None:
    columns, derived = {}, schema.derived
    texts = {feature: cells[feature] for feature in derived.words} if derived.features else None
    for feature in schema.special:
        cell, cells[feature] = cells[feature], None
        order = schema.orders.get(feature)
        encoder = order.encoder if order else schema.encoders.get(feature)
        code = encoder.find(cell) if encoder else None
        if feature in schema.dates and isinstance(cell, date) and cell == cell:
            cells[feature] = read_time(cell)[1]
        elif code is None:
            columns[feature] = schema.convert(feature, from_cells([cell]))
        elif order:
            cells[feature] = order.positions.item(code)
        else:
            columns[feature] = np.array([code], dtype=np.int32)
    if not PLAIN_TYPES.issuperset(map(type, cells)):
        for feature, cell in enumerate(cells):
            if type(cell) not in PLAIN_TYPES:
                cells[feature] = schema.convert(feature, from_cells([cell]))[0]
    if texts is None:
        return Table(1, schema.n_levels, np.array([cells], dtype=np.float64), columns)
    if not _TEXT_TYPES.issuperset(map(type, texts.values())):
        return None
    row = np.zeros((1, len(schema.all_n_levels)))
    row[0, : len(cells)] = cells
    instants = {j: float(columns[j].item() if j in columns else cells[j]) for j in derived.parts}
    derived.fill_row(row[0, len(cells) :], texts | instants)
    return Table(1, schema.all_n_levels, row, columns)
