"""Ordered categories. Trees treat a level's position in the order as a numeric feature."""

from dataclasses import dataclass, replace

import numpy as np

from .._core.common.cluster import Cluster
from .column import Column, Kind
from .lazy import lazy
from .levels import Encoder, learn_levels
from .python_values import UnreadableValueError


@dataclass(frozen=True, eq=False)
class Order:
    kind: Kind
    #: Every declared level, from lowest to highest, in a type that `learn_levels` gives.
    levels: np.ndarray
    #: Whether `fit` saw missing values. An undeclared level then counts as the middle one, since
    #: the trees may have learnt that a missing value means something. Else it counts as missing.
    is_unseen_apart: bool = False

    @lazy
    def encoder(self) -> Encoder:
        unseen = len(self.levels) if self.is_unseen_apart else -1
        return Encoder(self.kind, np.sort(self.levels), unseen=unseen)

    @lazy
    def positions(self) -> np.ndarray:
        """Each level's position, indexed by the encoder's code. The code -1 finds the final NaN."""
        unseen = [len(self.levels) // 2] if self.is_unseen_apart else []
        return np.r_[self.levels.argsort(), unseen, np.nan]

    def find(self, levels: np.ndarray) -> np.ndarray:
        """The positions of these levels, with -1 for those that the order lacks."""
        codes = Encoder(self.kind, self.encoder.levels).encode(Column(self.kind, levels))
        return np.append(self.levels.argsort(), -1)[codes]

    def merged(self, other: "Order") -> "Order":
        """This order with the other's new levels, each after the level that precedes it there."""
        positions = self.find(other.levels)
        is_new = positions < 0
        if is_new.all():
            raise UnreadableValueError(
                "its ordered categories share no level with those of the fitted model. Give it a "
                "type that holds both in order, or set warm_start=False."
            )
        last_known = np.maximum.accumulate(np.where(is_new, -1, np.arange(len(is_new))))
        places = np.where(last_known < 0, positions[~is_new][0], positions[last_known] + 1)
        levels = self.levels.astype(np.result_type(self.levels, other.levels))
        return replace(self, levels=np.insert(levels, places[is_new], other.levels[is_new]))


def learn_order(column: Column, rows: np.ndarray | None, cluster: Cluster) -> Order | None:
    """The order that the column's type declares on the workers, if it has levels."""
    own = _declared_order(column.read_order()) if column.read_order else None
    orders = [Order(*each) for each in cluster.gather(own) if each]
    for other in orders[1:]:
        if not np.array_equal(other.levels, orders[0].levels):
            raise UnreadableValueError(
                f"its ordered categories are {orders[0].levels.tolist()!r:.200} on one worker, but "
                f"{other.levels.tolist()!r:.200} on another. Give all partitions one type."
            )
    if not orders:
        return None
    return replace(orders[0], is_unseen_apart=_has_missing(column, rows, cluster))


def extend_order(order: Order, column: Column, rows: np.ndarray | None, cluster: Cluster) -> Order:
    """The order for a warm start on this column, whose type may declare more levels."""
    declared = learn_order(column, rows, cluster)
    if declared and declared.kind == order.kind:
        order = order.merged(declared)
    is_unseen_apart = _has_missing(column, rows, cluster) or order.is_unseen_apart
    return replace(order, is_unseen_apart=is_unseen_apart)


def _has_missing(column: Column, rows: np.ndarray | None, cluster: Cluster) -> bool:
    is_missing = column.missing()
    return bool(cluster.max((is_missing if rows is None else is_missing[rows]).any()))


def _declared_order(dictionary: Column) -> tuple[Kind, np.ndarray]:
    levels = learn_levels(dictionary := dictionary.spelt())
    codes = Encoder(dictionary.kind, levels).encode(dictionary)
    # An Arrow dictionary may hold nulls and repeats.
    return dictionary.kind, levels[list(dict.fromkeys(codes[codes >= 0].tolist()))]
