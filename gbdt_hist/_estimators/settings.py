"""The parameters that all estimators share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._binning.binning import BinSettings
from .._input.schema import Schema
from .._input.source import MAX_ROWS
from .._training.auto_rounds import FEATURE_SHARE, learning_rate_for
from .._training.boosting import Settings
from .._training.learner import TreeSettings
from .._training.linear_leaves import numeric_features
from .._training.parallel_mode import ParallelMode
from .._training.sampling import MinimalVariance, OneSide, Sampling, Uniform
from .constraints import read_groups, read_monotone_signs
from .parameters import (
    ARRAY,
    BOOL,
    NONE,
    SPLITTER,
    Allowed,
    estimator,
    floats,
    instances,
    integers,
    parameter,
    words,
)
from .score_names import ONE_SCORING, SEVERAL_SCORINGS, Scoring

# These limits refuse absurd values before they take any memory.
MAX_LEAVES = 2**20
MAX_THREADS = 1024
_JOBS = integers(-MAX_THREADS, MAX_THREADS)


@estimator
class SharedParameters:
    learning_rate: float | str = parameter(
        "auto",
        words("auto"),
        floats("(0, inf)"),
        doc="Multiplies each tree's leaf values. A lower rate needs more rounds. 'auto' is 0.1, or "
        "with max_iter='auto' from 0.03 to 0.1, rising with the number of rows.",
    )
    max_iter: int | str = parameter(
        100,
        integers(1),
        words("auto"),
        doc="The maximum number of boosting rounds. A round adds one tree per output, or one "
        "shared tree. 'auto' chooses the number, up to 2,000, on held-out rows, and then fits on "
        "all rows.",
    )
    multi_strategy: str = parameter(
        "auto",
        words("auto", "tree_per_output", "shared_tree"),
        doc="How to fit several outputs (classes, targets, labels or quantiles). 'tree_per_output' "
        "grows a tree for each in every round. 'shared_tree' grows one tree with a vector in each "
        "leaf, so rounds are faster, but two or three times as many are needed. 'auto' shares "
        "trees in multiclass fits of many rounds on up to 5,000 rows, where that is more accurate.",
    )
    max_leaf_nodes: int | None = parameter(
        31,
        integers(2, MAX_LEAVES),
        NONE,
        doc="The maximum number of leaves in a tree. None means no limit.",
    )
    max_depth: int | None = parameter(
        None,
        integers(1),
        NONE,
        doc="The maximum number of splits between a tree's root and a leaf. None means no limit.",
    )
    min_samples_leaf: int = parameter(
        20,
        integers(1, MAX_ROWS),
        doc="The minimum number of rows in a leaf, whatever their weights. With `subsample` or "
        "GOSS, only the sampled rows count.",
    )
    linear_leaves: bool = parameter(
        False,
        BOOL,
        doc="Whether each leaf also fits a ridge regression on the numeric features that are split "
        "on above it. This suits smooth trends, and extrapolates them. It cannot be combined with "
        "`monotonic_cst`.",
    )
    min_hessian_leaf: float = parameter(
        0.02,
        floats("[0, inf)"),
        doc="The minimum sum of hessians (second derivatives of the loss) in a leaf. It keeps "
        "trees from splitting rows whose class is already certain.",
    )
    l2_regularization: float | str = parameter(
        "auto",
        words("auto"),
        floats("[0, inf)"),
        doc="The L2 penalty on leaf values, which is added to a leaf's sum of hessians. 'auto' "
        "starts at up to 10 and decays as the training error falls. For rare or skewed targets, "
        "'auto' also prunes splits that gain no more than noise would.",
    )
    l1_regularization: float = parameter(
        0.0,
        floats("[0, inf)"),
        doc="The L1 penalty on leaf values. A leaf's sum of gradients is shrunk towards 0 by this "
        "amount.",
    )
    min_split_gain: float = parameter(
        0.0,
        floats("[0, inf)"),
        doc="The minimum gain of a split. The gain is twice the estimated reduction of the loss, "
        "summed over rows.",
    )
    max_leaf_value: float | None = parameter(
        None,
        floats("(0, inf)"),
        NONE,
        doc="The maximum absolute value of a leaf, on the scale of the raw score and before the "
        "learning rate. It helps with heavy-tailed counts. None means no limit.",
    )
    max_features: float | str = parameter(
        "auto",
        words("auto"),
        floats("(0, 1]"),
        doc="The fraction of the features that is drawn at random for each split. 'auto' is 1.0, "
        "or 0.35 with max_iter='auto'.",
    )
    max_features_per_tree: float = parameter(
        1.0,
        floats("(0, 1]"),
        doc="The fraction of the features that is drawn at random for each tree, which also speeds "
        "up the fit. `max_features` then draws from these.",
    )
    random_thresholds: bool = parameter(
        False,
        BOOL,
        doc="Whether each split tries one random threshold per feature instead of all, as in "
        "extremely randomized trees. The model is smoother, and needs more rounds.",
    )
    path_smooth: float = parameter(
        0.0,
        floats("[0, inf)"),
        doc="Shrinks each node's value towards its parent's, as if the node had this many more "
        "rows with the parent's value. Small leaves move most.",
    )
    subsample: float = parameter(
        1.0,
        floats("(0, 1]"),
        doc="The fraction of the rows that is drawn at random for each tree. It cannot be combined "
        "with GOSS.",
    )
    subsample_method: str = parameter(
        "uniform",
        words("uniform", "mvs"),
        doc="How `subsample` draws rows. 'mvs' (minimal variance sampling) favours rows with large "
        "gradients.",
    )
    goss_a: float | None = parameter(
        None,
        floats("[0, 1)"),
        NONE,
        doc="For gradient-based one-side sampling (GOSS), the fraction of the rows, those with the "
        "largest gradients, that each tree keeps. GOSS is on if this or `goss_b` is set, and None "
        "then means 0.2.",
    )
    goss_b: float | None = parameter(
        None,
        floats("(0, 1]"),
        NONE,
        doc="For GOSS, the fraction of all rows that is drawn at random from those that `goss_a` "
        "does not keep. They are weighted by (1 - goss_a) / goss_b. With GOSS on, None means 0.1.",
    )
    dropout_rate: float = parameter(
        0.0,
        floats("[0, 1]"),
        doc="The dropout rate of DART. A random half of the rounds are fitted without this "
        "fraction of the earlier rounds (about 50 at most), which are then scaled down. 0.0 turns "
        "dropout off.",
    )
    efb_conflict_rate: float | None = parameter(
        0.0,
        floats("[0, 1)"),
        NONE,
        doc="For exclusive feature bundling, which stores sparse features together: the fraction "
        "of the rows on which a bundle's features may be non-zero at once. 0.0 gives the same "
        "model as None, which turns bundling off.",
    )
    max_bins: int = parameter(
        255,
        integers(2, 65_535),
        doc="The maximum number of bins of a numeric feature, besides the one for missing values. "
        "A feature that gets more than 255 takes more time and memory.",
    )
    categorical_features: Any = parameter(
        "from_dtype",
        words("from_dtype"),
        ARRAY,
        NONE,
        doc="The categorical columns, as indices, names or a boolean mask. 'from_dtype' takes a "
        "data frame's unordered category, enum and dictionary columns. Text columns are "
        "categorical too, unless they hold amounts or ISO dates.",
    )
    cat_smooth: float = parameter(
        10.0,
        floats("[0, inf)"),
        doc="A categorical split sorts the levels (categories) by gradient / (hessian + "
        "cat_smooth). Levels with fewer rows than this in the leaf are not sorted, and stay "
        "together.",
    )
    cat_l2: float = parameter(
        10.0,
        floats("[0, inf)"),
        doc="An extra L2 penalty in the gain of a categorical split on sorted levels.",
    )
    max_cat_threshold: int = parameter(
        32,
        integers(1),
        doc="The maximum number of levels that a categorical split separates from the rest.",
    )
    max_cat_to_onehot: int = parameter(
        4,
        integers(0),
        doc="A categorical feature with at most this many levels is split one level against the "
        "rest.",
    )
    target_statistics: bool = parameter(
        True,
        BOOL,
        doc="Whether to use ordered target encoding, as CatBoost does, for categorical columns of "
        "many levels. It also lets trees learn rare levels, if a test finds that they affect the "
        "target.",
    )
    derived_features: bool = parameter(
        True,
        BOOL,
        doc="Whether to derive calendar parts (weekday, month and so on) from dates, and word "
        "counts from free text, if a test finds that they affect the target. SHAP values and "
        "importances are reported for the original column.",
    )
    monotonic_cst: Any = parameter(
        None,
        instances("a dict", dict),
        ARRAY,
        NONE,
        doc="Monotonic constraints: 1 where predictions may only increase with a column, -1 where "
        "they may only decrease, and 0 for none. Give a value for each column, or a dict by name "
        "or index.",
    )
    interaction_cst: Any = parameter(
        None,
        words("pairwise", "no_interactions"),
        ARRAY,
        NONE,
        doc="Interaction constraints: sets of columns, by name or index. All splits on the path to "
        "a leaf use columns of one set. Columns that are in no set form one more set. 'pairwise' "
        "allows any two columns on a path, and 'no_interactions' only one.",
    )
    warm_start: bool = parameter(
        False,
        BOOL,
        doc="Whether `fit` adds rounds to the fitted model, up to `max_iter` in total, instead of "
        "starting again.",
    )
    early_stopping: bool | str = parameter(
        "auto",
        words("auto"),
        BOOL,
        doc="Whether to stop when the validation score stops improving, and keep the rounds up to "
        "the best one. 'auto' does so with X_val, cv, groups, quantile loss or over 10,000 rows, "
        "and afterwards also trains on any rows that it held out. True never trains on those rows. "
        "With False, X_val is only scored.",
    )
    scoring: Scoring | Sequence[Scoring] | dict[str, Scoring] = parameter(
        "loss",
        *ONE_SCORING,
        SEVERAL_SCORINGS,
        doc="The scores that `history_` records after each round. The first chooses the best "
        "round, and the fit goes on while either that score or the loss improves. None is the "
        "estimator's `score` method.",
    )
    validation_fraction: float | None = parameter(
        0.1,
        floats("(0, 1)"),
        integers(1),
        NONE,
        doc="The fraction (float) or number (int) of rows to hold out for early stopping, unless "
        "X_val or cv is given. With None, early stopping scores the training rows.",
    )
    cv: Any = parameter(
        None,
        integers(2),
        SPLITTER,
        Allowed("a list of splits", ARRAY.holds),
        NONE,
        doc="Early stopping and max_iter='auto' validate on the last split of this "
        "cross-validator, such as the latest dates of TimeSeriesSplit. An int is a number of "
        "folds, which keep groups whole if `fit` is given `groups`.",
    )
    n_iter_no_change: int = parameter(
        10,
        integers(1),
        doc="Early stopping ends the fit after this many rounds without an improvement of more "
        "than `tol`.",
    )
    tol: float = parameter(
        0.0,
        floats("[0, inf)"),
        doc="The amount, in the score's own unit, that a change must exceed to count as an "
        "improvement for early stopping.",
    )
    time_budget: float | None = parameter(
        None,
        floats("(0, inf)"),
        NONE,
        doc="A time limit in seconds for the whole fit, which keeps the rounds that it has "
        "finished by then. Reading the data and the first round always run to their end.",
    )
    verbose: int = parameter(
        0,
        integers(0),
        BOOL,
        doc="1 or more shows a progress bar with the latest scores, and one for each pass over "
        "data that is read in batches.",
    )
    random_state: int | np.random.RandomState | np.random.Generator | None = parameter(
        None,
        integers(0, 2**32 - 1),
        instances("a RandomState", np.random.RandomState),
        instances("a Generator", np.random.Generator),
        NONE,
        doc="Seeds all sampling, and the choice of the rows that early stopping holds out. With "
        "None, early stopping always holds out the same rows, so a fit that makes no other random "
        "choice is still reproducible.",
    )
    n_jobs: int | None = parameter(
        None,
        Allowed(f"{_JOBS.text} other than 0", lambda value: _JOBS.holds(value) and value != 0),
        NONE,
        doc="The number of threads, which never changes the model. None uses as many as the "
        "process is allowed (CPU affinity, CPU quota, OMP_NUM_THREADS), or fewer for small data. "
        "-1 is all cores, and -2 all but one.",
    )

    def _settings(
        self, schema: Schema, seed: int, parallel_mode: ParallelMode, n_rows: int
    ) -> Settings:
        rate, share = (
            (learning_rate_for(n_rows), FEATURE_SHARE) if self.max_iter == "auto" else (0.1, 1.0)
        )
        monotone_signs = read_monotone_signs(self.monotonic_cst, schema)
        if self.linear_leaves and monotone_signs is not None:
            raise ValueError(
                "linear_leaves cannot honour monotonic_cst, since slopes let neighbouring leaves "
                "cross. Set linear_leaves=False or monotonic_cst=None."
            )
        return Settings(
            learning_rate=_or_auto(self.learning_rate, rate),
            seed=seed,
            l2_decays=self.l2_regularization == "auto",
            target_statistics=self.target_statistics,
            linear_features=numeric_features(schema) if self.linear_leaves else None,
            bins=BinSettings(
                max_bins=int(self.max_bins),
                min_samples_leaf=int(self.min_samples_leaf),
                conflict_rate=self.efb_conflict_rate,
                n_sharers=parallel_mode.block_sharers,
            ),
            tree=TreeSettings(
                max_leaves=int(self.max_leaf_nodes or MAX_LEAVES),
                max_depth=self.max_depth and int(self.max_depth),
                min_samples_leaf=int(self.min_samples_leaf),
                min_hessian=self.min_hessian_leaf,
                min_gain=self.min_split_gain,
                l1=self.l1_regularization,
                l2=_or_auto(self.l2_regularization, 0.0),
                cat_smooth=self.cat_smooth,
                cat_l2=self.cat_l2,
                max_cat_threshold=min(int(self.max_cat_threshold), MAX_ROWS),
                max_cat_to_onehot=min(int(self.max_cat_to_onehot), MAX_ROWS),
                max_features=_or_auto(self.max_features, share),
                max_features_per_tree=self.max_features_per_tree,
                random_thresholds=self.random_thresholds,
                path_smooth=self.path_smooth,
                max_value=self.max_leaf_value or np.inf,
                sampling=self._sampling(),
                parallel_mode=parallel_mode,
                monotone_signs=monotone_signs,
                interaction_groups=read_groups(self.interaction_cst, schema),
            ),
        )

    def _sampling(self) -> Sampling | None:
        if self.goss_a is None and self.goss_b is None:
            method = MinimalVariance if self.subsample_method == "mvs" else Uniform
            return None if self.subsample == 1 else method(self.subsample)
        if self.subsample < 1:
            raise ValueError(
                "GOSS (goss_a, goss_b) and subsample both choose each tree's rows. Set only one."
            )
        top = 0.2 if self.goss_a is None else self.goss_a
        other = 0.1 if self.goss_b is None else self.goss_b
        if top + other > 1:
            raise ValueError(f"goss_a + goss_b must be at most 1. Got {top} + {other}.")
        return OneSide(top, other)


def _or_auto(value: float | str, auto: float) -> float:
    return auto if isinstance(value, str) else value
