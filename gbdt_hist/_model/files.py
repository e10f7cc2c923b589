"""Reads and writes paths and binary file objects.

A path is replaced so that a reader finds the old content or the new, even after a crash.
"""

import errno
import io
import os
import shutil
import stat
import sys
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import IO, Any

#: A path, or a file object in binary mode.
File = str | os.PathLike[str] | IO[bytes]

# Names of files that are open already. Whoever holds one would not see a file put in its place.
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")
# Bytes that one call asks a stream for. Most models take one call, and so are not copied again.
_MAX_READ_BYTES = 2**21


def open_to_read(file: File) -> AbstractContextManager[IO[bytes]]:
    """The file as a binary stream. A file object of the caller's stays open."""
    if _is_path(file, "read"):
        return open(file, "rb")  # type: ignore[arg-type]
    return nullcontext(file)  # type: ignore[arg-type]


def read_up_to(stream: IO[bytes], size: int) -> bytes:
    """`size` bytes, or fewer if the stream ends. A pipe or socket may give them in pieces."""
    pieces = []
    # A size from a damaged file must not be allocated before its bytes have arrived.
    while size > 0 and (piece := stream.read(min(size, _MAX_READ_BYTES))):
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


def read_line(stream: IO[bytes]) -> bytes:
    """The next line with its end. It needs only `read`, which is all that some streams have."""
    if hasattr(stream, "readline"):
        return stream.readline()
    line = bytearray()
    while not line.endswith(b"\n") and (byte := stream.read(1)):
        line += byte
    return bytes(line)


def write_file(file: Any, content: bytes) -> None:
    """Replace a regular file in one step, or write to a stream. Links are followed."""
    if not _is_path(file, "write"):
        return _write_all(file, content)
    try:
        _write_path(os.fsdecode(file), content)
    except OSError as error:  # It may name the draft, which the user knows nothing of.
        raise OSError(error.errno, error.strerror or str(error), os.fspath(file)) from None


def _is_path(file: Any, method: str) -> bool:
    """False for a binary file object that has the method. Anything else is a TypeError."""
    if isinstance(file, os.PathLike | str):
        return True
    if not hasattr(file, method):
        advice = " Wrap a model's bytes in io.BytesIO." if isinstance(file, bytes) else ""
        raise TypeError(
            f"file must be a path or a binary file object, not {type(file).__name__}.{advice}"
        )
    # Wrappers such as tempfile's are no TextIOBase, but pass on the encoding of a text file.
    if isinstance(file, io.TextIOBase) or getattr(file, "encoding", None):
        raise TypeError(
            f"file is open in text mode, but a model is binary. Open it with mode '{method[0]}b', "
            "or use io.BytesIO."
        )
    return False


def _write_all(stream: IO[bytes], content: bytes) -> None:
    """An unbuffered stream may take only a part at a time."""
    while content:
        n_written = stream.write(content)
        if not n_written and isinstance(stream, io.RawIOBase):
            raise BlockingIOError(errno.EAGAIN, "file takes no more bytes. Pass one that blocks.")
        # Some file objects take everything and return nothing.
        content = content[n_written or len(content) :]


def _write_path(path: str, content: bytes) -> None:
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    if os.path.abspath(path).startswith(_DESCRIPTORS) or (old and not stat.S_ISREG(old.st_mode)):
        # Appending keeps what a shell's >> or earlier output has put there.
        with open(path, "ab") as stream:
            stream.write(content)
    else:
        _replace(os.path.realpath(path) if os.path.islink(path) else path, old, content)


def _replace(target: str, old: os.stat_result | None, content: bytes) -> None:
    draft = os.path.join(os.path.dirname(target), f".{os.urandom(16).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if old:
                _copy_access(target, old, draft)
            file.write(content)
            # Waiting for the disk keeps a power cut from destroying the old file. Without an old
            # file there is nothing to lose, and the checksum shows a new one that is not whole.
            if old:
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(draft)
        raise


def _copy_access(old: str, status: os.stat_result, new: str) -> None:
    """Copy the mode, access control list, group and owner. Writing then renews the time."""
    if sys.platform == "win32":
        return  # A new file there inherits its access from the folder.
    with suppress(FileNotFoundError):
        shutil.copystat(old, new)
    # Any member of the group may set that, but only root may give a file away.
    with suppress(OSError):
        os.chown(new, -1, status.st_gid)
        os.chown(new, status.st_uid, -1)
