"""Splits texts into words, in any script, and counts them.

    for row, text in enumerate(texts):
        for word in runs of letters and digits in casefold(NFKC(text)):
            counts[row, vocabulary[word]] += 1

Scripts that put no spaces between words give each character and each pair of neighbours instead.
A symbol, such as an emoji, is a word by itself. The counts are the three arrays of a CSR matrix.
"""

import unicodedata

import numpy as np

from cpython.dict cimport PyDict_GetItem
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_Substring
from libc.stdint cimport int32_t, int64_t, uint8_t

cpdef enum:
    # A count takes a byte.
    MAX_COUNT = 255

cdef enum:
    # The classes of characters. A mark, such as an accent or a vowel sign, joins what it follows.
    UNKNOWN, SEPARATOR, LETTER, MARK, UNSPACED, SYMBOL

# How the Unicode names of unspaced characters start.
cdef tuple UNSPACED_SCRIPTS = (
    "CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR"
)
# By code point, filled in as characters are met.
cdef uint8_t[0x110000] classes


def split_words(str text):
    """The words of a text, in order."""
    text = fold(text)
    cdef list words = []
    cdef Py_ssize_t start, end = 0, previous = -1, size = len(text)
    cdef uint8_t kind
    while end < size:
        start, kind = end, class_of(text[end])
        end += 1
        if kind == LETTER:
            while end < size and class_of(text[end]) in (LETTER, MARK):
                end += 1
        elif kind == UNSPACED:
            while end < size and class_of(text[end]) == MARK:
                end += 1
            if previous >= 0:
                words.append(PyUnicode_Substring(text, previous, end))
        if kind in (LETTER, UNSPACED, SYMBOL):
            words.append(PyUnicode_Substring(text, start, end))
        previous = start if kind == UNSPACED else -1
    return words


def count_words(list texts, dict vocabulary, bint adds_words):
    """The counts, word numbers and row offsets of a CSR matrix, and each text's number of words.

    A word that `vocabulary` lacks is skipped, unless `adds_words` gives it the next number.
    """
    cdef int64_t[::1] offsets = np.zeros(len(texts) + 1, np.int64)
    cdef float[::1] lengths = np.empty(len(texts), np.float32)
    cdef int32_t[::1] numbers = np.empty(0, np.int32)
    cdef uint8_t[::1] counts = np.empty(0, np.uint8)
    # By word, one past its latest entry. That tells whether the current text has it already.
    cdef int64_t[::1] ends = np.zeros(len(vocabulary), np.int64)
    cdef Py_ssize_t row, number, n_entries = 0
    cdef PyObject* found
    cdef list words
    for row in range(len(texts)):
        PyErr_CheckSignals()
        words = split_words(texts[row])
        lengths[row] = len(words)
        if n_entries + len(words) > numbers.shape[0]:
            numbers, counts = grown(numbers, len(words)), grown(counts, len(words))
        if adds_words and len(vocabulary) + len(words) > ends.shape[0]:
            ends = grown(ends, len(words))
        for word in words:
            found = PyDict_GetItem(vocabulary, word)
            if found != NULL:
                number = <object>found
            elif adds_words:
                number = len(vocabulary)
                vocabulary[word] = number
            else:
                continue
            if ends[number] > offsets[row]:
                counts[ends[number] - 1] += counts[ends[number] - 1] < MAX_COUNT
            else:
                numbers[n_entries], counts[n_entries] = number, 1
                n_entries += 1
                ends[number] = n_entries
        offsets[row + 1] = n_entries
    arrays = np.asarray(counts)[:n_entries], np.asarray(numbers)[:n_entries], np.asarray(offsets)
    return arrays, np.asarray(lengths)


cdef grown(old, Py_ssize_t n_more):
    """The array, followed by as many zeros as it has elements and `n_more`."""
    old = np.asarray(old)
    new = np.zeros(2 * len(old) + n_more, old.dtype)
    new[:len(old)] = old
    return new


cdef str fold(str text):
    """One spelling for all cases and Unicode forms of a text."""
    if text.isascii():
        return text.lower()
    # Folding can undo a composition. It also leaves the dot of a Turkish capital I as a mark.
    text = unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i")
    return unicodedata.normalize("NFKC", text)


cdef inline uint8_t class_of(Py_UCS4 character) except UNKNOWN:
    if classes[<int32_t>character] == UNKNOWN:
        classes[<int32_t>character] = classify(character)
    return classes[<int32_t>character]


cdef uint8_t classify(str character) except UNKNOWN:
    cdef str category = unicodedata.category(character)
    if category[0] in "LN" or character == "_":
        return UNSPACED if unicodedata.name(character, "").startswith(UNSPACED_SCRIPTS) else LETTER
    if category[0] == "M":
        return MARK
    return SYMBOL if category in ("So", "Sc") else SEPARATOR
