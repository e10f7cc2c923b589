from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_pinball_score, r2_score
from sklearn.utils import Tags

from .._data.shard import Shard
from .._training.losses import Loss
from .._training.regression import CallableLoss, Huber, LossFunction, Pinball, SquaredError, Tweedie
from .arguments import Task
from .base import PointwiseHistGB, targets_by_rows
from .parameters import CALLABLE, NONE, Allowed, estimator, floats, parameter, words

_QUANTILE = floats("(0, 1)")
_QUANTILES = Allowed(
    "a rising sequence of such",
    lambda value: (
        (isinstance(value, list | tuple) or np.ndim(value) == 1)
        and len(value) > 0
        and all(map(_QUANTILE.holds, value))
        and bool((np.diff(value) > 0).all())
    ),
)


@estimator
class HistGBRegressor(RegressorMixin, PointwiseHistGB):
    """Gradient-boosted trees for one or several numeric targets.

    {parameters}
    """

    loss: str | LossFunction = parameter(
        "squared_error",
        words(
            "squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie"
        ),
        CALLABLE,
        doc="The loss to minimise. The last three have a log link. A callable takes (y, raw) and "
        "returns (gradient, hessian) by the raw score, before weights.",
        kw_only=False,
    )
    quantile: float | Sequence[float] | None = parameter(
        None,
        _QUANTILE,
        _QUANTILES,
        NONE,
        doc="What loss='quantile' estimates. A sequence gives a column each, and they never cross.",
    )
    huber_delta: float | None = parameter(
        None,
        floats("(0, inf)"),
        NONE,
        doc="The error, in units of y, beyond which loss='huber' is linear. None is twice the "
        "median absolute deviation of y.",
    )
    tweedie_power: float = parameter(
        1.5, floats("[1, 2]"), doc="For loss='tweedie', the variance is the mean to this power."
    )

    def predict(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """A value for each row, or for each row and target or quantile."""
        return self._predict(X, offset, self._values)

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[np.ndarray]:
        """`predict` after each round."""
        yield from self._predict_stages(X, offset, self._values)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """R², or for a sequence of quantiles the mean share of the pinball loss explained."""
        self._check_offset(offset)
        predictions = self.predict(X, offset=offset)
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

    def _read_task(self, y: Any, n_rows: int, weights: np.ndarray | None, shard: Shard) -> Task:
        targets = targets_by_rows(y, n_rows)
        loss = self._make_loss(len(targets))
        if self.loss == "quantile" and isinstance(loss, Pinball):
            return Task(targets, loss, quantiles=loss.quantiles)
        return Task(targets, loss)

    def _make_loss(self, n_targets: int) -> Loss:
        if callable(self.loss):
            return CallableLoss(self.loss)
        match self.loss:
            case "squared_error":
                return SquaredError()
            case "huber":
                return Huber(self.huber_delta)
            case "absolute_error":
                return Pinball(np.full(n_targets, 0.5), factor=2.0)
            case "quantile":
                return self._quantile_loss(n_targets)
        return Tweedie(self.loss, {"poisson": 1.0, "gamma": 2.0}.get(self.loss, self.tweedie_power))

    def _quantile_loss(self, n_targets: int) -> Loss:
        if self.quantile is None:
            raise ValueError("loss='quantile' needs the parameter quantile, such as 0.9.")
        if np.ndim(self.quantile) == 0:
            return Pinball(np.full(n_targets, self.quantile, np.float64))
        if n_targets > 1:
            raise ValueError("A sequence for quantile cannot be used with a y of several targets.")
        return Pinball(np.array(self.quantile, np.float64), "sorted")
