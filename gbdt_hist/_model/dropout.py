"""How the later rounds of a DART model have rescaled its earlier ones.

A round that drops k earlier rounds multiplies their trees by k / (k + 1). The model's forest holds
the final values, so only what needs an earlier state of the model reads this module.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from .._core.common.tree import Tree
from .checks import require
from .forest import Forest


class Drops:
    """For each round, the earlier rounds that it dropped."""

    def __init__(self, by_round: Iterable[np.ndarray]) -> None:
        self.by_round = list(by_round)
        # Rounds are asked for in order, so the last two answers save going back to the first.
        self._known: dict[int, np.ndarray] = {}

    def scales(self, n_rounds: int) -> np.ndarray:
        """The factor on each round's trees, in the model of `n_rounds`."""
        if n_rounds not in self._known:
            first = n_rounds - 1 if n_rounds - 1 in self._known else 0
            earlier, scales = self._known.get(first, np.ones(0)), np.ones(n_rounds)
            scales[:first] = earlier
            for dropped in self.by_round[first:n_rounds]:
                scales[dropped] *= share_kept(dropped)
            self._known = {first: earlier, n_rounds: scales}
        return self._known[n_rounds]

    def apply(self, grown: Forest) -> Forest:
        """The model that has these first rounds, from their trees as they were grown."""
        return scaled(grown, self.scales(grown.n_rounds))

    def changes(self, first: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """The rounds whose factors differ between the models of `first` and `stop`, and by what."""
        earlier = self.scales(first)
        changes = self.scales(stop).copy()
        changes[:first] -= earlier
        rounds = np.flatnonzero(changes)
        return rounds, changes[rounds]

    def steps(self, grown: Forest) -> Iterator[Forest]:
        """What each round adds to the raw scores, with its changes to earlier rounds."""
        trees, zeros = list(map(grown.tree, range(grown.n_trees))), np.zeros(grown.n_outputs)
        for index in range(grown.n_rounds):
            rounds, changes = self.changes(index, index + 1)
            chosen = of_rounds(trees, grown.trees_per_round, rounds)
            yield scaled(Forest.from_trees(zeros, chosen, grown.ranks), changes)


def of_rounds(trees: list[Tree], n_per_round: int, rounds: Iterable[int]) -> list[Tree]:
    return [tree for i in rounds for tree in trees[i * n_per_round : (i + 1) * n_per_round]]


def share_kept(dropped: np.ndarray) -> float:
    return len(dropped) / (len(dropped) + 1)


def scaled(forest: Forest, by_round: np.ndarray) -> Forest:
    by_tree = by_round.repeat(forest.trees_per_round)
    values = forest.values * by_tree[forest.leaf_trees(), None]
    slopes = forest.terms["slope"] * by_tree.repeat(np.diff(forest.term_offsets))
    return _with_values(forest, values, slopes)


def dropout_to_state(grown: Forest, drops: Drops) -> dict[str, np.ndarray]:
    """Dividing the final values by their scales would not give the grown ones to the bit."""
    by_round = drops.by_round[: grown.n_rounds]
    return {
        "values": grown.values.flatten(),
        "slopes": grown.terms["slope"].copy(),
        "n_dropped": np.array(list(map(len, by_round)), np.int32),
        "dropped": np.concatenate([np.zeros(0), *by_round]).astype(np.int32),
    }


def dropout_from_state(forest: Forest, state: Mapping[str, np.ndarray]) -> tuple[Forest, Drops]:
    """A model's trees as they were grown, and its drops. Without a state it dropped nothing."""
    if not state:
        return forest, Drops([np.zeros(0, int)] * forest.n_rounds)
    fault = "its record of dropout does not match its trees"
    kinds = {
        name: (each.dtype.name, each.ndim)
        for name, each in state.items()
        if type(each) is np.ndarray
    }
    reals, integers = ("float64", 1), ("int32", 1)
    require(
        kinds == {"values": reals, "slopes": reals, "n_dropped": integers, "dropped": integers},
        fault,
    )
    values, slopes, counts, dropped = map(
        state.__getitem__, ("values", "slopes", "n_dropped", "dropped")
    )
    sizes = forest.values.size, len(forest.terms), forest.n_rounds, counts.sum()
    require(
        tuple(map(len, (values, slopes, counts, dropped))) == sizes and (counts >= 0).all(), fault
    )
    require(((dropped >= 0) & (dropped < np.arange(len(counts)).repeat(counts))).all(), fault)
    grown = _with_values(forest, values.reshape(forest.values.shape), slopes)
    return grown, Drops(np.split(dropped, counts.cumsum())[:-1])


def _with_values(forest: Forest, values: np.ndarray, slopes: np.ndarray) -> Forest:
    terms = forest.terms.copy()
    terms["slope"] = slopes
    if forest.vectors is not None:
        return replace(forest, vectors=values, terms=terms)
    leaves = forest.leaves.copy()
    leaves["value"] = values[:, 0]
    return replace(forest, leaves=leaves, terms=terms)
