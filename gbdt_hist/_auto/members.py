"""Members that are being boosted, and the rows that they share."""

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._core.common.threads import Team
from .._training.boosting import Booster, Settings
from .._training.losses import Loss
from .._training.rows import Rows
from .clock import Clock
from .linear import fit_linear
from .recipes import Member

# The pilot has few rounds, so it needs a high learning rate to get past the strongest features.
_PILOT_RATE = 0.3


class TrainingSet:
    """Rows with their bins and their ridge regression, which all members share."""

    def __init__(
        self, rows: Rows, loss: Loss, settings: Settings, team: Team, clock: Clock
    ) -> None:
        self._settings = settings = replace(settings, learning_rate=_PILOT_RATE)
        #: A booster that has the bins, the base score and the adapted loss.
        self.root = Booster(rows.with_normalized_weights(), copy.copy(loss), settings, team)
        pilot = self.root.restarted(settings, team)
        self.linear = fit_linear(pilot, settings.tree, clock)
        self._linear_scores = self.linear_scores(rows)

    def linear_scores(self, rows: Rows) -> np.ndarray:
        """What the ridge regression adds to the base score, as outputs by rows."""
        if self.linear is None:
            return np.zeros((len(self.root.base_score), len(rows)))
        return self.linear.raw_scores(rows.table, self.root.team).T

    def start(self, member: Member, rate: float, seed: int, team: Team, n_sharers: int) -> Booster:
        """A new booster, which has the memory for histograms in common with `n_sharers`."""
        settings = member.settings(self._settings, len(self.root.rows))
        tree = replace(settings.tree, histogram_bytes=settings.tree.histogram_bytes // n_sharers)
        booster = self.root.restarted(
            replace(settings, learning_rate=rate, seed=seed, tree=tree), team
        )
        booster.scores += member.ridge_share * self._linear_scores
        return booster


def advance(boosters: Sequence[Booster], stops: Sequence[int], team: Team, clock: Clock) -> None:
    """Bring each booster to its number of rounds, or to at least one if time runs out."""

    def run(pair: tuple[Booster, int]) -> None:
        booster, stop = pair
        while booster.n_rounds < stop and not (booster.n_rounds and clock.has_run_out()):
            booster.add_round()

    pairs = zip(boosters, stops, strict=True)
    if boosters[0].team is team:
        list(map(run, pairs))
    else:
        team.map(run, pairs)
