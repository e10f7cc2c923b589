"""Targets, labels and weights."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from gbdt_hist._input.targets import learn_labels, read_labels, read_targets, read_weights
from tests.containers import MATRICES, SPARSE, VECTORS

pytestmark = pytest.mark.filterwarnings("error")

READERS = [read_targets, read_weights, learn_labels]


@pytest.mark.parametrize("container", VECTORS)
@pytest.mark.parametrize("values", [[0.1, 1e20, 0.0], [3, 0, 1], [True, False, True]])
def test_numbers(container, values):
    for read in (read_targets, read_weights):
        result = read(VECTORS[container](values), 3)
        assert_array_equal(result, np.array(values, dtype=np.float64), strict=True)
        assert result.flags.c_contiguous
        assert not result.flags.writeable


def test_the_callers_array_stays_writeable():
    y = np.ones(3)
    assert np.shares_memory(read_targets(y, 3), y)
    assert y.flags.writeable


@pytest.mark.parametrize("container", sorted(MATRICES.keys() - {*SPARSE, "mappings"}))
def test_matrices_of_targets(container):
    y = np.arange(6.0).reshape(3, 2)
    assert_array_equal(read_targets(MATRICES[container](y), 3), y)
    with pytest.warns(DataConversionWarning, match="A column-vector y was passed"):
        assert_array_equal(read_targets(MATRICES[container](y[:, :1]), 3), y[:, 0])


@pytest.mark.parametrize("container", VECTORS)
@pytest.mark.parametrize(
    "labels",
    [
        ["é", "a", "é"],
        [True, False, True],
        [70, -3, 70],
        [2**62 + 1, 2**62, 2**62 + 1],
        [2.0, 1.0, 2.0],
    ],
)
def test_labels_are_kept(container, labels):
    y = VECTORS[container](labels)
    classes, codes = learn_labels(y, 3)
    assert [(type(label), label) for label in classes[codes].tolist()] == [
        (type(label), label) for label in labels
    ]
    assert_array_equal(codes, np.array([1, 0, 1], dtype=np.int8), strict=True)
    assert_array_equal(read_labels(y, classes), codes)
    assert read_labels(labels[:1], classes).tolist() == [1]


@pytest.mark.parametrize("dtype", ["uint8", "int32", "float32", "U3", object])
def test_classes_have_the_type_of_the_labels(dtype):
    y = np.array(["b", "abc"] if dtype in ("U3", object) else [4, 2], dtype=dtype)
    assert_array_equal(learn_labels(y, 2)[0], np.unique(y), strict=True)


@pytest.mark.parametrize("n_classes", [1, 127, 128, 129, 40_000])
def test_codes_are_wide_enough(n_classes):
    y = np.arange(n_classes)[::-1]
    assert_array_equal(learn_labels(y * 3, n_classes)[1], y)


def test_classes_come_from_the_rows_that_count():
    classes, codes = learn_labels(["c", "a", "b"], 3, np.array([0, 2]))
    assert classes.tolist() == ["b", "c"]
    assert codes.tolist() == [1, -1, 0]


@pytest.mark.parametrize("container", VECTORS)
def test_missing_values_are_refused(container):
    for read in READERS:
        with pytest.raises(ValueError, match=r"y_val contains NaN.*row 1"):
            read(VECTORS[container]([1, None, 0]), 3, name="y_val")
    with pytest.raises(ValueError, match=r"missing.*row 1"):
        learn_labels(VECTORS[container](["a", None]), 2)


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1.0, np.inf], "contains infinity"),
        (np.ma.array([1, 2], mask=[0, 1]), "missing value"),
        (np.array([1.0, np.nan]), "contains NaN"),
        ([1, 2, 3], "has 3 rows, but 2"),
        ([], "has 0 rows"),
        ([1j, 2j], "Complex data not supported"),
        ([1, "a"], "mixes numbers"),
        ([date(2020, 1, 1)] * 2, "holds dates"),
        (np.ones((2, 2, 2)), "1d array"),
    ],
)
def test_bad_vectors(read, values, message):
    with pytest.raises(ValueError, match=message) as error:
        read(values, 2, name="given")
    assert "given" in str(error.value)


def test_bad_targets():
    with pytest.raises(ValueError, match="requires y to be passed, but the target y is None"):
        read_targets(None, 2)
    with pytest.raises(ValueError, match="y holds text"):
        read_targets(["1", "2"], 2)
    with pytest.raises(TypeError, match="y is sparse"):
        read_targets(sparse.eye_array(2), 2)


def test_bad_labels():
    with pytest.raises(ValueError, match="Unknown label type: continuous"):
        learn_labels([0.5, 1.0], 2)
    with pytest.raises(ValueError, match="holds intervals"):
        learn_labels(pd.cut([1, 5], 2), 2)
    with pytest.raises(ValueError, match="1d array"):
        learn_labels(np.eye(2), 2)
    with pytest.raises(ValueError, match=r"y_val contains previously unseen labels.*\[5\]"):
        read_labels([1, 5], np.array([1, 2]), name="y_val")
    with pytest.raises(ValueError, match="holds text, but the classes of fit are numbers"):
        read_labels(["1"], np.array([1, 2]))


def test_weights():
    assert read_weights(None, 2) is None
    assert read_weights(3, 2).tolist() == [3, 3]
    for weights, message in [([1, -1], "Negative"), ([0, 0], "zero"), (np.ones((2, 2)), "1d")]:
        with pytest.raises(ValueError, match=message):
            read_weights(weights, 2)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (pd.DataFrame({"sales": [1, 2], "cost": ["a", "b"]}), "column 'cost' of y holds text"),
        (np.array([[1, 2], [3, np.inf]]), "column 1 of y contains infinity, first in row 1"),
    ],
)
def test_an_error_in_one_of_several_targets_names_its_column(y, message):
    with pytest.raises(ValueError, match=message):
        read_targets(y, 2)
