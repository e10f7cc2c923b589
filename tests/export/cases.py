"""Awkward data, and a model of every kind, for all formats."""

import numpy as np
import pandas as pd

from gbdt_hist import HistGBClassifier, HistGBRanker, HistGBRegressor

N_ROWS = 1200
QID = np.arange(N_ROWS) // 20
SHARED = {"multi_strategy": "shared_tree"}


def awkward_frame(seed=0, unseen=False):
    """Features of every kind, each of which moves the target."""
    rng = np.random.default_rng(seed)
    towns = [f"Tromsø {k}" for k in range(70 + 9 * unseen)]
    columns = {
        "x": rng.normal(size=N_ROWS),
        "edge": rng.choice([-np.inf, -1, 1, np.inf] + [0, 1e308, -1e308] * unseen, N_ROWS),
        "town": rng.choice(towns, N_ROWS),
        "flag": np.ones(N_ROWS),
        "shop": rng.choice([0, 3, 4, 31, 32, 700] + [1, 5000, -2] * unseen, N_ROWS),
        "code": rng.choice([-7, 0, 2, 10**12] + [1] * unseen, N_ROWS),
    }
    X = pd.DataFrame(columns).astype(dict.fromkeys(["town", "shop", "code"], "category"))
    X = X.mask(rng.random(X.shape) < 0.15)
    y = X["x"].fillna(1) + X["flag"].isna() + (X["edge"] == np.inf) - (X["edge"] == -np.inf)
    for name in ("town", "shop", "code"):
        y += X[name].cat.codes * 7 % 3
    return X, y.to_numpy()


def known_levels(X):
    """LightGBM cannot tell an unseen level from a missing one, so those become missing here."""
    known = awkward_frame()[0]
    names = X.select_dtypes("category")
    return X.assign(**{c: X[c].cat.set_categories(known[c].cat.categories) for c in names})


def grades(y, n):
    return pd.qcut(y, n, labels=False)


def two_targets(y):
    return np.column_stack([y, y[::-1]])


TASKS = {
    "regression": (HistGBRegressor, {}, lambda y: y + 1e3),
    "quantile": (HistGBRegressor, {"loss": "quantile", "quantile": 0.8}, lambda y: y),
    "poisson": (HistGBRegressor, {"loss": "poisson"}, np.abs),
    "tweedie": (HistGBRegressor, {"loss": "tweedie", "tweedie_power": 1.2}, np.abs),
    "single leaves": (HistGBRegressor, {"min_samples_leaf": N_ROWS}, lambda y: y),
    "targets": (HistGBRegressor, {}, two_targets),
    "some single leaves": (HistGBRegressor, {}, lambda y: two_targets(y) * [0, 1] + 3),
    "binary": (HistGBClassifier, {}, lambda y: np.array(["no", "sí"])[grades(y, 2)]),
    "multiclass": (HistGBClassifier, {}, lambda y: grades(y, 3) * 5),
    "labels": (HistGBClassifier, {}, lambda y: two_targets(grades(y, 2))),
    "shared classes": (HistGBClassifier, SHARED, lambda y: grades(y, 3) * 5),
    "shared labels": (HistGBClassifier, SHARED, lambda y: two_targets(grades(y, 2))),
    "shared targets": (HistGBRegressor, SHARED, two_targets),
    "ranking": (HistGBRanker, {}, lambda y: grades(y, 4)),
}


def fit(task, **changes):
    kind, parameters, target = TASKS[task]
    X, y = awkward_frame()
    model = kind(**{"max_iter": 12, "min_samples_leaf": 5, **parameters, **changes})
    return model.fit(X, target(y), **({"qid": QID} if kind is HistGBRanker else {}))


def predictions(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def assert_same(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-10, atol=1e-10)


def as_lightgbm_answers(model, X):
    """LightGBM gives one probability for two classes."""
    values = predictions(model, X)
    is_binary = hasattr(model, "classes_") and model.decision_function(X[:1]).ndim == 1
    return values[:, 1] if is_binary else values


def assert_same_contributions(model, booster, X):
    theirs = booster.predict(X, pred_contrib=True).reshape(len(X), -1, X.shape[1] + 1)
    ours = model.shap_values(X).reshape(len(X), X.shape[1], -1)
    assert_same(ours, theirs[:, :, :-1].swapaxes(1, 2))
    assert_same(np.ravel(model.expected_value_), theirs[0, :, -1])
