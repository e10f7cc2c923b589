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
from collections.abc import Sequence
from typing import Any

from .._estimators.progress import progress_bar
from .._model.forest import Forest
from .._training.auto_rounds import MAX_ROUNDS, learning_rate_for
from .._training.boosting import Booster
from .._training.rows import Rows
from .._training.validation_split import Split
from .forests import interleave, scaled
from .members import Trainer, TrainingSet
from .search import Choice, Plan, search

# The boosting time (rounds times learning rate) if the search is skipped: for lack of rows, and for
# lack of time.
_FEW_ROWS_TIME, _HURRIED_TIME = 5.0, 10.0
# The search is skipped unless the time left is this many times what preparing all rows took.
# Otherwise it would leave too little for the final fit.
_PREPARATIONS_PER_SEARCH = 3.5
# The fraction of the remaining time that the final fit is planned for. It is below 1 because the
# final rounds have more rows than those of the search.
_REFIT_SHARE = 0.7
# The members advance together in this many stages, so that a time budget shortens all alike.
_N_STAGES = 16


def fit_blend(
    trainer: Trainer, rows: Rows, splits: Sequence[Split]
) -> tuple[Forest, list[dict[str, Any]]]:
    """The blend, and a description of each member in it."""
    members, seconds = trainer.recipe.members, trainer.clock.seconds_left()
    whole, seconds_left = trainer.prepare(rows), trainer.clock.seconds_left()
    if trainer.clock.is_set and seconds_left < _PREPARATIONS_PER_SEARCH * (seconds - seconds_left):
        plan = Plan([Choice(members[0], 1.0, _HURRIED_TIME)], rounds_per_second=0.0)
    elif splits:
        plan = search(trainer, whole, splits)
    else:
        plan = Plan([Choice(member, 1 / len(members), _FEW_ROWS_TIME) for member in members])
    boosters = _refit(trainer, whole, plan)
    described = [
        {
            "name": choice.member.name,
            "weight": choice.weight,
            "learning_rate": booster.learning_rate,
            "n_iter": booster.n_rounds,
        }
        for choice, booster in zip(plan.choices, boosters, strict=True)
    ]
    return _assemble(whole, plan, boosters), described


def _refit(trainer: Trainer, whole: TrainingSet, plan: Plan) -> list[Booster]:
    totals = _count_rounds(trainer, len(whole.root.rows), plan)
    boosters = [
        trainer.start(whole, each.member, each.time / total, len(totals))
        for each, total in zip(plan.choices, totals, strict=True)
    ]
    with progress_bar(trainer.shows_progress, 0, sum(totals)) as show:
        for stage in range(1, _N_STAGES + 1):
            n_before = sum(booster.n_rounds for booster in boosters)
            stops = [math.ceil(total * stage / _N_STAGES) for total in totals]
            trainer.advance(boosters, stops, trainer.clock)
            for _ in range(n_before, sum(booster.n_rounds for booster in boosters)):
                show(dict)
    return boosters


def _count_rounds(trainer: Trainer, n_rows: int, plan: Plan) -> list[int]:
    """A member's number of rounds. More weight earns a lower learning rate, if time allows."""
    recipe, choices = trainer.recipe, plan.choices
    least_rate = recipe.rate_factor * learning_rate_for(n_rows)
    wanted = [min(each.time * math.sqrt(each.weight) / least_rate, MAX_ROUNDS) for each in choices]
    affordable = _REFIT_SHARE * plan.rounds_per_second * trainer.clock.seconds_left()
    share = min(1.0, affordable / sum(wanted))
    return [
        math.ceil(max(share * rounds, each.time / recipe.search_rate))
        for each, rounds in zip(choices, wanted, strict=True)
    ]


def _assemble(whole: TrainingSet, plan: Plan, boosters: Sequence[Booster]) -> Forest:
    base_score, first, forests = whole.root.base_score + plan.shifts, [], []
    if whole.linear:
        share = math.fsum(each.weight * each.member.ridge_share for each in plan.choices)
        base_score += share * whole.linear.base_score
        first = [scaled(whole.linear, share, share)]
    for choice, booster in zip(plan.choices, boosters, strict=True):
        # A tree that is shrunk by the learning rate realises this share of its gain.
        realised = booster.learning_rate * (2 - booster.learning_rate)
        forests.append(scaled(booster.forest(), choice.weight, choice.weight * realised))
    return interleave(base_score, first, forests)
