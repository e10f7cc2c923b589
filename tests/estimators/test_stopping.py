"""Early stopping, warm starts and the progress bar."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import get_scorer, log_loss, mean_squared_error, r2_score
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gbdt_hist import HistGBClassifier, HistGBRanker, HistGBRegressor, load
from tests.cluster.threads import assert_same_model, fit_on_threads
from tests.problems import TASKS, problem, pseudo_huber, raw_scores, signal

X, Y = signal(1000)
X_VAL, Y_VAL = signal(300, seed=1)


@pytest.mark.parametrize("task", [task for task in TASKS if task != "targets"])
def test_stops_at_the_first_stall(task):
    model = problem(task).fit(early_stopping=True, max_iter=900, n_iter_no_change=3, tol=1e-3)
    scores = model.validation_score_
    assert len(scores) == len(model.train_score_) == model.n_iter_ + 1 < 900
    stalled = [scores[i + 1 : i + 4].max() <= scores[i] + 1e-3 for i in range(len(scores) - 3)]
    assert stalled == [False] * (len(stalled) - 1) + [True]


@pytest.mark.parametrize(("n_rows", "expected"), [(10_000, False), (10_001, True)])
def test_auto_goes_by_the_rows(n_rows, expected):
    model = HistGBRegressor(max_iter=2).fit(*signal(n_rows))
    assert model.do_early_stopping_ is expected
    assert len(model.train_score_) == len(model.validation_score_) == 3 * expected


def test_given_rows_are_always_used_and_none_is_held_out():
    weights = np.arange(300) % 3
    model = HistGBRegressor(max_iter=9)
    model.fit(X, Y, X_val=X_VAL, y_val=Y_VAL, sample_weight_val=weights)
    errors = [
        mean_squared_error(Y_VAL, p, sample_weight=weights) for p in model.staged_predict(X_VAL)
    ]
    assert_allclose(-2 * model.validation_score_[1:], errors)
    assert_array_equal(model.predict(X), HistGBRegressor(max_iter=9).fit(X, Y).predict(X))


@pytest.mark.parametrize("scoring", ["loss", "neg_median_absolute_error"])
def test_the_model_ends_at_the_best_round(scoring):
    (X, y), (X_val, y_val) = signal(500, noise=2), signal(500, seed=1, noise=2)
    model = HistGBRegressor(scoring=scoring).fit(X, y, X_val=X_val, y_val=y_val)
    best = model.validation_score_.argmax()
    assert model.best_iteration_ == best <= model.n_iter_ - 10
    assert len(model.validation_score_) == model.n_iter_ + 1
    shorter = HistGBRegressor(max_iter=best).fit(X, y)
    assert shorter.best_iteration_ == shorter.n_iter_ == len(list(model.staged_predict(X)))
    for method in ("predict", "apply", "shap_values"):
        assert_array_equal(getattr(model, method)(X_val), getattr(shorter, method)(X_val))


@pytest.mark.parametrize("max_iter", [60, "auto"])
def test_given_rows_can_be_watched_without_stopping(max_iter):
    (X, y), (X_val, y_val) = signal(500, noise=3), signal(500, seed=1, noise=3)
    model = HistGBRegressor(max_iter=max_iter, early_stopping=False, random_state=0)
    expected = model.fit(X, y).predict(X_val)
    assert_array_equal(model.fit(X, y, X_val=X_val, y_val=y_val).predict(X_val), expected)
    assert not model.do_early_stopping_
    assert len(model.validation_score_) == model.best_iteration_ + 1
    assert -2 * model.validation_score_[-1] == pytest.approx(mean_squared_error(y_val, expected))


@pytest.mark.parametrize("settings", [{"early_stopping": True}, {"max_iter": "auto"}], ids=str)
def test_a_score_that_starts_flat_does_not_end_the_fit(settings):
    X, y = signal(4000, noise=0.1)
    model = HistGBClassifier(scoring="recall", learning_rate=0.01, max_iter=250, random_state=0)
    assert model.set_params(**settings).fit(X, y > 2).predict(X)[y > 2].mean() > 0.6


@pytest.mark.parametrize(
    "settings", [{}, {"early_stopping": True}, {"max_iter": "auto"}, {"loss": "huber"}], ids=str
)
def test_noise_in_a_large_unit_does_not_stop_the_other_targets(settings):
    X, y = signal(11_000, noise=0)
    noise = np.random.default_rng(1).normal(scale=1e6, size=11_000)
    model = HistGBRegressor(max_leaf_nodes=8, random_state=0, **settings).fit(X, np.c_[noise, y])
    assert r2_score(y, model.predict(X)[:, 1]) > 0.98


@pytest.mark.parametrize("seed", range(3))
def test_uneven_weights_do_not_end_the_fit(seed):
    (X, y), unseen = signal(11_000, seed), signal(3000, seed=9)
    weights = np.random.default_rng(seed).lognormal(sigma=3.5, size=11_000)
    default, whole = (
        HistGBRegressor(early_stopping=choice).fit(X, y, weights).score(*unseen)
        for choice in ("auto", False)
    )
    assert default > whole - 0.005


def test_few_held_queries_do_not_shorten_a_ranker():
    X, y = signal(10_500, noise=4)
    model = HistGBRanker(max_iter=1000, max_leaf_nodes=4).fit(
        X, y > 3, qid=np.arange(10_500) // 150
    )
    assert 100 <= model.best_iteration_ <= model.n_iter_ < 1000


def test_the_default_stops_on_noise():
    X, y = signal(12_000, noise=5)
    model = HistGBRegressor(max_iter=5000).fit(X, y)
    assert model.best_iteration_ < model.n_iter_ == len(model.validation_score_) - 1 < 60


@pytest.mark.parametrize(("choice", "is_learnt"), [("auto", True), (True, False)])
def test_only_an_explicit_choice_leaves_rows_unlearnt(choice, is_learnt):
    X, y = signal(12_000)
    X[:, 4] = np.arange(12_000) < 20  # A leaf needs every one of these rows.
    y += 30 * X[:, 4]
    errors = y - HistGBRegressor(early_stopping=choice).fit(X, y).predict(X)
    assert (np.abs(errors[:20]).max() < 4) == is_learnt


@pytest.mark.parametrize(
    ("task", "n_rows"), [("quantiles", 600), ("targets", 10_500), ("ranking", 10_500)]
)
def test_a_cluster_holds_and_learns_the_same_rows(task, n_rows):
    data, weights = problem(task, n_rows), 1 + np.arange(n_rows) % 3
    model = data.model(max_iter=6, max_leaf_nodes=4, learning_rate=0.8, n_jobs=1)
    together = fit_on_threads(model, data.X, data.y, "data", sample_weight=weights, **data.extra)
    assert_same_model(together, data.fit(weights, **model.get_params()))


def test_without_validation_the_training_rows_decide():
    model = HistGBRegressor(early_stopping=True, validation_fraction=None, tol=0.01).fit(X, Y)
    assert model.n_iter_ < 100
    assert len(model.validation_score_) == 0
    assert -2 * model.train_score_[-1] == pytest.approx(mean_squared_error(Y, model.predict(X)))


@pytest.mark.parametrize(
    ("task", "scoring"),
    [
        ("poisson", "neg_mean_poisson_deviance"),
        ("targets", "r2"),
        ("binary", "roc_auc"),
        ("classes", "neg_log_loss"),
        ("labels", "f1_macro"),
    ],
)
def test_named_scorers(task, scoring):
    data, unseen, weights = problem(task), problem(task, 300, seed=1), np.arange(300) % 4
    model = data.model(scoring=scoring)
    model.fit(data.X, data.y, X_val=unseen.X, y_val=unseen.y, sample_weight_val=weights)
    expected = get_scorer(scoring)(model, unseen.X, unseen.y, sample_weight=weights)
    assert model.validation_score_[-1] == pytest.approx(expected)


def test_callable_scorer_sees_its_rows_and_a_working_model():
    sizes = set()

    def scorer(model, rows, y):
        sizes.add(len(rows))
        assert_array_equal(rows[:, 4], y)
        assert_array_equal(model.predict(rows), model.predict(rows.copy()))
        return model.score(rows, y)

    rows, _ = signal(25_000)
    HistGBRegressor(scoring=scorer, max_iter=3).fit(rows, rows[:, 4])
    assert min(sizes) == 2500
    assert max(sizes) < 10_000


@pytest.mark.parametrize("scoring", ["loss", "neg_mean_squared_error"])
def test_validation_has_its_offset(scoring):
    offset, offset_val = 5 * X[:, 4], 5 * X_VAL[:, 4]
    model = HistGBRegressor(scoring=scoring, max_iter=9)
    plain = model.fit(X, Y, X_val=X_VAL, y_val=Y_VAL).validation_score_
    model.fit(
        X, Y + offset, offset=offset, X_val=X_VAL, y_val=Y_VAL + offset_val, offset_val=offset_val
    )
    assert_allclose(model.validation_score_, plain)


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({}, {"X_val": X_VAL}, "y_val was not provided"),
        ({}, {"sample_weight_val": 1}, "X_val was not provided"),
        ({}, {"X_val": X_VAL, "y_val": Y_VAL, "offset": Y}, "offset_val"),
        ({}, {"X_val": X_VAL, "y_val": X_VAL}, "y_val has 5 columns"),
        ({"early_stopping": True, "validation_fraction": 1000}, {}, "validation_fraction"),
        ({"early_stopping": True, "loss": pseudo_huber}, {}, "scoring='loss'.*callable loss"),
        (
            {"early_stopping": False, "loss": pseudo_huber},
            {"X_val": X_VAL, "y_val": Y_VAL},
            "Set scoring to a scorer.*leave out X_val",
        ),
        ({"early_stopping": True, "scoring": lambda *_: np.nan}, {}, "gave NaN"),
        ({"scoring": "best"}, {}, "scoring"),
    ],
)
def test_refusals(parameters, arguments, message):
    with pytest.raises(ValueError, match=message):
        HistGBRegressor(**parameters).fit(X, Y, **arguments)


def test_validation_rows_pass_through_a_pipeline_in_a_search():
    pipeline = make_pipeline(StandardScaler(), HistGBRegressor(), transform_input=["X_val"])
    search = GridSearchCV(
        pipeline, {"histgbregressor__max_depth": [2, 4]}, cv=2, error_score="raise"
    )
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(X + 50, Y, X_val=X_VAL + 50, y_val=Y_VAL)
    error = mean_squared_error(Y_VAL, search.predict(X_VAL + 50))
    assert -2 * search.best_estimator_[-1].validation_score_.max() == pytest.approx(error)


def test_offset_is_routed_to_fit_and_score():
    offset = np.random.default_rng(0).uniform(0, 30, size=1000)
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(HistGBRegressor(), X, Y + offset, params={"offset": offset}, cv=2)
    assert scores.min() > 0.99


def test_a_score_without_the_offset_warns():
    offset = np.random.default_rng(0).uniform(0, 30, size=1000)
    for model, y, named in (
        (HistGBRegressor, Y + offset, "r2"),
        (HistGBClassifier, Y > 0, "roc_auc"),
    ):
        pipeline = make_pipeline(StandardScaler(), model(max_iter=2))
        params = {f"{pipeline.steps[-1][0]}__offset": offset}
        for scoring in (None, named):
            with pytest.warns(UserWarning, match=f"{model.__name__} was fitted with an offset"):
                cross_val_score(pipeline, X, y, params=params, cv=2, scoring=scoring)


def test_cross_validated_predictions_without_the_offset_warn():
    with pytest.warns(UserWarning, match="cross_val_predict cannot pass it"):
        cross_val_predict(HistGBRegressor(max_iter=2), X, Y, params={"offset": X[:, 0]}, cv=2)


@pytest.mark.filterwarnings("error")
def test_a_rate_is_predicted_without_a_warning():
    model = HistGBRegressor(max_iter=2, early_stopping=True, scoring="r2").fit(X, Y, offset=X[:, 0])
    assert model.score(X, Y, offset=X[:, 0]) > r2_score(Y, model.predict(X))
    assert model.fit(X, Y).score(X, Y) == get_scorer("r2")(model, X, Y)


@pytest.mark.filterwarnings("ignore:warm_start added no round")
@pytest.mark.parametrize("task", ["squared_error", "targets", "quantiles", "binary"])
@pytest.mark.parametrize(("n_rows", "choice"), [(600, "auto"), (600, True), (10_500, "auto")])
def test_warm_start_equals_one_fit_across_cuts_and_regrown_rounds(task, n_rows, choice, tmp_path):
    data = problem(task, n_rows)
    settings = {"early_stopping": choice, "learning_rate": 0.6, "n_iter_no_change": 3}
    model = data.model(warm_start=True, **settings)
    for max_iter in (3, 9, 10, 25, 40):
        model.set_params(max_iter=max_iter).fit(data.X, data.y).save(tmp_path / "model")
        model, whole = load(tmp_path / "model"), data.fit(max_iter=max_iter, **settings)
        assert_array_equal(raw_scores(model, data.X), raw_scores(whole, data.X))
        assert_array_equal(model.validation_score_, whole.validation_score_)
        assert_array_equal(model.train_score_, whole.train_score_)


@pytest.mark.parametrize(("sign", "changes"), [(-1, {}), (1, {"learning_rate": 0.05})])
def test_warm_start_of_another_fit_keeps_every_round(sign, changes):
    X, y = signal(10_500)
    model = HistGBRegressor(max_iter=12, warm_start=True).fit(X, y)
    before = model.predict(X)
    model.set_params(max_iter=16, **changes).fit(X, sign * y)
    assert model.best_iteration_ == 16
    assert_array_equal(list(model.staged_predict(X))[11], before)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [({"max_iter": 5}, "max_iter=5"), ({"early_stopping": True, "tol": 1.0}, "early stopping")],
)
def test_warm_start_that_adds_no_round_warns(settings, reason):
    model = HistGBRegressor(warm_start=True, **settings).fit(X, Y)
    with pytest.warns(UserWarning, match=f"added no round.*{reason}") as caught:
        model.fit(X, Y)
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("ignore:warm_start added no round")
def test_warm_start_stops_where_one_fit_would():
    parameters = {"early_stopping": True, "n_iter_no_change": 4, "learning_rate": 0.5}
    model = HistGBRegressor(**parameters, warm_start=True, random_state=np.random.RandomState(0))
    for max_iter in range(3, 90, 3):
        model.set_params(max_iter=max_iter).fit(X, Y)
    whole = HistGBRegressor(**parameters, random_state=0).fit(X, Y)
    assert whole.n_iter_ < 80
    assert_array_equal(model.validation_score_, whole.validation_score_)
    # Scores of other rows are no reason to stop.
    assert model.fit(X, -Y).n_iter_ > whole.n_iter_ + 4


def test_warm_start_may_turn_early_stopping_on():
    model = HistGBRegressor(max_iter=20, warm_start=True).fit(X, Y)
    model.set_params(max_iter=25).fit(X, Y, X_val=X_VAL, y_val=Y_VAL)
    assert np.isnan(model.validation_score_).tolist() == [True] * 20 + [False] * 6


@pytest.mark.parametrize(
    ("changes", "message"), [({"max_iter": 2}, "n_iter_=5"), ({"loss": "poisson"}, "log link")]
)
def test_refused_warm_start_keeps_the_model(changes, message):
    model = HistGBRegressor(max_iter=5, warm_start=True).fit(X, Y)
    before = model.predict(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**changes).fit(X, np.abs(Y))
    assert_array_equal(model.predict(X), before)


def test_progress_bar_shows_the_validation_score(capsys, monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)  # tqdm would cut the bar to that width.
    model = HistGBRegressor(verbose=1, max_iter=7).fit(X, Y, X_val=X_VAL, y_val=Y_VAL)
    shown = capsys.readouterr().err
    assert "7/7" in shown
    assert f"validation score={model.validation_score_[-1]:.6g}" in shown


@pytest.mark.parametrize("scoring", ["roc_auc", "neg_log_loss"])
def test_a_rare_class_is_among_the_held_out_rows(scoring):
    X, y = np.arange(2000.0)[:, None], np.arange(2000) >= 1998
    model = HistGBClassifier(early_stopping=True, scoring=scoring, max_iter=3).fit(X, y)
    assert np.isfinite(model.validation_score_).all()


def own_log_loss(model, rows, y):
    return -log_loss(y, model.predict_proba(rows))


@pytest.mark.parametrize("max_iter", [300, "auto"])
@pytest.mark.parametrize(
    "scoring", ["neg_log_loss", "roc_auc_ovr", "roc_auc_ovo", "top_k_accuracy", own_log_loss]
)
def test_a_class_of_one_row_suits_scorers_of_probabilities(scoring, max_iter):
    y = np.r_[4, np.digitize(Y[1:], [-1, 0, 1])]
    model = HistGBClassifier(max_iter=max_iter, early_stopping=True, scoring=scoring)
    model.set_params(learning_rate=0.3, random_state=0).fit(X, y)
    assert model.n_iter_ < 300
    assert model.score(X, y) > 0.7


@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
@pytest.mark.parametrize("weights", [None, 1 + np.arange(100) % 3])
def test_the_log_loss_of_rows_that_lack_a_class_is_exact(cuts, weights):
    y, y_val = np.digitize(Y, cuts), np.digitize(Y_VAL, cuts)
    X_val, y_val = X_VAL[y_val != 1][:100], y_val[y_val != 1][:100]
    named, plain = (
        HistGBClassifier(scoring=scoring, max_iter=5)
        .fit(X, y, X_val=X_val, y_val=y_val, sample_weight_val=weights)
        .validation_score_
        for scoring in ("neg_log_loss", "loss")
    )
    assert_allclose(named, plain)


@pytest.mark.filterwarnings("ignore:Only one class")
def test_an_undefined_score_names_the_absent_class():
    with pytest.raises(ValueError, match=r"No validation row has the classes \[True\]"):
        HistGBClassifier(early_stopping=True, scoring="roc_auc").fit(X, np.arange(1000) == 0)


def test_a_fit_with_no_seed_repeats():
    X = np.random.default_rng(0).normal(size=(12_000, 2))
    first, second = (HistGBRegressor(max_iter=3).fit(X, X.sum(axis=1)) for _ in range(2))
    assert first.do_early_stopping_
    np.testing.assert_array_equal(first.predict(X), second.predict(X))


def test_the_error_of_a_scorer_names_scoring():
    model = HistGBClassifier(scoring="roc_auc", early_stopping=True)
    with pytest.raises(ValueError, match=r"(?s)multi_class.*scoring='roc_auc'"):
        model.fit(np.arange(90.0)[:, None], np.arange(90) % 3)
