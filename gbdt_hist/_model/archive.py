"""Named arrays in a file: a mark, a line of JSON that lists them, their bytes, and a digest."""

import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

MARK = b"gbdt_hist model\n"
DIGEST_BYTES = 32
# Numbers and text, but no objects, whose bytes would be taken for addresses.
_PLAIN_TYPE = re.compile(r"[<>|][biufSU][1-9][0-9]*")


def write_archive(path: str | os.PathLike[str], arrays: Mapping[str, np.ndarray]) -> None:
    """Whoever reads `path` finds the old file or the new one, even if this fails half way."""
    try:
        _replace_file(Path(path).resolve(), pack(arrays))
    except OSError as error:  # It names the draft, which the user knows nothing of.
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None


def _replace_file(target: Path, content: bytes) -> None:
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read_archive(path: str | os.PathLike[str]) -> dict[str, np.ndarray]:
    """Any fault in the content is a ValueError, and no size that it claims is taken on trust."""
    with open(path, "rb", buffering=0) as file:
        if file.read(len(MARK)) != MARK:
            raise ValueError("It is not a model file of gbdt_hist.")
        file.seek(0)
        content = file.read()
    if hashlib.sha256(memoryview(content)[:-DIGEST_BYTES]).digest() != content[-DIGEST_BYTES:]:
        raise ValueError("It does not match its checksum, so it has been cut short or changed.")
    try:
        return _unpack(content)
    except (OverflowError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"It is not a valid archive of arrays: {error!s:.200}") from error


def pack(arrays: Mapping[str, np.ndarray]) -> bytes:
    index = json.dumps([(name, array.dtype.str, array.shape) for name, array in arrays.items()])
    return seal(MARK, index.encode(), b"\n", *(array.tobytes() for array in arrays.values()))


def seal(*parts: bytes) -> bytes:
    """The parts, followed by their digest."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return b"".join([*parts, digest.digest()])


def _unpack(content: bytes) -> dict[str, np.ndarray]:
    """The arrays are views of the content, so they take no memory on the word of the index."""
    start = content.index(b"\n", len(MARK)) + 1
    rest, arrays = memoryview(content)[start:-DIGEST_BYTES], {}
    for name, kind, shape in json.loads(content[len(MARK) : start]):
        if name in arrays or not _PLAIN_TYPE.fullmatch(kind):
            raise ValueError(f"{name!r} is listed twice, or holds neither numbers nor text.")
        arrays[name] = array = np.ndarray(shape, kind, rest)
        rest = rest[array.nbytes :]
    if rest:
        raise ValueError("it has bytes that belong to no array.")
    return arrays
