"""Checks of column names, with scikit-learn's error messages."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from .._warnings import warn

# Names that an error lists, so that it stays short.
_MAX_SHOWN_NAMES = 5


def unreadable(
    error: Exception, feature: int, labels: Sequence[Any] | None, name: str = "X"
) -> Exception:
    """A copy of the error whose message names the column."""
    label = labels[feature] if labels else feature
    return type(error)(f"Cannot read column {label!r} of {name}: {error}")


def warn_of_column(feature: int, labels: Sequence[Any] | None, message: str) -> None:
    label = labels[feature] if labels else feature
    warn(f"Column {label!r} of X {message}")


def check_unique(labels: Sequence[Any]) -> None:
    if len(set(labels)) < len(labels):
        repeated = [label for label, count in Counter(labels).items() if count > 1]
        raise ValueError(
            f"Expected unique column names, got duplicates:\n{_bullets(repeated)}"
            "Rename or drop the repeated columns."
        )


def feature_names(labels: Sequence[Any] | None) -> list[str] | None:
    """The feature names in a frame's column labels. Only strings count as names."""
    if labels is None:
        return None
    check_unique(labels)
    others = [label for label in labels if not isinstance(label, str)]
    if len(others) == len(labels):
        return None
    if others:
        raise TypeError(
            "Feature names are only supported if all input features have string names. Convert "
            f"these, with X.columns = X.columns.astype(str) for example:\n{_bullets(others)}"
        )
    return [str.__str__(label) for label in labels]


def with_underscores(labels: list[Any], known: Collection[str]) -> list[Any]:
    """The labels, with underscores for spaces where that alone makes them known names."""
    spelt = [label.replace(" ", "_") if isinstance(label, str) else label for label in labels]
    matched = [
        new if new in known and old not in known else old
        for old, new in zip(labels, spelt, strict=True)
    ]
    check_unique(matched)
    return matched


def mismatch(expected: Collection[Any], given: Collection[Any]) -> ValueError:
    """The error for names that are not those of `fit`, in their order."""
    unseen, absent = set(given) - set(expected), set(expected) - set(given)
    message = "The feature names should match those that were passed during fit.\n"
    if unseen:
        message += f"Feature names unseen at fit time:\n{_bullets(unseen)}"
    if absent:
        message += f"Feature names seen at fit time, yet now missing:\n{_bullets(absent)}"
    if not unseen and not absent:
        moved = [one for one, other in zip(given, expected, strict=True) if one != other]
        message += "Feature names must be in the same order as they were in fit.\n"
        message += f"Out of place:\n{_bullets(moved)}"
    return ValueError(message + "Pass exactly the columns that the model was fitted on.")


def _bullets(labels: Collection[Any]) -> str:
    shown = sorted(map(str, labels))[:_MAX_SHOWN_NAMES] + ["..."] * (len(labels) > _MAX_SHOWN_NAMES)
    return "".join(f"- {label}\n" for label in shown)
