import numpy as np
import pytest

from gbdt_hist._input.table import Table
from gbdt_hist._training.rows import Rows
from gbdt_hist._training.validation_split import Splitter


def rows_of(labels, queries=None):
    return Rows(table=Table(len(labels), np.empty(0)), y=labels[None], queries=queries)


@pytest.mark.parametrize("seed", range(20))
def test_each_class_gives_its_share_and_keeps_a_row(seed):
    sizes = np.array([1, 500, 2, 60, 1, 436])
    labels = np.random.default_rng(seed).permutation(np.repeat(np.arange(6), sizes))
    held = np.bincount(labels[Splitter(rows_of(labels), seed, True).hold_out(0.25)], minlength=6)
    assert (np.abs(held - sizes / 4) < 2).all()
    assert (held < sizes).all()


@pytest.mark.parametrize(("size", "expected"), [(0.1, 30), (7, 7), (1e-9, 1), (1, 1), (0.99, 297)])
def test_size_is_a_share_or_a_number(size, expected):
    assert Splitter(rows_of(np.zeros(300)), 0).hold_out(size).sum() == expected


def test_queries_stay_whole():
    queries = np.sort(np.random.default_rng(0).integers(50, size=1000))
    held = Splitter(rows_of(np.zeros(1000), queries), 0).hold_out(0.2)
    assert len(set(queries[held])) == 10
    assert not set(queries[held]) & set(queries[~held])


@pytest.mark.parametrize(("n_rows", "n_folds"), [(50, 5), (2000, 5), (4000, 3), (10_000, 1)])
def test_folds_are_disjoint_fifths(n_rows, n_folds):
    folds = np.array(Splitter(rows_of(np.zeros(n_rows)), 0).draw_folds())
    assert folds.sum(axis=1).tolist() == [n_rows // 5] * n_folds
    assert folds.sum(axis=0).max() == 1
