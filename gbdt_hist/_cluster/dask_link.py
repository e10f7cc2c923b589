"""Messages between Dask workers, over Dask's own connections.

A worker is called on the port that it already has, with the cluster's security settings. The caller
must know the fit's secret, which reaches the workers only as an argument of their tasks.
"""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import CancelledError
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
    """Hand a connection to its fit for as long as that lasts, or turn it away."""
    link = _links.get((secret, called))
    if link is None or caller not in link.awaited:
        return False
    link.awaited.remove(caller)
    await comm.write(True)
    link.add(caller, comm)
    await link.closed.wait()
    return Status.dont_reply


async def _read_all(comm: Comm, inbox: asyncio.Queue) -> None:
    """Read messages as they come, even while the worker computes or waits for a slower link.

    Dask has the kernel drop a connection whose data is left unread for 30 seconds. A sender is at
    most two messages ahead, so the inbox stays short.
    """
    try:
        while True:
            inbox.put_nowait((await comm.read())[0])
    except Exception as error:
        inbox.put_nowait(error)


class DaskLink(Link):
    """Made inside a task. The connections live on the worker's event loop."""

    def __init__(self, secret: str, addresses: list[str], rank: int, task_key: str) -> None:
        self.rank, self.size = rank, len(addresses)
        self._secret, self._addresses, self._task_key = secret, addresses, task_key
        self._worker = distributed.get_worker()
        self._loop = cast(Any, self._worker.loop).asyncio_loop
        #: The ranks that have yet to connect. Each worker connects to those of lower rank.
        self.awaited = set(range(rank + 1, self.size))
        self.comms: dict[int, Comm] = {}
        self.closed = asyncio.Event()
        #: By rank, the messages that have arrived, and last the error that ended the connection.
        self._inboxes: dict[int, asyncio.Queue] = {}
        self._readers: list[asyncio.Task] = []

    def __enter__(self) -> Self:
        _links[self._secret, self.rank] = self
        try:
            self._wait_for(self._connect())
        except BaseException:
            self._close()
            raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            super().__exit__(kind, error, trace)
        finally:
            self._close()

    def add(self, rank: int, comm: Comm) -> None:
        """Take over an open connection. Call it on the event loop."""
        self.comms[rank], self._inboxes[rank] = comm, asyncio.Queue()
        self._readers.append(asyncio.create_task(_read_all(comm, self._inboxes[rank])))

    def transfer(self, messages: list[Message]) -> list[Message]:
        return self._wait_for(self._transfer(list(map(bytes, messages))))

    def _wait_for(self, work: Coroutine[Any, Any, Any]) -> Any:
        result = asyncio.run_coroutine_threadsafe(work, self._loop)
        while not self._is_cancelled():
            try:
                return result.result(_SECONDS_BETWEEN_CHECKS)
            except TimeoutError:
                if result.done() and result.exception():
                    raise
        result.cancel()
        raise CancelledError("The fit was cancelled.")

    def _is_cancelled(self) -> bool:
        """Dask cannot stop a thread. It only marks the task, as when its client has gone."""
        task = self._worker.state.tasks.get(self._task_key)
        is_closing = self._worker.status in (Status.closing, Status.closed)
        return is_closing or task is None or task.state == "cancelled"

    async def _connect(self) -> None:
        await asyncio.gather(*map(self._call, range(self.rank)))
        while len(self.comms) < self.size - 1:
            await asyncio.sleep(_SECONDS_BETWEEN_CALLS / 10)

    async def _call(self, rank: int) -> None:
        settings = self._worker.security.get_connection_args("worker")
        request = {"op": HANDLER, "secret": self._secret, "caller": self.rank, "called": rank}
        self.comms[rank] = comm = await connect(self._addresses[rank], **settings)
        while True:
            await comm.write(request)
            if await comm.read():
                return self.add(rank, comm)
            await asyncio.sleep(_SECONDS_BETWEEN_CALLS)  # Its task has yet to start.

    async def _transfer(self, messages: list[bytes]) -> list[Message]:
        received: list[Message] = [b""] * self.size
        try:
            for rank, comm in self.comms.items():
                message = messages[rank]
                await comm.write(
                    [to_serialize(message) if len(message) > _MAX_INLINE_BYTES else message]
                )
            for rank, inbox in self._inboxes.items():
                received[rank] = await inbox.get()
                if isinstance(received[rank], Exception):
                    raise received[rank]
        except OSError as error:
            raise ConnectionError(f"The fit lost the worker {self._addresses[rank]}.") from error
        return received

    def _close(self) -> None:
        del _links[self._secret, self.rank]
        asyncio.run_coroutine_threadsafe(self._close_connections(), self._loop)

    async def _close_connections(self) -> None:
        await asyncio.gather(
            *(comm.close() for comm in self.comms.values()), return_exceptions=True
        )
        await asyncio.gather(*self._readers)
        self.closed.set()
