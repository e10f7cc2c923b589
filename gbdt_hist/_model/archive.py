"""Named arrays in a file: a mark, a line of JSON that lists them, their bytes, and a digest."""

import hashlib
import json
import os
import re
from collections.abc import Mapping

import numpy as np

from .files import write_file

MARK = b"gbdt_hist model\n"
DIGEST_BYTES = 32
# Numbers and text, but no objects, whose bytes would be taken for addresses.
_PLAIN_TYPE = re.compile(r"[<>|][biufSU][1-9][0-9]*")


def write_archive(path: str | os.PathLike[str], arrays: Mapping[str, np.ndarray]) -> None:
    write_file(path, pack(arrays))


def read_archive(path: str | os.PathLike[str]) -> dict[str, np.ndarray]:
    """Any fault in the content is a ValueError, and no size that it states is trusted."""
    with open(path, "rb") as file:
        if file.read(len(MARK)) != MARK:
            raise ValueError("It is not a model file of gbdt_hist.")
        content = file.read()
    if _digest(MARK, memoryview(content)[:-DIGEST_BYTES]) != content[-DIGEST_BYTES:]:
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
    return b"".join([*parts, _digest(*parts)])


def _digest(*parts: bytes | memoryview) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.digest()


def _unpack(content: bytes) -> dict[str, np.ndarray]:
    """The arrays after the mark. They are views, so a false index allocates nothing."""
    start = content.index(b"\n") + 1
    rest, arrays = memoryview(content)[start:-DIGEST_BYTES], {}
    for name, kind, shape in json.loads(content[:start]):
        if name in arrays or not _PLAIN_TYPE.fullmatch(kind):
            raise ValueError(f"{name!r} is listed twice, or holds neither numbers nor text.")
        arrays[name] = array = np.ndarray(shape, kind, rest)
        rest = rest[array.nbytes :]
    if rest:
        raise ValueError("it has bytes that belong to no array.")
    return arrays
