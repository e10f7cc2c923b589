"""The columns of a LightGBM model: their names, and the levels behind its category numbers."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from .._input.imported import with_categories
from .._input.schema import Schema
from . import _lightgbm_format as lightgbm
from ._lightgbm_text import Document, damaged


@dataclass(frozen=True)
class Columns:
    schema: Schema
    #: Per categorical feature, LightGBM's category numbers in order, and our code for each.
    numbers: dict[int, np.ndarray]
    codes: dict[int, np.ndarray]


@dataclass(frozen=True)
class _FeatureInfo:
    """A column's entry in `feature_infos`: its categories or its range. A constant has neither."""

    categories: np.ndarray | None = None
    span: tuple[float, float] = (0, -1)

    def could_be_codes(self, n_levels: int) -> bool:
        if self.categories is not None:
            return bool((self.categories < n_levels).all())
        low, high = self.span
        return low % 1 == high % 1 == 0 and low >= 0 and high < n_levels

    @property
    def highest(self) -> float:
        return self.span[1] if self.categories is None else self.categories.max(initial=-1)

    def looks_like_codes(self, n_levels: int) -> bool:
        if self.categories is not None:
            return self.could_be_codes(n_levels)
        return self.span == (0, n_levels - 1)


def read_columns(
    document: Document,
    feature_names: Sequence[str] | None,
    category_columns: Sequence[int | str] | None,
) -> Columns:
    n_features = document.n_features
    names = _names(document.header.words("feature_names", n_features), feature_names)
    infos = _read_infos(document)
    lists = document.pandas_categories
    if category_columns is None and lightgbm.CATEGORY_COLUMNS in document.header.fields:
        category_columns = document.header.integers(lightgbm.CATEGORY_COLUMNS, len(lists)).tolist()
    if category_columns is None:
        owners = _find_category_columns(
            infos, lists, document.parameters.get("categorical_feature", "")
        )
    else:
        owners = _check_category_columns(category_columns, names, infos, lists)
    numbers = {j: info.categories for j, info in enumerate(infos) if info.categories is not None}
    levels = {feature: each.tolist() for feature, each in numbers.items()}
    for feature, values in zip(owners, lists, strict=True):
        numbers[feature], levels[feature] = np.arange(len(values)), values
    levels = dict(sorted(levels.items()))
    schema = Schema.from_levels(n_features, names, levels, owners, is_imported=True)
    codes = {feature: schema.codes(feature, values) for feature, values in levels.items()}
    if any(len(values) != schema.n_levels[feature] for feature, values in levels.items()):
        raise damaged("its pandas_categorical has repeated or missing levels")
    categories = {feature: schema.levels[feature][codes[feature]] for feature in owners}
    ordered = [feature for feature in owners if infos[feature].categories is None]
    return Columns(with_categories(schema, categories, ordered), numbers, codes)


def _names(stored: list[str], given: Sequence[str] | None) -> list[str] | None:
    if given is None:
        unnamed = (lightgbm.placeholder_names(len(stored)), [*map(str, range(len(stored)))])
        return None if stored in unnamed else stored
    names = _listed(given, "feature_names")
    if len(names) != len(stored) or not all(isinstance(name, str) for name in names):
        raise ValueError(f"feature_names must be {len(stored)} strings, one for each column.")
    # LightGBM matches columns by position, so names in another order would go unnoticed.
    spelt = [name.replace(" ", "_") for name in names]
    if spelt != stored and sorted(spelt) == sorted(stored):
        raise ValueError(f"feature_names must be in the model's order: {stored!r:.500}")
    return [str(name) for name in names]


def _read_infos(document: Document) -> list[_FeatureInfo]:
    infos = [
        _parse_info(word) for word in document.header.words("feature_infos", document.n_features)
    ]
    # After continued training, the header describes only the last dataset.
    in_sets = defaultdict(list)
    for k, members in document.trees.sets.items():
        in_sets[document.trees.features[k]].append(members)
    for feature, sets in in_sets.items():
        recorded = infos[feature].categories
        infos[feature] = _FeatureInfo(
            np.unique(np.hstack(sets if recorded is None else [recorded, *sets]))
        )
    return infos


def _parse_info(word: str) -> _FeatureInfo:
    try:
        if word == "none":
            return _FeatureInfo()
        if word.startswith("["):
            low, high = map(float, word.strip("[]").split(":"))
            return _FeatureInfo(span=(low, high))
        categories = np.unique(np.array(word.split(":"), dtype=np.int32))
    except (ValueError, OverflowError):
        raise damaged(f"the header has the unreadable feature_infos {word!r:.50}") from None
    return _FeatureInfo(categories[categories >= 0])


def _find_category_columns(
    infos: list[_FeatureInfo], lists: list[list[Any]], declared_text: str
) -> list[int]:
    """The column of each list of levels. The file has the lists in order, but not their columns.

    They are usually its categorical features. But an ordered category column is a numeric feature,
    and a column of plain integers may have been declared categorical.
    """
    declared = set(declared_text.split(","))
    usual = [j for j, info in enumerate(infos) if info.categories is not None or str(j) in declared]
    if _all_match(usual, infos, lists) and not _has_other_candidate(usual, infos, lists):
        return usual
    owners = _only_match(infos, lists, _FeatureInfo.could_be_codes)
    # A wrong guess at a column of text is safe: every prediction is then an error that says so.
    if owners is None and all(map(_is_text, lists)) and not _all_match(usual, infos, lists):
        owners = _only_match(infos, lists, _FeatureInfo.looks_like_codes)
    if owners is None:
        raise ValueError(
            f"The model has the levels of {len(lists)} pandas category columns, but does not say "
            "which columns those were. Name them, as in "
            "category_columns=X.select_dtypes('category').columns."
        )
    return owners


def _is_text(levels: list[Any]) -> bool:
    return bool(levels) and isinstance(levels[0], str)


def _all_match(owners: list[int], infos: list[_FeatureInfo], lists: list[list[Any]]) -> bool:
    return len(owners) == len(lists) and all(
        infos[owner].could_be_codes(len(levels))
        for owner, levels in zip(owners, lists, strict=True)
    )


def _has_other_candidate(
    owners: list[int], infos: list[_FeatureInfo], lists: list[list[Any]]
) -> bool:
    """Whether a list of levels could belong to another column, and so change predictions."""
    first, last = (
        _first_match(infos, lists, _FeatureInfo.could_be_codes, direction) for direction in (1, -1)
    )
    for owner, start, stop, levels in zip(owners, first, last, lists, strict=True):
        if levels == list(range(len(levels))):
            continue  # Levels that are their own codes read the same in any column.
        # The column whose codes reach highest is the likeliest. A wrong guess raises in `predict`.
        to_beat = infos[owner].highest
        if any(
            feature != owner and info.could_be_codes(len(levels)) and info.highest > to_beat
            for feature, info in enumerate(infos[start : stop + 1], start)
        ):
            return True
    return False


def _first_match(
    infos: list[_FeatureInfo],
    lists: list[list[Any]],
    matches: Callable[[_FeatureInfo, int], bool],
    direction: int,
) -> list[int]:
    """The first columns that match the lists in order. A `direction` of -1 gives the last."""
    owners, sizes = list[int](), [len(levels) for levels in lists[::direction]]
    for feature in range(len(infos))[::direction]:
        if len(owners) < len(sizes) and matches(infos[feature], sizes[len(owners)]):
            owners.append(feature)
    return owners[::direction]


def _only_match(
    infos: list[_FeatureInfo], lists: list[list[Any]], matches: Callable[[_FeatureInfo, int], bool]
) -> list[int] | None:
    """The columns that match the lists in order, if there is just one such choice."""
    first, last = (_first_match(infos, lists, matches, direction) for direction in (1, -1))
    return first if len(first) == len(lists) and first == last else None


def _listed(given: Any, name: str) -> list[Any]:
    if isinstance(given, str) or not np.iterable(given):
        raise ValueError(f"{name} must be a list of columns. Got {given!r:.60}.")
    return list(given)


def _check_category_columns(
    columns: Sequence[Any],
    names: list[str] | None,
    infos: list[_FeatureInfo],
    lists: list[list[Any]],
) -> list[int]:
    position = {name: feature for feature, name in enumerate(names or ())}
    owners = set()
    for column in _listed(columns, "category_columns"):
        is_index = isinstance(column, Integral) and 0 <= int(column) < len(infos)
        if not is_index and column not in position:
            raise ValueError(
                f"category_columns has {column!r}, which is no column of the model. "
                "Give its columns by name, or by index from 0."
            )
        owners.add(int(column) if is_index else position[column])
    if not _all_match(sorted(owners), infos, lists):
        raise ValueError(
            f"category_columns does not fit the model, which has {len(lists)} category columns "
            f"with {[len(levels) for levels in lists]!r:.200} levels. "
            "List every column that had pandas' category type in training."
        )
    return sorted(owners)
