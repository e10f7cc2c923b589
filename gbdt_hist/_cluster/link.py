"""The base of the Dask and MPI transports. When one worker fails, the fit fails on all."""

import pickle
from abc import ABC, abstractmethod
from typing import Self

from .._core.common.cluster import Cluster, Message

# The prefix of a message that reports a failure. Any other has it by a chance of 2**-128.
_FAILED = bytes.fromhex("9f4c1e7ab2d85306c7e1f0945a3b6d28")
# Errors that keep their type on the other workers.
_KEPT_ERRORS = (ValueError, TypeError, MemoryError)


class Link(Cluster, ABC):
    """A context manager. A worker that leaves it with an error sends the error to all others.

    All communication is by `swap`, an all-to-all exchange. So whatever the other workers are doing,
    they next wait for a swap, and receive the error in place of a message.
    """

    #: Whether the others still expect a swap of this worker.
    _is_expected = True

    @abstractmethod
    def transfer(self, messages: list[Message]) -> list[Message]:
        """Send `messages[rank]` to each rank, and return theirs. This worker's own is ignored."""

    def swap(self, messages: list[Message]) -> list[Message]:
        self._is_expected = False
        received = self.transfer(messages)
        received[self.rank] = messages[self.rank]
        for rank, message in enumerate(received):
            if bytes(message[: len(_FAILED)]) == _FAILED:
                kind, text = pickle.loads(message[len(_FAILED) :])
                raise kind(f"Worker {rank} of the fit failed with {text}")
        self._is_expected = True
        return received

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error is None:
            self.gather(None)  # Nobody returns a model unless everybody does.
        elif self._is_expected:
            kind = next((kind for kind in _KEPT_ERRORS if isinstance(error, kind)), RuntimeError)
            text = f"{type(error).__name__}: {error}"
            self.transfer([_FAILED + pickle.dumps((kind, text))] * self.size)
