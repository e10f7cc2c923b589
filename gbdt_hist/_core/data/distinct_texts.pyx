"""Numbers texts by their place among the distinct ones, on all threads and without the GIL.

    levels = sorted(set(texts))
    codes = [levels.index(text) for text in texts]

Each thread adds its *part* of the texts to a hash table of its own. A sample sort then merges the
parts: *splitters* cut the order of all texts into one *bucket* for each thread to sort. Texts are
not copied, so their bytes must outlive the sort.
"""

import numpy as np

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport uint32_t
from libc.stdlib cimport calloc, free, qsort, realloc
from libc.string cimport memcmp, memcpy

from ..common.platform cimport prefetch

cdef enum:
    ASSIGN_BUCKETS, SCATTER, SORT_BUCKETS, ASSIGN_CODES

cdef enum:
    FIRST_SLOTS = 256
    # The prefetch distance, in texts. Sorted texts are scattered over their buffers.
    PREFETCH_TEXTS = 8
    # Texts that are sampled for each bucket. The buckets' sizes then differ by about a quarter.
    SAMPLES_PER_BUCKET = 16

# 2**64 over the golden ratio.
cdef uint64_t MULTIPLIER = 0x9E3779B97F4A7C15


cdef int32_t add_text(Part* part, const uint8_t* bytes, int64_t size) noexcept nogil:
    """The text's position in the part. Without memory it is -1, and `sort` raises the error."""
    if 2 * part.n_texts == part.n_slots and not grow(part):
        return -1
    cdef uint64_t key = hash_of(bytes, size), slot = key & (part.n_slots - 1)
    cdef const Text* text
    while part.table[slot]:
        text = &part.texts[part.table[slot] - 1]
        if text.key == key and text.size == size and memcmp(text.bytes, bytes, size) == 0:
            return part.table[slot] - 1
        slot = (slot + 1) & (part.n_slots - 1)
    part.texts[part.n_texts] = Text(bytes, size, key, NULL)
    part.n_texts += 1
    part.table[slot] = part.n_texts
    return part.n_texts - 1


cdef bint grow(Part* part) noexcept nogil:
    cdef int64_t index, slot, n_slots = max(2 * part.n_slots, FIRST_SLOTS)
    if part.is_out_of_memory:
        return False
    free(part.table)
    part.table = <int32_t*>calloc(n_slots, sizeof(int32_t))
    cdef Text* texts = <Text*>realloc(part.texts, n_slots // 2 * sizeof(Text))
    part.texts = texts if texts else part.texts
    part.is_out_of_memory = texts == NULL or part.table == NULL
    if part.is_out_of_memory:
        return False
    part.n_slots = n_slots
    for index in range(part.n_texts):
        slot = texts[index].key & (n_slots - 1)
        while part.table[slot]:
            slot = (slot + 1) & (n_slots - 1)
        part.table[slot] = index + 1
    return True


cdef inline uint64_t hash_of(const uint8_t* bytes, int64_t size) noexcept nogil:
    """The last bytes are read by loads that overlap, since a loop over them would mispredict."""
    cdef uint64_t key = size * MULTIPLIER, word = 0
    cdef uint32_t first, last
    cdef int64_t start = 0
    if size >= 8:
        while start < size - 8:
            memcpy(&word, bytes + start, 8)
            key = mixed(key ^ word)
            start += 8
        memcpy(&word, bytes + size - 8, 8)
    elif size >= 4:
        memcpy(&first, bytes, 4)
        memcpy(&last, bytes + size - 4, 4)
        word = <uint64_t>first << 32 | last
    elif size:
        word = bytes[0] << 16 | bytes[size // 2] << 8 | bytes[size - 1]
    return mixed(mixed(key ^ word))


cdef inline uint64_t mixed(uint64_t bits) noexcept nogil:
    bits *= MULTIPLIER
    return bits ^ bits >> 32


cdef class DistinctTexts(Job):
    """Fill its `parts` with `add_text`, and then call `sort` once."""

    def __cinit__(self, Py_ssize_t n_parts, Team team):
        self.parts = <Part*>allocate(n_parts, sizeof(Part))
        self.n_parts, self.team = n_parts, team
        self.splitters = <Text*>allocate(n_parts, sizeof(Text))

    def __dealloc__(self):
        cdef Py_ssize_t index
        for index in range(self.n_parts):
            free(self.parts[index].texts)
            free(self.parts[index].table)
            free(self.parts[index].buckets)
            free(self.parts[index].codes)
        free(self.parts)
        free(self.splitters)
        free(self.merged)

    cdef sort(self):
        """Set each part's `codes`, and return the distinct texts as an array of strings."""
        cdef Py_ssize_t index, n_texts = 0
        cdef Part* part
        for index in range(self.n_parts):
            part = &self.parts[index]
            if part.is_out_of_memory:
                raise MemoryError
            free(part.table)
            part.table = NULL
            part.buckets = <int32_t*>allocate(part.n_texts, sizeof(int32_t))
            part.codes = <int32_t*>allocate(part.n_texts, sizeof(int32_t))
            n_texts += part.n_texts
        self.merged = <Text*>allocate(n_texts, sizeof(Text))
        self.choose_splitters(n_texts)
        self.places = counts = np.zeros((self.n_parts, self.n_parts), np.int64)
        self.run_phase(ASSIGN_BUCKETS)
        self.starts = starts = np.append(0, counts.sum(axis=0).cumsum())
        self.places = starts[:self.n_parts] + counts.cumsum(axis=0) - counts
        self.run_phase(SCATTER)
        self.first_codes = counts = np.zeros(self.n_parts + 1, np.int64)
        self.run_phase(SORT_BUCKETS)
        self.first_codes = counts.cumsum() - counts
        self.run_phase(ASSIGN_CODES)
        return self.decode()

    cdef void choose_splitters(self, Py_ssize_t n_texts) noexcept:
        """Bucket `b` starts at `splitters[b]`. The sample is sorted in `merged`, which is free."""
        cdef Py_ssize_t step = n_texts // (self.n_parts * SAMPLES_PER_BUCKET) + 1
        cdef Py_ssize_t index, place = 0, n_sampled = 0
        for index in range(self.n_parts):
            while place < self.parts[index].n_texts:
                self.merged[n_sampled] = self.parts[index].texts[place]
                set_prefix(&self.merged[n_sampled])
                n_sampled += 1
                place += step
            place -= self.parts[index].n_texts
        qsort(self.merged, n_sampled, sizeof(Text), compare)
        for index in range(self.n_parts):
            self.splitters[index] = self.merged[index * n_sampled // self.n_parts]

    cdef run_phase(self, int phase):
        self.phase = phase
        with nogil:
            self.team.run(self, self.n_parts, 1)

    cdef void run(self, Py_ssize_t index, Py_ssize_t stop, int thread) noexcept nogil:
        cdef Part* part = &self.parts[index]
        cdef Py_ssize_t i
        if self.phase == ASSIGN_BUCKETS:
            self.assign_buckets(index)
        elif self.phase == SCATTER:
            for i in range(part.n_texts):
                self.merged[self.places[index, part.buckets[i]]] = part.texts[i]
                self.places[index, part.buckets[i]] += 1
            free(part.texts)
            part.texts = NULL
        elif self.phase == SORT_BUCKETS:
            self.sort_bucket(index)
        else:
            for i in range(part.n_texts):
                part.codes[i] += self.first_codes[part.buckets[i]]

    cdef void assign_buckets(self, Py_ssize_t index) noexcept nogil:
        cdef Part* part = &self.parts[index]
        cdef Py_ssize_t i, low, high, middle
        for i in range(part.n_texts):
            set_prefix(&part.texts[i])
            part.texts[i].rank = &part.codes[i]
            low, high = 0, self.n_parts
            while high - low > 1:
                middle = (low + high) // 2
                if compare(&part.texts[i], &self.splitters[middle]) < 0:
                    high = middle
                else:
                    low = middle
            part.buckets[i] = low
            self.places[index, low] += 1

    cdef void sort_bucket(self, Py_ssize_t bucket) noexcept nogil:
        """Leaves the bucket's distinct texts at its start."""
        cdef Text* texts = self.merged + self.starts[bucket]
        cdef Py_ssize_t i, n_distinct = 0, n_texts = self.starts[bucket + 1] - self.starts[bucket]
        qsort(texts, n_texts, sizeof(Text), compare)
        for i in range(n_texts):
            if i == 0 or compare(&texts[n_distinct - 1], &texts[i]):
                texts[n_distinct] = texts[i]
                n_distinct += 1
            texts[i].rank[0] = n_distinct - 1
        self.first_codes[bucket] = n_distinct

    cdef decode(self):
        cdef object[::1] strings = np.empty(self.first_codes[self.n_parts], object)
        cdef Py_ssize_t bucket, code, stop
        cdef const Text* text
        for bucket in range(self.n_parts):
            text = self.merged + self.starts[bucket]
            stop = self.first_codes[bucket + 1]
            for code in range(self.first_codes[bucket], stop):
                prefetch(text[min(<Py_ssize_t>PREFETCH_TEXTS, stop - code - 1)].bytes)
                strings[code] = PyUnicode_DecodeUTF8(<const char*>text.bytes, text.size, NULL)
                text += 1
        return strings.base


cdef void* allocate(Py_ssize_t n_items, Py_ssize_t size) except NULL:
    cdef void* memory = calloc(n_items + 1, size)
    if memory == NULL:
        raise MemoryError
    return memory


cdef inline void set_prefix(Text* text) noexcept nogil:
    """Cache each text's first bytes, so that most comparisons need not fetch the text."""
    cdef Py_ssize_t i
    text.key = 0
    for i in range(8):
        text.key = text.key << 8 | (text.bytes[i] if i < text.size else 0)


cdef int compare(const void* first, const void* second) noexcept nogil:
    cdef const Text* a = <const Text*>first
    cdef const Text* b = <const Text*>second
    if a.key != b.key:
        return 1 if a.key > b.key else -1
    cdef int order = memcmp(a.bytes, b.bytes, min(a.size, b.size))
    return order if order else (a.size > b.size) - (a.size < b.size)
