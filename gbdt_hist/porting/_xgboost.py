"""XGBoost's parameters."""

import math
from typing import Any

from ._translation import (
    MAX_BINS,
    Objective,
    Translation,
    by_name,
    items,
    limit,
    number,
    numbers,
    seed,
    threads,
    whole,
)

OBJECTIVES = by_name(
    {
        "reg:squarederror reg:linear": Objective("squared_error"),
        "reg:absoluteerror": Objective("absolute_error"),
        "reg:pseudohubererror": Objective("huber", "loss='huber' stands in"),
        "reg:quantileerror": Objective("quantile"),
        "count:poisson": Objective("poisson"),
        "reg:gamma": Objective("gamma"),
        "reg:tweedie": Objective("tweedie"),
        "reg:logistic": Objective("cross_entropy"),
        "binary:logistic binary:logitraw": Objective("binary"),
        "binary:hinge": Objective("binary", "log loss stands in"),
        "multi:softprob multi:softmax": Objective("multiclass"),
        "rank:ndcg": Objective("ranking"),
        "rank:pairwise rank:map": Objective("ranking", "LambdaMART for NDCG stands in"),
    }
)
METRICS = by_name(
    {
        "rmse": "neg_root_mean_squared_error",
        "rmsle": "neg_root_mean_squared_log_error",
        "mae": "absolute_error",
        "mape": "neg_mean_absolute_percentage_error",
        "mphe": "huber",
        "quantile": "quantile",
        "poisson-nloglik": "poisson",
        "gamma-nloglik gamma-deviance": "gamma",
        "logloss mlogloss": "log_loss",
        "error merror": "accuracy",
        "auc": "roc_auc",
        "aucpr": "average_precision",
        "ndcg ndcg@10": "ranking",
    }
)
# The default of max_delta_step under the Poisson loss, where it also inflates the hessians.
_POISSON_STEP = 0.7
# These only say how or where to compute and what to log, or belong to a feature that is off.
_WITHOUT_EFFECT = """
    verbosity silent device gpu_id predictor validate_parameters use_label_encoder importance_type
    enable_categorical max_cached_hist_node seed_per_iteration disable_default_eval_metric num_class
    rate_drop skip_drop one_drop sample_type normalize_type huber_slope quantile_alpha
    tweedie_variance_power
"""


def translate(params: Translation) -> None:
    _trees(params)
    _sampling(params)
    _columns(params)
    loss = _objective(params)
    params.carry_stopping("early_stopping_rounds")
    # XGBoost stops by its last metric, and we by the first.
    metrics = params.read("eval_metric", [], items)
    by_class = {"auc": "roc_auc_ovr_weighted"} if loss == "multiclass" else {}
    params.carry_metrics("eval_metric", metrics[-1:] + metrics[:-1], METRICS | by_class)
    params.carry("random_state", "random_state", seed)
    params.carry("n_jobs", "n_jobs", threads)
    params.ignore(_WITHOUT_EFFECT)


def _trees(params: Translation) -> None:
    is_shared = params.read("multi_strategy") == "multi_output_tree"
    params.ours.update(
        learning_rate=params.read("learning_rate", 0.3),
        max_depth=params.read("max_depth", 6, limit),
        max_leaf_nodes=params.read("max_leaves", None, limit),
        min_samples_leaf=1,
        min_hessian_leaf=params.read("min_child_weight", 1.0),
        l2_regularization=params.read("reg_lambda", 1.0),
        multi_strategy="shared_tree" if is_shared else "tree_per_output",
    )
    params.carry("n_estimators", "max_iter", whole)
    params.carry("reg_alpha", "l1_regularization", number)
    params.carry("min_split_loss", "min_split_gain", number)
    params.carry_constraints()
    # The growth policy matters only if the leaf limit is reached before the depth limit.
    n_leaves, depth = params.ours["max_leaf_nodes"], params.ours["max_depth"] or math.inf
    if params.read("grow_policy") != "lossguide" and n_leaves and math.log2(n_leaves) < depth:
        params.lose("max_leaves", "it is kept, but the best leaf is split first, at any depth")


def _sampling(params: Translation) -> None:
    booster = params.read("booster", "gbtree")
    if booster not in ("gbtree", "dart"):
        params.refuse("booster", "It must be 'gbtree' or 'dart'.")
    if params.read("num_parallel_tree", 1) > 1:
        params.refuse("num_parallel_tree", params.NO_FORESTS)
    if booster == "dart":
        params.ours["dropout_rate"] = params.read("rate_drop", 0.0)
        params.accept_defaults(
            skip_drop=0.5, one_drop=False, sample_type="uniform", normalize_type="tree"
        )
    params.carry("subsample", "subsample", number)
    if params.read("sampling_method") == "gradient_based":
        params.ours["subsample_method"] = "mvs"
    params.carry("colsample_bytree", "max_features_per_tree", number)
    share = params.read("colsample_bylevel", 1.0) * params.read("colsample_bynode", 1.0)
    if share != 1:
        params.ours["max_features"] = share


def _columns(params: Translation) -> None:
    params.ours.update(
        target_statistics=False,
        cat_smooth=0.0,
        cat_l2=0.0,
        max_cat_threshold=params.read("max_cat_threshold", 64),
        # XGBoost uses one-hot splits below this number of levels, so its bound is exclusive.
        max_cat_to_onehot=max(params.read("max_cat_to_onehot", 4) - 1, 0),
    )
    # For the default of 256, one bin less keeps the codes in a byte.
    if (n_bins := params.read("max_bin", 256)) != 256:
        params.ours["max_bins"] = min(n_bins, MAX_BINS)
    if params.read("tree_method") == "exact":
        params.ours["max_bins"] = MAX_BINS
    params.carry("feature_types", "categorical_features", _categorical)
    if not math.isnan(params.read("missing", math.nan)):
        params.lose("missing", "replace that value by NaN")


def _categorical(types: Any) -> list[bool]:
    return [each == "c" for each in types]


def _objective(params: Translation) -> str | None:
    loss = params.carry_objective(params.read("objective"), OBJECTIVES)
    if loss == "huber":
        params.ours["huber_delta"] = params.read("huber_slope", 1.0)
    elif loss == "quantile":
        quantiles = params.read("quantile_alpha", [], numbers)
        if not quantiles:
            params.refuse("objective", "It needs quantile_alpha.")
        params.ours["quantile"] = quantiles if len(quantiles) > 1 else quantiles[0]
    elif loss == "tweedie":
        params.carry("tweedie_variance_power", "tweedie_power", number)
    elif loss in ("binary", "multiclass"):
        params.ours["multiclass_hessian"] = "doubled"
    if loss == "poisson":
        params.carry_max_step(loss, _POISSON_STEP)
        params.scale_hessians(math.exp(params.read("max_delta_step", _POISSON_STEP)))
    else:
        params.carry_max_step(loss)
    params.carry_positive_weight(loss)
    return loss
