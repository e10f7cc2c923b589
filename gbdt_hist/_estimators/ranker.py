from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from .._core.threads import Team
from .._data.shard import WHOLE, Shard
from .._data.targets import read_queries, read_weights
from .._model.checks import require
from .._training.queries import Queries
from .._training.ranking import LambdaRank, ndcg_scorer
from .._training.rows import tidy_order
from .arguments import ONE_MACHINE, Given, Placement, Task
from .base import VALIDATION_REQUESTS, BaseHistGB, targets_by_rows
from .parameters import estimator
from .threads import count_threads


@estimator
class HistGBRanker(BaseHistGB):
    """Gradient-boosted trees that order the rows of each query by relevance (LambdaMART).

    {parameters}
    """

    __metadata_request__fit = {**VALIDATION_REQUESTS, "qid": True, "qid_val": True}  # noqa: RUF012
    __metadata_request__score = {"qid": True}  # noqa: RUF012

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        qid: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        qid_val: Any = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The features. Missing values need no treatment.

        y : array-like of shape (n_samples,)
            Grades of relevance from 0 to 31. A row's gain is 2**y - 1.

        sample_weight : array-like of shape (n_samples,), default=None
            To weight a query, give each of its rows that weight. A row of weight zero is dropped.

        qid : array-like of shape (n_samples,)
            Each row's query, as an integer or text. A query's rows need not be adjacent.

        X_val, y_val, sample_weight_val, qid_val : array-like, default=None
            The same for the rows that early stopping scores. With them, no query is held out.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        validation = Given(X_val, y_val, sample_weight_val, qid=qid_val)
        return self._fit(Given(X, y, sample_weight, qid=qid), validation)

    def predict(self, X: Any) -> np.ndarray:
        """A score for each row. Within a query, a higher score ranks first."""
        return self._predict(X, None, np.ravel)

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """`predict` after each round."""
        yield from self._predict_stages(X, None, np.ravel)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, qid: Any = None) -> float:
        """The mean NDCG at rank 10. A query with no relevant row scores 1."""
        scores = self.predict(X)
        n_rows = len(scores)
        relevance = self._read_task(y, n_rows, None, WHOLE).y
        LambdaRank().check_targets(relevance, "y")
        weights, queries = read_weights(sample_weight, n_rows), read_queries(_required(qid), n_rows)
        assert queries is not None
        if (rows := tidy_order(weights, queries)) is not None:
            scores, relevance, queries = scores[rows], relevance[:, rows], queries[rows]
            weights = None if weights is None else weights[rows]
        with Team(count_threads(self.n_jobs, n_rows)) as team:
            return ndcg_scorer(relevance[0], scores, Queries(queries), weights, team)()

    def _fit(self, given: Given, validation: Given, placement: Placement = ONE_MACHINE) -> Self:
        _required(given.qid)
        return super()._fit(given, validation, placement)

    def _check_fitted_state(self) -> None:
        require(self._model.forest.n_outputs == 1, "a ranker has one score a row")

    def _read_task(self, y: Any, n_rows: int, weights: np.ndarray | None, shard: Shard) -> Task:
        relevance = targets_by_rows(y, n_rows)
        if len(relevance) > 1:
            raise ValueError(f"y should be a 1d array of relevance, got {len(relevance)} columns.")
        return Task(relevance, LambdaRank())


def _required(qid: Any) -> Any:
    if qid is None:
        raise ValueError(
            "HistGBRanker needs qid, the query of each row. Under cross-validation, pass it after "
            "sklearn.set_config(enable_metadata_routing=True), so that it reaches score too."
        )
    return qid
