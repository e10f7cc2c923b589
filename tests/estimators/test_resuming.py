"""A warm start with changed parameters."""

import numpy as np
import pandas as pd
import pytest

from gbdt_hist import HistGBRegressor
from tests.problems import TASKS, problem, signal

X, Y = signal(1000)
X[:, 4] = np.arange(1000) % 5


def resume(first, changes, X=X, later_X=None):
    model = HistGBRegressor(max_iter=5, warm_start=True, **first).fit(X, Y)
    return model.set_params(max_iter=7, **changes).fit(X if later_X is None else later_X, Y)


@pytest.mark.parametrize(
    ("name", "first", "then"),
    [
        ("monotonic_cst", None, {1: 1}),
        ("monotonic_cst", {0: 1}, {0: -1}),
        ("monotonic_cst", {2: -1}, {2: 1}),
        ("interaction_cst", None, "pairwise"),
        ("interaction_cst", "pairwise", "no_interactions"),
        ("interaction_cst", [[0, 1]], [[0, 2]]),
        ("categorical_features", "from_dtype", [4]),
        ("categorical_features", [4], "from_dtype"),
        ("categorical_features", [4], None),
    ],
)
def test_what_the_earlier_trees_cannot_honour_is_refused(name, first, then):
    with pytest.raises(ValueError, match=f"warm_start cannot honour {name}"):
        resume({name: first}, {name: then})


@pytest.mark.parametrize(
    ("name", "first", "then"),
    [
        ("monotonic_cst", {0: 1, 2: -1}, [1, 0, 0, 0, 0]),
        ("interaction_cst", "no_interactions", [[0, 1]]),
        ("interaction_cst", [[0, 1]], None),
        ("categorical_features", [4], [False] * 4 + [True]),
    ],
)
def test_a_looser_or_respelled_parameter_is_accepted(name, first, then):
    assert resume({name: first}, {name: then}).n_iter_ == 7


@pytest.mark.parametrize("task", [task for task in TASKS if task != "classes"])
def test_unchanged_constraints_are_accepted(task):
    data = problem(task)
    model = data.fit(monotonic_cst={0: 1, 1: -1}, interaction_cst=[[0, 1], [1, 2]], subsample=0.7)
    assert model.set_params(warm_start=True, max_iter=16).fit(data.X, data.y, **data.extra).n_iter_


@pytest.mark.parametrize("choice", ["from_dtype", None, ["c"]])
def test_a_frame_keeps_its_categories(choice):
    frame = pd.DataFrame({"x": X[:, 0], "c": pd.Categorical(X[:, 4]), "t": X[:, 4].astype(str)})
    model = resume({"categorical_features": choice}, {}, frame, frame.astype({"c": float}))
    assert model.is_categorical_.tolist() == [False, choice is not None, True]
