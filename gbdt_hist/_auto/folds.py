"""The splits that the search validates on."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.common.threads import Team
from .._estimators.arguments import Arguments
from .._estimators.cv import last_split
from .._training.duplicates import duplicate_keys
from .._training.rows import Rows
from .._training.validation_split import MIN_ROWS_TO_SPLIT, Split, Splitter, TooFewRowsError

_N_FOLDS = 5
# Up to this many rows, trees are limited more by min_samples_leaf than by their number of leaves.
_MAX_REPEATED_ROWS = 200


def draw_splits(data: Arguments, cv: Any, n_held: int, seed: int, team: Team) -> list[Split]:
    """Folds that each hold out another fifth, until `n_held` rows are. Tiny tables get none."""
    rows, groups = data.training, data.groups
    if cv is not None:
        return [last_split(cv, data)]
    if len(rows) < MIN_ROWS_TO_SPLIT:
        return []
    keys = duplicate_keys(rows, team) if groups is None else None
    n_folds = min(_N_FOLDS, math.ceil(_N_FOLDS * n_held / len(rows)))
    splits, left = [], np.arange(len(rows))
    for n_left in range(_N_FOLDS, _N_FOLDS - n_folds, -1):
        is_stratified = data.task.classes is not None
        splitter = Splitter(
            rows.take(left), seed, is_stratified, None if keys is None else keys[left]
        )
        try:
            if n_left == 1:
                drawn = np.ones(len(left), bool)
            elif groups is None:
                drawn = splitter.hold_out(1 / n_left)
            else:
                drawn = splitter.hold_out_groups(groups[left], 1 / n_left).validation
        except TooFewRowsError:
            break
        held = np.zeros(len(rows), bool)
        held[left[drawn]], left = True, left[~drawn]
        splits.append(Split(~held, held))
    return [split for split in splits if _can_learn(data, split.training)]


def with_repeats(rows: Rows, splits: list[Split]) -> tuple[Rows, list[Split]]:
    """In a tiny table, weights that are whole multiples become repeated rows.

    Leaves are limited by their rows, so a table of a few distinct rows could hardly be split.
    """
    if rows.weights is None:
        return rows, splits
    repeats = rows.weights / rows.weights.min()
    if repeats.sum() > _MAX_REPEATED_ROWS or not np.allclose(repeats, repeats.round()):
        return rows, splits
    chosen = np.arange(len(rows)).repeat(repeats.round().astype(int))
    splits = [Split(split.training[chosen], split.validation[chosen]) for split in splits]
    return replace(rows.take(chosen), weights=None), splits


def _can_learn(data: Arguments, training: np.ndarray) -> bool:
    """Whether these rows show every class, or some value of every target.

    Otherwise the loss of the held-out rows is unbounded, or no model can be fitted at all.
    """
    rows = data.training
    if data.task.classes is not None and len(rows.y) == 1:
        return len(np.unique(rows.y[0, training])) == len(np.unique(rows.y[0]))
    is_shown = rows.y > 0 if data.task.loss.link == "log" else rows.known_targets()
    return bool(is_shown[:, training].any(axis=1).all())
