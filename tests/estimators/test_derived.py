"""Dates give calendar parts and free text gives words, while users see their own columns."""

import copy
import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.inspection import partial_dependence

import gbdt_hist
from gbdt_hist import HistGBClassifier, HistGBRanker, HistGBRegressor
from gbdt_hist._input.derived import Part
from gbdt_hist._input.reading import read_for_fit
from gbdt_hist._model.state import model_from_state, model_to_state
from gbdt_hist._plots.words import question
from gbdt_hist.export import to_lightgbm, to_onnx
from tests.cluster.threads import assert_same_model, fit_on_threads
from tests.containers import table_values
from tests.reference import shapley
from tests.releases import needs

N, N_FIT = 1000, 800
WORDS = ["great", "awful", "très", "好", *(f"word{k}" for k in range(30))]


def reviews(zone="Europe/Oslo", seed=0):
    """A frame in order of time, and what its hour, weekday, text and number each add."""
    rng = np.random.default_rng(seed)
    hours = np.sort(rng.integers(20_000, size=N))
    day = (pd.Timestamp("2021", tz="UTC") + pd.to_timedelta(hours, "h")).tz_convert(zone)
    chosen = rng.choice(WORDS, (N, 6))
    X = pd.DataFrame({"day": day, "review": list(map(" ".join, chosen)), "x": rng.normal(size=N)})
    X.loc[::50, "review"] = X.loc[7::90, "day"] = None
    effects = {
        "hour": 2.0 * (X.day.dt.hour >= 12),
        "weekday": 2.0 * (X.day.dt.day_of_week >= 5),
        "review": 3.0 * X.review.str.contains("great", na=False),
        "x": X.x,
    }
    return X, pd.DataFrame(effects)


X, EFFECTS = reviews()
Y = EFFECTS.sum(axis=1).to_numpy()
NOISE = np.random.default_rng(1).normal(size=N)


def small(kind=HistGBRegressor, **parameters):
    defaults = {"max_iter": 20, "learning_rate": 0.3, "max_leaf_nodes": 8, "random_state": 0}
    return kind(**defaults | parameters)


def error(model, X, y):
    return np.std(model.predict(X[N_FIT:]) - y[N_FIT:])


def words_of(model):
    return {feature.word for feature in model._model.schema.derived.features}


@pytest.fixture(scope="module")
def model():
    return small().fit(X[:N_FIT], Y[:N_FIT])


def test_later_dates_and_new_texts_are_learnt(model):
    assert error(model, X, Y) < 0.3
    assert error(small(derived_features=False).fit(X[:N_FIT], Y[:N_FIT]), X, Y) > 1.5
    assert (model.n_features_in_, list(model.feature_names_in_)) == (3, list(X))
    assert model.feature_importances_.sum() == pytest.approx(1)
    variances = np.add.reduceat(EFFECTS[:N_FIT].var().to_numpy(), [0, 2, 3])
    assert model.feature_importances_ == pytest.approx(variances / variances.sum(), abs=0.08)


def as_text(X):
    return X.assign(day=X.day.map(pd.Timestamp.isoformat, na_action="ignore"))


CONTAINERS = {
    "polars": pl.from_pandas,
    "arrow": lambda X: pa.Table.from_pandas(X, preserve_index=False),
    "arrow-backed": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda X: X.to_numpy(),
    "mappings": lambda X: X.to_dict("records"),
    "seconds": lambda X: X.assign(day=X.day.dt.as_unit("s")),
    "text": as_text,
    "capitals": lambda X: X.assign(review=X.review.str.upper().str.normalize("NFD")),
    "sparse": lambda X: X.assign(x=pd.arrays.SparseArray(X.x, fill_value=0.0)),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_any_container_and_batch_gives_the_same(model, name):
    contain, expected = CONTAINERS[name], model.predict(X)
    other = small().fit(contain(X[:N_FIT]), Y[:N_FIT])
    for rows in slice(None), slice(0, 9), slice(0, 1), slice(7, 8), slice(990, 991):
        np.testing.assert_array_equal(other.predict(contain(X[rows])), expected[rows])


@pytest.mark.parametrize(
    "contain",
    [
        lambda days: pd.DataFrame({"day": days.to_period("D")}),
        lambda days: pl.DataFrame({"day": days.date.tolist()}),
        lambda days: pa.table({"day": pa.array(days.date, pa.date64())}),
        lambda days: pd.DataFrame({"day": days.strftime("%Y-%m-%d")}),
        lambda days: days.to_numpy().astype("M8[D]")[:, None],
    ],
)
def test_every_type_of_day(contain):
    days = pd.date_range("2020", periods=N)
    y = np.asarray(days.day_of_week == 2, float)
    assert error(small().fit(contain(days[:N_FIT]), y[:N_FIT]), contain(days), y) < 0.01


def test_the_zone_of_fit_decides(model):
    elsewhere = X.assign(day=X.day.dt.tz_convert("Asia/Tokyo"))
    np.testing.assert_array_equal(model.predict(elsewhere), model.predict(X))


def test_columns_without_an_effect_change_nothing():
    y = X.x + NOISE
    on, off = (small(derived_features=choice).fit(X, y) for choice in (True, False))
    np.testing.assert_array_equal(on.predict(X), off.predict(X))
    assert to_lightgbm(on) == to_lightgbm(off)
    assert to_onnx(on) == to_onnx(off)


@pytest.mark.parametrize("name", ["weekday", "review"])
def test_effects_behind_another_column_are_found(name):
    effect = EFFECTS[name] - EFFECTS[name].mean()
    for y in 100 * np.sign(X.x) + effect, np.sign(X.x) * effect:
        assert error(small(max_iter=50).fit(X[:N_FIT], y[:N_FIT]), X, y) < 0.7


def test_a_short_span_gives_no_part_of_the_year():
    days = pd.DataFrame({"day": pd.date_range("2020", periods=300)})
    fitted = small().fit(days, np.arange(300) + 50 * (days.day.dt.day_of_week == 0))
    parts = fitted._model.schema.derived.parts[0].keys()
    assert Part.WEEKDAY in parts
    assert parts.isdisjoint([Part.MONTH, Part.DAY_OF_YEAR])


def test_rare_and_unused_words_are_not_stored(model):
    private, y = X.copy(), Y.copy()
    private.loc[1:9, "review"], y[1:10] = "great for zebediah", 100
    fitted = small(min_samples_leaf=1).fit(pd.concat([private, private[20:200]]), [*y, *y[20:200]])
    assert b"zebediah" not in pickle.dumps(fitted)
    assert "great" in words_of(model)
    assert len(words_of(model)) < len(WORDS) / 2


@pytest.mark.filterwarnings("error")
def test_only_common_texts_are_levels():
    # The order of words is all that tells the first two apart.
    texts = np.array(["dog bites man", "man bites dog", "zebediah was here"], object)
    review = np.where(np.arange(N) % 4 > 0, texts[np.arange(N) % 3 % 2], X.review)
    review[1:4] = texts[2]
    frame, y = X.assign(review=review), 5.0 * (review == texts[1]) + 9 * (review == texts[2])
    fitted = small(warm_start=True).fit(frame, y)
    for _ in "first", "warm":
        assert b"zebediah" not in pickle.dumps(fitted)
        assert fitted.predict(X[-2:].assign(review=texts[:2])) == pytest.approx([0, 5], abs=0.5)
        assert np.abs(fitted.predict(reviews(seed=1)[0])).mean() < 0.3
        fitted.set_params(max_iter=fitted.max_iter + 5).fit(frame, y)


def test_titles_of_a_few_rows_stay_levels():
    titles = np.arange(N) % 200
    frame = pd.DataFrame({"title": [f"The Long Tale of T{k}" for k in titles], "x": X.x})
    y = NOISE[titles] + 0.1 * NOISE
    assert error(small().fit(frame[:N_FIT], y[:N_FIT]), frame, y) < 0.5


@pytest.mark.parametrize(("spell", "n_rows"), [(str.capitalize, 3), (str.title, 1)])
def test_texts_that_all_come_again_keep_no_rare_word(spell, n_rows):
    texts = [*["zebediah was here"] * n_rows, *X.review.dropna()[:300].repeat(3)]
    y = np.append([9] * n_rows, NOISE[:300].repeat(3))
    fitted = small().fit(pd.DataFrame({"note": list(map(spell, texts))}), y)
    assert b"zebediah" not in pickle.dumps(fitted).lower()


def test_a_trend_is_not_taken_for_a_season():
    days = pd.DataFrame({"day": pd.date_range("2020", periods=N)})
    y = np.arange(N) / 100 + NOISE
    days.loc[::100, "day"] = None
    assert_same_model(small().fit(days, y), small(derived_features=False).fit(days, y))
    in_spring = days.day.dt.month.between(3, 5)
    parts = {
        each.part for each in small().fit(days, y + 3 * in_spring)._model.schema.derived.features
    }
    assert parts & {Part.MONTH, Part.DAY_OF_YEAR}


def test_rows_of_no_weight_give_no_word():
    other = X.assign(review="unweighted " + X.review, day=X.day - pd.Timedelta(days=900))
    weights = np.repeat([1, 0], N)
    assert_same_model(small().fit(pd.concat([X, other]), [*Y, *-Y], weights), small().fit(X, Y))


def test_declared_categories_give_nothing():
    assert not small(categorical_features=["day", "review"]).fit(X, Y)._model.schema.derived
    assert (
        not small()
        .fit(X.astype({"day": "category", "review": "category"}), Y)
        ._model.schema.derived
    )


def test_shap_values_take_a_column_for_one_player(monkeypatch):
    fitted = small(max_iter=3).fit(X, Y)
    schema, forest, rows = fitted._model.schema, fitted._model.forest, X[:4]
    plain_worth = shapley.tree_worth

    for row, values, pairs in zip(
        table_values(read_for_fit(schema, rows, "")),
        fitted.shap_values(rows),
        fitted.shap_interaction_values(rows),
        strict=True,
    ):

        def worth(tree, _, known, node=None, row=row):
            if node is None:
                known = {j for j, column in enumerate(schema.owners) if column in known}
            return plain_worth(tree, row, known, node or 0)

        monkeypatch.setattr(shapley, "tree_worth", worth)
        _, expected, expected_pairs = shapley.brute_force(forest, row[:3])
        np.testing.assert_allclose(values, expected[:, 0], atol=1e-12)
        np.testing.assert_allclose(pairs, expected_pairs[..., 0], atol=1e-12)
    totals = fitted.shap_values(X).sum(axis=1) + fitted.expected_value_
    np.testing.assert_allclose(totals, fitted.predict(X))


def test_a_monotone_date_stays_monotone():
    fitted = small(monotonic_cst={"day": 1}).fit(X, Y + np.arange(N) / N)
    assert "great" in words_of(fitted)
    assert (np.diff(fitted.predict(X.assign(review="great", x=0.0).dropna())) >= 0).all()


def test_interaction_constraints_hold_for_the_column():
    y = EFFECTS.hour * EFFECTS.weekday + EFFECTS.review * (X.x + 1)
    pairs = small(interaction_cst="no_interactions").fit(X, y).shap_interaction_values(X)
    assert not pairs[:, [0, 0, 1], [1, 2, 2]].any()
    # Two parts of one date may meet.
    y = (EFFECTS.hour * EFFECTS.weekday).to_numpy()
    assert error(small(interaction_cst="no_interactions").fit(X, y), X, y) < 0.05


@needs("scikit-learn", "1.7")
def test_partial_dependence_on_text(model):
    texts = {"review": np.array(["so so", "so great"], object)}
    found = partial_dependence(model, X[:50], ["review"], custom_values=texts)
    assert np.diff(found["average"][0]) == pytest.approx(3, abs=0.1)


def test_a_warm_start_equals_one_longer_fit(model):
    warm = small(max_iter=1, warm_start=True).fit(X[:N_FIT], Y[:N_FIT])
    assert_same_model(warm.set_params(max_iter=20).fit(X[:N_FIT], Y[:N_FIT]), model)


@pytest.mark.parametrize("n_rows", [25, N])
def test_a_warm_start_keeps_old_words_and_learns_new_ones(model, n_rows):
    new = reviews("Asia/Tokyo", 1)[0][:n_rows]
    new["review"] = new.review.str.replace("great", "superb")
    y = model.predict(new) + 5 * new.review.str.contains("superb", na=False)
    warm = copy.copy(model).set_params(warm_start=True, max_iter=40, min_samples_leaf=2).fit(new, y)
    np.testing.assert_array_equal(list(warm.staged_predict(X))[19], model.predict(X))
    assert ("superb" in words_of(warm)) == (n_rows == N)


@pytest.mark.parametrize("change", [{"derived_features": False}, {"monotonic_cst": {"day": 1}}])
def test_a_warm_start_refuses_what_its_trees_break(model, change):
    with pytest.raises(ValueError, match=f"warm_start cannot honour {next(iter(change))}"):
        copy.copy(model).set_params(warm_start=True, max_iter=30, **change).fit(X, Y)


def test_validation_rows_are_scored_as_they_are_predicted():
    fitted = small(scoring="neg_mean_squared_error", early_stopping=False)
    later = X[N_FIT:], Y[N_FIT:]
    fitted.fit(
        X[:N_FIT], Y[:N_FIT], X_val=later[0], y_val=later[1], eval_sets={"few": (X[:5], Y[:5])}
    )
    expected = np.mean((fitted.predict(X[N_FIT:]) - Y[N_FIT:]) ** 2)
    assert fitted.validation_score_[-1] == pytest.approx(-expected)
    expected = np.mean((fitted.predict(X[:5]) - Y[:5]) ** 2)
    assert fitted.history_["few"]["neg_mean_squared_error"][-1] == pytest.approx(-expected)


def test_a_truncated_model(model):
    np.testing.assert_array_equal(model.truncated(1).predict(X), next(model.staged_predict(X)))


def test_files_and_pickles(model):
    model.save(file := io.BytesIO())
    file.seek(0)
    for other in gbdt_hist.load(file), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(other.predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("derived_columns", lambda values: values + 1),
        ("derived_columns", lambda values: values[1:]),
        ("derived_parts", lambda values: values + 100),
        ("derived_parts", np.zeros_like),
        ("derived_zones_utf8", lambda values: values[::-1]),
        ("split_feature", lambda values: values + 1),
    ],
)
def test_a_changed_state_is_refused(model, key, change):
    state = model_to_state(model._model)
    with pytest.raises(ValueError, match=r"schema|zip|Part|time zone|not valid"):
        model_from_state(state | {key: change(state[key])})


@pytest.mark.parametrize("export", [to_lightgbm, to_onnx])
def test_exports_name_the_setting(model, export):
    with pytest.raises(ValueError, match=r"weekday of day.*derived_features=False"):
        export(model)


def test_trees_are_described_in_the_users_terms(model):
    schema, forest = model._model.schema, model._model.forest
    tree = forest.tree(0)
    asked = {question(tree, k, schema, forest.splits) for k in range(len(tree.splits))}
    assert ('review\nhas "great"', False) in asked
    assert ("weekday of day\n≤ Friday or missing", True) in asked
    assert ("hour of day\n≤ 11 or missing", True) in asked


def test_nodes_and_importances_report_the_users_columns(model):
    splits = pd.DataFrame(model.nodes()).query("feature >= 0")
    assert (splits.feature_name == X.columns[splits.feature]).all()
    assert {"weekday of day", 'count of "great" in review', ""} <= set(splits.derived)
    assert model.importances("splits").tolist() == np.bincount(splits.feature).tolist()


def test_linear_leaves():
    fitted = small(linear_leaves=True).fit(X, Y)
    totals = fitted.shap_values(X).sum(axis=1) + fitted.expected_value_
    np.testing.assert_allclose(totals, pickle.loads(pickle.dumps(fitted)).predict(X))
    assert np.std(totals - Y) < 0.3


@pytest.mark.parametrize(
    ("kind", "y", "arguments"),
    [
        (HistGBRegressor, Y, {"sample_weight": np.arange(N) % 3}),
        (HistGBRegressor, 100 * np.sign(X.x) + EFFECTS.review, {}),
        (HistGBClassifier, np.digitize(Y, [1, 3]), {}),
        (HistGBRanker, np.digitize(Y, [1, 3]), {"qid": np.arange(N) // 10}),
    ],
)
def test_a_cluster_gives_the_model_of_one_machine(kind, y, arguments):
    estimator, frame = small(kind, max_iter=6, max_features=0.7), as_text(X)
    frame.loc[340:360, "review"] = None  # All rows of one worker.
    together = fit_on_threads(estimator, frame, y, **arguments)
    assert_same_model(together, estimator.fit(frame, y, **arguments))
    assert "great" in words_of(together)


def test_a_truncated_model_computes_only_what_its_own_rounds_read():
    long, short = (small(max_iter=n, max_leaf_nodes=2).fit(X, Y) for n in (20, 1))
    assert long._model.schema.derived != short._model.schema.derived
    assert long.truncated(1)._model.schema.derived == short._model.schema.derived
    np.testing.assert_array_equal(long.truncated(1).predict(X), short.predict(X))
