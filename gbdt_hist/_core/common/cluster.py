"""The collective operations among the workers of one fit.

Every method is collective: all workers call it at the same point of the fit. Each is one or two
*exchanges*, and all exchanges have the same ceil(log2(size)) rounds, on any number of workers:

    for distance in distances:
        send one message to rank + distance, and receive one from rank - distance

The ranks form a ring. The distances halve its size again and again, and are used smallest first:
1, 1, 3, 5 for 11 workers. Any rank reaches any other by a sum of some of them.
"""

import pickle
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

#: Bytes, in any object that has them in one piece.
Message = Any

# Beyond this many bytes, each worker reduces only a slice of an array. That takes a second
# exchange, but not every message then holds the whole array. 10 Gbit/s carry them in 0.2 ms.
_MAX_WHOLE_BYTES = 2**18


class Reduction(NamedTuple):
    """How values travel and are combined. The order of combining must not matter."""

    #: Turns a value into a message, which needs to stay valid only until the next call.
    encode: Callable[[Any], Message]
    #: Combines a value, or None for none yet, with that of a message. It may change the value,
    #: must keep no view of the message, and returns None if the message has a wrong length.
    merge: Callable[[Any, Message], Any]


def _pickle(value: Any) -> bytes:
    return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


# The union of dicts that are keyed by rank.
_UNION = Reduction(_pickle, lambda known, message: (known or {}) | pickle.loads(message))


class Cluster:
    """This base class is a single machine. A transport overrides `rank`, `size` and `shift`."""

    rank = 0
    size = 1

    def shift(self, message: Message, distance: int) -> Message:
        """One round: send to the rank that is `distance` ahead, and receive from as far behind.

        The message that it returns lasts only until the next round.
        """
        return message

    @cached_property
    def distances(self) -> list[int]:
        """The distance between sender and receiver in each round of an exchange."""
        distances, left = [], self.size
        while left > 1:
            distances.append(left // 2)
            left -= left // 2
        return distances[::-1]

    def all_reduce(self, own: Any, reduction: Reduction) -> Any:
        """All workers' values, combined. It may change `own`."""
        total, others, n_included = own, None, 1
        for place, distance in enumerate(self.distances):
            # If the receiver's total already includes this worker, it is sent only the others.
            sent = total if distance == n_included else others
            message = self.shift(reduction.encode(sent), distance)
            total = self._merge(total, message, reduction, distance)
            n_included += distance
            # The others' sum is not needed again if the total doubles in every later round.
            if n_included << (len(self.distances) - 1 - place) != self.size:
                others = self._merge(others, message, reduction, distance)
        return total

    def reduce_scatter(self, parts: Sequence[Any], reduction: Reduction) -> Any:
        """Every worker's `parts[self.rank]`, combined on their way. It may change the parts."""
        held = {route: parts[(self.rank + ahead) % self.size] for ahead, route in self._routes}
        for place, distance in enumerate(self.distances):
            sent = {
                route - (1 << place): bytes(reduction.encode(held.pop(route)))
                for route in list(held)
                if route >> place & 1
            }
            for route, message in pickle.loads(self.shift(_pickle(sent), distance)).items():
                held[route] = self._merge(held.get(route), message, reduction, distance)
        return held[0]

    def all_to_all(self, values: Sequence[Any]) -> list[Any]:
        """Send each worker its value, and return the value from each."""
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

        def merge(own: np.ndarray | None, message: Message) -> np.ndarray | None:
            if own is not None and len(message) != own.nbytes:  # NumPy would broadcast one value.
                return None
            theirs = np.frombuffer(message, array.dtype)
            return theirs.copy() if own is None else operation(own, theirs)

        reduction = Reduction(np.ndarray.tobytes, merge)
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

    def _merge(self, value: Any, message: Message, reduction: Reduction, distance: int) -> Any:
        if (value := reduction.merge(value, message)) is None:
            raise self.wrong_length(distance)
        return value

    def wrong_length(self, distance: int) -> RuntimeError:
        """The error for a message whose length a kernel does not expect, and so must not read."""
        return RuntimeError(
            f"Worker {(self.rank - distance) % self.size} sent a message of the wrong length. "
            "Install the same build of gbdt_hist on every worker."
        )


ALONE = Cluster()
