import datetime
import io
from itertools import combinations

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

from gbdt_hist import HistGBRegressor
from gbdt_hist.plotting import plot_importance, plot_learning_curve, plot_tree
from tests.export import cases

STEPS = np.arange(200) % 4


@pytest.fixture(autouse=True)
def _off_screen():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


def rendered(ax):
    ax.figure.savefig(io.BytesIO(), format="raw", dpi=30)
    return ax


def boxes(ax):
    return [text for text in ax.texts if text.get_bbox_patch()]


def stump(column, y, name="c"):
    model = HistGBRegressor(max_iter=1, max_leaf_nodes=2, learning_rate=1, l2_regularization=0)
    return model.fit(pd.DataFrame({name: column}), y)


FLAGS = [True, False, None, False] * 50
NULLABLE_BOOLEANS = {
    "pandas": pd.DataFrame({"x0": pd.array(FLAGS, "boolean")}),
    "objects": pd.DataFrame({"x0": FLAGS}),
    "objects with NA": pd.DataFrame({"x0": pd.array(FLAGS, "boolean").astype(object)}),
    "polars": pl.DataFrame({"x0": FLAGS}),
    "arrow": pa.table({"x0": FLAGS}),
    "masked": np.ma.masked_array(STEPS == 0, STEPS == 2)[:, None],
}


@pytest.mark.parametrize("container", NULLABLE_BOOLEANS)
@pytest.mark.parametrize(
    ("yes", "declared", "test"),
    [
        (STEPS == 0, None, "is true"),
        (STEPS % 2 == 0, None, "is true or missing"),
        (STEPS == 2, None, "is missing"),
        (STEPS % 2 == 1, [0], "is false"),
    ],
)
def test_a_boolean_with_missing_values_reads_as_one(container, yes, declared, test):
    model = HistGBRegressor(max_iter=1, max_leaf_nodes=2, categorical_features=declared)
    model.fit(NULLABLE_BOOLEANS[container], yes * 1.0)
    assert boxes(plot_tree(model))[0].get_text() == f"x0\n{test}"


def test_importances_are_drawn_largest_first():
    model = cases.fit("regression")
    ax = rendered(plot_importance(model, max_features=4))
    order = np.argsort(-model.feature_importances_)[:4]
    assert [text.get_text() for text in ax.get_yticklabels()] == [*model.feature_names_in_[order]]
    assert_allclose(
        [bar.get_width() for bar in ax.patches], 100 * model.feature_importances_[order]
    )
    assert "top 4 of 6" in ax.get_xlabel()


@pytest.mark.parametrize(
    ("task", "scoring", "label", "sign"),
    [("binary", "loss", "Loss", -1), ("ranking", "loss", "NDCG", 1), ("quantile", "r2", "r2", 1)],
)
def test_the_learning_curve_shows_the_scores(task, scoring, label, sign):
    model = cases.fit(task, early_stopping=True, scoring=scoring, random_state=0)
    ax = rendered(plot_learning_curve(model))
    training, validation, best = ax.lines
    assert_array_equal(training.get_xdata(), range(model.n_iter_ + 1))
    assert_array_equal(training.get_ydata(), sign * model.train_score_)
    assert_array_equal(validation.get_ydata(), sign * model.validation_score_)
    assert best.get_xdata() == model.best_iteration_
    assert ax.get_ylabel() == label


def test_a_learning_curve_needs_scores():
    with pytest.raises(ValueError, match="early_stopping=True"):
        plot_learning_curve(cases.fit("regression"))


@pytest.mark.parametrize(
    ("column", "yes", "test"),
    [
        (STEPS, STEPS < 1, "≤ 0.5"),
        (np.where(STEPS == 3, np.nan, STEPS), STEPS % 3 == 0, "≤ 0.5 or missing"),
        (np.where(STEPS == 3, np.nan, 1), STEPS == 3, "is missing"),
        (STEPS < 1, STEPS < 1, "is true"),
        (STEPS + 1.7e9, STEPS < 1, "≤ 1,700,000,000.5"),
        (np.datetime64("2020-01-01") + 2 * STEPS, STEPS < 1, "≤ 2020-01-02"),
        (np.array(["a", "$b^$", "c", "d"])[STEPS], STEPS == 1, "= $b^$"),
        (np.array(["a", "a", "a", "d"])[STEPS], STEPS < 3, "= a or missing"),
        (np.array(["a", None, "c", "d"])[STEPS], STEPS == 1, "is missing"),
    ],
)
def test_a_split_reads_as_it_decides(column, yes, test):
    ax = rendered(plot_tree(stump(column, yes * 4.0)))
    n_yes = yes.sum()
    assert [box.get_text() for box in boxes(ax)] == [
        f"c\n{test}",
        f"{4 - n_yes / 50:+g}  ({n_yes} rows)",
        f"{-n_yes / 50:+g}  ({200 - n_yes} rows)",
    ]


def test_many_levels_are_counted():
    levels = np.arange(2000) % 50
    model = stump(np.char.add("a long level ", (levels + 10).astype(str)), levels < 20)
    lines = boxes(plot_tree(model))[0].get_text().split("\n")
    assert lines[1:] == [
        "in {a long level 10,",
        "a long level 11,",
        "a long level 12,",
        "and 17 more}",
    ]


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        (r"$\oops{$ år", r"$\oops{$ år"),
        ("a\nb\x00", r"a\nb\x00"),
        ("s" + "-" * 500 + "e", "s" + "-" * 27 + "…-\n" + "-" * 25 + "e"),
    ],
    ids=["mathematics", "control", "long"],
)
def test_names_stay_text(name, shown):
    model = stump(STEPS, STEPS, name)
    assert rendered(plot_importance(model)).get_yticklabels()[0].get_text() == shown
    assert boxes(rendered(plot_tree(model)))[0].get_text() == f"{shown}\n≤ 1.5"


@pytest.mark.parametrize("own_axes", [False, True])
def test_boxes_stay_apart_and_inside(own_axes):
    ax = pyplot.subplots(figsize=(20, 12))[1] if own_axes else None
    ax = plot_tree(cases.fit("regression"), -1, max_leaves=20, ax=ax)
    ax.figure.canvas.draw()
    frames = [box.get_bbox_patch().get_window_extent() for box in boxes(ax)]
    assert len(frames) == 39
    assert not any(one.overlaps(other) for one, other in combinations(frames, 2))
    assert all(ax.figure.bbox.contains(*corner) for frame in frames for corner in frame.corners())
    assert any("mean of" in box.get_text() for box in boxes(ax))


def test_a_small_axes_shows_fewer_splits_in_legible_text():
    ax = plot_tree(cases.fit("regression"), ax=pyplot.subplots(figsize=(5, 3))[1])
    assert min(text.get_fontsize() for text in ax.texts) >= 6
    assert 3 <= len(boxes(ax)) < 30


@pytest.mark.parametrize(
    "column",
    [
        1 + 1e-7 * STEPS,
        1 + 1e-15 * STEPS,
        1e9 + 1e-4 * STEPS,
        np.datetime64("2020-01-01", "us") + 10 * STEPS,
        [datetime.time(12, 0, 0, 1000 * step) for step in STEPS],
    ],
)
def test_different_thresholds_read_differently(column):
    model = HistGBRegressor(max_iter=1, l2_regularization=0).fit(pd.DataFrame({"c": column}), STEPS)
    tests = [box.get_text() for box in boxes(plot_tree(model)) if "≤" in box.get_text()]
    assert len(set(tests)) == len(tests) == 3


def test_a_model_without_splits_is_drawn():
    model = cases.fit("single leaves")
    assert len(boxes(rendered(plot_tree(model)))) == 1
    assert not any(bar.get_width() for bar in rendered(plot_importance(model)).patches)


def test_bad_arguments_are_named():
    model = stump(STEPS, STEPS)
    with pytest.raises(ValueError, match="tree_index"):
        plot_tree(model, 1)
    with pytest.raises(ValueError, match="max_features"):
        plot_importance(model, max_features=0)


def test_a_bad_argument_gets_its_range_or_type():
    model = stump(STEPS, STEPS)
    with pytest.raises(ValueError, match="an int from -1 to 0, since the model has 1 trees"):
        plot_tree(model, 1.0)
    with pytest.raises(ValueError, match=r"max_features must be an int from 1 to 256.* Got None"):
        plot_importance(model, max_features=None)
    for plot in (plot_importance, plot_learning_curve, plot_tree):
        with pytest.raises(TypeError, match="ax must be one matplotlib Axes, not ndarray"):
            plot(model, ax=np.empty(2, object))
