"""The parameters that all estimators share."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._training.boosting import Settings
from .._training.learner import TreeSettings
from .parameters import (
    ARRAY,
    NONE,
    Allowed,
    estimator,
    floats,
    instances,
    integers,
    parameter,
    words,
)

MAX_LEAVES = 2**20
MAX_THREADS = 1024
_JOBS = integers(-MAX_THREADS, MAX_THREADS)


@estimator
class SharedParameters:
    learning_rate: float = parameter(
        0.1, floats("(0, inf)"), doc="The factor on each tree's values."
    )
    max_iter: int = parameter(
        100, integers(1), doc="Boosting rounds. A round has one tree per output."
    )
    max_leaf_nodes: int | None = parameter(
        31, integers(2, MAX_LEAVES), NONE, doc="The most leaves in a tree."
    )
    max_depth: int | None = parameter(
        None, integers(1), NONE, doc="The most splits between a tree's root and a leaf."
    )
    min_samples_leaf: int = parameter(
        20, integers(1), doc="The fewest training rows in a leaf, whatever their weights."
    )
    min_hessian_leaf: float = parameter(
        1e-3, floats("[0, inf)"), doc="The least sum of hessians in a leaf."
    )
    l2_regularization: float = parameter(
        0.0, floats("[0, inf)"), doc="L2 penalty on leaf values: it is added to a leaf's hessian."
    )
    max_bins: int = parameter(
        255,
        integers(2, 255),
        doc="The most bins of a numeric feature, besides the one for missing values.",
    )
    categorical_features: Any = parameter(
        "from_dtype",
        words("from_dtype"),
        ARRAY,
        NONE,
        doc="The categorical columns, as indices, names or a boolean mask. 'from_dtype' takes a "
        "frame's category, enum and dictionary columns. Text columns are always categorical.",
    )
    cat_smooth: float = parameter(
        10.0,
        floats("[0, inf)"),
        doc="Added to a level's hessian when levels are ranked for a split. Levels with fewer rows "
        "than this in a leaf are not ranked, and stay together.",
    )
    cat_l2: float = parameter(
        10.0, floats("[0, inf)"), doc="Further L2 penalty in the gain of a split of ranked levels."
    )
    max_cat_threshold: int = parameter(
        32, integers(1), doc="The most levels that one split sets apart from the rest."
    )
    max_cat_to_onehot: int = parameter(
        4,
        integers(0),
        doc="A feature with at most this many levels is split one level against the rest.",
    )
    early_stopping: bool = parameter(
        False, Allowed("False", lambda value: value is False), doc="All rounds are fitted."
    )
    random_state: int | np.random.RandomState | None = parameter(
        None,
        integers(0, 2**32 - 1),
        instances("a RandomState", np.random.RandomState),
        NONE,
        doc="Seeds all sampling. A fit that samples nothing gives the same model for every seed.",
    )
    n_jobs: int | None = parameter(
        None,
        Allowed(f"{_JOBS.text} other than 0", lambda value: _JOBS.holds(value) and value != 0),
        NONE,
        doc="Threads; the model is the same for any number. None is as many as the process may "
        "use (affinity, CPU quota, OMP_NUM_THREADS) and the work can gain from. -1 is all cores, "
        "-2 all but one.",
    )

    def _settings(self) -> Settings:
        return Settings(
            n_rounds=self.max_iter,
            learning_rate=self.learning_rate,
            max_bins=self.max_bins,
            seed=int(check_random_state(self.random_state).randint(2**32, dtype=np.uint32)),
            tree=TreeSettings(
                max_leaves=self.max_leaf_nodes or MAX_LEAVES,
                max_depth=self.max_depth,
                min_samples_leaf=self.min_samples_leaf,
                min_hessian=self.min_hessian_leaf,
                l2=self.l2_regularization,
                cat_smooth=self.cat_smooth,
                cat_l2=self.cat_l2,
                max_cat_threshold=self.max_cat_threshold,
                max_cat_to_onehot=self.max_cat_to_onehot,
            ),
        )
