"""Reads what `save` wrote."""

import os
from typing import get_args

from ._auto.estimators import AutoHistGBClassifier, AutoHistGBRegressor
from ._estimators.classifier import HistGBClassifier
from ._estimators.parameters import check_parameters
from ._estimators.ranker import HistGBRanker
from ._estimators.regressor import HistGBRegressor
from ._estimators.saving import read_header, restore
from ._model.archive import read_archive
from ._model.checks import require
from ._model.files import File

Estimator = (
    HistGBClassifier | HistGBRegressor | HistGBRanker | AutoHistGBClassifier | AutoHistGBRegressor
)

_KINDS: dict[str, type[Estimator]] = {kind.__name__: kind for kind in get_args(Estimator)}


def load(file: File) -> Estimator:
    """Load a fitted estimator that `save` wrote. No code from the file is run.

    Parameters
    ----------
    file : str, path-like or binary file object
        A file object is read from its position to the end of the model, and stays open. It need
        not be able to seek.

    Returns
    -------
    estimator : object
        The fitted estimator, of the class that was saved.

    Raises
    ------
    ValueError
        If the file is damaged or inconsistent, or has a newer format than this version reads.

    Examples
    --------
    >>> import io
    >>> from gbdt_hist import HistGBRegressor, load
    >>> buffer = io.BytesIO()
    >>> HistGBRegressor(max_iter=3).fit([[0], [1]] * 30, [0, 1] * 30).save(buffer)
    >>> load(io.BytesIO(buffer.getvalue())).n_iter_
    3
    """
    try:
        state = read_archive(file)
        header = read_header(state)
        require(header["estimator"] in _KINDS and header["fitted"], "it is no fitted estimator")
        estimator = object.__new__(_KINDS[header["estimator"]])
        restore(estimator, header, state)
        check_parameters(estimator)
    except ValueError as error:
        name = os.fspath(file) if isinstance(file, os.PathLike) else file
        raise ValueError(f"Cannot load {name!r:.300}. {error}") from error
    return estimator
