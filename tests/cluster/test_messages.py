"""What a tree costs in messages and bytes."""

import numpy as np
import pytest

from gbdt_hist import HistGBClassifier
from gbdt_hist._core.grow.cell_packing import CellPacker
from gbdt_hist._training.packing import high_precision_packing, low_precision_packing
from tests.cluster.threads import fit_on_threads

FORMATS = [
    packing(n_rows, constant_hessian).struct["sums"]
    for packing in (low_precision_packing, high_precision_packing)
    for n_rows in (100, 20_000, 10**6, 2**31 - 1)
    for constant_hessian in (False, True)
]


def random_cells(format, n_cells, filled_share, max_bits, rng):
    words = np.zeros((format["n_planes"], n_cells), np.uint64)
    for field in (format[name] for name in ("count", "hessian", "gradient")):
        low = -min(field["sign"], 2 ** (max_bits - 1))
        values = rng.integers(low, low + min(field["mask"] + 1, 2**max_bits), n_cells)
        words[field["plane"]] |= (values << field["shift"]).view(np.uint64) & field["stored"]
    return words * (rng.random(n_cells) < filled_share)


@pytest.mark.parametrize("format", FORMATS)
def test_packing_loses_nothing(format):
    rng, packer = np.random.default_rng(0), CellPacker()
    packer.format = format
    for n_cells in 1, 7, 8, 128, 129, 1000:
        for filled_share, max_bits in (0, 1), (0.02, 64), (0.7, 1), (0.7, 13), (1, 64):
            words = random_cells(format, n_cells, filled_share, max_bits, rng)
            message = bytes(packer.pack(words))
            np.testing.assert_array_equal(packer.add(None, message), words, strict=True)
            np.testing.assert_array_equal(packer.add(words + 1, message), 2 * words + 1)
            for wrong in message[:-8], message[:-1], message + bytes(8), b"":
                assert packer.add(None, wrong) is None
            assert packer.add(words.repeat(2, axis=1), message) is None


def test_small_sums_take_few_bits_and_empty_cells_none():
    rng, packer = np.random.default_rng(0), CellPacker()
    packer.format = format = FORMATS[4]

    def n_bytes(*arguments):
        return len(packer.pack(random_cells(format, *arguments, rng)))

    assert n_bytes(100_000, 0, 8) == 16
    assert n_bytes(100_000, 1, 8) < 3.05 * 100_000
    assert n_bytes(100_000, 0.01, 8) < 4.7 * 1000


def traffic(n_workers, n_features, mode="data", **parameters):
    """The messages and bytes of worker 0 for a tree."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((10_000, n_features), np.float32)
    y = X[:, :8].sum(axis=1) + rng.normal(size=len(X)) > 0
    cuts = {"shares": np.arange(1, n_workers) / n_workers, "owners": range(n_workers)}
    totals = []
    for max_iter in 1, 5:
        model = HistGBClassifier(max_iter=max_iter, random_state=0, **parameters)
        link = fit_on_threads(model, X, y, mode, **cuts).links[0]
        totals.append(np.array([link.n_rounds, link.n_bytes]))
    return (totals[1] - totals[0]) / 4


@pytest.mark.parametrize(("n_leaves", "most"), [(31, 16), (255, 32)])
@pytest.mark.parametrize("mode", ["data", "feature"])
def test_messages_for_a_tree(n_leaves, most, mode):
    assert traffic(2, 10, mode, max_leaf_nodes=n_leaves, min_samples_leaf=5)[0] <= most


def test_messages_grow_with_the_logarithm_of_the_workers():
    assert traffic(6, 8, max_leaf_nodes=4)[0] == 3 * traffic(2, 8, max_leaf_nodes=4)[0]


@pytest.mark.parametrize("n_features", [40, 160])
def test_columns_that_are_not_drawn_are_not_sent(n_features):
    whole, half = (
        traffic(2, n_features, max_leaf_nodes=2, max_features_per_tree=share)[1]
        for share in (1.0, 0.5)
    )
    assert half < 0.52 * whole
