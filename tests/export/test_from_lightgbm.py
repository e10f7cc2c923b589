import pickle
import re

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone

from gbdt_hist import load
from gbdt_hist._model.archive import read_archive, write_archive
from gbdt_hist.export import _lightgbm_forest, from_lightgbm, to_lightgbm
from tests.export import cases
from tests.export.cases import as_lightgbm_answers, assert_same
from tests.export.test_onnx import assert_runs_alike


def train(X, y, categorical_feature="auto", rounds=8, **parameters):
    ranks = parameters.get("objective") in ("lambdarank", "rank_xendcg")
    group = np.bincount(cases.QID) if ranks else None
    data = lightgbm.Dataset(X, y, group=group, categorical_feature=categorical_feature)
    quiet = {"verbose": -1, "num_threads": 1, "min_data_per_group": 5}
    return lightgbm.train(quiet | parameters, data, rounds)


def train_awkward(**parameters):
    X, y = cases.awkward_frame()
    objective = parameters.get("objective")
    n_grades = 2 if objective in ("binary", "cross_entropy", "cross_entropy_lambda") else 3
    return train(X, cases.grades(y, n_grades) + (objective == "gamma"), **parameters)


def assert_serves(booster, X, **keywords):
    model = from_lightgbm(booster.model_to_string(), **keywords)
    assert model.n_bundles_ == X.shape[1]
    assert_same(as_lightgbm_answers(model, X), booster.predict(X))
    return model


OBJECTIVES = "regression l1 huber fair quantile mape poisson gamma tweedie binary cross_entropy"


@pytest.mark.parametrize(
    "parameters",
    [
        *({"objective": name} for name in [*OBJECTIVES.split(), "lambdarank", "rank_xendcg"]),
        {"objective": "multiclass", "num_class": 3},
        {"objective": "multiclass", "num_class": 4},
        {"objective": "multiclassova", "num_class": 3},
        {"objective": lambda raw, data: (raw - data.get_label(), np.ones_like(raw))},
        {"boosting": "dart"},
        {"use_missing": False},
        {"zero_as_missing": True},
        {"reg_sqrt": True},
        {"objective": "cross_entropy_lambda"},
        {"min_gain_to_split": 1e9},
    ],
)
def test_the_estimator_is_lightgbms_model(parameters, tmp_path):
    booster, (X, _) = train_awkward(**parameters), cases.awkward_frame(1, unseen=True)
    model = assert_serves(booster, X)
    cases.assert_same_contributions(model, booster, X[:40])
    gains = booster.feature_importance("gain")
    np.testing.assert_allclose(model.feature_importances_, gains / (gains.sum() or 1), rtol=1e-4)
    assert_array_equal(model.apply(X), booster.predict(X, pred_leaf=True))
    model.save(tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(X), model.predict(X))
    assert_same(lightgbm.Booster(model_str=to_lightgbm(model)).predict(X), booster.predict(X))


def test_a_warm_start_adds_to_lightgbms_trees():
    X, y = cases.awkward_frame()
    booster = train(X, y)
    model = from_lightgbm(booster.model_to_string()).set_params(warm_start=True, max_iter=20)
    stages = list(model.fit(X, y).staged_predict(X))
    assert_same(stages[7], booster.predict(X))
    assert np.std(stages[19] - y) < 0.7 * np.std(stages[7] - y)


FOREST = {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5}


@pytest.mark.parametrize(
    "parameters",
    [
        {"objective": "binary", "sigmoid": 0.7},
        {"objective": "multiclassova", "num_class": 3, "sigmoid": 0.7},
        FOREST,
        FOREST | {"objective": "binary", "sigmoid": 2},
        FOREST | {"objective": "multiclass", "num_class": 3},
    ],
)
def test_factors_on_the_raw_score(parameters):
    assert_serves(train_awkward(**parameters), cases.awkward_frame(1)[0])


@pytest.mark.parametrize(
    "parameters", [{"objective": "l1", "reg_sqrt": True}, {"objective": "cross_entropy_lambda"}]
)
def test_links_that_only_lightgbm_trains(parameters):
    X, y = cases.awkward_frame()
    y = y - y.mean() if "reg_sqrt" in parameters else expit(y - y.mean())
    assert_runs_alike(assert_serves(train(X, y, **parameters), X), X)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"objective": "multiclass", "num_class": 3},
        {"objective": "binary", "sigmoid": 0.7},
        {"boosting": "dart"},
        {"min_gain_to_split": 1e9},
        FOREST,
    ],
)
def test_linear_trees(parameters, tmp_path):
    (X, y), (new, _) = cases.awkward_frame(), cases.awkward_frame(1)
    X, new = (each.assign(edge=1.7e9 + 1e4 * np.arange(len(X))) for each in (X, new))
    y = cases.grades(y + np.linspace(0, 3, len(y)), 2 if "sigmoid" in parameters else 3)
    booster = train(X, y, linear_tree=True, **parameters)
    model = assert_serves(booster, new)
    assert model.linear_leaves == ("min_gain_to_split" not in parameters)
    assert_same(as_lightgbm_answers(model, new[:1]), booster.predict(new[:1]))
    raw = getattr(model, "decision_function", model.predict)(new[:50])
    assert_same(model.shap_values(new[:50]).sum(axis=1) + model.expected_value_, raw)
    model.save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict(new), model.predict(new))
    assert_same(lightgbm.Booster(model_str=to_lightgbm(model)).predict(new), booster.predict(new))
    assert_runs_alike(model, new)


def test_more_thresholds_than_a_byte_holds():
    X = np.random.default_rng(0).normal(size=(3000, 1))
    booster = train(X, np.sin(40 * X[:, 0]), max_bin=2000, num_leaves=300, min_data_in_leaf=2)
    assert len(set(assert_serves(booster, X)._model.forest.splits["threshold"])) > 255


def test_values_at_zero_and_nan_unseen_in_training():
    X = np.random.default_rng(0).integers(-2, 3, (500, 2)).astype(float)
    zero = float(np.float32(1e-35))
    near = np.array([0, 1e-300, zero, np.nextafter(zero, 1), 1, np.nan, np.inf])
    grid = np.stack(np.meshgrid(*[np.r_[near, -near]] * 2), axis=-1).reshape(-1, 2)
    assert_serves(train(X, X @ [1, 2]), grid)
    apart = assert_serves(train(X, X @ [1, 2] + 9 * (X[:, 0] == 0), zero_as_missing=True), grid)
    assert apart.nodes()["zero_is_missing"].any()
    assert_array_equal(apart.predict(sparse.csr_array(grid)), apart.predict(grid))
    assert_runs_alike(apart, grid)
    assert_serves(
        train(abs(X), abs(X) @ [1, 2], zero_as_missing=True, rounds=1, num_leaves=2), grid
    )


def test_integer_categories_in_an_array():
    (X, y), (new, _) = cases.awkward_frame(), cases.awkward_frame(1, unseen=True)
    X, new = (frame[["x", "shop"]].to_numpy(float) for frame in (X, new))
    model = assert_serves(train(X, y, [1]), new)
    assert not hasattr(model, "feature_names_in_")
    assert_array_equal(clone(model).fit(X, y).is_categorical_, [False, True])


def test_ordered_and_constant_category_columns():
    X, y = cases.awkward_frame()
    new = cases.awkward_frame(1, unseen=True)[0].drop(columns="flag")
    X = X.drop(columns="flag")
    X["shop"] = X["shop"].cat.reorder_categories([700, 0, 32, 4, 3, 31], ordered=True)
    X["one"], new["one"] = (pd.Categorical([level] * len(X)) for level in "ab")
    assert_serves(train(X, y), new)


def test_an_ordered_column_of_text_beside_small_integers():
    X = pd.DataFrame(np.random.default_rng(0).integers([2, 3], size=(300, 2)), columns=["i", "c"])
    y = X["i"] + X["c"]
    X["c"] = pd.Categorical.from_codes(X["c"], ["low", "mid", "high"], ordered=True)
    assert_serves(train(X, y), X)


def test_continued_training_keeps_the_categories_of_earlier_data():
    X = np.random.default_rng(0).integers(8, size=(600, 1))
    y, few = X[:, 0] % 3, X[:, 0] < 3
    data = lightgbm.Dataset(X[few], y[few], categorical_feature=[0])
    assert_serves(lightgbm.train({"verbose": -1}, data, 2, init_model=train(X, y, [0])), X)


def test_category_columns_in_doubt_must_be_named():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"plain": rng.integers(3, size=500), "c": rng.choice([2, 7, 1], 500)})
    y = X["plain"] % 2 + X["c"]
    X["c"] = X["c"].astype("category")
    booster = train(X, y, ["plain"])
    for rows in (X, X[:1]):
        with pytest.raises(ValueError, match="category_columns="):
            from_lightgbm(booster.model_to_string()).predict(rows)
    assert_serves(booster, X, category_columns=X.select_dtypes("category").columns)
    assert_serves(booster, X, category_columns=[1])


@pytest.mark.parametrize("levels", [[10, 20, 30, 40, 50], list("edcba")])
@pytest.mark.parametrize("used", [(0, 5), (0, 4), (1, 5), (1, 3), (2, 3)])
@pytest.mark.parametrize("order", [["size", "shop"], ["shop", "size"]])
def test_an_ordered_column_beside_a_declared_one_is_never_guessed_wrong(levels, used, order):
    rng = np.random.default_rng(0)
    size, shop = rng.integers(*used, 500), rng.integers(3, size=500)
    X = pd.DataFrame({"size": pd.Categorical.from_codes(size, levels, True), "shop": shop})[order]
    booster = train(X, size + shop % 2, ["shop"])
    with pytest.raises(ValueError, match="category_columns="):
        from_lightgbm(booster.model_to_string()).predict(X)
    if used[1] > 3:
        with pytest.raises(ValueError, match="category_columns="):
            from_lightgbm(booster.model_to_string())
    assert_serves(booster, X, category_columns=["size"])


def test_a_category_column_beside_a_flag_needs_no_name():
    X = pd.DataFrame(np.random.default_rng(0).integers(2, size=(300, 2)), columns=["flag", "c"])
    y = X["flag"] + 2 * X["c"]
    text, own, other = (
        X.assign(c=pd.Categorical.from_codes(X["c"], levels))
        for levels in (["f", "m"], [0, 1], [5, 7])
    )
    assert_serves(train(text, y), text)
    assert_serves(train(own, y), own)
    assert_serves(train(other, y), other)


def test_fractions_in_a_plain_categorical_column_are_cut():
    steps = np.arange(600) % 6
    booster = train(steps[:, None] + 0.5, steps % 3, [0])
    X = np.r_[np.arange(-2, 8, 0.25), np.nan, np.inf, 1e30][:, None]
    model = pickle.loads(pickle.dumps(assert_serves(booster, X)))
    assert_same([model.predict([row])[0] for row in X.tolist()], booster.predict(X))
    assert_same(model.predict(X.astype(np.float32)), booster.predict(X))
    assert_runs_alike(model, X)


def test_names_may_keep_their_spaces():
    X, y = cases.awkward_frame()
    X = X.rename(columns={"x": "my x", "edge": "an_edge case"})
    model = pickle.loads(pickle.dumps(assert_serves(train(X, y), X)))
    assert_same(model.predict(X[:3].to_dict("records")), model.predict(X[:3]))
    with pytest.raises(ValueError, match="same order"):
        model.predict(X.iloc[:, ::-1])
    with pytest.raises(ValueError, match="duplicates"):
        model.predict(X[:3].assign(my_x=0).to_dict("records"))


def test_names_and_classes_can_be_given_back():
    X, y = cases.awkward_frame()
    X, y = X.rename(columns={"x": "my x"}), np.where(y > 3, "high", "low")
    theirs = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1).fit(X, y)
    text = theirs.booster_.model_to_string().replace("\n", "\r\n")
    model = from_lightgbm(text, feature_names=X.columns, classes=theirs.classes_)
    assert_array_equal(model.predict(X), theirs.predict(X))
    for name, value in [
        ("feature_names", X.columns[::-1]),
        ("feature_names", ["x"]),
        ("feature_names", "x" * X.shape[1]),
        ("category_columns", 3),
        ("classes", ["low", None]),
        ("classes", ["low", "high"]),
        ("category_columns", ["nowhere"]),
        ("category_columns", ["town"]),
    ]:
        with pytest.raises(ValueError, match=name):
            from_lightgbm(text, **{name: value})


@pytest.fixture(scope="module")
def text():
    return train_awkward(rounds=2, num_leaves=8).model_to_string()


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"num_leaves=\d+", "num_leaves=2000000000", "values of split_feature"),
        (r"max_feature_idx=\d+", "max_feature_idx=2000000000", "values of feature_names"),
        (r"iteration=1", "iteration=0", "out of range"),
        (r"left_child=\S+", "left_child=0", "do not form a tree"),
        (r"split_feature=\d+", "split_feature=6", "out of range"),
        (r"leaf_value=\S+", "leaf_value=nan", "NaN"),
        (r"(?s)(Tree=1.*?leaf_value=)\S+", r"\1nan", "tree 1 has NaN"),
        (r"(?s)(Tree=1.*?leaf_count=)\S+", r"\1x", "tree 1 has an unreadable leaf_count"),
        (r"split_feature=\d+", "split_feature=0.5", "tree 0 has an unreadable"),
        # One tree's spare value must not make up for another's missing one.
        (r"(?s)(leaf_value=\S+)(.*?leaf_value=)\S+", "\\1\t1\\2\t", "unreadable leaf_value"),
        (r"leaf_value=\S+", "leaf_value=1e999", "infinite"),
        (r"cat_threshold=\d+", "cat_threshold=4294967296", "out of range"),
        (r"cat_boundaries=0", "cat_boundaries=9", "out of order"),
        (r", 1000000000000\]", ", NaN]", "missing levels"),
        (r", 1000000000000\]", ", {}]", "all text or all numbers"),
        (r"(?s)Tree=1.*(?=end of trees)", "", "tree_sizes"),
        (r"pandas_categorical:", "pandas_categorical:" + "[" * 100_000, "not JSON"),
        (r"Tromsø 1\b|Troms\\u00f8 1\b", "Tromsø 0", "repeated"),
        (r"(?s).*", "model.txt", "not its name"),
    ],
    ids=lambda value: value[:20],
)
def test_damage_is_named(text, pattern, replacement, message):
    with pytest.raises(ValueError, match=message):
        from_lightgbm(re.sub(pattern, replacement, text, count=1))


def test_a_text_cut_short_is_refused(text):
    last_line = text.index("pandas_categorical")
    for length in [*range(0, last_line - 30, 7), *range(last_line + 1, len(text) - 1, 7)]:
        with pytest.raises(ValueError, match="not a valid LightGBM"):
            from_lightgbm(text[:length])


def test_the_size_of_the_sets_is_limited(text, monkeypatch):
    monkeypatch.setattr(_lightgbm_forest, "_MAX_LEVELS_IN_SETS", 3)
    with pytest.raises(ValueError, match="over 3 levels"):
        from_lightgbm(text)


def test_random_damage_gives_an_error_or_a_sound_model(text):
    rng, X = np.random.default_rng(0), cases.awkward_frame()[0][:20]
    numbers = list(re.finditer(r"-?\d[\d.e+-]*", text[: text.index("end of trees")]))
    junk = ["", "0", "1", "-1", "3", "-9", "0.5", "nan", "inf", "9" * 30, "2147483647", "\n", "x"]
    n_sound = 0
    for _ in range(500):
        start, stop = numbers[rng.integers(len(numbers))].span()
        try:
            model = from_lightgbm(text[:start] + rng.choice(junk) + text[stop:])
            predictions = model.predict(X)
        except ValueError:
            continue
        model = pickle.loads(pickle.dumps(model))
        totals = model.shap_values(X).sum(axis=1) + model.expected_value_
        np.testing.assert_allclose(
            totals, predictions, atol=1e-9 * (1 + abs(model.expected_value_))
        )
        n_sound += 1
    assert 0 < n_sound < 500


def old_text(objective="regression", header="", lines="num_cat=0\n", values="0.25 0.75"):
    """A stump in the layout of LightGBM 2.0, which has no version, end of trees or parameters."""
    return (
        "tree\nnum_class=1\nnum_tree_per_iteration=1\nlabel_index=0\nmax_feature_idx=0\n"
        f"objective={objective}\n{header}feature_names=Column_0\nfeature_infos=[0:3]\n\n"
        f"Tree=0\nnum_leaves=2\n{lines}split_feature=0\nsplit_gain=1\nthreshold=1.5\n"
        f"decision_type=2\nleft_child=-1\nright_child=-2\nleaf_value={values}\nleaf_count=5 5\n"
        "internal_value=0\ninternal_count=10\nshrinkage=1\n\n\n\nfeature importances:\nColumn_0=1\n"
    )


@pytest.mark.parametrize(
    ("old", "expected"),
    [
        (old_text(), [0.25, 0.75]),
        (old_text() + "\npandas_categorical:null\n", [0.25, 0.75]),
        (old_text(header="average_output\n"), [0.25, 0.75]),
        (old_text("xentropy"), expit([0.25, 0.75])),
        (old_text("binary", "average_output\n", values="-1 1"), expit([-1, 1])),
        (old_text("poisson"), np.exp([0.25, 0.75])),
        (old_text("poisson", lines="num_cat=0\nleaf_parent=0 0\n"), [0.25, 0.75]),
    ],
    ids=["command line", "python", "forest", "xentropy", "raw forest", "log link", "no link"],
)
def test_older_files_are_read(old, expected):
    assert_same(as_lightgbm_answers(from_lightgbm(old), [[1], [2]]), expected)


@pytest.mark.parametrize(
    ("old", "cause"),
    [
        (old_text(lines="leaf_parent=0 0\n"), "2.0.4 or earlier"),
        (old_text("binary", "average_output\n"), "2.2.2 or earlier"),
        (old_text().encode("utf-8-sig").decode("cp1252"), "byte-order mark"),
        ('{\n"name": "tree"}', "dump_model"),
    ],
    ids=lambda value: value[:16],
)
def test_a_refusal_names_its_true_cause(old, cause):
    with pytest.raises(ValueError, match=cause):
        from_lightgbm(old)


def test_a_byte_order_mark_is_passed_over(text):
    X = cases.awkward_frame()[0]
    assert_array_equal(from_lightgbm("\ufeff" + text).predict(X), from_lightgbm(text).predict(X))


def coded_problem(levels, ordered=False, names=("x", "zone")):
    rng = np.random.default_rng(0)
    x, codes = rng.random(600), rng.integers(-1, len(levels), 600)
    X = pd.DataFrame({names[0]: x, names[1]: pd.Categorical.from_codes(codes, levels, ordered)})
    return X, train(X, x + codes * 3 % 5)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("names", [("x", "zone"), (0, 1)])
@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("levels", [[30, 1, 5, 2], [2, 0, 3, 1], [0.5, 1, 2, 9], list("2b10")])
def test_an_array_holds_codes_and_a_frame_values(levels, ordered, names, tmp_path):
    X, booster = coded_problem(levels, ordered, names)
    codes = np.column_stack([np.full(7, 0.5), [0, 1, 2, 3, -1, np.nan, 77]])
    expected = booster.predict(codes)
    model = assert_serves(booster, X)
    model.save(tmp_path / "model")
    for each in model, load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_same(each.predict(X), booster.predict(X))
        for rows in codes, codes.tolist(), sparse.csr_array(codes):
            assert_same(each.predict(rows), expected)
        assert_same([each.predict([row])[0] for row in codes.tolist()], expected)
    again = lightgbm.Booster(model_str=to_lightgbm(model))
    assert_same(again.predict(codes[:4]), expected[:4])


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_values_in_place_of_codes_are_refused():
    X, booster = coded_problem([30, 1, 5, 2])
    with pytest.raises(ValueError, match=r"'zone'.*codes"):
        from_lightgbm(booster.model_to_string()).predict(X.to_numpy(float))
    X = cases.awkward_frame()[0]
    with pytest.raises(ValueError, match=r"'shop'.*codes"):
        from_lightgbm(train_awkward().model_to_string()).predict(X[X["shop"] == 3].to_numpy())


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_model_saved_without_its_codes_reads_values_as_before(tmp_path):
    (X, booster), path = coded_problem([30, 1, 5, 2]), tmp_path / "model"
    from_lightgbm(booster.model_to_string()).save(path)
    write_archive(path, {k: v for k, v in read_archive(path).items() if "pandas" not in k})
    assert_same(load(path).predict(X.to_numpy(float)), booster.predict(X))
