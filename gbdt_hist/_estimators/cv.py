"""The last split of the parameter `cv`, as masks of the training rows."""

from collections import deque
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from .._training.validation_split import Split
from .arguments import Arguments, of_rows

# A row's side. Rows on neither side are a gap.
_TRAINING, _VALIDATION = 1, 2


def last_split(cv: Any, data: Arguments) -> Split:
    """The indices of a split count the rows of X, which on a cluster are those of all workers."""
    rows, shard = data.training, data.given_shard
    arguments = _arguments_of_split(cv, data)
    # A splitter may shuffle without a seed, so one worker splits for all.
    found = None if data.workers.rank else _find_sides(cv, data, *arguments)
    sides = data.workers.gather(found)[0]
    sides = of_rows(sides if shard.numbers is None else sides[shard.numbers], rows)
    if rows.queries is not None:
        # A query stays whole, on the side of its first row.
        join_all = rows.shard.joiner()
        queries, firsts = np.unique(join_all(rows.queries), return_index=True)
        sides = join_all(sides)[firsts][queries.searchsorted(rows.queries)]
    split = Split(sides == _TRAINING, sides == _VALIDATION)
    for name, mask in split._asdict().items():
        if not rows.cluster.max(mask.any()):
            raise ValueError(
                f"The last split of cv has no {name} row of positive weight. "
                "Choose a cv that leaves such rows on both sides."
            )
    return split


def _arguments_of_split(cv: Any, data: Arguments) -> tuple[Any, Any, Any]:
    """X, y and groups. No worker of a cluster has all of X, so there it has no columns."""
    (X, y, *_), groups, shard = data.given, data.given.groups, data.given_shard
    codes = data.given_codes
    if groups is None and (isinstance(cv, Integral) or _needs_groups(cv)):
        groups = codes
    if shard.numbers is None and not isinstance(cv, Integral):
        return X, y, groups
    join_all = shard.joiner()
    y = join_all(data.given_targets)
    groups = None if groups is None or codes is None else join_all(codes)
    return np.empty((y.shape[1], 0)), y[0] if len(y) == 1 else y.T, groups


def _find_sides(cv: Any, data: Arguments, X: Any, y: Any, groups: Any) -> np.ndarray:
    if groups is None and _needs_groups(cv):
        raise ValueError(
            f"cv={type(cv).__name__}() needs groups, so pass them to fit. A search passes them on "
            "only after sklearn.set_config(enable_metadata_routing=True)."
        )
    if isinstance(cv, Integral):
        is_classifier = data.task.classes is not None
        cv = check_cv(cv, y, classifier=is_classifier) if groups is None else GroupKFold(cv)
    try:
        splits = deque(cv.split(X, y, groups) if hasattr(cv, "split") else cv, maxlen=1)
    except ValueError as error:
        raise ValueError(f"cv cannot split these rows: {error}") from error
    if not (splits and hasattr(splits[0], "__len__") and len(splits[0]) == 2):
        raise ValueError(
            "cv must give at least one split, as a pair (train, test) of row indices. "
            "Put a single split in a list, as in cv=[(train, test)]."
        )
    sides = np.zeros(data.given_targets.shape[1] + data.given_shard.n_others, np.int8)
    for side, chosen in zip((_TRAINING, _VALIDATION), map(np.asarray, splits[0]), strict=True):
        try:
            sides[chosen if chosen.size else []] |= side
        except IndexError as error:
            raise ValueError(
                f"The last split of cv does not index the {len(sides)} rows of X: {error}. "
                "Under a search or cross-validation, set cv to a splitter, not a list of splits."
            ) from None
    if (in_both := sides == _TRAINING | _VALIDATION).any():
        raise ValueError(
            f"The last split of cv has row {in_both.argmax()} on both of its sides. "
            "Put each row on one side at most."
        )
    return sides


def _needs_groups(cv: Any) -> bool:
    return bool(get_routing_for_object(cv).consumes("split", ["groups"]))
