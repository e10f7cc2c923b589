"""What scores are made of: the total loss, counts of predicted classes, and areas under curves.

    total += weights[row] * loss(row)                                   for each row
    counts[is_right(row), predicted(row)] += weights[row]               for each row
    area += (negatives at a score) * (positives above it + half at it)  from the highest score down

Raw scores are outputs by rows. An area is summed on one thread in a stable order of the rows, so
it does not depend on the threads.
"""

import numpy as np

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memset

from .losses cimport LOSS_ROWS, Derivatives
from ..common.exact_sums cimport Sum, add_terms, merge, pool, value_of
from ..common.maths cimport log
from ..common.platform cimport as_bits, hot_void
from ..common.threads cimport Job, Team


cdef class TotalLoss(Job):
    cdef Derivatives loss
    cdef const double[::1] weights
    cdef bint weighted
    cdef Sum* by_thread

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef double[LOSS_ROWS] losses
        cdef Py_ssize_t i, n_rows
        while start < stop:
            n_rows = min(<Py_ssize_t>LOSS_ROWS, stop - start)
            memset(losses, 0, n_rows * sizeof(double))
            self.loss.add_losses(start, n_rows, losses)
            if self.weighted:
                for i in range(n_rows):
                    losses[i] *= self.weights[start + i]
            add_terms(&self.by_thread[thread], losses, n_rows)
            start += n_rows


def total_loss(Derivatives loss, Py_ssize_t n_rows, weights, Team team):
    """The weighted sum over all rows and outputs."""
    cdef TotalLoss job = TotalLoss()
    cdef uint8_t[::1] memory = np.zeros(team.size * sizeof(Sum), np.uint8)
    cdef int thread
    job.loss, job.weights, job.weighted = loss, weights, weights is not None
    job.by_thread = <Sum*>&memory[0]
    with nogil:
        team.run_rows(job, n_rows)
    for thread in range(1, team.size):
        merge(job.by_thread, &job.by_thread[thread])
    pool(job.by_thread, 1, team.cluster)
    return value_of(job.by_thread)


def count_predictions(
    const double[:, ::1] scores, const int32_t[::1] labels, const int64_t[::1] weights
):
    """For each class, the weight of the rows that are wrongly and rightly predicted to have it."""
    cdef Py_ssize_t n_outputs = scores.shape[0], row, output, predicted
    cdef int64_t[:, ::1] counts = np.zeros((2, max(n_outputs, 2)), np.int64)
    cdef double best
    with nogil:
        for row in range(scores.shape[1]):
            best = scores[0, row]
            predicted = n_outputs == 1 and best > 0
            for output in range(1, n_outputs):
                predicted += (output - predicted) * (scores[output, row] > best)
                best = max(best, scores[output, row])
            counts[<int>(predicted == labels[row]), predicted] += weights[row]
    return counts.base


def descending_order(const double[::1] values):
    """A stable `argsort` from the highest value down.

    Each row's number replaces the lowest bits of its value, since NumPy sorts integers several
    times as fast as it sorts indices. Rows that differ only in those bits are then sorted again.
    """
    cdef Py_ssize_t n_rows = values.shape[0], row, start, stop = 0
    cdef int n_bits = int(n_rows).bit_length()
    cdef uint64_t low = (1ULL << n_bits) - 1
    order = np.empty(n_rows, np.int64)
    cdef uint64_t[::1] keys = order.view(np.uint64)
    with nogil:
        for row in range(n_rows):
            keys[row] = descending_key(values[row]) & ~low | <uint64_t>row
    order.view(np.uint64).sort()
    with nogil:
        for row in range(1, n_rows):
            if values[keys[row] & low] > values[keys[row - 1] & low]:
                start = row
                while start > stop and keys[start - 1] ^ keys[row] <= low:
                    start -= 1
                stop = row + 1
                while stop < n_rows and keys[stop] ^ keys[row] <= low:
                    stop += 1
                sort_by_low_bits(&keys[start], stop - start, &values[0], n_bits)
        for row in range(n_rows):
            keys[row] &= low
    return order


def areas_under_curves(const double[::1] scores, const double[::1] signed_weights):
    """ROC AUC and average precision. The weight of a negative row is negated."""
    cdef const int64_t[::1] order = descending_order(scores)
    cdef Py_ssize_t n_rows = order.shape[0], n_steps = 1, i
    # The weights of the positive and negative rows down to each distinct score.
    cdef double[::1] positives = np.empty(n_rows + 1), negatives = np.empty(n_rows + 1)
    cdef double positive = 0, negative = 0, roc = 0, precision = 0, weight
    positives[0] = negatives[0] = 0
    with nogil:
        for i in range(n_rows):
            weight = signed_weights[order[i]]
            positive += (fabs(weight) + weight) / 2
            negative += (fabs(weight) - weight) / 2
            positives[n_steps], negatives[n_steps] = positive, negative
            # Ties are unpredictable, so a branch would often be mispredicted.
            n_steps += scores[order[min(i + 1, n_rows - 1)]] != scores[order[i]]
        for i in range(1, n_steps + 1):
            roc += (negatives[i] - negatives[i - 1]) * (positives[i] + positives[i - 1])
            weight = positives[i] - positives[i - 1]
            precision += weight * positives[i] / (positives[i] + negatives[i])
    return roc / (2 * positive * negative), precision / positive


def logarithms(const double[::1] values):
    """Of positive values, with the same bits on every machine."""
    cdef double[::1] results = np.empty(values.shape[0])
    if values.shape[0]:
        fill_logarithms(&values[0], values.shape[0], &results[0])
    return results.base


cdef hot_void fill_logarithms(const double* values, Py_ssize_t n, double* results) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        results[i] = log(values[i])


cdef inline uint64_t descending_key(double value) noexcept nogil:
    cdef uint64_t bits = as_bits(value + 0.0)  # The sum turns -0.0 into 0.0.
    return bits ^ (((bits >> 63) - 1) >> 1)


cdef void sort_by_low_bits(
    uint64_t* keys, Py_ssize_t n_keys, const double* values, int n_bits
) noexcept nogil:
    cdef uint64_t low = (1ULL << n_bits) - 1, row
    cdef Py_ssize_t i
    for i in range(n_keys):
        row = keys[i] & low
        keys[i] = (descending_key(values[row]) & low) << n_bits | row
    qsort(keys, n_keys, sizeof(uint64_t), compare_keys)


cdef int compare_keys(const void* first, const void* second) noexcept nogil:
    cdef uint64_t a = (<const uint64_t*>first)[0], b = (<const uint64_t*>second)[0]
    return (a > b) - (a < b)
