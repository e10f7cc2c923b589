"""Time zones by name, and the local clock in them.

A name is IANA's, such as "Europe/Oslo", or an offset such as "+01:00". UTC has the empty name.
"""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from .._core.common.cluster import Cluster

DAY_SECONDS = 86_400
# Python's dates end in the years 1 and 9999. Further instants take the offset at these limits.
_FIRST, _LAST = -62e9, 253e9
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DATEUTIL_NAME = re.compile(r"tzfile\('(?:.*zoneinfo/)?(.+)'\)")
# The last characters of a timestamp: "+01:00", "0+0100" or ":00+01".
_TAIL_LENGTH = 6
_TAIL = re.compile(r"(?:.?([-+]\d\d):?(\d\d)|:\d\d([-+]\d\d))")


def zone_name(zone: tzinfo | str | None) -> str:
    """The name of any library's time zone. One that has none counts as its offset in 1970."""
    if zone is None:
        return ""
    if isinstance(zone, str):
        open_zone(zone)
        return "" if zone in ("UTC", "+00:00") else zone
    try:
        # dateutil names a zone by its file, whose path has escaped backslashes on Windows.
        return zone_name(_DATEUTIL_NAME.sub(r"\1", str(zone).replace(r"\\", "/")))
    except ValueError:
        offset = _EPOCH.astimezone(zone).strftime("%z")
        return zone_name(f"{offset[:3]}:{offset[3:5]}")


def zone_of_texts(texts: list[str], instants: np.ndarray, cluster: Cluster) -> str:
    """The zone of ISO 8601 timestamps, which stand for these instants.

    Text has only offsets. If they vary, as with summer time, it is the first zone that has them.
    """
    tails = [text.rstrip()[-_TAIL_LENGTH:] for text in texts]
    matches = filter(None, map(_TAIL.fullmatch, set(tails)))
    name_of = {each[0]: f"{each[1] or each[3]}:{each[2] or '00'}" for each in matches}
    offset_of = {tail: offset_at(0.0, name) for tail, name in name_of.items()}
    names = set().union(*cluster.gather(set(name_of.values())))
    if len(names) > 1:
        offsets = np.array([offset_of.get(tail, np.nan) for tail in tails])
        known = ~np.isnan(offsets + instants)
        if zone := _first_zone_with(offsets[known], instants[known], cluster):
            return zone
    return choose_zone(map(zone_name, names))


def _first_zone_with(offsets: np.ndarray, instants: np.ndarray, cluster: Cluster) -> str:
    # One instant for each offset rules out most zones.
    firsts = np.unique(offsets, return_index=True)[1]
    examples = cluster.join(np.array([instants[firsts], offsets[firsts]])).T.tolist()
    for zone in sorted(set.intersection(*cluster.gather(available_timezones()))):
        if all(offset_at(instant, zone) == offset for instant, offset in examples) and cluster.min(
            np.array_equal(local_seconds(instants, zone), instants + offsets)
        ):
            return zone
    return ""


def choose_zone(names: Iterable[str]) -> str:
    """One zone for values that have several, whatever their order."""
    return min(filter(None, names), default="")


@cache
def open_zone(name: str) -> tzinfo:
    try:
        if name.startswith(("+", "-")):
            return datetime.strptime(name, "%z").tzinfo or UTC
        return UTC if name in ("", "UTC") else ZoneInfo(name)
    except (LookupError, OSError, ValueError):
        raise ValueError(
            f"The time zone {name!r:.60} is unknown on this machine. Install or upgrade tzdata."
        ) from None


def offset_at(instant: float, zone: str) -> float:
    """The seconds by which the zone's clock is ahead of UTC."""
    if not zone or instant != instant:
        return 0.0
    moment = _EPOCH + timedelta(0, min(max(instant, _FIRST), _LAST) // 1)
    return (moment.astimezone(open_zone(zone)).utcoffset() or timedelta()).total_seconds()


def local_seconds(instants: np.ndarray, zone: str) -> np.ndarray:
    """Seconds since 1970 on the zone's clock."""
    instants = instants.astype(np.float64, copy=False)
    if not zone:
        return instants

    def offsets_at(moments: np.ndarray) -> np.ndarray:
        return np.array([offset_at(moment, zone) for moment in moments.tolist()])

    days, day_of_row = np.unique(np.floor(instants / DAY_SECONDS), return_inverse=True)
    midnights = np.union1d(days, days + 1)
    at_midnight = offsets_at(midnights * DAY_SECONDS)
    at_start, at_end = at_midnight[midnights.searchsorted([days, days + 1])]
    offsets = at_start[day_of_row]
    # Only on the days when clocks change is each instant looked up.
    rows = np.flatnonzero((at_start != at_end)[day_of_row])
    offsets[rows] = offsets_at(instants[rows])
    return instants + offsets
