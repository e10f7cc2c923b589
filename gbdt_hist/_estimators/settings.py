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
        doc="The factor on each tree's values. 'auto' is 0.1, or with max_iter='auto' a rate that "
        "suits the number of rows.",
    )
    max_iter: int | str = parameter(
        100,
        integers(1),
        words("auto"),
        doc="Boosting rounds. A round has one tree per output, or one shared tree. 'auto' finds "
        "their number, up to 2,000, by early stopping, and then fits on all rows.",
    )
    multi_strategy: str = parameter(
        "auto",
        words("auto", "tree_per_output", "shared_tree"),
        doc="Whether each class, target, label or quantile has trees of its own, or a round is one "
        "tree with a vector in each leaf. Such rounds are faster, and two or three times as many "
        "are needed. 'auto' shares trees in long multiclass fits on up to 5,000 rows, where they "
        "are more accurate.",
    )
    max_leaf_nodes: int | None = parameter(
        31, integers(2, MAX_LEAVES), NONE, doc="The most leaves in a tree."
    )
    max_depth: int | None = parameter(
        None, integers(1), NONE, doc="The most splits between a tree's root and a leaf."
    )
    min_samples_leaf: int = parameter(
        20,
        integers(1, MAX_ROWS),
        doc="The fewest rows in a leaf, whatever their weights. With row sampling, sampled rows.",
    )
    linear_leaves: bool = parameter(
        False,
        BOOL,
        doc="Whether each leaf also has a ridge regression on the numeric features of its path. "
        "It suits smooth trends, and carries them on beyond the training range.",
    )
    min_hessian_leaf: float = parameter(
        0.02,
        floats("[0, inf)"),
        doc="The least sum of hessians in a leaf. It keeps trees from splitting rows whose class "
        "is already certain.",
    )
    l2_regularization: float | str = parameter(
        "auto",
        words("auto"),
        floats("[0, inf)"),
        doc="L2 penalty on leaf values: it is added to a leaf's hessian. 'auto' starts at up to 10 "
        "and decays as the training rows are fitted. It also prunes splits that noise explains "
        "for rare or skewed targets.",
    )
    l1_regularization: float = parameter(
        0.0, floats("[0, inf)"), doc="L1 penalty on leaf values: it shrinks a leaf's gradient to 0."
    )
    min_split_gain: float = parameter(
        0.0, floats("[0, inf)"), doc="The least gain of a split, which is twice the fall in loss."
    )
    max_leaf_value: float | None = parameter(
        None,
        floats("(0, inf)"),
        NONE,
        doc="The largest size of a leaf's value, on the raw score and before the learning rate. "
        "It helps with counts that have a very long tail.",
    )
    max_features: float | str = parameter(
        "auto",
        words("auto"),
        floats("(0, 1]"),
        doc="The share of the features, drawn anew, that each split may use. 'auto' is 1.0, or "
        "0.35 with max_iter='auto'.",
    )
    max_features_per_tree: float = parameter(
        1.0,
        floats("(0, 1]"),
        doc="The share of the columns, drawn anew, that each tree may use. The others take no "
        "time. `max_features` draws from these.",
    )
    random_thresholds: bool = parameter(
        False,
        BOOL,
        doc="Whether each split tries one random threshold for each feature, and not all. The "
        "model is smoother, and needs more rounds.",
    )
    path_smooth: float = parameter(
        0.0,
        floats("[0, inf)"),
        doc="Shrinks each node's value towards its parent's, as if that many rows with the "
        "parent's value were added. Small leaves move most.",
    )
    subsample: float = parameter(
        1.0, floats("(0, 1]"), doc="The share of the rows, drawn anew, that each tree is grown on."
    )
    subsample_method: str = parameter(
        "uniform",
        words("uniform", "mvs"),
        doc="How `subsample` draws. 'mvs' (minimal variance) favours rows with large gradients.",
    )
    goss_a: float | None = parameter(
        None,
        floats("[0, 1)"),
        NONE,
        doc="GOSS: each tree keeps this share of the rows, those with the largest gradients. "
        "Setting it or `goss_b` turns GOSS on; it is then 0.2 unless given.",
    )
    goss_b: float | None = parameter(
        None,
        floats("(0, 1]"),
        NONE,
        doc="GOSS: this share of all rows is drawn from the rest, and weighted by "
        "(1 - goss_a) / goss_b. With GOSS on it is 0.1 unless given.",
    )
    dropout_rate: float = parameter(
        0.0,
        floats("[0, 1]"),
        doc="DART: every other round, on average, is fitted without this share of the earlier "
        "rounds, up to about 50 of them, which are then scaled down.",
    )
    efb_conflict_rate: float | None = parameter(
        0.0,
        floats("[0, 1)"),
        NONE,
        doc="Mostly-zero features share a column if they are non-zero together on at most this "
        "share of the rows. 0.0 changes no result, and None turns bundling off.",
    )
    max_bins: int = parameter(
        255,
        integers(2, 65_535),
        doc="The most bins of a numeric feature, besides the one for missing values. A feature "
        "that gets more than 255 takes more time and memory.",
    )
    categorical_features: Any = parameter(
        "from_dtype",
        words("from_dtype"),
        ARRAY,
        NONE,
        doc="The categorical columns, as indices, names or a boolean mask. 'from_dtype' takes a "
        "frame's unordered category, enum and dictionary columns. Text is categorical too, unless "
        "it holds amounts or ISO dates.",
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
    target_statistics: bool = parameter(
        True,
        BOOL,
        doc="Whether a categorical column of many levels is split by its levels' ordered target "
        "statistics, and small levels are learnt where they show an effect.",
    )
    derived_features: bool = parameter(
        True,
        BOOL,
        doc="Whether a date also gives its calendar parts, and free text its words, where they "
        "show an effect. SHAP values and importances report the user's column.",
    )
    monotonic_cst: Any = parameter(
        None,
        instances("a dict", dict),
        ARRAY,
        NONE,
        doc="1 where predictions may only rise with a column, -1 where they may only fall, else 0: "
        "a value for each column, or a dict by name or index.",
    )
    interaction_cst: Any = parameter(
        None,
        words("pairwise", "no_interactions"),
        ARRAY,
        NONE,
        doc="Sets of columns, by name or index. All splits on the way to a leaf are on columns of "
        "one set. The columns that no set has form one more.",
    )
    warm_start: bool = parameter(
        False, BOOL, doc="Whether `fit` adds rounds to the fitted model, up to max_iter in all."
    )
    early_stopping: bool | str = parameter(
        "auto",
        words("auto"),
        BOOL,
        doc="Whether to stop when the score stalls, and keep the rounds up to the best one. 'auto' "
        "does so with X_val, cv, groups, over 10,000 rows or quantiles, and then learns the rows "
        "that it held out. True never learns them. With False, X_val is only scored.",
    )
    scoring: Scoring | Sequence[Scoring] | dict[str, Scoring] = parameter(
        "loss",
        *ONE_SCORING,
        SEVERAL_SCORINGS,
        doc="What `history_` records after each round. The first chooses the best round, and the "
        "fit goes on while it or the loss improves. None is the estimator's `score`.",
    )
    validation_fraction: float | None = parameter(
        0.1,
        floats("(0, 1)"),
        integers(1),
        NONE,
        doc="The share or number of rows held out for early stopping, unless X_val or cv is given. "
        "With None, the training rows are scored.",
    )
    cv: Any = parameter(
        None,
        integers(2),
        SPLITTER,
        Allowed("a list of splits", ARRAY.holds),
        NONE,
        doc="Early stopping and max_iter='auto' validate on its last split, such as the latest "
        "dates of TimeSeriesSplit. An int is so many folds, of whole groups if fit is given any.",
    )
    n_iter_no_change: int = parameter(
        10, integers(1), doc="Stop when this many rounds have not beaten the score before them."
    )
    tol: float = parameter(
        0.0, floats("[0, inf)"), doc="By how much a score must be beaten, in the score's own unit."
    )
    time_budget: float | None = parameter(
        None,
        floats("(0, inf)"),
        NONE,
        doc="Seconds for the whole fit, which ends with the rounds that it has by then. It always "
        "reads the data and runs one round.",
    )
    verbose: int = parameter(
        0,
        integers(0),
        BOOL,
        doc="From 1, show a progress bar with the latest scores, and one for each pass "
        "over data that is read in batches.",
    )
    random_state: int | np.random.RandomState | np.random.Generator | None = parameter(
        None,
        integers(0, 2**32 - 1),
        instances("a RandomState", np.random.RandomState),
        instances("a Generator", np.random.Generator),
        NONE,
        doc="Seeds all sampling, and the rows that early stopping holds out. With None those "
        "rows are always the same, so a fit that samples nothing repeats.",
    )
    n_jobs: int | None = parameter(
        None,
        Allowed(f"{_JOBS.text} other than 0", lambda value: _JOBS.holds(value) and value != 0),
        NONE,
        doc="Threads; the model is the same for any number. None is as many as the process may "
        "use (affinity, CPU quota, OMP_NUM_THREADS) and the work can gain from. -1 is all cores, "
        "-2 all but one.",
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
