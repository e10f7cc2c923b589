"""MLflow: automatic logging of fits, and the types that its default serialisation must trust."""

import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import numpy as np
from narwhals.dependencies import get_pandas
from sklearn.base import BaseEstimator

import gbdt_hist

from ._extras import import_extra

if TYPE_CHECKING:
    import mlflow
    import mlflow.sklearn
else:
    mlflow = import_extra("mlflow", "mlflow")

from mlflow.entities import Metric
from mlflow.utils.autologging_utils import autologging_integration, safe_patch

__all__ = ["TRUSTED_TYPES", "autolog"]

_NAME = "gbdt_hist"
_ESTIMATORS = [
    kind
    for kind in (getattr(gbdt_hist, name) for name in gbdt_hist.__all__)
    if isinstance(kind, type) and issubclass(kind, BaseEstimator)
]
#: The estimators' class names, to pass as MLflow's `skops_trusted_types`. They are safe to trust,
#: since their state is plain arrays that are checked on loading.
TRUSTED_TYPES = [f"{kind.__module__}.{kind.__name__}" for kind in _ESTIMATORS]

_is_fitting = ContextVar("is_fitting", default=False)


def autolog(
    log_models: bool = True,
    pip_requirements: Sequence[str] | None = None,
    disable: bool = False,
    silent: bool = False,
) -> None:
    """Have each `fit` log its parameters, its `history_` and the model to MLflow.

    It logs to the active run, or else to a new one. A failure to log is a warning, and never
    fails the fit. For pipelines and searches, call `mlflow.sklearn.autolog` instead.

    Parameters
    ----------
    log_models : bool, default=True
        Whether to log the model, in MLflow's scikit-learn flavour and under the name "model".

    pip_requirements : sequence of str, default=None
        The packages that the logged model needs. By default MLflow infers them, which takes a few
        seconds for each model.

    disable : bool, default=False
        Turns automatic logging off again.

    silent : bool, default=False
        Hides MLflow's messages and warnings.

    Examples
    --------
    >>> from gbdt_hist.mlflow import autolog
    >>> autolog(log_models=False)
    >>> autolog(disable=True)
    """

    def fit(original: Callable[..., Any], model: Any, *arguments: Any, **keywords: Any) -> Any:
        if _is_fitting.get():  # One estimator may fit others.
            return original(model, *arguments, **keywords)
        token = _is_fitting.set(True)
        try:
            fitted = original(model, *arguments, **keywords)
        finally:
            _is_fitting.reset(token)
        _log_fit(model)
        if log_models:
            _log_model(model, arguments[0] if arguments else keywords["X"], pip_requirements)
        return fitted

    for kind in _ESTIMATORS:
        safe_patch(_NAME, kind, "fit", fit, manage_run=True)


# As a decorator, this would hide the signature and the docstring from editors.
globals()["autolog"] = autologging_integration(_NAME)(autolog)


def _log_fit(model: Any) -> None:
    """A score's step is the number of rounds before it."""
    mlflow.log_params(model.get_params(deep=False))
    now, run = int(1000 * time.time()), mlflow.active_run()
    metrics = [
        Metric(f"{rows}-{name}", score, now, step)
        for rows, by_name in getattr(model, "history_", {}).items()
        for name, scores in by_name.items()
        for step, score in enumerate(scores.tolist())
        if not np.isnan(score)
    ]
    if hasattr(model, "best_iteration_"):
        metrics.append(Metric("best_iteration", model.best_iteration_, now, 0))
    assert run is not None
    mlflow.MlflowClient().log_batch(run.info.run_id, metrics)


def _log_model(model: Any, X: Any, pip_requirements: Sequence[str] | None) -> None:
    # A fit's own loss, scorer or splitter is code, which skops cannot hold.
    holds_code = bool(model.__getstate__().get("others")) or type(model) not in _ESTIMATORS
    mlflow.sklearn.log_model(
        model,
        name="model",
        signature=_signature(model, X),
        pip_requirements=None if pip_requirements is None else list(pip_requirements),
        serialization_format="cloudpickle" if holds_code else "skops",
        skops_trusted_types=TRUSTED_TYPES,
    )


def _signature(model: Any, X: Any) -> Any:
    """For the containers that MLflow can describe. All rows tell which columns may be missing."""
    pandas = get_pandas()
    if pandas and isinstance(X, pandas.DataFrame):
        # MLflow has no category type: it describes and passes the levels themselves.
        plain = {name: object for name, kind in X.dtypes.items() if kind == "category"}
        X = X.astype(plain).infer_objects()
    elif not (isinstance(X, np.ndarray) and X.dtype.kind in "biuf"):
        return None
    return mlflow.models.infer_signature(X, model.predict(X[:1]))
