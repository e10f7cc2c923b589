"""A converted estimator has about the test loss of the original."""

import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRanker, LGBMRegressor
from sklearn import metrics
from xgboost import XGBClassifier, XGBRanker, XGBRegressor

from gbdt_hist.porting import convert
from tests.releases import is_before

pytestmark = pytest.mark.filterwarnings("error:These .* have no counterpart")

N_ROWS, QUERY_ROWS = 1500, 20
QUIET = {
    "lightgbm": {"n_estimators": 25, "n_jobs": 1, "verbose": -1},
    "xgboost": {"n_estimators": 25, "n_jobs": 1},
    "catboost": {"iterations": 40, "thread_count": 1, "verbose": 0, "allow_writing_files": False},
}


def problem(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4 * N_ROWS, 6))
    signal = np.sin(2 * X[:, 0]) + np.tanh(X[:, 1]) * (1 + (X[:, 2] > 0)) + 0.3 * X[:, 3]
    noisy, mean = signal + rng.normal(size=len(X)), np.exp(signal / 2)
    return X, {
        "real": noisy,
        "binary": noisy > 1,
        "classes": np.digitize(noisy, [-1, 1]),
        "counts": rng.poisson(8 * mean),
        "long tail": rng.poisson(np.exp(signal + 1.5 * X[:, 4])),
        "amounts": rng.gamma(2, 50 * mean),
        "claims": rng.gamma(rng.poisson(mean), 30),
        "rates": 1 / (1 + np.exp(-noisy)),
    }[kind]


def loss_of(model, kind, X, y, quantile):
    if kind in ("binary", "classes"):
        return metrics.log_loss(y, model.predict_proba(X))
    if quantile:
        return metrics.mean_pinball_loss(y, model.predict(X), alpha=quantile)
    power = {"counts": 1, "claims": 1.5, "amounts": 2}.get(kind, 0)
    return metrics.mean_tweedie_deviance(y, model.predict(X), power=power)


def squared_error(y, raw):
    return raw - y, np.ones(len(y))


CASES = [
    (LGBMRegressor, "real", {}),
    (LGBMRegressor, "real", {"objective": squared_error}),
    (LGBMRegressor, "real", {"objective": "quantile", "alpha": 0.8}),
    (LGBMRegressor, "real", {"subsample": 0.02, "reg_alpha": 20, "max_depth": 3}),
    (LGBMRegressor, "real", {"subsample": 0.6, "subsample_freq": 1, "colsample_bynode": 0.8}),
    (LGBMRegressor, "real", {"boosting_type": "goss", "path_smooth": 20, "max_bin": 1000}),
    (LGBMRegressor, "real", {"boosting_type": "dart", "learning_rate": 0.3}),
    (LGBMRegressor, "real", {"linear_tree": True, "num_leaves": 6}),
    (LGBMRegressor, "real", {"mc": "1,1,0,1,0,0", "interaction_constraints": [[0, 3], [1, 2]]}),
    (LGBMRegressor, "counts", {"objective": "poisson"}),
    (LGBMRegressor, "counts", {"objective": "poisson", "reg_lambda": 900, "min_split_gain": 9}),
    (LGBMRegressor, "counts", {"objective": "poisson", "max_delta_step": 0.2}),
    (LGBMRegressor, "amounts", {"objective": "gamma"}),
    (LGBMRegressor, "claims", {"objective": "tweedie", "min_child_weight": 900}),
    (LGBMRegressor, "rates", {"objective": "xentropy"}),
    # LightGBM's base score ignores this weight, which shows until the fit has converged.
    (LGBMClassifier, "binary", {"scale_pos_weight": 4, "n_estimators": 80, "num_leaves": 8}),
    (LGBMClassifier, "binary", {"is_unbalance": True}),
    (LGBMClassifier, "classes", {"learning_rate": 0.03}),
    (XGBRegressor, "real", {}),
    (XGBRegressor, "real", {"gamma": 20, "eta": 0.1, "subsample": 0.8}),
    (XGBRegressor, "real", {"objective": "reg:quantileerror", "quantile_alpha": 0.8}),
    (XGBRegressor, "counts", {"objective": "count:poisson", "min_child_weight": 500}),
    (XGBRegressor, "real", {"max_delta_step": 0.3}),
    (XGBRegressor, "claims", {"objective": "reg:tweedie", "learning_rate": 0.1, "max_depth": 3}),
    (XGBClassifier, "binary", {"scale_pos_weight": 3, "reg_lambda": 5}),
    (XGBClassifier, "classes", {"learning_rate": 0.05, "max_depth": 4}),
    (CatBoostRegressor, "real", {"learning_rate": 0.2}),
    (CatBoostRegressor, "real", {"loss_function": "Quantile:alpha=0.8", "eta": 0.2, "depth": 4}),
    (CatBoostRegressor, "real", {"grow_policy": "Depthwise", "depth": 4, "eta": 0.1}),
    (CatBoostClassifier, "binary", {"class_weights": [1, 2], "learning_rate": 0.15}),
    (CatBoostClassifier, "classes", {"learning_rate": 0.2, "depth": 4}),
]


@pytest.mark.parametrize(("peer", "kind", "params"), CASES)
def test_the_test_loss_is_the_originals(peer, kind, params):
    X, y = problem(kind)
    original = peer(**QUIET[peer.__module__.partition(".")[0]] | params)
    converted = convert(original)
    quantile = converted.get_params().get("quantile")
    ours, theirs = (
        loss_of(model.fit(X[:N_ROWS], y[:N_ROWS]), kind, X[N_ROWS:], y[N_ROWS:], quantile)
        for model in (converted, original)
    )
    assert ours == pytest.approx(theirs, rel=0.04)


@pytest.mark.parametrize("peer", [LGBMRanker, XGBRanker])
def test_a_ranker_has_the_originals_ndcg(peer):
    X, y = problem("classes")
    qid = np.arange(N_ROWS) // QUERY_ROWS
    original = peer(**QUIET[peer.__module__.partition(".")[0]])
    converted = convert(original).fit(X[:N_ROWS], y[:N_ROWS], qid=qid)
    original.fit(X[:N_ROWS], y[:N_ROWS], group=np.bincount(qid))
    ours, theirs = (
        metrics.ndcg_score(
            *np.reshape([y[N_ROWS:], model.predict(X[N_ROWS:])], (2, -1, QUERY_ROWS))
        )
        for model in (converted, original)
    )
    assert ours == pytest.approx(theirs, rel=0.01)


@pytest.mark.parametrize(
    ("peer", "kind", "params"),
    [
        (LGBMClassifier, "classes", {"num_leaves": 4, "min_child_samples": 1}),
        (XGBClassifier, "classes", {"max_depth": 2}),
        (LGBMRegressor, "counts", {"objective": "poisson", "num_leaves": 4, "reg_lambda": 500}),
        (LGBMRegressor, "real", {"num_leaves": 4, "max_delta_step": 0.6}),
        (XGBRegressor, "long tail", {"objective": "count:poisson", "max_depth": 2}),
        (XGBRegressor, "claims", {"objective": "reg:tweedie", "max_depth": 2, "reg_lambda": 500}),
    ],
)
def test_hessians_are_the_originals(peer, kind, params):
    """With few distinct values the bins are the same, and so are the first trees."""
    is_changed = peer in (XGBClassifier, XGBRegressor) and kind != "claims"
    if is_changed and not is_before("xgboost", "3.5"):
        pytest.skip("The conversion follows the hessians of XGBoost before 3.5.")
    X, y = problem(kind)
    X, y = np.round(X[:N_ROWS]), y[:N_ROWS]
    original = peer(**QUIET[peer.__module__.partition(".")[0]] | {"n_estimators": 2}, **params)
    method = "predict_proba" if kind == "classes" else "predict"
    ours, theirs = (getattr(each.fit(X, y), method)(X) for each in (convert(original), original))
    np.testing.assert_allclose(ours, theirs, rtol=2e-3)


@pytest.mark.parametrize("objective", ["RMSE", "Logloss", "MultiClass"])
def test_the_rate_is_the_one_that_catboost_chooses_for_10_000_rows(objective):
    peer = CatBoostRegressor if objective == "RMSE" else CatBoostClassifier
    settings = {"iterations": 200, "depth": 1, "early_stopping_rounds": 1, "use_best_model": False}
    original = peer(objective=objective, **QUIET["catboost"] | settings)
    guessed, x = convert(original).learning_rate, np.arange(10_000) % 2
    original.fit(x[:, None], x, eval_set=([[0], [1]], [1, 0]))
    assert guessed == pytest.approx(original.learning_rate_, rel=0.01)
    assert convert(original).learning_rate == original.learning_rate_
