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
        'fast' blends up to three models. 'best' blends up to four, validates them on more
        folds, and takes about four times as long.

    time_budget : a float in (0, inf) or None, default=None
        A time limit in seconds for the whole fit. To meet it, the fit searches less and raises
        its learning rates. It always reads and bins the data, and runs one round of each model.

    cv : an int of at least 2 or a splitter or a list of splits or None, default=None
        The blend is chosen on the last split of this cross-validator, such as the latest dates
        of TimeSeriesSplit. An int is a number of folds. With None, random rows or whole groups
        are held out.

    categorical_features : 'from_dtype' or an array-like or None, default='from_dtype'
        The categorical columns, as indices, names or a boolean mask. 'from_dtype' takes a data
        frame's unordered category, enum and dictionary columns. Text columns are categorical
        too, unless they hold amounts or ISO dates.

    derived_features : a bool, default=True
        Whether to derive calendar parts (weekday, month and so on) from dates, and word counts
        from free text, if a test finds that they affect the target. SHAP values and importances
        are reported for the original column.

    monotonic_cst : a dict or an array-like or None, default=None
        Monotonic constraints: 1 where predictions may only increase with a column, -1 where
        they may only decrease, and 0 for none. Give a value for each column, or a dict by name
        or index.

    interaction_cst : 'pairwise', 'no_interactions' or an array-like or None, default=None
        Interaction constraints: sets of columns, by name or index. All splits on the path to a
        leaf use columns of one set. Columns that are in no set form one more set. 'pairwise'
        allows any two columns on a path, and 'no_interactions' only one.

    verbose : an int of at least 0 or a bool, default=0
        1 or more shows progress bars for the search and the final fit.

    random_state : an int from 0 to 4294967295 or a RandomState or a Generator or None, \
            default=None
        Seeds the choice of the held-out rows, and all sampling.

    n_jobs : an int from -1024 to 1024 other than 0 or None, default=None
        The number of threads, which never changes the model. None uses as many as the process
        is allowed (CPU affinity, CPU quota, OMP_NUM_THREADS), or fewer for small data. -1 is
        all cores, and -2 all but one.

    loss : 'log_loss' or a callable, default='log_loss'
        The loss to minimise. A callable takes (y, raw), where y holds each row's index in
        `classes_` and raw its raw score. It returns the unweighted (gradient, hessian) with
        respect to raw. Probabilities are still the logistic function or the softmax of the raw
        score.

    class_weight : a dict or 'balanced' or None, default=None
        Multiplies the weights of each class's rows, validation rows included. A dict maps
        classes to factors. 'balanced' gives every class the same total weight.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted classes, in the order of the columns of `predict_proba`. With several labels,
        the indices of the columns of y.

    members_ : list of dict
        The "name", "weight", "learning_rate" and "n_iter" of each model in the blend.

    n_features_in_ : int
        The number of columns seen in `fit`.

    feature_names_in_ : ndarray of shape (n_features,)
        The names of the columns seen in `fit`. Defined only if they had names.

    is_categorical_ : ndarray of shape (n_features,) or None
        Whether each column is categorical, or None if none is.

    feature_importances_ : ndarray of shape (n_features,)
        Each feature's fraction of the total gain of all splits.

    expected_value_ : float or ndarray of shape (n_outputs,)
        The base value of `shap_values`: the expected raw score, for each output if several.

    best_iteration_ : int
        The number of rounds that the model keeps. Predictions and exports use all of them.

    n_iter_ : int
        The number of rounds in the blend. It equals `best_iteration_`.

    n_trees_per_iteration_ : int
        The number of trees in a round: one per output, or 1 if the outputs share their trees.

    history_ : dict
        Always empty, since a blend records no scores by round.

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
        'fast' blends up to three models. 'best' blends up to four, validates them on more
        folds, and takes about four times as long.

    time_budget : a float in (0, inf) or None, default=None
        A time limit in seconds for the whole fit. To meet it, the fit searches less and raises
        its learning rates. It always reads and bins the data, and runs one round of each model.

    cv : an int of at least 2 or a splitter or a list of splits or None, default=None
        The blend is chosen on the last split of this cross-validator, such as the latest dates
        of TimeSeriesSplit. An int is a number of folds. With None, random rows or whole groups
        are held out.

    categorical_features : 'from_dtype' or an array-like or None, default='from_dtype'
        The categorical columns, as indices, names or a boolean mask. 'from_dtype' takes a data
        frame's unordered category, enum and dictionary columns. Text columns are categorical
        too, unless they hold amounts or ISO dates.

    derived_features : a bool, default=True
        Whether to derive calendar parts (weekday, month and so on) from dates, and word counts
        from free text, if a test finds that they affect the target. SHAP values and importances
        are reported for the original column.

    monotonic_cst : a dict or an array-like or None, default=None
        Monotonic constraints: 1 where predictions may only increase with a column, -1 where
        they may only decrease, and 0 for none. Give a value for each column, or a dict by name
        or index.

    interaction_cst : 'pairwise', 'no_interactions' or an array-like or None, default=None
        Interaction constraints: sets of columns, by name or index. All splits on the path to a
        leaf use columns of one set. Columns that are in no set form one more set. 'pairwise'
        allows any two columns on a path, and 'no_interactions' only one.

    verbose : an int of at least 0 or a bool, default=0
        1 or more shows progress bars for the search and the final fit.

    random_state : an int from 0 to 4294967295 or a RandomState or a Generator or None, \
            default=None
        Seeds the choice of the held-out rows, and all sampling.

    n_jobs : an int from -1024 to 1024 other than 0 or None, default=None
        The number of threads, which never changes the model. None uses as many as the process
        is allowed (CPU affinity, CPU quota, OMP_NUM_THREADS), or fewer for small data. -1 is
        all cores, and -2 all but one.

    loss : 'squared_error', 'absolute_error', 'huber', 'quantile', 'poisson', 'gamma', \
            'tweedie', 'cross_entropy' or a callable, default='squared_error'
        The loss to minimise. 'poisson', 'gamma' and 'tweedie' have a log link. 'cross_entropy'
        has a logit link, for rates and soft labels from 0 to 1. A callable takes (y, raw),
        where raw is the raw score, and returns the unweighted (gradient, hessian) with respect
        to raw.

    quantile : a float in (0, 1) or an increasing sequence of them or None, default=None
        The quantile that loss='quantile' estimates. With a sequence, predictions have a column
        for each quantile, and the columns never cross.

    huber_delta : a float in (0, inf) or None, default=None
        The absolute error, in units of y, beyond which loss='huber' is linear. None is twice
        the median absolute deviation of y.

    tweedie_power : a float in [1, 2], default=1.5
        The power of loss='tweedie': the variance of y is proportional to its mean to this
        power. 1 is Poisson, and 2 is gamma.

    Attributes
    ----------
    members_ : list of dict
        The "name", "weight", "learning_rate" and "n_iter" of each model in the blend.

    n_features_in_ : int
        The number of columns seen in `fit`.

    feature_names_in_ : ndarray of shape (n_features,)
        The names of the columns seen in `fit`. Defined only if they had names.

    is_categorical_ : ndarray of shape (n_features,) or None
        Whether each column is categorical, or None if none is.

    feature_importances_ : ndarray of shape (n_features,)
        Each feature's fraction of the total gain of all splits.

    expected_value_ : float or ndarray of shape (n_outputs,)
        The base value of `shap_values`: the expected raw score, for each output if several.

    best_iteration_ : int
        The number of rounds that the model keeps. Predictions and exports use all of them.

    n_iter_ : int
        The number of rounds in the blend. It equals `best_iteration_`.

    n_trees_per_iteration_ : int
        The number of trees in a round: one per output, or 1 if the outputs share their trees.

    history_ : dict
        Always empty, since a blend records no scores by round.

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
