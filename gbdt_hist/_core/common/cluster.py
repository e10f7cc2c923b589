"""The collective operations among the workers of one fit.

Every method is collective: all workers call it at the same point of the fit. Each is made of
`swap`, which is all that a transport has to supply.
"""

import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np

#: Bytes, in any object that has them in one piece.
Message = Any

# Beyond this many bytes from all workers together, each worker reduces only a slice of an array.
# That takes a second exchange, but the traffic no longer grows with the number of workers.
_MAX_GATHERED_BYTES = 2**20


class Cluster:
    """This base class is a single machine. A transport overrides `rank`, `size` and `swap`."""

    rank = 0
    size = 1

    def swap(self, messages: list[Message]) -> list[Message]:
        """All-to-all: send each worker its message, and return the message from each."""
        return messages

    def deal(self, values: Sequence[Any]) -> list[Any]:
        """As `swap`, for any values."""
        messages = [b"" if rank == self.rank else _pickle(each) for rank, each in enumerate(values)]
        return self._swap_pickles(messages, values[self.rank])

    def gather(self, value: Any) -> list[Any]:
        """Every worker's value, by rank."""
        if self.size == 1:
            return [value]
        return self._swap_pickles([_pickle(value)] * self.size, value)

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

        def reduced(parts: list[np.ndarray]) -> np.ndarray:
            received = self.swap([part.tobytes() for part in parts])
            stacked = np.array([np.frombuffer(each, array.dtype) for each in received])
            return operation.reduce(stacked, dtype=array.dtype)

        if array.nbytes * self.size <= _MAX_GATHERED_BYTES:
            result = reduced([array] * self.size)
        else:
            result = self.join(reduced(np.array_split(array.ravel(), self.size)))
        return result.reshape(array.shape) if array.ndim else result.item()

    def _swap_pickles(self, messages: list[bytes], mine: Any) -> list[Any]:
        received = enumerate(self.swap(messages))
        return [mine if rank == self.rank else pickle.loads(each) for rank, each in received]


ALONE = Cluster()


def _pickle(value: Any) -> bytes:
    return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


def wrong_length(rank: int) -> RuntimeError:
    """The error for a message whose length a kernel does not expect, and so must not read."""
    return RuntimeError(
        f"Worker {rank} sent a message of the wrong length. "
        "Install the same build of gbdt_hist on every worker."
    )
