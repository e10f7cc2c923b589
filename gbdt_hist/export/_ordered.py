"""Ordered categories in terms that other formats have: levels, and splits that list them."""

from dataclasses import replace

import numpy as np

from .._core.common.tree import Tree
from .._input.column import Dtype
from .._input.levels import LevelFlag
from .._input.orders import Order
from .._model.forest import Forest
from .._model.model import Model


def without_orders(model: Model) -> Model:
    """A model that predicts the same, in which each ordered feature is a categorical one."""
    schema, forest = model.schema, model.forest
    if not schema.orders:
        return model
    levels = schema.levels | {j: order.encoder.levels for j, order in schema.orders.items()}
    dtypes = schema.dtypes.copy()
    dtypes[list(schema.orders)] = Dtype.CATEGORY
    trees = [_list_levels(forest.tree(index), schema.orders) for index in range(forest.n_trees)]
    apart = {j: LevelFlag.UNSEEN_APART for j, each in schema.orders.items() if each.is_unseen_apart}
    levels, flags = dict(sorted(levels.items())), schema.level_flags | apart
    return Model(
        replace(schema, dtypes=dtypes, levels=levels, orders={}, level_flags=flags),
        Forest.from_trees(forest.base_score, trees, forest.ranks),
        model.link,
    )


def _list_levels(tree: Tree, orders: dict[int, Order]) -> Tree:
    splits, levels = tree.splits.copy(), tree.levels
    for index in np.flatnonzero(np.isin(splits["feature"], list(orders))):
        split = splits[index]
        left = np.flatnonzero(orders[split["feature"]].positions <= split["threshold"])
        split["categorical"], split["threshold"] = 1, 0
        split["first_level"], split["n_levels"] = len(levels), len(left)
        levels = np.append(levels, left.astype(np.int32))
    return tree._replace(splits=splits, levels=levels)
