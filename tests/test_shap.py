"""`gbdt_hist.shap.Explainer` in shap's own plots."""

import pickle

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import shap
from matplotlib import pyplot
from matplotlib.backends.backend_agg import RendererAgg
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

from gbdt_hist import HistGBClassifier, HistGBRegressor
from gbdt_hist.shap import Explainer

matplotlib.use("agg")
SIZES = ["S", "M", "L"]
X = pd.DataFrame(
    {
        "$a_b$": [1.5, np.nan, 3.0, 0.0, 2.0] * 24,
        "city $": ["A100", "$x^$", None, "Rome"] * 30,
        "day": pd.Series(pd.date_range("2018-01-10", periods=120)).mask(np.arange(120) == 2),
        "size": pd.Categorical(SIZES * 40, SIZES, ordered=True),
    }
)
Y = X["$a_b$"].fillna(5) + X["city $"].isna() + np.arange(120) / 30 + X["size"].cat.codes


@pytest.fixture(scope="module")
def model():
    return HistGBRegressor(max_iter=10, min_samples_leaf=5).fit(X, Y)


@pytest.fixture
def drawn(monkeypatch):
    """Draws a plot, and gives all text that reached the canvas other than as mathematics."""
    texts = []
    monkeypatch.setattr(
        RendererAgg,
        "draw_text",
        lambda *given, ismath, **_: ismath or texts.append(given[4].strip()),
    )

    def draw(plot, *arguments, **keywords):
        texts.clear()
        pyplot.close("all")
        plot(*arguments, show=False, **keywords)
        pyplot.gcf().canvas.draw()
        pyplot.close("all")
        return {" ".join(text.split()) for text in texts}

    return draw


def test_the_explanation_holds_our_values_and_the_users_data(model):
    explainer = Explainer(model)
    explanation = pickle.loads(pickle.dumps(explainer(X)))
    assert isinstance(explainer, shap.Explainer)
    assert explanation.feature_names == list(X.columns)
    assert_array_equal(explanation[:, "$a_b$"].values, model.shap_values(X)[:, 0])
    assert_allclose(explanation.values.sum(axis=1) + explanation.base_values, model.predict(X))
    assert explanation[:4, "city $"].data.tolist() == ["A100", "$x^$", "(missing)", "Rome"]
    assert_array_equal(explainer(X, interactions=True).values, model.shap_interaction_values(X))
    assert explainer(X[:1].assign(**{"city $": "Bonn"})).data[0, 1] == "Bonn"
    from_polars = explainer(pl.from_pandas(X))
    assert_array_equal(from_polars.values, explanation.values)
    assert_array_equal(from_polars.data.astype(str), explanation.data.astype(str))


@pytest.mark.filterwarnings("ignore:invalid value encountered in greater")
def test_plots_show_names_and_values_as_they_are(model, drawn):
    explanation, plots = Explainer(model)(X), shap.plots
    assert drawn(plots.beeswarm, explanation) >= set(X.columns)
    assert drawn(plots.bar, explanation) >= set(X.columns)
    assert drawn(plots.bar, explanation[0]) >= {"A100 = city $", "1.5 = $a_b$", "S = size"}
    labels = {"$x^$ = city $", "nan = $a_b$", "2018-01-11 = day", "M = size"}
    assert drawn(plots.waterfall, explanation[1]) >= labels
    labels = {"A100", "$x^$", "(missing)", "Rome", "city $", "$a_b$"}
    assert drawn(plots.scatter, explanation[:, "city $"], color=explanation[:, "$a_b$"]) >= labels
    assert len(drawn(plots.scatter, explanation[:, "day"], color=explanation)) < 40


def test_several_outputs_of_sparse_input(drawn):
    rng = np.random.default_rng(0)
    matrix = sparse.csr_array(rng.normal(size=(200, 3)).clip(0))
    labels = np.array(["a", "b", "c"])[matrix.argmax(axis=1)]
    model = HistGBClassifier(max_iter=3).fit(matrix, labels)
    explainer, scores = Explainer(model), model.decision_function(matrix)
    model.fit(matrix[:, :2], labels)  # The explainer keeps the model that it was given.
    explanation = explainer(matrix)
    assert explanation.output_names == ["a", "b", "c"]
    of_b = explanation[:, :, "b"]
    assert_array_equal(of_b.data, matrix.toarray())
    assert_allclose(of_b.values.sum(axis=1) + of_b.base_values, scores[:, 1])
    assert drawn(shap.plots.beeswarm, of_b) >= {"x0", "x1", "x2"}
    assert drawn(shap.plots.waterfall, explanation[0, :, 2]) >= {"x2"}


def test_one_of_several_outputs_keeps_its_labels(drawn):
    model = HistGBClassifier(max_iter=2).fit(X, X["size"].astype(str))
    assert drawn(shap.plots.waterfall, Explainer(model)(X)[1, :, "M"]) >= {"2018-01-11 = day"}


def test_bad_arguments(model):
    with pytest.raises(NotFittedError):
        Explainer(HistGBRegressor())
    with pytest.raises(TypeError, match="Expected a gbdt_hist estimator"):
        Explainer(X)
    with pytest.raises(ValueError, match="size"):
        Explainer(model)(X.drop(columns="size"))
