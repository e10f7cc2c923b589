import inspect
import warnings

import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostRanker, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRanker, LGBMRegressor
from lightgbm.basic import _ConfigAliases
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRanker, XGBRegressor, XGBRFRegressor

from gbdt_hist import HistGBClassifier, HistGBRanker, HistGBRegressor
from gbdt_hist._estimators.peer_names import ALIASES
from gbdt_hist.porting import convert, convert_params

pytestmark = pytest.mark.filterwarnings("error")


def test_the_aliases_are_lightgbms_own_in_its_order():
    own = _ConfigAliases._get_all_param_aliases()
    own["num_iterations"].sort(key="n_estimators".__eq__)  # The estimators let it lose to all.
    assert {main: own[main] for main in ALIASES["lightgbm"]} == ALIASES["lightgbm"]
    # The rest concern files and prediction on the command line.
    others = {main for main, names in own.items() if names[1:]} - ALIASES["lightgbm"].keys()
    marks = "config data valid model output predict column snapshot"
    assert all(any(mark in main for mark in marks.split()) for main in others)


@pytest.mark.parametrize(
    ("peers", "ours"),
    [
        ((LGBMClassifier, XGBClassifier, CatBoostClassifier), HistGBClassifier),
        ((LGBMRegressor, XGBRegressor, CatBoostRegressor), HistGBRegressor),
        ((LGBMRanker, XGBRanker, lambda: CatBoostRanker(loss_function="LambdaMart")), HistGBRanker),
    ],
)
def test_defaults_convert_without_a_warning(peers, ours):
    for peer in peers:
        model = convert(peer())
        assert (type(model), model.early_stopping, model.random_state) == (ours, False, 0)


@pytest.mark.parametrize(
    ("source", "given", "expected"),
    [
        ("lightgbm", {}, {"l2_regularization": 0, "min_hessian_leaf": 1e-3}),
        ("lightgbm", {"min_child_samples": 9, "min_data": 5}, {"min_samples_leaf": 5}),
        ("lightgbm", {"n_estimators": 9, "num_boost_round": 5}, {"max_iter": 5}),
        ("lightgbm", {"eta": 0.5, "learning_rate": "0.2"}, {"learning_rate": 0.2}),
        ("lightgbm", {"max_depth": -1, "seed": -1}, {"max_depth": None, "random_state": 2**32 - 1}),
        ("lightgbm", {"subsample": 0.5}, {"subsample": None}),
        ("lightgbm", {"sub_row": 0.5, "bagging_freq": 3}, {"subsample": 0.5}),
        ("lightgbm", {"sub_feature": 0.5}, {"max_features_per_tree": 0.5}),
        ("lightgbm", {"data_sample_strategy": "goss"}, {"goss_a": 0.2, "goss_b": 0.1}),
        ("lightgbm", {"extra_trees": "false"}, {"random_thresholds": False}),
        ("lightgbm", {"drop_rate": 0.3}, {"dropout_rate": None}),
        ("lightgbm", {"boosting": "dart"}, {"dropout_rate": 0.1}),
        ("lightgbm", {"cat_feature": "name:a,b"}, {"categorical_features": ["a", "b"]}),
        ("lightgbm", {"interaction_constraints": "[0,1],[2]"}, {"interaction_cst": [[0, 1], [2]]}),
        ("lightgbm", {"early_stopping": 7}, {"early_stopping": True, "n_iter_no_change": 7}),
        ("lightgbm", {"app": "binary", "metric": "auc,binary"}, {"scoring": ["roc_auc", "loss"]}),
        ("lightgbm", {"app": "huber", "metric": "l1"}, {"scoring": "neg_mean_absolute_error"}),
        ("lightgbm", {"objective": "huber", "metric": "None"}, {"huber_delta": 0.9}),
        ("lightgbm", {"app": "softmax", "scale_pos_weight": 2}, {"class_weight": None}),
        ("xgboost", {}, {"learning_rate": 0.3, "max_depth": 6, "max_leaf_nodes": None}),
        ("xgboost", {"alpha": 2, "lambda": 3}, {"l1_regularization": 2, "l2_regularization": 3}),
        ("xgboost", {"colsample_bylevel": 0.5, "colsample_bynode": 0.5}, {"max_features": 0.25}),
        ("xgboost", {"eval_metric": ["error", "auc"]}, {"scoring": ["roc_auc", "accuracy"]}),
        ("xgboost", {"monotone_constraints": "(1,-1)"}, {"monotonic_cst": [1, -1]}),
        ("xgboost", {"multi_strategy": "multi_output_tree"}, {"multi_strategy": "shared_tree"}),
        ("catboost", {"reg_lambda": 5}, {"max_iter": 1000, "learning_rate": 0.03}),
        ("catboost", {"objective": "MultiQuantile:alpha=0.1,0.9"}, {"quantile": [0.1, 0.9]}),
        ("catboost", {"monotone_constraints": "0:1,age:-1"}, {"monotonic_cst": {0: 1, "age": -1}}),
        ("catboost", {"custom_metric": "AUC"}, {"scoring": ["loss", "roc_auc"]}),
        ("catboost", {"od_type": "Iter"}, {"early_stopping": True, "n_iter_no_change": 20}),
    ],
    ids=str,
)
def test_meanings(source, given, expected):
    converted = convert_params(given, source)
    assert {name: converted.get(name) for name in expected} == expected


def test_one_warning_names_all_that_is_lost():
    given = {"mc_penalty": 1, "objective": "fair", "tipo": 1, "metric": "map", "verbose": -1}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert convert_params(given, "lightgbm")["loss"] == "huber"
    (warning,) = caught
    assert [name for name in given if f"{name}=" not in str(warning.message)] == ["verbose"]
    assert warning.filename == __file__


@pytest.mark.parametrize(
    ("peer", "message"),
    [
        (LGBMRegressor(boosting_type="rf"), "boosting_type='rf' .* only boosts"),
        (XGBRFRegressor(), "XGBRFRegressor is a random forest"),
        (XGBRegressor(num_parallel_tree=5), "num_parallel_tree=5 .* only boosts"),
        (XGBRegressor(booster="gblinear"), "booster='gblinear'"),
        (XGBRegressor(objective="survival:cox"), "objective='survival:cox'"),
        (LGBMClassifier(objective="poisson"), "loss of a regressor"),
        (LGBMRegressor(objective=lambda y, raw, weight: 0), "function from"),
        (LGBMRegressor(num_leaves=7.5), "num_leaves=7.5 is not a valid"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_nothing_here_is_like_is_refused(peer, message):
    with pytest.raises(ValueError, match=message):
        convert(peer)


def test_wrong_arguments_are_named():
    with pytest.raises(TypeError, match=r"estimator must be .* Got Ridge"):
        convert(Ridge())
    with pytest.raises(ValueError, match="source must be"):
        convert_params({}, "sklearn")
    with pytest.raises(TypeError, match="params must be a dict"):
        convert_params(LGBMRegressor(), "lightgbm")


def test_a_fitted_classifier_tells_its_positive_class():
    peer = LGBMClassifier(n_estimators=1, scale_pos_weight=3, verbose=-1, n_jobs=1)
    peer.fit(np.eye(4), ["no", "yes"] * 2)
    assert convert(peer).class_weight == {"no": 1, "yes": 3}


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("n_estimators", "max_iter"),
        ("min_child_weight", "min_hessian_leaf"),
        ("colsample_bytree", "max_features_per_tree"),
        ("gamma", "min_split_gain"),
        ("l2_leaf_reg", "l2_regularization"),
        ("loss_function", "loss"),
    ],
)
def test_a_peers_name_gets_an_error_with_ours(theirs, ours):
    advice = f"HistGBRegressor has no parameter '{theirs}'. For '{theirs}', use '{ours}'"
    with pytest.raises(TypeError, match=advice):
        HistGBRegressor(**{theirs: 1})
    model = HistGBRegressor()
    with pytest.raises(ValueError, match=advice):
        make_pipeline(model).set_params(
            histgbregressor__max_depth=2, **{f"histgbregressor__{theirs}": 1}
        )
    assert model.max_depth is None


def test_other_names_get_the_usual_errors_and_a_subclass_may_use_a_peers():
    class Own(HistGBRegressor):
        def __init__(self, n_estimators=5):
            super().__init__(max_iter=n_estimators)
            self.n_estimators = n_estimators

    assert clone(Own().set_params(n_estimators=7)).max_iter == 7
    with pytest.raises(TypeError, match=r"HistGBRanker.__init__.* keyword argument 'colour'"):
        HistGBRanker(colour=1)
    with pytest.raises(ValueError, match="Invalid parameter 'colour'"):
        HistGBRanker().set_params(colour=1)
    kinds = {each.kind for each in inspect.signature(HistGBClassifier).parameters.values()}
    assert inspect.Parameter.VAR_KEYWORD not in kinds


@pytest.mark.parametrize(
    ("name", "value", "source"),
    [
        ("num_leaves", [15, 31], "lightgbm"),
        ("subsample", "half", "xgboost"),
        ("loss_function", "Quantile:alpha=high", "catboost"),
    ],
)
def test_a_value_that_is_no_number_is_named(name, value, source):
    with pytest.raises(ValueError, match=f"{name}=.* not a valid value: it must be one number"):
        convert_params({name: value}, source)
