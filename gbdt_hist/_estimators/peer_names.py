"""What LightGBM, XGBoost and CatBoost call their parameters, and which of ours each one is."""

from collections.abc import Collection, Iterable

#: By library, a line for each parameter that has aliases. Of two names given, the earlier wins.
_SYNONYMS = {
    "lightgbm": """
        objective app loss application objective_type
        boosting boost boosting_type
        num_iterations n_iter nrounds max_iter num_tree num_round num_trees num_rounds \
            num_iteration num_boost_round n_estimators
        learning_rate eta shrinkage_rate
        num_leaves max_leaf num_leaf max_leaves max_leaf_nodes
        num_threads n_jobs nthread nthreads num_thread
        seed random_seed random_state
        min_data_in_leaf min_data min_samples_leaf min_child_samples min_data_per_leaf
        min_sum_hessian_in_leaf min_hessian min_sum_hessian min_child_weight \
            min_sum_hessian_per_leaf
        bagging_fraction bagging sub_row subsample
        pos_bagging_fraction pos_bagging pos_sub_row pos_subsample
        neg_bagging_fraction neg_bagging neg_sub_row neg_subsample
        bagging_freq subsample_freq
        bagging_seed bagging_fraction_seed
        feature_fraction sub_feature colsample_bytree
        feature_fraction_bynode colsample_bynode sub_feature_bynode
        extra_trees extra_tree
        early_stopping_round early_stopping n_iter_no_change early_stopping_rounds
        max_delta_step max_leaf_output max_tree_output
        lambda_l1 reg_alpha l1_regularization
        lambda_l2 lambda reg_lambda l2_regularization
        min_gain_to_split min_split_gain
        drop_rate rate_drop
        top_k topk
        monotone_constraints mc monotonic_cst monotone_constraint
        monotone_constraints_method mc_method monotone_constraining_method
        monotone_penalty mc_penalty ms_penalty monotone_splits_penalty
        feature_contri fc fp feature_contrib feature_penalty
        forcedsplits_filename fs forced_splits forced_splits_file forced_splits_filename
        verbosity verbose
        linear_tree linear_trees
        max_bin max_bins
        bin_construct_sample_cnt subsample_for_bin
        data_random_seed data_seed
        is_enable_sparse sparse is_sparse enable_sparse
        enable_bundle bundle is_enable_bundle
        categorical_feature cat_column cat_feature categorical_column categorical_features
        num_class num_classes
        is_unbalance unbalance unbalanced_sets
        metric metrics metric_types
        metric_freq output_freq
        is_provide_training_metric train_metric training_metric is_training_metric
        eval_at map_at ndcg_at map_eval_at ndcg_eval_at
        task task_type
        tree_learner tree tree_type tree_learner_type
        device_type device
        histogram_pool_size hist_pool_size
        pre_partition is_pre_partition
        two_round two_round_loading use_two_round_loading
        save_binary is_save_binary is_save_binary_file
        header has_header
        num_machines num_machine
        local_listen_port port local_port
        machines nodes workers
        machine_list_filename mlist machine_list machine_list_file
    """,
    "xgboost": """
        n_estimators num_boost_round num_round
        learning_rate eta
        min_split_loss gamma
        reg_lambda lambda
        reg_alpha alpha
        n_jobs nthread
        random_state seed
    """,
    "catboost": """
        objective loss_function
        iterations n_estimators num_boost_round num_trees
        learning_rate eta
        depth max_depth
        max_leaves num_leaves
        min_data_in_leaf min_child_samples
        l2_leaf_reg reg_lambda
        border_count max_bin
        rsm colsample_bylevel
        random_seed random_state
        od_wait early_stopping_rounds
        custom_metric custom_loss
    """,
}

#: By library and main name, all names of the parameter.
ALIASES = {
    library: {names[0]: names for names in map(str.split, lines.strip().splitlines())}
    for library, lines in _SYNONYMS.items()
}

# Our parameter, and the main names of those that it stands for. LightGBM's `alpha` has two senses.
_COUNTERPARTS = {
    "loss": "objective",
    "max_iter": "num_iterations iterations",
    "learning_rate": "learning_rate",
    "max_leaf_nodes": "num_leaves",
    "max_depth": "depth",
    "min_samples_leaf": "min_data_in_leaf",
    "min_hessian_leaf": "min_sum_hessian_in_leaf",
    "l1_regularization": "lambda_l1 alpha",
    "l2_regularization": "lambda_l2 l2_leaf_reg",
    "min_split_gain": "min_gain_to_split min_split_loss",
    "max_leaf_value": "max_delta_step",
    "max_features_per_tree": "feature_fraction",
    "max_features": "feature_fraction_bynode rsm",
    "subsample": "bagging_fraction bagging_freq",
    "subsample_method": "sampling_method bootstrap_type",
    "goss_a": "top_rate data_sample_strategy",
    "goss_b": "other_rate",
    "dropout_rate": "drop_rate boosting booster",
    "random_thresholds": "extra_trees",
    "linear_leaves": "linear_tree",
    "efb_conflict_rate": "enable_bundle",
    "max_bins": "max_bin border_count",
    "categorical_features": "categorical_feature cat_features enable_categorical feature_types",
    "max_cat_to_onehot": "one_hot_max_size",
    "monotonic_cst": "monotone_constraints",
    "interaction_cst": "interaction_constraints",
    "n_iter_no_change": "early_stopping_round od_wait",
    "tol": "early_stopping_min_delta",
    "scoring": "metric eval_metric custom_metric",
    "class_weight": "is_unbalance scale_pos_weight class_weights auto_class_weights",
    "quantile": "alpha quantile_alpha",
    "huber_delta": "alpha huber_slope",
    "tweedie_power": "tweedie_variance_power",
    "verbose": "verbosity silent logging_level",
    "random_state": "seed",
    "n_jobs": "num_threads thread_count",
}

# Our argument or parameter, the arguments of their `fit` that it replaces, and how to use it.
_FIT_COUNTERPARTS = (
    ("X_val", "eval_set eval_X eval_y", "pass X_val and y_val, and any further sets in eval_sets"),
    ("eval_sets", "eval_names", "pass eval_sets, a dict from a name to (X, y)"),
    ("sample_weight_val", "eval_sample_weight sample_weight_eval_set", "pass sample_weight_val"),
    ("offset", "init_score base_margin baseline", "pass offset, here and to predict"),
    ("offset_val", "eval_init_score base_margin_eval_set", "pass offset_val"),
    ("qid", "group", "pass each row's query, as in qid=np.repeat(np.arange(len(group)), group)"),
    ("qid", "group_id", "pass qid"),
    ("qid_val", "eval_group eval_qid", "pass qid_val, the query of each row of X_val"),
    ("warm_start", "init_model xgb_model", "fit the same estimator again, with warm_start=True"),
    ("early_stopping", "callbacks", "set early_stopping or verbose, or call set_callbacks"),
    ("X", "feature_name", "pass X as a frame"),
)


def advice_on_fit_arguments(
    unknown: Iterable[str], arguments: Collection[str], parameters: Collection[str]
) -> str:
    """Sentences on what to do in place of each `unknown` argument of `fit`, if it is a peer's."""
    sentences = []
    for name in unknown:
        uses = [
            use
            for ours, theirs, use in _FIT_COUNTERPARTS
            if ours in (*arguments, *parameters) and name in theirs.split()
        ]
        if uses:
            sentences.append(f"For {name!r}, {uses[0]}.")
        elif ours := _listed([name] if name in parameters else counterparts(name, parameters)):
            sentences.append(f"For {name!r}, give the constructor {ours}.")
        elif name in ("eval_set", "eval_sets", "eval_X", "X_val"):
            sentences.append(f"For {name!r}, pass all rows in X, and say which to hold out in cv.")
    return " ".join(sentences)


def counterparts(name: str, known: Iterable[str]) -> list[str]:
    """Those of our `known` parameters that a peer's name stands for."""
    mains = {name} | {
        main for table in ALIASES.values() for main, names in table.items() if name in names
    }
    return [own for own in known if mains.intersection(_COUNTERPARTS.get(own, "").split())]


def advice_on_names(unknown: Iterable[str], known: Iterable[str]) -> str:
    """Sentences that give the `known` name for each `unknown` one. Empty if none is a peer's."""
    sentences = []
    for name in unknown:
        if ours := _listed(counterparts(name, known)):
            sentences.append(f"For {name!r}, use {ours}.")
    if sentences:
        sentences.append(
            "gbdt_hist.porting.convert_params translates the parameters of LightGBM, XGBoost and "
            "CatBoost, whose meanings and defaults differ too."
        )
    return " ".join(sentences)


def _listed(names: Iterable[str]) -> str:
    return " or ".join(map(repr, names))
