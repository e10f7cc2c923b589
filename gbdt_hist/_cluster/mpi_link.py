"""Messages over MPI."""

import os
import traceback
from typing import Any

from .._core.cluster import Message
from .._extras import import_extra
from .link import Link


class MpiLink(Link):
    """It has a communicator of its own, so no message of the user's can reach the fit."""

    def __init__(self, comm: Any = None) -> None:
        self._mpi = import_extra("mpi4py.MPI", "mpi")
        self._comm = (self._mpi.COMM_WORLD if comm is None else comm).Dup()
        self.rank, self.size = self._comm.rank, self._comm.size
        # Each starts with its neighbour, so that they do not all send to one at a time.
        self._others = [(self.rank + step) % self.size for step in range(1, self.size)]
        self._status = self._mpi.Status()

    def count_neighbours(self) -> int:
        """The ranks on this machine."""
        neighbours = self._comm.Split_type(self._mpi.COMM_TYPE_SHARED)
        size = neighbours.size
        neighbours.Free()
        return size

    def transfer(self, messages: list[Message]) -> list[Message]:
        comm, status, byte = self._comm, self._status, self._mpi.BYTE
        received: list[Message] = [b""] * self.size
        try:
            requests = [comm.Isend([messages[rank], byte], rank) for rank in self._others]
            for rank in reversed(self._others):
                # MPI's own waits spin, which starves the other ranks where cores are shared.
                while not comm.Iprobe(rank, status=status):
                    os.sched_yield()
                received[rank] = bytearray(status.Get_count(byte))
                requests.append(comm.Irecv([received[rank], byte], rank))
            while not self._mpi.Request.Testall(requests):
                os.sched_yield()
        except BaseException:
            # Half a swap cannot be taken back, and the others would wait for ever.
            traceback.print_exc()
            comm.Abort(1)
        return received

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            super().__exit__(kind, error, trace)
        finally:
            self._comm.Free()
