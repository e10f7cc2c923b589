"""Decides from the parameters and the data which rows a fit validates on."""

from dataclasses import replace
from enum import Enum, auto

import numpy as np

from .._core.common.threads import Team
from .._training import auto_rounds
from .._training.callable_loss import CallableLoss
from .._training.duplicates import duplicate_keys
from .._training.validation_split import MIN_ROWS_TO_SPLIT, SMALL_TABLE_ROWS, Splitter
from .arguments import Arguments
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


def choose_validation(estimator: SharedParameters, data: Arguments) -> Validation:
    rows, task, choice = data.training, data.task, estimator.early_stopping
    if data.validation is not None and (choice or estimator.max_iter != "auto"):
        return Validation.GIVEN
    is_worth_it = rows.n_all > SMALL_TABLE_ROWS
    is_worth_it |= task.quantiles is not None and rows.n_all >= MIN_ROWS_TO_SPLIT
    if estimator.max_iter == "auto":
        needs_calibration = choice and task.quantiles is not None and is_worth_it
        return Validation.HELD if needs_calibration else Validation.SEARCH
    if choice == "auto":
        can_score = estimator.scoring != "loss" or not isinstance(task.loss, CallableLoss)
        if not (is_worth_it and can_score and rows.can_be_split()):
            return Validation.NONE
        # Extreme targets would decide the score alone, whatever the other rows still gain.
        if task.loss.has_extreme_targets(rows):
            return Validation.NONE
    if not choice:
        return Validation.NONE
    if estimator.validation_fraction is None:
        return Validation.TRAINING
    return Validation.HELD if choice == "auto" else Validation.SPLIT


def is_calibrated(estimator: SharedParameters, data: Arguments, validation: Validation) -> bool:
    """Whether the fit shifts its quantiles to cover the validation rows."""
    if data.task.quantiles is None:
        return False
    if validation is Validation.GIVEN and data.validation is not None:
        return estimator.early_stopping == "auto" and data.validation.n_all >= MIN_ROWS_TO_SPLIT
    return validation is Validation.HELD


def draw_folds(
    estimator: SharedParameters, data: Arguments, validation: Validation, seed: int, team: Team
) -> list[np.ndarray]:
    """Disjoint masks of the training rows to validate on. Only small tables get several."""
    if validation not in (Validation.SPLIT, Validation.HELD, Validation.SEARCH):
        return []
    rows, size = data.training, estimator.validation_fraction
    splitter = Splitter(rows, seed, data.task.classes is not None, duplicate_keys(rows, team))
    if validation is Validation.SEARCH:
        return auto_rounds.rows_to_hold(splitter)
    # A fit at the defaults repeats to the bit, however many rows it has.
    if estimator.random_state is None:
        splitter = replace(splitter, seed=0)
    if size is None or (validation is Validation.HELD and rows.n_all <= SMALL_TABLE_ROWS):
        return splitter.draw_folds()
    return [splitter.hold_out(size)]
