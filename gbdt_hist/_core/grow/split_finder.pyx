"""Finds the best split of each leaf, in a batch of pairs of siblings.

    for (smaller, larger), panel in product(pairs, panels):  # divided among the threads
        for leaf in (smaller, larger):
            if leaf is larger: subtract the smaller leaf's panel from the parent's
            scan the panel's numeric features, then its categorical ones
    best[leaf] = the best of the threads' candidates

A panel is subtracted and scanned in one go, while it is in the cache. A leaf's `place` is that of
its search in the batch.
"""

import numpy as np

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.string cimport memcpy

from ..categorical_split cimport LevelRule, Levels, find_categorical_split
from ..data.dataset cimport BYTE_BINS, LANES, Feature
from ..common.gain cimport with_tie_break
from ..common.maths cimport random_bits, random_index
from ..common.packed_sums cimport sums_at
from ..split_scan cimport describe_split, scan_one_threshold, scan_panel
from ..subtraction cimport fill_implicit_bins, subtract_panel
from ..common.threads cimport THREAD_WORDS
from .wide_scan cimport find_wide_split

cdef enum:
    # A thread's candidates end with a trial, and a gap to the next thread's cache lines.
    SPARE_CANDIDATES = 3
    # Costs are in units of the time to scan one numeric slot. A task that another thread steals
    # pulls its cells out of this core's cache, so a thread's share is cut only into large tasks.
    MIN_TASK_COST = 16384
    MAX_TASKS_PER_THREAD = 8
    # A slot of a many-level feature costs more, as levels are sorted; a panel has a set-up cost.
    LEVEL_COST = 8
    PANEL_COST = 128


@cython.final
cdef class SplitFinder(Job):
    """`monotone_signs` (1, -1 or 0) and `level_rules` have an entry for each column."""

    def __cinit__(self, Dataset dataset, monotone_signs, level_rules, Py_ssize_t max_left_levels,
                  int max_searches, Team team):
        cdef Py_ssize_t i, n_candidates = team.size * (max_searches + SPARE_CANDIDATES)
        features, panels = dataset.layout.features, dataset.layout.panels
        most_bins = features["n_bins"][features["categorical"] == 1].max(initial=1)
        self.dataset = dataset
        self.team = team
        self.level_rules = level_rules
        self.is_own = np.ones(len(panels), np.uint8)
        self.max_left_bins = min(max_left_levels, most_bins)
        self.column_signs, self.monotone_signs = monotone_signs, np.zeros(len(features) + LANES)
        self.scratch = np.empty((team.size, most_bins + THREAD_WORDS), np.int64)
        self.left_bins = np.empty((n_candidates, self.max_left_bins + THREAD_WORDS), np.int32)
        self.candidates = <Candidate*>PyMem_Calloc(n_candidates, sizeof(Candidate))
        self.searches = <Search*>PyMem_Calloc(max_searches, sizeof(Search))
        self.max_searches = max_searches
        if self.candidates == NULL or self.searches == NULL:
            raise MemoryError
        for i in range(n_candidates):
            self.candidates[i].left_bins = &self.left_bins[i, 0]
        self.task_starts = np.zeros(len(panels) + 1, np.intp)
        self.plan_tasks()

    def __dealloc__(self):
        PyMem_Free(self.candidates)
        PyMem_Free(self.searches)

    cdef void plan_tasks(self) noexcept nogil:
        """Cut the panels into tasks of about equal cost. Call it again when the dataset changes."""
        cdef Py_ssize_t index, cost, task, total = 0, done = 0, last_task = -1
        for index in range(self.dataset.features.shape[0]):
            self.monotone_signs[index] = self.column_signs[self.dataset.features[index].source]
        for index in range(self.dataset.panels.shape[0]):
            total += cost_of(self.dataset, index)
        cdef Py_ssize_t n_wanted = self.team.size * min(
            max(total // (self.team.size * MIN_TASK_COST), 1), MAX_TASKS_PER_THREAD
        )
        self.n_tasks = 0
        for index in range(self.dataset.panels.shape[0]):
            cost = cost_of(self.dataset, index)
            task = (2 * done + cost) * n_wanted // (2 * total) if cost else last_task
            if task > last_task:
                self.task_starts[self.n_tasks], last_task = index, task
                self.n_tasks += 1
            done += cost
        self.task_starts[self.n_tasks] = self.dataset.panels.shape[0]

    cdef int find(self) except -1 nogil:
        """Run the `searches` that have histograms."""
        self.team.run(self, self.n_searches // 2 * self.n_tasks, 1)
        self.collect()
        return 0

    cdef Candidate* candidate(self, int thread, int place) noexcept nogil:
        return &self.candidates[thread * (self.max_searches + SPARE_CANDIDATES) + place]

    cdef void collect(self) noexcept nogil:
        """Give each search the best of what the threads have found."""
        cdef Candidate* found
        cdef int thread, place
        for thread in range(self.team.size):
            for place in range(self.n_searches):
                found = self.candidate(thread, place)
                if found.gain > 0:
                    self.offer(found, place)
                    found.gain = 0

    cdef void offer(self, const Candidate* found, int place) noexcept nogil:
        if self.beats(found.gain, found.feature, self.searches[place].best):
            copy_candidate(found, self.searches[place].best)

    cdef void run(self, Py_ssize_t task, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Py_ssize_t index, first = task // self.n_tasks * 2, part = task % self.n_tasks
        for index in range(self.task_starts[part], self.task_starts[part + 1]):
            if self.is_own[index] and self.dataset.panels[index].n_features:
                self.search_histograms(&self.dataset.panels[index], first, thread)

    cdef void search_histograms(self, const Panel* panel, int first, int thread) noexcept nogil:
        cdef const Search* search
        cdef Cells cells
        cdef int place
        cells.plane_size, cells.format = self.dataset.n_slots, self.format
        for place in range(first, first + 2):
            search = &self.searches[place]
            if search.histogram == NULL:
                continue
            if search.subtracts:
                subtract_panel(
                    self.dataset, panel, self.format.n_planes, self.searches[first].histogram,
                    search.histogram,
                )
            elif not self.complete:
                fill_implicit_bins(
                    self.dataset, panel, &self.format, search.numeric.total, search.histogram
                )
            if search.can_split:
                cells.words = search.histogram + panel.first_slot
                self.search_panel(panel, &cells, place, thread)

    cdef void search_panel(
        self, const Panel* panel, const Cells* cells, int place, int thread
    ) noexcept nogil:
        cdef const Feature* features = &self.dataset.features[panel.first_feature]
        cdef Py_ssize_t lane
        # Numeric features go first: a high gain lets most categorical ones skip their sort.
        if panel.n_numeric_bins > BYTE_BINS:
            self.search_wide(panel.first_feature, cells, place, thread)
        elif panel.n_numeric_bins:
            self.search_thresholds(panel, cells, place, thread)
        for lane in range(panel.n_features if panel.has_levels else 0):
            if features[lane].categorical and is_allowed(&self.searches[place], &features[lane]):
                self.search_levels(panel.first_feature + lane, cells[0], lane, place, thread)

    cdef void search_thresholds(
        self, const Panel* panel, const Cells* cells, int place, int thread
    ) noexcept nogil:
        cdef const Search* search = &self.searches[place]
        cdef Candidate* best = self.candidate(thread, place)
        cdef const Feature* features = &self.dataset.features[panel.first_feature]
        cdef Py_ssize_t lane, winner = -1
        cdef const double* signs = &self.monotone_signs[panel.first_feature]
        cdef int64_t[LANES] last_left_bins
        cdef double[LANES] gains
        cdef double gain
        if search.allowed and not is_any_allowed(search, features, panel.n_features):
            return
        if self.random_thresholds:
            draw_thresholds(search.seed, features, panel.n_features, cells, last_left_bins)
            scan_one_threshold(cells, last_left_bins, &search.numeric, signs, gains)
        else:
            scan_panel(cells, panel.n_numeric_bins, &search.numeric, signs, gains)
        for lane in range(panel.n_features):
            if gains[lane] < best.gain and not search.gains:
                continue
            if features[lane].categorical or not is_allowed(search, &features[lane]):
                continue
            gain = with_tie_break(gains[lane], 0)
            if search.gains:
                search.gains[panel.first_feature + lane] = gain
            if self.beats(gain, panel.first_feature + lane, best):
                best.gain, best.feature, winner = gain, panel.first_feature + lane, lane
        if winner >= 0:
            describe_split(
                cells[0], winner, features[winner].n_bins, &search.numeric, gains[winner], best
            )

    cdef void search_wide(
        self, Py_ssize_t index, const Cells* cells, int place, int thread
    ) noexcept nogil:
        cdef const Search* search = &self.searches[place]
        cdef const Feature* feature = &self.dataset.features[index]
        cdef Candidate* best = self.candidate(thread, place)
        cdef Candidate* trial = self.candidate(thread, self.max_searches)
        cdef int64_t[LANES] drawn
        if not is_allowed(search, feature):
            return
        drawn[0] = 0
        if self.random_thresholds:
            draw_thresholds(search.seed, feature, 1, cells, drawn)
        find_wide_split(
            cells, feature.n_bins, drawn[0], &search.numeric, self.monotone_signs[index], trial
        )
        trial.feature = index
        if search.gains:
            search.gains[index] = trial.gain
        if self.beats(trial.gain, index, best):
            copy_candidate(trial, best)

    cdef void search_levels(
        self, Py_ssize_t index, Cells cells, Py_ssize_t lane, int place, int thread
    ) noexcept nogil:
        cdef const Search* search = &self.searches[place]
        cdef const Feature* feature = &self.dataset.features[index]
        cdef Candidate* best = self.candidate(thread, place)
        cdef Candidate* trial = self.candidate(thread, self.max_searches)
        cdef Levels levels
        cells.words += lane
        levels.cells, levels.stride, levels.n_bins = cells, feature.slot_stride, feature.n_bins
        levels.rule = <LevelRule>self.level_rules[feature.source]
        levels.draw = -1
        if self.random_thresholds:
            levels.draw = random_bits(search.seed, feature.source)
        find_categorical_split(
            &levels, &search.categorical, &search.with_cat_l2, self.cat_params,
            0 if search.gains else best.gain, &self.scratch[thread, 0], trial,
        )
        trial.feature = index
        if search.gains:
            search.gains[index] = trial.gain
        if self.beats(trial.gain, index, best):
            copy_candidate(trial, best)

    cdef bint beats(self, double gain, Py_ssize_t feature, const Candidate* best) noexcept nogil:
        """Of equal gains, the one on the user's earlier column wins."""
        if gain != best.gain or gain == 0 or best.feature < 0:
            return gain > best.gain
        return self.dataset.features[feature].source < self.dataset.features[best.feature].source


cdef inline Py_ssize_t cost_of(Dataset dataset, Py_ssize_t index) noexcept nogil:
    cdef const Panel* panel = &dataset.panels[index]
    if panel.n_features == 0:
        return 0
    cdef const Feature* first = &dataset.features[panel.first_feature]
    cdef bint has_many_levels = first.categorical and first.slot_stride == 1
    return panel.n_slots * (LEVEL_COST if has_many_levels else 1) + PANEL_COST


cdef inline void draw_thresholds(
    uint32_t seed, const Feature* features, Py_ssize_t n_features, const Cells* cells,
    int64_t* last_left_bins,
) noexcept nogil:
    """A random last left bin for each lane. The top bin is a choice only beside missing values."""
    cdef Py_ssize_t lane, n_choices
    cdef uint32_t bits
    for lane in range(LANES):
        last_left_bins[lane] = 1
    for lane in range(n_features):
        n_choices = features[lane].n_bins - 2
        n_choices += sums_at(&cells.format, cells.words + lane, cells.plane_size).count > 0
        if not features[lane].categorical:
            bits = random_bits(seed, features[lane].source)
            last_left_bins[lane] += random_index(bits, n_choices)


cdef inline bint is_allowed(const Search* search, const Feature* feature) noexcept nogil:
    return search.allowed == NULL or search.allowed[feature.source]


cdef inline bint is_any_allowed(
    const Search* search, const Feature* features, Py_ssize_t n_features
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_features):
        if is_allowed(search, &features[i]):
            return True
    return False


cdef inline void copy_candidate(const Candidate* source, Candidate* target) noexcept nogil:
    cdef int32_t* left_bins = target.left_bins
    target[0] = source[0]
    target.left_bins = left_bins
    memcpy(left_bins, source.left_bins, source.n_left_bins * sizeof(int32_t))
