"""How the workers of a cluster share the search for splits.

The grower calls `Exchange.find`, and does not know which parallel mode is in use:

    Local:       build histograms; scan them
    ByRows:      build from own rows; reduce-scatter; scan own panels; all-gather the best splits
    ByFeatures:  build and scan own blocks; all-gather the best splits
"""

import numpy as np

from ..common.cluster import wrong_length

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ..data.dataset cimport BYTES
from ..common.gain cimport Candidate
from .split_finder cimport Search
from .fused_histogram_scan cimport FusedHistogramScan


cdef enum:
    # A step on one machine takes no further split once each thread has this many row updates,
    # about 50 microseconds. The threads' meetings are then a small share of its time.
    ADDS_PER_THREAD = 150000
    # Clearing, subtracting and scanning a slot for both children costs as many row updates.
    ADDS_PER_SLOT = 4
    # A step on a cluster sends up to this many slots. Beyond that, bytes cost more than messages.
    SLOTS_PER_MESSAGE = 1 << 20


cdef class Exchange:
    def attach(self, HistogramBuilder builder, SplitFinder finder, Py_ssize_t pool_bytes):
        self.builder, self.finder = builder, finder

    def step_limits(self, int n_threads):
        """The most slots and row updates for which it pays to split several leaves in a step."""
        return SLOTS_PER_MESSAGE, np.inf

    cdef int find(self) except -1 nogil:
        """Build the histograms for the finder's searches, and find the same splits everywhere."""

    cdef int build(self) except -1 nogil:
        cdef const Search* searches = self.finder.searches
        cdef int place
        for place in range(self.finder.n_searches):
            if searches[place].is_summed:
                self.builder.request(searches[place].leaf, searches[place].histogram)
        return self.builder.build()


cdef class Local(Exchange):
    """One machine, which has all rows and scans all features."""

    cdef FusedHistogramScan fused

    def __init__(self):
        self.allows_subsets = True

    def attach(self, HistogramBuilder builder, SplitFinder finder, Py_ssize_t pool_bytes):
        Exchange.attach(self, builder, finder, pool_bytes)
        self.fused = FusedHistogramScan(builder, finder, pool_bytes)
        self.min_kept_rows = self.fused.min_kept_rows

    def step_limits(self, int n_threads):
        n_adds = n_threads * ADDS_PER_THREAD if n_threads > 1 else 0
        return n_adds // ADDS_PER_SLOT, n_adds

    cdef int find(self) except -1 nogil:
        cdef bint has_histograms = False
        cdef int place
        for place in range(self.finder.n_searches):
            has_histograms |= self.finder.searches[place].is_summed
        if has_histograms:
            self.build()
            self.finder.find()
        return self.fused.find()


cdef class SharedSearch(Exchange):
    """Each worker scans a share of the features."""

    def __init__(self, cluster):
        self.cluster = cluster

    def attach(self, HistogramBuilder builder, SplitFinder finder, Py_ssize_t pool_bytes):
        Exchange.attach(self, builder, finder, pool_bytes)
        self.message = np.empty(
            finder.max_searches * (sizeof(Candidate) + 4 * finder.max_left_bins), np.uint8
        )

    cdef reduce_scatter(self, list shares):
        """Sum histograms over workers. `shares[rank][search]` has the slots a worker needs."""
        cdef Py_ssize_t side, place, rank, own = self.cluster.rank
        cdef const Search* searches = self.finder.searches
        cdef uint64_t[::1] sent
        cdef const uint8_t[::1] received
        messages = [b""] * len(shares)
        for rank, share in enumerate(shares):
            if rank != own and any(map(len, share)):
                sent = np.empty(sum(map(len, share)) * self.finder.format.n_planes, np.uint64)
                messages[rank], place = sent.base.view(np.uint8), 0
                for side, slots in enumerate(share):
                    place += self.copy_cells(
                        searches[side].histogram, slots, &sent[0] + place, False
                    )
        n_bytes = sum(map(len, shares[own])) * self.finder.format.n_planes * sizeof(uint64_t)
        for rank, message in enumerate(self.cluster.swap(messages)):
            if rank != own and len(message) != n_bytes:
                raise wrong_length(rank)
            if len(message):
                received, place = message, 0
                for side, slots in enumerate(shares[own]):
                    place += self.copy_cells(
                        searches[side].histogram, slots, <uint64_t*>&received[0] + place, True
                    )

    cdef Py_ssize_t copy_cells(
        self, uint64_t* histogram, const int64_t[::1] slots, uint64_t* words, bint add
    ) except -1:
        """Copy the slots' cells to `words`, or add those to them. Returns the number of words."""
        cdef Py_ssize_t plane, i, n_slots = slots.shape[0]
        for plane in range(self.finder.format.n_planes):
            for i in range(n_slots):
                if add:
                    histogram[slots[i]] += words[plane * n_slots + i]
                else:
                    words[plane * n_slots + i] = histogram[slots[i]]
            histogram += self.finder.dataset.n_slots
        return self.finder.format.n_planes * n_slots

    cdef agree_on_best_splits(self):
        """Replace this worker's best splits by the best of all."""
        cdef Py_ssize_t side, size = 0
        cdef Candidate* best
        cdef Candidate found
        for side in range(self.finder.n_searches):
            best = self.finder.searches[side].best
            if best.feature < 0:
                best.n_left_bins = 0
            found = best[0]
            found.left_bins = NULL
            memcpy(&self.message[size], &found, sizeof(Candidate))
            size += sizeof(Candidate)
            memcpy(&self.message[0] + size, best.left_bins, best.n_left_bins * sizeof(int32_t))
            size += best.n_left_bins * sizeof(int32_t)
        messages = self.cluster.swap([(<char*>&self.message[0])[:size]] * self.cluster.size)
        for rank, message in enumerate(messages):
            if not offer_splits(self.finder, message):
                raise wrong_length(rank)


cdef bint offer_splits(SplitFinder finder, const uint8_t[::1] message) except -1:
    """Offer one worker's best splits to the finder. False if the message has a wrong length."""
    cdef Py_ssize_t side, place = 0, head = sizeof(Candidate)
    cdef Candidate found
    for side in range(finder.n_searches):
        if place + head > message.shape[0]:
            return False
        memcpy(&found, &message[place], head)
        found.left_bins = <int32_t*>(&message[place] + head)
        place += head + found.n_left_bins * sizeof(int32_t)
        if not 0 <= found.n_left_bins <= finder.max_left_bins or place > message.shape[0]:
            return False
        if found.feature >= 0:
            finder.offer(&found, side)
    return place == message.shape[0]


cdef class ByRows(SharedSearch):
    """Data-parallel: every worker sums its own rows, and is sent the sums for its panels."""

    cdef list slots  # by worker: the summed slots of its panels

    def attach(self, HistogramBuilder builder, SplitFinder finder, Py_ssize_t pool_bytes):
        SharedSearch.attach(self, builder, finder, pool_bytes)
        layout = finder.dataset.layout
        owners = layout.deal_panels(self.cluster.size)
        finder.is_own = (owners == self.cluster.rank).view(np.uint8)
        self.slots = [layout.summed_slots(owners == rank) for rank in range(self.cluster.size)]

    cdef list shares(self):
        cdef int place
        summed = [self.finder.searches[place].is_summed for place in range(self.finder.n_searches)]
        return [[slots if each else slots[:0] for each in summed] for slots in self.slots]

    cdef int find(self) except -1 nogil:
        self.build()
        with gil:
            self.reduce_scatter(self.shares())
        self.finder.find()
        with gil:
            self.agree_on_best_splits()
        return 0


cdef class ByFeatures(SharedSearch):
    """Feature-parallel: every worker has all rows, and sums only the blocks that it scans."""

    def attach(self, HistogramBuilder builder, SplitFinder finder, Py_ssize_t pool_bytes):
        SharedSearch.attach(self, builder, finder, pool_bytes)
        layout, cluster = finder.dataset.layout, self.cluster
        owners = layout.deal_panels(cluster.size)
        for index, block in enumerate(layout.blocks):
            if block.storage == BYTES:
                owners[block.first_panel:][:block.n_panels] = index % cluster.size
        owners[layout.panels["n_features"] == 0] = -1
        finder.is_own = (owners == cluster.rank).view(np.uint8)
        slots = layout.summed_slots(owners == cluster.rank)
        ends = [block.first_slot + block.n_slots for block in layout.blocks]
        builder.restrict_to(np.unique(np.searchsorted(ends, slots, "right")))

    cdef int find(self) except -1 nogil:
        self.build()
        self.finder.find()
        with gil:
            self.agree_on_best_splits()
        return 0
