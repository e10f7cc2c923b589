"""Damaged and self-contradictory files are refused before a kernel sees them."""

import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gbdt_hist import load
from gbdt_hist._model.archive import DIGEST_BYTES, MARK, pack, read_archive, seal
from tests.golden import FOLDER, frame

SOURCE = FOLDER / "version1" / "multiclass-frame.gbdt"
CONTENT, STATE, FRAME = SOURCE.read_bytes(), read_archive(SOURCE), frame()
HEADER = json.loads(STATE["header"].tobytes())
quick = settings(max_examples=200, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("loading") / "model.gbdt"

    def load_in_bounded_memory(content):
        path.write_bytes(content)
        tracemalloc.start()
        try:
            return load(path)
        finally:
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert peak < 4_000_000

    return load_in_bounded_memory


def assert_refused_or_usable(read, content):
    """A change may make another valid model: one with another threshold, or other column names."""
    try:
        model = read(content)
        probabilities = model.predict_proba(FRAME)
    except ValueError as error:
        message = str(error)
        assert message.startswith(("Cannot load", "Cannot read column", "The feature names"))
        return
    np.testing.assert_array_equal(model.predict_proba(FRAME[:1]), probabilities[:1])
    assert probabilities.shape == (len(FRAME), len(model.classes_))
    assert len(model.shap_values(FRAME[:2])) == 2
    assert np.isfinite(model.feature_importances_).all()


def changed(name, position, value, state=STATE):
    array = state[name].copy()
    array[position] = value
    return pack(state | {name: array})


def with_header(**parts):
    return pack(STATE | {"header": np.frombuffer(json.dumps(HEADER | parts).encode(), np.uint8)})


def with_values(**values):
    return with_header(values=HEADER["values"] | values)


@quick
@given(st.integers(0, len(CONTENT) - 1), st.integers(1, 255), st.booleans())
def test_any_cut_or_changed_byte_is_refused(read, position, flip, is_cut):
    damaged = bytearray(CONTENT)
    damaged[position] ^= flip
    with pytest.raises(ValueError, match="Cannot load"):
        read(CONTENT[:position] if is_cut else damaged)


@quick
@given(st.integers(0, len(CONTENT) - 100), st.binary(min_size=1, max_size=8))
def test_a_damaged_archive_with_a_right_digest(read, position, patch):
    damaged = bytearray(CONTENT[:-DIGEST_BYTES])
    damaged[position : position + len(patch)] = patch
    assert_refused_or_usable(read, seal(bytes(damaged)))


@quick
@given(st.sampled_from([name for name in STATE if STATE[name].size]), st.data())
def test_any_number_in_any_array(read, name, data):
    dtype = STATE[name].dtype
    if dtype.kind == "f":
        values = st.floats(-1e300, 1e300) | st.sampled_from([np.nan, np.inf])
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = st.integers(max(low, -9), 9) | st.sampled_from([low, high])
    position = data.draw(st.integers(0, STATE[name].size - 1))
    assert_refused_or_usable(read, changed(name, position, data.draw(values)))


JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["", "header", "base_score"]),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(
            st.sampled_from(["array", "scalar", "objects", "dict", "set", "bytes", "random_state"]),
            inner,
            max_size=2,
        )
    ),
    max_leaves=5,
)


@quick
@given(st.sampled_from(sorted(HEADER["values"])), JSON)
def test_any_value_in_the_header(read, name, value):
    assert_refused_or_usable(read, with_values(**{name: value}))


@pytest.mark.parametrize("name", [name for name in STATE if not name.startswith("value_")])
def test_a_missing_or_misshapen_array_is_refused(read, name):
    array = STATE[name]
    others = {key: value for key, value in STATE.items() if key != name}
    variants = [array[None], array.astype(np.complex64), np.append(array, array.dtype.type(1))]
    if name.startswith("levels_") and array.dtype == np.int64:
        variants.pop()  # One more level is no contradiction.
    for state in others, *(others | {name: variant} for variant in variants):
        with pytest.raises(ValueError, match="Cannot load"):
            read(pack(state))


NUMERIC = STATE["split_categorical"].argmin()
CATEGORICAL = STATE["split_categorical"].argmax()
WITH_RANKS = read_archive(FOLDER / "version1" / "many-levels.gbdt")
RANKED = WITH_RANKS["split_categorical"].argmax()
LAST = STATE["split_offsets"][1] - 1


def swapped_children():
    left, right = STATE["split_left"].copy(), STATE["split_right"].copy()
    left[LAST], right[LAST] = right[LAST], left[LAST]
    return pack(STATE | {"split_left": left, "split_right": right})


def claiming(*index):
    """A file whose arrays have eight bytes in all."""
    return seal(MARK, json.dumps(index).encode(), b"\n", bytes(8))


FAULTS = {
    "format version 0": changed("format_version", 0, 0),
    "format version 4": changed("format_version", 0, 4),
    "before its parent": changed("split_left", 0, 0),
    "out of range": changed("split_right", 0, -(2**31)),
    "two parents": changed("split_left", LAST, STATE["split_right"][LAST]),
    "order of the splits": swapped_children(),
    "feature does not exist": changed("split_feature", 0, 5),
    "feature's kind": changed("split_feature", NUMERIC, 2),
    "is NaN": changed("split_threshold", NUMERIC, np.nan),
    "not finite": changed("leaf_value", 3, np.inf),
    "is negative": changed("leaf_count", 3, -1),
    "not that of its children": changed("split_count", slice(None), 0),
    "split's count of rows": changed("leaf_count", 3, 2**63 - 1),
    "no finite sum": changed("split_gain", slice(2), 1e308),
    "gain is negative": changed("split_gain", 0, -1),
    "not distinct": with_values(classes_={"objects": [0, 0, 0]}),
    "neither 0 nor 1": changed("split_missing_left", 0, 2),
    "do not add up": changed("split_offsets", 1, 2**62),
    "level that does not exist": changed("left_levels", 0, 2**31 - 1),
    "sizes of its trees": changed("split_n_levels", CATEGORICAL, 2**31 - 1),
    "levels are not sorted": pack(STATE | {"left_levels": STATE["left_levels"] * 0}),
    "ranking is out of range": changed("rankings", 0, len(WITH_RANKS["ranks"]) - 1, WITH_RANKS),
    "levels are out of range": changed("rankings", 0, -1, WITH_RANKS),
    "not a rank": changed("split_threshold", RANKED, 0.5, WITH_RANKS),
    "disagree on missing": changed(
        "split_missing_left", RANKED, 1 - WITH_RANKS["split_missing_left"][RANKED], WITH_RANKS
    ),
    "link": pack(STATE | {"link": np.frombuffer(b"log", np.uint8)}),
    "classes do not match": with_values(classes_={"objects": ["a", "b"]}),
    "'predict' is unknown": with_values(predict=1),
    "'__class__' is unknown": with_values(__class__=1),
    "n_jobs": with_values(n_jobs="many"),
    "no fitted estimator": with_header(estimator="Pipeline"),
    "only a classifier": with_header(estimator="HistGBRegressor", values={}),
    "header cannot be read": pack(STATE | {"header": np.frombuffer(b"[" * 10**5, np.uint8)}),
    "too small": claiming(["header", "<f8", [10**12]]),
    "negative dimensions": claiming(["header", "<f8", [-1, -1]]),
    "as an integer": claiming(["header", "<f8", ["many", 10**9]]),
    "neither numbers nor text": claiming(["header", "|O8", [1]]),
    "listed twice": claiming(*[["header", "<i4", [1]]] * 2),
    "belong to no array": claiming(["header", "<i4", [1]]),
    "(recursion|Stack overflow)": seal(MARK, b"[" * 10**5, b"\n"),
    "not a model file": b"",
    "cut short": CONTENT + b"\n",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_refusal_names_the_fault(read, fault):
    with pytest.raises(ValueError, match=fault):
        read(FAULTS[fault])
