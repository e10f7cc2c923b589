"""The calendar parts of instants, in the Gregorian calendar.

    for row, moment in enumerate(seconds):
        out[:, row] = [moment.weekday, moment.day, ..., moment.minute][parts]

`seconds` counts from 1970 on the local clock. `out` is float32, parts by rows. All parts of a
missing or infinite instant are NaN.
"""

import numpy as np

from libc.math cimport NAN, fabs, floor
from libc.stdint cimport int64_t

from ..common.threads cimport Job, Team

cdef enum:
    # In the order of `Part` in _input/derived.py.
    WEEKDAY, DAY, DAYS_LEFT, MONTH, DAY_OF_YEAR, HOUR, MINUTE, TIME, N_PARTS

cdef enum:
    DAY_SECONDS = 86400
    # The calendar repeats every 400 years, which are a whole number of weeks.
    ERA_DAYS = 146097
    # From 1 March of the year 0 to 1 January 1970.
    EPOCH_DAY = 719468

# Beyond this many seconds, which are 300 million years, a double no longer holds each of them.
cdef double MAX_SECONDS = 2.0**53


cdef class CalendarParts(Job):
    cdef const double[:] seconds
    cdef const unsigned char[::1] parts
    cdef float[:, ::1] out

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int thread) noexcept nogil:
        cdef float[N_PARTS] values
        cdef Py_ssize_t row, k
        for row in range(start, stop):
            split_instant(self.seconds[row], values)
            for k in range(self.parts.shape[0]):
                self.out[k, row] = values[self.parts[k]]


def calendar_parts(seconds, parts, Team team):
    """The chosen parts by rows."""
    cdef CalendarParts job = CalendarParts()
    result = np.empty((len(parts), len(seconds)), np.float32)
    job.seconds, job.parts, job.out = seconds, parts, result
    with nogil:
        team.run_rows(job, job.seconds.shape[0])
    return result


def parts_of_instant(double seconds):
    """All parts of one instant, as a list."""
    cdef float[N_PARTS] values
    split_instant(seconds, values)
    return values


cdef inline void split_instant(double seconds, float* out) noexcept nogil:
    cdef Py_ssize_t k
    if not fabs(seconds) < MAX_SECONDS:
        for k in range(N_PARTS):
            out[k] = NAN
        return
    cdef int64_t whole = <int64_t>floor(seconds), clock = modulo(whole, DAY_SECONDS)
    cdef int64_t day = modulo((whole - clock) // DAY_SECONDS + EPOCH_DAY, ERA_DAYS)
    out[WEEKDAY] = (day + 2) % 7
    out[HOUR] = clock // 3600
    out[MINUTE] = clock // 60 % 60
    out[TIME] = clock // 60
    # Years start in March here, so that a leap day is a year's last.
    cdef int64_t year = (day - day // 1460 + day // 36524 - day // (ERA_DAYS - 1)) // 365
    day -= 365 * year + year // 4 - year // 100
    cdef int64_t month = (5 * day + 2) // 153
    cdef int64_t length = 365 + is_leap(year + 1)
    out[DAY] = day - first_day(month) + 1
    out[DAYS_LEFT] = min(first_day(month + 1), length) - day - 1
    out[MONTH] = (month + 2) % 12 + 1
    # Counted as in a leap year, so that a date has the same number in every year.
    out[DAY_OF_YEAR] = (day + 60) % 366 + 1


cdef inline int64_t first_day(int64_t month) noexcept nogil:
    """From March on, the lengths of the months repeat every 5 months, or 153 days."""
    return (153 * month + 2) // 5


cdef inline bint is_leap(int64_t year) noexcept nogil:
    return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)


cdef inline int64_t modulo(int64_t value, int64_t period) noexcept nogil:
    """As Python's, which is never negative."""
    return (value % period + period) % period
