"""The libraries under test, each as a scikit-learn estimator at equal settings.

Settings are written with gbdt_hist's parameter names. A peer takes part in a workload only if its
`translations` cover every setting and its `accepts` covers what the data needs. Libraries are
imported on use, so that a process loads only the one it measures.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from benchmarks.dataset import Dataset
from benchmarks.engines import Engine, OnnxRuntime, Tl2cgen

Settings = Mapping[str, Any]
# How a peer takes one of our settings: its own name for the parameter, a table from our values to
# its keywords, or a function from our value to its keywords.
Translation = str | Mapping[Any, Settings] | Callable[[Any], Settings]

OURS = "gbdt_hist"
LIGHTGBM = "lightgbm"

EQUAL_SETTINGS: Settings = {
    "max_iter": 100,
    "learning_rate": 0.1,
    "max_leaf_nodes": 31,
    "max_bins": 255,
    "min_samples_leaf": 20,
    "l2_regularization": 0.0,
    "early_stopping": False,
    "random_state": 0,
    "n_jobs": 2,
}


@dataclass(frozen=True)
class Library:
    build: Callable[..., Any]  # Takes the dataset, and keywords under the library's own names.
    translations: Mapping[str, Translation] | None = None  # None takes any setting as it is.
    accepts: frozenset[str] | None = None  # Out of `Dataset.needs`; None is all of them.
    variant: Settings | None = None  # Keywords that set this entry apart from the plain library.

    def lacks(self, data: Dataset, settings: Settings) -> list[str]:
        """The reasons why this library cannot take part."""
        inputs = [] if self.accepts is None else sorted(data.needs() - self.accepts)
        return inputs + [
            f"{name}={value}"
            for name, value in settings.items()
            if self.translate(name, value) is None
        ]

    def estimator(self, data: Dataset, settings: Settings) -> Any:
        keywords = dict(self.variant or {})
        for name, value in settings.items():
            keywords.update(self.translate(name, value))
        return self.build(data, **keywords)

    def translate(self, name: str, value: Any) -> Settings | None:
        translation = name if self.translations is None else self.translations.get(name, {})
        if isinstance(translation, str):
            return {translation: value}
        if callable(translation):
            return translation(value)
        return next((keywords for known, keywords in translation.items() if known == value), None)


def build_ours(data: Dataset, **keywords: Any) -> Any:
    from gbdt_hist import HistGBClassifier, HistGBRanker, HistGBRegressor

    if "qid" in data.fit_params:
        return HistGBRanker(**keywords)
    return (HistGBRegressor if data.kind == "regression" else HistGBClassifier)(**keywords)


def build_lightgbm(data: Dataset, **keywords: Any) -> Any:
    from lightgbm import LGBMClassifier, LGBMRanker, LGBMRegressor

    if "qid" in data.fit_params:
        return LGBMRanker(verbose=-1, **keywords)
    if "top_rate" in keywords:
        keywords["data_sample_strategy"] = "goss"
    return (LGBMRegressor if data.kind == "regression" else LGBMClassifier)(verbose=-1, **keywords)


def build_engine(engine: type[Engine], data: Dataset, **keywords: Any) -> Engine:
    return engine(build_lightgbm(data, **keywords))


def build_sklearn(data: Dataset, n_jobs: int, **keywords: Any) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
    from threadpoolctl import threadpool_limits

    threadpool_limits(n_jobs, user_api="openmp")  # It has no parameter for its threads.
    if data.kind == "regression":
        return HistGradientBoostingRegressor(**keywords)
    return HistGradientBoostingClassifier(**keywords)


def build_xgboost(data: Dataset, **keywords: Any) -> Any:
    from xgboost import XGBClassifier, XGBRanker, XGBRegressor

    estimator = XGBRegressor if data.kind == "regression" else XGBClassifier
    estimator = XGBRanker if "qid" in data.fit_params else estimator
    return estimator(enable_categorical=True, **grow_leaf_wise(data, **keywords))


def build_hessboost(data: Dataset, **keywords: Any) -> Any:
    from hessboost.sklearn import HessboostClassifier, HessboostRanker, HessboostRegressor

    estimator = HessboostRegressor if data.kind == "regression" else HessboostClassifier
    estimator = HessboostRanker if "qid" in data.fit_params else estimator
    # Its constructor takes these only through `params`.
    names = {"quantile_alpha", "tweedie_variance_power"} & keywords.keys()
    keywords["params"] = {
        **keywords.get("params", {}),
        **{name: keywords.pop(name) for name in names},
    }
    return estimator(**grow_leaf_wise(data, **keywords))


def grow_leaf_wise(data: Dataset, min_samples_leaf: int, **keywords: Any) -> Settings:
    """XGBoost bounds a leaf's hessian, not its rows, so convert by a row's initial hessian."""
    hessian = 0.01 if "qid" in data.fit_params else 1.0
    if data.kind != "regression":
        shares = np.bincount(data.y) / len(data.y)
        hessian = float(np.mean(shares * (1 - shares))) * (2 if data.kind == "multiclass" else 1)
    return {
        "tree_method": "hist",
        "grow_policy": "lossguide",
        "max_depth": 0,
        "min_child_weight": min_samples_leaf * hessian,
        **keywords,
    }


def build_bonsai(data: Dataset, **keywords: Any) -> Any:
    from bonsai import BonsaiClassifier, BonsaiRegressor

    # Dotted names are the ones that its constructor takes only through `params`.
    params = {name: keywords.pop(name) for name in list(keywords) if "." in name}
    params["tree.min_child_hess"] = 1e-3
    estimator = BonsaiRegressor if data.kind == "regression" else BonsaiClassifier
    return estimator(grower="leafwise", max_depth=30, params=params, **keywords)


def same_names(*names: str) -> dict[str, Translation]:
    return {name: name for name in names}


def objectives(**names: str) -> Translation:
    return {ours: {"objective": theirs} for ours, theirs in names.items()}


LIGHTGBM_PARAMETERS = same_names("learning_rate", "random_state", "n_jobs") | {
    "max_iter": "n_estimators",
    "max_leaf_nodes": "num_leaves",
    "max_bins": "max_bin",
    "min_samples_leaf": "min_child_samples",
    "l2_regularization": "reg_lambda",
    "early_stopping": {False: {}, True: {"early_stopping_round": 10}},
    "loss": objectives(
        squared_error="l2",
        absolute_error="l1",
        **{name: name for name in ("huber", "quantile", "poisson", "gamma", "tweedie")},
        cross_entropy="cross_entropy",
    ),
    "quantile": "alpha",
    "huber_delta": "alpha",
    "tweedie_power": "tweedie_variance_power",
    "monotonic_cst": "monotone_constraints",
    "interaction_cst": "interaction_constraints",
    "linear_leaves": "linear_tree",
    "dropout_rate": lambda rate: {"boosting_type": "dart", "drop_rate": rate},
    "max_features_per_tree": "colsample_bytree",
    "subsample": lambda share: {"subsample": share, "subsample_freq": 1},
    "random_thresholds": "extra_trees",
    "path_smooth": "path_smooth",
    "goss_a": "top_rate",
    "goss_b": "other_rate",
}
XGBOOST_PARAMETERS = same_names("learning_rate", "min_samples_leaf", "random_state", "n_jobs") | {
    "max_iter": "n_estimators",
    "max_leaf_nodes": "max_leaves",
    "max_bins": "max_bin",
    "l2_regularization": "reg_lambda",
    "early_stopping": {False: {}, True: {"early_stopping_rounds": 10}},
    "loss": objectives(
        squared_error="reg:squarederror",
        absolute_error="reg:absoluteerror",
        quantile="reg:quantileerror",
        poisson="count:poisson",
        gamma="reg:gamma",
        tweedie="reg:tweedie",
    ),
    "quantile": "quantile_alpha",
    "tweedie_power": "tweedie_variance_power",
    "monotonic_cst": lambda signs: {"monotone_constraints": str(tuple(signs))},
    "interaction_cst": lambda groups: {"interaction_constraints": str(groups)},
}
BONSAI_PARAMETERS = same_names("learning_rate") | {
    "max_iter": "n_iters",
    "max_leaf_nodes": "max_leaves",
    "max_bins": "max_bin",
    "min_samples_leaf": "tree.min_data_in_leaf",
    "l2_regularization": "tree.lambda_l2",
    "early_stopping": {False: {}, True: {"early_stopping_rounds": 10}},
    "random_state": "random_seed",
    "n_jobs": "n_threads",
    "loss": objectives(
        squared_error="mse",
        absolute_error="mae",
        **{name: name for name in ("huber", "quantile", "poisson")},
    ),
    "quantile": "quantile_alpha",
    "huber_delta": "objective.huber_delta",
    "monotonic_cst": "tree.monotone_constraints",
    "interaction_cst": lambda groups: {
        "tree.interaction_constraints": ["+".join(map(str, group)) for group in groups]
    },
}
SKLEARN_PARAMETERS = same_names(*EQUAL_SETTINGS, "quantile", "monotonic_cst", "interaction_cst") | {
    "loss": {
        name: {"loss": name}
        for name in ("squared_error", "absolute_error", "quantile", "poisson", "gamma")
    }
}

NUMBERS = frozenset({"sample_weight"})
ANY_INPUT = NUMBERS | {"sparse input", "categories", "over 255 levels", "qid"}
QUANTIZED = {"use_quantized_grad": True}

TRAINERS = {
    # The peers' minimum hessian of a leaf. Our larger default would grow smaller trees.
    OURS: Library(build_ours, variant={"min_hessian_leaf": 1e-3}),
    LIGHTGBM: Library(build_lightgbm, LIGHTGBM_PARAMETERS, ANY_INPUT),
    "lightgbm-quantized": Library(build_lightgbm, LIGHTGBM_PARAMETERS, ANY_INPUT, QUANTIZED),
    "xgboost": Library(build_xgboost, XGBOOST_PARAMETERS, ANY_INPUT),
    "scikit-learn": Library(build_sklearn, SKLEARN_PARAMETERS, NUMBERS | {"categories"}),
    "bonsai": Library(build_bonsai, BONSAI_PARAMETERS, NUMBERS),
    "hessboost": Library(build_hessboost, XGBOOST_PARAMETERS, ANY_INPUT),
    "hessboost-quantized": Library(
        build_hessboost, XGBOOST_PARAMETERS, ANY_INPUT, {"params": QUANTIZED}
    ),
}
ENGINES = {
    "onnxruntime": Library(partial(build_engine, OnnxRuntime), LIGHTGBM_PARAMETERS, NUMBERS),
    "tl2cgen": Library(
        partial(build_engine, Tl2cgen), LIGHTGBM_PARAMETERS, NUMBERS | {"sparse input"}
    ),
}
LIBRARIES = TRAINERS | ENGINES
