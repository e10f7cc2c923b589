"""Checks that a warm start can resume a model, and still give what the parameters promise."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from .._core.common.tree import Tree
from .._input.column import Dtype, Kind
from .._input.declared import declared_features
from .._input.levels import LevelFlag
from .._input.schema import Schema
from .._input.source import Source
from .._model.model import Model
from .._warnings import warn
from .constraints import read_groups, read_monotone_signs


def warn_of_no_new_round(estimator: Any) -> None:
    if estimator.max_iter > estimator.best_iteration_:
        reason = "early stopping found no better one. Set early_stopping=False"
    else:
        reason = f"the model already has max_iter={estimator.max_iter}. Raise max_iter"
    warn(
        f"warm_start added no round, so nothing was learnt from these rows: {reason}, "
        "or set warm_start=False to fit afresh.",
    )


def check_resumable(model: Model, estimator: Any, link: str, n_outputs: int) -> None:
    """`link` and `n_outputs` are what the new fit needs."""
    forest, max_iter = model.forest, estimator.max_iter
    if isinstance(max_iter, str):
        raise ValueError(
            "warm_start cannot carry on a model with max_iter='auto', which starts afresh. "
            "Give max_iter a number, or set warm_start=False."
        )
    if max_iter < estimator.n_iter_:
        raise ValueError(
            f"max_iter={max_iter} must be larger than or equal to "
            f"n_iter_={estimator.n_iter_} when warm_start==True. max_iter counts all "
            "rounds, not the added ones. Raise it, or call truncated(n) for fewer rounds."
        )
    if (link, n_outputs) != (model.link, forest.n_outputs):
        raise ValueError(
            f"warm_start cannot carry on a model of {forest.n_outputs} outputs and the "
            f"{model.link} link with a loss and y that need {n_outputs} and the {link} link. "
            "Keep the loss and the columns of y as they were, or set warm_start=False."
        )
    if _categorical(estimator.categorical_features, model.schema) != model.schema.levels.keys():
        raise _conflict("categorical_features", "has other categorical columns")
    has_free_text = any(LevelFlag.COMMON_ONLY in each for each in model.schema.level_flags.values())
    if (model.schema.derived or has_free_text) and not estimator.derived_features:
        raise _conflict("derived_features", "reads calendar parts or free text")
    _check_constraints(model, estimator)


def _check_constraints(model: Model, estimator: Any) -> None:
    """Checks the trees themselves, so a constraint may be loosened or the model imported."""
    monotone_signs = read_monotone_signs(estimator.monotonic_cst, model.schema)
    groups = read_groups(estimator.interaction_cst, model.schema)
    if monotone_signs is None and groups is None:
        return
    if monotone_signs is not None and monotone_signs[list(model.schema.derived.parts)].any():
        raise _conflict("monotonic_cst", "reads calendar parts of a column that it constrains")
    if monotone_signs is not None and len(model.forest.terms):
        raise _conflict("monotonic_cst", "has linear_leaves")
    forest = model.column_forest
    if monotone_signs is not None:
        forest = forest.with_tree_per_output()
    trees = list(map(forest.tree, range(forest.n_trees)))
    if monotone_signs is not None and not all(_is_monotone(tree, monotone_signs) for tree in trees):
        raise _conflict("monotonic_cst", "has trees that break it")
    if groups is not None and not _are_allowed(set().union(*map(_branches, trees)), groups):
        raise _conflict("interaction_cst", "has trees that break it")


def _categorical(choice: Any, schema: Schema) -> set[int]:
    """What the parameter would have made of the first fit's columns."""
    if isinstance(choice, str):
        declared = set(np.flatnonzero(schema.dtypes == Dtype.CATEGORY).tolist())
    else:
        names = None if schema.feature_names is None else schema.feature_names.tolist()
        declared = declared_features(choice, Source((0, schema.n_features)), names)
    return declared | {column for column in schema.levels if Kind(schema.kinds[column]).is_text}


def _is_monotone(tree: Tree, monotone_signs: np.ndarray) -> bool:
    """Whether no value below one child of a constrained split passes any below the other."""
    ranges = {~leaf: (value, value) for leaf, value in enumerate(tree.leaves["value"].tolist())}
    for index, (column, left, right) in reversed(list(enumerate(_splits(tree)))):
        lower, upper = (
            ranges[child] for child in (left, right)[:: int(monotone_signs[column]) or 1]
        )
        if monotone_signs[column] and lower[1] > upper[0]:
            return False
        ranges[index] = min(lower[0], upper[0]), max(lower[1], upper[1])
    return True


def _branches(tree: Tree) -> set[frozenset[int]]:
    """For each node, the columns that its ancestors split on."""
    above: dict[int, frozenset[int]] = {0: frozenset()}
    for index, (column, left, right) in enumerate(_splits(tree)):
        above[left] = above[right] = above[index] | {column}
    return set(above.values())


def _are_allowed(branches: set[frozenset[int]], groups: Sequence[Collection[int]] | int) -> bool:
    if isinstance(groups, int):
        return all(len(branch) <= groups for branch in branches)
    sets = list(map(frozenset, groups))
    return all(any(map(branch.issubset, sets)) for branch in branches)


def _splits(tree: Tree) -> list[tuple[int, int, int]]:
    return tree.splits[["feature", "left", "right"]].tolist()


def _conflict(parameter: str, reason: str) -> ValueError:
    return ValueError(
        f"warm_start cannot honour {parameter}, since the fitted model {reason}. "
        f"Set {parameter} as it was, or set warm_start=False."
    )
