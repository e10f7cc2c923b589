"""Finds each member's weight and how long to boost it, on held-out rows."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._estimators.progress import progress_bar
from .._training.validation_split import Split
from .held_out import HeldOutLoss, choose_weights, weighted_sum
from .members import Trainer, TrainingSet
from .recipes import Member
from .trial import Fold, Trial

# A factor on the best boosting time of the search, since a lower rate and more rows overfit later.
# The factor rises with the best time up to _LONG_TIME, since a long time indicates a strong signal.
# That gains 0.25% over a fixed factor.
_SHORT_FACTOR, _LONG_FACTOR, _LONG_TIME = 1.3, 2.1, 30.0
# The same factor for a member that was still improving when the search ran out of time.
_UNFINISHED_FACTOR = 3.0
# The least boosting time, since a loss on few rows may be lowest at the start by chance.
_MIN_TIME = 0.5
# The shares of the time left that may go into preparing further folds, and then into the search.
_FOLDS_SHARE, _SEARCH_SHARE = 0.1, 0.4


@dataclass(frozen=True)
class Choice:
    member: Member
    weight: float
    #: The boosting time: rounds times the learning rate.
    time: float


@dataclass(frozen=True)
class Plan:
    choices: list[Choice]
    #: The calibration shift of each quantile.
    shifts: np.ndarray | float = 0.0
    rounds_per_second: float = math.inf


def search(trainer: Trainer, whole: TrainingSet, splits: Sequence[Split]) -> Plan:
    recipe = trainer.recipe
    trials, loss, base = _start_trials(trainer, whole, splits)
    start = time.perf_counter()
    unfinished = _run(trainer, trials)
    n_rounds = sum(booster.n_rounds for trial in trials for booster in trial.boosters)
    # A coarse clock may not have advanced yet.
    rounds_per_second = n_rounds / max(time.perf_counter() - start, 1e-9)
    all_scores = [*(trial.best_scores for trial in trials), base]
    weights, choices = choose_weights(all_scores, loss), []
    for member, trial, weight in zip(recipe.members, trials, weights[:-1].tolist(), strict=True):
        best_time = trial.best_round * recipe.search_rate
        factor = _SHORT_FACTOR + (_LONG_FACTOR - _SHORT_FACTOR) * min(best_time / _LONG_TIME, 1)
        if weight:
            factor = _UNFINISHED_FACTOR if trial in unfinished else factor
            choices.append(Choice(member, weight, max(factor * best_time, _MIN_TIME)))
    return Plan(choices, loss.shifts(weighted_sum(all_scores, weights)), rounds_per_second)


def _start_trials(
    trainer: Trainer, whole: TrainingSet, splits: Sequence[Split]
) -> tuple[list[Trial], HeldOutLoss, np.ndarray]:
    """Start a trial for each member. Also returns the held-out loss and the base scores."""
    rows, recipe, clock = whole.root.rows, trainer.recipe, trainer.clock.share(_FOLDS_SHARE)
    sets: list[TrainingSet] = []
    while len(sets) < len(splits) and not (sets and clock.has_run_out()):
        sets.append(trainer.prepare(rows.take(np.flatnonzero(splits[len(sets)].training))))
    masks = [split.validation for split in splits[: len(sets)]]
    held = np.flatnonzero(np.any(masks, axis=0))
    loss = HeldOutLoss(whole.root, rows.take(held), trainer.task.quantiles)
    folds = [Fold(rows.take(np.flatnonzero(mask)), np.flatnonzero(mask[held])) for mask in masks]
    base, linear = np.empty((2, len(whole.root.base_score), len(held)))
    for each, fold in zip(sets, folds, strict=True):
        base[:, fold.places] = fold.rows.initial_scores(each.root.base_score)
        linear[:, fold.places] = each.linear_scores(fold.rows)
    trials, n_boosters = [], len(recipe.members) * len(sets)
    for member in recipe.members:
        boosters = [trainer.start(each, member, recipe.search_rate, n_boosters) for each in sets]
        trials.append(Trial(boosters, folds, base + member.ridge_share * linear, loss))
    return trials, loss, base


def _run(trainer: Trainer, trials: list[Trial]) -> list[Trial]:
    """Boost all members in step. Returns those that were still improving if time ran out."""
    clock, max_rounds = trainer.clock.share(_SEARCH_SHARE), trainer.recipe.max_search_rounds
    running, n_rounds = trials, 0
    with progress_bar(trainer.shows_progress, 0, max_rounds) as show:
        while running and n_rounds < max_rounds:
            stop = min(running[0].next_stop, max_rounds)
            boosters = [booster for trial in running for booster in trial.boosters]
            trainer.advance(boosters, [stop] * len(boosters), clock)
            for trial in running:
                trial.score()
            for _ in range(n_rounds, stop):
                show(lambda: {"held-out loss": min(trial.best_loss for trial in trials)})
            if clock.has_run_out():
                return [trial for trial in running if trial.best_round == trial.n_rounds]
            running, n_rounds = [trial for trial in running if not trial.has_stalled], stop
    return []
