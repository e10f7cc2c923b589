"""Writes LightGBM's text model."""

import json
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from .._core.common.decimals import EXACT_DIGITS, write_lines
from .._estimators.explain import fitted_model
from .._input.column import Dtype, Kind
from .._input.imported import CodedSchema
from .._input.levels import LevelFlag
from .._input.schema import Schema
from .._model.describe import feature_labels, mean_below
from .._model.forest import Forest
from .._model.model import Model
from .._warnings import warn
from . import _lightgbm_format as lightgbm
from ._derived import without_derived
from ._lightgbm_sets import pack_sets
from ._ordered import without_orders

# A split stores a bit for every category up to its largest, so this bounds it at 16 KiB. Larger
# levels are renumbered.
_CATEGORY_LIMIT = 2**17
# The format of numbers that affect no prediction or SHAP value. It keeps the text short.
_BRIEF_DIGITS = 9


def to_lightgbm(model: Any) -> str:
    """Write a fitted estimator as LightGBM's text model.

    Parameters
    ----------
    model : estimator
        A fitted gbdt_hist estimator. Of a pipeline, pass the last step.

    Returns
    -------
    text : str
        For `lightgbm.Booster(model_str=...)`, or for a file that LightGBM reads.

    Raises
    ------
    ValueError
        It names whatever the format cannot express.

    Examples
    --------
    >>> import lightgbm
    >>> from gbdt_hist import HistGBRegressor
    >>> from gbdt_hist.export import to_lightgbm
    >>> model = HistGBRegressor().fit([[0], [1]] * 30, [10, 20] * 30)
    >>> lightgbm.Booster(model_str=to_lightgbm(model)).predict([[0], [1]]).round()
    array([10., 20.])
    """
    fitted = without_orders(without_derived(fitted_model(model)))
    schema, forest = fitted.schema, fitted.forest.with_tree_per_output()
    objective = _objective(model, fitted)
    _check_thresholds(forest, schema)
    _check_unseen_levels(schema)
    listed = _listed_features(schema)
    categories = {j: _categories(schema, j, j in listed) for j in sorted(schema.levels)}
    trees = _trees(forest, categories)
    header = {
        "version": "v4",
        "num_class": forest.n_outputs,
        "num_tree_per_iteration": forest.n_outputs,
        "label_index": 0,
        "max_feature_idx": schema.n_features - 1,
        **({"objective": objective} if objective else {}),
        "feature_names": _names(schema),
        "feature_infos": _feature_infos(forest, schema, categories),
        lightgbm.CATEGORY_COLUMNS: listed,
        "tree_sizes": [len(tree) for tree in trees],
    }
    parameters = _parameters(model, forest, objective, list(categories))
    lists = [_pandas_levels(schema, feature) for feature in listed]
    return "".join(
        [
            f"tree\n{_lines(header)}\n",
            *trees,
            "end of trees\n\nparameters:\n",
            *(f"[{name}: {value}]\n" for name, value in parameters.items()),
            "\nend of parameters\n\n",
            f"pandas_categorical:{json.dumps(lists)}\n",
        ]
    )


def _parameters(
    estimator: Any, forest: Forest, objective: str, categorical: list[int]
) -> dict[str, Any]:
    parameters = {
        "boosting": "gbdt",
        "objective": objective.partition(" ")[0] or "custom",
        "num_class": forest.n_outputs,
        "num_iterations": forest.n_rounds,
        "categorical_feature": ",".join(map(str, categorical)),
    }
    if len(forest.terms):
        parameters["linear_tree"] = 1
    if objective == "quantile":
        parameters["alpha"] = np.ravel(estimator.quantile)[0]
    elif objective == "tweedie":
        parameters["tweedie_variance_power"] = estimator.tweedie_power
    return parameters


def _objective(estimator: Any, model: Model) -> str:
    """The objective that turns raw scores into our predictions. Without one they stay raw."""
    n_outputs = model.forest.n_outputs
    if model.link == "softmax":
        return f"multiclass num_class:{n_outputs}"
    if model.link == "logit":
        if n_outputs > 1:
            return f"multiclassova num_class:{n_outputs} sigmoid:1"
        if not is_classifier(estimator):
            return "cross_entropy"
        if len(estimator.classes_) == 1:
            raise ValueError(
                "LightGBM cannot express a classifier of one class. "
                "Fit on rows of two classes or more, or use to_onnx."
            )
        return "binary sigmoid:1"
    if not is_regressor(estimator):
        return "lambdarank"
    if n_outputs > 1 and model.link != "identity":
        what = "quantiles that never cross" if model.link == "sorted" else "targets with a log link"
        raise ValueError(
            f"LightGBM cannot express several {what}. Fit a model for each, or use to_onnx."
        )
    if n_outputs > 1:
        return ""
    if model.link == "softplus":
        return "cross_entropy_lambda"
    if model.link == "sqrt":
        return "regression sqrt"
    # `loss` may be a function, or may have been set anew since the fit.
    named = lightgbm.REGRESSION_OBJECTIVES.get(str(estimator.loss), "regression")
    if (named in lightgbm.LOG_OBJECTIVES) == (model.link == "log"):
        return named
    return "poisson" if model.link == "log" else "regression"


def _check_thresholds(forest: Forest, schema: Schema) -> None:
    thresholds = forest.splits["threshold"]
    is_tiny = (thresholds >= -lightgbm.ZERO) & (thresholds < lightgbm.ZERO) & (thresholds != 0)
    tiny = forest.splits[is_tiny & (forest.splits["categorical"] == 0)]
    if len(tiny):
        split = tiny[0]
        raise ValueError(
            f"LightGBM reads values within 1e-35 of zero as zero, but column "
            f"{feature_labels(schema)[split['feature']]!r} is split at {split['threshold']:.3g}. "
            "Rescale the column, or use to_onnx."
        )


def _check_unseen_levels(schema: Schema) -> None:
    """LightGBM reads any level that it does not know as a missing value."""
    for feature in (feature for feature in schema.levels if schema.unseen_code(feature) >= 0):
        cause = (
            "LightGBM cannot tell an unseen level from a missing value, as the model does in "
            f"column {feature_labels(schema)[feature]!r}"
        )
        advice = "Give its missing values a level of their own before fitting, or use to_onnx."
        if schema.has_flag(feature, LevelFlag.PRUNED):
            raise ValueError(f"{cause}, whose identifiers the model does not store. {advice}")
        warn(f"{cause}, so it predicts new levels differently. {advice}")


def _listed_features(schema: Schema) -> list[int]:
    """The columns that LightGBM will be given with pandas' category type, as text has to be.

    It pairs such columns with the model's lists of levels by their order alone.
    """
    is_listed = (schema.dtypes == Dtype.CATEGORY) | (schema.kinds >= Kind.TEXT)
    numeric = np.flatnonzero(is_listed & ~schema.is_categorical)
    if len(numeric):
        raise ValueError(
            f"Column {feature_labels(schema)[numeric[0]]!r} has the category type but was fitted "
            "as a number, and LightGBM would read its codes for its values. Convert it to plain "
            "numbers before fitting, or add it to categorical_features."
        )
    return np.flatnonzero(is_listed).tolist()


def _stands_for_itself(levels: np.ndarray) -> bool:
    return levels.dtype.kind == "i" and bool(((levels >= 0) & (levels < _CATEGORY_LIMIT)).all())


def _categories(schema: Schema, feature: int, is_listed: bool) -> np.ndarray:
    """Per level, the number by which LightGBM knows it."""
    levels, kind = schema.levels[feature], Kind(schema.kinds[feature])
    if kind not in (Kind.NUMBERS, Kind.NOTHING, Kind.TEXT):
        raise ValueError(
            f"LightGBM cannot express the levels of column {feature_labels(schema)[feature]!r}, "
            f"which are {kind}. Convert them to text before fitting. For a category column, "
            "cat.rename_categories(str) keeps its order."
        )
    if is_listed:
        numbers = {level: number for number, level in enumerate(_pandas_levels(schema, feature))}
        return np.array([numbers[level] for level in levels.tolist()], np.int64)
    if not _stands_for_itself(levels):
        raise ValueError(
            f"LightGBM cannot express the levels of column {feature_labels(schema)[feature]!r}: in "
            f"an array or a plain column they must be whole numbers from 0 to "
            f"{_CATEGORY_LIMIT - 1}. Recode them, or fit on a frame where it has the category type."
        )
    return levels


def _pandas_levels(schema: Schema, feature: int) -> list[Any]:
    """LightGBM numbers a category column's levels by their position in this list."""
    levels = schema.levels[feature]
    if isinstance(schema, CodedSchema) and feature in schema.categories:
        # An imported model keeps its codes. A warm start may have added levels.
        return list(dict.fromkeys([*schema.categories[feature].tolist(), *levels.tolist()]))
    # With the gaps filled, a frame and its `to_numpy()` mean the same.
    if _stands_for_itself(levels):
        return list(range(levels.max(initial=-1) + 1))
    return levels.tolist()


def _names(schema: Schema) -> list[str]:
    """Distinct names, with an underscore for each character that LightGBM does not allow."""
    if schema.feature_names is None:
        return lightgbm.placeholder_names(schema.n_features)
    names: dict[str, None] = {}
    for label in schema.feature_names:
        name = re.sub(r'[\s\x00-\x1f\ud800-\udfff",:\[\]{}\\]', "_", label) or "_"
        while name in names:
            name += f"_{len(names)}"
        names[name] = None
    return list(names)


def _feature_infos(forest: Forest, schema: Schema, categories: dict[int, np.ndarray]) -> list[str]:
    """A model does not keep the range of its training data, so that of its thresholds stands in."""
    low, high = np.full((2, schema.n_features), np.nan)
    thresholds = np.nan_to_num(forest.splits["threshold"])
    np.fmin.at(low, forest.splits["feature"], thresholds)
    np.fmax.at(high, forest.splits["feature"], thresholds)
    ranges = zip(np.nan_to_num(low).tolist(), np.nan_to_num(high).tolist(), strict=True)
    infos = [f"[{low}:{high}]" for low, high in ranges]
    for feature, numbers in categories.items():
        infos[feature] = ":".join(map(str, [-1, *numbers.tolist()]))
    return infos


def _trees(forest: Forest, categories: dict[int, np.ndarray]) -> list[str]:
    """The block of each tree."""
    splits, leaves, trees = forest.splits, forest.leaves, forest.leaf_trees()
    # LightGBM has no base score, so the first round carries it.
    values = leaves["value"] + np.pad(forest.base_score, (0, forest.n_trees))[trees]
    is_categorical, missing_left = splits["categorical"] != 0, splits["missing_left"] != 0
    # LightGBM sends missing and unseen levels right. Where ours go left, swap the children.
    is_swapped = is_categorical & missing_left
    decisions = np.where(is_categorical, lightgbm.CATEGORICAL, missing_left * lightgbm.DEFAULT_LEFT)
    missing = np.where(splits["zero_is_missing"], lightgbm.ZERO_IS_MISSING, lightgbm.NAN_IS_MISSING)
    # LightGBM treats 0 and ZERO alike, and always writes ZERO. lleaves rejects a threshold of 0.
    thresholds = np.where(splits["threshold"] == 0, lightgbm.ZERO, splits["threshold"])
    # A categorical split's threshold is the place of its set among those of its tree.
    first_sets = np.flatnonzero(is_categorical).searchsorted(forest.split_offsets).astype(np.int64)
    n_sets = np.diff(first_sets)
    thresholds[is_categorical] = np.arange(first_sets[-1]) - first_sets[:-1].repeat(n_sets)
    by_split = partial(_tree_lines, forest.split_offsets)
    by_leaf = partial(_tree_lines, forest.split_offsets + np.arange(forest.n_trees + 1))
    lines = [
        [f"Tree={index}\n" for index in range(forest.n_trees)],
        [f"num_leaves={size + 1}\n" for size in np.diff(forest.split_offsets).tolist()],
        [f"num_cat={count}\n" for count in n_sets.tolist()],
        by_split("split_feature", splits["feature"]),
        by_split("split_gain", splits["gain"]),
        by_split("threshold", thresholds),
        by_split("decision_type", decisions | missing),
        by_split("left_child", np.where(is_swapped, splits["right"], splits["left"])),
        by_split("right_child", np.where(is_swapped, splits["left"], splits["right"])),
        by_leaf("leaf_value", values),
        by_leaf("leaf_weight", leaves["weight"], _BRIEF_DIGITS),
        by_leaf("leaf_count", leaves["count"]),
        by_split("internal_value", mean_below(forest, values), _BRIEF_DIGITS),
        by_split("internal_weight", splits["weight"], _BRIEF_DIGITS),
        by_split("internal_count", splits["count"]),
        _set_lines(forest, categories, is_swapped, first_sets),
        [f"is_linear={int(len(forest.terms) > 0)}\n"] * forest.n_trees,
    ]
    if len(forest.terms):
        terms, owners = forest.terms, forest.term_leaves()
        shifts = np.bincount(owners, terms["slope"] * terms["centre"], len(leaves))
        lines += [
            by_leaf("leaf_const", values - shifts),
            by_leaf("num_features", np.bincount(owners, minlength=len(leaves))),
            _tree_lines(forest.term_offsets, "leaf_features", terms["feature"]),
            _tree_lines(forest.term_offsets, "leaf_coeff", terms["slope"]),
        ]
    return ["".join(each) + "shrinkage=1\n\n\n" for each in zip(*lines, strict=True)]


def _tree_lines(
    offsets: np.ndarray, name: str, values: np.ndarray, n_digits: int = EXACT_DIGITS
) -> list[str]:
    """One line for each tree, whose values start at its offset."""
    lines = write_lines(np.asarray(values, np.float64), offsets, n_digits)
    return [f"{name}={line}\n" for line in lines]


def _set_lines(
    forest: Forest, categories: dict[int, np.ndarray], is_swapped: np.ndarray, firsts: np.ndarray
) -> list[str]:
    """For each tree, the lines of its sets. `firsts` has the number of sets before each tree."""
    if not categories:
        return [""] * forest.n_trees
    words, sizes = pack_sets(forest, categories, is_swapped)
    ends, counts = np.append(0, sizes[sizes > 0].cumsum()), np.diff(firsts)
    in_tree = ends[1:] - ends[firsts[:-1]].repeat(counts)
    bounds = write_lines(in_tree.astype(np.float64), firsts, EXACT_DIGITS)
    sets = _tree_lines(ends[firsts], "cat_threshold", words)
    return [
        f"cat_boundaries=0 {line}\n{own}" if count else ""
        for line, own, count in zip(bounds, sets, counts.tolist(), strict=True)
    ]


def _lines(fields: Mapping[str, Any]) -> str:
    lines = []
    for name, value in fields.items():
        items = value if isinstance(value, list) else np.ravel(value).tolist()
        lines.append(f"{name}={' '.join(map(str, items))}\n")
    return "".join(lines)
