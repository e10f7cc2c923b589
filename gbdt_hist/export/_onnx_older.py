"""TreeEnsemble and LabelEncoder, rewritten for versions 2 and 3 of ONNX's ML operators."""

from typing import Any

import numpy as np

from ._onnx import MEMBER
from ._onnx_graph import ML, Graph

_MODES = np.array([b"BRANCH_LEQ", b"BRANCH_EQ", b"LEAF"], object)
_EQUAL, _LEAF = 1, 2


def older_trees(onnx: Any, ensemble: dict[str, Any], has_doubles: bool) -> dict[str, Any]:
    """The attributes of a TreeEnsembleRegressor, from those of a TreeEnsemble.

    It has no sets, so a split that lists levels becomes a chain of tests for equality, which share
    their true child. Its leaves are nodes too. Without doubles, the input must be float32.
    """
    given = {name: np.asarray(values) for name, values in ensemble.items()}
    is_set, members = given["nodes_modes"] == MEMBER, given.get("membership_values", np.empty(0))
    lengths = np.ones(len(is_set), np.int64)
    lengths[is_set] = np.diff(np.flatnonzero(np.isnan(members)), prepend=-1) - 1
    splits = np.arange(len(lengths)).repeat(lengths)  # per test
    firsts, n_tests = lengths.cumsum() - lengths, len(splits)
    thresholds = given["nodes_splits"][splits]
    thresholds[is_set[splits]] = members[~np.isnan(members)]

    # Tests are numbered first, and then leaves. A leaf that no split leads to is in no tree.
    trees = np.full(n_tests + len(given["leaf_weights"]), -1)
    trees[:n_tests] = given["tree_roots"].searchsorted(splits, "right") - 1
    children = {}
    for side in "true", "false":
        ids, is_leaf = given[f"nodes_{side}nodeids"], given[f"nodes_{side}leafs"] == 1
        children[side] = np.where(is_leaf, n_tests + ids, firsts.take(ids, mode="clip"))[splits]
        trees[children[side]] = trees[:n_tests]
    chained = np.flatnonzero(splits[1:] == splits[:-1])
    children["false"][chained] = chained + 1
    order = trees.argsort(kind="stable")[(trees < 0).sum() :]
    ids = np.zeros(len(trees), np.int64)
    ids[order] = np.arange(len(order)) - trees[order].searchsorted(trees[order])
    leaves = order[order >= n_tests]

    def by_node(by_test: np.ndarray, for_leaves: int = 0) -> np.ndarray:
        return np.append(by_test, np.full(len(trees) - n_tests, for_leaves))[order]

    lists = {
        "nodes_treeids": trees[order],
        "nodes_nodeids": ids[order],
        "nodes_modes": _MODES[by_node(is_set[splits] * _EQUAL, _LEAF)],
        "nodes_featureids": by_node(given["nodes_featureids"][splits]),
        "nodes_truenodeids": by_node(ids[children["true"]]),
        "nodes_falsenodeids": by_node(ids[children["false"]]),
        # Codes are never NaN, so a chain needs no side for it.
        "nodes_missing_value_tracks_true": by_node(
            (given["nodes_missing_value_tracks_true"] * ~is_set)[splits]
        ),
        "target_treeids": trees[leaves],
        "target_nodeids": ids[leaves],
        "target_ids": given["leaf_targetids"][leaves - n_tests],
    }
    attributes = {name: values.tolist() for name, values in lists.items()}
    thresholds, weights = by_node(thresholds), given["leaf_weights"][leaves - n_tests]
    if has_doubles:
        attributes["nodes_values_as_tensor"] = onnx.numpy_helper.from_array(thresholds)
        attributes["target_weights_as_tensor"] = onnx.numpy_helper.from_array(weights)
    else:
        attributes["nodes_values"] = _rounded_down(thresholds).tolist()
        attributes["target_weights"] = weights.tolist()
    return attributes | {"n_targets": ensemble["n_targets"]}


def _rounded_down(thresholds: np.ndarray) -> np.ndarray:
    """Round thresholds down to float32, which keeps `x <= threshold` the same for float32 x."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def older_encoder(
    graph: Graph,
    column: str,
    keys_tensor: np.ndarray,
    values_tensor: np.ndarray,
    default_tensor: np.ndarray,
) -> str:
    """As a LabelEncoder with these attributes. The older one matches neither float64 nor NaN."""

    def encode(values: str, kind: str, keys: np.ndarray) -> str | np.ndarray:
        if len(keys) == 0:
            return default_tensor
        attributes: dict[str, Any] = {
            f"keys_{kind}": keys.tolist(),
            "values_int64s": values_tensor[: len(keys)].tolist(),
            "default_int64": default_tensor.item(),
        }
        return graph.add("LabelEncoder", values, op_domain=ML, op_version=2, **attributes)

    if keys_tensor.dtype == object:
        return str(encode(column, "strings", keys_tensor))
    levels = keys_tensor[:-1]  # The last key is NaN.
    if levels.dtype == np.float32:
        codes = encode(column, "floats", levels)
    elif (levels == np.trunc(levels)).all() and (np.abs(levels) < 2**63).all():
        whole = graph.cast(column, np.int64)
        is_whole = graph.add("Equal", graph.cast(whole, np.float64), column)
        codes = encode(whole, "int64s", levels.astype(np.int64))
        codes = graph.add("Where", is_whole, codes, default_tensor)
    else:
        raise ValueError(
            "skl2onnx cannot express levels that are fractions and need float64 to be told apart. "
            "Convert them to text or whole numbers before fitting."
        )
    return graph.add("Where", graph.add("Equal", column, column), codes, values_tensor[-1:])
