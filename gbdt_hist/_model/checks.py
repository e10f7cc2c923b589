"""What a forest from outside must satisfy before a kernel reads it."""

import numpy as np

from .._core.predict.checks import TreeChecks, invalid
from .._input.schema import Schema
from .forest import Forest


def check_forest(forest: Forest, schema: Schema) -> None:
    """Raise a ValueError unless the trees are as tree.pxd describes, over the schema's features.

    Time and memory are in proportion to the forest's arrays, whatever numbers those hold.
    """
    _check_sizes(forest)
    for scores in forest.base_score, forest.values:
        require(np.isfinite(scores), "a score is not finite")
    TreeChecks(forest).check_all(
        np.append(schema.n_codes, schema.all_n_levels[schema.n_features :])
    )
    if len(forest.terms):
        _check_terms(forest, schema)


def require(holds: np.ndarray | bool | np.bool_, fault: str) -> None:
    if not (holds.all() if isinstance(holds, np.ndarray) else holds):
        raise invalid(fault)


def _check_sizes(forest: Forest) -> None:
    for offsets, items in (
        (forest.split_offsets, forest.splits),
        (forest.level_offsets, forest.levels),
        (forest.term_offsets, forest.terms),
    ):
        fault = "the sizes of its trees do not add up"
        require(len(offsets) == forest.n_trees + 1 > 0, fault)
        require(offsets[0] == 0 and offsets[-1] == len(items), fault)
        require(offsets[1:] >= offsets[:-1], fault)
    require(
        len(forest.leaves) == len(forest.values) == len(forest.splits) + forest.n_trees,
        "it lacks or has spare leaves",
    )
    require(
        forest.n_outputs > 0 and forest.n_trees % forest.trees_per_round == 0,
        "its trees do not make up whole rounds",
    )


def _check_terms(forest: Forest, schema: Schema) -> None:
    terms, splits = forest.terms, forest.splits
    trees = np.arange(forest.n_trees).repeat(np.diff(forest.term_offsets))
    require(np.isfinite([terms["slope"], terms["centre"]]), "a linear term is not finite")
    for name, limit in (
        ("leaf", np.diff(forest.split_offsets)[trees] + 1),
        ("output", forest.leaf_width),
        ("feature", len(schema.owners)),
    ):
        require((terms[name] >= 0) & (terms[name] < limit), f"a term's {name} does not exist")
    order = forest.term_leaves() * forest.leaf_width + terms["output"]
    require(order[1:] >= order[:-1], "its linear terms are not sorted")
    is_numeric = (splits["categorical"] == 0) & ~np.isin(splits["feature"], list(schema.orders))
    allowed = (forest.split_trees() << 32 | splits["feature"])[is_numeric]
    require(
        np.isin(trees << 32 | terms["feature"], allowed),
        "a term's feature is not a number that its tree splits on",
    )
