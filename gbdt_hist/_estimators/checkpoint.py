"""What a fit leaves behind for a warm start."""

import zlib
from dataclasses import fields
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._training.boosting import Booster

# A warm start may change these, and still be the same fit.
_FREE_PARAMETERS = ("max_iter", "warm_start", "n_jobs", "verbose", "random_state", "time_budget")


class Checkpoint(NamedTuple):
    """What a warm start needs, besides the model, to give the result of one longer fit."""

    #: The table of the history that decided when to stop.
    scores: np.ndarray | None = None
    #: Set if the fit held rows out and then learnt them. The same fit resumes at
    #: `n_held_rounds`, since the later rounds have seen those rows. Any other fit keeps all rounds.
    fingerprint: str = ""
    n_held_rounds: int = 0
    #: The base score before quantiles were calibrated.
    base_score: np.ndarray | None = None
    #: The calibration of the earlier fits that this one added to.
    min_shifts: np.ndarray | None = None


def fingerprint(estimator: Any, booster: Booster) -> str:
    """A checksum that is equal only if a warm start has the same model, rows and parameters."""
    values = {each.name: getattr(estimator, each.name) for each in fields(estimator)}
    parameters = [
        f"{name}={value}"
        for name, value in sorted(values.items())
        if isinstance(value, str | Real) and name not in _FREE_PARAMETERS
    ]
    totals = [_checksum(scores, booster) for scores in booster.scores]
    return f"{zlib.crc32(repr((parameters, totals)).encode()):08x}"


def _checksum(scores: np.ndarray, booster: Booster) -> float:
    y, terms = booster.rows.y[0], np.empty(len(scores))
    booster.team.map_rows(
        lambda rows: np.multiply(scores[rows], scores[rows] - y[rows], terms[rows]), len(terms)
    )
    return booster.rows.total(terms)
