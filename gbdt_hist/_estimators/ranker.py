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

    Attributes
    ----------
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
            Each row's query, as an integer or text. A query's rows need not be adjacent.

        groups : array-like of shape (n_samples,), default=None
            Each row's group, such as its customer. Early stopping and max_iter="auto" then hold
            out whole groups, or pass them to the splitter `cv`. A query lies within one group.

        X_val, y_val, sample_weight_val, qid_val : array-like, default=None
            The same for the rows that early stopping scores. With them, no query is held out.

        eval_sets : dict, default=None
            More rows to score after each round, by name, as (X, y, sample_weight, qid).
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
            Rows with the columns of `fit`. A list of mappings is matched by key, and a pyarrow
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
            Rows with the columns of `fit`. A list of mappings is matched by key, and a pyarrow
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
            Rows with the columns of `fit`. A list of mappings is matched by key, and a pyarrow
            dataset or a polars LazyFrame is read in batches.

        y : array-like of shape (n_samples,)
            The true grades of relevance, or their column's name in a dataset or LazyFrame.

        sample_weight : array-like of shape (n_samples,), default=None
            To weight a query, give each of its rows that weight.

        qid : array-like of shape (n_samples,)
            Each row's query, as in `fit`.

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
