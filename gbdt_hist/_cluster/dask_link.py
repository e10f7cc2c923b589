"""Messages between Dask workers, over Dask's own connections.

A worker is called on the port that it already has, with the cluster's security settings. The caller
must know the fit's secret, which reaches the workers only as an argument of their tasks.
"""

import asyncio
from concurrent.futures import CancelledError, wait
from typing import Any, Self, cast

import distributed
from distributed.comm import Comm, connect
from distributed.core import Status

from .._core.common.cluster import Message
from .dask_transports import SECONDS_BETWEEN_CHECKS, CommTransport, SocketTransport
from .link import Link

HANDLER = "gbdt_hist_join"
# How soon a worker calls again, when the task of the worker that it called has not yet started.
_SECONDS_BETWEEN_CALLS = 0.02

#: The fits that run in this process, by secret and rank.
_links: dict[tuple[str, int], "DaskLink"] = {}


def install_handler(dask_worker: Any) -> None:
    dask_worker.handlers[HANDLER] = _join


async def _join(comm: Comm, secret: str, caller: int, called: int) -> Any:
    """Hand a connection to its fit, or turn it away."""
    link = _links.get((secret, called))
    if link is None or caller not in link.awaited:
        return False
    link.awaited.remove(caller)
    await comm.write(True)
    await link.transport.add_source(caller, comm)
    return Status.dont_reply


class DaskLink(Link):
    """Made inside a task. It calls only the ranks that it sends to."""

    def __init__(self, secret: str, addresses: list[str], rank: int, task_key: str) -> None:
        self.rank, self.size = rank, len(addresses)
        self._secret, self._addresses, self._task_key = secret, addresses, task_key
        self._worker = distributed.get_worker()
        self._loop = cast(Any, self._worker.loop).asyncio_loop
        #: The ranks that have yet to call.
        self.awaited = {(rank - distance) % self.size for distance in self.distances}
        #: The connections that this worker has made, by rank.
        self.comms: dict[int, Comm] = {}
        is_plain = all(address.startswith("tcp://") for address in addresses)
        self.transport = (
            SocketTransport(self._check) if is_plain else CommTransport(self._loop, self._check)
        )

    def __enter__(self) -> Self:
        _links[self._secret, self.rank] = self
        connected = asyncio.run_coroutine_threadsafe(self._connect(), self._loop)
        try:
            while wait([connected], SECONDS_BETWEEN_CHECKS).not_done:
                self._check()
            connected.result()
        except BaseException:
            connected.cancel()
            self._close()
            raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            super().__exit__(kind, error, trace)
        finally:
            self._close()

    def transfer(self, message: Message, target: int, source: int) -> Message:
        try:
            return self.transport.transfer(message, target, source)
        except OSError as error:
            raise ConnectionError(
                f"The fit lost the worker {self._addresses[source]}. "
                "Check its log and memory, and fit again."
            ) from error

    def _check(self) -> None:
        """Dask cannot stop a thread. It only marks the task, as when its client has gone."""
        task = self._worker.state.tasks.get(self._task_key)
        is_closing = self._worker.status in (Status.closing, Status.closed)
        if is_closing or task is None or task.state == "cancelled":
            raise CancelledError("The fit was cancelled.")

    async def _connect(self) -> None:
        targets = {(self.rank + distance) % self.size for distance in self.distances}
        await asyncio.gather(*map(self._call, targets))
        while len(self.transport.sources) < len(targets):
            await asyncio.sleep(_SECONDS_BETWEEN_CALLS / 10)

    async def _call(self, rank: int) -> None:
        settings = self._worker.security.get_connection_args("worker")
        request = {"op": HANDLER, "secret": self._secret, "caller": self.rank, "called": rank}
        self.comms[rank] = comm = await connect(self._addresses[rank], **settings)
        while True:
            await comm.write(request)
            if await comm.read():
                return self.transport.add_target(rank, comm)
            await asyncio.sleep(_SECONDS_BETWEEN_CALLS)  # Its task has yet to start.

    def _close(self) -> None:
        del _links[self._secret, self.rank]
        asyncio.run_coroutine_threadsafe(self._close_connections(), self._loop)

    async def _close_connections(self) -> None:
        await self.transport.close()
        for comm in self.comms.values():
            comm.abort()
