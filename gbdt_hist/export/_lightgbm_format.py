"""Constants of LightGBM's text model format, shared by the reader and the writer."""

import numpy as np

#: LightGBM reads an input of at most this magnitude as zero.
ZERO = float(np.float32(1e-35))

# The bits of a split's `decision_type`. Without either of the last two, NaN counts as zero.
CATEGORICAL = 1
DEFAULT_LEFT = 2
ZERO_IS_MISSING = 4
NAN_IS_MISSING = 8

#: Our own header line, which LightGBM ignores. It gives the column of each list of levels.
CATEGORY_COLUMNS = "pandas_category_columns"

#: The objectives of LightGBM's regression, by our loss of the same meaning.
REGRESSION_OBJECTIVES = {
    "squared_error": "regression",
    "absolute_error": "regression_l1",
    "huber": "huber",
    "quantile": "quantile",
    "poisson": "poisson",
    "gamma": "gamma",
    "tweedie": "tweedie",
}
LOG_OBJECTIVES = ("poisson", "gamma", "tweedie")


def placeholder_names(n_features: int) -> list[str]:
    """What LightGBM calls the columns of an array."""
    return [f"Column_{feature}" for feature in range(n_features)]


def unpack_set(words: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))
