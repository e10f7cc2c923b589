"""Named arrays in a file: a mark, a line of JSON that lists them, their bytes, and a digest."""

import hashlib
import json
import math
import operator
import re
from collections.abc import Mapping

import numpy as np

from .files import File, open_to_read, read_line, read_up_to, write_file

MARK = b"gbdt_hist model\n"
DIGEST_BYTES = 32
# Numbers and text, but no objects, whose bytes would be taken for addresses.
_PLAIN_TYPE = re.compile(r"[<>|][biufSU][1-9][0-9]*")
_FAULTS = OverflowError, RecursionError, TypeError, ValueError


def write_archive(file: File, arrays: Mapping[str, np.ndarray]) -> None:
    write_file(file, pack(arrays))


def read_archive(file: File) -> dict[str, np.ndarray]:
    """Any fault in the content is a ValueError, and no size that it states is trusted.

    A file object is left just after the archive, since other content may follow. A path has none.
    """
    with open_to_read(file) as stream:
        if read_up_to(stream, len(MARK)) != MARK:
            raise ValueError(
                "It is not a model file of gbdt_hist, as `save` writes. Read a pickle with pickle "
                "or joblib, and LightGBM's text with gbdt_hist.export.from_lightgbm."
                + " A file object is read from its position, so seek(0) after writing to it."
                * (stream is file)
            )
        index = read_line(stream)
        if stream is file:
            content = read_up_to(stream, _stated_bytes(index) + DIGEST_BYTES)
        else:
            content = stream.read()
    arrays = memoryview(content)[:-DIGEST_BYTES]
    if _digest(MARK, index, arrays) != content[-DIGEST_BYTES:]:
        raise ValueError(
            "It does not match its checksum, so it has been cut short or changed. "
            "Copy or save it again."
        )
    try:
        return _unpack(index, arrays)
    except _FAULTS as error:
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


def _stated_bytes(index: bytes) -> int:
    """The size of the arrays. It is 0 for an index that cannot be read, which fails later."""
    try:
        return sum(
            math.prod(map(operator.index, shape)) * np.dtype(kind).itemsize
            for _, kind, shape in json.loads(index)
            if _PLAIN_TYPE.fullmatch(kind)
        )
    except _FAULTS:
        return 0


def _unpack(index: bytes, rest: memoryview) -> dict[str, np.ndarray]:
    """The arrays are views, so a false index allocates nothing."""
    arrays = {}
    for name, kind, shape in json.loads(index):
        if name in arrays or not _PLAIN_TYPE.fullmatch(kind):
            raise ValueError(f"{name!r} is listed twice, or holds neither numbers nor text.")
        arrays[name] = array = np.ndarray(shape, kind, rest)
        rest = rest[array.nbytes :]
    if rest:
        raise ValueError("it has bytes that belong to no array.")
    return arrays
