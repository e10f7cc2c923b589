"""Two transports for messages over Dask's connections. A connection is used in one direction."""

import asyncio
import queue
import selectors
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from distributed.comm import Comm
from distributed.protocol import to_serialize

from .._core.common.cluster import Message

#: How soon a waiting worker notices that its fit was cancelled.
SECONDS_BETWEEN_CHECKS = 0.2
# Longer messages go as frames of their own, which Dask can send in pieces.
_MAX_INLINE_BYTES = 2**20
# Messages up to this length are read into the same memory. Dask has its workers give freed memory
# back to the system at once, and new pages take longer than the message.
_BUFFER_BYTES = 2**24
# A worker polls for this long before it sleeps, as waking it takes longer than most waits. On two
# busy cores that made a fit of 1M rows 15% faster.
_SPIN_SECONDS = 0.001
# A message on a socket begins with its length.
_HEAD_BYTES = 8


class CommTransport:
    """Through Dask's `Comm` and event loop, for any protocol. `check` raises to end a wait."""

    def __init__(self, loop: asyncio.AbstractEventLoop, check: Callable[[], None]) -> None:
        self._loop, self._check = loop, check
        #: By rank, the messages that have arrived, and last the error that ended the connection.
        self.sources: dict[int, queue.SimpleQueue] = {}
        #: By rank, the messages to send, and last None.
        self.targets: dict[int, asyncio.Queue] = {}
        self._writers: list[asyncio.Task] = []

    async def add_source(self, rank: int, comm: Comm) -> None:
        """Read messages as they come, even while the worker computes or waits for a slower link.

        Dask has the kernel drop a connection whose data is left unread for 30 seconds. A sender is
        less than two exchanges ahead, so the inbox stays short.
        """
        inbox = self.sources.setdefault(rank, queue.SimpleQueue())
        try:
            while True:
                inbox.put((await comm.read())[0])
        except Exception as error:
            inbox.put(error)
            comm.abort()

    def add_target(self, rank: int, comm: Comm) -> None:
        outbox = self.targets.setdefault(rank, asyncio.Queue())
        self._writers.append(asyncio.create_task(_write_all(comm, outbox)))

    def transfer(self, message: Message, target: int, source: int) -> Message:
        self._loop.call_soon_threadsafe(self.targets[target].put_nowait, bytes(message))
        while True:
            self._check()
            with suppress(queue.Empty):
                received = self.sources[source].get(timeout=SECONDS_BETWEEN_CHECKS)
                if not isinstance(received, Exception):
                    return received
                self.sources[source].put(received)  # For any later round with this source.
                raise received

    async def close(self) -> None:
        for outbox in self.targets.values():
            outbox.put_nowait(None)
        await asyncio.gather(*self._writers, return_exceptions=True)


async def _write_all(comm: Comm, outbox: asyncio.Queue) -> None:
    """Any error closes the connection, and is then reported by the worker that reads it."""
    try:
        while (message := await outbox.get()) is not None:
            is_long = len(message) > _MAX_INLINE_BYTES
            await comm.write([to_serialize(message) if is_long else message])
    finally:
        await comm.close()


class SocketTransport:
    """For plain TCP. The fit's thread takes the sockets over, and bypasses the event loop."""

    def __init__(self, check: Callable[[], None]) -> None:
        self._check = check
        self.sources: dict[int, socket.socket] = {}
        self.targets: dict[int, socket.socket] = {}
        self._buffer = np.empty(_BUFFER_BYTES, np.uint8).data

    async def add_source(self, rank: int, comm: Comm) -> None:
        self.sources[rank] = _take_socket(comm)

    def add_target(self, rank: int, comm: Comm) -> None:
        self.targets[rank] = _take_socket(comm)

    def transfer(self, message: Message, target: int, source: int) -> Message:
        """Interleave sending and receiving, or two long messages would deadlock."""
        received: list[Message] = []
        writer, reader = self.targets[target], self.sources[source]
        jobs = {
            (writer, selectors.EVENT_WRITE): _send(writer, message),
            (reader, selectors.EVENT_READ): self._receive(reader, received),
        }
        spin_end = time.perf_counter() + _SPIN_SECONDS
        while True:
            self._check()
            jobs = {awaited: job for awaited, job in jobs.items() if next(job, False)}
            if not jobs:
                break
            if time.perf_counter() < spin_end:
                continue
            with selectors.DefaultSelector() as selector:
                for awaited in jobs:
                    selector.register(*awaited)
                selector.select(SECONDS_BETWEEN_CHECKS)
        if not received:
            raise ConnectionError
        return received[0]

    def _receive(self, reader: socket.socket, received: list[Message]) -> Iterator[bool]:
        with suppress(OSError):
            yield from _move(reader.recv_into, self._buffer[:_HEAD_BYTES])
            n_bytes = int.from_bytes(self._buffer[:_HEAD_BYTES])
            is_long = n_bytes > _BUFFER_BYTES
            message = np.empty(n_bytes, np.uint8).data if is_long else self._buffer[:n_bytes]
            yield from _move(reader.recv_into, message)
            received.append(message)

    async def close(self) -> None:
        for each in *self.sources.values(), *self.targets.values():
            each.close()


def _send(writer: socket.socket, message: Message) -> Iterator[bool]:
    """A broken connection is reported by the worker that reads it, or by those that wait for it."""
    with suppress(OSError):
        for part in len(message).to_bytes(_HEAD_BYTES), message:
            yield from _move(writer.send, memoryview(part))


def _move(call: Callable[[memoryview], int], left: memoryview) -> Iterator[bool]:
    """Send or receive all of these bytes. It yields whenever the socket would block."""
    while left:
        try:
            n_bytes = call(left)
        except BlockingIOError:
            yield True
            continue
        if n_bytes == 0:
            raise ConnectionError
        left = left[n_bytes:]


def _take_socket(comm: Any) -> socket.socket:
    taken = comm.stream.socket.dup()
    comm.abort()
    # Dask has Linux drop a connection whose data is left unread for 30 seconds, but a worker may
    # well lag that long. Its keep-alive probes stay, and still find a machine that falls silent.
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        taken.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 0)
    return taken
