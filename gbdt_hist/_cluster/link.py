"""The base of the Dask and MPI transports. When one worker fails, the fit fails on all."""

import pickle
from abc import ABC, abstractmethod
from typing import NamedTuple, Self

from .._core.common.cluster import Cluster, Message

# The prefix of a message that reports a failure. Any other has it by a chance of 2**-128.
_FAILED = bytes.fromhex("9f4c1e7ab2d85306c7e1f0945a3b6d28")
# Errors that keep their type on the other workers.
_KEPT_ERRORS = (ValueError, TypeError, MemoryError)


class _Failure(NamedTuple):
    #: The number of rounds after which every worker knows of it.
    n_rounds: int
    kind: type[Exception]
    text: str


class Link(Cluster, ABC):
    """A context manager. A worker that leaves it with an error makes all others raise.

    All exchanges have the same rounds, so whatever the other workers are doing, a worker knows who
    waits for its next message. It sends the failure instead, and so does everyone who receives
    that. After as many rounds as one exchange has, all know, and all stop.
    """

    #: The rounds so far, and so the messages that this worker has sent.
    n_rounds = 0
    #: Whether the others still expect a message of this worker.
    _is_expected = True

    @abstractmethod
    def transfer(self, message: Message, target: int, source: int) -> Message:
        """Send to `target`, and return the next message of `source`, or raise ConnectionError."""

    def shift(self, message: Message, distance: int) -> Message:
        self._is_expected = False
        received = self._next_round(message, distance)
        if isinstance(received, _Failure):
            self._spread(received)
            raise received.kind(received.text)
        self._is_expected = True
        return received

    def _next_round(self, message: Message, distance: int) -> Message | _Failure:
        target, source = (self.rank + distance) % self.size, (self.rank - distance) % self.size
        self.n_rounds += 1
        try:
            received = self.transfer(message, target, source)
        except ConnectionError as error:
            return self._failure(ConnectionError, str(error))
        if bytes(received[: len(_FAILED)]) == _FAILED:
            return pickle.loads(received[len(_FAILED) :])
        return received

    def _failure(self, kind: type[Exception], text: str) -> _Failure:
        return _Failure(self.n_rounds + len(self.distances), kind, text)

    def _spread(self, failure: _Failure) -> None:
        while self.n_rounds < failure.n_rounds:
            distance = self.distances[self.n_rounds % len(self.distances)]
            received = self._next_round(_FAILED + pickle.dumps(failure), distance)
            # Of several failures the earliest counts, so that all stop after the same round.
            if isinstance(received, _Failure) and received.n_rounds < failure.n_rounds:
                failure = received

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error is None:
            self.max(0)  # A barrier, so that no worker returns a model if another has failed.
        elif self._is_expected:
            kind = next((kind for kind in _KEPT_ERRORS if isinstance(error, kind)), RuntimeError)
            text = f"Worker {self.rank} of the fit failed with {type(error).__name__}: {error}"
            self._spread(self._failure(kind, text))
