"""Exports of ordered categories, and of amounts that were read from text."""

import lightgbm
import numpy as np
import pandas as pd
import pytest

from gbdt_hist import HistGBRegressor
from gbdt_hist.export import from_lightgbm, to_lightgbm, to_onnx
from tests.export.cases import assert_same
from tests.export.test_onnx import assert_runs_alike

RNG = np.random.default_rng(0)
CODES, OTHERS, AMOUNTS = (
    RNG.choice([-1, 0, 1, 3, 4], 900),
    RNG.integers(6, size=900),
    RNG.random(900),
)
Y = np.where(CODES < 0, 2.5, CODES) + OTHERS % 2 + AMOUNTS


@pytest.mark.parametrize("levels", [["S", "M", "L", "XL", "XXL"], [9, 2, 7, 3, 0]])
def test_ordered_categories_are_exported_by_value(levels):
    size = pd.Categorical.from_codes(CODES, levels, ordered=True)
    X = pd.DataFrame({"size": size, "shop": pd.Categorical(OTHERS), "x": AMOUNTS})
    model = HistGBRegressor(max_iter=20).fit(X, Y)
    given = [*levels[::-1], levels[0] * 2, None]
    new = X[:70].assign(size=pd.Categorical(given * 10, ordered=True))
    assert_runs_alike(model, new)
    with pytest.warns(UserWarning, match="unseen level from a missing value.*'size'"):
        text = to_lightgbm(model)
    new = new[new["size"] != levels[0] * 2]
    assert_same(lightgbm.Booster(model_str=text).predict(new), model.predict(new))
    assert_same(from_lightgbm(text).predict(new), model.predict(new))


@pytest.mark.parametrize("export", [to_lightgbm, to_onnx])
def test_intervals_are_refused_with_a_way_to_keep_their_order(export):
    model = HistGBRegressor(max_iter=2).fit(pd.DataFrame({"band": pd.cut(AMOUNTS, 4)}), Y)
    with pytest.raises(ValueError, match=r"'band'.*rename_categories"):
        export(model)


def test_amounts_from_text_are_exported_as_numbers():
    X = pd.DataFrame({"price": AMOUNTS.round(2)})
    model = HistGBRegressor(max_iter=5).fit(X.map("${:.2f}".format), Y)
    assert_runs_alike(model, X)
    assert_same(lightgbm.Booster(model_str=to_lightgbm(model)).predict(X), model.predict(X))
