"""Random data and settings. Neither threads nor the way features are stored may change a model."""

import numpy as np
import pytest
from scipy import sparse

from gbdt_hist import HistGBClassifier, HistGBRegressor
from tests.core.engine import assert_same_forest
from tests.problems import pseudo_huber

# Around the counts at which the packing, the stripes or the blocks change.
ROWS = [1, 2, 63, 65, 300, 1000, 2049, 5000, 8191, 8192, 16_383, 16_384, 33_000, 50_001, 70_000]
FEATURES = [1, 2, 7, 9, 33, 70, 150, 400]
MAX_CELLS = 700_000
KINDS = ["normal", "rounded", "constant", "levels", "one-hot", "exclusive", "thin"]
# The first of each is the most likely.
SETTINGS = {
    "max_leaf_nodes": [31, 2, 7, 64, 65, 300, 2000, None],
    "max_depth": [None, None, 1, 5],
    "min_samples_leaf": [20, 1, 5, 100],
    "max_bins": [255, 2, 16],
    "max_features": [1.0, 0.3],
    "l1_regularization": [0.0, 0.5],
    "l2_regularization": [0.0, 3.0],
    "cat_smooth": [10.0, 0.0],
    "max_cat_threshold": [32, 1, 1000],
    "target_statistics": [False, True],
    "interaction_cst": [None, None, "pairwise"],
}
SAMPLING = [{}, {"goss_a": 0.2}, {"subsample": 0.5}, {"subsample": 0.3, "subsample_method": "mvs"}]


def pick(rng, options):
    return options[0 if rng.random() < 0.3 else rng.integers(len(options))]


def random_columns(rng, kind, shape):
    values = rng.normal(size=shape)
    if kind == "levels":
        return rng.zipf(1.1, shape) % rng.choice([3, 30, 200, 256, 900], shape[1]) * 1.0
    if kind == "thin":
        return values * (rng.random(shape) < rng.choice([0.01, 0.15]))
    if kind in ("one-hot", "exclusive"):
        is_hot = np.arange(shape[1]) == rng.integers(shape[1], size=(shape[0], 1))
        return is_hot * (1.0 if kind == "one-hot" else values)
    return {"normal": values, "rounded": values.round(), "constant": np.ones(shape)}[kind]


def random_table(rng):
    """Also returns which columns are categorical."""
    n_rows = rng.choice(ROWS)
    n_features = min(rng.choice(FEATURES), MAX_CELLS // n_rows)
    kinds = rng.choice(KINDS[: pick(rng, [7, 4, 1])], min(n_features, rng.integers(1, 5)))
    widths = [len(part) for part in np.array_split(range(n_features), len(kinds))]
    parts = zip(kinds, widths, strict=True)
    X = np.hstack([random_columns(rng, kind, (n_rows, width)) for kind, width in parts])
    X[(rng.random(X.shape) < pick(rng, [0, 0.01, 0.5])) & (X != 0)] = np.nan
    return X, kinds.repeat(widths) == "levels"


def random_task(rng, X):
    """An estimator's class, its loss and its targets."""
    effects = np.sin(2 * np.nan_to_num(X, nan=1.5) + 1) @ rng.normal(size=(X.shape[1], 3))
    y = effects + rng.standard_t(pick(rng, [30, 1]), effects.shape)
    tasks = [
        (HistGBRegressor, {}, y[:, 0]),
        (HistGBRegressor, {}, y),
        (HistGBRegressor, {"loss": "quantile", "quantile": [0.2, 0.5, 0.9]}, y[:, 0]),
        (HistGBRegressor, {"loss": pseudo_huber}, y[:, :2]),
        (HistGBClassifier, {}, y[:, 0] > np.median(y[:, 0])),
        (HistGBClassifier, {}, np.floor(y[:, 0]) % 4),
    ]
    index = rng.integers(len(tasks))
    make, loss, target = tasks[index]
    if index in (0, 4) and rng.random() < 0.5:
        return make, loss | {"monotonic_cst": rng.integers(-1, 2, X.shape[1])}, target
    return make, loss, target


def random_fit(seed):
    """The data, and a function that fits a form of it with some settings changed."""
    rng = np.random.default_rng(seed)
    X, categorical = random_table(rng)
    make, settings, y = random_task(rng, X)
    if "monotonic_cst" in settings:
        settings["monotonic_cst"][categorical] = 0
    settings |= {name: pick(rng, options) for name, options in SETTINGS.items()}
    settings |= pick(rng, SAMPLING) | {"max_iter": 2, "early_stopping": False, "random_state": 0}
    weights = pick(rng, [None, rng.lognormal(size=len(X))])

    def fit(stored, **changes):
        return make(categorical_features=categorical, **settings | changes).fit(stored, y, weights)

    return X, fit


@pytest.mark.parametrize("seed", range(40))
def test_threads_and_storage_change_nothing(seed):
    X, fit = random_fit(seed)
    plain = fit(X, n_jobs=1, efb_conflict_rate=None)
    assert_same_forest(plain, fit(X, n_jobs=2 + seed % 2))
    assert_same_forest(plain, fit(sparse.csr_array(X), n_jobs=7))
