"""The learning rate and the number of rounds for max_iter="auto".

The best value of `n_rounds * learning_rate`, here called the boosting time, barely depends on the
learning rate. So a quick search at a high learning rate finds the best boosting time, and the fit
on all rows reaches it at a low one.
"""

import math

import numpy as np

from .boosting import Booster
from .deadline import Deadline, Pace
from .rows import Rows
from .stopping import History
from .validation import rounds_to_learn
from .validation_split import MIN_ROWS_TO_SPLIT, MIN_VALIDATION_ROWS, Splitter, TooFewRowsError

#: It bounds the time of a fit and the size of its model.
MAX_ROUNDS = 2000
#: The share of the features that each split may use. Long fits gain from more varied trees.
FEATURE_SHARE = 0.35
#: The share of the rows that the search validates on.
VALIDATION_SHARE = 0.2
# The search is quick because its learning rate is high and its rounds are few.
_SEARCH_LEARNING_RATE = 0.2
_MAX_SEARCH_ROUNDS = 150
# The share of a time budget that it may take. The fit then needs 1.5 times its rounds, on 1.25
# times its rows.
_SEARCH_TIME_SHARE = 1 / 3
# A search ends when the score has not improved for this boosting time: 10 of its rounds.
_PATIENCE_TIME = 2.0
# A factor on the best boosting time. A lower learning rate and more rows both overfit later.
_TIME_FACTOR = 1.5
#: The longest boosting time that the search can find.
MAX_SEARCHED_TIME = _TIME_FACTOR * _MAX_SEARCH_ROUNDS * _SEARCH_LEARNING_RATE
# The factor for more rows alone, of which up to a fifth was held out.
_TIME_FACTOR_FOR_ROWS = 1.25
# The least boosting time, since a score on few rows may peak in the first round by chance.
_MIN_TIME = 1.0
# The boosting time of the defaults, 100 rounds at 0.1. It serves where the rows cannot tell.
_DEFAULT_TIME = 10.0


def learning_rate_for(n_rows: int) -> float:
    """A large table needs a long boosting time, and gains little from a low learning rate."""
    return min(max(math.sqrt(n_rows) / 4000, 0.03), 0.1)


def patience_for(learning_rate: float) -> int:
    """The rounds without improvement that end a fit."""
    return max(math.ceil(min(_PATIENCE_TIME / learning_rate, MAX_ROUNDS)), 10)


def rounds_on_all_rows(learning_rate: float, best_round: int) -> int:
    """The rounds of a model that also learns the held-out rows. A short fit gets a few more."""
    longer = math.ceil(_TIME_FACTOR_FOR_ROWS * best_round)
    return max(best_round, min(longer, rounds_to_learn(learning_rate)))


def min_boosting_time(validation: Rows) -> float:
    """The NDCG of few queries peaks by chance, so it may not shorten a fit of the defaults."""
    return _DEFAULT_TIME if validation.count_queries() < MIN_VALIDATION_ROWS else 0.0


def rows_to_hold(splitter: Splitter) -> list[np.ndarray]:
    """The one fold that the search validates on, or no fold if no rows can be spared."""
    if splitter.rows.n_all < MIN_ROWS_TO_SPLIT:
        return []
    try:
        return [splitter.hold_out(VALIDATION_SHARE)]
    except TooFewRowsError:
        return []


def default_rounds(learning_rate: float) -> int:
    """The rounds to run where no rows can be spared for a search."""
    return _rounds_for(_DEFAULT_TIME, learning_rate)


def find_rounds(
    booster: Booster, history: History, rows: Rows, deadline: Deadline, may_raise_rate: bool
) -> tuple[int, float]:
    """The rounds to run on all rows, and their learning rate.

    `history` scores the `rows` that the booster does not learn. The booster keeps its trees.
    """
    rate = booster.learning_rate
    booster.learning_rate = search_rate = max(rate, _SEARCH_LEARNING_RATE)
    patience, pace = patience_for(search_rate), Pace(deadline.part(_SEARCH_TIME_SHARE))
    while (
        booster.n_rounds < _MAX_SEARCH_ROUNDS
        and not history.has_stalled(patience, 0.0)
        and pace.begins_round()
    ):
        booster.add_round()
        history.add_round()
    best_time = _TIME_FACTOR * max(history.best_rounds()) * search_rate
    time = max(best_time, _MIN_TIME, min_boosting_time(rows))
    if may_raise_rate:
        # Fewer and longer steps lose less than a fit that ends halfway.
        n_affordable = max(pace.rounds_until(deadline) * (1 - VALIDATION_SHARE), 1)
        rate = min(max(rate, time / n_affordable), search_rate)
    return _rounds_for(time, rate), rate


def _rounds_for(time: float, learning_rate: float) -> int:
    return math.ceil(min(time / learning_rate, MAX_ROUNDS))
