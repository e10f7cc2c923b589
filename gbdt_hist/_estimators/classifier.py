from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from .._data.targets import learn_labels
from .._training.losses import BinaryLogLoss, MulticlassLogLoss
from .base import BaseHistGB, Task
from .parameters import estimator, parameter, words


@estimator
class HistGBClassifier(ClassifierMixin, BaseHistGB):
    """Gradient-boosted trees for classification.

    {parameters}
    """

    loss: str = parameter("log_loss", words("log_loss"), doc="The loss to minimise.", kw_only=False)

    def decision_function(self, X: Any) -> np.ndarray:
        """The raw scores: one for each row with two classes, else one for each row and class."""
        scores = self._raw_scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, in the order of `classes_`, for each row."""
        scores = self._raw_scores(X)
        if len(self.classes_) == 1:
            return np.ones_like(scores)
        return self._model.predictions(scores * [-1, 1] if len(self.classes_) == 2 else scores)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    def _read_task(self, y: Any, n_rows: int, rows: np.ndarray | None) -> Task:
        classes, labels = learn_labels(y, n_rows)
        loss = BinaryLogLoss() if len(classes) <= 2 else MulticlassLogLoss(len(classes))
        return Task(labels.astype(np.int32)[None], loss, {"classes_": classes})
