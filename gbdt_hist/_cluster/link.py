"""A cluster of real workers, on which one worker's failure becomes that of all."""

import pickle
from abc import ABC, abstractmethod
from typing import Self

from .._core.common.cluster import Cluster, Message

# Starts a message that tells of a failure. No other message starts so but by a chance of 2**-128.
_FAILED = bytes.fromhex("9f4c1e7ab2d85306c7e1f0945a3b6d28")
# Errors that keep their type on the other workers.
_KINDS = (ValueError, TypeError, MemoryError)


class Link(Cluster, ABC):
    """Use it as a context. A worker that leaves with an error sends that in place of a message.

    All traffic is swaps, so wherever the others are, the next thing that they wait for is that one.
    """

    #: Whether the others still expect a swap of this worker.
    _is_expected = True

    @abstractmethod
    def transfer(self, messages: list[Message]) -> list[Message]:
        """`swap` for the transport. What it returns for this worker itself is of no account."""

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
            kind = next((kind for kind in _KINDS if isinstance(error, kind)), RuntimeError)
            text = f"{type(error).__name__}: {error}"
            self.transfer([_FAILED + pickle.dumps((kind, text))] * self.size)
