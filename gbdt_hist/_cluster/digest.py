"""A hash of the values in rows, whatever their container, type and layout in memory."""

import hashlib
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from .._estimators.arguments import Given
from .._input.column import EXACT_LIMIT, Column
from .._input.source import open_source
from .containers import length


def digest(given: Given) -> bytes:
    result = hashlib.sha256()
    for piece in chain(_of_features(given.X), *map(_of_argument, given[1:])):
        result.update(len(piece).to_bytes(8) + piece)
    return result.digest()


def _of_features(X: Any) -> Iterator[bytes]:
    if X is None or not length(X):
        return
    source = open_source(X)
    yield repr(source.shape).encode()
    matrix: Any = source.matrix
    if sparse.issparse(matrix):
        matrix = matrix.tocsc()
    for feature in range(source.shape[1]):
        if feature in source.columns:
            yield _of_vector(_values(source.columns[feature]))
        elif isinstance(matrix, np.ndarray):
            yield _of_vector(matrix[:, feature])
        else:
            stored = slice(*matrix.indptr[feature : feature + 2])
            yield _of_vector(matrix.data[stored], matrix.indices[stored])


def _of_argument(values: Any) -> Iterator[bytes]:
    array = np.asarray(values).ravel()
    yield repr(array.size).encode()
    yield _of_vector(np.array(array.tolist()) if array.dtype == object else array)


def _values(column: Column) -> np.ndarray:
    if column.codes is not None and column.values.dtype == object:
        return np.append(column.values, [np.nan]).take(column.codes)
    return column.numbers()


def _of_vector(values: np.ndarray, rows: np.ndarray | None = None) -> bytes:
    """Zeros are left out, so that dense and sparse storage give the same bytes."""
    kind = values.dtype.kind
    if kind not in "biuf" or (kind in "iu" and (abs(values) >= np.int64(EXACT_LIMIT)).any()):
        return repr((values.tolist(), rows is None or rows.tolist())).encode()
    places = np.flatnonzero(values)
    numbers = values[places].astype(np.float64)
    numbers[np.isnan(numbers)] = np.nan  # NaN has many bit patterns.
    return (places if rows is None else rows[places]).astype(np.int64).tobytes() + numbers.tobytes()
