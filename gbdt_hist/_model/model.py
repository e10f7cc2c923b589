"""All that a fitted estimator needs in order to predict."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from .._core.common.tree import totals_by_column
from .._core.objective import links
from .._core.predict.shap import Explainer
from .._core.predict.traversal import DirectPredictor
from .._input.lazy import lazy
from .._input.schema import Schema
from .forest import Forest

Link = Literal["identity", "log", "logit", "softmax", "sorted", "sqrt", "softplus"]

_INVERSES: dict[Link, Callable[[np.ndarray], np.ndarray]] = {
    "identity": np.asarray,
    "log": links.exponential,
    "logit": links.logistic,
    "softmax": links.softmax,
    # Sorting each row keeps several quantiles from crossing.
    "sorted": np.sort,
    # The last two are only for models from LightGBM: reg_sqrt and cross_entropy_lambda.
    "sqrt": lambda scores: scores * np.abs(scores),
    "softplus": lambda scores: np.logaddexp(0, scores),
}


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    forest: Forest
    #: How raw scores relate to predictions.
    link: Link

    @lazy
    def direct_predictor(self) -> DirectPredictor | None:
        """For a few rows. None if an array of numbers would need converting, or a warning."""
        shape = self.schema.plain_shape
        return None if shape is None else self.forest.direct_predictor(*shape)

    @lazy
    def column_forest(self) -> Forest:
        """The forest with each split's feature replaced by the user's column. It cannot predict."""
        if not self.schema.derived:
            return self.forest
        splits = self.forest.splits.copy()
        splits["feature"] = self.schema.owners[splits["feature"]]
        return replace(self.forest, splits=splits)

    @lazy
    def explainer(self) -> Explainer:
        """It explains by the user's columns."""
        schema, forest = self.schema, self.forest
        return forest.column_explainer(schema.owners) if schema.derived else forest.explainer

    @lazy
    def importances(self) -> dict[str, np.ndarray]:
        """By kind, a total for each of the user's columns."""
        totals = totals_by_column(self.forest.splits, self.schema.owners, self.schema.n_features)
        return dict(zip(("gain", "splits", "cover"), totals, strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.schema, self.forest, self.link)

    def predictions(self, raw_scores: np.ndarray) -> np.ndarray:
        """Values or probabilities from raw scores, which are rows by outputs and stay unchanged."""
        return _INVERSES[self.link](raw_scores)
