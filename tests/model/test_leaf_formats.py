"""Models with vector leaves and linear leaves, through everything that reads a forest."""

import pickle
from copy import copy

import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gbdt_hist import HistGBRegressor, load
from gbdt_hist._model.archive import read_archive, write_archive
from gbdt_hist._model.forest import Forest
from gbdt_hist._model.model import Model
from gbdt_hist.export import to_lightgbm
from tests.export.cases import assert_same
from tests.export.test_onnx import assert_runs_alike
from tests.reference.walk import walk_forest, with_terms

X = np.random.default_rng(0).normal(size=(150, 4))
X[::7, 1] = np.nan
FITTED = HistGBRegressor(max_iter=4, min_samples_leaf=9).fit(X, np.nan_to_num(X) @ np.tri(4, 3))


def with_forest(forest):
    model = copy(FITTED)
    model._model = Model(FITTED._model.schema, forest, "identity")
    return model


def make(shared, linear):
    """The fitted splits, with random leaves."""
    rng, forest = np.random.default_rng(1), FITTED._model.forest
    trees = [forest.tree(index) for index in range(forest.n_trees)]
    if shared:
        trees = [tree._replace(vectors=rng.normal(size=(len(tree.leaves), 3))) for tree in trees]
    if linear:
        trees = [with_terms(rng, tree, 3 if shared else 1) for tree in trees]
    return with_forest(Forest.from_trees(forest.base_score, trees))


@pytest.fixture(params=["vector", "linear", "linear vector"])
def model(request):
    return make("vector" in request.param, "linear" in request.param)


def test_predictions_and_stages(model):
    forest = model._model.forest
    leaves, scores = walk_forest(forest, X)
    assert_array_equal(model.apply(X), leaves)
    assert_array_equal(model.predict(X), scores)
    assert_array_equal(model.predict(X[:1]), scores[:1])
    single = X[:2].astype(np.float32)
    assert_array_equal(model.predict(single), walk_forest(forest, single)[1])
    stages = list(model.staged_predict(X))
    assert len(stages) * model.n_trees_per_iteration_ == forest.n_trees
    assert_array_equal(stages[1], walk_forest(forest.rounds(0, 2), X)[1])
    assert_array_equal(stages[-1], scores)


def test_explanations_add_up_and_are_those_of_a_tree_per_output(model):
    values, pairs = model.shap_values(X), model.shap_interaction_values(X)
    assert_same(values.sum(axis=1) + model.expected_value_, model.predict(X))
    assert_same(pairs.sum(axis=2), values)
    apart = with_forest(model._model.forest.with_tree_per_output())
    assert_same(pairs, apart.shap_interaction_values(X))
    assert_allclose(model.feature_importances_, apart.feature_importances_)


def test_saving_and_exports(model, tmp_path):
    model.save(tmp_path / "model")
    for other in load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(other.predict(X), model.predict(X))
    assert_same(lightgbm.Booster(model_str=to_lightgbm(model)).predict(X), model.predict(X))
    assert_runs_alike(model, X)


def test_a_plot_shows_values_and_terms():
    from matplotlib.figure import Figure

    from gbdt_hist.plotting import plot_tree

    model = make(shared=True, linear=True)
    tree = model._model.forest.tree(0)
    text = "\n".join(each.get_text() for each in plot_tree(model, ax=Figure((30, 30)).gca()).texts)
    assert ", ".join(f"{value:+.4g}" for value in tree.vectors[0]) in text
    assert f"{tree.terms['slope'][0]:+.3g} * (x{tree.terms['feature'][0]} " in text


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("leaf_vectors", np.inf),
        ("term_offsets", 1),
        ("term_slope", np.nan),
        ("term_centre", np.inf),
        *((f"term_{name}", bad) for name in ("leaf", "output", "feature") for bad in (-1, 99)),
        ("term_leaf", 5),
        ("leaf_vectors", None),
        ("term_offsets", None),
        ("term_slope", None),
    ],
)
def test_a_damaged_file_is_refused(name, value, tmp_path):
    make(shared=True, linear=True).save(tmp_path / "model")
    state = read_archive(tmp_path / "model")
    state[name] = state[name][: -3 if value is None else None].copy()
    if value is not None:
        state[name][0] = value
    write_archive(tmp_path / "model", state)
    with pytest.raises(ValueError, match="not valid"):
        load(tmp_path / "model")
