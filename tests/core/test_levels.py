"""Fisher splits of many levels, against a full sort."""

import numpy as np
import pytest

from tests.core.engine import grow_tree
from tests.reference.grower import gain_of


@pytest.mark.parametrize("l2", [0.0, 3.0])
@pytest.mark.parametrize("longest", [1, 5, 32, 10**6])
@pytest.mark.parametrize("n_levels", [5, 32, 33, 150, 700])
def test_the_split_is_the_best_run_from_either_end(n_levels, longest, l2):
    rng = np.random.default_rng(n_levels)
    codes = rng.permutation(np.arange(6000) % n_levels)
    gradient = 0.3 * rng.normal(size=n_levels)[codes] + rng.normal(size=6000) + 0.5
    hessian = rng.uniform(0.1, 2, 6000)
    order = np.argsort(np.bincount(codes, gradient) / np.bincount(codes, hessian))
    lengths = range(1, min(longest, (n_levels + 1) // 2) + 1)
    runs = [end[:length] for end in (order, order[::-1]) for length in lengths]
    gains = [gain_of(gradient, hessian, np.isin(codes, run), l2) for run in runs]
    # A rival that gains a little less must not cut the search short.
    rival = np.isin(codes, runs[np.argmax(gains)]) & (np.arange(6000) % 40 > 0)
    gains.append(gain_of(gradient, hessian, rival, l2))

    params = {"cat_smooth": 0, "cat_l2": 0, "max_cat_threshold": longest, "max_cat_to_onehot": 0}
    X = np.column_stack([codes, rival])
    tree, _ = grow_tree(
        X, gradient, hessian, [0], max_leaves=2, min_samples_leaf=1, l2=l2, **params
    )

    assert tree.splits["gain"][0] == pytest.approx(max(gains), rel=1e-7)
    assert tree.levels.tolist() == sorted([*runs, []][np.argmax(gains)])
