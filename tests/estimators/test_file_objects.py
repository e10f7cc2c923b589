import gzip
import io
import tempfile
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gbdt_hist import load
from tests.golden import FOLDER, frame

MODEL, FRAME = load(FOLDER / "version2" / "multiclass-frame.gbdt"), frame()


def saved():
    MODEL.save(buffer := io.BytesIO())
    return buffer.getvalue()


CONTENT = saved()


def assert_same(model):
    np.testing.assert_array_equal(model.predict_proba(FRAME), MODEL.predict_proba(FRAME))


class Trickle(io.RawIOBase):
    """Moves a few bytes at a time and cannot seek, as a socket does."""

    def __init__(self, content=b""):
        self.buffer = io.BytesIO(content)

    def readinto(self, target):
        return self.buffer.readinto(memoryview(target)[:7])

    def write(self, content):
        return self.buffer.write(content[:700])


class Bare:
    """Has nothing but `read` and `write`, which returns no count."""

    def __init__(self, content=b""):
        self.buffer = io.BytesIO(content)

    def read(self, size):
        return self.buffer.read(size)

    def write(self, content):
        self.buffer.write(content)


def test_a_file_object_gets_the_bytes_of_a_path(tmp_path):
    MODEL.save(tmp_path / "model")
    assert (tmp_path / "model").read_bytes() == CONTENT


@pytest.mark.parametrize("kind", [Trickle, Bare])
def test_streams_that_cannot_seek(kind):
    MODEL.save(stream := kind())
    assert stream.buffer.getvalue() == CONTENT
    assert_same(load(kind(CONTENT)))


def test_models_among_other_content():
    stream = io.BytesIO(b"before" + 2 * CONTENT + b"after")
    stream.read(6)
    assert_same(load(stream))
    assert_same(load(stream))
    assert stream.read() == b"after"


def test_compressed_files(tmp_path):
    with gzip.open(tmp_path / "model.gz", "wb") as file:
        MODEL.save(file)
    with gzip.open(tmp_path / "model.gz") as file:
        assert_same(load(file))
    with zipfile.ZipFile(tmp_path / "models.zip", "w") as folder, folder.open("a", "w") as file:
        MODEL.save(file)
    with zipfile.ZipFile(tmp_path / "models.zip") as folder, folder.open("a") as file:
        assert_same(load(file))


@pytest.mark.parametrize("make", [io.StringIO, lambda: tempfile.NamedTemporaryFile("w+")])  # noqa: SIM115
def test_text_files_are_refused(make):
    with make() as file:
        with pytest.raises(TypeError, match=r"text mode.*'wb'"):
            MODEL.save(file)
        with pytest.raises(TypeError, match=r"text mode.*'rb'"):
            load(file)


def test_other_mistakes_are_named():
    with pytest.raises(TypeError, match=r"io\.BytesIO"):
        load(CONTENT)
    with pytest.raises(TypeError, match="file must be a path or a binary file object, not int"):
        MODEL.save(1)
    MODEL.save(buffer := io.BytesIO())
    with pytest.raises(ValueError, match=r"seek\(0\)"):
        load(buffer)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2000) | st.integers(0, len(CONTENT) - 1), st.integers(1, 255), st.booleans())
def test_any_cut_or_changed_byte_is_refused(position, flip, is_cut):
    damaged = bytearray(CONTENT)
    damaged[position] ^= flip
    with pytest.raises(ValueError, match="Cannot load"):
        load(io.BytesIO(CONTENT[:position] if is_cut else damaged))
