"""Ends a fit whose numbers have overflowed, since its model could not be saved and loaded."""

import numpy as np

from .._model.forest import Forest


def check_not_diverged(forest: Forest) -> None:
    """Raise a ValueError unless the forest's numbers are as `check_forest` requires."""
    splits, leaves = forest.splits, forest.leaves
    # A gain is a square, so it overflows long before a leaf's value does.
    with np.errstate(over="ignore", invalid="ignore"):
        has_sums = np.isfinite([2 * splits["gain"].sum(), 2 * leaves["cover"].sum()]).all()
    scores = forest.base_score, forest.values, forest.terms["slope"], forest.terms["centre"]
    has_scores = all(np.isfinite(each).all() for each in scores)
    has_weights = not (np.isnan(splits["weight"]).any() or np.isnan(leaves["weight"]).any())
    if not (has_sums and has_scores and has_weights):
        raise ValueError(
            "The fit diverged: a leaf's value or a split's gain is not finite. Lower "
            "learning_rate, or rescale y or the weights. If loss is a function, check its hessian."
        )
