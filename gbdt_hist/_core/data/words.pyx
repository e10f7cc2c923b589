"""Splits texts into words, in any script, and counts them.

    for row, text in enumerate(texts):
        for word in runs of letters and digits in casefold(NFKC(text)):
            counts[row, vocabulary[word]] += 1

Scripts that put no spaces between words give each character and each pair of neighbours instead.
A symbol, such as an emoji, is a word by itself. The counts are the three arrays of a CSR matrix.

Texts are scanned as UTF-8 without the GIL. Only those that are not ASCII need it, to be folded.
"""

import unicodedata

import numpy as np

from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..common.threads cimport Job, Team
from .distinct_texts cimport DistinctTexts, Part, add_text

cpdef enum:
    # A count takes a byte.
    MAX_COUNT = 255

cdef enum:
    # Bytes of text that a thread takes at a time. They bound the memory, at 6 times as much.
    PART_BYTES = 1 << 20
    # Fewer bytes than this do not repay another thread's table of words.
    MIN_PART_BYTES = 1 << 16

cdef enum:
    # The classes of characters. A mark, such as an accent or a vowel sign, joins what it follows.
    UNKNOWN, SEPARATOR, LETTER, MARK, UNSPACED, SYMBOL

# How the Unicode names of unspaced characters start.
cdef tuple UNSPACED_SCRIPTS = (
    "CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR"
)
# By code point, filled in as characters are met.
cdef uint8_t[0x110000] classes
learn_classes("".join(map(chr, range(128))))


cdef struct Scanner:
    const uint8_t* text
    Py_ssize_t size
    Py_ssize_t start, end  # of the current word
    Py_ssize_t previous  # the start of the unspaced character before `end`, or -1
    bint is_pair  # whether the current word is a pair, whose second character is the next word


def split_words(str text):
    """The words of a text, in order."""
    cdef bytes folded = text.lower().encode() if text.isascii() else fold(text)
    cdef Scanner at = Scanner(folded, len(folded), 0, 0, -1, False)
    cdef list words = []
    while next_word(&at):
        words.append(PyUnicode_DecodeUTF8(<const char*>at.text + at.start, at.end - at.start, NULL))
    return words


cdef inline bint next_word(Scanner* at) noexcept nogil:
    cdef uint8_t kind
    cdef Py_ssize_t previous
    if at.is_pair:
        at.start, at.is_pair = at.previous, False
        return True
    while at.end < at.size:
        at.start, kind = at.end, class_at(at.text + at.end)
        at.end += width_at(at.text + at.end)
        if kind == LETTER or kind == UNSPACED:
            while at.end < at.size and continues(kind, class_at(at.text + at.end)):
                at.end += width_at(at.text + at.end)
        previous, at.previous = at.previous, at.start if kind == UNSPACED else -1
        if kind == UNSPACED and previous >= 0:
            at.start, at.is_pair = previous, True
        if kind in (LETTER, UNSPACED, SYMBOL):
            return True
    return False


cdef inline bint continues(uint8_t first, uint8_t kind) noexcept nogil:
    return kind == MARK or (kind == LETTER and first == LETTER)


cdef inline Py_ssize_t width_at(const uint8_t* text) noexcept nogil:
    return 1 if text[0] < 0x80 else 2 + (text[0] >= 0xE0) + (text[0] >= 0xF0)


cdef inline uint8_t class_at(const uint8_t* text) noexcept nogil:
    cdef Py_ssize_t i, width = width_at(text)
    cdef int32_t character = text[0] if width == 1 else text[0] & (0x7F >> width)
    for i in range(1, width):
        character = character << 6 | text[i] & 0x3F
    return classes[character]


def count_words(list texts, dict vocabulary, bint adds_words, Team team):
    """The counts, word numbers and row offsets of a CSR matrix, and each text's number of words.

    A word that `vocabulary` lacks is skipped, unless `adds_words` gives it the next number.
    """
    cdef WordCounter counter = WordCounter(texts, team)
    counts, numbers = [np.empty(0, np.uint8)], [np.empty(0, np.int32)]
    while counter.take_batch():
        for own_counts, own_numbers in counter.count(vocabulary, adds_words):
            counts.append(own_counts)
            numbers.append(own_numbers)
    offsets = np.append(0, counter.n_entries.base.cumsum())
    return (np.concatenate(counts), np.concatenate(numbers), offsets), counter.lengths.base


cdef class WordCounter(Job):
    """Counts a batch of texts at a time. A task takes a part of the batch, in two passes.

    The first lists the words by their positions in the part's table. The second turns that list,
    in place, into *entries*: each text's distinct word numbers and their counts. A text has no
    more words than bytes, so a part's entries start where its bytes do in `lowered`.
    """

    cdef list texts, folded
    cdef Team team
    cdef Py_ssize_t stop  # of the batch
    cdef bint is_numbered
    cdef DistinctTexts distinct
    # By text.
    cdef size_t[::1] addresses
    cdef uint8_t[::1] is_folded
    cdef int64_t[::1] starts, n_words, n_entries
    cdef float[::1] lengths
    # By part, its first text and the end of its entries.
    cdef Py_ssize_t[::1] firsts, ends
    cdef uint8_t[::1] lowered, counts
    cdef int32_t[::1] numbers
    # By part and position in its table, one past the word's latest entry.
    cdef int64_t[:, ::1] latest
    cdef int32_t[::1] number_of_code  # -1 for a word that is skipped

    def __init__(self, list texts, Team team):
        self.texts, self.team = texts, team
        self.addresses, self.is_folded = np.empty(len(texts), np.uintp), np.empty(len(texts), "u1")
        self.starts, self.n_words = np.empty((2, len(texts) + 1), np.int64)
        self.n_entries, self.lengths = np.empty(len(texts), np.int64), np.empty(len(texts), "f4")

    cdef bint take_batch(self) except -1:
        """Find the bytes of the next texts, and cut them into parts. False if none are left."""
        cdef Py_ssize_t size, first = self.stop, row = self.stop
        cdef const char* address
        cdef str text
        self.folded, self.starts[first] = [], 0
        while row < len(self.texts) and self.starts[row] < self.team.size * <int64_t>PART_BYTES:
            text = self.texts[row]
            self.is_folded[row] = not text.isascii()
            if self.is_folded[row]:
                self.folded.append(folded := fold(text))
                address, size = folded, len(folded)
            else:
                address = PyUnicode_AsUTF8AndSize(text, &size)
            self.addresses[row], self.starts[row + 1] = <size_t>address, self.starts[row] + size
            row += 1
        self.stop, size = row, self.starts[row]
        n_parts = min(self.team.size, size // MIN_PART_BYTES + 1)
        cuts = np.searchsorted(self.starts[first:row + 1], np.arange(n_parts) * size // n_parts)
        self.firsts, self.ends = np.append(first + cuts, row), np.empty(n_parts, np.intp)
        self.lowered, self.counts = np.empty((2, size + 1), np.uint8)
        self.numbers = np.empty(size, np.int32)
        return row > first

    cdef list count(self, dict vocabulary, bint adds_words):
        """The counts and word numbers of each part of the batch."""
        cdef Py_ssize_t part, n_parts = self.ends.shape[0], most_words = 0
        self.distinct, self.is_numbered = DistinctTexts(n_parts, self.team), False
        with nogil:
            self.team.run(self, n_parts, 1)
        words = self.distinct.sort().tolist()
        if adds_words:
            numbers = [vocabulary.setdefault(word, len(vocabulary)) for word in words]
        else:
            numbers = [vocabulary.get(word, -1) for word in words]
        for part in range(n_parts):
            most_words = max(most_words, self.distinct.parts[part].n_texts)
        self.number_of_code, self.is_numbered = np.array(numbers, np.int32), True
        self.latest = np.zeros((n_parts, most_words + 1), np.int64)
        with nogil:
            self.team.run(self, n_parts, 1)
        parts = [slice(self.starts[self.firsts[part]], self.ends[part]) for part in range(n_parts)]
        counts, numbers = np.asarray(self.counts), np.asarray(self.numbers)
        return [(counts[own].copy(), numbers[own].copy()) for own in parts]

    cdef void run(self, Py_ssize_t part, Py_ssize_t _, int thread) noexcept nogil:
        if self.is_numbered:
            self.make_entries(part)
        else:
            self.list_words(part)

    cdef void list_words(self, Py_ssize_t part) noexcept nogil:
        cdef Part* table = &self.distinct.parts[part]
        cdef Py_ssize_t row, first, end = self.starts[self.firsts[part]]
        cdef Scanner at
        for row in range(self.firsts[part], self.firsts[part + 1]):
            at = Scanner(
                <const uint8_t*>self.addresses[row], self.starts[row + 1] - self.starts[row],
                0, 0, -1, False,
            )
            if not self.is_folded[row]:
                at.text = lower(at.text, at.size, &self.lowered[self.starts[row]])
            first = end
            while next_word(&at):
                self.numbers[end] = add_text(table, at.text + at.start, at.end - at.start)
                end += 1
            self.n_words[row], self.lengths[row] = end - first, end - first

    cdef void make_entries(self, Py_ssize_t part) noexcept nogil:
        cdef const int32_t* codes = self.distinct.parts[part].codes
        cdef int64_t* latest = &self.latest[part, 0]
        cdef Py_ssize_t row, first, i, word, read = self.starts[self.firsts[part]], end = read
        for row in range(self.firsts[part], self.firsts[part + 1]):
            first = end
            for i in range(read, read + self.n_words[row]):
                word = self.numbers[i]
                if latest[word] > first:
                    self.counts[latest[word] - 1] += self.counts[latest[word] - 1] < MAX_COUNT
                elif self.number_of_code[codes[word]] >= 0:
                    self.numbers[end], self.counts[end] = self.number_of_code[codes[word]], 1
                    end += 1
                    latest[word] = end
            read += self.n_words[row]
            self.n_entries[row] = end - first
        self.ends[part] = end


cdef inline const uint8_t* lower(const uint8_t* text, Py_ssize_t size, uint8_t* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        out[i] = text[i] + 32 * (c"A" <= text[i] <= c"Z")
    return out


cdef bytes fold(str text):
    """One spelling for all cases and Unicode forms of a text. For ASCII that is lower case."""
    # Folding can undo a composition. It also leaves the dot of a Turkish capital I as a mark.
    text = unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i")
    text = unicodedata.normalize("NFKC", text)
    learn_classes(text)
    return text.encode("utf-8", "surrogatepass")


cdef learn_classes(str text):
    cdef Py_UCS4 character
    for character in text:
        if classes[<int32_t>character] == UNKNOWN:
            classes[<int32_t>character] = classify(character)


cdef uint8_t classify(str character) except UNKNOWN:
    cdef str category = unicodedata.category(character)
    if category[0] in "LN" or character == "_":
        return UNSPACED if unicodedata.name(character, "").startswith(UNSPACED_SCRIPTS) else LETTER
    if category[0] == "M":
        return MARK
    return SYMBOL if category in ("So", "Sc") else SEPARATOR
