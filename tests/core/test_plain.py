"""The quick ways into lists and CSR matrices take what is plain, and nothing else."""

import numpy as np
import pytest
from scipy import sparse

from gbdt_hist._core.common.threads import Team
from gbdt_hist._core.data.fast_input import floats_from_lists, is_readable_csr


def test_python_numbers_are_read_as_numpy_reads_them():
    rows = [[0.1, -3, None, True], (np.float64(2.5), 2**53 - 1, float("inf"), False)]
    np.testing.assert_array_equal(
        floats_from_lists(rows, 4), np.array(rows, np.float64), strict=True
    )


@pytest.mark.parametrize(
    "row", [[1.0], [1, 2, 3], [1, "2"], [1, 2**53], [1, -(2**53)], [1, 10**400], {1, 2}, "12", None]
)
def test_any_other_row_is_left(row):
    assert floats_from_lists([[1.0, 2.0], row], 2) is None
    assert floats_from_lists([row], 2) is None


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_a_matrix_is_plain_if_scipy_finds_it_sound_and_without_duplicates(index):
    rng, verdicts = np.random.default_rng(0), set()
    dense = rng.normal(size=(9000, 6)) * (rng.random((9000, 6)) < 0.2)
    whole = sparse.csr_array(dense)
    with Team(2) as team:
        for _ in range(200):
            matrix = whole.copy()
            matrix.indices, matrix.indptr = whole.indices.astype(index), whole.indptr.astype(index)
            array = matrix.indices if rng.random() < 0.5 else matrix.indptr[:-1]
            position = rng.choice([0, -1, rng.integers(len(array))])
            array[position] += rng.choice([-(2**30), -3, -1, 1, 3, 2**30])
            try:
                again = sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), dense.shape)
                again.check_format()
                again = again.copy()
                again.sum_duplicates()
                expected = again.nnz == whole.nnz
            except ValueError:
                expected = False
            assert is_readable_csr(matrix, team) == expected
            verdicts.add(expected)
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    ("columns", "is_plain"),
    [
        ([8192, 0, 16384, 1], True),
        ([8192, 0, 5, 8192], False),
        ([3, 20_000, 1], False),
        ([3, -1, 5], False),
        (range(1024, 0, -1), True),
        (range(1025, 0, -1), False),
    ],
)
def test_a_short_row_may_be_unsorted(columns, is_plain):
    arrays = np.ones(len(columns)), np.array(columns), np.array([0, len(columns)])
    assert is_readable_csr(sparse.csr_array(arrays, (1, 20_000)), Team(1)) == is_plain


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("data", lambda array: array.astype(">f8")),
        ("data", lambda array: array.astype(complex)),
        ("data", lambda array: array[:-1]),
        ("indices", lambda array: array.repeat(2)[::2]),
        ("indices", lambda array: array.astype(np.int64)),
        ("indptr", lambda array: array[:-1]),
        ("indptr", lambda array: array * 2),
    ],
)
def test_arrays_that_kernels_cannot_read_are_not_plain(name, change):
    matrix = sparse.csr_array(np.eye(3))
    assert is_readable_csr(matrix, Team(1))
    setattr(matrix, name, change(getattr(matrix, name)))
    assert not is_readable_csr(matrix, Team(1))
