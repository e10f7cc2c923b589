"""The parameter `scoring`: one score or several, and the name that each is recorded under."""

from collections.abc import Callable
from typing import Any

from sklearn.metrics import get_scorer_names

from .parameters import CALLABLE, NONE, Allowed, words

#: "loss", the name of a scorer, a scorer, or None for the estimator's `score`.
Scoring = str | Callable[..., float] | None

ONE_SCORING = (
    words("loss"),
    Allowed(
        "a scorer's name",
        lambda value: words(*get_scorer_names()).holds(value),
        "sklearn.metrics.get_scorer_names() lists the names, such as 'roc_auc' and "
        "'neg_root_mean_squared_error'.",
    ),
    CALLABLE,
    NONE,
)


def _are_several(value: Any) -> bool:
    if isinstance(value, dict) and all(isinstance(name, str) for name in value):
        value = list(value.values())
    return (
        isinstance(value, list | tuple)
        and len(value) > 0
        and all(any(kind.holds(each) for kind in ONE_SCORING) for each in value)
    )


SEVERAL_SCORINGS = Allowed("a list or dict of these", _are_several)


def scorings_by_name(scoring: Any) -> dict[str, Scoring]:
    if isinstance(scoring, dict):
        return scoring
    listed = scoring if isinstance(scoring, list | tuple) else [scoring]
    by_name = {_name_of(each): each for each in listed}
    if len(by_name) < len(listed):
        raise ValueError(
            f"scoring has several scores of one name: {list(map(_name_of, listed))}. "
            "Name them yourself, in a dict."
        )
    return by_name


def first_scoring(scoring: Any) -> Scoring:
    """The one that stops a fit."""
    return next(iter(scorings_by_name(scoring).values()))


def _name_of(scoring: Scoring) -> str:
    if isinstance(scoring, str):
        return scoring
    # `make_scorer` keeps its function under this name.
    return getattr(getattr(scoring, "_score_func", scoring), "__name__", "score")
