import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gbdt_hist import HistGBRegressor
from tests.problems import TASKS, problem, raw_scores, signal


def along(model, X, column):
    """Raw scores as one column rises, by step and row."""
    steps = np.linspace(-3, 3, 40)
    probes = np.tile(X, (len(steps), 1))
    probes[:, column] = np.repeat(steps, len(X))
    return raw_scores(model, probes).reshape(len(steps), -1)


@pytest.mark.parametrize("task", [task for task in TASKS if task != "classes"])
@pytest.mark.parametrize("n_rows", [1000, 10_000])
@pytest.mark.parametrize("sampling", [{}, {"goss_a": 0.2}, {"subsample": 0.5}], ids=str)
def test_monotone_with_any_loss_missing_values_and_sampling(task, n_rows, sampling):
    data, rng = problem(task, n_rows), np.random.default_rng(1)
    data.X[rng.random(data.X.shape) < 0.1] = np.nan
    data.X[:, 4] = rng.integers(9, size=n_rows)
    model = data.fit(
        rng.lognormal(size=n_rows),
        monotonic_cst=[1, 1, -1, -1, 0],
        categorical_features=[4],
        learning_rate=0.5,
        max_features=0.8,
        l1_regularization=0.01,
        **sampling,
    )
    for column, sign in enumerate([1, 1, -1, -1]):
        assert (sign * np.diff(along(model, data.X[:100], column), axis=0) >= 0).all()
    assert np.ptp(along(model, data.X[:100], 0), axis=0).max() > 1


@pytest.mark.parametrize("task", ["squared_error", "absolute_error", "quantile", "huber", "binary"])
def test_true_constraints_cost_no_accuracy(task):
    data, unseen = problem(task, 3000), problem(task, 3000, seed=1)
    free, bound = (data.fit(max_iter=100, monotonic_cst=each) for each in (None, {0: 1, 2: -1}))
    assert bound.score(unseen.X, unseen.y) > free.score(unseen.X, unseen.y) - 0.01


def branches(model):
    """The set of columns on the way to each leaf."""
    forest = model._model.forest

    def below(splits, node, columns):
        if node < 0:
            return {frozenset(columns)}
        columns = columns | {int(splits[node]["feature"])}
        return set().union(
            *(below(splits, splits[node][side], columns) for side in ("left", "right"))
        )

    return set().union(*(below(forest.tree(i).splits, 0, set()) for i in range(forest.n_trees)))


def test_interaction_sets():
    X, y = signal(1000)
    model = HistGBRegressor(interaction_cst=[(0, 1), {1, 2}]).fit(X, y + X[:, 3] + X[:, 4])
    found = branches(model)
    allowed = [{0, 1}, {1, 2}, {3, 4}]
    assert all(any(branch <= group for group in allowed) for branch in found)
    assert all(frozenset(group) in found for group in allowed)


@pytest.mark.parametrize(("word", "size"), [("no_interactions", 1), ("pairwise", 2)])
def test_interaction_words(word, size):
    found = branches(problem("squared_error").fit(interaction_cst=word, max_iter=40))
    assert max(map(len, found)) == size
    assert len(set().union(*found)) >= 3


def test_constraints_by_name_on_a_frame_with_categories():
    X, y = signal(1000)
    frame = pd.DataFrame(X, columns=list("abcde")).assign(b=np.where(X[:, 1] > 0, "up", "down"))
    by_index = {"monotonic_cst": [0, 0, 1, 0, 0], "interaction_cst": [[0, 1], [2]]}
    model = HistGBRegressor(**by_index).fit(frame, y)
    assert (model.predict(frame.assign(c=1.0)) >= model.predict(frame.assign(c=-1.0))).all()
    assert {0, 1} in branches(model)
    for monotone_signs in ({"c": 1}, pd.Series({"c": 1, "a": 0})):
        named = HistGBRegressor(monotonic_cst=monotone_signs, interaction_cst=[["a", "b"], ["c"]])
        assert_array_equal(named.fit(frame, y).predict(frame), model.predict(frame))


def test_max_features_draws_for_each_split_by_the_seed():
    data = problem("squared_error")
    first, again, other = (data.fit(max_features=0.2, random_state=seed) for seed in (0, 0, 1))
    assert_array_equal(first.predict(data.X), again.predict(data.X))
    assert (first.predict(data.X) != other.predict(data.X)).any()
    stumps = data.fit(max_features=0.2, max_depth=1, max_iter=500, learning_rate=1e-6)
    assert np.bincount(stumps._model.forest.splits["feature"]).min() > 60
    assert max(map(len, branches(first))) > 1


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"monotonic_cst": [1]}, r"shape \(1,\)"),
        ({"monotonic_cst": [2, 0]}, "either -1, 0 or 1"),
        ({"monotonic_cst": {"z": 1}}, r"unexpected feature names: \['z'\]"),
        ({"monotonic_cst": {-1: 1}}, "index in"),
        ({"monotonic_cst": {"text": 1}}, r"Categorical.*'text'"),
        ({"interaction_cst": [0, 1]}, "sequence of tuples"),
        ({"interaction_cst": ["number"]}, "sequence of tuples"),
        ({"interaction_cst": [[0, 2]]}, "index in"),
        ({"interaction_cst": iter([[0]])}, "interaction_cst"),
    ],
)
def test_refusals(parameters, message):
    with pytest.raises(ValueError, match=message):
        HistGBRegressor(**parameters).fit(pd.DataFrame({"number": [1, 2], "text": "a"}), [1, 2])


def test_names_need_a_frame_and_classes_have_no_trend():
    with pytest.raises(ValueError, match="no feature names"):
        problem("binary").fit(monotonic_cst={"a": 1})
    with pytest.raises(ValueError, match="multiclass"):
        problem("classes").fit(monotonic_cst={0: 1})
