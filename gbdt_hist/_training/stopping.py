"""Scores after each round, and the rule that ends a fit when they stall."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

import numpy as np

from .rows import Rows

#: The names of a fit's own sets of rows.
TRAIN, VALIDATION = "train", "validation"

# A fit whose training score has stalled too waits this many times its patience. With dropout, that
# much patience reached the best score of 400 rounds in trials.
_MAX_PATIENCE_FACTOR = 10

#: Gives a score of some rows at their current raw scores. Higher is better.
Scorer = Callable[[], float]


class EvalSet:
    """Rows that are scored during a fit, and their raw scores as outputs by rows."""

    def __init__(self, rows: Rows, scores: np.ndarray) -> None:
        self.rows, self.scores = rows, scores

    def update(self) -> None:
        """Called after each round. Here the scores are the booster's own, so already current."""


class History:
    """Several series of scores, each with a value for every round from `first_round` on.

    The `named` ones are recorded. The first of them and the `guards` decide when to stop.
    With dropout all scores fall for stretches of rounds. `progress` is then the training score, and
    only rounds that bring it to a new best count towards the patience.

    `earlier` is the `table` of the fit that a warm start resumes. It is used only if it has the
    current scores for this round, since scores of other rows or by another scorer do not compare.
    """

    def __init__(
        self,
        eval_set: EvalSet,
        named: Mapping[str, Scorer],
        n_rounds: int,
        guards: Sequence[Scorer] = (),
        earlier: np.ndarray | None = None,
        progress: Scorer | None = None,
    ) -> None:
        self._eval_set, self._n_rounds, self.first_round = eval_set, n_rounds, n_rounds
        deciding = [next(iter(named.values())), *guards]
        self._n_deciding = len(deciding)
        deciding += [progress] if progress else []
        self._by_scorer = {each: [each()] for each in dict.fromkeys([*deciding, *named.values()])}
        self._named = {name: self._by_scorer[scorer] for name, scorer in named.items()}
        self._series = [self._by_scorer[scorer] for scorer in deciding]
        if earlier is not None and earlier[:, n_rounds:][:, :1].tolist() == self._series:
            self.first_round = int(np.isnan(earlier[0, :n_rounds]).sum())
            for scores, kept in zip(self._series, earlier.tolist(), strict=True):
                scores[:] = kept[self.first_round : n_rounds + 1]
        #: For each series that decides, the best score up to each round.
        self._peaks = [list(accumulate(scores, max)) for scores in self._series]

    def latest(self) -> dict[str, float]:
        return {name: scores[-1] for name, scores in self._named.items()}

    def add_round(self) -> None:
        self._eval_set.update()
        self._n_rounds += 1
        for scorer, scores in self._by_scorer.items():
            scores.append(scorer())
        for scores, peaks in zip(self._series, self._peaks, strict=True):
            peaks.append(max(peaks[-1], scores[-1]))

    def recorded(self, earlier: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Each named series from round 0. Rounds before its own are `earlier`'s, or else NaN."""
        recorded = {}
        for name, scores in self._named.items():
            recorded[name] = values = np.full(self._n_rounds + 1, np.nan)
            kept = earlier.get(name, values)[: len(values)]
            values[: len(kept)], values[-len(scores) :] = kept, scores
        return recorded

    def table(self) -> np.ndarray:
        """The series that decide, by rounds from 0, with NaN before the first round."""
        return np.pad(self._series, [(0, 0), (self.first_round, 0)], constant_values=np.nan)

    def has_stalled(self, patience: int, tolerance: float) -> bool:
        """Whether in every series, none of the last `patience` scores beats the earlier ones."""
        for peaks in self._peaks[self._n_deciding :]:
            recent = peaks[-1 - _MAX_PATIENCE_FACTOR * patience :][::-1]
            ages = [age for age, (new, old) in enumerate(pairwise(recent), 1) if new > old]
            patience = (
                ages[patience - 1] if len(ages) >= patience else _MAX_PATIENCE_FACTOR * patience
            )
        return all(
            len(peaks) > patience and peaks[-1] <= peaks[-1 - patience] + tolerance
            for peaks in self._peaks[: self._n_deciding]
        )

    def best_rounds(self) -> list[int]:
        """The best round of each series. Among equal scores the last one counts."""
        last_round = self.first_round + len(self._series[0]) - 1
        return [
            last_round - scores[::-1].index(peaks[-1])
            for scores, peaks in zip(self._series, self._peaks, strict=True)
        ][: self._n_deciding]


@dataclass(frozen=True)
class StoppingRule:
    patience: int
    tolerance: float
    #: Whether the best round is the latest of all series' best rounds, or that of the first series.
    by_all_series: bool = True
    #: No fit is ended or cut before this round.
    min_rounds: int = 1
    #: Maps the best round to the number of rounds that the model keeps, if as many were run.
    rounds_to_keep: Callable[[int], int] = int


@dataclass(frozen=True)
class Monitor:
    """The histories of a fit, if any. Without a rule they are only recorded."""

    #: By the name of their rows.
    histories: dict[str, History] = field(default_factory=dict)
    rule: StoppingRule | None = None

    @property
    def deciding(self) -> History | None:
        """The history that the rule is applied to."""
        return self.histories.get(VALIDATION) or self.histories.get(TRAIN)

    def add_round(self) -> None:
        for history in self.histories.values():
            history.add_round()

    def latest(self) -> dict[str, float]:
        """Each score of each set. The training scores come last, as they matter least."""
        latest = {}
        for rows in sorted(self.histories, key=TRAIN.__eq__):
            scores = self.histories[rows].latest()
            for name, score in scores.items():
                latest[f"{rows} {name if len(scores) > 1 else 'score'}"] = score
        return latest

    def should_stop(self, n_rounds: int) -> bool:
        rule, history = self.rule, self.deciding
        if rule is None or history is None or n_rounds < rule.min_rounds:
            return False
        return history.has_stalled(rule.patience, rule.tolerance)

    def best_round(self, n_rounds: int) -> int:
        rule, history = self.rule, self.deciding
        if rule is None or history is None:
            return n_rounds
        rounds = history.best_rounds()
        best = max(rounds) if rule.by_all_series else rounds[0]
        return min(max(rule.rounds_to_keep(best), rule.min_rounds), n_rounds)
