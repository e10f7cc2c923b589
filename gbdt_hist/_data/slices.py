"""Long input is read a slice of rows at a time, so that converting it takes little memory."""

from typing import Any

import numpy as np
from narwhals import dependencies

SLICE_ROWS = 2**18


def sliceable_rows(X: Any, has_levels: bool) -> Any:
    """What gives slices of X's rows, or None if X is short, needs no converting, or has none."""
    shape = getattr(X, "shape", None)
    if type(shape) is not tuple or len(shape) != 2 or type(shape[0]) is not int:
        return None
    if shape[0] <= SLICE_ROWS:
        return None
    if isinstance(X, np.ndarray):
        return X if has_levels or X.dtype not in (np.float64, np.float32) else None
    if dependencies.is_pandas_dataframe(X):
        return X.iloc
    return X if dependencies.is_polars_dataframe(X) or dependencies.is_pyarrow_table(X) else None
