"""Scores after each round, and the rule that ends a fit when they stall."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .rows import Rows

#: Gives a score of some rows at their current raw scores. Higher is better.
Scorer = Callable[[], float]
#: From rows and their raw scores, which change in place.
MakeScorer = Callable[[Rows, np.ndarray], Scorer]


class History:
    """Several series of scores, each with a value for every round from `first_round` on.

    `earlier` is the `table` of the fit that a warm start carries on. Its scores count only if they
    end in those of now, since scores of other rows or by another scorer do not compare.
    """

    def __init__(
        self, scorers: Sequence[Scorer], n_rounds: int, earlier: np.ndarray | None = None
    ) -> None:
        self._scorers, self._series = scorers, [[scorer()] for scorer in scorers]
        self.first_round = n_rounds
        if earlier is not None and earlier[:, n_rounds:][:, :1].tolist() == self._series:
            self.first_round = int(np.isnan(earlier[0]).sum())
            self._series = earlier[:, self.first_round : n_rounds + 1].tolist()

    @property
    def latest(self) -> float:
        return self._series[0][-1]

    def add_round(self) -> None:
        for scores, scorer in zip(self._series, self._scorers, strict=True):
            scores.append(scorer())

    def table(self) -> np.ndarray:
        """Series by rounds from 0, with NaN before the first round."""
        return np.pad(self._series, [(0, 0), (self.first_round, 0)], constant_values=np.nan)

    def has_stalled(self, patience: int, tolerance: float) -> bool:
        """Whether in every series, none of the last `patience` scores beats the earlier ones."""
        return all(
            len(scores) > patience
            and max(scores[-patience:]) <= max(scores[:-patience]) + tolerance
            for scores in self._series
        )

    def best_rounds(self) -> list[int]:
        """Of each series. Among equal scores the last one counts."""
        last_round = self.first_round + len(self._series[0]) - 1
        return [last_round - int(np.argmax(scores[::-1])) for scores in self._series]


@dataclass(frozen=True, kw_only=True)
class StoppingRule:
    patience: int
    tolerance: float = 0.0
    #: Whether the best round is the latest of all series' best rounds, or that of the first series.
    by_all_series: bool = True
    #: No fit is ended or cut before this round.
    min_rounds: int = 1

    def is_due(self, history: History, n_rounds: int) -> bool:
        return n_rounds >= self.min_rounds and history.has_stalled(self.patience, self.tolerance)

    def best_round(self, history: History, n_rounds: int) -> int:
        rounds = history.best_rounds()
        return min(max(*(rounds if self.by_all_series else rounds[:1]), self.min_rounds), n_rounds)
