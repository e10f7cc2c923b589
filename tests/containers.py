"""The same values in every container that the package reads.

`MATRICES[name](array)` takes a float64 matrix, `FRAMES[name](columns)` a dict of lists with None
for a missing value, and `VECTORS[name](values)` a list.
"""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from scipy import sparse


class ArrayLike:
    """Knows nothing but how to become an array."""

    def __init__(self, values):
        self.values = np.asarray(values)

    def __array__(self, dtype=None, copy=None):
        return self.values


def _read_only(array):
    array = np.array(array)
    array.flags.writeable = False
    return array


def _unaligned(array):
    buffer = b"\0" + array.tobytes()
    return np.frombuffer(buffer, dtype=array.dtype, offset=1).reshape(array.shape)


def _masked(array):
    missing = np.isnan(array)
    return np.ma.array(np.where(missing, -999.0, array), mask=missing)


def _untidy_csr(array):
    """Every cell is stored twice, once as a zero, in falling order and with int64 indices."""
    n_rows, n_features = array.shape
    values = np.hstack([array[:, ::-1], np.zeros_like(array)]).ravel()
    indices = np.tile(np.arange(n_features)[::-1], 2 * n_rows)
    return sparse.csr_array((values, indices, np.arange(n_rows + 1) * 2 * n_features), array.shape)


def _in_chunks(table):
    """Dictionary-encoded text, with another dictionary in each chunk."""

    def cut(column):
        middle = len(column) // 2
        chunks = [column.chunk(0)[:middle], column.chunk(0)[:0], column.chunk(0)[middle:]]
        is_text = pa.types.is_string(column.type)
        return pa.chunked_array([c.dictionary_encode() if is_text else c for c in chunks])

    return pa.table([cut(column) for column in table.columns], names=table.column_names)


def _is_text(values):
    return any(isinstance(value, str) for value in values)


def _levels_backwards(values):
    """The levels in an order that is not theirs, and one that no row holds."""
    return [*sorted(set(values) - {None}, reverse=True), "unused level"]


def _pandas_categories(columns):
    return pd.DataFrame(
        {
            name: pd.Categorical(values, _levels_backwards(values)) if _is_text(values) else values
            for name, values in columns.items()
        }
    )


def _polars_enums(columns):
    enums = {name: pl.Enum(_levels_backwards(v)) for name, v in columns.items() if _is_text(v)}
    return pl.DataFrame(columns, schema_overrides=enums)


def _records(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


FRAMES = {
    "pandas": pd.DataFrame,
    "pandas_object": partial(pd.DataFrame, dtype=object),
    "pandas_nullable": lambda columns: pd.DataFrame(
        {
            name: pd.array(v, "string[python]" if _is_text(v) else None)
            for name, v in columns.items()
        }
    ),
    "pandas_arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas_category": _pandas_categories,
    "polars": pl.DataFrame,
    "polars_categorical": lambda columns: pl.DataFrame(columns).cast({pl.String: pl.Categorical}),
    "polars_enum": _polars_enums,
    "pyarrow": pa.table,
    "pyarrow_batch": pa.record_batch,
    "pyarrow_chunked": lambda columns: _in_chunks(pa.table(columns)),
    "pyarrow_from_polars": lambda columns: pa.table(pl.DataFrame(columns)),
    "mappings": _records,
}


def _as_frame(make, array):
    cells = np.where(np.isnan(array), None, array)
    return make({f"x{feature}": column.tolist() for feature, column in enumerate(cells.T)})


SPARSE = {
    **{
        f"{layout}_{style}": getattr(sparse, f"{layout}_{style}")
        for layout in ("csr", "csc", "coo", "bsr", "dia", "dok", "lil")
        for style in ("array", "matrix")
    },
    "csr_untidy": _untidy_csr,
    "coo_untidy": lambda array: _untidy_csr(array).tocoo(),
    "csc_untidy": lambda array: _untidy_csr(array.T).T,
    "pandas_sparse": lambda array: pd.DataFrame(array).astype(pd.SparseDtype(float, 0.0)),
}

MATRICES = {
    "c_order": np.ascontiguousarray,
    "fortran_order": np.asfortranarray,
    "strided": lambda array: np.repeat(array[::-1], 2, axis=1)[::-1, ::2],
    "read_only": _read_only,
    "unaligned": _unaligned,
    "big_endian": lambda array: array.astype(">f8"),
    "longdouble": lambda array: array.astype(np.longdouble),
    "object": lambda array: array.astype(object),
    "masked": _masked,
    "matrix": lambda array: array.view(np.matrix),
    "array_like": ArrayLike,
    "lists": lambda array: array.tolist(),
    "tuples": lambda array: tuple(map(tuple, array)),
    "list_of_arrays": list,
    "pandas_unnamed": pd.DataFrame,
    "pandas_sparse_nan": lambda array: pd.DataFrame(array).astype(pd.SparseDtype(float, np.nan)),
    **SPARSE,
    **{name: partial(_as_frame, make) for name, make in FRAMES.items()},
}

VECTORS = {
    "list": list,
    "tuple": tuple,
    "numpy": np.array,
    "read_only": _read_only,
    "object": partial(np.array, dtype=object),
    "array_like": ArrayLike,
    "pandas": lambda values: pd.Series(values, index=range(len(values), 0, -1)),
    "pandas_index": pd.Index,
    "pandas_nullable": pd.array,
    "pandas_category": partial(pd.Series, dtype="category"),
    "pandas_arrow": lambda values: pa.array(values).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.Series,
    "pyarrow": pa.array,
    "pyarrow_chunked": lambda values: pa.chunked_array(
        [pa.array(values)[:1], pa.array(values)[1:]]
    ),
}


def table_values(table):
    """A `Table` as one float64 matrix, with codes in its categorical columns."""
    matrix = table.matrix.toarray() if sparse.issparse(table.matrix) else table.matrix
    features = range(table.n_features)
    columns = [table.columns[j] if j in table.columns else matrix[:, j] for j in features]
    values = np.column_stack([column.astype(np.float64) for column in columns])
    return values if table.rows is None else values[table.rows]
