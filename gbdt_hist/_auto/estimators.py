"""The public Auto estimators."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._estimators.classifier import HistGBClassifier
from .._estimators.parameters import estimator
from .._estimators.predictions import ClassPredictions, ValuePredictions
from .._estimators.regressor import HistGBRegressor
from .._training.callable_loss import LossFunction
from .base import BaseAutoHistGB, same_as


@estimator
class AutoHistGBClassifier(ClassPredictions, BaseAutoHistGB):
    """A blend of gradient-boosted models for classes or labels, with nothing to tune.

    The blend is one forest, with the methods of a fitted `HistGBClassifier`.

    Parameters
    ----------
    effort : 'fast', 'best', default='fast'
        'fast' blends up to three models. 'best' blends up to four, checks them on more folds,
        and takes about four times as long.

    time_budget : a float in (0, inf) or None, default=None
        Seconds for the whole fit. To keep to them it searches less and raises its learning
        rates. It always reads and bins the data, and runs a round of each model.

    cv : an int of at least 2 or a splitter or a list of splits or None, default=None
        The blend is chosen on its last split, such as the latest dates of TimeSeriesSplit. An
        int is so many folds. With None, random rows or whole groups are held out.

    categorical_features : 'from_dtype' or an array-like or None, default='from_dtype'
        The categorical columns, as indices, names or a boolean mask. 'from_dtype' takes a
        frame's unordered category, enum and dictionary columns. Text is categorical too, unless
        it holds amounts or ISO dates.

    derived_features : a bool, default=True
        Whether a date also gives its calendar parts, and free text its words, where they show
        an effect. SHAP values and importances report the user's column.

    monotonic_cst : a dict or an array-like or None, default=None
        1 where predictions may only rise with a column, -1 where they may only fall, else 0: a
        value for each column, or a dict by name or index.

    interaction_cst : 'pairwise', 'no_interactions' or an array-like or None, default=None
        Sets of columns, by name or index. All splits on the way to a leaf are on columns of one
        set. The columns that no set has form one more.

    verbose : an int of at least 0 or a bool, default=0
        From 1, show progress bars for the search and the final fit.

    random_state : an int from 0 to 4294967295 or a RandomState or a Generator or None, \
            default=None
        Seeds the held-out rows and all sampling.

    n_jobs : an int from -1024 to 1024 other than 0 or None, default=None
        Threads; the model is the same for any number. None is as many as the process may use
        (affinity, CPU quota, OMP_NUM_THREADS) and the work can gain from. -1 is all cores, -2
        all but one.

    loss : 'log_loss' or a callable, default='log_loss'
        The loss to minimise. A callable takes (y, raw), where y has each row's position in
        `classes_`, and returns (gradient, hessian) by the raw score, before weights.
        Probabilities are still the logistic function or the softmax of the raw score.

    class_weight : a dict or 'balanced' or None, default=None
        A factor on the weights of each class's rows, validation rows included. 'balanced' gives
        every class the same total weight.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted classes, in the order of the columns of `predict_proba`. With several labels,
        their numbers from 0.

    members_ : list of dict
        The "name", "weight", "learning_rate" and "n_iter" of each model in the blend.

    n_features_in_ : int
        The number of columns in `fit`.

    feature_names_in_ : ndarray of shape (n_features,)
        The names of the columns in `fit`. It exists only if they had names.

    is_categorical_ : ndarray of shape (n_features,) or None
        Whether each column is categorical, or None if none is.

    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the gain of all splits.

    expected_value_ : float or ndarray of shape (n_outputs,)
        The raw score from which `shap_values` start: one number, or one for each output.

    best_iteration_ : int
        The rounds that the model holds, and that predictions, explanations and exports use.

    n_iter_ : int
        The rounds that were run, including those that early stopping then dropped.

    n_trees_per_iteration_ : int
        The trees of a round: one for each output, or 1 if the outputs share their trees.

    Examples
    --------
    >>> from gbdt_hist import AutoHistGBClassifier
    >>> X, y = [[0], [1]] * 50, ["no", "yes"] * 50
    >>> AutoHistGBClassifier(random_state=0).fit(X, y).predict([[1]]).tolist()
    ['yes']
    """

    loss: str | LossFunction = same_as(HistGBClassifier, "loss")
    class_weight: Mapping[Any, float] | str | None = same_as(HistGBClassifier, "class_weight")

    _plain = HistGBClassifier


@estimator
class AutoHistGBRegressor(ValuePredictions, BaseAutoHistGB):
    """A blend of gradient-boosted models for numeric targets, with nothing to tune.

    The blend is one forest, with the methods of a fitted `HistGBRegressor`.

    Parameters
    ----------
    effort : 'fast', 'best', default='fast'
        'fast' blends up to three models. 'best' blends up to four, checks them on more folds,
        and takes about four times as long.

    time_budget : a float in (0, inf) or None, default=None
        Seconds for the whole fit. To keep to them it searches less and raises its learning
        rates. It always reads and bins the data, and runs a round of each model.

    cv : an int of at least 2 or a splitter or a list of splits or None, default=None
        The blend is chosen on its last split, such as the latest dates of TimeSeriesSplit. An
        int is so many folds. With None, random rows or whole groups are held out.

    categorical_features : 'from_dtype' or an array-like or None, default='from_dtype'
        The categorical columns, as indices, names or a boolean mask. 'from_dtype' takes a
        frame's unordered category, enum and dictionary columns. Text is categorical too, unless
        it holds amounts or ISO dates.

    derived_features : a bool, default=True
        Whether a date also gives its calendar parts, and free text its words, where they show
        an effect. SHAP values and importances report the user's column.

    monotonic_cst : a dict or an array-like or None, default=None
        1 where predictions may only rise with a column, -1 where they may only fall, else 0: a
        value for each column, or a dict by name or index.

    interaction_cst : 'pairwise', 'no_interactions' or an array-like or None, default=None
        Sets of columns, by name or index. All splits on the way to a leaf are on columns of one
        set. The columns that no set has form one more.

    verbose : an int of at least 0 or a bool, default=0
        From 1, show progress bars for the search and the final fit.

    random_state : an int from 0 to 4294967295 or a RandomState or a Generator or None, \
            default=None
        Seeds the held-out rows and all sampling.

    n_jobs : an int from -1024 to 1024 other than 0 or None, default=None
        Threads; the model is the same for any number. None is as many as the process may use
        (affinity, CPU quota, OMP_NUM_THREADS) and the work can gain from. -1 is all cores, -2
        all but one.

    loss : 'squared_error', 'absolute_error', 'huber', 'quantile', 'poisson', 'gamma', \
            'tweedie', 'cross_entropy' or a callable, default='squared_error'
        The loss to minimise. 'poisson', 'gamma' and 'tweedie' have a log link. 'cross_entropy'
        has a logit link, for rates and soft labels from 0 to 1. A callable takes (y, raw) and
        returns (gradient, hessian) by the raw score, before weights.

    quantile : a float in (0, 1) or a rising sequence of such or None, default=None
        What loss='quantile' estimates. A sequence gives a column each, and they never cross.

    huber_delta : a float in (0, inf) or None, default=None
        The error, in units of y, beyond which loss='huber' is linear. None is twice the median
        absolute deviation of y.

    tweedie_power : a float in [1, 2], default=1.5
        For loss='tweedie', the variance is the mean to this power.

    Attributes
    ----------
    members_ : list of dict
        The "name", "weight", "learning_rate" and "n_iter" of each model in the blend.

    n_features_in_ : int
        The number of columns in `fit`.

    feature_names_in_ : ndarray of shape (n_features,)
        The names of the columns in `fit`. It exists only if they had names.

    is_categorical_ : ndarray of shape (n_features,) or None
        Whether each column is categorical, or None if none is.

    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the gain of all splits.

    expected_value_ : float or ndarray of shape (n_outputs,)
        The raw score from which `shap_values` start: one number, or one for each output.

    best_iteration_ : int
        The rounds that the model holds, and that predictions, explanations and exports use.

    n_iter_ : int
        The rounds that were run, including those that early stopping then dropped.

    n_trees_per_iteration_ : int
        The trees of a round: one for each output, or 1 if the outputs share their trees.

    Examples
    --------
    >>> from gbdt_hist import AutoHistGBRegressor
    >>> X, y = [[0], [1]] * 50, [10, 20] * 50
    >>> AutoHistGBRegressor(random_state=0).fit(X, y).predict([[1]]).round()
    array([20.])
    """

    loss: str | LossFunction = same_as(HistGBRegressor, "loss")
    quantile: float | Sequence[float] | None = same_as(HistGBRegressor, "quantile")
    huber_delta: float | None = same_as(HistGBRegressor, "huber_delta")
    tweedie_power: float = same_as(HistGBRegressor, "tweedie_power")

    _plain = HistGBRegressor
