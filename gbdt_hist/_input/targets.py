"""Targets, labels and weights from any container."""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from .._core.common.cluster import ALONE, Cluster
from .._warnings import warn
from .column import Column, Kind
from .levels import Encoder, learn_levels, pool_levels
from .python_values import UnreadableValueError, from_array, from_cells, refuse_mixture
from .series import series_reader
from .source import as_array, open_source, refuse_path

_QUERY_SIZES_ADVICE = " For the sizes of queries, pass np.repeat(np.arange(len(sizes)), sizes)."


def read_weights(
    sample_weight: Any, n_rows: int, cluster: Cluster = ALONE, *, name: str = "sample_weight"
) -> np.ndarray | None:
    """The weights as read-only float64: finite, not negative, and not all zero."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, float(sample_weight))
    weights = _finite_numbers(_only(_read_columns(sample_weight, n_rows, name)[0], name), name)
    if weights.min() < 0:
        row = weights.argmin()
        raise ValueError(
            f"Negative values in {name}: row {row} has {weights[row]}. "
            "Give a row the weight 0 to leave it out."
        )
    if cluster.max(weights.max()) == 0:
        raise ValueError(f"Every weight in {name} is zero. At least one must be positive.")
    return weights


def read_targets(y: Any, n_rows: int, *, name: str = "y") -> np.ndarray:
    """Read-only float64: `(rows,)`, or `(rows, targets)` for several, which may be missing."""
    columns, labels = _target_columns(y, n_rows, name)
    if len(columns) == 1:
        return _finite_numbers(columns[0], name)
    targets = [
        _finite_numbers(column, f"column {label!r} of {name}", allow_nan=True)
        for column, label in zip(columns, labels, strict=True)
    ]
    return _read_only(np.array(targets).T)


def read_offset(
    offset: Any, n_rows: int, n_outputs: int, *, name: str = "offset"
) -> np.ndarray | None:
    """Finite float64 to add to raw scores: `(rows, 1)` or `(rows, outputs)`."""
    if offset is None:
        return None
    columns = _read_columns(offset, n_rows, name)[0]
    if len(columns) not in (1, n_outputs):
        raise ValueError(
            f"{name} has {len(columns)} columns, but the model has {n_outputs} raw scores a row. "
            "Give one offset for each row, or one for each row and score."
        )
    offsets = [_finite_numbers(column, name) for column in columns]
    return offsets[0][:, None] if len(offsets) == 1 else np.column_stack(offsets)


def learn_labels(
    y: Any,
    n_rows: int,
    rows: np.ndarray | None = None,
    cluster: Cluster = ALONE,
    *,
    name: str = "y",
) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's class in a small signed integer type.

    With `rows`, the classes are those of these rows, and any other label has the code -1.
    """
    column = _label_column(y, n_rows, name)
    try:
        levels = _learn_names(column, rows, cluster, name)
    except UnreadableValueError as error:
        raise ValueError(f"Cannot read {name}: {error}") from None
    if levels.dtype.kind == "f":
        raise ValueError(
            f"Unknown label type: continuous. A classifier needs discrete classes in {name}; "
            "use a regressor for a continuous target."
        )
    dtype = np.result_type(*cluster.gather(column.values.dtype))
    classes = levels if dtype.kind == "O" else levels.astype(dtype)
    if column.kind == Kind.TEXT and cluster.min(isinstance(y, list | tuple) or _is_fixed_width(y)):
        # As `np.unique` would give them, unless that loses a trailing NUL.
        fixed_width = classes.astype(str)
        classes = fixed_width if fixed_width.tolist() == classes.tolist() else classes
    return classes, Encoder(column.kind, levels).encode(column)


def read_labels(
    y: Any, classes: np.ndarray, n_rows: int | None = None, *, name: str = "y"
) -> np.ndarray:
    """Each row's position in `classes`. A label that is not among them is an error."""
    column, known = _label_column(y, n_rows, name), from_array(classes)
    if column.kind != known.kind:
        raise ValueError(
            f"{name} holds {column.kind}, but the classes of fit are {known.kind}. "
            "Give the labels in the same type as in fit."
        )
    codes = Encoder(known.kind, learn_levels(known)).encode(column)
    if codes.min() < 0:
        unseen = learn_levels(column, np.flatnonzero(codes < 0))[:5].tolist()
        raise ValueError(
            f"{name} contains previously unseen labels, not classes of fit: {unseen}. "
            "Drop those rows, or give the training rows every class."
        )
    return codes


def read_queries(
    qid: Any, n_rows: int, cluster: Cluster = ALONE, *, name: str = "qid"
) -> np.ndarray | None:
    """A code for each row's query, in the order of the queries' names."""
    if qid is None:
        return None
    column = _label_column(qid, n_rows, name)
    return Encoder(column.kind, _learn_names(column, None, cluster, name)).encode(column)


def read_group_codes(groups: Any, n_rows: int, cluster: Cluster = ALONE) -> np.ndarray | None:
    """A code for each row's group, in the order of the groups' names, which may be dates."""
    if groups is None:
        return None
    column = _only(_read_columns(groups, n_rows, "groups")[0], "groups")
    codes = Encoder(column.kind, _learn_names(column, None, cluster, "groups")).encode(column)
    if codes.min() < 0:
        raise _not_finite("groups", int(codes.argmin()), np.nan)
    return codes


def has_several_columns(y: Any) -> bool:
    if isinstance(y, list | tuple):
        return len(y) > 0 and math.prod(_outer_shape(y[0])) > 1
    if y is None or series_reader(y):
        return False
    shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    return len(shape) == 2 and shape[1] > 1


def _outer_shape(row: Any) -> tuple[int, ...]:
    """As `np.shape`, which fails on a list whose items differ in shape."""
    return (len(row),) if isinstance(row, list | tuple) else np.shape(row)


def _learn_names(
    column: Column, rows: np.ndarray | None, cluster: Cluster, name: str
) -> np.ndarray:
    if len(set(cluster.gather(column.kind))) > 1:
        raise ValueError(
            f"{name} holds text on some workers, and numbers on others. "
            "Convert it to one type on all of them."
        )
    return pool_levels(learn_levels(column, rows), column.kind, cluster)


def _is_fixed_width(y: Any) -> bool:
    return isinstance(y, np.ndarray) and y.dtype.kind == "U"


def _label_column(y: Any, n_rows: int | None, name: str) -> Column:
    column = _only(_target_columns(y, n_rows, name)[0], name)
    if column.kind not in (Kind.NUMBERS, Kind.TEXT):
        raise ValueError(
            f"Unknown label type: {name} holds {column.kind}. Convert it to text or integers."
        )
    if column.values.dtype.kind == "f":
        _finite_numbers(column, name)
    elif column.codes is not None and column.codes.min() < 0:
        raise _not_finite(name, int(column.codes.argmin()), np.nan)
    return column


def _target_columns(y: Any, n_rows: int | None, name: str) -> tuple[list[Column], Sequence[Any]]:
    if y is None:
        raise ValueError(
            f"This estimator requires {name} to be passed, but the target {name} is None."
        )
    columns, labels = _read_columns(y, n_rows, name)
    if len(labels) == 1:
        warn(
            f"A column-vector {name} was passed when a 1d array was expected. Please change the "
            f"shape of {name} to (n_samples,), for example using ravel().",
            DataConversionWarning,
        )
    return columns, labels


def _read_columns(values: Any, n_rows: int | None, name: str) -> tuple[list[Column], Sequence[Any]]:
    """The columns of a vector or matrix, and their labels or positions. A vector has none."""
    if sparse.issparse(values):
        raise TypeError(f"{name} is sparse, but dense data is required. Use its toarray().")
    refuse_path(values, name, "Pass the values themselves, such as frame[column].")
    one_each = f"Give it one value for each row of X{'_val' * name.endswith('_val')}"
    read: Callable[[Any], Column]
    if isinstance(values, list | tuple):
        is_matrix = len(values) > 0 and len(_outer_shape(values[0])) > 0
        read = from_cells
    elif reader := series_reader(values):
        is_matrix, read = False, reader
    else:
        is_matrix, read = len(getattr(values, "shape", ())) == 2, from_array
        if not is_matrix:
            values = as_array(values, name, f"{one_each}, in a list, an array or a series.")
            if values.ndim not in (1, 2):
                raise ValueError(
                    f"{name} should be a 1d array, got the shape {values.shape}. {one_each}."
                )
            is_matrix = values.ndim == 2
    if len(values) == 0 or n_rows not in (None, len(values)):
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: {name} has "
            f"{len(values)} rows, but {n_rows or 'at least 1'} are expected. {one_each}."
            + _QUERY_SIZES_ADVICE
            * name.startswith("qid")
        )
    if is_matrix:
        source = open_source(values, name)
        columns = dict(source.pull(range(source.shape[1])))
    try:
        ordered = [columns[j] for j in sorted(columns)] if is_matrix else [read(values)]
        for column in ordered:
            refuse_mixture(column)
        return ordered, (source.labels or range(len(ordered))) if is_matrix else ()
    except UnreadableValueError as error:
        raise UnreadableValueError(f"Cannot read {name}: {error}") from None


def _only(columns: list[Column], name: str) -> Column:
    if len(columns) > 1:
        shape = (len(columns[0]), len(columns))
        raise ValueError(
            f"{name} should be a 1d array, got an array of shape {shape} instead. "
            "Pass one of its columns."
        )
    return columns[0]


def _finite_numbers(column: Column, name: str, *, allow_nan: bool = False) -> np.ndarray:
    if column.kind != Kind.NUMBERS:
        raise ValueError(f"{name} holds {column.kind}. Convert its values to numbers.")
    numbers = np.ascontiguousarray(column.numbers(), dtype=np.float64)
    is_valid = ~np.isinf(numbers) if allow_nan else np.isfinite(numbers)
    if not is_valid.all():
        row = int(is_valid.argmin())
        raise _not_finite(name, row, numbers[row])
    return _read_only(numbers)


def _not_finite(name: str, row: int, value: float) -> ValueError:
    what = "NaN or a missing value" if np.isnan(value) else "infinity"
    return ValueError(
        f"Input {name} contains {what}, first in row {row}. Drop or correct such rows."
    )


def _read_only(array: np.ndarray) -> np.ndarray:
    """A read-only view, since the array may be the caller's own."""
    view = array.view()
    view.flags.writeable = False
    return view
