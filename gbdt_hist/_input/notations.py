"""Decides in `fit` whether a column of text holds amounts, dates or times rather than levels.

Trees learn texts that repeat about as well as categories as they would as numbers. So such texts
are parsed only where that helps, and stay categorical if in doubt. Texts that rarely repeat are
useless as categories. In such a column, an unparsable text or an ambiguous format is an error.
"""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from .column import EXACT_LIMIT, Kind
from .parsing import Amount, Notation, is_missing_marker, parse_amount, parse_time
from .python_values import UnreadableValueError

#: Up to this many distinct texts, trees learn each as a level about as well as they would a number.
_FEW_TEXTS = 32
#: From this many distinct texts on, numbers would share bins, and levels would lose an order.
_MANY_TEXTS = 256
#: Texts count as repeating from this many rows each, on average. Most new rows then hold a known
#: one.
_REPEATED_ROWS = 4
#: The number of distinct texts that are sampled, to bound the time. Parsing later checks the rest.
_SAMPLE_TEXTS = 200
#: The number of distinct texts in a quick first test, which rules out ordinary text.
_FIRST_TEXTS = 12
#: Up to this many unparsable texts may be typos. More indicate codes, such as V57 beside 250.01.
_MAX_STRAY_TEXTS = 5
#: Among a few signed 32-bit hashes, some have at least this magnitude. Amounts seldom do.
_MIN_HASH_SIZE = 1e9

#: An identifier, or a code such as 250.1. Prices have two decimals.
_CODE = re.compile(r"[0-9]+(?:\.[0-9])?")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_LOCAL_DATE = re.compile(
    rf"(?:[0-3]?\d([-/])[0-3]?\d\1\d\d(?:\d\d)?|[0-3]?\d\.[01]?\d\.\d{{4}}|\d{{4}}[-/.]\d\d[-/.]\d\d"
    rf"|(?:[a-z]+,? )?(?:\d\d?[- ]{_MONTH}[- ]|{_MONTH} \d\d?,? )\d\d(?:\d\d)?)(?:,?[ T]\d.*)?",
    re.IGNORECASE,
)


def may_have_notation(levels: np.ndarray) -> bool:
    """A quick test of a column's sorted, distinct texts, which rules out ordinary text."""
    return any(map(_may_parse, _sample_evenly(levels, _FIRST_TEXTS)))


def find_notation(levels: np.ndarray, n_rows: int, warn: Callable[[str], None]) -> Notation | None:
    """The notation of `n_rows` values with these sorted, distinct texts, or None for levels."""
    do_repeat = n_rows >= _REPEATED_ROWS * len(levels)
    try:
        return _find_notation(levels, do_repeat, warn)
    except UnreadableValueError as error:
        if not do_repeat:
            raise
        warn(f"is read as {len(levels):,} unordered levels, because {error}")
        return None


def _find_notation(
    levels: np.ndarray, do_repeat: bool, warn: Callable[[str], None]
) -> Notation | None:
    # Markers, signs, leading zeros and stray words sort to either end.
    ends = [*levels[:_FEW_TEXTS], *levels[-_FEW_TEXTS:], max(levels, key=len)]
    sample = sorted({text.strip() for text in [*_sample_evenly(levels, _SAMPLE_TEXTS), *ends]})
    texts = [text for text in sample if not is_missing_marker(text)]
    has_marker = any(text and is_missing_marker(text) for text in ends)
    notation = _time_notation(texts)
    if notation is None and not (do_repeat and _are_better_as_levels(texts, len(levels))):
        notation = _amount_notation(texts, has_marker)
    if notation is None:
        if len(levels) >= _MANY_TEXTS and _may_be_amounts(texts):
            warn(_levels_warning("numbers", texts, len(levels)))
        return None
    strays = [text for text in texts if notation.parse(text) is None]
    if not strays:
        return notation
    if len(texts) > _FEW_TEXTS:
        if len(strays) <= _MAX_STRAY_TEXTS:
            raise notation.refusal(strays[0])
        warn(_levels_warning(str(notation.kind), strays, len(levels)))
    return None


def _may_parse(text: str) -> bool:
    is_time = any(parse_time(text, kind) is not None for kind in (Kind.DATES, Kind.TIMES))
    is_amount = parse_amount(text, ".") or parse_amount(text, ",")
    return bool(is_time or is_amount or _LOCAL_DATE.fullmatch(text.strip()))


def _sample_evenly(levels: np.ndarray, count: int) -> list[str]:
    return levels[:: len(levels) // count + 1].tolist()


def _levels_warning(kind: str, texts: list[str], n_levels: int) -> str:
    return (
        f"is read as {n_levels:,} unordered levels, such as {texts[len(texts) // 2]!r:.60}, though "
        f"its text looks like {kind}. If it holds {kind}, convert it to those. If it holds codes, "
        "make it a category column or name it in categorical_features."
    )


def _is_majority(count: int, texts: list[str]) -> bool:
    return 2 * count > len(texts)


def _time_notation(texts: list[str]) -> Notation | None:
    dates = [text for text in texts if _LOCAL_DATE.fullmatch(text)]
    if len(dates) > _FEW_TEXTS and _is_majority(len(dates), texts):
        for text in dates:
            if parse_time(text, Kind.DATES) is None:
                raise UnreadableValueError(
                    f"it holds dates as text, but {text!r:.60} is no ISO 8601 date such as "
                    "'2024-12-31'. Convert the column, with pandas.to_datetime(column, format=...) "
                    "for example. If it holds codes, make it a category column or name it in "
                    "categorical_features."
                )
    for kind in (Kind.DATES, Kind.TIMES):
        if _is_majority(sum(parse_time(text, kind) is not None for text in texts), texts):
            return Notation(kind)
    return None


def _amounts(texts: list[str], decimal_mark: str) -> list[Amount]:
    return [amount for text in texts if (amount := parse_amount(text, decimal_mark))]


def _are_better_as_levels(texts: list[str], n_levels: int) -> bool:
    """Whether repeating texts are too few to gain as numbers, or are codes that would merge."""
    if len(texts) <= _FEW_TEXTS or _are_versions(_amounts(texts, ".")):
        return True
    n_codes = sum(bool(_CODE.fullmatch(text)) for text in texts)
    return n_levels >= _MANY_TEXTS and n_codes >= len(texts) - _MAX_STRAY_TEXTS


def _amount_notation(texts: list[str], has_marker: bool) -> Notation | None:
    with_point, with_comma = _amounts(texts, "."), _amounts(texts, ",")
    mark, amounts = (",", with_comma) if len(with_comma) > len(with_point) else (".", with_point)
    if not _is_majority(len(amounts), texts) or not _are_amounts(amounts, has_marker):
        return None
    units = Counter(amount.unit for amount in amounts)
    has_wholes = not all(amount.fraction for amount in amounts)
    # If three digits follow each point, 1.234 may be more or less than 950, depending on the
    # locale.
    is_in_doubt = len(with_point) == len(with_comma) and has_wholes
    doubtful = [text for text in texts if is_in_doubt and "." in text and parse_amount(text, ",")]
    if len(texts) <= _FEW_TEXTS and (doubtful or _are_versions(amounts)):
        return None
    if doubtful:
        raise UnreadableValueError(
            f"it holds amounts as text, but the point in {doubtful[0]!r:.60} may mark decimals or "
            "thousands. Convert it to numbers, with thousands= in pandas.read_csv for example."
        )
    return Notation(Kind.NUMBERS, mark, max(units, key=lambda unit: (unit != "", units[unit])))


def _is_padded(amount: Amount) -> bool:
    return len(amount.whole) > 1 and amount.whole[0] == "0"


def _widths_vary(amounts: list[Amount]) -> bool:
    return len({len(amount.whole) for amount in amounts if amount.value > 0}) > 1


def _are_amounts(amounts: list[Amount], has_marker: bool) -> bool:
    """Whether the numbers have any trait that identifiers and postal codes lack."""
    if any(abs(each.value) >= EXACT_LIMIT and each.whole and not each.exponent for each in amounts):
        return False  # As floats, such identifiers would merge.
    if any(map(_is_padded, amounts)):
        decimals = {len(amount.fraction) for amount in amounts}
        return len(decimals) == 1 and min(decimals) > 1  # 0012.50, but not 007 or 038.9.
    # A lone -1 may stand for "unknown", and identifiers that are hashes have signs too.
    negative = [amount.value for amount in amounts if amount.value < 0]
    if len(negative) > 1 and min(negative) > -_MIN_HASH_SIZE:
        return True
    # A CSV reader leaves a column of whole numbers as text for the sake of one "?".
    if has_marker and len(amounts) > _FEW_TEXTS and _widths_vary(amounts):
        return True
    is_grouped = any(each.whole and not each.whole.isdigit() for each in amounts)
    return (is_grouped and _widths_vary(amounts)) or any(
        each.fraction not in ("", "0")  # An identifier that was once a float ends in ".0".
        or "," in each.whole
        or not (each.exponent + "0").lstrip("E").isdigit()  # 1e3 and 1E+3, but not the code 1E3.
        or (each.unit and not each.unit.isalpha())
        for each in amounts
    )


def _are_versions(amounts: list[Amount]) -> bool:
    """Whether texts such as 3.1 and 3.10 would become one number."""
    fractions = [amount for amount in amounts if amount.fraction]
    return len({amount.value for amount in fractions}) < len(fractions)


def _may_be_amounts(texts: list[str]) -> bool:
    amounts = _amounts(texts, ".")
    has_fractions = any(amount.fraction for amount in amounts)
    is_free = _widths_vary(amounts) and not any(map(_is_padded, amounts))
    return _is_majority(len(amounts), texts) and (has_fractions or is_free)
