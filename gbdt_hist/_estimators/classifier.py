from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from .._input.shard import Shard
from .._input.targets import has_several_columns, learn_labels, read_labels
from .._training.callable_loss import CallableClassLoss, LossFunction
from .._training.classification import BinaryLogLoss, MulticlassLogLoss
from .._training.losses import Loss
from .._training.rows import MISSING_LABEL, class_totals, weighted_rows, with_nan_for_missing
from .._warnings import warn
from .arguments import check_outputs
from .base import PointwiseHistGB
from .parameters import CALLABLE, NONE, estimator, floats, instances, parameter, words
from .predictions import ClassPredictions
from .task import Task, targets_by_rows

# Up to this many classes, y is never taken for a regression target, as in scikit-learn.
_FEW_CLASSES = 20
# Beyond this many, ImageNet's number, numbers are taken for one however often each occurs.
_MANY_CLASSES = 1000


@estimator
class HistGBClassifier(ClassPredictions, PointwiseHistGB):
    """Gradient-boosted trees for two or more classes, or for several labels.

    Parameters
    ----------
    loss : 'log_loss' or a callable, default='log_loss'
        The loss to minimise. A callable takes (y, raw), where y has each row's position in
        `classes_`, and returns (gradient, hessian) by the raw score, before weights.
        Probabilities are still the logistic function or the softmax of the raw score.

    learning_rate : 'auto' or a float in (0, inf), default='auto'
        The factor on each tree's values. 'auto' is 0.1, or with max_iter='auto' a rate that
        suits the number of rows.

    max_iter : an int of at least 1 or 'auto', default=100
        Boosting rounds. A round has one tree per output, or one shared tree. 'auto' finds their
        number, up to 2,000, by early stopping, and then fits on all rows.

    multi_strategy : 'auto', 'tree_per_output', 'shared_tree', default='auto'
        Whether each class, target, label or quantile has trees of its own, or a round is one
        tree with a vector in each leaf. Such rounds are faster, and two or three times as many
        are needed. 'auto' shares trees in long multiclass fits on up to 5,000 rows, where they
        are more accurate.

    max_leaf_nodes : an int from 2 to 1048576 or None, default=31
        The most leaves in a tree.

    max_depth : an int of at least 1 or None, default=None
        The most splits between a tree's root and a leaf.

    min_samples_leaf : an int from 1 to 2147483647, default=20
        The fewest rows in a leaf, whatever their weights. With row sampling, sampled rows.

    linear_leaves : a bool, default=False
        Whether each leaf also has a ridge regression on the numeric features of its path. It
        suits smooth trends, and carries them on beyond the training range.

    min_hessian_leaf : a float in [0, inf), default=0.02
        The least sum of hessians in a leaf. It keeps trees from splitting rows whose class is
        already certain.

    l2_regularization : 'auto' or a float in [0, inf), default='auto'
        L2 penalty on leaf values: it is added to a leaf's hessian. 'auto' starts at up to 10
        and decays as the training rows are fitted. It also prunes splits that noise explains
        for rare or skewed targets.

    l1_regularization : a float in [0, inf), default=0.0
        L1 penalty on leaf values: it shrinks a leaf's gradient to 0.

    min_split_gain : a float in [0, inf), default=0.0
        The least gain of a split, which is twice the fall in loss.

    max_leaf_value : a float in (0, inf) or None, default=None
        The largest size of a leaf's value, on the raw score and before the learning rate. It
        helps with counts that have a very long tail.

    max_features : 'auto' or a float in (0, 1], default='auto'
        The share of the features, drawn anew, that each split may use. 'auto' is 1.0, or 0.35
        with max_iter='auto'.

    max_features_per_tree : a float in (0, 1], default=1.0
        The share of the columns, drawn anew, that each tree may use. The others take no time.
        `max_features` draws from these.

    random_thresholds : a bool, default=False
        Whether each split tries one random threshold for each feature, and not all. The model
        is smoother, and needs more rounds.

    path_smooth : a float in [0, inf), default=0.0
        Shrinks each node's value towards its parent's, as if that many rows with the parent's
        value were added. Small leaves move most.

    subsample : a float in (0, 1], default=1.0
        The share of the rows, drawn anew, that each tree is grown on.

    subsample_method : 'uniform', 'mvs', default='uniform'
        How `subsample` draws. 'mvs' (minimal variance) favours rows with large gradients.

    goss_a : a float in [0, 1) or None, default=None
        GOSS: each tree keeps this share of the rows, those with the largest gradients. Setting
        it or `goss_b` turns GOSS on; it is then 0.2 unless given.

    goss_b : a float in (0, 1] or None, default=None
        GOSS: this share of all rows is drawn from the rest, and weighted by (1 - goss_a) /
        goss_b. With GOSS on it is 0.1 unless given.

    dropout_rate : a float in [0, 1], default=0.0
        DART: every other round, on average, is fitted without this share of the earlier rounds,
        up to about 50 of them, which are then scaled down.

    efb_conflict_rate : a float in [0, 1) or None, default=0.0
        Mostly-zero features share a column if they are non-zero together on at most this share
        of the rows. 0.0 changes no result, and None turns bundling off.

    max_bins : an int from 2 to 65535, default=255
        The most bins of a numeric feature, besides the one for missing values. A feature that
        gets more than 255 takes more time and memory.

    categorical_features : 'from_dtype' or an array-like or None, default='from_dtype'
        The categorical columns, as indices, names or a boolean mask. 'from_dtype' takes a
        frame's unordered category, enum and dictionary columns. Text is categorical too, unless
        it holds amounts or ISO dates.

    cat_smooth : a float in [0, inf), default=10.0
        Added to a level's hessian when levels are ranked for a split. Levels with fewer rows
        than this in a leaf are not ranked, and stay together.

    cat_l2 : a float in [0, inf), default=10.0
        Further L2 penalty in the gain of a split of ranked levels.

    max_cat_threshold : an int of at least 1, default=32
        The most levels that one split sets apart from the rest.

    max_cat_to_onehot : an int of at least 0, default=4
        A feature with at most this many levels is split one level against the rest.

    target_statistics : a bool, default=True
        Whether a categorical column of many levels is split by its levels' ordered target
        statistics, and small levels are learnt where they show an effect.

    derived_features : a bool, default=True
        Whether a date also gives its calendar parts, and free text its words, where they show
        an effect. SHAP values and importances report the user's column.

    monotonic_cst : a dict or an array-like or None, default=None
        1 where predictions may only rise with a column, -1 where they may only fall, else 0: a
        value for each column, or a dict by name or index.

    interaction_cst : 'pairwise', 'no_interactions' or an array-like or None, default=None
        Sets of columns, by name or index. All splits on the way to a leaf are on columns of one
        set. The columns that no set has form one more.

    warm_start : a bool, default=False
        Whether `fit` adds rounds to the fitted model, up to max_iter in all.

    early_stopping : 'auto' or a bool, default='auto'
        Whether to stop when the score stalls, and keep the rounds up to the best one. 'auto'
        does so with X_val, cv, groups, over 10,000 rows or quantiles, and then learns the rows
        that it held out. True never learns them. With False, X_val is only scored.

    scoring : 'loss' or a scorer's name or a callable or None or a list or dict of such, \
            default='loss'
        What `history_` records after each round. The first chooses the best round, and the fit
        goes on while it or the loss improves. None is the estimator's `score`.

    validation_fraction : a float in (0, 1) or an int of at least 1 or None, default=0.1
        The share or number of rows held out for early stopping, unless X_val or cv is given.
        With None, the training rows are scored.

    cv : an int of at least 2 or a splitter or a list of splits or None, default=None
        Early stopping and max_iter='auto' validate on its last split, such as the latest dates
        of TimeSeriesSplit. An int is so many folds, of whole groups if fit is given any.

    n_iter_no_change : an int of at least 1, default=10
        Stop when this many rounds have not beaten the score before them.

    tol : a float in [0, inf), default=0.0
        By how much a score must be beaten, in the score's own unit.

    time_budget : a float in (0, inf) or None, default=None
        Seconds for the whole fit, which ends with the rounds that it has by then. It always
        reads the data and runs one round.

    verbose : an int of at least 0 or a bool, default=0
        From 1, show a progress bar with the latest scores, and one for each pass over data that
        is read in batches.

    random_state : an int from 0 to 4294967295 or a RandomState or a Generator or None, \
            default=None
        Seeds all sampling, and the rows that early stopping holds out. With None those rows are
        always the same, so a fit that samples nothing repeats.

    n_jobs : an int from -1024 to 1024 other than 0 or None, default=None
        Threads; the model is the same for any number. None is as many as the process may use
        (affinity, CPU quota, OMP_NUM_THREADS) and the work can gain from. -1 is all cores, -2
        all but one.

    class_weight : a dict or 'balanced' or None, default=None
        A factor on the weights of each class's rows, validation rows included. 'balanced' gives
        every class the same total weight.

    multiclass_hessian : 'exact', 'scaled', 'doubled', default='exact'
        The hessian of log loss with K > 2 classes. 'exact' is p (1 - p), 'scaled' is K / (K -
        1) times that, as in LightGBM, and 'doubled' is XGBoost's. With the same one, a learning
        rate and penalties that were tuned there mean the same here.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted classes, in the order of the columns of `predict_proba`. With several labels,
        their numbers from 0.

    n_features_in_ : int
        The number of columns in `fit`.

    feature_names_in_ : ndarray of shape (n_features,)
        The names of the columns in `fit`. It exists only if they had names.

    is_categorical_ : ndarray of shape (n_features,) or None
        Whether each column is categorical, or None if none is.

    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the gain of all splits.

    expected_value_ : float or ndarray of shape (n_outputs,)
        The raw score from which `shap_values` start: one number, or one for each output.

    best_iteration_ : int
        The rounds that the model holds, and that predictions, explanations and exports use.

    n_iter_ : int
        The rounds that were run, including those that early stopping then dropped.

    n_trees_per_iteration_ : int
        The trees of a round: one for each output, or 1 if the outputs share their trees.

    learning_rate_ : float
        The learning rate that was used, also where it is 'auto'.

    do_early_stopping_ : bool
        Whether the fit used early stopping.

    history_ : dict of dicts of ndarrays
        The recorded scores, as `history_[rows][score]`. Higher is better, also for "loss". The
        rows are "train", "validation" and those of `eval_sets`, as far as they were scored.
        Each array has the score before the first round, and then one for each round.

    train_score_ : ndarray of shape (n_scored_rounds + 1,)
        The first score of the training rows in `history_`, or empty if they were not scored.

    validation_score_ : ndarray of shape (n_scored_rounds + 1,)
        The same for the validation rows.

    n_bundles_ : int
        The columns that were stored, after sparse features were bundled.

    Examples
    --------
    >>> from gbdt_hist import HistGBClassifier
    >>> X = [{"age": 23, "city": "Oslo"}, {"age": None, "city": "Rome"}] * 30
    >>> model = HistGBClassifier().fit(X, ["stays", "leaves"] * 30)
    >>> model.predict([{"age": None, "city": "Rome"}]).tolist()
    ['leaves']
    """

    loss: str | LossFunction = parameter(
        "log_loss",
        words("log_loss"),
        CALLABLE,
        doc="The loss to minimise. A callable takes (y, raw), where y has each row's position in "
        "`classes_`, and returns (gradient, hessian) by the raw score, before weights. "
        "Probabilities are still the logistic function or the softmax of the raw score.",
        kw_only=False,
    )
    class_weight: Mapping[Any, float] | str | None = parameter(
        None,
        instances("a dict", Mapping),
        words("balanced"),
        NONE,
        doc="A factor on the weights of each class's rows, validation rows included. "
        "'balanced' gives every class the same total weight.",
    )
    multiclass_hessian: str = parameter(
        "exact",
        words("exact", "scaled", "doubled"),
        doc="The hessian of log loss with K > 2 classes. 'exact' is p (1 - p), 'scaled' is "
        "K / (K - 1) times that, as in LightGBM, and 'doubled' is XGBoost's. With the same one, a "
        "learning rate and penalties that were tuned there mean the same here.",
    )

    def _read_task(self, y: Any, n_rows: int, weights: np.ndarray | None, shard: Shard) -> Task:
        if has_several_columns(y):
            if self.class_weight is not None:
                raise ValueError(
                    "class_weight cannot be used with a y of several labels. "
                    "Set class_weight=None, and weight the rows with sample_weight."
                )
            flags = _read_flags(y, n_rows, "y")
            return Task(flags, self._make_loss(2), np.arange(len(flags)))
        if self._resumes():
            classes, labels = self.classes_, read_labels(y, self.classes_, n_rows)
        else:
            classes, labels = learn_labels(y, n_rows, weighted_rows(weights), shard.cluster)
            _warn_if_like_regression(classes, labels, shard)
        check_outputs(len(classes))
        # A label that only rows of weight zero have is -1.
        labels = labels.clip(0).astype(np.int32)
        class_weights = self._class_weights(classes, labels, weights, shard)
        return Task(labels[None], self._make_loss(len(classes)), classes, class_weights)

    def _make_loss(self, n_classes: int) -> Loss:
        log_loss: Loss = BinaryLogLoss()
        if n_classes > 2:
            factors = {"exact": 1.0, "scaled": n_classes / (n_classes - 1), "doubled": 2.0}
            log_loss = MulticlassLogLoss(n_classes, factors[self.multiclass_hessian])
        return CallableClassLoss(self.loss, log_loss) if callable(self.loss) else log_loss

    def _class_weights(
        self, classes: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, shard: Shard
    ) -> np.ndarray | None:
        if self.class_weight is None:
            return None
        if isinstance(self.class_weight, str):
            weights = None if weights is None else weights[shard.own]
            totals = class_totals(labels[shard.own], len(classes), weights, shard.cluster)
            return totals.max() / np.where(totals > 0, totals, np.inf)
        names, given = classes.tolist(), self.class_weight
        # A fold may lack a class. But an unknown key beside a class without a key is a typo.
        if given.keys() - set(names) and set(names) - given.keys():
            raise ValueError(
                f"class_weight has the keys {list(given)!r:.200}, "
                f"but the classes are {names!r:.200}. "
                "Use the labels of y as its keys."
            )
        factors = [given.get(name, 1.0) for name in names]
        if not all(map(floats("[0, inf)").holds, factors)):
            raise ValueError(f"class_weight must be finite and not negative. Got {given!r:.200}.")
        return np.array(factors, np.float64)

    def _encode_targets(self, y: Any, n_rows: int, task: Task, name: str) -> np.ndarray:
        if len(task.y) > 1:
            return _read_flags(y, n_rows, name)
        assert task.classes is not None
        return read_labels(y, task.classes, n_rows, name=name).astype(np.int32)[None]

    def _decode_targets(self, y: np.ndarray) -> np.ndarray:
        return self.classes_[y[0]] if len(y) == 1 else with_nan_for_missing(y).T


def _read_flags(y: Any, n_rows: int, name: str) -> np.ndarray:
    flags = targets_by_rows(y, n_rows, name)
    is_missing = np.isnan(flags)
    if not ((flags == 0) | (flags == 1) | is_missing).all():
        raise ValueError(
            f"Unknown label type: a {name} of several columns must hold only 0 and 1, or "
            "missing values. For several targets of many classes, use MultiOutputClassifier."
        )
    return np.where(is_missing, MISSING_LABEL, flags).astype(np.int32)


def _warn_if_like_regression(classes: np.ndarray, labels: np.ndarray, shard: Shard) -> None:
    if len(classes) <= _FEW_CLASSES:
        return
    own = labels[shard.own]
    counts = class_totals(own[own >= 0], len(classes), None, shard.cluster)
    is_like_regression = 2 * len(classes) > counts.sum()
    if isinstance(classes[0], Real):
        # Classes are mostly numbered from 0 or 1, though a fold may lack a few. A quantity has
        # other values or wide gaps, and thins out to single rows at its ends.
        are_numbered = classes.min() >= 0 and classes.max() <= 1.1 * len(classes)
        is_like_regression |= counts.min() == 1 and not are_numbered
        is_like_regression |= len(classes) > _MANY_CLASSES
    if is_like_regression:
        warn(
            f"y has {len(classes):,} classes in {counts.sum():,.0f} rows, so it looks like a "
            "regression target. Each class costs time and memory, and their order is ignored. "
            "If y is a quantity, use HistGBRegressor.",
        )
