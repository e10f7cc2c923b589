"""Named arrays in a file: NumPy's uncompressed .npz, with a SHA-256 digest as its ZIP comment."""

import hashlib
import io
import math
import os
import shutil
import uuid
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

# ZIP's own checksums cover the members, but neither their names nor the list of them.
_MARK = b"gbdt_hist sha256 "
_DIGEST_BYTES = 64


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
    with Path(path).open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - len(_MARK) - _DIGEST_BYTES))
        if file.read(len(_MARK)) != _MARK:
            raise ValueError("It is not a model file of gbdt_hist, or it has been cut short.")
        file.seek(0)
        content = file.read(size)
    if _digest(memoryview(content)[:-_DIGEST_BYTES]) != content[-_DIGEST_BYTES:]:
        raise ValueError("It does not match its checksum, so it has been damaged or changed.")
    try:
        return _unpack(content)
    except MemoryError:
        raise
    except Exception as error:  # The parsers of ZIP and of array headers raise a dozen kinds.
        raise ValueError(f"It is not a valid archive of arrays: {error}") from error


def pack(arrays: Mapping[str, np.ndarray]) -> bytes:
    """Members carry no date, so equal arrays give equal bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = _MARK + bytes(_DIGEST_BYTES)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, np.asarray(array, order="C"), (1, 0), allow_pickle=False)
    return seal(buffer.getbuffer()[:-_DIGEST_BYTES])


def seal(content: bytes | memoryview) -> bytes:
    return b"".join([content, _digest(content)])


def _digest(content: bytes | memoryview) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _unpack(content: bytes) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        if any(member.compress_type != zipfile.ZIP_STORED for member in members):
            raise ValueError("a member is compressed.")
        if sum(max(member.file_size, member.compress_size) for member in members) > len(content):
            raise ValueError("its members claim more bytes than it has.")
        if len(set(archive.namelist())) < len(members):
            raise ValueError("two members have the same name.")
        return {
            member.filename.removesuffix(".npy"): _read_array(archive.read(member))
            for member in members
        }


def _read_array(content: bytes) -> np.ndarray:
    """Unlike `np.load`, this takes no memory on the word of the header."""
    stream = io.BytesIO(content)
    if npy.read_magic(stream) != (1, 0):
        raise ValueError("an array is not in version 1.0 of the .npy format.")
    shape, is_fortran, dtype = npy.read_array_header_1_0(stream)
    # frombuffer refuses objects, and elements of no size.
    array = np.frombuffer(content, dtype, offset=stream.tell())
    if is_fortran or array.size != math.prod(shape):
        raise ValueError("an array is not of the shape that it claims.")
    return array.reshape(shape)
