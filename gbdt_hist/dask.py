"""Estimators that fit on a Dask cluster, and predict lazily."""

from ._estimators.classifier import HistGBClassifier
from ._estimators.parameters import estimator
from ._estimators.ranker import HistGBRanker
from ._estimators.regressor import HistGBRegressor
from ._extras import import_extra

import_extra("distributed", "dask")

from ._cluster.dask_estimator import OnDask  # noqa: E402

__all__ = ["DaskHistGBClassifier", "DaskHistGBRanker", "DaskHistGBRegressor"]


@estimator
class DaskHistGBClassifier(OnDask, HistGBClassifier):
    """`HistGBClassifier` for Dask arrays and frames.

    `fit` takes a Dask array or frame as X, and runs on the workers that hold its partitions.
    Predictions for such an X are lazy Dask arrays.

    Parameters
    ----------
    loss, learning_rate, max_iter, multi_strategy, max_leaf_nodes, max_depth : various
        As for `HistGBClassifier`.

    min_samples_leaf, linear_leaves, min_hessian_leaf, l2_regularization : various
        As for `HistGBClassifier`.

    l1_regularization, min_split_gain, max_leaf_value, max_features : various
        As for `HistGBClassifier`.

    max_features_per_tree, random_thresholds, path_smooth, subsample : various
        As for `HistGBClassifier`.

    subsample_method, goss_a, goss_b, dropout_rate, efb_conflict_rate, max_bins : various
        As for `HistGBClassifier`.

    categorical_features, cat_smooth, cat_l2, max_cat_threshold, max_cat_to_onehot : various
        As for `HistGBClassifier`.

    target_statistics, derived_features, monotonic_cst, interaction_cst, warm_start : various
        As for `HistGBClassifier`.

    early_stopping, scoring, validation_fraction, cv, n_iter_no_change, tol : various
        As for `HistGBClassifier`.

    time_budget, verbose, random_state, n_jobs, class_weight, multiclass_hessian : various
        As for `HistGBClassifier`.

    client : a distributed.Client or None, default=None
        The cluster to fit on. None is the current client. It is left out of pickles.

    tree_learner : 'data', 'feature', 'voting', default='data'
        How the workers share the work. 'data' leaves the rows where they are, and merges
        histograms. 'feature' copies all rows to every worker, and divides the features.
        'voting' merges only the histograms of the features that the workers elect.

    top_k : an int of at least 1, default=20
        For 'voting', the number of features that each worker votes for at a leaf.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted classes, in the order of the columns of `predict_proba`. With several labels,
        the indices of the columns of y.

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
    `scheduler_address` is your cluster's. Without it, `Client` starts one on this machine.

    >>> import dask.array as da
    >>> from distributed import Client
    >>> from gbdt_hist.dask import DaskHistGBClassifier
    >>> X = da.arange(60, chunks=30)[:, None]
    >>> y = X[:, 0] >= 30
    >>> with Client(scheduler_address):
    ...     model = DaskHistGBClassifier(max_iter=5).fit(X, y)
    ...     print(model.predict(X).compute()[[0, -1]])
    [False  True]
    """


@estimator
class DaskHistGBRegressor(OnDask, HistGBRegressor):
    """`HistGBRegressor` for Dask arrays and frames.

    `fit` takes a Dask array or frame as X, and runs on the workers that hold its partitions.
    Predictions for such an X are lazy Dask arrays.

    Parameters
    ----------
    loss, learning_rate, max_iter, multi_strategy, max_leaf_nodes, max_depth : various
        As for `HistGBRegressor`.

    min_samples_leaf, linear_leaves, min_hessian_leaf, l2_regularization : various
        As for `HistGBRegressor`.

    l1_regularization, min_split_gain, max_leaf_value, max_features : various
        As for `HistGBRegressor`.

    max_features_per_tree, random_thresholds, path_smooth, subsample : various
        As for `HistGBRegressor`.

    subsample_method, goss_a, goss_b, dropout_rate, efb_conflict_rate, max_bins : various
        As for `HistGBRegressor`.

    categorical_features, cat_smooth, cat_l2, max_cat_threshold, max_cat_to_onehot : various
        As for `HistGBRegressor`.

    target_statistics, derived_features, monotonic_cst, interaction_cst, warm_start : various
        As for `HistGBRegressor`.

    early_stopping, scoring, validation_fraction, cv, n_iter_no_change, tol : various
        As for `HistGBRegressor`.

    time_budget, verbose, random_state, n_jobs, quantile, huber_delta : various
        As for `HistGBRegressor`.

    tweedie_power, scale_target : various
        As for `HistGBRegressor`.

    client : a distributed.Client or None, default=None
        The cluster to fit on. None is the current client. It is left out of pickles.

    tree_learner : 'data', 'feature', 'voting', default='data'
        How the workers share the work. 'data' leaves the rows where they are, and merges
        histograms. 'feature' copies all rows to every worker, and divides the features.
        'voting' merges only the histograms of the features that the workers elect.

    top_k : an int of at least 1, default=20
        For 'voting', the number of features that each worker votes for at a leaf.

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
    `scheduler_address` is your cluster's. Without it, `Client` starts one on this machine.

    >>> import dask.array as da
    >>> from distributed import Client
    >>> from gbdt_hist.dask import DaskHistGBRegressor
    >>> X = da.arange(60, chunks=30)[:, None]
    >>> y = 2 * X[:, 0]
    >>> with Client(scheduler_address):
    ...     model = DaskHistGBRegressor(max_iter=5).fit(X, y)
    ...     print(model.predict(X).compute().shape)
    (60,)
    """


@estimator
class DaskHistGBRanker(OnDask, HistGBRanker):
    """`HistGBRanker` for Dask arrays and frames. A query may span partitions and workers.

    `fit` takes a Dask array or frame as X, and runs on the workers that hold its partitions.
    Predictions for such an X are lazy Dask arrays.

    Parameters
    ----------
    learning_rate, max_iter, multi_strategy, max_leaf_nodes, max_depth : various
        As for `HistGBRanker`.

    min_samples_leaf, linear_leaves, min_hessian_leaf, l2_regularization : various
        As for `HistGBRanker`.

    l1_regularization, min_split_gain, max_leaf_value, max_features : various
        As for `HistGBRanker`.

    max_features_per_tree, random_thresholds, path_smooth, subsample : various
        As for `HistGBRanker`.

    subsample_method, goss_a, goss_b, dropout_rate, efb_conflict_rate, max_bins : various
        As for `HistGBRanker`.

    categorical_features, cat_smooth, cat_l2, max_cat_threshold, max_cat_to_onehot : various
        As for `HistGBRanker`.

    target_statistics, derived_features, monotonic_cst, interaction_cst, warm_start : various
        As for `HistGBRanker`.

    early_stopping, scoring, validation_fraction, cv, n_iter_no_change, tol : various
        As for `HistGBRanker`.

    time_budget, verbose, random_state, n_jobs : various
        As for `HistGBRanker`.

    client : a distributed.Client or None, default=None
        The cluster to fit on. None is the current client. It is left out of pickles.

    tree_learner : 'data', 'feature', 'voting', default='data'
        How the workers share the work. 'data' leaves the rows where they are, and merges
        histograms. 'feature' copies all rows to every worker, and divides the features.
        'voting' merges only the histograms of the features that the workers elect.

    top_k : an int of at least 1, default=20
        For 'voting', the number of features that each worker votes for at a leaf.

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
    `scheduler_address` is your cluster's. Without it, `Client` starts one on this machine.

    >>> import dask.array as da
    >>> from distributed import Client
    >>> from gbdt_hist.dask import DaskHistGBRanker
    >>> X = da.arange(60, chunks=30)[:, None]
    >>> y = X[:, 0] // 30
    >>> qid = X[:, 0] % 5
    >>> with Client(scheduler_address):
    ...     model = DaskHistGBRanker(max_iter=5).fit(X, y, qid=qid)
    ...     print(round(model.score(X, y, qid=qid), 3))
    1.0
    """
