"""A slow, obvious leaf-wise grower over the raw values. It has no bins and no histograms."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Candidate:
    gain: float
    feature: int
    goes_left: np.ndarray


def gain_of(gradient, hessian, goes_left, l2):
    def score(rows):
        return gradient[rows].sum() ** 2 / (hessian[rows].sum() + l2)

    return score(goes_left) + score(~goes_left) - score(slice(None))


def best_split(X, gradient, hessian, min_samples_leaf, l2):
    best = Candidate(1e-9, -1, np.empty(0))
    for feature, values in enumerate(X.T):
        missing = np.isnan(values)
        for missing_left in (False, True):
            for threshold in np.unique(values[~missing]):
                goes_left = (values <= threshold) | (missing & missing_left)
                if min(goes_left.sum(), (~goes_left).sum()) < min_samples_leaf:
                    continue
                gain = gain_of(gradient, hessian, goes_left, l2)
                if gain > best.gain * (1 + 1e-9):
                    best = Candidate(gain, feature, goes_left)
    return best


def grow(X, gradient, hessian, max_leaves, max_depth, min_samples_leaf, l2):
    """The (feature, gain, count) of each split as it was made, and each row's Newton step."""

    def leaf(rows, depth):
        best = best_split(X[rows], gradient[rows], hessian[rows], min_samples_leaf, l2)
        return rows, depth, best if best.feature >= 0 and depth != max_depth else None

    leaves, splits = [leaf(np.arange(len(X)), 0)], []
    while len(leaves) < max_leaves and any(best for _, _, best in leaves):
        index = max(range(len(leaves)), key=lambda i: leaves[i][2].gain if leaves[i][2] else 0)
        rows, depth, best = leaves[index]
        splits.append((best.feature, best.gain, len(rows)))
        leaves[index] = leaf(rows[best.goes_left], depth + 1)
        leaves.append(leaf(rows[~best.goes_left], depth + 1))

    steps = np.empty(len(X))
    for rows, _, _ in leaves:
        steps[rows] = -gradient[rows].sum() / (hessian[rows].sum() + l2)
    return splits, steps
