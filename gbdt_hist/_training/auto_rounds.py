"""The step and the rounds of max_iter="auto".

The best number of rounds times the step, the path, depends little on the step. So a quick search
with long steps finds the path, and the fit on all rows walks it in short ones.
"""

import math
from collections.abc import Callable

import numpy as np

from .boosting import Booster
from .rows import Rows
from .stopping import History, Watched
from .validation import HeldRows, rounds_to_learn
from .validation_split import MIN_HELD, MIN_ROWS, Splitter, TooFewRowsError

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
# For more rows alone: up to a fifth of them was held out.
_ROW_STRETCH = 1.25
# A score on few rows may peak at once by chance.
_MIN_PATH = 1.0
# That of the defaults, for fits whose rows cannot tell a better one.
_DEFAULT_PATH = 10.0


def learning_rate_for(n_rows: int) -> float:
    """Much data needs a long path, and gains little from short steps."""
    return min(max(math.sqrt(n_rows) / 4000, 0.03), 0.1)


def patience_for(step: float) -> int:
    return max(math.ceil(min(_PATIENCE / step, MAX_ROUNDS)), 10)


def rounds_on_all_rows(step: float, best_round: int) -> int:
    """From the best round while rows were held. A short fit is stretched to learn them."""
    return max(best_round, min(math.ceil(_ROW_STRETCH * best_round), rounds_to_learn(step)))


def least_path(held: Rows) -> float:
    """The NDCG of few queries peaks by chance, so it may only lengthen a fit of the defaults."""
    return _DEFAULT_PATH if held.count_queries() < MIN_HELD else 0.0


def rows_to_hold(splitter: Splitter) -> list[np.ndarray]:
    """A mask of the rows that the search scores, unless none can be spared."""
    if splitter.rows.n_all < MIN_ROWS:
        return []
    try:
        return [splitter.hold_out(_HELD_SHARE)]
    except TooFewRowsError:
        return []


def find_rounds(
    booster: Booster, folds: list[np.ndarray], watch: Callable[[Watched], History]
) -> int:
    """The rounds for a booster that was made with these rows held. It is left without trees."""
    step, path = booster.step, _DEFAULT_PATH
    if folds:
        booster.step = max(step, _SEARCH_STEP)
        held = HeldRows([booster], folds)
        best_round = _best_round(booster, watch(held))
        path = max(_STRETCH * best_round * booster.step, _MIN_PATH, least_path(held.rows))
        booster.step = step
        booster.rewind(0)
        booster.learn_all_rows()
    return math.ceil(min(path / step, MAX_ROUNDS))


def _best_round(booster: Booster, history: History) -> int:
    patience = patience_for(booster.step)
    while booster.n_rounds < _MAX_SEARCH_ROUNDS and not history.has_stalled(patience, 0.0):
        booster.add_round()
        history.add_round()
    return max(history.best_rounds())
