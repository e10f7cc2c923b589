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
    require(np.isfinite(forest.base_score), "a score is not finite")
    TreeChecks(forest).check_all(schema.n_codes)


def require(holds: np.ndarray | bool | np.bool_, fault: str) -> None:
    if not (holds.all() if isinstance(holds, np.ndarray) else holds):
        raise invalid(fault)


def _check_sizes(forest: Forest) -> None:
    for offsets, items in (
        (forest.split_offsets, forest.splits),
        (forest.level_offsets, forest.levels),
    ):
        fault = "the sizes of its trees do not add up"
        require(len(offsets) == forest.n_trees + 1 > 0, fault)
        require(offsets[0] == 0 and offsets[-1] == len(items), fault)
        require(offsets[1:] >= offsets[:-1], fault)
    require(
        len(forest.leaves) == len(forest.splits) + forest.n_trees, "it lacks or has spare leaves"
    )
    require(
        forest.n_outputs > 0 and forest.n_trees % forest.n_outputs == 0,
        "its trees do not make up whole rounds",
    )
