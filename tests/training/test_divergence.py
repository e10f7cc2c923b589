from dataclasses import replace

import numpy as np
import pytest

from gbdt_hist import HistGBRegressor
from gbdt_hist._model.checks import check_forest
from gbdt_hist._training.divergence import check_not_diverged


@pytest.mark.parametrize("value", [np.inf, np.nan, 1e308, 1e300])
@pytest.mark.parametrize(
    ("part", "name"),
    [("splits", "gain"), ("splits", "weight"), ("leaves", "value"), ("leaves", "weight")],
)
def test_a_forest_has_diverged_exactly_if_it_could_not_be_loaded(part, name, value):
    X = np.arange(100.0)[:, None]
    model = HistGBRegressor(max_iter=2).fit(X, X[:, 0])._model
    records = getattr(model.forest, part).copy()
    records[name][0] = value
    forest = replace(model.forest, **{part: records})
    try:
        check_forest(forest, model.schema)
    except ValueError:
        with pytest.raises(ValueError, match="diverged"):
            check_not_diverged(forest)
    else:
        check_not_diverged(forest)
