"""A learning problem with its held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.preprocessing import OneHotEncoder

Kind = Literal["binary", "multiclass", "regression"]


@dataclass(frozen=True)
class Dataset:
    """Training and test rows. Class labels are 0, 1, 2 and so on."""

    kind: Kind
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    fit_params: dict[str, Any] = field(default_factory=dict)

    def needs(self) -> set[str]:
        """What a library must accept to fit this data as it is."""
        needs = set(self.fit_params)
        if sparse.issparse(self.X):
            needs.add("sparse input")
        elif isinstance(self.X, pd.DataFrame):
            for _, column in self.X.select_dtypes("category").items():
                needs.add("categories" if column.nunique() <= 255 else "over 255 levels")
        return needs

    def one_hot(self) -> Self:
        """The same rows as float32 CSR, with one column for each level."""
        encoder = make_column_transformer(
            (
                OneHotEncoder(handle_unknown="ignore"),
                make_column_selector(dtype_include="category"),
            ),
            remainder="passthrough",
            sparse_threshold=1.0,
        ).fit(self.X)
        X, X_test = (
            sparse.csr_matrix(encoder.transform(rows), dtype=np.float32)
            for rows in (self.X, self.X_test)
        )
        return replace(self, X=X, X_test=X_test)


Metric = Callable[[Any, Dataset], float]


def held_out_loss(model: Any, data: Dataset) -> float:
    """RMSE or log loss on the test rows."""
    if data.kind == "regression":
        return root_mean_squared_error(data.y_test, model.predict(data.X_test))
    # Some libraries predict in float32, where the probabilities do not quite sum to one.
    probabilities = model.predict_proba(data.X_test).astype(np.float64)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return log_loss(data.y_test, probabilities, labels=np.unique(data.y))
