"""Calendar parts, local clocks and words, against Python's own."""

import calendar
import copy
import re
import unicodedata
from collections import Counter
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from dateutil import tz
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from gbdt_hist._core.common.cluster import ALONE
from gbdt_hist._core.common.threads import Team
from gbdt_hist._core.data.calendar_parts import calendar_parts, parts_of_instant
from gbdt_hist._core.data.words import count_words, split_words
from gbdt_hist._input.column import Column, Kind
from gbdt_hist._input.derivable import is_free_text
from gbdt_hist._input.parsing import Notation
from gbdt_hist._input.zones import local_seconds, zone_name, zone_of_texts

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def plain_parts(moment):
    left = calendar.monthrange(moment.year, moment.month)[1] - moment.day
    in_leap_year = moment.replace(year=2000).timetuple().tm_yday
    parts = moment.weekday(), moment.day, left, moment.month, in_leap_year
    return [*parts, moment.hour, moment.minute, 60 * moment.hour + moment.minute]


@pytest.mark.parametrize("zone", ["", "America/New_York", "Australia/Lord_Howe", "+05:45"])
def test_parts_are_those_of_the_local_calendar(zone):
    rng = np.random.default_rng(0)
    leap_days = [datetime(year, 2, 27, tzinfo=UTC).timestamp() for year in (1900, 2000, 2023, 2024)]
    seconds = np.r_[
        rng.integers(-6e10, 2e11, 1000),
        np.add.outer(leap_days, np.arange(5) * 86_400).ravel(),
        1.71e9 + np.arange(2000) * 1799.5,  # Clocks change in both zones.
        -0.5,
    ]
    clock = {"": UTC, "+05:45": timezone(timedelta(minutes=345))}.get(zone) or ZoneInfo(zone)
    expected = [plain_parts((EPOCH + timedelta(0, s)).astimezone(clock)) for s in seconds.tolist()]
    assert (
        calendar_parts(local_seconds(seconds, zone), bytes(range(8)), Team(1)).T.tolist()
        == expected
    )


def test_an_instant_that_is_no_date_has_no_parts():
    local = local_seconds(np.array([np.nan, np.inf, -np.inf, 1e300]), "Europe/Oslo")
    assert np.isnan(calendar_parts(local, bytes(range(8)), Team(1))).all()
    assert parts_of_instant(0.0) == plain_parts(EPOCH)


@pytest.mark.parametrize(
    ("zone", "name"),
    [
        (ZoneInfo("Asia/Tokyo"), "Asia/Tokyo"),
        (tz.gettz("Europe/Oslo"), "Europe/Oslo"),
        (timezone(timedelta(minutes=-210)), "-03:30"),
        (tz.tzutc(), ""),
        (UTC, ""),
        ("+01:00", "+01:00"),
    ],
)
def test_zones_of_any_library_have_one_name(zone, name):
    assert zone_name(zone) == name


def test_a_zone_that_dateutil_read_from_a_windows_path():
    zone = copy.copy(tz.gettz("Europe/Oslo"))
    zone._filename = r"C:\Python\share\zoneinfo\Europe\Oslo"
    assert zone_name(zone) == "Europe/Oslo"


def test_an_unknown_zone_is_not_taken_for_utc():
    with pytest.raises(ValueError, match="'Mars/Olympus' is unknown"):
        zone_name("Mars/Olympus")


@pytest.mark.parametrize(
    ("tail", "name"),
    [("+02:00", "+02:00"), ("-0330", "-03:30"), ("+09", "+09:00"), ("Z", ""), ("", "")],
)
def test_the_zone_of_text(tail, name):
    assert zone_of_texts([f"2024-01-15T10:00{tail}", "2024-01-15"], np.zeros(2), ALONE) == name


def test_usual_timestamps_are_read_as_any_other():
    texts = ["2024-02-29", "1969-12-31T23:59:59.9Z", "2024-01-02 03:04+05:30", "2024/1/2", "n/a"]
    notation, column = (
        Notation(Kind.DATES),
        Column(Kind.TEXT, np.array(texts, object), np.arange(5)),
    )
    np.testing.assert_array_equal(notation.read(column), list(map(notation.parse, texts)))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It's GREAT, 5 stars!", "it s great 5 stars"),
        ("Straße STRASSE ΟΔΟΣ οδος İyi", "strasse strasse οδοσ οδοσ iyi"),
        ("cafe\u0301 CAFÉ \uff23\uff41\uff46é \ufb01ne", "café café café fine"),
        ("बहुत अच्छा है।", "बहुत अच्छा है"),
        ("很好吃。ok", "很 很好 好 好吃 吃 ok"),
        ("ดีมาก", "ดี ดีม ม มา า าก ก"),
        ("yes👍👍 \u2764\ufe0f $5", "yes 👍 👍 \u2764 $ 5"),
        ("\0\ud800 ", ""),
    ],
)
def test_words_in_any_script(text, words):
    assert split_words(text) == words.split()


@given(st.text(st.characters(max_codepoint=0x3100)))
def test_unicode_forms_have_the_same_words(text):
    for form in "NFC", "NFD", "NFKD":
        assert split_words(unicodedata.normalize(form, text)) == split_words(text)


@given(st.lists(st.text("abAB1 ,_", max_size=30), max_size=8))
def test_counts(texts):
    texts, vocabulary = [*texts, "a " * 300], {}
    arrays, lengths = count_words(texts, vocabulary, True, Team(1))
    all_words = [re.findall(r"\w+", text.lower()) for text in texts]
    expected = [[min(Counter(own)[word], 255) for word in vocabulary] for own in all_words]
    assert sparse.csr_array(arrays).toarray().tolist() == expected
    assert lengths.tolist() == list(map(len, all_words))
    known = sparse.csr_array(count_words(texts, {"a": 0}, False, Team(1))[0])
    assert known.toarray().ravel().tolist() == [row[vocabulary["a"]] for row in expected]


@pytest.mark.parametrize("n_threads", [1, 3])
def test_counts_over_several_batches_and_threads(n_threads):
    pieces = ["Late", "late,", "ÉTÉ", "包裹晚了", "😀", "\ud800", "$5", "." * 2000, ""]
    draws = np.random.default_rng(0).integers(len(pieces), size=(3000, 6))
    texts = [" ".join(pieces[k] for k in own) + f" n{row % 700}" for row, own in enumerate(draws)]
    vocabulary = {"unused": 0, "late": 1}
    with Team(n_threads) as team:
        arrays, lengths = count_words(texts, vocabulary, True, team)
    words, all_words = list(vocabulary), list(map(split_words, texts))
    found = [Counter() for _ in texts]
    for (row, number), count in sparse.csr_array(arrays).todok().items():
        found[row][words[number]] = count
    assert found == list(map(Counter, all_words))
    assert lengths.tolist() == list(map(len, all_words))


@pytest.mark.parametrize(
    ("pattern", "is_free"),
    [
        ("the parcel was late{}", True),
        ("PARCEL WAS LATE{}", True),
        ("Rates Rise Again As Banks Wait {}", True),
        ("这个包裹来得太晚了{}", True),
        ("Mary Ann Smith{}", False),
        ("Braund, Mr. Owen Harris{}", False),
        ("Ludwig van Beethoven{}", False),
        ("Mary J. McDonald{}", False),
        ("AB{} C3 X45", False),
        ("{} High Street", False),
        ("customer number {}", False),
        ("AB-{}-XY-77-C", False),
        ("anna.maria.berg{}@example.com", False),
        ("山田太郎{}", False),
    ],
)
def test_free_text_is_told_from_names_and_codes(pattern, is_free):
    assert is_free_text(np.array([pattern.format(k) for k in range(50)], object)) == is_free
