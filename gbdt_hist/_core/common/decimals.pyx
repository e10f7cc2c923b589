"""Doubles to decimal text and back, ten times as fast as Python's own conversions.

    text = " ".join("%.17g" % value for value in values)
    values = [float(word) for word in text.split(" ")]

Both multiply a 64-bit integer by a power of ten from a table, where 10**k is
`MANTISSAS[k] * 2**EXPONENTS[k]` with a 64-bit mantissa. The product has 10 bits more than a double.
So 17 digits always read back as the same double, though the last may differ from printf's. A word
that lies too near the middle between two doubles is left to Python, so reading is exact.
"""

import numpy as np

from cpython.unicode cimport PyUnicode_DecodeASCII
from libc.math cimport fabs, frexp, isfinite, signbit
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from .platform cimport as_bits, as_double, leading_zeros

cpdef enum:
    # Significant digits that tell all doubles apart.
    EXACT_DIGITS = 17

cdef enum:
    # The table has the powers of ten from minus this to plus this: 17 digits of any double.
    MAX_POWER = 345
    # Characters for a number and its space, as in "-1.2345678901234567e-308 ".
    MAX_WIDTH = 25
    # Digits that always fit in 64 bits.
    MAX_READ_DIGITS = 19

cdef uint64_t[2 * MAX_POWER + 1] MANTISSAS
cdef int[2 * MAX_POWER + 1] EXPONENTS
cdef uint64_t[MAX_READ_DIGITS + 1] TENS = [10**k for k in map(int, range(MAX_READ_DIGITS + 1))]
cdef bytes PAIRS = b"".join([b"%02d" % number for number in range(100)])


cdef fill_table():
    cdef object power, scaled, spare_bits = 1300  # Python's integers. 2**1300 exceeds 10**345.
    for power in range(-MAX_POWER, MAX_POWER + 1):
        scaled = (pow(10, max(power, 0)) << spare_bits) // pow(10, max(-power, 0))
        dropped = scaled.bit_length() - 64
        MANTISSAS[power + MAX_POWER] = ((scaled >> (dropped - 1)) + 1) >> 1
        EXPONENTS[power + MAX_POWER] = dropped - spare_bits


fill_table()


def write_lines(const double[:] values, const int64_t[::1] offsets, int n_digits):
    """A string for each range between offsets: its values, with up to `n_digits` digits each.

    Whole numbers below 10**15 are written in full.
    """
    cdef char[::1] memory = np.empty(MAX_WIDTH * (values.shape[0] + 2), np.int8)
    cdef char* end
    cdef Py_ssize_t line, i
    lines = []
    for line in range(offsets.shape[0] - 1):
        end = &memory[0]
        for i in range(offsets[line], offsets[line + 1]):
            end = write_number(values[i], n_digits, end)
            end[0] = c" "
            end += 1
        lines.append(PyUnicode_DecodeASCII(&memory[0], max(end - &memory[0] - 1, 0), NULL))
    return lines


cdef inline char* write_number(double value, int n_digits, char* out) noexcept:
    """Returns the end of what it wrote."""
    out[0] = c"-"
    out += signbit(value) != 0
    value = fabs(value)
    if not isfinite(value):
        memcpy(out, <const char*>b"inf" if value == value else <const char*>b"nan", 3)
        return out + 3
    if value < 1e15 and value == <int64_t>value:
        return write_integer(<int64_t>value, out)
    cdef int twos
    cdef uint64_t mantissa = <uint64_t><int64_t>(frexp(value, &twos) * 9007199254740992.0) << 11
    # The power of ten of the first digit, or one less. 78913 / 2**18 is the logarithm of 2.
    cdef int power = ((twos - 1) * 78913) >> 18
    cdef uint64_t digits = scaled_by_ten(mantissa, twos - 64, n_digits - 1 - power)
    while digits >= TENS[n_digits]:
        power += 1
        digits = scaled_by_ten(mantissa, twos - 64, n_digits - 1 - power)
    while digits % 10 == 0:
        digits, n_digits = digits // 10, n_digits - 1
    if -4 <= power < 0:
        memcpy(out, b"0.0000", 6)
        return write_digits(digits, n_digits, out + 1 - power)
    cdef int i, n_whole = power + 1 if 0 <= power < n_digits else 1
    # The digits are written one place to the right, and those before the point are moved back.
    cdef char* end = write_digits(digits, n_digits, out + 1)
    for i in range(n_whole):
        out[i] = out[i + 1]
    out[n_whole] = c"."
    end -= n_whole == n_digits
    if n_whole == power + 1:
        return end
    end[0], end[1] = c"e", c"-" if power < 0 else c"+"
    return write_integer(abs(power), end + 2)


cdef inline uint64_t scaled_by_ten(uint64_t mantissa, int twos, int power) noexcept:
    """The integer nearest to `mantissa * 2**twos * 10**power`, which is below 2**60."""
    cdef int shift = -(twos + EXPONENTS[power + MAX_POWER] + 64)
    return ((high_product(mantissa, MANTISSAS[power + MAX_POWER]) >> (shift - 1)) + 1) >> 1


cdef inline char* write_integer(uint64_t number, char* out) noexcept:
    cdef int n_digits = 1
    while number >= TENS[n_digits]:
        n_digits += 1
    return write_digits(number, n_digits, out)


cdef inline char* write_digits(uint64_t number, int n_digits, char* out) noexcept:
    cdef const char* pairs = PAIRS
    cdef int left = n_digits
    while left >= 2:
        left -= 2
        memcpy(out + left, pairs + 2 * (number % 100), 2)
        number //= 100
    if left:
        out[0] = c"0" + number
    return out + n_digits


def read_numbers(str text):
    """The numbers in a text that has single spaces between them. Else it is a ValueError."""
    cdef bytes content = text.encode("ascii")
    cdef const char* start = content
    cdef const char* stop = start + len(content)
    cdef const char* end
    values = np.empty(content.count(b" ") + 1 if content else 0)
    cdef double[::1] out = values
    cdef Py_ssize_t i
    for i in range(out.shape[0]):
        end = read_number(start, &out[i])
        if end == NULL or (end < stop and end[0] != c" "):
            end = start
            while end < stop and end[0] != c" ":
                end += 1
            out[i] = float(start[: end - start].replace(b"_", b"?"))  # Only Python allows 1_000.
        start = end + 1
    return values


cdef inline const char* read_number(const char* at, double* value) noexcept:
    """Returns the end of the number, or NULL to leave it to Python. The text ends in a zero."""
    cdef uint64_t digits = 0, exponent = 0, sign = at[0] == c"-"
    cdef const char* first = at + sign
    cdef const char* point
    cdef Py_ssize_t n_digits, power = 0
    at = point = read_digits(first, &digits)
    if at == first:
        return NULL
    n_digits = at - first
    if at[0] == c".":
        at = read_digits(point + 1, &digits)
        power = point + 1 - at
        n_digits -= power
    while n_digits > MAX_READ_DIGITS and first[0] in b"0.":
        n_digits -= first[0] == c"0"
        first += 1
    if at[0] in b"eE":
        first = at + 1 + (at[1] in b"+-")
        at = read_digits(first, &exponent)
        if not 0 < at - first <= 3:
            return NULL
        power += -<int64_t>exponent if (first - 1)[0] == c"-" else <int64_t>exponent
    if n_digits > MAX_READ_DIGITS or not nearest_double(digits, power, value):
        return NULL
    value[0] = as_double(as_bits(value[0]) | sign << 63)
    return at


cdef inline const char* read_digits(const char* at, uint64_t* number) noexcept:
    cdef uint64_t total = number[0]
    while c"0" <= at[0] <= c"9":
        total = 10 * total + (at[0] - c"0")
        at += 1
    number[0] = total
    return at


cdef inline bint nearest_double(uint64_t digits, Py_ssize_t power, double* value) noexcept:
    """Set the value to `digits * 10**power`. False if that is in doubt, or no normal double."""
    if digits == 0 or (power == 0 and digits >> 53 == 0):
        value[0] = <int64_t>digits
        return True
    if not -MAX_POWER <= power <= MAX_POWER:
        return False
    cdef int zeros = leading_zeros(digits)
    cdef uint64_t product = high_product(digits << zeros, MANTISSAS[power + MAX_POWER])
    cdef int spare = 10 + (product >> 63)  # bits below the 53 of a double
    cdef int64_t past_middle = (product & ((1 << spare) - 1)) - (1 << (spare - 1))
    cdef int64_t biased = EXPONENTS[power + MAX_POWER] + 64 - zeros + spare + 52 + 1023
    # The table is off by up to a half in the product's last place, and cutting it by up to one.
    if -2 <= past_middle <= 2 or not 0 < biased < 2046:
        return False
    # The mantissa's leading bit adds one to the exponent, and so does a carry from rounding.
    value[0] = as_double((<uint64_t>(biased - 1) << 52) + (product >> spare) + (past_middle > 0))
    return True


cdef inline uint64_t high_product(uint64_t a, uint64_t b) noexcept:
    """The upper 64 bits of `a * b`."""
    cdef uint64_t a_low = <uint32_t>a, b_low = <uint32_t>b
    cdef uint64_t first = (a >> 32) * b_low + (a_low * b_low >> 32)
    cdef uint64_t second = a_low * (b >> 32) + <uint32_t>first
    return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32)
