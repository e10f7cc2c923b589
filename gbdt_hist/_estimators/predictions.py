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


class ClassPredictions(ClassifierMixin, FittedMixin):
    def decision_function(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """The raw scores: one for each row with two classes, else one for each row and class."""
        return self._predict(X, offset, self._decisions)

    def predict_proba(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """The probability of each class or label, in the order of `classes_`, for each row."""
        return self._predict(X, offset, self._probabilities)

    def predict(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """The most probable class of each row, or 0 or 1 for each row and label."""
        return self._predict(X, offset, self._labels)

    def staged_decision_function(self, X: Any, *, offset: Any = None) -> Iterator[np.ndarray]:
        """`decision_function` after each round."""
        yield from self._predict_stages(X, offset, self._decisions)

    def staged_predict_proba(self, X: Any, *, offset: Any = None) -> Iterator[np.ndarray]:
        """`predict_proba` after each round."""
        yield from self._predict_stages(X, offset, self._probabilities)

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[np.ndarray]:
        """`predict` after each round."""
        yield from self._predict_stages(X, offset, self._labels)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The accuracy. With several labels, a row counts only if all that it has are right."""
        self._check_offset(offset)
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
        """A value for each row, or for each row and target or quantile."""
        return self._predict(X, offset, self._values)

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[np.ndarray]:
        """`predict` after each round."""
        yield from self._predict_stages(X, offset, self._values)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """R², or for a sequence of quantiles the mean share of the pinball loss explained.

        With several targets it is the mean of their R², each on the rows that have that target.
        """
        self._check_offset(offset)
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
