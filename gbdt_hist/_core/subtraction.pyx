"""Histogram subtraction: sums that follow from other sums, with no pass over the rows.

Only the smaller child of a split is summed from its rows. The larger one takes over its parent's
histogram:

    for slot in slots:
        parent[slot] -= smaller_child[slot]

Cells are packed integers, so one subtraction serves gradient, hessian and count, and is exact.

Sparse and bundled features do not store the rows of their zero bin. That bin is found likewise:

    histogram[zero_bin] = leaf_total - sum(histogram[bin] for bin in other_bins)

Both work on one panel (the interleaved bins of up to 8 features; see histogram.pyx) at a time, so
that the split scan finds the panel in the cache.
"""

from libc.stdint cimport int64_t

from .common.packed_sums cimport only_plane, word_of
from .data.dataset cimport LANES, Feature
from .common.platform cimport hot_void, words_out


cdef void subtract_panel(
    Dataset dataset, const Panel* panel, Py_ssize_t n_planes, const uint64_t* child,
    uint64_t* parent,
) noexcept nogil:
    """Turn the panel's cells in `parent` into those of the sibling of `child`."""
    cdef Py_ssize_t plane, first
    for plane in range(n_planes):
        first = plane * dataset.n_slots + panel.first_slot
        subtract_words(parent + first, child + first, panel.n_slots)


cdef hot_void subtract_words(
    words_out total, const uint64_t* part, Py_ssize_t n_words
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_words):
        total[i] -= part[i]


cdef void fill_implicit_bins(
    Dataset dataset, const Panel* panel, const Format* format, Sums total, uint64_t* histogram
) noexcept nogil:
    """Fill in the bins that histogram construction leaves out. `total` is the leaf's sums.

    A bundle is summed as one column. Its features have panels of their own after the summed slots,
    and their cells are copied there from the slots that `dataset.origins` names.
    """
    cdef const Feature* features = &dataset.features[panel.first_feature]
    cdef Py_ssize_t plane, slot, bundled_slot = panel.first_slot - dataset.n_summed_slots
    cdef const int64_t* origins = NULL
    cdef uint64_t* cells
    cdef Format plane_format
    if features[0].zero_bin == 0:  # a panel of dense features, whose bins are all summed
        return
    if bundled_slot >= 0:
        origins = &dataset.origins[bundled_slot]
    for plane in range(format.n_planes):
        cells = histogram + panel.first_slot
        for slot in range(panel.n_slots if origins else 0):
            cells[slot] = histogram[origins[slot]]
        plane_format = only_plane(format[0], plane)
        fill_zero_bins(
            panel, features, cells,
            word_of(
                &plane_format, <int64_t>total.gradient, <int64_t>total.hessian, <int64_t>total.count
            ),
        )
        histogram += dataset.n_slots


cdef hot_void fill_zero_bins(
    const Panel* panel, const Feature* features, words_out cells, uint64_t total
) noexcept nogil:
    """The zero bins must come in as 0, so that they add nothing to `stored`."""
    cdef uint64_t[LANES] stored
    cdef Py_ssize_t bin, lane
    for lane in range(LANES):
        stored[lane] = 0
    for bin in range(panel.n_slots // LANES):
        for lane in range(LANES):
            stored[lane] += cells[bin * LANES + lane]
    if features[0].slot_stride == 1:  # the panel has one feature, with bins in all lanes
        for lane in range(1, LANES):
            stored[0] += stored[lane]
    for lane in range(panel.n_features):
        cells[features[lane].zero_bin * features[lane].slot_stride + lane] = total - stored[lane]
