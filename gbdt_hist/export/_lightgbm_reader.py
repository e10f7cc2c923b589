"""Makes an estimator of LightGBM's text model."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.tree import LEAF, SPLIT, Tree, divided_leaves
from .._data.column import Dtype
from .._estimators.base import BaseHistGB
from .._estimators.classifier import HistGBClassifier
from .._estimators.parameters import check_parameters
from .._estimators.ranker import HistGBRanker
from .._estimators.regressor import HistGBRegressor
from .._model.checks import check_children, check_forest
from .._model.describe import feature_labels, sum_below
from .._model.forest import Forest
from .._model.model import Link, Model
from . import _lightgbm_format as lightgbm
from ._lightgbm_columns import Columns, read_columns
from ._lightgbm_text import Document, TreeBlock, damaged, parse

# One short threshold on an ordered category column becomes a set of up to all of its levels.
_MOST_LEVELS_IN_SETS = 2**26
# LightGBM's gains and hessians are float32, and may have overflowed.
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_LOSSES = {objective: loss for loss, objective in lightgbm.REGRESSION_OBJECTIVES.items()}


class _Task(NamedTuple):
    estimator: BaseHistGB
    link: Link
    #: What LightGBM multiplies the raw score by before the link.
    factor: float = 1.0


def from_lightgbm(
    text: str,
    *,
    feature_names: Sequence[str] | None = None,
    category_columns: Sequence[int | str] | None = None,
    classes: Any = None,
) -> Any:
    """A fitted estimator that predicts as the LightGBM model does.

    Parameters
    ----------
    text : str
        What `Booster.model_to_string` returns, or `Booster.save_model` writes.

    feature_names : sequence of str, default=None
        The names of the columns. By default they are those in the text, where LightGBM has put
        underscores for spaces, and input may have either spelling.

    category_columns : sequence of str or int, default=None
        The columns of the training frame that had pandas' category type. They are needed only
        where the text leaves them in doubt, and an error then asks for them.

    classes : array-like, default=None
        A classifier's labels, such as `LGBMClassifier.classes_`. The text has none, so by default
        they are 0, 1, 2 and so on.

    Returns
    -------
    estimator : HistGBClassifier, HistGBRegressor or HistGBRanker
        Chosen by the model's objective.
    """
    document = parse(text)
    n_outputs = document.header.integer("num_tree_per_iteration", low=1)
    n_rounds, spare = divmod(len(document.trees), n_outputs)
    document.header.require(not spare, "a num_tree_per_iteration that does not divide its trees")
    estimator, link, factor = _task(document, n_outputs)
    if "average_output" in document.header.fields:
        factor /= n_rounds
    columns = read_columns(document, feature_names, category_columns)
    trees, room = [], _MOST_LEVELS_IN_SETS
    for block in document.trees:
        trees.append(_tree(block, columns, factor, room))
        room -= len(trees[-1].levels)
    estimator.set_params(max_iter=n_rounds)
    if columns.numbers:
        estimator.set_params(categorical_features=sorted(columns.numbers))
    if link == "logit" and n_outputs > 1 and classes is not None:
        raise ValueError("classes was given, but 'multiclassova' predicts 0 or 1 for each label.")
    if isinstance(estimator, HistGBClassifier):
        estimator.classes_ = _classes(classes, max(2, n_outputs))
    elif classes is not None:
        raise ValueError("classes was given, but the model is not a classifier.")
    check_parameters(estimator)
    forest = Forest.from_trees(np.zeros(n_outputs), trees)
    check_forest(forest, columns.schema)
    estimator.__dict__.update(
        _model=Model(columns.schema, forest, link),
        n_bundles_=document.n_features,
        do_early_stopping_=False,
        train_score_=np.empty(0),
        validation_score_=np.empty(0),
    )
    return estimator


def _task(document: Document, n_outputs: int) -> _Task:
    header = document.header
    objective, *words = header.fields.get("objective", "custom").split(" ")
    options = dict(word.partition(":")[::2] for word in words)
    if objective == "custom":
        return _Task(HistGBRegressor(), "identity")
    if "sqrt" in options:
        raise ValueError("A LightGBM model with reg_sqrt cannot be read: it squares its score.")
    has_several = objective in ("multiclass", "multiclassova")
    header.require(has_several == (n_outputs > 1), "the wrong number of classes")
    if objective == "multiclass":
        return _Task(HistGBClassifier(), "softmax")
    if objective in ("binary", "cross_entropy", "multiclassova"):
        sigmoid = _number(options.get("sigmoid", "1"), "sigmoid", 0, math.inf)
        return _Task(HistGBClassifier(), "logit", sigmoid)
    if objective in ("lambdarank", "rank_xendcg"):
        return _Task(HistGBRanker(), "identity")
    if objective not in (*_LOSSES, "fair", "mape"):
        raise ValueError(f"LightGBM's objective {objective!r:.50} cannot be read.")
    regressor = HistGBRegressor(loss=_LOSSES.get(objective, "squared_error"))
    if objective == "quantile":
        regressor.quantile = _number(document.parameters.get("alpha", "0.9"), "alpha", 0, 1)
    elif objective == "tweedie":
        power = document.parameters.get("tweedie_variance_power", "1.5")
        regressor.tweedie_power = _number(power, "tweedie_variance_power", 0, math.inf)
    return _Task(regressor, "log" if objective in lightgbm.LOG_OBJECTIVES else "identity")


def _number(text: str, name: str, above: float, below: float) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not above < value < below:
        raise damaged(f"its {name} is {text!r:.50}")
    return value


def _classes(given: Any, n_classes: int) -> np.ndarray:
    classes = np.arange(n_classes) if given is None else np.array(given)
    if classes.shape != (n_classes,) or not np.array_equal(classes, np.unique(classes)):
        raise ValueError(f"classes must be the model's {n_classes} labels, distinct and sorted.")
    return classes


def _tree(block: TreeBlock, columns: Columns, factor: float, room: int) -> Tree:
    """`room` is how many levels the tree's sets may hold together."""
    if block.fields.get("is_linear", "0") != "0":
        raise ValueError("A LightGBM model with linear_tree cannot be read: leaves are constants.")
    leaves = _leaves(block, factor)
    splits = np.zeros(block.n_splits, SPLIT)
    if block.n_splits == 0:
        return Tree(splits, leaves, np.empty(0, np.int32))
    splits["feature"] = block.features
    splits["gain"] = block.floats("split_gain", block.n_splits).clip(0, _FLOAT32_MAX)
    leaves = leaves[_link_children(block, splits, leaves)]
    _set_decisions(block, splits, columns)
    tree = Tree(splits, leaves, _set_levels(block, splits, columns, room))
    for name in ("count", "weight"):
        splits[name] = sum_below(tree, leaves[name])
    return tree


def _leaves(block: TreeBlock, factor: float) -> np.ndarray:
    values = block.floats("leaf_value", block.n_splits + 1)
    leaves = np.zeros(len(values), LEAF)
    with np.errstate(over="ignore"):
        leaves["value"] = values * factor
    # A tree of one leaf may lack these, and old versions wrote no weights at all.
    if len(leaves) > 1 or block.fields.get("leaf_count"):
        leaves["count"] = block.integers("leaf_count", len(leaves))
    if block.fields.get("leaf_weight"):
        leaves["weight"] = block.floats("leaf_weight", len(leaves)).clip(0, _FLOAT32_MAX)
    block.require(np.isfinite(leaves["value"]).all(), "an infinite leaf_value")
    return leaves


def _link_children(block: TreeBlock, splits: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """Set the children, with leaves numbered as in tree.pxd. Returns their numbers in the file."""
    n_splits = len(splits)
    children = np.array(
        [block.integers(name, n_splits, ~n_splits) for name in ("left_child", "right_child")]
    )
    splits["left"], splits["right"] = children
    try:
        check_children(Forest.from_trees(np.zeros(1), [Tree(splits, leaves, np.empty(0))]))
    except ValueError as error:
        raise damaged(f"{block.title} has children that do not form a tree") from error
    # Leaf 0 is the leftmost of all, and leaf k + 1 the leftmost to the right of split k.
    leftmost, heads = divided_leaves(splits, np.array([0, n_splits])), np.r_[0, children[1]]
    old_numbers = np.where(heads < 0, ~heads, leftmost[heads.clip(0)])
    children[children < 0] = ~old_numbers.argsort()[~children[children < 0]]
    splits["left"], splits["right"] = children
    return old_numbers


def _set_decisions(block: TreeBlock, splits: np.ndarray, columns: Columns) -> None:
    """Set the thresholds, and the side of missing values."""
    is_threshold = block.decisions & lightgbm.CATEGORICAL == 0
    default_left = block.decisions & lightgbm.DEFAULT_LEFT != 0
    zero_left = block.thresholds >= 0
    zero_is_missing = is_threshold & (block.decisions & lightgbm.ZERO_IS_MISSING != 0)
    apart = block.features[zero_is_missing & (zero_left != default_left)]
    if len(apart):
        raise ValueError(
            "A LightGBM model with zero_as_missing cannot be read: it sets zero apart from the "
            f"values around it in column {feature_labels(columns.schema)[apart[0]]!r}."
        )
    nan_is_missing = block.decisions & lightgbm.NAN_IS_MISSING != 0
    splits["missing_left"] = is_threshold & np.where(nan_is_missing, default_left, zero_left)
    splits["categorical"] = columns.schema.n_levels[block.features] >= 0
    splits["threshold"] = np.where(splits["categorical"], 0, _around_zero(block.thresholds))


def _set_levels(block: TreeBlock, splits: np.ndarray, columns: Columns, room: int) -> np.ndarray:
    """Give each categorical split its levels. Returns those of the whole tree."""
    levels, n_levels = [np.empty(0, np.int32)], 0
    for k in np.flatnonzero(splits["categorical"]).tolist():
        feature = block.features[k]
        numbers, codes = columns.numbers[feature], columns.codes[feature]
        if k in block.sets:
            left = codes[numbers.searchsorted(block.sets[k])]
        elif columns.schema.dtypes[feature] == Dtype.CATEGORY:
            left = codes[: numbers.searchsorted(block.thresholds[k], side="right")]
        else:
            raise ValueError(
                f"The model cannot be read: column {feature_labels(columns.schema)[feature]!r} is "
                "categorical in some splits and numeric in others."
            )
        levels.append(np.sort(left))
        splits["first_level"][k], splits["n_levels"][k] = n_levels, len(left)
        n_levels += len(left)
        if n_levels > room:
            raise ValueError(f"The model's splits list over {_MOST_LEVELS_IN_SETS:,} levels.")
    return np.concatenate(levels, dtype=np.int32)


def _around_zero(thresholds: np.ndarray) -> np.ndarray:
    """Thresholds that send all that LightGBM reads as zero the way of zero."""
    moved = np.where(thresholds < 0, np.nextafter(-lightgbm.ZERO, -1), lightgbm.ZERO)
    return np.where(np.abs(thresholds) <= lightgbm.ZERO, moved, thresholds)
