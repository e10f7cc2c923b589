"""Decides from the parameters and the data which rows a fit validates on."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto

import numpy as np

from .._core.common.threads import Team
from .._training import auto_rounds
from .._training.callable_loss import CallableLoss
from .._training.duplicates import duplicate_keys
from .._training.rows import Rows, class_totals
from .._training.validation_split import (
    MIN_ROWS_TO_SPLIT,
    SMALL_TABLE_ROWS,
    Split,
    Splitter,
    TooFewRowsError,
)
from .arguments import Arguments
from .cv import last_split
from .score_names import first_scoring
from .settings import SharedParameters


class Validation(Enum):
    """The rows that tell when to stop."""

    NONE = auto()
    #: X_val.
    GIVEN = auto()
    #: The training rows themselves.
    TRAINING = auto()
    #: Rows that are split off, and never learnt.
    SPLIT = auto()
    #: Rows that are held out until the best round is known, and then learnt.
    HELD = auto()
    #: Rows that are held out during the search of max_iter="auto".
    SEARCH = auto()


@dataclass(frozen=True)
class Plan:
    validation: Validation
    #: Disjoint masks of random training rows to validate on. Only small tables get several.
    folds: list[np.ndarray] = field(default_factory=list)
    #: In place of folds, the split of `cv` or `groups`, or that of `Validation.SPLIT`. Its sides
    #: may differ in kind, so not even a bin edge or a base score is taken from both.
    split: Split | None = None


def plan_validation(estimator: SharedParameters, data: Arguments, seed: int, team: Team) -> Plan:
    rows, validation = data.training, _choose_validation(estimator, data)
    if validation not in (Validation.SPLIT, Validation.HELD, Validation.SEARCH):
        return Plan(validation)
    if estimator.cv is not None:
        return Plan(validation, split=_usable(last_split(estimator.cv, data), data))
    # A fit at the defaults repeats to the bit, however many rows it has.
    seed = 0 if estimator.random_state is None and validation is not Validation.SEARCH else seed
    splitter = Splitter(rows, seed, data.task.classes is not None)
    size = estimator.validation_fraction
    if validation is Validation.HELD and rows.n_all <= SMALL_TABLE_ROWS:
        size = None
    if data.groups is not None:
        try:
            plan = _plan_by_groups(splitter, data.groups, validation, size)
            return replace(plan, split=plan.split and _usable(plan.split, data))
        except TooFewRowsError:
            if validation is Validation.SPLIT:
                raise
            return Plan(Validation.SEARCH if estimator.max_iter == "auto" else Validation.NONE)
    splitter = replace(splitter, duplicates=duplicate_keys(rows, team))
    if validation is Validation.SEARCH:
        return Plan(validation, auto_rounds.rows_to_hold(splitter))
    folds = splitter.draw_folds() if size is None else [splitter.hold_out(size)]
    if validation is Validation.SPLIT:
        return Plan(validation, split=Split(~folds[0], folds[0]))
    return Plan(validation, folds)


def is_calibrated(estimator: SharedParameters, data: Arguments, validation: Validation) -> bool:
    """Whether the fit shifts its quantiles to cover the validation rows."""
    if data.task.quantiles is None:
        return False
    if validation is Validation.GIVEN and data.validation is not None:
        return estimator.early_stopping == "auto" and data.validation.n_all >= MIN_ROWS_TO_SPLIT
    return validation is Validation.HELD


def _choose_validation(estimator: SharedParameters, data: Arguments) -> Validation:
    rows, task, choice = data.training, data.task, estimator.early_stopping
    has_cv = estimator.cv is not None
    if data.validation is not None and (choice or estimator.max_iter != "auto"):
        if has_cv and choice:
            raise ValueError(
                "cv and X_val both say which rows to stop on. Set cv=None, or only watch those "
                "rows through eval_sets."
            )
        return Validation.GIVEN
    is_needed = task.quantiles is not None or data.groups is not None
    is_worth_it = has_cv or rows.n_all > (MIN_ROWS_TO_SPLIT - 1 if is_needed else SMALL_TABLE_ROWS)
    if estimator.max_iter == "auto":
        needs_calibration = choice and task.quantiles is not None and is_worth_it
        return Validation.HELD if needs_calibration else Validation.SEARCH
    if choice == "auto" and not has_cv:
        has_scorer = first_scoring(estimator.scoring) != "loss"
        can_score = has_scorer or not isinstance(task.loss, CallableLoss)
        if not (is_worth_it and can_score and rows.can_be_split()):
            return Validation.NONE
        # Extreme targets would decide the score alone, whatever the other rows still gain.
        if task.loss.has_extreme_targets(rows):
            return Validation.NONE
    if not choice:
        return Validation.NONE
    if estimator.validation_fraction is None and not has_cv:
        return Validation.TRAINING
    return Validation.HELD if choice == "auto" else Validation.SPLIT


def _usable(split: Split, data: Arguments) -> Split:
    """Raise unless the training side can be fitted, and the validation side scored."""
    rows, classes = data.training, data.task.classes
    if classes is not None and len(rows.y) == 1:
        return _with_known_classes(split, rows, classes)
    if rows.has_missing_targets:
        is_known = rows.known_targets()
        _check_each_target(is_known, split, data, "value")
        if not rows.cluster.max(is_known[:, split.validation].any()):
            raise _cannot_stop("validates only on rows whose targets are all missing")
    if data.task.loss.link == "log":
        _check_each_target(rows.y > 0, split, data, "positive value")
    return split


def _check_each_target(is_needed: np.ndarray, split: Split, data: Arguments, kind: str) -> None:
    """`is_needed` is targets by rows. A target that has no such row at all has its own error."""
    cluster = data.training.cluster
    n_all, n_trained = (
        cluster.sum(each.sum(axis=1)) for each in (is_needed, is_needed[:, split.training])
    )
    if (is_lost := (n_trained == 0) & (n_all > 0)).any():
        column = ""
        if len(is_lost) > 1:
            column = f"column {data.target_label(int(is_lost.argmax()))!r} of "
        raise _cannot_stop(f"trains on no {kind} of {column}y")


def _cannot_stop(fault: str, example: str = "") -> TooFewRowsError:
    return TooFewRowsError(
        f"The split by cv or groups {fault}, so it cannot tell when to stop. "
        f"Split the rows otherwise{example}."
    )


def _with_known_classes(split: Split, rows: Rows, classes: np.ndarray) -> Split:
    """Rows of a class that only the validation side has join the gap: their loss can only rise."""
    labels = rows.y[0]
    is_known = class_totals(labels[split.training], len(classes), None, rows.cluster) > 0
    validation = split.validation & is_known[labels]
    if is_known.sum() < min(len(classes), 2) or not rows.cluster.max(validation.any()):
        known = classes[is_known].tolist()
        raise _cannot_stop(
            f"trains only on the classes {known!r:.200}", ", as StratifiedKFold does"
        )
    return split._replace(validation=validation)


def _plan_by_groups(
    splitter: Splitter, groups: np.ndarray, validation: Validation, size: float | None
) -> Plan:
    rows = splitter.rows
    if validation is Validation.SEARCH and rows.n_all < MIN_ROWS_TO_SPLIT:
        return Plan(validation)
    if size is None or validation is Validation.SEARCH:
        size = auto_rounds.VALIDATION_SHARE
    split = splitter.hold_out_groups(groups, size)
    if rows.queries is not None and not split.keeps_whole(rows.queries, rows.cluster):
        raise ValueError("A query of qid has rows in several groups. Give each query one group.")
    return Plan(validation, split=split)
