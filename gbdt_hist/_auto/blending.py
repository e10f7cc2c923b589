"""One fit of a blend.

for each fold:
    bin the other rows, and fit a ridge regression to them
for each member:
    boost on all folds at a high learning rate, until the held-out loss stalls
weights = those that minimise the held-out loss of the members' mean score
bin all rows, and fit a ridge regression to them
for each member with a weight:
    boost on all rows at a low learning rate, for as long as the search found
model = one forest of all these trees, each scaled by its member's weight
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.common.threads import Team
from .._estimators.progress import progress_bar
from .._estimators.task import Task
from .._model.forest import Forest
from .._training.auto_rounds import MAX_ROUNDS, learning_rate_for
from .._training.boosting import Booster, Settings
from .._training.callable_loss import CallableLoss
from .._training.rows import Rows
from .._training.validation_split import Split
from .clock import Clock
from .forests import interleave, scaled
from .held_out import HeldOutLoss, choose_weights, weighted_sum
from .members import TrainingSet, advance
from .recipes import Member, Recipe
from .search import Fold, Trial

# A factor on the best boosting time of the search. A lower rate and more rows overfit later.
_TIME_FACTOR = 1.3
# The least boosting time, since a loss on few rows may be lowest at the start by chance.
_MIN_TIME = 0.5
# The boosting time where no rows can be spared for a search.
_DEFAULT_TIME = 5.0
# The shares of the time left that may go into one ridge regression, into preparing further folds,
# and into searching on them.
_RIDGE_SHARE, _FOLDS_SHARE, _SEARCH_SHARE = 0.25, 0.1, 0.45
# The share of the time left that the final fit is planned for. Its rounds have more rows.
_REFIT_SHARE = 0.7
# The members advance in turns of this many parts of their rounds, so a time budget cuts all alike.
_N_TURNS = 16


@dataclass(frozen=True)
class Choice:
    member: Member
    weight: float
    #: Rounds times the learning rate.
    time: float


@dataclass(frozen=True, kw_only=True)
class Blender:
    rows: Rows
    task: Task
    settings: Settings
    recipe: Recipe
    team: Team
    clock: Clock
    is_shown: bool

    def fit(self, splits: Sequence[Split]) -> tuple[Forest, list[dict[str, Any]]]:
        """The blend, and a description of each member in it."""
        whole = self._prepare(self.rows)
        members = self.recipe.members
        choices = [Choice(member, 1 / len(members), _DEFAULT_TIME) for member in members]
        shifts, rounds_per_second = np.zeros_like(whole.root.base_score), math.inf
        if splits and not self.clock.has_run_out():
            choices, shifts, rounds_per_second = self._search(whole, splits)
        boosters = self._refit(whole, choices, rounds_per_second)

        share = math.fsum(each.weight * each.member.ridge_share for each in choices)
        base_score, first = whole.root.base_score + shifts, []
        if whole.linear and share:
            base_score += share * whole.linear.base_score
            first = [scaled(whole.linear, share, share)]
        forests, described = [], []
        for choice, booster in zip(choices, boosters, strict=True):
            rate = booster.learning_rate
            # A tree that is shrunk by this rate realises that much of its gain.
            forests.append(
                scaled(booster.forest(), choice.weight, choice.weight * rate * (2 - rate))
            )
            described.append(
                {
                    "name": choice.member.name,
                    "weight": choice.weight,
                    "learning_rate": rate,
                    "n_iter": booster.n_rounds,
                }
            )
        return interleave(base_score, first, forests), described

    def _prepare(self, rows: Rows) -> TrainingSet:
        return TrainingSet(
            rows, self.task.loss, self.settings, self.team, self.clock.share(_RIDGE_SHARE)
        )

    def _search(
        self, whole: TrainingSet, splits: Sequence[Split]
    ) -> tuple[list[Choice], np.ndarray, float]:
        """The members to refit, the shifts that calibrate quantiles, and the rounds a second."""
        recipe, clock = self.recipe, self.clock
        trials, loss, base = self._start_trials(whole, splits)
        clock, start = clock.share(_SEARCH_SHARE), time.perf_counter()
        running = trials
        with progress_bar(self.is_shown, 0, recipe.max_search_rounds) as show:
            while running:
                n_before = max(trial.n_rounds for trial in trials)
                stop = min(running[0].next_stop, recipe.max_search_rounds)
                boosters = [booster for trial in running for booster in trial.boosters]
                advance(boosters, [stop] * len(boosters), self.team, clock)
                for trial in running:
                    trial.score()
                for _ in range(n_before, stop):
                    show(lambda: {"held-out loss": min(trial.best_loss for trial in trials)})
                if stop == recipe.max_search_rounds or clock.has_run_out():
                    break
                running = [trial for trial in running if not trial.has_stalled]
        n_rounds = sum(booster.n_rounds for trial in trials for booster in trial.boosters)
        rounds_per_second = n_rounds / max(time.perf_counter() - start, 1e-9)
        all_scores = [*(trial.best_scores for trial in trials), base]
        weights = choose_weights(all_scores, loss)
        choices = [
            Choice(
                member, weight, max(_TIME_FACTOR * trial.best_round * recipe.search_rate, _MIN_TIME)
            )
            for member, trial, weight in zip(
                recipe.members, trials, weights[:-1].tolist(), strict=True
            )
            if weight
        ]
        return choices, loss.shifts(weighted_sum(all_scores, weights)), rounds_per_second

    def _start_trials(
        self, whole: TrainingSet, splits: Sequence[Split]
    ) -> tuple[list[Trial], HeldOutLoss, np.ndarray]:
        """With the loss of the held-out rows, and their scores before any model."""
        rows, members, clock = self.rows, self.recipe.members, self.clock.share(_FOLDS_SHARE)
        sets: list[TrainingSet] = []
        while len(sets) < len(splits) and not (sets and clock.has_run_out()):
            sets.append(self._prepare(rows.take(np.flatnonzero(splits[len(sets)].training))))
        masks = [split.validation for split in splits[: len(sets)]]
        held = np.flatnonzero(np.any(masks, axis=0))
        loss = HeldOutLoss(whole.root, rows.take(held), self.task.quantiles)
        folds = [
            Fold(rows.take(np.flatnonzero(mask)), np.flatnonzero(mask[held])) for mask in masks
        ]
        base, linear = np.empty((2, len(whole.root.base_score), len(held)))
        for each, fold in zip(sets, folds, strict=True):
            base[:, fold.places] = fold.rows.initial_scores(each.root.base_score)
            linear[:, fold.places] = each.linear_scores(fold.rows)
        trials, n_boosters = [], len(members) * len(sets)
        for member in members:
            boosters = [
                self._start(each, member, self.recipe.search_rate, n_boosters) for each in sets
            ]
            trials.append(Trial(boosters, folds, base + member.ridge_share * linear, loss))
        return trials, loss, base

    def _refit(
        self, whole: TrainingSet, choices: Sequence[Choice], rounds_per_second: float
    ) -> list[Booster]:
        """A member's learning rate is lower the more it weighs, as far as the time allows."""
        least = self.recipe.rate_factor * learning_rate_for(len(whole.root.rows))
        wanted = [min(each.time * math.sqrt(each.weight) / least, MAX_ROUNDS) for each in choices]
        share = min(1.0, _REFIT_SHARE * rounds_per_second * self.clock.seconds_left() / sum(wanted))
        totals = [
            math.ceil(max(share * rounds, each.time / self.recipe.search_rate))
            for each, rounds in zip(choices, wanted, strict=True)
        ]
        boosters = [
            self._start(whole, each.member, each.time / total, len(choices))
            for each, total in zip(choices, totals, strict=True)
        ]
        with progress_bar(self.is_shown, 0, sum(totals)) as show:
            for turn in range(1, _N_TURNS + 1):
                n_before = sum(booster.n_rounds for booster in boosters)
                advance(
                    boosters,
                    [-(-total * turn // _N_TURNS) for total in totals],
                    self.team,
                    self.clock,
                )
                for _ in range(n_before, sum(booster.n_rounds for booster in boosters)):
                    show(dict)
        return boosters

    def _start(self, rows: TrainingSet, member: Member, rate: float, n_boosters: int) -> Booster:
        """One of `n_boosters`, each on a thread of its own where that is quicker."""
        # A user's function may not be safe to call from several threads.
        is_apart = rows.root.is_quicker_side_by_side(n_boosters) and not isinstance(
            rows.root.loss, CallableLoss
        )
        seed = (self.settings.seed + self.recipe.members.index(member)) % 2**32
        return rows.start(
            member, rate, seed, self.team.solo() if is_apart else self.team, n_boosters
        )
