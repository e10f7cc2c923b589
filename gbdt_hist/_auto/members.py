"""Starts and advances the members of a blend, which share their rows, bins and threads."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._core.common.threads import Team
from .._estimators.task import Task
from .._model.forest import Forest
from .._training.boosting import Booster, Settings
from .._training.callable_loss import CallableLoss
from .._training.rows import Rows
from .clock import Clock
from .linear import fit_linear
from .recipes import Member, Recipe

# The pilot has few rounds, so it needs a high learning rate to get past the strongest features.
_PILOT_RATE = 0.3
# The share of the time left that one ridge regression may take.
_RIDGE_SHARE = 0.25


class TrainingSet:
    """Rows with their bins and their ridge regression."""

    def __init__(self, root: Booster, linear: Forest | None) -> None:
        #: A booster without rounds. It has the bins, the base score and the adapted loss.
        self.root, self.linear = root, linear
        self.own_linear_scores = self.linear_scores(root.rows)

    def linear_scores(self, rows: Rows) -> np.ndarray:
        """What the ridge regression adds to the base score, as outputs by rows."""
        if self.linear is None:
            return np.zeros((len(self.root.base_score), len(rows)))
        return self.linear.raw_scores(rows.table, self.root.team).T


@dataclass(frozen=True, kw_only=True)
class Trainer:
    task: Task
    settings: Settings
    recipe: Recipe
    team: Team
    clock: Clock
    shows_progress: bool

    def prepare(self, rows: Rows) -> TrainingSet:
        clock, settings = (
            self.clock.share(_RIDGE_SHARE),
            replace(self.settings, learning_rate=_PILOT_RATE),
        )
        root = Booster(
            rows.with_normalized_weights(), copy.copy(self.task.loss), settings, self.team
        )
        return TrainingSet(
            root, fit_linear(root.restarted(settings, self.team), settings.tree, clock)
        )

    def start(self, rows: TrainingSet, member: Member, rate: float, n_boosters: int) -> Booster:
        """Start one of `n_boosters` boosters. Each gets its own thread where that is faster."""
        root, settings = rows.root, member.settings(self.settings, len(rows.root.rows))
        settings = replace(
            settings,
            learning_rate=rate,
            seed=(settings.seed + self.recipe.members.index(member)) % 2**32,
            tree=replace(
                settings.tree, histogram_bytes=settings.tree.histogram_bytes // n_boosters
            ),
        )
        # A user's function may not be safe to call from several threads.
        may_be_apart = not isinstance(root.loss, CallableLoss)
        is_apart = may_be_apart and root.is_quicker_side_by_side(n_boosters)
        booster = root.restarted(settings, self.team.solo() if is_apart else self.team)
        booster.scores += member.ridge_share * rows.own_linear_scores
        return booster

    def advance(self, boosters: Sequence[Booster], stops: Sequence[int], clock: Clock) -> None:
        """Bring each booster to its number of rounds, or to at least one if time runs out."""

        def run(pair: tuple[Booster, int]) -> None:
            booster, stop = pair
            while booster.n_rounds < stop and not (booster.n_rounds and clock.has_run_out()):
                booster.add_round()

        pairs = list(zip(boosters, stops, strict=True))
        self.team.map(run, [pair for pair in pairs if pair[0].team is not self.team])
        for pair in pairs:
            if pair[0].team is self.team:
                run(pair)
