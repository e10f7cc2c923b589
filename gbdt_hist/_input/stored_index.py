"""The index that pandas stores among the columns of an Arrow table or a Parquet file.

As in pandas, it is not a feature. Row numbers would leak the target of a sorted table.
"""

import re
from collections.abc import Set
from typing import Any

from narwhals.dependencies import get_pandas, get_polars, get_pyarrow

# The column names that pyarrow and Dask give an unnamed index. Other libraries drop pandas'
# metadata, so there the name is the only sign.
_UNNAMED = re.compile(r"__index_level_\d+__|__null_dask_index__")


def index_columns(labels: list[Any], arrow_schema: Any = None) -> list[str]:
    """The labels of index columns. A named index can be recognised only from an Arrow schema."""
    metadata = None if arrow_schema is None else arrow_schema.pandas_metadata
    listed = (metadata or {}).get("index_columns", ())
    names = (label for label in labels if isinstance(label, str))
    return [name for name in names if name in listed or _UNNAMED.fullmatch(name)]


def without_index(X: Any, features: Set[str]) -> Any:
    """X without the columns of a stored index, except those that a model has as `features`."""
    pandas, polars, arrow = get_pandas(), get_polars(), get_pyarrow()
    is_arrow = arrow and isinstance(X, arrow.Table | arrow.RecordBatch)
    is_pandas = pandas and isinstance(X, pandas.DataFrame)
    if not (is_arrow or is_pandas or (polars and isinstance(X, polars.DataFrame))):
        return X
    if X.shape[1] == len(features):  # No column is spare, and listing them would slow a prediction.
        return X
    labels = X.column_names if is_arrow else X.columns.tolist() if is_pandas else X.columns
    others = [label for label in labels if label not in features]
    index = index_columns(others, X.schema if is_arrow else None)
    if not index:
        return X
    if is_arrow:
        return X.select([j for j, label in enumerate(labels) if label not in index])
    return X.drop(columns=index) if is_pandas else X.drop(index)
