"""Early stopping by any of scikit-learn's scorers, on raw scores that are kept up to date."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing, indexable  # The first is public, for all its name.

from .._core.cluster import Cluster
from .._core.edges import sample_rows
from .._training.rows import Rows

#: A scorer is slow, so it sees no more training rows than about this.
MAX_SCORED_ROWS = 10_000


@dataclass(frozen=True)
class UserScorer:
    """Scores rows of `X` by the estimator's `scoring`. `state` gives the fitted attributes."""

    estimator: Any
    state: Callable[[], dict[str, Any]]
    X: Any
    workers: Cluster

    def __call__(self, rows: Rows, own_raw: np.ndarray) -> Callable[[], float]:
        scoring, everyones = self.estimator.scoring, rows.shard.joiner()
        scorer = check_scoring(self.estimator, scoring)
        # scikit-learn's own scorers only hand X back, so they need neither its rows nor the trees.
        X: Any = _NoRows()
        if callable(scoring) and rows.cluster.size == 1:
            X = _take(self.X, rows.table.rows)
        y, raw = everyones(rows.y), everyones(own_raw)
        first = self._knowing(X, raw.T)
        keywords = {} if rows.weights is None else {"sample_weight": everyones(rows.weights)}
        if rows.queries is not None and (
            scoring is None or "qid" in inspect.signature(scorer).parameters
        ):
            keywords["qid"] = everyones(rows.queries)

        def score() -> float:
            raw[:] = everyones(own_raw)
            fitted = self._knowing(X, raw.T) if callable(scoring) else first
            value = float(scorer(fitted, X, fitted._decode_targets(y), **keywords))
            # Machines may round differently, and all must stop in the same round.
            value = self.workers.gather(value)[0]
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


class _NoRows:
    """Stands for X where a scorer can only hand it back."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError(
            "On a cluster no worker has all of X, so scoring can only pass it to the estimator's "
            "predict methods. Use make_scorer, or tree_learner='feature'."
        )

    __getitem__ = __len__ = __array__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()


def scored_part(rows: Rows) -> Rows:
    """An even spread of the training rows, in whole queries, and with every class."""
    if rows.n_all <= MAX_SCORED_ROWS:
        return rows
    numbers = rows.shard.numbered(len(rows))
    units = numbers if rows.queries is None else rows.queries.astype(np.uint32)
    chosen = units == rows.least(units)
    chosen[sample_rows(len(rows), MAX_SCORED_ROWS / rows.n_all, units)] = True
    for labels in rows.y if rows.y.dtype.kind == "i" else ():
        firsts = np.full(int(rows.greatest(labels)) + 1, rows.n_all)
        classes, places = np.unique(labels, return_index=True)
        firsts[classes] = numbers[places]
        chosen |= numbers == rows.cluster.min(firsts)[labels]
    return rows.take(np.flatnonzero(chosen))


def _take(X: Any, rows: np.ndarray | None) -> Any:
    return X if rows is None else _safe_indexing(indexable(X)[0], rows)
