"""The ridge regression that the members of a blend start from, and its trees."""

import numpy as np
import pytest

from gbdt_hist._auto.clock import Clock
from gbdt_hist._auto.forests import join_trees
from gbdt_hist._auto.pairs import find_pairs
from gbdt_hist._auto.ridge import Design, fit_ridge
from gbdt_hist._auto.step_trees import step_tree
from gbdt_hist._auto.steps import level_steps, numeric_steps
from gbdt_hist._core.common.threads import Team
from gbdt_hist._input.table import Table

N_ROWS = 3000
RNG = np.random.default_rng(0)
NUMBERS = RNG.choice([-np.inf, -1, 0, 0.5, 7, np.inf, np.nan], N_ROWS)
LEVELS = RNG.integers(-1, 6, N_ROWS, np.int32)
SMOOTH = RNG.normal(size=N_ROWS)
TABLE = Table(N_ROWS, np.array([-1, 6, -1], np.int32), columns={0: NUMBERS, 1: LEVELS, 2: SMOOTH})
STEPS = [
    numeric_steps(0, NUMBERS),
    level_steps(1, LEVELS, np.arange(8) < 7),
    numeric_steps(2, SMOOTH),
]
BY_CELL = RNG.normal(size=(5, 7))[STEPS[0].codes, LEVELS][:, None]


def test_a_pair_is_found_only_if_it_has_an_effect():
    noise = np.random.default_rng(1).normal(size=(N_ROWS, 1))
    assert find_pairs(STEPS, noise) == []
    assert [pair.features for pair in find_pairs(STEPS, noise + BY_CELL / 3)] == [(0, 1)]


@pytest.mark.parametrize("index", range(4))
def test_a_tree_gives_each_row_the_effect_of_its_step(index):
    steps = [*STEPS, find_pairs(STEPS, BY_CELL)[0]][index]
    counts = np.bincount(steps.codes, minlength=len(steps.is_free)).astype(float)
    effects = 1.0 + np.random.default_rng(index).permutation(len(counts))
    forest = join_trees(np.zeros(1), [step_tree(steps, effects, np.array([counts] * 3))])
    np.testing.assert_array_equal(forest.raw_scores(TABLE, Team(1))[:, 0], effects[steps.codes])
    assert forest.splits["gain"].sum() == pytest.approx(N_ROWS * effects[steps.codes].var())


def test_strong_effects_come_out_as_by_least_squares():
    design = Design(STEPS)
    matrix = design.to_rows(np.eye(len(design.penalty_groups) + 1))
    is_free = np.concatenate([steps.is_free for steps in STEPS])
    matrix[:, : len(is_free)] *= is_free
    y = (SMOOTH + LEVELS % 3 + np.random.default_rng(2).normal(0, 0.3, N_ROWS))[:, None]
    found = fit_ridge(design, lambda raw: (raw - y, np.ones_like(y)), 1, N_ROWS, Clock())
    expected = matrix @ np.linalg.lstsq(matrix, y)[0]
    np.testing.assert_allclose(design.to_rows(found), expected, atol=0.02)
