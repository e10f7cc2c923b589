"""Boosting with dropout: DART (Rashmi and Gilad-Bachrach, 2015), with LightGBM's scaling.

for each round:
    dropped = k of the earlier rounds, at random
    scores -= dropped(rows)
    add a round at learning_rate / (k + 1)
    dropped *= k / (k + 1)
    scores += dropped(rows)
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Self

import numpy as np

from .._core.common.threads import Team
from .._model.dropout import Drops, dropout_to_state, of_rounds, scaled, share_kept
from .._model.forest import Forest
from .boosting import Booster, Settings
from .losses import Loss
from .rows import Rows

# LightGBM's skip_drop and max_drop: the share of rounds that drop nothing, and the most that one
# round drops. The limit also keeps the time of a round from growing with the model.
_SKIPPED_SHARE, _MAX_DROPPED = 0.5, 50


class DartBooster(Booster):
    """Its trees, and those of `start`, are as they were grown. `drops` are those of `start`."""

    # Dropped trees predict the rows once more.
    rewind_cost = 0.8

    def __init__(self, rate: float, drops: Drops, *arguments: Any) -> None:
        self._rate, self.drops = rate, drops
        super().__init__(*arguments)

    def add_round(self) -> None:
        dropped, rate = self._draw(), self.learning_rate
        self.learning_rate /= len(dropped) + 1
        self._while_dropped(dropped, self.n_rounds, super().add_round)
        self.learning_rate = rate
        self.drops.by_round.append(dropped)

    def rewind(self, n_rounds: int) -> None:
        """Repeat each round's changes to the scores, since their order decides the last bits."""
        del self._trees[n_rounds * self._trees_per_round :]
        self.drops = Drops(self.drops.by_round[:n_rounds])
        self.scores[:] = self.rows.initial_scores(self.base_score)
        n_added = 0
        for index, dropped in enumerate(self.drops.by_round):
            if len(dropped):
                self._add_scores(range(n_added, index))
                self._while_dropped(dropped, index, partial(self._add_scores, [index]))
                n_added = index + 1
        self._add_scores(range(n_added, n_rounds))

    def forest(self, first_round: int = 0, stop: int | None = None) -> Forest:
        """What a range of rounds adds to the scores, with their changes to earlier rounds."""
        if first_round == 0:
            return self.drops.apply(self.grown(stop))
        rounds, changes = self.drops.changes(first_round, self.n_rounds if stop is None else stop)
        return self._encoded.for_model(scaled(self._of_rounds(rounds), changes))

    def sibling(self, rows: Rows, loss: Loss, held: np.ndarray | None) -> Booster:
        start, drops = self.grown() if self.n_rounds else None, Drops(self.drops.by_round)
        return DartBooster(self._rate, drops, rows, loss, self._settings, self.team, start, held)

    def restarted(self, settings: Settings, team: Team) -> Self:
        other = super().restarted(settings, team)
        other.drops = Drops([])
        return other

    def snapshot(self) -> Self:
        snapshot = super().snapshot()
        snapshot.drops = Drops(self.drops.by_round)
        return snapshot

    def grown(self, stop: int | None = None) -> Forest:
        return super().forest(0, stop)

    def dropout_state(self, n_rounds: int) -> dict[str, np.ndarray]:
        return dropout_to_state(self.grown(n_rounds), self.drops)

    def _draw(self) -> np.ndarray:
        """A round's chance to be dropped is in proportion to the factor on its trees."""
        n_rounds = self.n_rounds
        generator = np.random.default_rng([self._settings.seed, n_rounds])
        if n_rounds == 0 or generator.random() < _SKIPPED_SHARE:
            return np.zeros(0, int)
        n_dropped = np.fromiter(map(len, self.drops.by_round), int, n_rounds)
        weights = self.drops.scales(n_rounds) / (n_dropped + 1)
        n_expected = min(self._rate * n_rounds, _MAX_DROPPED)
        chances = weights * (n_expected / math.fsum(weights.tolist()))
        return np.flatnonzero(generator.random(n_rounds) < chances)

    def _while_dropped(
        self, dropped: np.ndarray, index: int, add_round: Callable[[], None]
    ) -> None:
        if len(dropped) == 0:
            add_round()
            return
        forest = scaled(self._of_rounds(dropped), self.drops.scales(index)[dropped])
        values = np.zeros_like(self.scores)
        self._predicted.add_scores(forest, values.T, self.team)
        self.scores -= values
        add_round()
        values *= share_kept(dropped)
        self.scores += values

    def _add_scores(self, rounds: Iterable[int]) -> None:
        if (forest := self._of_rounds(rounds)).n_trees:
            self._predicted.add_scores(forest, self.scores.T, self.team)

    def _of_rounds(self, rounds: Iterable[int]) -> Forest:
        trees = of_rounds(self._trees, self._trees_per_round, rounds)
        return Forest.from_trees(self.base_score, trees, self._encoded.ranks)
