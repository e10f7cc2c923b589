"""Writes a file so that a reader finds the old content or the new, even after a crash."""

import os
import shutil
import sys
import uuid
from contextlib import suppress
from pathlib import Path

# Names of files that are open already. Whoever holds one would not see a file put in its place.
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


def write_file(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace a regular file in one step, or write to a pipe or device. Links are followed."""
    target = Path(path)
    try:
        if _is_stream(target):
            # Appending keeps what a shell's >> or earlier output has put there.
            with target.open("ab") as stream:
                stream.write(content)
        else:
            _replace(target.resolve(), content)
    except OSError as error:  # It may name the draft, which the user knows nothing of.
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None


def _is_stream(path: Path) -> bool:
    return str(path).startswith(_DESCRIPTORS) or (path.exists() and not path.is_file())


def _replace(target: Path, content: bytes) -> None:
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                _copy_access(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _copy_access(old: Path, new: Path) -> None:
    """Copy the mode, access control list, group and owner. Writing then renews the time."""
    if sys.platform == "win32":
        return  # A new file there inherits its access from the folder.
    shutil.copystat(old, new)
    status = old.stat()
    # Any member of the group may set that, but only root may give a file away.
    with suppress(OSError):
        os.chown(new, -1, status.st_gid)
        os.chown(new, status.st_uid, -1)
