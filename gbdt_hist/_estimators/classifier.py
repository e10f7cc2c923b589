from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags

from .._core.links import logistic_pairs
from .._data.shard import Shard
from .._data.targets import has_several_columns, learn_labels, read_labels
from .._model.checks import require
from .._training.losses import BinaryLogLoss, MulticlassLogLoss
from .._training.rows import class_totals, weighted_rows
from .arguments import Task, check_outputs
from .base import PointwiseHistGB, targets_by_rows
from .parameters import NONE, estimator, floats, instances, parameter, words


@estimator
class HistGBClassifier(ClassifierMixin, PointwiseHistGB):
    """Gradient-boosted trees for two or more classes, or for several labels.

    {parameters}
    """

    loss: str = parameter("log_loss", words("log_loss"), doc="The loss to minimise.", kw_only=False)
    class_weight: Mapping[Any, float] | str | None = parameter(
        None,
        instances("a dict", Mapping),
        words("balanced"),
        NONE,
        doc="A factor on the weights of each class's rows, validation rows included. "
        "'balanced' gives every class the same total weight.",
    )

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
        """The accuracy. With several labels, a row counts only if all are right."""
        self._check_offset(offset)
        return accuracy_score(y, self.predict(X, offset=offset), sample_weight=sample_weight)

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

    def _read_task(self, y: Any, n_rows: int, weights: np.ndarray | None, shard: Shard) -> Task:
        if has_several_columns(y):
            if self.class_weight is not None:
                raise ValueError("class_weight cannot be used with a y of several labels.")
            flags = _read_flags(y, n_rows, "y")
            return Task(flags, BinaryLogLoss(), np.arange(len(flags)))
        if self._resumes():
            classes, labels = self.classes_, read_labels(y, self.classes_, n_rows)
        else:
            classes, labels = learn_labels(y, n_rows, weighted_rows(weights), shard.cluster)
        check_outputs(len(classes))
        # A label that only rows of weight zero have is -1.
        labels = labels.clip(0).astype(np.int32)
        loss = BinaryLogLoss() if len(classes) <= 2 else MulticlassLogLoss(len(classes))
        return Task(
            labels[None], loss, classes, self._class_weights(classes, labels, weights, shard)
        )

    def _class_weights(
        self, classes: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, shard: Shard
    ) -> np.ndarray | None:
        if self.class_weight is None:
            return None
        if isinstance(self.class_weight, str):
            weights = None if weights is None else weights[shard.own]
            totals = class_totals(labels[shard.own], len(classes), weights, shard.cluster)
            return totals.max() / np.where(totals > 0, totals, np.inf)
        names, given = classes.tolist(), self.class_weight
        # A fold may lack a class, but a stray key beside an unweighted class is a slip.
        if given.keys() - set(names) and set(names) - given.keys():
            raise ValueError(
                f"class_weight has the keys {list(given)!r:.200}, "
                f"but the classes are {names!r:.200}."
            )
        factors = [given.get(name, 1.0) for name in names]
        if not all(map(floats("[0, inf)").holds, factors)):
            raise ValueError(f"class_weight must be finite and not negative. Got {given!r:.200}.")
        return np.array(factors, np.float64)

    def _encode_targets(self, y: Any, n_rows: int, task: Task, name: str) -> np.ndarray:
        if len(task.y) > 1:
            return _read_flags(y, n_rows, name)
        assert task.classes is not None
        return read_labels(y, task.classes, n_rows, name=name).astype(np.int32)[None]

    def _decode_targets(self, y: np.ndarray) -> np.ndarray:
        return self.classes_[y[0]] if len(y) == 1 else y.T


def _read_flags(y: Any, n_rows: int, name: str) -> np.ndarray:
    flags = targets_by_rows(y, n_rows, name)
    if not ((flags == 0) | (flags == 1)).all():
        raise ValueError(
            f"Unknown label type: a {name} of several columns must hold only 0 and 1. "
            "For several targets of many classes, use MultiOutputClassifier."
        )
    return flags.astype(np.int32)
