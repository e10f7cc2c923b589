from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from .._core.common.threads import Team
from .._input.shard import WHOLE, Shard
from .._input.targets import read_queries, read_weights
from .._model.checks import require
from .._training.queries import Queries
from .._training.ranking import LambdaRank, ndcg_scorer
from .._training.rows import training_order
from .arguments import ONE_MACHINE, Given, Placement, read_eval_sets
from .base import VALIDATION_REQUESTS, BaseHistGB
from .parameters import estimator
from .streaming import with_named_columns
from .task import Task, targets_by_rows
from .threads import count_threads


@estimator
class HistGBRanker(BaseHistGB):
    """Gradient-boosted trees that order the rows of each query by relevance (LambdaMART).

    Parameters
    ----------
    learning_rate : 'auto' or a float in (0, inf), default='auto'
        Multiplies each tree's leaf values. A lower rate needs more rounds. 'auto' is 0.1, or
        with max_iter='auto' from 0.03 to 0.1, rising with the number of rows.

    max_iter : an int of at least 1 or 'auto', default=100
        The maximum number of boosting rounds. A round adds one tree per output, or one shared
        tree. 'auto' chooses the number, up to 2,000, on held-out rows, and then fits on all
        rows.

    multi_strategy : 'auto', 'tree_per_output', 'shared_tree', default='auto'
        How to fit several outputs (classes, targets, labels or quantiles). 'tree_per_output'
        grows a tree for each in every round. 'shared_tree' grows one tree with a vector in each
        leaf, so rounds are faster, but two or three times as many are needed. 'auto' shares
        trees in multiclass fits of many rounds on up to 5,000 rows, where that is more
        accurate.

    max_leaf_nodes : an int from 2 to 1048576 or None, default=31
        The maximum number of leaves in a tree. None means no limit.

    max_depth : an int of at least 1 or None, default=None
        The maximum number of splits between a tree's root and a leaf. None means no limit.

    min_samples_leaf : an int from 1 to 2147483647, default=20
        The minimum number of rows in a leaf, whatever their weights. With `subsample` or GOSS,
        only the sampled rows count.

    linear_leaves : a bool, default=False
        Whether each leaf also fits a ridge regression on the numeric features that are split on
        above it. This suits smooth trends, and extrapolates them. It cannot be combined with
        `monotonic_cst`.

    min_hessian_leaf : a float in [0, inf), default=0.02
        The minimum sum of hessians (second derivatives of the loss) in a leaf. It keeps trees
        from splitting rows whose class is already certain.

    l2_regularization : 'auto' or a float in [0, inf), default='auto'
        The L2 penalty on leaf values, which is added to a leaf's sum of hessians. 'auto' starts
        at up to 10 and decays as the training error falls. For rare or skewed targets, 'auto'
        also prunes splits that gain no more than noise would.

    l1_regularization : a float in [0, inf), default=0.0
        The L1 penalty on leaf values. A leaf's sum of gradients is shrunk towards 0 by this
        amount.

    min_split_gain : a float in [0, inf), default=0.0
        The minimum gain of a split. The gain is twice the estimated reduction of the loss,
        summed over rows.

    max_leaf_value : a float in (0, inf) or None, default=None
        The maximum absolute value of a leaf, on the scale of the raw score and before the
        learning rate. It helps with heavy-tailed counts. None means no limit.

    max_features : 'auto' or a float in (0, 1], default='auto'
        The fraction of the features that is drawn at random for each split. 'auto' is 1.0, or
        0.35 with max_iter='auto'.

    max_features_per_tree : a float in (0, 1], default=1.0
        The fraction of the features that is drawn at random for each tree, which also speeds up
        the fit. `max_features` then draws from these.

    random_thresholds : a bool, default=False
        Whether each split tries one random threshold per feature instead of all, as in
        extremely randomized trees. The model is smoother, and needs more rounds.

    path_smooth : a float in [0, inf), default=0.0
        Shrinks each node's value towards its parent's, as if the node had this many more rows
        with the parent's value. Small leaves move most.

    subsample : a float in (0, 1], default=1.0
        The fraction of the rows that is drawn at random for each tree. It cannot be combined
        with GOSS.

    subsample_method : 'uniform', 'mvs', default='uniform'
        How `subsample` draws rows. 'mvs' (minimal variance sampling) favours rows with large
        gradients.

    goss_a : a float in [0, 1) or None, default=None
        For gradient-based one-side sampling (GOSS), the fraction of the rows, those with the
        largest gradients, that each tree keeps. GOSS is on if this or `goss_b` is set, and None
        then means 0.2.

    goss_b : a float in (0, 1] or None, default=None
        For GOSS, the fraction of all rows that is drawn at random from those that `goss_a` does
        not keep. They are weighted by (1 - goss_a) / goss_b. With GOSS on, None means 0.1.

    dropout_rate : a float in [0, 1], default=0.0
        The dropout rate of DART. A random half of the rounds are fitted without this fraction
        of the earlier rounds (about 50 at most), which are then scaled down. 0.0 turns dropout
        off.

    efb_conflict_rate : a float in [0, 1) or None, default=0.0
        For exclusive feature bundling, which stores sparse features together: the fraction of
        the rows on which a bundle's features may be non-zero at once. 0.0 gives the same model
        as None, which turns bundling off.

    max_bins : an int from 2 to 65535, default=255
        The maximum number of bins of a numeric feature, besides the one for missing values. A
        feature that gets more than 255 takes more time and memory.

    categorical_features : 'from_dtype' or an array-like or None, default='from_dtype'
        The categorical columns, as indices, names or a boolean mask. 'from_dtype' takes a data
        frame's unordered category, enum and dictionary columns. Text columns are categorical
        too, unless they hold amounts or ISO dates.

    cat_smooth : a float in [0, inf), default=10.0
        A categorical split sorts the levels (categories) by gradient / (hessian + cat_smooth).
        Levels with fewer rows than this in the leaf are not sorted, and stay together.

    cat_l2 : a float in [0, inf), default=10.0
        An extra L2 penalty in the gain of a categorical split on sorted levels.

    max_cat_threshold : an int of at least 1, default=32
        The maximum number of levels that a categorical split separates from the rest.

    max_cat_to_onehot : an int of at least 0, default=4
        A categorical feature with at most this many levels is split one level against the rest.

    target_statistics : a bool, default=True
        Whether to use ordered target encoding, as CatBoost does, for categorical columns of
        many levels. It also lets trees learn rare levels, if a test finds that they affect the
        target.

    derived_features : a bool, default=True
        Whether to derive calendar parts (weekday, month and so on) from dates, and word counts
        from free text, if a test finds that they affect the target. SHAP values and importances
        are reported for the original column.

    monotonic_cst : a dict or an array-like or None, default=None
        Monotonic constraints: 1 where predictions may only increase with a column, -1 where
        they may only decrease, and 0 for none. Give a value for each column, or a dict by name
        or index.

    interaction_cst : 'pairwise', 'no_interactions' or an array-like or None, default=None
        Interaction constraints: sets of columns, by name or index. All splits on the path to a
        leaf use columns of one set. Columns that are in no set form one more set. 'pairwise'
        allows any two columns on a path, and 'no_interactions' only one.

    warm_start : a bool, default=False
        Whether `fit` adds rounds to the fitted model, up to `max_iter` in total, instead of
        starting again.

    early_stopping : 'auto' or a bool, default='auto'
        Whether to stop when the validation score stops improving, and keep the rounds up to the
        best one. 'auto' does so with X_val, cv, groups, quantile loss or over 10,000 rows, and
        afterwards also trains on any rows that it held out. True never trains on those rows.
        With False, X_val is only scored.

    scoring : 'loss' or a scorer's name or a callable or None or a list or dict of these, \
            default='loss'
        The scores that `history_` records after each round. The first chooses the best round,
        and the fit goes on while either that score or the loss improves. None is the
        estimator's `score` method.

    validation_fraction : a float in (0, 1) or an int of at least 1 or None, default=0.1
        The fraction (float) or number (int) of rows to hold out for early stopping, unless
        X_val or cv is given. With None, early stopping scores the training rows.

    cv : an int of at least 2 or a splitter or a list of splits or None, default=None
        Early stopping and max_iter='auto' validate on the last split of this cross-validator,
        such as the latest dates of TimeSeriesSplit. An int is a number of folds, which keep
        groups whole if `fit` is given `groups`.

    n_iter_no_change : an int of at least 1, default=10
        Early stopping ends the fit after this many rounds without an improvement of more than
        `tol`.

    tol : a float in [0, inf), default=0.0
        The amount, in the score's own unit, that a change must exceed to count as an
        improvement for early stopping.

    time_budget : a float in (0, inf) or None, default=None
        A time limit in seconds for the whole fit, which keeps the rounds that it has finished
        by then. Reading the data and the first round always run to their end.

    verbose : an int of at least 0 or a bool, default=0
        1 or more shows a progress bar with the latest scores, and one for each pass over data
        that is read in batches.

    random_state : an int from 0 to 4294967295 or a RandomState or a Generator or None, \
            default=None
        Seeds all sampling, and the choice of the rows that early stopping holds out. With None,
        early stopping always holds out the same rows, so a fit that makes no other random
        choice is still reproducible.

    n_jobs : an int from -1024 to 1024 other than 0 or None, default=None
        The number of threads, which never changes the model. None uses as many as the process
        is allowed (CPU affinity, CPU quota, OMP_NUM_THREADS), or fewer for small data. -1 is
        all cores, and -2 all but one.

    Attributes
    ----------
    n_features_in_ : int
        The number of columns seen in `fit`.

    feature_names_in_ : ndarray of shape (n_features,)
        The names of the columns seen in `fit`. Defined only if they had names.

    is_categorical_ : ndarray of shape (n_features,) or None
        Whether each column is categorical, or None if none is.

    feature_importances_ : ndarray of shape (n_features,)
        Each feature's fraction of the total gain of all splits.

    expected_value_ : float or ndarray of shape (n_outputs,)
        The base value of `shap_values`: the expected raw score, for each output if several.

    best_iteration_ : int
        The number of rounds that the model keeps. Predictions and exports use all of them.

    n_iter_ : int
        The number of rounds that were run, including those that early stopping then dropped.

    n_trees_per_iteration_ : int
        The number of trees in a round: one per output, or 1 if the outputs share their trees.

    learning_rate_ : float
        The learning rate that the fit used, with 'auto' resolved.

    do_early_stopping_ : bool
        Whether the fit used early stopping. The search of max_iter='auto' does not count.

    history_ : dict of dicts of ndarrays
        The recorded scores, as `history_[rows][score]`. Higher is better, also for "loss". The
        rows are "train", "validation" and those of `eval_sets`, as far as they were scored.
        Each array has the score before the first round, and then one for each round.

    train_score_ : ndarray of shape (n_scored_rounds + 1,)
        The first `scoring` of the training rows, before any round and after each. Higher is
        better. It is empty if they were not scored.

    validation_score_ : ndarray of shape (n_scored_rounds + 1,)
        As `train_score_`, for the validation rows.

    n_bundles_ : int
        The number of columns that training stored, after sparse features were bundled. Derived
        features count too.

    Examples
    --------
    >>> from gbdt_hist import HistGBRanker
    >>> X, y, qid = [[0], [1]] * 30, [0, 2] * 30, [row // 6 for row in range(60)]
    >>> model = HistGBRanker().fit(X, y, qid=qid)
    >>> int(model.predict([[0], [1], [0]]).argmax())
    1
    """

    __metadata_request__fit = {**VALIDATION_REQUESTS, "qid": True, "qid_val": True}  # noqa: RUF012
    __metadata_request__score = {"qid": True}  # noqa: RUF012

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        qid: Any = None,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        qid_val: Any = None,
        eval_sets: Mapping[str, tuple[Any, ...]] | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The features. Missing values need no treatment. A pyarrow dataset or a polars LazyFrame
            is read in batches, and the other arguments may then name its columns.

        y : array-like of shape (n_samples,)
            Grades of relevance from 0 to 31. A row's gain is 2**y - 1.

        sample_weight : array-like of shape (n_samples,), default=None
            To weight a query, give each of its rows that weight. A row of weight zero is dropped.

        qid : array-like of shape (n_samples,)
            Required. Each row's query, as an integer or text. A query's rows need not be adjacent.

        groups : array-like of shape (n_samples,), default=None
            Each row's group, such as its customer. Early stopping and max_iter="auto" then hold
            out whole groups, or pass them to the splitter `cv`. A query lies within one group.

        X_val, y_val, sample_weight_val, qid_val : array-like, default=None
            A validation set, in the same forms as X, y, sample_weight and qid. It is scored after
            each round, and early stopping uses it instead of holding out queries of X.

        eval_sets : dict, default=None
            More sets to score after each round, as {name: (X, y, sample_weight, qid)}.
            Their scores go to `history_`, and never change the model.

        Returns
        -------
        self : object
            The fitted estimator.

        Examples
        --------
        >>> from gbdt_hist import HistGBRanker
        >>> X, y, qid = [[0], [1]] * 30, [0, 2] * 30, [row // 6 for row in range(60)]
        >>> HistGBRanker(max_iter=5).fit(X, y, qid=qid).n_iter_
        5
        """
        validation = Given(X_val, y_val, sample_weight_val, qid=qid_val)
        given = Given(X, y, sample_weight, qid=qid, groups=groups)
        return self._fit(given, validation, watched=read_eval_sets(eval_sets, given))

    def predict(self, X: Any) -> np.ndarray:
        """Predict the scores by which to order the rows.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the same columns as in `fit`. A list of dicts is matched by key, and a pyarrow
            dataset or a polars LazyFrame is read in batches.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            Within a query, a higher score ranks first.

        Examples
        --------
        >>> from gbdt_hist import HistGBRanker
        >>> X, y, qid = [[0], [1]] * 30, [0, 2] * 30, [row // 6 for row in range(60)]
        >>> scores = HistGBRanker().fit(X, y, qid=qid).predict([[0], [1]])
        >>> (-scores).argsort()
        array([1, 0])
        """
        return self._predict(X, None, np.ravel)

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Predict the scores after each round.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the same columns as in `fit`. A list of dicts is matched by key, and a pyarrow
            dataset or a polars LazyFrame is read in batches.

        Yields
        ------
        scores : ndarray of shape (n_samples,)
            As `predict`, for each of the `best_iteration_` rounds.

        Examples
        --------
        >>> from gbdt_hist import HistGBRanker
        >>> X, y, qid = [[0], [1]] * 30, [0, 2] * 30, [row // 6 for row in range(60)]
        >>> model = HistGBRanker(max_iter=2).fit(X, y, qid=qid)
        >>> [scores.shape for scores in model.staged_predict(X)]
        [(60,), (60,)]
        """
        yield from self._predict_stages(X, None, np.ravel)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, qid: Any = None) -> float:
        """Compute the mean NDCG at rank 10.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the same columns as in `fit`. A list of dicts is matched by key, and a pyarrow
            dataset or a polars LazyFrame is read in batches.

        y : array-like of shape (n_samples,)
            The true grades of relevance, or their column's name in a dataset or LazyFrame.

        sample_weight : array-like of shape (n_samples,), default=None
            To weight a query, give each of its rows that weight.

        qid : array-like of shape (n_samples,)
            Required. Each row's query, as in `fit`.

        Returns
        -------
        score : float
            From 0 to 1. A query with no relevant row scores 1.

        Examples
        --------
        >>> from gbdt_hist import HistGBRanker
        >>> X, y, qid = [[0], [1]] * 30, [0, 2] * 30, [row // 6 for row in range(60)]
        >>> round(HistGBRanker().fit(X, y, qid=qid).score(X, y, qid=qid), 3)
        1.0
        """
        X, y, sample_weight, qid = with_named_columns(
            self, X, y=y, sample_weight=sample_weight, qid=qid
        )
        scores = self.predict(X)
        n_rows = len(scores)
        relevance = self._read_task(y, n_rows, None, WHOLE).y
        LambdaRank().check_targets(relevance, "y")
        weights, queries = read_weights(sample_weight, n_rows), read_queries(_required(qid), n_rows)
        assert queries is not None
        if (rows := training_order(weights, queries)) is not None:
            scores, relevance, queries = scores[rows], relevance[:, rows], queries[rows]
            weights = None if weights is None else weights[rows]
        with Team(count_threads(self.n_jobs, n_rows)) as team:
            return ndcg_scorer(relevance[0], scores, Queries(queries), weights, team)()

    def _fit(
        self,
        given: Given,
        validation: Given,
        placement: Placement = ONE_MACHINE,
        watched: Mapping[str, Given] | None = None,
    ) -> Self:
        _required(given.qid)
        return super()._fit(given, validation, placement, watched)

    def _check_fitted_state(self) -> None:
        require(self._model.forest.n_outputs == 1, "a ranker has one score a row")

    def _read_task(self, y: Any, n_rows: int, weights: np.ndarray | None, shard: Shard) -> Task:
        relevance = targets_by_rows(y, n_rows)
        if len(relevance) > 1:
            raise ValueError(
                f"y should be a 1d array of relevance, got {len(relevance)} columns. "
                "Pass one of them, or combine them into one grade."
            )
        return Task(relevance, LambdaRank())


def _required(qid: Any) -> Any:
    if qid is None:
        raise ValueError(
            "HistGBRanker needs qid, the query of each row. Under cross-validation, pass it after "
            "sklearn.set_config(enable_metadata_routing=True), so that it reaches score too."
        )
    return qid
