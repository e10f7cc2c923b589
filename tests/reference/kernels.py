"""Slow, obvious versions of the five main kernels.

A histogram here is an integer array with a row for each bin: gradient, hessian and count.
"""

from typing import NamedTuple

import numpy as np


def map_to_bins(edges, values):
    return np.where(np.isnan(values), 0, 1 + (edges < values[:, None]).sum(axis=1))


def histogram(bins, n_bins, gradient, hessian):
    sums = np.zeros((3, n_bins), np.int64)
    for total, values in zip(sums, (gradient, hessian, 1), strict=True):
        np.add.at(total, bins, values)
    return sums.T


class Rules(NamedTuple):
    l1: float = 0
    l2: float = 0
    min_count: int = 1
    min_hessian: float = 1
    lower: float = -np.inf
    upper: float = np.inf


def leaf(sums, rules, extra_l2=0):
    """The value that minimises the penalised second-order loss, and that loss."""
    gradient, weight = float(sums[0]), float(sums[1]) + rules.l2 + extra_l2
    value = -np.sign(gradient) * max(abs(gradient) - rules.l1, 0) / weight
    value = min(max(value, rules.lower), rules.upper)
    return value, gradient * value + weight * value**2 / 2 + rules.l1 * abs(value)


def gain(left, total, rules, monotone_sign=0, extra_l2=0):
    """Twice the fall in the loss, or 0 if the split is not allowed."""
    right = total - left
    if min(left[2], right[2]) < rules.min_count or min(left[1], right[1]) < rules.min_hessian:
        return 0
    left_value, left_loss = leaf(left, rules, extra_l2)
    right_value, right_loss = leaf(right, rules, extra_l2)
    if monotone_sign * (right_value - left_value) < 0:
        return 0
    parent_loss = leaf(total, rules)[1]
    fall = parent_loss - left_loss - right_loss
    return 2 * fall if fall > 1e-12 * abs(parent_loss) else 0


def first_best(splits):
    """Of tuples that start with a gain, the first with the highest; None if none gains."""
    best = max((split[0] for split in splits), default=0)
    return next(split for split in splits if split[0] >= best * (1 - 1e-9)) if best > 0 else None


def threshold_split(sums, rules, monotone_sign=0):
    """The gain, the left sums, the last bin on the left, and whether missing values go left."""
    total, missing, splits = sums.sum(axis=0), sums[0], []
    for missing_left in False, True:
        for last in range(1, len(sums)):
            left = sums[1 : last + 1].sum(axis=0) + missing * missing_left
            # Missing values that were never seen will follow the larger child.
            side = missing_left if missing[2] else 2 * left[2] > total[2]
            if not missing_left and missing[2] and not sums[last + 1 :, 2].any():
                last = len(sums) - 1  # Present against missing: any number goes left.
            splits.append((gain(left, total, rules, monotone_sign), left, last, side))
    return first_best(splits)


class LevelParams(NamedTuple):
    min_level_count: int = 1
    smoothing: float = 0
    level_cost: float = 0
    max_left_levels: int = 1000
    max_one_against_rest: int = 0


def categorical_split(sums, rules, rule, params, cat_l2=0):
    """The gain, the left sums, the bins on the left, and whether missing values go left."""
    total, has_missing = sums.sum(axis=0), sums[0, 2] > 0
    bins = range(len(sums) - 1 if rule == "MANY" else len(sums))
    if len(sums) - 1 + has_missing <= params.max_one_against_rest:
        subsets, cost, cat_l2 = [[each] for each in bins], 0, 0
    else:
        min_count = 1 if rule == "SMALL" else params.min_level_count
        ranked = [each for each in bins if sums[each, 2] >= min_count]
        ranked.sort(key=lambda each: sums[each, 0] / (sums[each, 1] + params.smoothing))
        longest = min(params.max_left_levels, (len(ranked) + 1) // 2)
        subsets = [order[: n + 1] for order in (ranked, ranked[::-1]) for n in range(longest)]
        n_paid = {"PLAIN": 0, "UNPROVEN": len(ranked) + 6 * len(ranked) ** 0.5}
        cost = params.level_cost * n_paid.get(rule, len(ranked))
    splits = []
    for subset in subsets:
        left = sums[subset].sum(axis=0)
        follows_larger = rule in ("PLAIN", "SMALL") and 2 * left[2] > total[2]
        side = 0 in subset if has_missing else follows_larger
        splits.append((gain(left, total, rules, 0, cat_l2) - cost, left, sorted(subset), side))
    return first_best(splits)
