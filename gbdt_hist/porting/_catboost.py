"""CatBoost's parameters.

Its symmetric trees use one split for a whole level, and it adds noise to the gains. Our
unconstrained trees would overfit at the same depth, so they are regularised in other ways.
"""

from collections.abc import Callable, Mapping
from typing import Any

from ._translation import (
    MAX_BINS,
    Objective,
    Translation,
    by_name,
    number,
    numbers,
    seed,
    threads,
    whole,
)

_RANKING = "YetiRank YetiRankPairwise PairLogit PairLogitPairwise QueryRMSE QuerySoftMax"

OBJECTIVES = by_name(
    {
        "RMSE MultiRMSE MultiRMSEWithMissingValues": Objective("squared_error"),
        "MAE": Objective("absolute_error"),
        "MAPE": Objective("absolute_error", "pass sample_weight=1 / max(1, |y|) to fit"),
        "Quantile MultiQuantile": Objective("quantile"),
        "Huber": Objective("huber"),
        "LogCosh": Objective("huber", "loss='huber' stands in"),
        "Poisson": Objective("poisson"),
        "Tweedie": Objective("tweedie"),
        "Logloss MultiLogloss": Objective("binary"),
        "CrossEntropy MultiCrossEntropy": Objective("cross_entropy"),
        "MultiClass": Objective("multiclass"),
        "MultiClassOneVsAll": Objective("multiclass", "softmax stands in"),
        "LambdaMart": Objective("ranking"),
        f"{_RANKING} StochasticRank": Objective("ranking", "LambdaMART stands in"),
    }
)
METRICS = by_name(
    {
        "RMSE": "neg_root_mean_squared_error",
        "MultiRMSE": "squared_error",
        "MAE": "absolute_error",
        "MAPE": "neg_mean_absolute_percentage_error",
        "MSLE": "neg_mean_squared_log_error",
        "MedianAbsoluteError": "neg_median_absolute_error",
        "R2": "r2",
        "Poisson": "poisson",
        "Logloss CrossEntropy MultiClass MultiLogloss": "log_loss",
        "AUC": "roc_auc",
        "PRAUC": "average_precision",
        "BrierScore": "neg_brier_score",
        "Accuracy ZeroOneLoss": "accuracy",
        "BalancedAccuracy": "balanced_accuracy",
        "Precision": "precision",
        "Recall": "recall",
        "F1": "f1",
        "TotalF1": "f1_weighted",
        "MCC": "matthews_corrcoef",
        "NDCG NDCG:top=10": "ranking",
    }
)
# These only say how or where to compute, and what to log or store.
_WITHOUT_EFFECT = """
    verbose silent logging_level metric_period allow_writing_files train_dir name metadata task_type
    devices device_config gpu_ram_part gpu_cat_features_storage pinned_memory_size data_partition
    used_ram_limit save_snapshot snapshot_file snapshot_interval final_ctr_computation_mode
    dev_score_calc_obj_block_size dev_efb_max_buckets allow_const_label classes_count
    class_names
"""
# For each loss, CatBoost's automatic learning rate at 1,000 rounds and 10,000 rows, and the
# exponent of its dependence on the rounds. Both were measured from its fits.
_AUTO_RATES = {
    "squared_error": (0.059, -0.813),
    "binary": (0.0275, -0.917),
    "multiclass": (0.089, -0.845),
}
_FIXED_RATE, _MAX_AUTO_RATE = 0.03, 0.5
# Leaves for each level of depth. This many came nearest to the symmetric trees' test loss.
_LEAVES_PER_LEVEL = 2
# From this value of rounds times learning rate, our trees overfit unless their thresholds are
# random. In shorter fits random thresholds underfit.
_LONG_FIT = 25


def translate(params: Translation) -> None:
    loss = _objective(params)
    _rounds(params, loss)
    _trees(params)
    _sampling(params)
    _columns(params)
    _weights(params, loss)
    _stopping(params)
    params.carry("random_seed", "random_state", seed)
    params.carry("thread_count", "n_jobs", threads)
    params.ignore(_WITHOUT_EFFECT)


def _objective(params: Translation) -> str | None:
    """An objective is written as in "Quantile:alpha=0.1;delta=0"."""
    name = params.read("objective", "Logloss" if params.task == "Classifier" else None)
    options = {}
    if isinstance(name, str):
        name, _, text = name.partition(":")
        options = dict(each.partition("=")[::2] for each in text.split(";"))
    loss = params.carry_objective(name, OBJECTIVES)

    def option(key: str, default: float, parse: Callable[[Any], Any] = number) -> Any:
        # Through `read`, an error shows the objective as the user wrote it.
        return params.read("objective", default, lambda _: parse(options.get(key, default)))

    if loss == "quantile":
        quantiles = option("alpha", 0.5, numbers)
        params.ours["quantile"] = quantiles if len(quantiles) > 1 else quantiles[0]
    elif loss == "huber":
        params.ours["huber_delta"] = option("delta", 1.0)
    elif loss == "tweedie":
        params.ours["tweedie_power"] = option("variance_power", 1.5)
    return loss


def _rounds(params: Translation, loss: str | None) -> None:
    n_rounds, rate = params.read("iterations", 1000), _FIXED_RATE
    if params.read("l2_leaf_reg") is None and (loss or "squared_error") in _AUTO_RATES:
        usual, power = _AUTO_RATES[loss or "squared_error"]
        rate = min(round(usual * (n_rounds / 1000) ** power, 4), _MAX_AUTO_RATE)
    params.ours.update(max_iter=n_rounds, learning_rate=params.read("learning_rate", rate))


def _trees(params: Translation) -> None:
    policy, depth = params.read("grow_policy", "SymmetricTree"), params.read("depth", 6)
    if policy == "SymmetricTree":
        length = params.ours["max_iter"] * params.ours["learning_rate"]
        params.ours.update(
            max_leaf_nodes=_LEAVES_PER_LEVEL * depth, random_thresholds=length >= _LONG_FIT
        )
    else:
        n_leaves = params.read("max_leaves", 31)
        params.ours["max_leaf_nodes"] = n_leaves if policy == "Lossguide" else None
    params.ours.update(
        max_depth=depth,
        min_samples_leaf=max(params.read("min_data_in_leaf", 1), 1),
        min_hessian_leaf=0.0,
        multi_strategy="shared_tree",
        l2_regularization=params.read("l2_leaf_reg", 3.0),
    )
    params.carry("rsm", "max_features", number)
    params.ignore("max_leaves")
    params.carry_constraints()
    params.accept_defaults(random_strength=1.0, boosting_type="Plain", score_function="Cosine")


def _sampling(params: Translation) -> None:
    method = params.read("bootstrap_type", "MVS")
    if method == "MVS":
        params.ours.update(subsample=params.read("subsample", 0.8), subsample_method="mvs")
    elif method in ("Bernoulli", "Poisson"):
        params.ours["subsample"] = params.read("subsample", 0.66)
    params.accept_defaults(bagging_temperature=1.0)


def _columns(params: Translation) -> None:
    params.carry("border_count", "max_bins", lambda value: min(whole(value) + 1, MAX_BINS))
    params.carry("cat_features", "categorical_features", list)
    params.carry("one_hot_max_size", "max_cat_to_onehot", whole)
    params.accept_defaults(nan_mode="Min", feature_border_type="GreedyLogSum")


def _weights(params: Translation, loss: str | None) -> None:
    if params.task in (None, "Classifier"):
        params.carry("class_weights", "class_weight", lambda value: _by_class(value, params))
        automatic = params.read("auto_class_weights", "None")
        if automatic == "Balanced":
            params.ours["class_weight"] = "balanced"
        elif automatic != "None":
            params.lose("auto_class_weights", "give class_weight a dict")
    params.carry_positive_weight(loss)


def _by_class(weights: Any, params: Translation) -> dict[Any, float]:
    if isinstance(weights, Mapping):
        return dict(weights)
    labels = params.read("class_names", params.classes or range(len(weights)))
    return dict(zip(labels, weights, strict=True))


def _stopping(params: Translation) -> None:
    params.carry_stopping("od_wait", 20 if params.read("od_type") == "Iter" else 0)
    if params.read("use_best_model", False) and not params.ours["early_stopping"]:
        params.ours.update(early_stopping=True, n_iter_no_change=params.ours["max_iter"])
    objective = params.read("objective", "the default")
    own = {objective: "loss"} | METRICS
    watched = params.read("custom_metric", [], _listed)
    first = params.read("eval_metric", [objective] if watched else [], _listed)
    params.carry_metrics("eval_metric", first, own)
    params.carry_metrics("custom_metric", watched, own)
    params.accept_defaults(od_pval=0.0)


def _listed(metrics: Any) -> list[Any]:
    return list(metrics) if isinstance(metrics, list | tuple) else [metrics]
