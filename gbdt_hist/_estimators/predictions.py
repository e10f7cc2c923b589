"""What a fitted classifier and a fitted regressor make of raw scores."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, d2_pinball_score, r2_score
from sklearn.utils import Tags

from .._core.objective.links import logistic_pairs
from .._model.checks import require
from .fitted import FittedMixin
from .missing_targets import mean_over_targets, read_if_incomplete, subset_accuracy
from .streaming import with_named_columns


class ClassPredictions(ClassifierMixin, FittedMixin):
    classes_: np.ndarray

    def decision_function(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """Compute raw scores, before they become probabilities.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the same columns as in `fit`. A list of dicts is matched by key, and a pyarrow
            dataset or a polars LazyFrame is read in batches.

        offset : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            Added to the raw score, as in `fit`. It may name a column of a dataset or LazyFrame.

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, the log-odds of `classes_[1]`. Otherwise a column for each class or
            label.

        Examples
        --------
        >>> from gbdt_hist import HistGBClassifier
        >>> X, y = [[0], [1]] * 30, ["no", "yes"] * 30
        >>> HistGBClassifier().fit(X, y).decision_function([[0], [1]]) > 0
        array([False,  True])
        """
        return self._predict(X, offset, self._decisions)

    def predict_proba(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """Predict the probability of each class or label.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the same columns as in `fit`. A list of dicts is matched by key, and a pyarrow
            dataset or a polars LazyFrame is read in batches.

        offset : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            Added to the raw score, as in `fit`. It may name a column of a dataset or LazyFrame.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`. With several labels, the probability that each is 1.

        Examples
        --------
        >>> from gbdt_hist import HistGBClassifier
        >>> X, y = [[0], [1]] * 30, ["no", "yes"] * 30
        >>> HistGBClassifier().fit(X, y).predict_proba([[0], [1]]).round(1)
        array([[1., 0.],
               [0., 1.]])
        """
        return self._predict(X, offset, self._probabilities)

    def predict(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """Predict the most probable class.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the same columns as in `fit`. A list of dicts is matched by key, and a pyarrow
            dataset or a polars LazyFrame is read in batches.

        offset : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            Added to the raw score, as in `fit`. It may name a column of a dataset or LazyFrame.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_labels)
            One of `classes_` for each row, or 0 or 1 for each row and label.

        Examples
        --------
        >>> from gbdt_hist import HistGBClassifier
        >>> X, y = [[0], [1]] * 30, ["no", "yes"] * 30
        >>> HistGBClassifier().fit(X, y).predict([[0], [1]]).tolist()
        ['no', 'yes']
        """
        return self._predict(X, offset, self._labels)

    def staged_decision_function(self, X: Any, *, offset: Any = None) -> Iterator[np.ndarray]:
        """Compute raw scores after each round.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the same columns as in `fit`. A list of dicts is matched by key, and a pyarrow
            dataset or a polars LazyFrame is read in batches.

        offset : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            Added to the raw score, as in `fit`. It may name a column of a dataset or LazyFrame.

        Yields
        ------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
            As `decision_function`, for each of the `best_iteration_` rounds.

        Examples
        --------
        >>> from gbdt_hist import HistGBClassifier
        >>> X, y = [[0], [1]] * 30, ["no", "yes"] * 30
        >>> model = HistGBClassifier(max_iter=2).fit(X, y)
        >>> [scores.round(2) for scores in model.staged_decision_function([[1]])]
        [array([0.1]), array([0.2])]
        """
        yield from self._predict_stages(X, offset, self._decisions)

    def staged_predict_proba(self, X: Any, *, offset: Any = None) -> Iterator[np.ndarray]:
        """Predict probabilities after each round.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the same columns as in `fit`. A list of dicts is matched by key, and a pyarrow
            dataset or a polars LazyFrame is read in batches.

        offset : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            Added to the raw score, as in `fit`. It may name a column of a dataset or LazyFrame.

        Yields
        ------
        probabilities : ndarray of shape (n_samples, n_classes)
            As `predict_proba`, for each of the `best_iteration_` rounds.

        Examples
        --------
        >>> from gbdt_hist import HistGBClassifier
        >>> X, y = [[0], [1]] * 30, ["no", "yes"] * 30
        >>> model = HistGBClassifier(max_iter=2).fit(X, y)
        >>> [each.round(2) for each in model.staged_predict_proba([[1]])]
        [array([[0.48, 0.52]]), array([[0.45, 0.55]])]
        """
        yield from self._predict_stages(X, offset, self._probabilities)

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[np.ndarray]:
        """Predict the most probable class after each round.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the same columns as in `fit`. A list of dicts is matched by key, and a pyarrow
            dataset or a polars LazyFrame is read in batches.

        offset : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            Added to the raw score, as in `fit`. It may name a column of a dataset or LazyFrame.

        Yields
        ------
        y : ndarray of shape (n_samples,) or (n_samples, n_labels)
            As `predict`, for each of the `best_iteration_` rounds.

        Examples
        --------
        >>> from gbdt_hist import HistGBClassifier
        >>> X, y = [[0], [1]] * 30, ["no", "yes"] * 30
        >>> model = HistGBClassifier(max_iter=2).fit(X, y)
        >>> [labels.tolist() for labels in model.staged_predict([[1]])]
        [['yes'], ['yes']]
        """
        yield from self._predict_stages(X, offset, self._labels)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Compute the accuracy of `predict`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the same columns as in `fit`. A list of dicts is matched by key, and a pyarrow
            dataset or a polars LazyFrame is read in batches.

        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            The true classes or labels, or their column's name in a dataset or LazyFrame.

        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight in the score.

        offset : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            Added to the raw score, as in `fit`. It may name a column of a dataset or LazyFrame.

        Returns
        -------
        score : float
            The fraction of the rows that are predicted correctly. With several labels, a row is
            correct only if all its labels that are not missing are.

        Examples
        --------
        >>> from gbdt_hist import HistGBClassifier
        >>> X, y = [[0], [1]] * 30, ["no", "yes"] * 30
        >>> HistGBClassifier().fit(X, y).score([[0], [1]], ["no", "no"])
        0.5
        """
        self._check_offset(offset)
        X, y, sample_weight, offset = with_named_columns(
            self, X, y=y, sample_weight=sample_weight, offset=offset
        )
        predictions = self.predict(X, offset=offset)
        if (flags := read_if_incomplete(y, predictions)) is not None:
            return subset_accuracy(flags, predictions, sample_weight)
        return accuracy_score(y, predictions, sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _check_fitted_state(self) -> None:
        classes, link = getattr(self, "classes_", None), self._model.link
        require(link in ("logit", "softmax"), f"a classifier cannot have the {link} link")
        n_outputs = self._model.forest.n_outputs
        require(n_outputs > 1 or link == "logit", "softmax needs several scores")
        shapes = [(n_outputs,)] if n_outputs > 1 else [(1,), (2,)]
        require(
            isinstance(classes, np.ndarray) and classes.shape in shapes,
            "its classes do not match its scores",
        )
        # A file may hold labels that can be neither hashed nor sorted.
        labels = list(map(repr, self.classes_.tolist()))
        require(len(set(labels)) == len(labels), "its classes are not distinct")

    def _decisions(self, scores: np.ndarray) -> np.ndarray:
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        if scores.shape[1] > 1:
            return self._model.predictions(scores)
        if len(self.classes_) == 1:
            return np.ones_like(scores)
        return logistic_pairs(scores)

    def _labels(self, scores: np.ndarray) -> np.ndarray:
        if scores.shape[1] == 1:
            # An offset may lift the score of a model that has seen only one class.
            return self.classes_.take(scores[:, 0] > 0, mode="clip")
        if self._model.link == "logit":
            return (scores > 0).astype(np.int64)
        return self.classes_[scores.argmax(axis=1)]


class ValuePredictions(RegressorMixin, FittedMixin):
    quantile: Any

    def predict(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """Predict the targets.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the same columns as in `fit`. A list of dicts is matched by key, and a pyarrow
            dataset or a polars LazyFrame is read in batches.

        offset : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            Added to the raw score, as in `fit`. It may name a column of a dataset or LazyFrame.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            In the units of y, with a column for each of several targets or quantiles.

        Examples
        --------
        >>> from gbdt_hist import HistGBRegressor
        >>> X, y = [[0], [1]] * 30, [10, 20] * 30
        >>> HistGBRegressor().fit(X, y).predict([[0], [1]]).round()
        array([10., 20.])
        """
        return self._predict(X, offset, self._values)

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[np.ndarray]:
        """Predict the targets after each round.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the same columns as in `fit`. A list of dicts is matched by key, and a pyarrow
            dataset or a polars LazyFrame is read in batches.

        offset : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            Added to the raw score, as in `fit`. It may name a column of a dataset or LazyFrame.

        Yields
        ------
        y : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            As `predict`, for each of the `best_iteration_` rounds.

        Examples
        --------
        >>> from gbdt_hist import HistGBRegressor
        >>> X, y = [[0], [1]] * 30, [10, 20] * 30
        >>> model = HistGBRegressor(max_iter=2).fit(X, y)
        >>> [values.round(1) for values in model.staged_predict([[1]])]
        [array([15.4]), array([15.7])]
        """
        yield from self._predict_stages(X, offset, self._values)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Compute the R² of `predict`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the same columns as in `fit`. A list of dicts is matched by key, and a pyarrow
            dataset or a polars LazyFrame is read in batches.

        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The true targets, or their column's name in a dataset or LazyFrame.

        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight in the score.

        offset : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            Added to the raw score, as in `fit`. It may name a column of a dataset or LazyFrame.

        Returns
        -------
        score : float
            With several targets, the mean of their R², each on the rows where it is not missing.
            For a sequence of quantiles, the mean of scikit-learn's `d2_pinball_score`.

        Examples
        --------
        >>> from gbdt_hist import HistGBRegressor
        >>> X, y = [[0], [1]] * 30, [10, 20] * 30
        >>> round(HistGBRegressor().fit(X, y).score(X, y), 2)
        1.0
        """
        self._check_offset(offset)
        X, y, sample_weight, offset = with_named_columns(
            self, X, y=y, sample_weight=sample_weight, offset=offset
        )
        predictions = self.predict(X, offset=offset)
        if (targets := read_if_incomplete(y, predictions)) is not None:
            return mean_over_targets(r2_score, targets, predictions, sample_weight)
        if self._model.link != "sorted":
            return r2_score(y, predictions, sample_weight=sample_weight)
        pairs = zip(predictions.T, np.asarray(self.quantile), strict=True)
        scores = [d2_pinball_score(y, p, sample_weight=sample_weight, alpha=q) for p, q in pairs]
        return float(np.mean(scores))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _values(self, scores: np.ndarray) -> np.ndarray:
        values = self._model.predictions(scores)
        return values[:, 0] if values.shape[1] == 1 and self._model.link != "sorted" else values
