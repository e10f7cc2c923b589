"""Builds an estimator from LightGBM's text model."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._estimators.base import BaseHistGB
from .._estimators.classifier import HistGBClassifier
from .._estimators.parameters import check_parameters
from .._estimators.ranker import HistGBRanker
from .._estimators.regressor import HistGBRegressor
from .._model.model import Link, Model
from . import _lightgbm_format as lightgbm
from ._lightgbm_columns import read_columns
from ._lightgbm_forest import read_forest
from ._lightgbm_text import Document, damaged, is_version_2, parse

_LOSSES = {objective: loss for loss, objective in lightgbm.REGRESSION_OBJECTIVES.items()}


class _Task(NamedTuple):
    estimator: BaseHistGB
    link: Link
    #: What LightGBM multiplies the raw score by before the link.
    factor: float = 1.0


def from_lightgbm(
    text: str,
    *,
    feature_names: Sequence[str] | None = None,
    category_columns: Sequence[int | str] | None = None,
    classes: Any = None,
) -> Any:
    """A fitted estimator that predicts as the LightGBM model does.

    Parameters
    ----------
    text : str
        What `Booster.model_to_string` returns, or `Booster.save_model` writes.

    feature_names : sequence of str, default=None
        The names of the columns. By default they are those in the text, where LightGBM has put
        underscores for spaces, and input may have either spelling.

    category_columns : sequence of str or int, default=None
        The columns of the training frame that had pandas' category type. They are needed only
        where the text leaves them in doubt, and an error then asks for them.

    classes : array-like, default=None
        A classifier's labels, such as `LGBMClassifier.classes_`. The text has none, so by default
        they are 0, 1, 2 and so on.

    Returns
    -------
    estimator : HistGBClassifier, HistGBRegressor or HistGBRanker
        Chosen by the model's objective.

    Examples
    --------
    >>> from lightgbm import LGBMRegressor
    >>> from gbdt_hist.export import from_lightgbm
    >>> theirs = LGBMRegressor(verbose=-1).fit([[0], [1]] * 30, [10, 20] * 30)
    >>> from_lightgbm(theirs.booster_.model_to_string()).predict([[0], [1]]).round()
    array([10., 20.])
    """
    document = parse(text)
    n_outputs = document.header.integer("num_tree_per_iteration", low=1)
    n_rounds, spare = divmod(len(document.trees.blocks), n_outputs)
    document.header.require(not spare, "a num_tree_per_iteration that does not divide its trees")
    estimator, link, factor = _task(document, n_outputs)
    is_averaged = "average_output" in document.header.fields
    if is_averaged:
        factor /= n_rounds
    columns = read_columns(document, feature_names, category_columns)
    forest = read_forest(document.trees, columns, n_outputs, factor)
    # Up to LightGBM 2.2.2, a random forest's leaves held predictions (never negative), not raw
    # scores.
    is_old_forest = is_averaged and is_version_2(document.header)
    if is_old_forest and link != "identity" and forest.leaves["value"].min() >= 0:
        raise ValueError(
            "A random forest of LightGBM 2.2.2 or earlier cannot be read with this objective: it "
            "averages predictions, not raw scores. Train it again."
        )
    estimator.set_params(max_iter=n_rounds, linear_leaves=len(forest.terms) > 0)
    if columns.numbers:
        estimator.set_params(categorical_features=sorted(columns.numbers))
    if link == "logit" and n_outputs > 1 and classes is not None:
        raise ValueError(
            "classes was given, but 'multiclassova' predicts 0 or 1 for each label. "
            "Leave classes out."
        )
    if isinstance(estimator, HistGBClassifier):
        estimator.classes_ = _classes(classes, max(2, n_outputs))
    elif classes is not None:
        raise ValueError("classes was given, but the model is not a classifier. Leave classes out.")
    check_parameters(estimator)
    estimator.__dict__.update(
        _model=Model(columns.schema, forest, link),
        n_bundles_=document.n_features,
        do_early_stopping_=False,
        train_score_=np.empty(0),
        validation_score_=np.empty(0),
    )
    return estimator


def _task(document: Document, n_outputs: int) -> _Task:
    header = document.header
    objective, *words = header.fields.get("objective", "custom").split(" ")
    options = dict(word.partition(":")[::2] for word in words)
    if objective == "custom":
        return _Task(HistGBRegressor(), "identity")
    # Up to LightGBM 2.0.6, the last to write leaf_parent, Poisson regression had no log link.
    if objective == "poisson" and "leaf_parent" in document.trees.blocks[0].fields:
        return _Task(HistGBRegressor(), "identity")
    has_several = objective in ("multiclass", "multiclassova")
    header.require(has_several == (n_outputs > 1), "the wrong number of classes")
    if objective == "multiclass":
        return _Task(HistGBClassifier(), "softmax")
    if objective in ("binary", "cross_entropy", "xentropy", "multiclassova"):
        sigmoid = _number(options.get("sigmoid", "1"), "sigmoid", 0, math.inf)
        return _Task(HistGBClassifier(), "logit", sigmoid)
    if objective in ("lambdarank", "rank_xendcg"):
        return _Task(HistGBRanker(), "identity")
    if objective in ("cross_entropy_lambda", "xentlambda"):
        return _Task(HistGBRegressor(), "softplus")
    if objective not in (*_LOSSES, "fair", "mape"):
        raise ValueError(
            f"LightGBM's objective {objective!r:.50} cannot be read. "
            "Predict with LightGBM, or train it again with another objective."
        )
    regressor = HistGBRegressor(loss=_LOSSES.get(objective, "squared_error"))
    if objective == "quantile":
        regressor.quantile = _number(document.parameters.get("alpha", "0.9"), "alpha", 0, 1)
    elif objective == "tweedie":
        power = document.parameters.get("tweedie_variance_power", "1.5")
        regressor.tweedie_power = _number(power, "tweedie_variance_power", 0, math.inf)
    if objective in lightgbm.LOG_OBJECTIVES:
        return _Task(regressor, "log")
    return _Task(regressor, "sqrt" if "sqrt" in options else "identity")


def _number(text: str, name: str, above: float, below: float) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not above < value < below:
        raise damaged(f"its {name} is {text!r:.50}")
    return value


def _classes(given: Any, n_classes: int) -> np.ndarray:
    classes = np.arange(n_classes) if given is None else np.array(given)
    try:
        is_sorted = np.array_equal(classes, np.unique(classes))
    except TypeError:  # Labels of several types have no order.
        is_sorted = False
    if classes.shape != (n_classes,) or not is_sorted:
        raise ValueError(
            f"classes must be the model's {n_classes} labels, distinct and sorted, as in the "
            f"classes_ of the LGBMClassifier. Got {given!r:.200}."
        )
    return classes
