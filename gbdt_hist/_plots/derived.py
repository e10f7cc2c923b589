"""Splits on calendar parts and words as short text."""

import math

from .._input.derived import Feature, Part

_WEEKDAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"


def derived_test(feature: Feature, threshold: float, word: str) -> tuple[str | None, bool]:
    """What a split asks of a present value, and whether a yes goes left. `word` is as shown."""
    if not math.isfinite(threshold):
        return None, False
    limit = math.floor(threshold)
    if feature.part == Part.WORD:
        return f'has "{word}"' + (f" {limit + 1} or more times" if limit else ""), False
    if feature.part == Part.WEEKDAY and 0 <= limit < len(_WEEKDAYS):
        return f"≤ {_WEEKDAYS[limit]}", True
    return f"≤ {limit}", True
