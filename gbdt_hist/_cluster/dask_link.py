"""Messages between Dask workers, over Dask's own connections.

A worker is called on the port that it already has, with the cluster's security settings. The caller
must know the fit's secret, which reaches the workers only as an argument of their tasks.
"""

import asyncio
import queue
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any, Self, cast

import distributed
from distributed.comm import Comm, connect
from distributed.core import Status
from distributed.protocol import to_serialize

from .._core.common.cluster import Message
from .link import Link

HANDLER = "gbdt_hist_join"
# How soon a waiting worker notices that its fit was cancelled.
_SECONDS_BETWEEN_CHECKS = 0.2
# How soon a worker calls again, when the task of the worker that it called has not yet started.
_SECONDS_BETWEEN_CALLS = 0.02
# Longer messages go as frames of their own, which Dask can send in pieces.
_MAX_INLINE_BYTES = 2**20

#: The fits that run in this process, by secret and rank.
_links: dict[tuple[str, int], "DaskLink"] = {}


def install_handler(dask_worker: Any) -> None:
    dask_worker.handlers[HANDLER] = _join


async def _join(comm: Comm, secret: str, caller: int, called: int) -> Any:
    """Read a caller's messages for its fit, for as long as it sends them, or turn it away.

    They are read as they come, even while the worker computes or waits for a slower link, since
    Dask has the kernel drop a connection whose data is left unread for 30 seconds. A sender is
    less than two exchanges ahead, so the inbox stays short.
    """
    link = _links.get((secret, called))
    if link is None or caller not in link.awaited:
        return False
    link.awaited.remove(caller)
    inbox = link.inboxes[caller]
    try:
        await comm.write(True)
        while True:
            inbox.put((await comm.read())[0])
    except Exception as error:
        inbox.put(error)
        comm.abort()
    return Status.dont_reply


class DaskLink(Link):
    """Made inside a task. It calls the ranks that it sends to, on the worker's event loop."""

    def __init__(self, secret: str, addresses: list[str], rank: int, task_key: str) -> None:
        self.rank, self.size = rank, len(addresses)
        self._secret, self._addresses, self._task_key = secret, addresses, task_key
        self._worker = distributed.get_worker()
        self._loop = cast(Any, self._worker.loop).asyncio_loop
        #: The ranks that have yet to call.
        self.awaited = {(rank - distance) % self.size for distance in self.distances}
        #: By rank, the messages that have arrived, and last the error that ended the connection.
        self.inboxes: dict[int, queue.SimpleQueue] = {
            source: queue.SimpleQueue() for source in self.awaited
        }
        #: By rank, the messages to send, and last None.
        self._outboxes: dict[int, asyncio.Queue] = {
            (rank + distance) % self.size: asyncio.Queue() for distance in self.distances
        }
        self.comms: dict[int, Comm] = {}
        self._is_open = False
        #: An error that kept this worker from sending.
        self._error: Exception | None = None

    def __enter__(self) -> Self:
        _links[self._secret, self.rank], self._is_open = self, True
        self._senders = [
            asyncio.run_coroutine_threadsafe(self._send_all(rank), self._loop)
            for rank in self._outboxes
        ]
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            super().__exit__(kind, error, trace)
        finally:
            del _links[self._secret, self.rank]
            self._is_open = False
            for rank in self._outboxes:
                self._post(None, rank)

    def transfer(self, message: Message, target: int, source: int) -> Message:
        self._post(bytes(message), target)
        while not self._is_cancelled():
            if self._error:
                raise self._error
            with suppress(queue.Empty):
                received = self.inboxes[source].get(timeout=_SECONDS_BETWEEN_CHECKS)
                if not isinstance(received, Exception):
                    return received
                self.inboxes[source].put(received)  # For any later round with this source.
                raise self._lost(source) if isinstance(received, OSError) else received
        raise CancelledError("The fit was cancelled.")

    def _post(self, message: bytes | None, target: int) -> None:
        self._loop.call_soon_threadsafe(self._outboxes[target].put_nowait, message)

    def _lost(self, rank: int) -> ConnectionError:
        return ConnectionError(f"The fit lost the worker {self._addresses[rank]}.")

    def _is_cancelled(self) -> bool:
        """Dask cannot stop a thread. It only marks the task, as when its client has gone."""
        task = self._worker.state.tasks.get(self._task_key)
        is_closing = self._worker.status in (Status.closing, Status.closed)
        return is_closing or task is None or task.state == "cancelled"

    async def _send_all(self, rank: int) -> None:
        settings = self._worker.security.get_connection_args("worker")
        try:
            self.comms[rank] = comm = await connect(self._addresses[rank], **settings)
            try:
                await self._ask_to_join(comm, rank)
                while (message := await self._outboxes[rank].get()) is not None:
                    is_long = len(message) > _MAX_INLINE_BYTES
                    await comm.write([to_serialize(message) if is_long else message])
            finally:
                await comm.close()
        except OSError:
            self._error = self._lost(rank)
        except Exception as error:
            self._error = error

    async def _ask_to_join(self, comm: Comm, rank: int) -> None:
        request = {"op": HANDLER, "secret": self._secret, "caller": self.rank, "called": rank}
        while True:
            await comm.write(request)
            if await comm.read():
                return
            if not self._is_open:
                raise CancelledError
            await asyncio.sleep(_SECONDS_BETWEEN_CALLS)  # Its task has yet to start.
