"""Any two-dimensional container, opened into a matrix of plain numbers and other columns."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from io import IOBase
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas, get_polars, get_pyarrow
from scipy import sparse

from .._core.common.threads import Team
from .._core.data.fast_input import floats_from_lists
from .column import Column, Dtype, plain_numbers
from .frames import collect
from .large_columns import map_columns, read_texts
from .names import check_unique, unreadable
from .python_values import UnreadableValueError, from_array, from_cells, plain_floats
from .series import from_arrow, from_pandas, from_polars
from .stored_index import without_index
from .streamed import StreamedColumns

MAX_ROWS = 2**31 - 1

#: Up to this many rows, a copy of a frame costs less than a view of each column.
_FEW_ROWS = 1000
_NOT_ROWS = (str, bytes, Mapping, set, frozenset)
_TABLE_ADVICE = "Pass an array, a sparse matrix, a data frame or a list of rows."
_ADVICE_BY_TYPE = {
    "Scanner": "Pass the dataset itself, which may have a filter, or the scanner's to_table().",
    "RecordBatchReader": "Pass its read_all(), or a pyarrow dataset to read in batches.",
    **dict.fromkeys(
        ["Dataset", "DMatrix", "QuantileDMatrix", "Pool"],
        "Pass the array or frame that it was made from.",
    ),
}


@dataclass(slots=True)
class Source:
    """Feature `j` is `columns[j]` if there is one, else column `j` of `matrix`."""

    shape: tuple[int, int]
    matrix: np.ndarray | sparse.csr_array | None = None
    columns: dict[int, Column] = field(default_factory=dict)
    #: A frame's column labels, which need not be strings.
    labels: list[Any] | None = None
    #: The features that stay in their files. `columns` has only one row of each, as an example.
    streamed: StreamedColumns | None = None

    def dtypes(self) -> np.ndarray:
        """Per feature, its `Dtype` as uint8."""
        is_boolean = self.matrix is not None and self.matrix.dtype == bool
        dtypes = np.full(self.shape[1], Dtype.BOOLEAN if is_boolean else Dtype.PLAIN, np.uint8)
        for feature, column in self.columns.items():
            other = Dtype.BOOLEAN if column.is_boolean else Dtype.PLAIN
            dtypes[feature] = Dtype.CATEGORY if column.is_category else other
        return dtypes

    def pull(self, features: Iterable[int]) -> Iterable[tuple[int, Column]]:
        """The given features as columns, wherever they are held."""
        in_matrix = []
        for feature in features:
            if feature in self.columns:
                yield feature, self.columns[feature]
            else:
                in_matrix.append(feature)
        if isinstance(self.matrix, np.ndarray):
            for feature in in_matrix:
                yield feature, from_array(self.matrix[:, feature])
        elif self.matrix is not None and in_matrix:
            chosen = self.matrix[:, in_matrix].tocsc()
            for position, feature in enumerate(in_matrix):
                yield feature, from_array(chosen[:, [position]].toarray().ravel())


def count_rows(X: Any) -> int:
    """The number of rows of X, which is checked against the limit without reading a value."""
    if isinstance(X, list | tuple):
        return _check_shape((len(X), 1))[0]
    return _check_shape(_shaped(X).shape)[0]


def open_source(
    X: Any, name: str = "X", team: Team | None = None, features: Set[str] = frozenset()
) -> Source:
    """Open X, without a copy of the numbers that it holds in plain arrays.

    A fit gives a team for a large frame. Its texts are then sorted too, as levels must be.
    A stored pandas index is left out, unless `features` names it.
    """
    if isinstance(X, Source):
        return X
    if isinstance(X, list | tuple):
        return _open_rows(X, name)
    X = without_index(_shaped(X, name), features)
    shape = _check_shape(X.shape, name)
    pandas, polars, arrow = get_pandas(), get_polars(), get_pyarrow()
    if sparse.issparse(X):
        return Source(shape, _canonical_csr(X, name))
    if pandas and isinstance(X, pandas.DataFrame):
        return _open_pandas(X, name, team)
    if polars and isinstance(X, polars.DataFrame):
        if shape[0] <= _FEW_ROWS and set(X.dtypes) in ({polars.Float64()}, {polars.Float32()}):
            return Source(shape, X.to_numpy(), labels=X.columns)
        return _open_columns(shape, enumerate(X.get_columns()), from_polars, X.columns, name, team)
    if arrow and isinstance(X, arrow.Table | arrow.RecordBatch):
        return _open_columns(shape, enumerate(X.columns), from_arrow, X.column_names, name, team)
    X = as_array(X, name, _TABLE_ADVICE)
    return _open_array(X if np.ma.is_masked(X) else np.asarray(X), name)


def as_array(given: Any, name: str, advice: str) -> np.ndarray:
    """Convert to an array, or raise an error that names the argument and gives advice.

    NumPy alone would wrap an arbitrary object in a 0-d array, or raise an obscure error.
    """
    cause = None
    try:
        if (array := np.asanyarray(given)).ndim or isinstance(given, np.ndarray):
            return array
    except ValueError as error:
        cause = error
    kind = type(given).__name__
    what = "None" if given is None else f"of the type {kind}"
    raise UnreadableValueError(
        f"{name} is {what}, which cannot be read as an array. {_ADVICE_BY_TYPE.get(kind, advice)}"
    ) from cause


def refuse_path(given: Any, name: str, advice: str) -> None:
    """Raise if given a path, a column name or an open file in place of the data."""
    if isinstance(given, str | bytes | PathLike | IOBase):
        what = "an open file" if isinstance(given, IOBase) else "a path or a string"
        raise UnreadableValueError(f"{name} is {what} ({given!r:.80}), not data. {advice}")


def _shaped(X: Any, name: str = "X") -> Any:
    """X as an object that has a `shape`."""
    X = collect(X)
    if isinstance(X, np.ndarray) and X.dtype.names:
        raise TypeError(f"{name} is a structured array. Make a frame of it and pass that.")
    if isinstance(X, Mapping) and not sparse.issparse(X):
        raise TypeError(
            f"{name} is a mapping. Pass a list of mappings, such as [row], or a frame, "
            "such as pandas.DataFrame(columns)."
        )
    shape = getattr(X, "shape", None)
    is_known = isinstance(shape, tuple) and all(isinstance(n, int | np.integer) for n in shape)
    if is_known:
        return X
    refuse_path(X, name, "Read the file, with pandas.read_csv for example, and pass the table.")
    return np.asarray(as_array(X, name, _TABLE_ADVICE))


def _check_shape(shape: tuple[int, ...], name: str = "X") -> tuple[int, int]:
    if len(shape) != 2:
        advice = (
            "using array.reshape(len(array), -1), so that each sample is one row."
            if len(shape) > 2
            else "either using array.reshape(-1, 1) if it has a single feature or "
            "array.reshape(1, -1) if it contains a single sample. Any one row may also be passed "
            "as [row], and one column of a frame as frame[[name]]."
        )
        raise ValueError(
            f"Expected 2D array for {name}, got {len(shape)}D array instead. "
            f"Reshape your data {advice}"
        )
    n_rows, n_features = map(int, shape)
    if n_rows == 0 or n_features == 0:
        raise ValueError(
            f"Found array with 0 {'feature' if n_rows else 'sample'}(s) (shape={tuple(shape)}) "
            f"while a minimum of 1 is required in {name}."
        )
    if max(shape) > MAX_ROWS:
        raise ValueError(
            f"{name} has shape {tuple(shape)}, but the limit is {MAX_ROWS:,} rows or columns."
        )
    return n_rows, n_features


def _open_columns(
    shape: tuple[int, int],
    containers: Iterable[tuple[int, Any]],
    read: Callable[[Any], Column],
    labels: list[Any] | None,
    name: str,
    team: Team | None = None,
) -> Source:
    def read_column(feature: int, container: Any) -> Column:
        try:
            return texts[feature] if feature in texts else read(container)
        except UnreadableValueError as error:
            raise unreadable(error, feature, labels, name) from None

    by_feature = dict(containers)
    texts = read_texts(by_feature, team) if team else {}
    return Source(shape, None, map_columns(read_column, by_feature.items(), team), labels)


def _open_array(array: np.ndarray, name: str) -> Source:
    shape = _check_shape(array.shape, name)
    if isinstance(array, np.ma.MaskedArray):
        # The data under the mask may be an np.matrix, whose columns stay two-dimensional.
        array = np.ma.MaskedArray(np.asarray(array.data), array.mask)
    elif array.dtype.kind in "biuf":
        return Source(shape, plain_numbers(array))
    return _open_columns(shape, enumerate(array.T), from_array, None, name)


def _open_rows(rows: Sequence[Any], name: str) -> Source:
    _check_shape((len(rows), 1), name)
    labels = None
    if any(map(_has_keys, set(map(type, rows)))):
        labels, rows = _values_by_key(rows, name)
    elif isinstance(rows[0], str | bytes) or not np.iterable(rows[0]):
        _check_shape((len(rows),), name)
    shape = _check_shape((len(rows), len(rows[0])), name)
    for position, row in enumerate(rows):
        is_row = type(row) is list or (np.iterable(row) and not isinstance(row, _NOT_ROWS))
        if not is_row or len(row) != shape[1]:
            raise ValueError(
                f"Row {position} of {name} is not a sequence of {shape[1]} values. "
                "Give every row the same length, with None for a missing value."
            )
    if all(type(row) is np.ndarray and row.dtype == rows[0].dtype for row in rows):
        return _open_array(np.array(rows), name)
    floats = floats_from_lists(rows, shape[1])
    if floats is None:
        floats = plain_floats(list(chain.from_iterable(rows)))
    if floats is not None:
        return Source(shape, floats.reshape(shape), labels=labels)
    return _open_columns(shape, enumerate(zip(*rows, strict=True)), from_cells, labels, name)


def _has_keys(row_type: type) -> bool:
    """Whether a row is a mapping, a named tuple or a pandas Series."""
    pandas = get_pandas()
    keyed = (Mapping, pandas.Series) if pandas else Mapping
    return issubclass(row_type, keyed) or hasattr(row_type, "_fields")


def _as_mapping(row: Any) -> Mapping[Any, Any]:
    if isinstance(row, Mapping):
        return row
    keys = row._fields if hasattr(type(row), "_fields") else row.index.tolist()
    check_unique(keys)
    return dict(zip(keys, row, strict=True))


def _values_by_key(rows: Sequence[Any], name: str) -> tuple[list[Any], list[list[Any]]]:
    """The first row's keys, and each row's values in their order."""
    for position, row in enumerate(rows):
        if type(row) is not dict and not _has_keys(type(row)):
            raise ValueError(
                f"Row {position} of {name} is not a mapping, named tuple or Series, as others are. "
                "Give every row in the same form."
            )
    rows = list(map(_as_mapping, rows))
    keys = rows[0].keys()
    for position, row in enumerate(rows):
        if row.keys() != keys:
            raise ValueError(
                f"Rows 0 and {position} of {name} differ in the keys "
                f"{sorted(map(str, keys ^ row.keys()))}. Give None for a missing value."
            )
    return list(keys), [[row[key] for key in keys] for row in rows]


def _open_pandas(frame: Any, name: str, team: Team | None) -> Source:
    labels, dtypes = frame.columns.tolist(), frame.dtypes.tolist()
    if _is_one_matrix(frame, dtypes):
        return Source(frame.shape, plain_numbers(frame.to_numpy()), labels=labels)
    mostly_zero: dict[int, Any] = {}
    others: dict[int, Any] = {}
    # The public `items` makes a Series of each column, which takes a fifth of a wide table's fit.
    for feature, array in enumerate(frame._iter_column_arrays()):
        (mostly_zero if _is_sparse_around_zero(dtypes[feature]) else others)[feature] = array
    source = _open_columns(frame.shape, others.items(), from_pandas, labels, name, team)
    if mostly_zero:
        source.matrix = _gather_sparse(mostly_zero, frame.shape)
    return source


def _is_one_matrix(frame: Any, dtypes: list[Any]) -> bool:
    """Whether `to_numpy` gives plain numbers, as a view or at little cost."""
    first = dtypes[0]
    if not all(isinstance(dtype, np.dtype) and dtype == first for dtype in dtypes):
        return False
    if first.kind not in "biuf":
        return False
    return len(frame) <= _FEW_ROWS or np.may_share_memory(
        frame.iloc[:1].to_numpy(), frame.iloc[:, 0].to_numpy()
    )


def _is_sparse_around_zero(dtype: Any) -> bool:
    if isinstance(dtype, np.dtype):
        return False
    pandas = get_pandas()
    if not isinstance(dtype, pandas.SparseDtype) or dtype.subtype.kind not in "biuf":
        return False
    return dtype.fill_value is not pandas.NA and dtype.fill_value == 0


def _gather_sparse(arrays: dict[int, Any], shape: tuple[int, int]) -> sparse.csr_array:
    counts = np.zeros(shape[1] + 1, dtype=np.int64)
    counts[1:][list(arrays)] = [array.npoints for array in arrays.values()]
    values = np.concatenate([array.sp_values for array in arrays.values()])
    rows = np.concatenate([array.sp_index.to_int_index().indices for array in arrays.values()])
    return sparse.csc_array((plain_numbers(values), rows, counts.cumsum()), shape=shape).tocsr()


def checked_sparse(X: Any, name: str = "X") -> sparse.csr_array | sparse.csc_array:
    """X as CSR or CSC whose indices are in range, which SciPy's own loops take on trust."""
    if X.dtype.kind == "c":
        raise ValueError(
            f"Cannot read {name}: Complex data not supported. "
            "Pass the real and imaginary parts as columns of their own."
        )
    if X.format not in ("csr", "csc"):
        X = X.tocsr()
    # A new wrapper has none of the caller's cached flags, which editing the arrays leaves stale.
    wrap = sparse.csr_array if X.format == "csr" else sparse.csc_array
    arrays = plain_numbers(X.data), X.indices, X.indptr
    parts = tuple(np.require(array, None, ["CONTIGUOUS", "ALIGNED"]) for array in arrays)
    try:
        matrix = wrap(parts, shape=X.shape)
        matrix.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"{name} is not a valid sparse matrix: {error}") from None
    return matrix


def _canonical_csr(X: Any, name: str) -> sparse.csr_array:
    matrix = checked_sparse(X, name)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix.tocsr()
