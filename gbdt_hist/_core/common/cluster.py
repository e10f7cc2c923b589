"""The workers of one fit, and the ways in which they agree.

Every method is collective: all workers call it at the same point of the fit. Each is made of
`swap`, which is all that a transport has to supply.
"""

import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np

#: Bytes, in any object that has them in one piece.
Message = Any

# Beyond this many bytes from all workers together, each reduces only a share of an array.
_MAX_GATHERED_BYTES = 2**20


class Cluster:
    """As it stands, one machine by itself."""

    rank = 0
    size = 1

    def swap(self, messages: list[Message]) -> list[Message]:
        """Send each worker its message, and return the message from each."""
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
        """Of integers only: a sum of floats would depend on how the rows are shared out."""
        return self._reduce(np.add, values)

    def max(self, values: Any) -> Any:
        return self._reduce(np.maximum, values)

    def min(self, values: Any) -> Any:
        return self._reduce(np.minimum, values)

    def _reduce(self, operation: np.ufunc, values: Any) -> Any:
        """Element by element, of a number or an array that has one shape and type everywhere."""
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
    """For kernels, which must not read a message that is not what they expect."""
    return RuntimeError(
        f"Worker {rank} sent a message of the wrong length. "
        "Install the same build of gbdt_hist on every worker."
    )
