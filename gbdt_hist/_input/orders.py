"""Ordered categories, which trees read as their positions."""

from dataclasses import dataclass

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

    @lazy
    def encoder(self) -> Encoder:
        return Encoder(self.kind, np.sort(self.levels))

    @lazy
    def positions(self) -> np.ndarray:
        """By the encoder's code, whose -1 takes the NaN at the end."""
        return np.append(self.levels.argsort(), np.nan)


def learn_order(column: Column, cluster: Cluster) -> Order | None:
    """The order that the column's type declares on the workers, if it has levels."""
    own = _declared_order(column.read_order()) if column.read_order else None
    orders = [Order(*each) for each in cluster.gather(own) if each]
    for other in orders[1:]:
        if not np.array_equal(other.levels, orders[0].levels):
            raise UnreadableValueError(
                f"its ordered categories are {orders[0].levels.tolist()!r:.200} on one worker, but "
                f"{other.levels.tolist()!r:.200} on another. Give all partitions one type."
            )
    return orders[0] if orders else None


def _declared_order(dictionary: Column) -> tuple[Kind, np.ndarray]:
    levels = learn_levels(dictionary := dictionary.spelt())
    codes = Encoder(dictionary.kind, levels).encode(dictionary)
    # An Arrow dictionary may hold nulls and repeats.
    return dictionary.kind, levels[list(dict.fromkeys(codes[codes >= 0].tolist()))]
