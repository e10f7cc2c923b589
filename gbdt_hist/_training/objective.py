"""A loss bound to the training rows and their current scores."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._core.common.threads import Team
from .._core.objective.gradients import Gradients
from .._core.objective.losses import Derivatives
from .losses import Loss
from .penalties import InitialState, measure_initial_state
from .rows import Rows


@dataclass(frozen=True)
class Objective:
    rows: Rows
    loss: Loss
    derivatives: Derivatives
    #: The raw scores, as outputs by rows. Boosting changes them in place.
    scores: np.ndarray

    def gradients(self, team: Team, sampled: bool = False) -> Gradients:
        rows, unit_hessian = self.rows, self.loss.has_unit_hessian(self.rows)
        return Gradients(
            self.derivatives,
            len(rows),
            rows.weights,
            unit_hessian,
            team,
            sampled,
            rows.shard.numbers,
        )

    def gradients_by_output(self, team: Team) -> Iterator[Gradients]:
        """The gradients of each output in turn, at the current scores."""
        gradients = self.gradients(team)
        self.derivatives.start_round(team)
        for output in range(len(self.scores)):
            gradients.compute(output)
            yield gradients

    def initial_states(self, team: Team) -> list[InitialState]:
        """For each output, what the decaying penalties start from."""
        rows, loss = self.rows, self.loss
        has_no_outliers = loss.clip_outliers(rows) is rows
        weights = np.broadcast_to(rows.target_weights(), len(self.scores))
        return [
            measure_initial_state(loss, rows, weight, has_no_outliers, gradients, team)
            for gradients, weight in zip(self.gradients_by_output(team), weights, strict=True)
        ]
