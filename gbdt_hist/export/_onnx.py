"""Writes an ONNX graph: the inputs as one matrix, the trees, and the link."""

from collections import defaultdict
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from .._core.common.tree import RANKED, SPLIT, Tree
from .._estimators.explain import fitted_model
from .._extras import import_extra
from .._input.column import EXACT_LIMIT, Kind
from .._input.schema import Schema
from .._model.describe import feature_labels
from .._model.forest import Forest
from .._model.model import Link
from ._derived import without_derived
from ._lightgbm_format import ZERO
from ._onnx_graph import Graph
from ._onnx_linear import numbering, sum_linear_leaves
from ._ordered import without_orders

# The modes of a TreeEnsemble's nodes.
AT_MOST, MEMBER = 0, 6
# Reserved codes: one that no value has, and one for missing values. The levels' codes follow.
_NEVER, _MISSING = 1, 2
# ONNX strings cannot be missing. Runtimes convert Python's missing values to the last three.
_MISSING_TEXTS = "", "None", "nan", "<NA>"
# ONNX Runtime 1.21 to 1.23 takes a root for a leaf if its children have the same id, though one is
# a split and the other a leaf. These unused leaves put a root's leaf past the id of its next split.
_SPARE_LEAVES = 2


def write_model(model: Any, dtype: np.dtype[Any]) -> Any:
    """The fitted estimator as an ONNX model of its own."""
    schema = fitted_model(model).schema
    names = feature_labels(schema) if Kind.TEXT in schema.kinds else ["X"]
    graph = Graph(import_extra("onnx", "onnx"), names, dtype)
    add_model(graph, model)
    return graph.finish()


def add_model(graph: Graph, model: Any) -> None:
    fitted = without_orders(without_derived(fitted_model(model)))
    schema, forest = fitted.schema, fitted.forest.with_tree_per_output()
    has_text = Kind.TEXT in schema.kinds
    matrix, positions = _read_columns(graph, schema) if has_text else _read_matrix(graph, schema)
    tested, inputs = _add_ranks(graph, matrix, positions, forest, schema)
    tested, inputs = _add_zeros_as_missing(graph, tested, inputs, forest)
    if len(forest.terms):
        leaves = graph.add_ml("TreeEnsemble", tested, **_ensemble(numbering(forest), inputs))
        sums = sum_linear_leaves(graph, matrix, positions, leaves, forest)
    else:
        sums = graph.add_ml("TreeEnsemble", tested, **_ensemble(forest, inputs))
    scores = graph.add("Add", sums, forest.base_score)
    if is_classifier(model):
        _classify(graph, scores, fitted.link, forest.n_outputs, model.classes_)
    else:
        _regress(graph, scores, fitted.link, forest.n_outputs)


def _read_matrix(graph: Graph, schema: Schema) -> tuple[str, np.ndarray]:
    """The trees' input, and each feature's column in it. Codes are appended to the matrix."""
    matrix, positions = graph.input_numbers("X", schema.n_features), np.arange(schema.n_features)
    parts = [matrix]
    for feature in sorted(schema.levels):
        positions[feature] = schema.n_features + len(parts) - 1
        column = graph.add("Gather", matrix, np.array([feature]), axis=1)
        parts.append(_encode(graph, column, schema, feature))
    return graph.add("Concat", *parts, axis=1) if schema.levels else matrix, positions


def _read_columns(graph: Graph, schema: Schema) -> tuple[str, np.ndarray]:
    parts = []
    for feature, name in enumerate(feature_labels(schema)):
        if not name:
            raise ValueError(
                f"ONNX cannot express the empty name of column {feature}. "
                "Give it a name before fitting."
            )
        is_text = schema.kinds[feature] == Kind.TEXT
        column = graph.input_text(name) if is_text else graph.input_numbers(name, 1)
        parts.append(
            _encode(graph, column, schema, feature) if feature in schema.levels else column
        )
    return graph.add("Concat", *parts, axis=1), np.arange(schema.n_features)


def _encode(graph: Graph, column: str, schema: Schema, feature: int) -> str:
    levels, kind = schema.levels[feature], Kind(schema.kinds[feature])
    is_too_long = levels.dtype.kind in "iu" and (np.abs(levels.astype(float)) >= EXACT_LIMIT).any()
    if is_too_long or kind in (Kind.BYTES, Kind.INTERVALS):
        raise ValueError(
            f"ONNX cannot express the levels of column {feature_labels(schema)[feature]!r}, which "
            f"are {'too long for float64' if is_too_long else kind}. Convert them to text before "
            "fitting. For a category column, cat.rename_categories(str) keeps its order."
        )
    encoder, keys = schema.encoders[feature], levels if kind.is_text else levels.astype(np.float64)
    if encoder.cuts_fractions:
        column = graph.add("Sub", column, graph.add("Mod", column, np.ones(1), fmod=1))
    # As in `predict`, levels are rounded as the input was.
    if encoder.matches_in_float32 or (graph.dtype == np.float32 and not kind.is_text):
        with np.errstate(over="ignore"):
            column, keys = graph.cast(column, np.float32), keys.astype(np.float32)
        if (keys[1:] == keys[:-1]).any():
            raise ValueError(
                f"float32 cannot tell the levels of column {feature_labels(schema)[feature]!r} "
                "apart. Export for float64, or convert them to text before fitting."
            )
    missing = (
        [text for text in _MISSING_TEXTS if text not in encoder.code_of]
        if kind.is_text
        else [np.nan]
    )
    codes = graph.add_ml(
        "LabelEncoder",
        column,
        keys_tensor=np.append(keys, np.array(missing, keys.dtype)),
        values_tensor=np.r_[: len(levels), np.full(len(missing), -1)] + _MISSING + 1,
        default_tensor=np.array([encoder.unseen + _MISSING + 1]),
    )
    return graph.cast(codes, np.float64)


def _add_ranks(
    graph: Graph, matrix: str, positions: np.ndarray, forest: Forest, schema: Schema
) -> tuple[str, np.ndarray]:
    """The matrix with a column in front for each ranking in use, and each split's column."""
    splits = forest.splits
    is_ranked = splits["categorical"] == RANKED
    pairs = np.column_stack([splits["feature"], splits["first_level"]])[is_ranked]
    rankings, used = np.unique(pairs, axis=0, return_inverse=True)
    parts = []
    for feature, first in rankings.tolist():
        codes = graph.add("Gather", matrix, positions[[feature]], axis=1)
        ranks = np.pad(forest.ranks[first:][: schema.n_codes[feature] + 1], (_MISSING, 0))
        parts.append(
            graph.cast(graph.add("Gather", ranks, graph.cast(codes, np.int64)), np.float64)
        )
    inputs = len(parts) + positions[splits["feature"]]
    inputs[is_ranked] = used.ravel()
    return graph.add("Concat", *parts, matrix, axis=1) if parts else matrix, inputs


def _add_zeros_as_missing(
    graph: Graph, matrix: str, inputs: np.ndarray, forest: Forest
) -> tuple[str, np.ndarray]:
    """As `_add_ranks`, with a column in which zero is NaN for the splits that read it so."""
    chosen = forest.splits["zero_is_missing"] != 0
    if not chosen.any():
        return matrix, inputs
    columns, used = np.unique(inputs[chosen], return_inverse=True)
    values = graph.add("Gather", matrix, columns.astype(np.int64), axis=1)
    is_kept = graph.add("Greater", graph.add("Abs", values), np.array([ZERO]))
    values = graph.add("Where", is_kept, values, np.array([np.nan]))
    inputs = inputs + len(columns)
    inputs[chosen] = used
    return graph.add("Concat", values, matrix, axis=1), inputs


def _ensemble(forest: Forest, inputs: np.ndarray) -> dict[str, Any]:
    """The attributes of a TreeEnsemble. `inputs` has each split's column."""
    lists, members = defaultdict[str, list[Any]](list), []
    lists["leaf_weights"] += [0.0] * _SPARE_LEAVES
    lists["leaf_targetids"] += [0] * _SPARE_LEAVES
    for index in range(forest.n_trees):
        tree = _with_a_split(forest.tree(index))
        splits, first_split = tree.splits, len(lists["nodes_modes"])
        first_leaf = len(lists["leaf_weights"])
        lists["tree_roots"].append(first_split)
        for branch, children in (("true", splits["left"]), ("false", splits["right"])):
            ids = np.where(children < 0, first_leaf + ~children, first_split + children)
            lists[f"nodes_{branch}nodeids"] += ids.tolist()
            lists[f"nodes_{branch}leafs"] += (children < 0).astype(int).tolist()
        lists["nodes_modes"] += np.where(splits["categorical"] == 1, MEMBER, AT_MOST).tolist()
        start, stop = forest.split_offsets[index : index + 2]
        lists["nodes_featureids"] += inputs[start:stop].tolist() or [0]
        lists["nodes_splits"] += splits["threshold"].tolist()
        lists["nodes_missing_value_tracks_true"] += splits["missing_left"].tolist()
        lists["leaf_weights"] += tree.leaves["value"].tolist()
        lists["leaf_targetids"] += [index % forest.n_outputs] * len(tree.leaves)
        for k in np.flatnonzero(splits["categorical"] == 1).tolist():
            # A set may not be empty, so it has either the missing code or one that never occurs.
            first = _MISSING if splits["missing_left"][k] else _NEVER
            codes = tree.levels[splits["first_level"][k] :][: splits["n_levels"][k]]
            members.append(np.hstack([first, codes + _MISSING + 1, np.nan]))
    return {
        **lists,
        **({"membership_values": np.concatenate(members)} if members else {}),
        "nodes_modes": np.array(lists["nodes_modes"], np.uint8),
        "nodes_splits": np.array(lists["nodes_splits"]),
        "leaf_weights": np.array(lists["leaf_weights"]),
        "n_targets": forest.n_outputs,
    }


def _with_a_split(tree: Tree) -> Tree:
    """Give a one-leaf tree a split, which ONNX needs. ONNX Runtime needs two distinct leaves."""
    if len(tree.splits):
        return tree
    splits = np.zeros(1, SPLIT)
    splits["left"], splits["right"] = ~0, ~1
    return Tree(splits, tree.leaves.repeat(2), tree.levels)


def _regress(graph: Graph, scores: str, link: Link, n_outputs: int) -> None:
    if link == "log":
        scores = graph.add("Exp", scores)
    elif link == "logit":
        scores = _logistic(graph, scores)
    elif link == "sqrt":
        scores = graph.add("Mul", scores, graph.add("Abs", scores))
    elif link == "softplus":
        # Written out, since ONNX Runtime's Softplus takes only float32.
        small = graph.add("Exp", graph.add("Neg", graph.add("Abs", scores)))
        rest = graph.add("Log", graph.add("Add", small, np.ones(1)))
        scores = graph.add("Add", graph.add("Relu", scores), rest)
    elif link == "sorted":
        scores = graph.add("TopK", scores, np.array([n_outputs]), largest=0, n_results=2)
    if n_outputs == 1 and link != "sorted":
        graph.output_numbers("prediction", graph.add("Reshape", scores, np.array([-1])))
    else:
        graph.output_numbers("prediction", scores, n_outputs)


def _classify(graph: Graph, scores: str, link: Link, n_outputs: int, classes: np.ndarray) -> None:
    if link == "logit" and n_outputs > 1:
        graph.output_numbers("probabilities", _logistic(graph, scores), n_outputs)
        labels = graph.cast(graph.add("Greater", scores, np.zeros(1)), np.int64)
        graph.output("label", labels, np.int64, n_outputs)
        return
    if link == "logit" and len(classes) == 2:
        scores = graph.add("Mul", scores, np.array([-1.0, 1.0]))
        probabilities = _logistic(graph, scores)
    else:
        probabilities = graph.add("Softmax", scores, axis=1)
    graph.output_numbers("probabilities", probabilities, len(classes))
    classes = np.array(classes.tolist()) if classes.dtype == object else classes
    classes = classes.astype(object) if classes.dtype.kind in "UST" else classes
    best = graph.add("ArgMax", scores, axis=1, keepdims=0)
    graph.output("label", graph.add("Gather", classes, best), classes.dtype)


def _logistic(graph: Graph, scores: str) -> str:
    # Written out, since a runtime's Sigmoid may round small probabilities to zero.
    odds_against = graph.add("Exp", graph.add("Neg", scores))
    return graph.add("Reciprocal", graph.add("Add", odds_against, np.ones(1)))
