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
        self._status = self._mpi.Status()

    def gather_neighbours(self, value: Any) -> list[Any]:
        """The value of each rank on this machine."""
        neighbours = self._comm.Split_type(self._mpi.COMM_TYPE_SHARED)
        values = neighbours.allgather(value)
        neighbours.Free()
        return values

    def transfer(self, message: Message, target: int, source: int) -> Message:
        comm, status, byte = self._comm, self._status, self._mpi.BYTE
        pieces: list[bytearray] = []
        try:
            requests = [comm.Isend([piece, byte], target) for piece in _pieces(message)]
            while not pieces or len(pieces[-1]) == _PIECE_BYTES:
                # MPI's own waits spin, which starves the other ranks where cores are shared.
                while not comm.Iprobe(source, status=status):
                    _yield_core()
                pieces.append(bytearray(status.Get_count(byte)))
                requests.append(comm.Irecv([pieces[-1], byte], source))
            while not self._mpi.Request.Testall(requests):
                _yield_core()
            return pieces[0] if len(pieces) == 1 else b"".join(pieces)
        except BaseException:
            # Half a message cannot be taken back, and the others would wait for ever.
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
