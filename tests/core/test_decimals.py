"""Python's own conversions are the oracle."""

from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gbdt_hist._core.common.decimals import EXACT_DIGITS, read_numbers, write_lines


def doubles(size=20_000):
    rng = np.random.default_rng(0)
    round_ones = np.append(10.0 ** np.arange(-323, 309), 2.0 ** np.arange(-1074, 1024))
    parts = [
        rng.integers(2**64, size=size, dtype=np.uint64).view(float),
        rng.normal(size=size) * 10.0 ** rng.integers(-7, 19, size),
        rng.integers(-(10**6), 10**6, size) / 10.0 ** rng.integers(4, size=size),
        *(np.nextafter(round_ones, towards) for towards in (0, round_ones, np.inf)),
        [0.0, -0.0, np.inf, -np.inf, np.finfo(float).max],
    ]
    values = np.concatenate(parts)
    return values[~np.isnan(values)]


def written(values, n_digits):
    return write_lines(values, np.array([0, len(values)]), n_digits)[0].split(" ")


def assert_read_as_python_does(words):
    assert read_numbers(" ".join(words)).tobytes() == np.array([*map(float, words)]).tobytes()


def test_all_digits_give_the_same_double():
    values = doubles()
    assert np.array([*map(float, written(values, EXACT_DIGITS))]).tobytes() == values.tobytes()


def test_fewer_digits_are_rounded():
    values = doubles()
    values = values[(np.abs(values) > 1e-300) & (np.abs(values) < 1e300)]
    np.testing.assert_allclose([*map(float, written(values, 9))], values, rtol=5.001e-9)


def test_lines_and_spelling():
    values = np.array([12, -0.5, 1e-5, 0.00125, 2.5e20, 123456789012])
    lines = write_lines(values, np.array([0, 2, 2, 6]), 9)
    assert lines == ["12 -0.5", "", "1e-5 0.00125 2.5e+20 123456789012"]


@pytest.mark.parametrize("form", ["%r", "%.17g", "%g", "%.19g", "%.25e"])
def test_reading_is_exact(form):
    assert_read_as_python_does([form % value for value in doubles(5000).tolist()])


def test_reading_near_the_middle_between_two_doubles():
    values = np.random.default_rng(0).lognormal(sigma=20, size=5000).tolist()
    middles = [(Decimal(value) + Decimal(np.nextafter(value, np.inf))) / 2 for value in values]
    assert_read_as_python_does([f"{middle:.18e}" for middle in middles] + ["9007199254740993"])


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(st.text("0019.eE+-\0x", min_size=1, max_size=7))
def test_any_word_is_read_or_refused_as_by_python(word):
    try:
        float(word)
    except ValueError:
        with pytest.raises(ValueError, match="could not convert"):
            read_numbers(f"1 {word}")
    else:
        assert_read_as_python_does(["1", word])
