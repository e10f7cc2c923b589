"""All that a fitted estimator needs in order to predict."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .._core import links
from .._data.schema import Schema
from .forest import Forest

Link = Literal["identity", "log", "logit", "softmax", "sorted"]

_INVERSES: dict[Link, Callable[[np.ndarray], np.ndarray]] = {
    "identity": np.asarray,
    "log": links.exponential,
    "logit": links.logistic,
    "softmax": links.softmax,
    # Sorting each row keeps several quantiles from crossing.
    "sorted": np.sort,
}


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    forest: Forest
    #: How raw scores relate to predictions.
    link: Link

    def predictions(self, raw_scores: np.ndarray) -> np.ndarray:
        """Values or probabilities from raw scores, which are rows by outputs and stay unchanged."""
        return _INVERSES[self.link](raw_scores)
