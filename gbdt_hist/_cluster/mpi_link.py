"""Messages over MPI."""

import os
import sys
import time
import traceback
from typing import Any

from .._core.common.cluster import Message
from .._extras import import_extra
from .link import Link

# Before MPI 4, and so in Open MPI, one message holds under 2**31 bytes.
_PIECE_BYTES = 2**30


class MpiLink(Link):
    """Duplicates the communicator, so that no message of the user's can reach the fit."""

    def __init__(self, comm: Any = None) -> None:
        self._mpi = import_extra("mpi4py.MPI", "mpi")
        self._comm = (self._mpi.COMM_WORLD if comm is None else comm).Dup()
        self.rank, self.size = self._comm.rank, self._comm.size
        # Each rank sends to the next one first, so that they do not all send to the same rank.
        self._others = [(self.rank + i) % self.size for i in range(1, self.size)]
        self._status = self._mpi.Status()

    def gather_neighbours(self, value: Any) -> list[Any]:
        """The value of each rank on this machine."""
        neighbours = self._comm.Split_type(self._mpi.COMM_TYPE_SHARED)
        values = neighbours.allgather(value)
        neighbours.Free()
        return values

    def transfer(self, messages: list[Message]) -> list[Message]:
        comm, status, byte = self._comm, self._status, self._mpi.BYTE
        received: list[list[bytearray]] = [[] for _ in range(self.size)]
        try:
            requests = [
                comm.Isend([piece, byte], rank)
                for rank in self._others
                for piece in _pieces(messages[rank])
            ]
            for rank in reversed(self._others):
                pieces = received[rank]
                while not pieces or len(pieces[-1]) == _PIECE_BYTES:
                    # MPI's own waits spin, which starves the other ranks where cores are shared.
                    while not comm.Iprobe(rank, status=status):
                        _yield_core()
                    pieces.append(bytearray(status.Get_count(byte)))
                    requests.append(comm.Irecv([pieces[-1], byte], rank))
            while not self._mpi.Request.Testall(requests):
                _yield_core()
            return [pieces[0] if len(pieces) == 1 else b"".join(pieces) for pieces in received]
        except BaseException:
            # Half a swap cannot be taken back, and the others would wait for ever.
            traceback.print_exc()
            comm.Abort(1)
            raise

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            super().__exit__(kind, error, trace)
        finally:
            self._comm.Free()


def _pieces(message: Message) -> list[memoryview]:
    """The last piece is shorter than the others, or empty, which marks the end of the message."""
    view = memoryview(message)
    return [view[start : start + _PIECE_BYTES] for start in range(0, len(view) + 1, _PIECE_BYTES)]


def _yield_core() -> None:
    if sys.platform == "win32":
        time.sleep(0)
    else:
        os.sched_yield()
