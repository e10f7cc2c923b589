"""Reads what `save` wrote."""

import os

from .._model.archive import read_archive
from .._model.checks import require
from .classifier import HistGBClassifier
from .parameters import check_parameters
from .ranker import HistGBRanker
from .regressor import HistGBRegressor
from .saving import read_header, restore

Estimator = HistGBClassifier | HistGBRegressor | HistGBRanker

_KINDS: dict[str, type[Estimator]] = {
    kind.__name__: kind for kind in (HistGBClassifier, HistGBRegressor, HistGBRanker)
}


def load(path: str | os.PathLike[str]) -> Estimator:
    """The fitted estimator that `save` wrote to `path`. No code from the file is run.

    Raises
    ------
    ValueError
        If the file is damaged, contradicts itself, or is of a newer format.
    """
    try:
        state = read_archive(path)
        header = read_header(state)
        require(header["estimator"] in _KINDS and header["fitted"], "it is no fitted estimator")
        estimator = object.__new__(_KINDS[header["estimator"]])
        restore(estimator, header, state)
        check_parameters(estimator)
    except ValueError as error:
        raise ValueError(f"Cannot load {os.fspath(path)!r}. {error}") from error
    return estimator
