"""LightGBM's parameters."""

import math
from typing import Any

from ._translation import (
    MAX_BINS,
    Objective,
    Translation,
    by_name,
    column,
    flag,
    items,
    limit,
    number,
    seed,
    threads,
    whole,
)

_SQUARED = "regression regression_l2 l2 mean_squared_error mse"
_ROOT = "l2_root root_mean_squared_error rmse"
_ABSOLUTE = "regression_l1 l1 mean_absolute_error mae"
_PERCENTAGE = "mape mean_absolute_percentage_error"
_ONE_AGAINST_REST = "multiclassova multiclass_ova ova ovr"
_XENDCG = "rank_xendcg xendcg xe_ndcg xe_ndcg_mart xendcg_mart"

OBJECTIVES = by_name(
    {
        f"{_SQUARED} {_ROOT}": Objective("squared_error"),
        _ABSOLUTE: Objective("absolute_error"),
        **{name: Objective(name) for name in ("huber", "quantile", "poisson", "gamma", "tweedie")},
        "fair": Objective("huber", "loss='huber' stands in"),
        _PERCENTAGE: Objective("absolute_error", "pass sample_weight=1 / max(1, |y|) to fit"),
        "binary": Objective("binary"),
        "multiclass softmax": Objective("multiclass"),
        _ONE_AGAINST_REST: Objective("multiclass", "softmax stands in"),
        "cross_entropy xentropy": Objective("cross_entropy"),
        "lambdarank": Objective("ranking"),
        _XENDCG: Objective("ranking", "LambdaMART stands in"),
    }
)
METRICS = by_name(
    {
        _SQUARED: "squared_error",
        _ROOT: "neg_root_mean_squared_error",
        _ABSOLUTE: "absolute_error",
        _PERCENTAGE: "neg_mean_absolute_percentage_error",
        **{name: name for name in ("huber", "quantile", "poisson", "tweedie", "r2")},
        "gamma gamma_deviance": "gamma",
        f"binary_logloss binary multi_logloss multiclass softmax {_ONE_AGAINST_REST}": "log_loss",
        "binary_error multi_error": "accuracy",
        "auc": "roc_auc",
        "average_precision": "average_precision",
        "cross_entropy xentropy": "cross_entropy",
        f"ndcg lambdarank {_XENDCG}": "ranking",
    }
)
# These only say how or where to compute and what to log, or seed a single component.
_WITHOUT_EFFECT = """
    verbosity silent task device_type gpu_platform_id gpu_device_id gpu_device_id_list gpu_use_dp
    num_gpu tree_learner top_k num_machines local_listen_port time_out machines pre_partition
    machine_list_filename deterministic force_col_wise force_row_wise histogram_pool_size
    is_enable_sparse feature_pre_filter two_round header save_binary precise_float_parser
    bin_construct_sample_cnt use_quantized_grad num_grad_quant_bins quant_train_renew_leaf
    stochastic_rounding bagging_seed feature_fraction_seed extra_seed drop_seed data_random_seed
    objective_seed metric_freq is_provide_training_metric first_metric_only importance_type
    saved_feature_importance_type predict_disable_shape_check num_class
"""


def translate(params: Translation) -> None:
    _trees(params)
    _sampling(params)
    _columns(params)
    _objective(params)
    params.carry_stopping("early_stopping_round")
    params.carry("early_stopping_min_delta", "tol", number)
    metrics = _named(params.read("metric", [], items))
    params.carry_metrics("metric", metrics, METRICS)
    params.carry("seed", "random_state", seed)
    params.carry("num_threads", "n_jobs", threads)
    params.ignore(_WITHOUT_EFFECT)


def _named(metrics: list[Any]) -> list[str]:
    names = [str(metric).lower() for metric in metrics]
    return [name for name in names if name not in ("none", "null", "na", "custom")]


def _trees(params: Translation) -> None:
    params.ours.update(
        learning_rate=params.read("learning_rate", 0.1),
        min_hessian_leaf=params.read("min_sum_hessian_in_leaf", 1e-3),
        l2_regularization=params.read("lambda_l2", 0.0),
        multi_strategy="tree_per_output",
    )
    params.carry("num_iterations", "max_iter", whole)
    params.carry("num_leaves", "max_leaf_nodes", whole)
    params.carry("max_depth", "max_depth", limit)
    params.carry("min_data_in_leaf", "min_samples_leaf", lambda value: max(whole(value), 1))
    params.carry("lambda_l1", "l1_regularization", number)
    params.carry("min_gain_to_split", "min_split_gain", number)
    params.carry("path_smooth", "path_smooth", number)
    params.carry("extra_trees", "random_thresholds", flag)
    params.carry("linear_tree", "linear_leaves", flag)
    params.carry_constraints()
    listed = set().union(*params.ours.get("interaction_cst", []))
    if listed != set(range(len(listed))):
        params.lose("interaction_constraints", "columns in no set are used too, unless dropped")
    params.accept_defaults(
        linear_lambda=0.0,
        monotone_constraints_method="basic",
        monotone_penalty=0.0,
        cegb_tradeoff=1.0,
        cegb_penalty_split=0.0,
    )


def _sampling(params: Translation) -> None:
    boosting = params.read("boosting", "gbdt", str).lower()
    if boosting in ("rf", "random_forest"):
        params.refuse("boosting", params.NO_FORESTS)
    if boosting not in ("gbdt", "gbrt", "goss", "dart"):
        params.refuse("boosting", "It must be 'gbdt', 'goss' or 'dart'.")
    if boosting == "dart":
        params.ours["dropout_rate"] = params.read("drop_rate", 0.1)
        params.accept_defaults(
            skip_drop=0.5, max_drop=50, uniform_drop=False, xgboost_dart_mode=False
        )
    if "goss" in (boosting, params.read("data_sample_strategy", "bagging", str).lower()):
        params.ours.update(
            goss_a=params.read("top_rate", 0.2), goss_b=params.read("other_rate", 0.1)
        )
    elif params.read("bagging_freq", 0) > 0:
        params.carry("bagging_fraction", "subsample", number)
        params.accept_defaults(
            pos_bagging_fraction=1.0, neg_bagging_fraction=1.0, bagging_by_query=False
        )
    params.carry("feature_fraction", "max_features_per_tree", number)
    params.carry("feature_fraction_bynode", "max_features", number)
    params.ignore(
        "drop_rate skip_drop max_drop uniform_drop xgboost_dart_mode top_rate other_rate "
        "bagging_freq bagging_fraction pos_bagging_fraction neg_bagging_fraction bagging_by_query"
    )


def _columns(params: Translation) -> None:
    params.ours["target_statistics"] = False
    params.carry("max_bin", "max_bins", lambda value: min(whole(value), MAX_BINS))
    params.carry("enable_bundle", "efb_conflict_rate", lambda value: 0.0 if flag(value) else None)
    params.carry("categorical_feature", "categorical_features", _categorical)
    params.carry("cat_smooth", "cat_smooth", number)
    params.carry("cat_l2", "cat_l2", number)
    params.carry("max_cat_threshold", "max_cat_threshold", whole)
    params.carry("max_cat_to_onehot", "max_cat_to_onehot", whole)
    params.accept_defaults(min_data_per_group=100, use_missing=True, zero_as_missing=False)
    if params.read("min_data_in_bin", 3) > 3:
        params.lose("min_data_in_bin", "lower max_bins instead")


def _categorical(value: Any) -> Any:
    if not isinstance(value, str):
        return list(value) or "from_dtype"
    if value.startswith("name:"):
        return items(value.removeprefix("name:"))
    return "from_dtype" if value in ("auto", "") else list(map(column, items(value)))


def _objective(params: Translation) -> None:
    name = params.read("objective")
    if name is None:
        by_task = {"Classifier": "binary", "Regressor": "regression", "Ranker": "lambdarank"}
        name = by_task.get(params.task or "")
    name = name.lower() if isinstance(name, str) else name
    loss = params.carry_objective(name, OBJECTIVES)
    params.carry_max_step(loss)
    if loss == "huber":
        delta = ("fair_c", 1.0) if name == "fair" else ("alpha", 0.9)
        params.ours["huber_delta"] = params.read(*delta)
    elif loss == "quantile":
        params.ours["quantile"] = params.read("alpha", 0.9)
    elif loss == "tweedie":
        params.carry("tweedie_variance_power", "tweedie_power", number)
    elif loss == "poisson":
        params.scale_hessians(math.exp(params.read("poisson_max_delta_step", 0.7)))
    elif loss == "ranking":
        params.accept_defaults(
            lambdarank_truncation_level=30,
            lambdarank_norm=True,
            lambdarank_position_bias_regularization=0.0,
        )
        if params.read("eval_at", [10], items) not in ([10], ["10"]):
            params.lose("eval_at", "NDCG is scored at rank 10")
    if loss in ("binary", "multiclass") and name not in _ONE_AGAINST_REST.split():
        params.ours["multiclass_hessian"] = "scaled"
    if params.task in (None, "Classifier"):
        params.carry("class_weight", "class_weight")
        is_binary = loss != "multiclass" and len(params.classes) <= 2
        if params.read("is_unbalance", False) and is_binary:
            weights = params.ours.setdefault("class_weight", "balanced")
            if weights != "balanced":
                params.lose("is_unbalance", "class_weight is kept")
        params.carry_positive_weight(loss)
    params.accept_defaults(boost_from_average=True, reg_sqrt=False, sigmoid=1.0)
    params.ignore(
        "alpha fair_c tweedie_variance_power poisson_max_delta_step is_unbalance scale_pos_weight "
        "lambdarank_truncation_level lambdarank_norm lambdarank_position_bias_regularization "
        "eval_at"
    )
