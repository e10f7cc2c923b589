"""Early stopping by any of scikit-learn's scorers, on raw scores that are kept up to date."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NoReturn

import numpy as np
from narwhals.dependencies import get_pyarrow
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing, indexable  # `_safe_indexing` is public API.

from .._core.common.cluster import ALONE, Cluster
from .._core.data.bin_edges import sample_rows
from .._input.stream import Stream
from .._input.table import Table
from .._training.rows import Rows
from .score_names import Scoring

#: A scorer is slow, so it sees no more training rows than about this.
MAX_SCORED_ROWS = 10_000
# The raw score and the weight of the dummy row of an absent class: certain, and negligible.
_CERTAIN, _NO_WEIGHT = 100.0, 1e-12
_SCORER_ADVICE = (
    "Choose a score that suits y, or set the metric's options with sklearn.metrics.make_scorer."
)
_FUNCTION_ADVICE = (
    "A function takes (estimator, X, y) and returns one number, where higher is better. "
    "Wrap a metric of (y_true, y_pred) in sklearn.metrics.make_scorer."
)


class _ScorerInput(NamedTuple):
    """What a scorer is given, for the rows of all workers."""

    #: Indices into X, or None for all of its rows.
    rows: np.ndarray | None
    y: np.ndarray
    raw: np.ndarray
    keywords: dict[str, np.ndarray]


@dataclass(frozen=True)
class UserScorer:
    """Scores rows of `X` by one `scoring`. `state` gives the fitted attributes."""

    estimator: Any
    scoring: Scoring
    state: Callable[[], dict[str, Any]]
    X: Any
    workers: Cluster
    #: Whether the score may stop the fit, and so must not be NaN.
    decides: bool

    def __call__(self, rows: Rows, own_raw: np.ndarray) -> Callable[[], float]:
        join_all = rows.shard.joiner()
        given = _ScorerInput(rows.table.rows, join_all(rows.y), join_all(own_raw), {})
        if rows.weights is not None:
            given.keywords["sample_weight"] = join_all(rows.weights)
        if rows.queries is not None and (self.scoring is None or self._takes("qid")):
            given.keywords["qid"] = join_all(rows.queries)
        absent = self._absent_classes(given.y)
        if rows.has_missing_targets and isinstance(self.scoring, str):
            evaluate = self._evaluator_of_known(given, join_all(rows.known_targets()))
        else:
            evaluate = self._evaluator(given, rows.cluster)
        if len(absent) and not _works(evaluate):
            given = self._with_dummy_rows(given, absent)
            evaluate = self._evaluator(given, rows.cluster)

        def score() -> float:
            given.raw[:, : rows.n_all] = join_all(own_raw)
            try:
                own_value = evaluate()
            except Exception as error:
                # scikit-learn's messages speak of the metric's arguments, which the user never saw.
                advice = _FUNCTION_ADVICE if inspect.isfunction(self.scoring) else _SCORER_ADVICE
                error.add_note(f"This comes from scoring={self.scoring!r}. {advice}")
                raise
            # Machines may round differently, and all must stop in the same round.
            value = self.workers.gather(own_value)[0]
            if self.decides and np.isnan(value):
                raise self._undefined(absent)
            return value

        return score

    def _evaluator(self, given: _ScorerInput, cluster: Cluster) -> Callable[[], float]:
        is_function = callable(self.scoring)
        scorer = check_scoring(self.estimator, self.scoring)
        # scikit-learn's own scorers only hand X back, so they need neither its rows nor the trees.
        X = _take(self.X, given.rows) if is_function and cluster.size == 1 else _NoRows()
        first = self._with_cached_scores(X, given.raw.T)

        def evaluate() -> float:
            fitted = self._with_cached_scores(X, given.raw.T) if is_function else first
            return float(scorer(fitted, X, fitted._decode_targets(given.y), **given.keywords))

        return evaluate

    def _evaluator_of_known(self, given: _ScorerInput, is_known: np.ndarray) -> Callable[[], float]:
        """scikit-learn's scorers refuse missing targets, so each gets one target's known values.

        The scores are then averaged as the scorer's name says.
        """
        name, average = re.split("_(?=micro$|macro$|weighted$|samples$)|$", str(self.scoring))[:2]
        has_labels = given.y.dtype.kind == "i"
        if name == "accuracy":
            return replace(self, scoring=None)._evaluator(given, ALONE)
        if average == "samples":
            raise ValueError(
                f"scoring={self.scoring!r} needs all labels of a row, but y lacks some. "
                f"Use '{name}_macro' or '{name}_micro'."
            )
        weights = np.broadcast_to(given.keywords.get("sample_weight", 1.0), given.y.shape)
        parts: list[Any] = [is_known] if average == "micro" else list(enumerate(is_known))
        parts = [part for part in parts if given.y[part].size > 1]
        shares = [(given.y[part] * weights[part]).sum() for part in parts]
        scorer, X = check_scoring(self.estimator, name), _NoRows()

        def score_of(part: Any) -> float:
            fitted = self._with_cached_scores(X, given.raw[part][:, None])
            if has_labels:
                fitted.classes_ = np.arange(2)
            return scorer(fitted, X, given.y[part], **dict.fromkeys(given.keywords, weights[part]))

        return lambda: float(
            np.average([*map(score_of, parts)], weights=shares if average == "weighted" else None)
        )

    def _takes(self, keyword: str) -> bool:
        scorer = check_scoring(self.estimator, self.scoring)
        return keyword in inspect.signature(scorer).parameters

    def _absent_classes(self, y: np.ndarray) -> np.ndarray:
        classes = self.state().get("classes_", ()) if len(y) == 1 else ()
        return np.setdiff1d(np.arange(len(classes)), y) if len(classes) else np.zeros(0, int)

    def _with_dummy_rows(self, given: _ScorerInput, absent: np.ndarray) -> _ScorerInput:
        """One more row for each absent class, which is predicted right and counts for nothing."""
        n_outputs, n_rows = given.raw.shape
        labels = np.arange(n_outputs)[:, None] if n_outputs > 1 else np.ones((1, 1), int)
        rows = np.arange(n_rows) if given.rows is None else given.rows
        keywords = dict(given.keywords)
        # The AUC of pairs of classes takes weights only to refuse them.
        if self._takes("sample_weight") and "_ovo" not in str(self.scoring):
            weights = keywords.get("sample_weight", np.ones(n_rows))
            keywords["sample_weight"] = np.append(weights, np.full(len(absent), _NO_WEIGHT))
        return _ScorerInput(
            np.pad(rows, (0, len(absent))),
            np.hstack([given.y, absent[None]]),
            np.hstack([given.raw, np.where(labels == absent, _CERTAIN, -_CERTAIN)]),
            keywords,
        )

    def _undefined(self, absent: np.ndarray) -> ValueError:
        message = f"scoring={self.scoring!r} gave NaN, so early stopping cannot use it."
        if len(absent):
            classes = self.state()["classes_"][absent].tolist()
            message += f" No validation row has the classes {classes!r:.200}."
        return ValueError(f"{message} Use scoring='loss'.")

    def _with_cached_scores(self, X: Any, raw: np.ndarray) -> Any:
        """The estimator as fitted so far, whose predictions for `X` come from the scores `raw`."""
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


def rows_to_score(rows: Rows, n_wanted: int) -> np.ndarray:
    """The indices of about `n_wanted` random rows, in whole queries, and with every class."""
    if rows.n_all <= n_wanted:
        return np.arange(len(rows))
    numbers = rows.shard.numbered(len(rows))
    units = numbers if rows.queries is None else rows.queries.astype(np.uint32)
    chosen = units == rows.least(units)
    chosen[sample_rows(len(rows), n_wanted / rows.n_all, units)] = True
    for labels in rows.y if rows.y.dtype.kind == "i" else ():
        firsts = np.full(int(rows.greatest(labels)) + 1, rows.n_all)
        classes, places = _first_of_each(labels, len(firsts))
        firsts[classes] = numbers[places]
        firsts = rows.cluster.min(firsts)
        chosen[rows.shard.find(firsts[firsts < rows.n_all])] = True
    return np.flatnonzero(chosen)


def others_to_score(rows: Rows, is_held: np.ndarray, n_wanted: int) -> np.ndarray:
    """`rows_to_score` of the rows that are not held, whose copy would set a fit's peak memory."""
    held, is_kept, shard = np.flatnonzero(is_held), ~is_held, rows.shard
    others = Rows(
        table=Table(len(rows) - len(held), rows.table.n_levels),
        y=np.array([labels[is_kept] for labels in rows.y if labels.dtype.kind == "i"]),
        queries=None if rows.queries is None else rows.queries[is_kept],
        shard=shard if shard.numbers is None else shard.take(np.flatnonzero(is_kept)),
    )
    chosen = rows_to_score(others, n_wanted)
    # Each row moves up by the number of held rows before it.
    return chosen + (held - np.arange(len(held))).searchsorted(chosen, "right")


def _first_of_each(labels: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The classes and their first rows. It reads only as far as it takes to meet all."""
    n_read = n_classes
    while True:
        n_read *= 8
        classes, places = np.unique(labels[:n_read], return_index=True)
        if len(classes) == n_classes or n_read >= len(labels):
            return classes, places


def _works(evaluate: Callable[[], float]) -> bool:
    """Only a trial tells whether a scorer needs every class."""
    try:
        evaluate()
    except ValueError:
        return False
    return True


def _take(X: Any, rows: np.ndarray | None) -> Any:
    if rows is None:
        return X
    if isinstance(X, Stream):
        return X.collect(X.columns, rows)
    # scikit-learn 1.6 cannot index Arrow's tables.
    arrow = get_pyarrow()
    if arrow and isinstance(X, arrow.Table | arrow.RecordBatch):
        return X.take(rows)
    return _safe_indexing(indexable(X)[0], rows)
