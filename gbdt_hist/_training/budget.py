"""The step and the rounds of max_iter="auto".

The best number of rounds times the step, the path, depends little on the step. So a quick search
with long steps finds the path, and the fit on all rows walks it in short ones.
"""

import math

import numpy as np

from .boosting import Booster
from .holding import TooFewRowsError, hold_out
from .rows import Rows
from .stopping import MakeScorer

MAX_ROUNDS = 2000
#: Of the features, for each split.
FEATURE_SHARE = 0.35
_HELD_SHARE = 0.2
_SEARCH_STEP = 0.2
_MAX_SEARCH_ROUNDS = 150
# A search ends when so long a path has not raised the score.
_PATIENCE = 2.0
# Shorter steps and more rows both overfit later.
_STRETCH = 1.5
# A score on few rows may peak at once by chance.
_MIN_PATH = 1.0
# With fewer rows than this nothing is held out, and the path is that of the defaults.
_MIN_ROWS, _DEFAULT_PATH = 50, 10.0


def step_for(n_rows: int) -> float:
    """Much data needs a long path, and gains little from short steps."""
    return min(max(math.sqrt(n_rows) / 4000, 0.03), 0.1)


def patience_for(step: float) -> int:
    return max(math.ceil(min(_PATIENCE / step, MAX_ROUNDS)), 10)


def rows_to_hold(rows: Rows, stratified: bool, seed: int) -> np.ndarray | None:
    """A mask of the rows that the search scores, or None if none can be spared."""
    if rows.n_all < _MIN_ROWS:
        return None
    try:
        return hold_out(rows, _HELD_SHARE, stratified, seed)
    except TooFewRowsError:
        return None


def find_rounds(booster: Booster, held: np.ndarray | None, make_scorer: MakeScorer) -> int:
    """The rounds for a booster that was made with these rows held. It is left without trees."""
    step, path = booster.step, _DEFAULT_PATH
    if held is not None:
        booster.step = max(step, _SEARCH_STEP)
        best_round = _best_round(booster, np.flatnonzero(held), make_scorer)
        path = max(_STRETCH * best_round * booster.step, _MIN_PATH)
        booster.step = step
        booster.start_again()
    return math.ceil(min(path / step, MAX_ROUNDS))


def _best_round(booster: Booster, held: np.ndarray, make_scorer: MakeScorer) -> int:
    # The model's statistics know these rows' targets, so their scores come from the training bins.
    raw = booster.scores.take(held, axis=1)
    scorer = make_scorer(booster.rows.take(held).with_unit_weights(), raw)
    best_round, best = 0, scorer()
    while booster.n_rounds < min(best_round + patience_for(booster.step), _MAX_SEARCH_ROUNDS):
        booster.add_round()
        raw[:] = booster.scores.take(held, axis=1)
        if (score := scorer()) > best:
            best_round, best = booster.n_rounds, score
    return best_round
