"""The public functions, which pick the library's translator and report what it could not carry."""

import warnings
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from .._estimators.classifier import HistGBClassifier
from .._estimators.parameters import check_parameters
from .._estimators.ranker import HistGBRanker
from .._estimators.regressor import HistGBRegressor
from . import _catboost, _lightgbm, _xgboost
from ._translation import Translation

_TRANSLATORS = {
    "lightgbm": _lightgbm.translate,
    "xgboost": _xgboost.translate,
    "catboost": _catboost.translate,
}
_ESTIMATORS = {"Classifier": HistGBClassifier, "Regressor": HistGBRegressor, "Ranker": HistGBRanker}


def convert(estimator: Any) -> HistGBClassifier | HistGBRegressor | HistGBRanker:
    """Make the unfitted equivalent of a LightGBM, XGBoost or CatBoost estimator.

    Meanings and defaults are translated as well as names, so the result fits about the same
    model. One `UserWarning` names all settings that have no counterpart.

    Parameters
    ----------
    estimator : object
        A classifier, regressor or ranker of the library's scikit-learn interface. It is not
        changed. If it is fitted, its classes and the learning rate that CatBoost chose are used
        too, but not its trees.

    Returns
    -------
    model : HistGBClassifier, HistGBRegressor or HistGBRanker
        Unfitted. It is seeded even if `estimator` has no seed, as all three libraries are.

    Raises
    ------
    ValueError
        If nothing here fits a like model: a random forest, a linear booster or a survival loss.

    Examples
    --------
    >>> from lightgbm import LGBMRegressor
    >>> from gbdt_hist.porting import convert
    >>> model = convert(LGBMRegressor(n_estimators=300, num_leaves=15))
    >>> model.max_iter, model.max_leaf_nodes, model.l2_regularization, model.early_stopping
    (300, 15, 0.0, False)
    """
    library, task = _identify(estimator)
    params = estimator.get_params()
    if library == "catboost" and estimator.is_fitted():
        params |= {"learning_rate": estimator.learning_rate_}
    translation = Translation(params, library, task, getattr(estimator, "classes_", None))
    translation.ours["random_state"] = 0
    model = _ESTIMATORS[task](**_translate(translation))
    check_parameters(model)
    return model


def convert_params(params: Mapping[str, Any], source: str) -> dict[str, Any]:
    """Translate a dict of LightGBM's, XGBoost's or CatBoost's parameters.

    One `UserWarning` names all settings that have no counterpart.

    Parameters
    ----------
    params : dict
        The library's parameters, under any of their aliases. It is not changed. None stands for
        the default.

    source : {"lightgbm", "xgboost", "catboost"}
        The library.

    Returns
    -------
    params : dict
        Keyword arguments for the estimator that suits the objective, or for any if there is no
        objective. They include the library's defaults, where ours differ.

    Raises
    ------
    ValueError
        If nothing here fits a like model: a random forest, a linear booster or a survival loss.

    Examples
    --------
    >>> from gbdt_hist import HistGBRegressor
    >>> from gbdt_hist.porting import convert_params
    >>> params = convert_params({"objective": "mae", "min_data": 50}, "lightgbm")
    >>> model = HistGBRegressor(**params)
    >>> model.loss, model.min_samples_leaf
    ('absolute_error', 50)
    """
    if not isinstance(source, str) or source.lower() not in _TRANSLATORS:
        raise ValueError(f"source must be 'lightgbm', 'xgboost' or 'catboost'. Got {source!r}.")
    if not isinstance(params, Mapping):
        raise TypeError(
            f"params must be a dict. Got {type(params).__name__}. For an estimator, use convert."
        )
    return _translate(Translation(params, source.lower()))


def _identify(estimator: Any) -> tuple[str, str]:
    """The library and the task, from the estimator's class or the one that it derives from."""
    for cls in type(estimator).__mro__:
        library = cls.__module__.partition(".")[0]
        if library == "xgboost" and "XGBRF" in cls.__name__:
            raise ValueError(f"{cls.__name__} is a random forest. {Translation.NO_FORESTS}")
        for task in _ESTIMATORS:
            if library in _TRANSLATORS and cls.__name__.endswith(task):
                return library, task
    raise TypeError(
        "estimator must be a classifier, regressor or ranker of LightGBM, XGBoost or CatBoost. "
        f"Got {type(estimator).__name__}. For a dict of parameters, use convert_params. Of a "
        "pipeline, convert the last step. From scikit-learn, only change the class."
    )


def _translate(translation: Translation) -> dict[str, Any]:
    _TRANSLATORS[translation.library](translation)
    if lost := translation.list_lost():
        warnings.warn(
            f"These {translation.library} settings have no counterpart: {'; '.join(lost)}.",
            stacklevel=3,
        )
    return deepcopy(translation.ours)
