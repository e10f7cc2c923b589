"""The ridge regression that members start from, as a forest."""

import numpy as np

from .._core.data.reader import Reader
from .._input.table import LARGE_LEVEL_ROWS, Table
from .._model.forest import Forest
from .._model.levels import rankings_in_use
from .._training.boosting import Booster
from .._training.learner import TreeSettings
from .._training.objective import Objective
from .clock import Clock
from .forests import join_trees
from .pairs import find_pairs
from .ridge import Design, fit_ridge
from .step_trees import step_tree
from .steps import Steps, level_steps, numeric_steps

# The most rows times features in the regression. Each takes 24 bytes, and about 80 ns per output.
_MAX_CELLS = 2**22
# Each feature adds one tree per output to the model.
_MAX_FEATURES = 400
# The rounds of the pilot: a short boosted fit that shows which features, rare levels and pairs
# matter.
_PILOT_ROUNDS = 12


def fit_linear(pilot: Booster, settings: TreeSettings, clock: Clock) -> Forest | None:
    """Fit the ridge regression on top of the base score. `pilot`, a new booster, is consumed."""
    loss, base_score, table = pilot.loss, pilot.base_score, pilot.rows.table
    while pilot.n_rounds < _PILOT_ROUNDS and not clock.has_run_out():
        pilot.add_round()
    if clock.has_run_out() or not (all_steps := _choose_steps(table, pilot.forest())):
        return None
    rows = loss.clip_outliers(pilot.rows)
    first_scores, scores = rows.initial_scores(base_score), rows.initial_scores(base_score)
    objective = Objective(rows, loss, loss.derivatives(rows, scores), scores)

    def derivatives(added: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        np.add(first_scores, added.T, out=scores)
        gradients, hessians = np.empty((2, *added.shape))
        for output, each in enumerate(objective.gradients_by_output(pilot.team)):
            gradients[:, output], hessians[:, output] = each.arrays()
        return gradients, hessians

    signs = np.zeros(table.n_features)
    if settings.monotone_signs is not None:
        signs[: len(settings.monotone_signs)] = settings.monotone_signs
    if settings.interaction_groups is None:
        left_over = derivatives((pilot.scores - first_scores).T)[0]
        all_steps += find_pairs(
            [each for each in all_steps if not signs[each.features[0]]], left_over
        )
    design = Design(all_steps)
    coefficients = fit_ridge(design, derivatives, len(base_score), rows.total_weight, clock)

    # As in other trees, leaves record sample weights only if there are any.
    weights = np.zeros(len(rows)) if pilot.rows.weights is None else pilot.rows.weights
    hessians = derivatives(np.zeros(scores.T.shape))[1]
    totals = design.transposed @ np.column_stack([np.ones(len(rows)), weights, hessians])
    all_effects, trees = design.effects(coefficients), []
    for steps, first in zip(all_steps, design.firsts, strict=True):
        own = slice(first, first + len(steps.is_free))
        if sign := signs[steps.features[0]]:
            all_effects[own][~steps.is_free] = sign * _rising(
                sign * all_effects[own][~steps.is_free]
            )
        for output, effects in enumerate(all_effects[own].T):
            trees.append(step_tree(steps, effects, totals[own].T[[0, 2 + output, 1]]))
    return join_trees(coefficients[-1], trees)


def _choose_steps(table: Table, pilot: Forest) -> list[Steps]:
    """The features in the order of their gains. If too many, only some with a gain."""
    gains = np.bincount(pilot.splits["feature"], pilot.splits["gain"], table.n_features)
    features = np.argsort(-gains, kind="stable").astype(np.int32)
    n_wanted = min(_MAX_FEATURES, _MAX_CELLS // table.n_rows)
    if len(features) > n_wanted:
        features = features[: min(n_wanted, np.count_nonzero(gains))]
    is_free = _free_levels(table, pilot)
    all_steps = (
        level_steps(feature, values, is_free[feature])
        if feature in is_free
        else numeric_steps(feature, values)
        for feature, values in zip(features.tolist(), Reader(table, features).read(), strict=True)
    )
    return [steps for steps in all_steps if steps and (steps.is_free.any() or steps.trends.any())]


def _free_levels(table: Table, pilot: Forest) -> dict[int, np.ndarray]:
    """By categorical feature, the levels that get a coefficient.

    A small level gets one only if the pilot ranks it. So a column of identifiers, in which target
    statistics find no effect, is neither learnt nor stored.
    """
    features = np.flatnonzero(table.n_levels >= 0).tolist()
    counts = {feature: np.append(table.count_levels(feature), 0) for feature in features}
    is_free = {feature: own >= LARGE_LEVEL_ROWS for feature, own in counts.items()}
    for feature, start, _ in rankings_in_use(pilot):
        ranks = pilot.ranks[start:][: len(counts[feature])]
        is_free[feature] |= (ranks != ranks[-1]) & (counts[feature] > 0)
    return is_free


def _rising(values: np.ndarray) -> np.ndarray:
    """Make a sequence non-decreasing: the mean of its monotone envelopes above and below."""
    above = np.maximum.accumulate(values)
    return (above + np.minimum.accumulate(values[::-1])[::-1]) / 2
