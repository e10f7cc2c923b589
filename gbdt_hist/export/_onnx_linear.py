"""Linear leaves in ONNX. Its trees hold only constants, so they output leaf indices instead."""

from dataclasses import replace

import numpy as np

from .._core.common.tree import MAX_SUM_OF_TERMS
from .._model.forest import Forest
from ._onnx_graph import Graph


def numbering(forest: Forest) -> Forest:
    """A forest with an output for each tree: the number of the leaf in the whole forest."""
    leaves = forest.leaves.copy()
    leaves["value"] = np.arange(len(leaves))
    return replace(forest, leaves=leaves).as_one_round()


def sum_linear_leaves(
    graph: Graph, matrix: str, positions: np.ndarray, leaves: str, forest: Forest
) -> str:
    """Rows by outputs. `leaves` is from `numbering`, and `positions` has each feature's column."""
    leaves = graph.cast(leaves, np.int64)
    total: str | np.ndarray = np.zeros(1)
    for terms in _terms_by_place(forest):
        columns = graph.add("Gather", positions[terms["feature"]].astype(np.int64), leaves)
        values = graph.add("GatherElements", matrix, columns, axis=1)
        values = graph.add("Sub", values, graph.add("Gather", terms["centre"], leaves))
        values = graph.add("Mul", values, graph.add("Gather", terms["slope"], leaves))
        total = graph.add("Add", total, values)
    is_usable = graph.add("Less", graph.add("Abs", total), np.array([MAX_SUM_OF_TERMS]))
    total = graph.add("Where", is_usable, total, np.zeros(1))
    total = graph.add("Add", total, graph.add("Gather", forest.leaves["value"], leaves))
    total = graph.add("Reshape", total, np.array([-1, forest.n_rounds, forest.n_outputs]))
    return graph.sum_rounds(total)


def _terms_by_place(forest: Forest) -> np.ndarray:
    """Each leaf's first term, each leaf's second, and so on.

    A leaf that has no more repeats its first feature with slope 0: another one could be missing.
    """
    owners = forest.term_leaves()
    places = np.arange(len(owners)) - owners.searchsorted(owners)
    padded = np.zeros((places.max() + 1, len(forest.leaves)), forest.terms.dtype)
    padded["feature"][:, owners[places == 0]] = forest.terms["feature"][places == 0]
    padded[places, owners] = forest.terms
    return padded
