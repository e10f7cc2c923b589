"""Early stopping by any of scikit-learn's scorers, on raw scores that are kept up to date."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing, indexable  # The first is public, for all its name.

from .._training.rows import Rows

#: A scorer is slow, so it sees no more training rows than about this.
MAX_SCORED_ROWS = 10_000


@dataclass(frozen=True)
class UserScorer:
    """Scores rows of `X` by the estimator's `scoring`. `state` gives the fitted attributes."""

    estimator: Any
    state: Callable[[], dict[str, Any]]
    X: Any

    def __call__(self, rows: Rows, raw: np.ndarray) -> Callable[[], float]:
        scoring = self.estimator.scoring
        scorer = check_scoring(self.estimator, scoring)
        # scikit-learn's own scorers only hand X back, so they need neither its rows nor the trees.
        X = _take(self.X, rows.table.rows) if callable(scoring) else rows.table
        first = self._knowing(X, raw.T)
        keywords = {} if rows.weights is None else {"sample_weight": rows.weights}
        if rows.queries is not None and (
            scoring is None or "qid" in inspect.signature(scorer).parameters
        ):
            keywords["qid"] = rows.queries

        def score() -> float:
            fitted = self._knowing(X, raw.T) if callable(scoring) else first
            value = float(scorer(fitted, X, fitted._decode_targets(rows.y), **keywords))
            if np.isnan(value):
                raise ValueError(f"scoring={scoring!r} gave NaN, so early stopping cannot use it.")
            return value

        return score

    def _knowing(self, X: Any, raw: np.ndarray) -> Any:
        """The estimator as fitted so far, with its raw scores for `X` at hand."""
        fitted = object.__new__(type(self.estimator))
        vars(fitted).update(vars(self.estimator), **self.state())
        plain = object.__new__(type(fitted))
        vars(plain).update(vars(fitted))
        fitted._predict = lambda given, offset, finish: (
            finish(raw.copy())
            if given is X and offset is None
            else plain._predict(given, offset, finish)
        )
        return fitted


def scored_part(rows: Rows) -> Rows:
    """An even spread of the training rows, in whole queries, and with every class."""
    step = -(-len(rows) // MAX_SCORED_ROWS)
    if step == 1:
        return rows
    units = np.arange(len(rows)) if rows.queries is None else rows.queries
    chosen = np.random.default_rng(0).integers(step, size=int(units.max()) + 1) == 0
    chosen[units[0]] = True
    if rows.y.dtype.kind == "i":
        for labels in rows.y:
            chosen[np.unique(labels, return_index=True)[1]] = True
    return rows.take(np.flatnonzero(chosen[units]))


def _take(X: Any, rows: np.ndarray | None) -> Any:
    return X if rows is None else _safe_indexing(indexable(X)[0], rows)
