"""All that a fitted estimator needs in order to predict."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, softmax

from .._data.schema import Schema
from .forest import Forest

Link = Literal["identity", "logit", "softmax"]


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    forest: Forest
    #: How raw scores relate to predictions.
    link: Link

    def predictions(self, raw_scores: np.ndarray) -> np.ndarray:
        """Values or probabilities from raw scores, which are rows by outputs."""
        if self.link == "logit":
            return expit(raw_scores)
        return softmax(raw_scores, axis=1) if self.link == "softmax" else raw_scores
