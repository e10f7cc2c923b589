"""A user's mistake gets a message that names their argument or column, and says what to do."""

import inspect
import io
import pickle
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from scipy.special import expit, softmax

from gbdt_hist import (
    AutoHistGBClassifier,
    AutoHistGBRegressor,
    HistGBClassifier,
    HistGBRanker,
    HistGBRegressor,
    load,
)

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["age", "income"])
Y = 2 * X["age"] + X["income"]
GRADES = np.digitize(Y, [-1, 1])
QID = np.arange(60) // 6


def fit(kind=HistGBRegressor, X=X, y=Y, arguments=None, **parameters):
    return kind(max_iter=2, n_jobs=1, **parameters).fit(X, y, **arguments or {})


@pytest.mark.parametrize(
    ("kind", "theirs", "advice"),
    [
        (HistGBRegressor, "eval_set", "pass X_val and y_val"),
        (HistGBClassifier, "base_margin", "pass offset"),
        (HistGBClassifier, "early_stopping_rounds", "give the constructor 'n_iter_no_change'"),
        (HistGBClassifier, "cat_features", "give the constructor 'categorical_features'"),
        (HistGBRegressor, "verbose", "give the constructor 'verbose'"),
        (HistGBRegressor, "init_model", "fit the same estimator again, with warm_start=True"),
        (HistGBRanker, "group", "pass each row's query"),
        (AutoHistGBRegressor, "eval_set", "pass all rows in X, and say which to hold out in cv"),
    ],
)
def test_a_peers_fit_argument_gets_an_error_with_ours(kind, theirs, advice):
    message = rf"{kind.__name__}.fit\(\) has no argument '{theirs}'. For '{theirs}', {advice}"
    with pytest.raises(TypeError, match=message):
        kind().fit(X, Y, **{theirs: 1})


def test_fit_keeps_its_signature_and_the_usual_error_for_other_names():
    with pytest.raises(TypeError, match=r"HistGBRanker.fit\(\) .* argument 'init_score'"):
        HistGBRanker().fit(X, GRADES, init_score=Y)
    described = inspect.getfullargspec(HistGBRanker.fit)
    assert described.varkw is None
    assert "qid" in described.kwonlyargs


@pytest.mark.parametrize("name", ["max_iter", "num_leaves"])
def test_an_auto_estimator_sends_tuning_parameters_to_the_plain_one(name):
    message = f"has no parameter '{name}'. It chooses such .* use HistGBClassifier"
    with pytest.raises(TypeError, match=message):
        AutoHistGBClassifier(**{name: 5})
    with pytest.raises(ValueError, match=message):
        AutoHistGBClassifier().set_params(**{name: 5})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (None, "X is None, which cannot be read as an array. Pass an array"),
        (ds.dataset(pa.table(X)).scanner(), "X is of the type Scanner.* to_table"),
        (pa.table(X).to_reader(), "RecordBatchReader.* read_all"),
        (X.groupby(GRADES), "X is of the type DataFrameGroupBy"),
        (X.to_dict("list"), r"X is a mapping.* pandas.DataFrame\(columns\)"),
        (X["age"], r"one column of a frame as frame\[\[name\]\]"),
        (np.zeros((60, 2, 2)), r"got 3D .* array.reshape\(len\(array\), -1\)"),
    ],
)
def test_what_is_no_table_is_named(given, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(X=given)


def test_a_peers_container_is_named():
    lightgbm = pytest.importorskip("lightgbm")
    with pytest.raises(ValueError, match=r"type Dataset.* the array or frame that it was made"):
        fit().predict(lightgbm.Dataset(X))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sample_weight": {0: 1}}, "sample_weight is of the type dict.* each row of X, in a list"),
        ({"sample_weight": [(X, Y)]}, "sample_weight has 1 rows"),
        ({"X_val": X, "y_val": Y[:5]}, "y_val has 5 rows.* each row of X_val"),
        ({"X_val": X, "y_val": Y, "offset": Y}, "only offset was provided. Pass offset_val too"),
        ({"eval_sets": [(X, Y)]}, "To stop early on a set, pass it as X_val"),
        ({"eval_sets": {"may": ({"age": 1}, Y)}}, r"In eval_sets\['may'\]: X is a mapping"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(arguments=arguments)


def test_an_error_in_eval_sets_does_not_blame_x_val():
    with pytest.raises(ValueError, match="In eval_sets") as caught:
        fit(arguments={"eval_sets": {"may": (X[["age"]], Y)}})
    assert not hasattr(caught.value.__cause__, "__notes__")


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"monotonic_cst": {1, -1}}, "monotonic_cst is the set .* no order"),
        ({"monotonic_cst": {"age": 1, 0: -1}}, "monotonic_cst gives a column twice"),
        ({"categorical_features": ["age", 1]}, r"Got \['age', 1\]. Give one flat list"),
        ({"cv": (np.arange(30), np.arange(30, 60))}, r"cv=\[\(train, test\)\]"),
        ({"scoring": "rmse"}, r"get_scorer_names\(\) lists the names"),
        ({"scoring": lambda y, predicted: 0.0}, r"A function takes \(estimator, X, y\)"),
    ],
)
def test_a_wrong_parameter_gets_advice(parameters, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(early_stopping=True, **parameters)


def test_a_target_without_values_is_named():
    with pytest.raises(ValueError, match="Column 'cost' of y is missing in every training row"):
        fit(y=pd.DataFrame({"sales": Y, "cost": np.nan}))
    late = pd.DataFrame({"sales": Y, "cost": Y.where(QID == 9)})
    with pytest.raises(ValueError, match="trains on no value of column 'cost' of y"):
        fit(y=late, cv=[(np.arange(50), np.arange(50, 60))], early_stopping=True)


def test_a_target_that_was_not_sorted_with_x_gets_a_warning():
    by_age = X.sort_values("age")
    with pytest.warns(UserWarning, match=r"y has the rows of X in another .* y.loc\[X.index\]"):
        model = fit(X=by_age)
    with warnings.catch_warnings(action="error"):
        by_position = fit(X=by_age, y=Y.to_numpy())
        fit(X=by_age, y=Y.loc[by_age.index])
        fit(X=by_age[:50], y=Y.loc[by_age.index][:50].reset_index(drop=True))
    np.testing.assert_array_equal(model.predict(X), by_position.predict(X))


def test_a_ranker_tells_what_qid_is():
    with pytest.raises(ValueError, match=r"qid has 10 rows.* np.repeat"):
        fit(HistGBRanker, y=GRADES, arguments={"qid": [6] * 10})
    with pytest.warns(UserWarning, match="No query has rows of different relevance"):
        fit(HistGBRanker, y=GRADES, arguments={"qid": np.arange(60)})


@pytest.mark.parametrize(
    ("kind", "y", "residual"),
    [
        (HistGBRegressor, Y, lambda y, raw: y - raw),
        (HistGBClassifier, Y > 0, lambda y, raw: y - expit(raw)),
        (HistGBClassifier, GRADES, lambda y, raw: np.eye(3)[y] - softmax(raw, axis=1)),
    ],
)
def test_a_gradient_of_the_wrong_sign_is_refused(kind, y, residual):
    with pytest.raises(ValueError, match=r"moves every prediction away from y. Check its sign"):
        fit(kind, y=y, loss=lambda y, raw: (residual(y, raw), 1.0))
    fit(kind, y=y, loss=lambda y, raw: (-residual(y, raw), 1.0))


def test_a_periodic_loss_is_not_taken_for_one_of_the_wrong_sign():
    angles = np.where(np.arange(60) < 30, 0.1, 2 * np.pi - 0.1)
    model = HistGBRegressor(loss=lambda y, raw: (np.sin(raw - y), 1.0), max_iter=100)
    rows = np.arange(60)[:, None]
    assert np.cos(model.fit(rows, angles).predict(rows) - angles).min() > 0.999


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("of_X", "of_y"),
    [
        (pd.RangeIndex(60), pd.Index(range(60), dtype="Int64")),
        (pd.RangeIndex(60), pd.MultiIndex.from_arrays([range(60)])),
        (pd.Index(map(str, range(60))), pd.Index(range(60), dtype="int64[pyarrow]")),
        (pd.date_range("2020", periods=60), pd.Index(pd.date_range("2020", periods=60).date)),
    ],
)
def test_indexes_of_different_types_do_not_disturb_a_fit(of_X, of_y):
    model = fit(X=X.set_axis(of_X), y=Y.set_axis(of_y))
    assert np.array_equal(model.predict(X), fit().predict(X))


def test_the_warning_of_another_order_names_the_watched_set():
    with pytest.warns(UserWarning, match=r"In eval_sets\['test'\]: By its index, y has"):
        fit(arguments={"eval_sets": {"test": (X, Y[::-1])}})


@pytest.mark.parametrize("kind", [HistGBClassifier, HistGBRegressor, HistGBRanker])
def test_methods_that_are_renamed_for_errors_can_be_pickled(kind):
    for method in kind.fit, kind.predict:
        assert pickle.loads(pickle.dumps(method)) is method


def test_load_says_what_reads_a_pickle():
    with pytest.raises(ValueError, match="Read a pickle with pickle or joblib"):
        load(io.BytesIO(pickle.dumps(fit())))
