"""The collective operations among the workers of one fit.

Every method is collective: all workers call it at the same point of the fit. Each is one or two
*exchanges*, and all exchanges have the same ceil(log2(size)) rounds, on any number of workers:

    for distance in distances:
        send one message to rank + distance, and receive one from rank - distance

The ranks form a ring. The distances halve its size again and again, and are used smallest first:
1, 1, 3, 5 for 11 workers. Any rank reaches any other by a sum of some of them.
"""

import operator
import pickle
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

#: Bytes, in any object that has them in one piece.
Message = Any

# Beyond this many bytes, each worker reduces only a slice of an array. That takes a second
# exchange, but not every message then holds the whole array. 10 Gbit/s carry them in 0.2 ms.
_MAX_WHOLE_BYTES = 2**18


class Reduction(NamedTuple):
    """How values are combined, in any order and without changing them, and how they travel."""

    combine: Callable[[Any, Any], Any]
    encode: Callable[[Any], Message]
    #: Returns None for a message of the wrong length.
    decode: Callable[[Message], Any]


# Of dicts by rank.
_UNION = Reduction(operator.or_, partial(pickle.dumps, protocol=5), pickle.loads)


class Cluster:
    """This base class is a single machine. A transport overrides `rank`, `size` and `shift`."""

    rank = 0
    size = 1

    def shift(self, message: Message, distance: int) -> Message:
        """One round: send to the rank that is `distance` ahead, and receive from as far behind."""
        return message

    @cached_property
    def distances(self) -> list[int]:
        """Of the rounds of one exchange."""
        distances, left = [], self.size
        while left > 1:
            distances.append(left // 2)
            left -= left // 2
        return distances[::-1]

    def all_reduce(self, own: Any, reduction: Reduction) -> Any:
        """All workers' values, combined."""
        total, others, n_included = own, None, 1
        for distance in self.distances:
            # If the receiver's total already includes this worker, it is sent only the others.
            sent = total if distance == n_included else others
            message = self.shift(reduction.encode(sent), distance)
            received = self._decode(message, reduction, distance)
            others = received if others is None else reduction.combine(others, received)
            total = reduction.combine(own, others)
            n_included += distance
        return total

    def reduce_scatter(self, parts: Sequence[Any], reduction: Reduction) -> Any:
        """Every worker's `parts[self.rank]`, combined. Parts for one rank merge on their way."""
        held = {route: parts[(self.rank + ahead) % self.size] for ahead, route in self._routes}
        for place, distance in enumerate(self.distances):
            leaving = [route for route in held if route >> place & 1]
            sent = {route - (1 << place): reduction.encode(held.pop(route)) for route in leaving}
            for route, message in pickle.loads(self.shift(_UNION.encode(sent), distance)).items():
                part = self._decode(message, reduction, distance)
                held[route] = reduction.combine(held[route], part) if route in held else part
        return held[0]

    def deal(self, values: Sequence[Any]) -> list[Any]:
        """All-to-all: send each worker its value, and return the value from each."""
        by_rank = self.reduce_scatter([{self.rank: each} for each in values], _UNION)
        return [by_rank[rank] for rank in range(self.size)]

    def gather(self, value: Any) -> list[Any]:
        """Every worker's value, by rank."""
        if self.size == 1:
            return [value]
        by_rank = self.all_reduce({self.rank: value}, _UNION)
        return [by_rank[rank] for rank in range(self.size)]

    def join(self, values: np.ndarray) -> np.ndarray:
        """Every worker's array, end to end along the last axis."""
        return values if self.size == 1 else np.concatenate(self.gather(values), axis=-1)

    def sum(self, values: Any) -> Any:
        """All-reduce, of integers only: a float sum would depend on how rows are divided."""
        return self._reduce(np.add, values)

    def max(self, values: Any) -> Any:
        return self._reduce(np.maximum, values)

    def min(self, values: Any) -> Any:
        return self._reduce(np.minimum, values)

    def _reduce(self, operation: np.ufunc, values: Any) -> Any:
        """Elementwise all-reduce of a number or array, of one shape and type on all workers."""
        if self.size == 1:
            return values
        array = np.asarray(values)
        reduction = Reduction(
            operation, np.ndarray.tobytes, partial(np.frombuffer, dtype=array.dtype)
        )
        if self.size == 2 or array.nbytes <= _MAX_WHOLE_BYTES:
            result = self.all_reduce(array.ravel(), reduction)
        else:
            slices = np.array_split(array.ravel(), self.size)
            result = self.join(self.reduce_scatter(slices, reduction))
        return result.reshape(array.shape) if array.ndim else result.item()

    @cached_property
    def _routes(self) -> list[tuple[int, int]]:
        """How far each rank is ahead, and a bit for each round whose distance leads there."""
        routes = [0]
        for place, distance in enumerate(self.distances):
            routes += [route | 1 << place for route in routes[-distance:]]
        return list(enumerate(routes))

    def _decode(self, message: Message, reduction: Reduction, distance: int) -> Any:
        if (value := reduction.decode(message)) is None:
            raise self.wrong_length(distance)
        return value

    def wrong_length(self, distance: int) -> RuntimeError:
        """The error for a message whose length a kernel does not expect, and so must not read."""
        return RuntimeError(
            f"Worker {(self.rank - distance) % self.size} sent a message of the wrong length. "
            "Install the same build of gbdt_hist on every worker."
        )


ALONE = Cluster()
