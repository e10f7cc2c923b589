"""Fits one model from all ranks of an MPI job."""

import copy
from typing import Any, TypeVar

from ._cluster.digest import digest
from ._cluster.link import Link
from ._cluster.mpi_link import MpiLink
from ._cluster.worker import Parts, split_arguments, take_part
from ._estimators.arguments import Given, read_eval_sets
from ._estimators.base import BaseHistGB
from ._estimators.threads import allowed_cores, limit_threads, share_of_cores
from ._training.parallel_mode import ParallelMode

__all__ = ["fit"]

Estimator = TypeVar("Estimator", bound=BaseHistGB)


def fit(
    estimator: Estimator,
    X: Any,
    y: Any,
    *,
    comm: Any = None,
    tree_learner: str = "data",
    top_k: int = 20,
    **fit_params: Any,
) -> Estimator:
    """Fit the estimator on the rows of all ranks. Every rank calls this, with its own rows.

    Parameters
    ----------
    estimator : HistGBClassifier, HistGBRegressor or HistGBRanker
        With the same parameters on every rank. If `n_jobs` is None, the ranks of one machine
        share its cores, or their container's CPU quota.

    X, y : array-like, sparse matrix or data frame
        This rank's rows, as for `estimator.fit`. The training set is all ranks' rows in rank order.
        A rank without rows passes empty data or None.

    comm : mpi4py.MPI.Intracomm, default=None
        The ranks that take part. None is `COMM_WORLD`.

    tree_learner : {"data", "feature", "voting"}, default="data"
        How the ranks share the work. "data" leaves the rows where they are, and merges histograms.
        "voting" merges only those of the features with the most votes. "feature" divides the
        features, and copies all rows to every rank. In that mode, if every rank passes identical
        rows, they are taken as the whole training set.

    top_k : int, default=20
        For "voting", the number of features that each rank votes for at a leaf.

    **fit_params : dict
        The other arguments of `estimator.fit`, for this rank's rows.

    Returns
    -------
    estimator : object
        The estimator that was given, with the same model on every rank. If one rank fails, all
        raise.

    Examples
    --------
    Start the script with `mpiexec -n 4 python -m mpi4py train.py`.

    >>> from mpi4py import MPI
    >>> from gbdt_hist import HistGBClassifier, mpi
    >>> own = slice(MPI.COMM_WORLD.rank, None, MPI.COMM_WORLD.size)
    >>> X, y = [[0], [1]] * 30, [0, 1] * 30
    >>> mpi.fit(HistGBClassifier(max_iter=3), X[own], y[own]).predict([[0], [1]])
    array([0, 1])
    """
    with MpiLink(comm) as link:
        cores = share_of_cores(link.gather_neighbours(allowed_cores()))
        if not isinstance(estimator, BaseHistGB):
            raise TypeError(
                "estimator must be a HistGBClassifier, HistGBRegressor or HistGBRanker. "
                f"Got {estimator!r:.200}."
            )
        given = split_arguments(estimator, {"X": X, "y": y, **fit_params})
        own = copy.copy(estimator)
        if own.n_jobs is None:
            own.n_jobs = limit_threads(None, cores)
        # Every rank joins in, even one whose own tree_learner is wrong.
        is_by_feature = link.min(tree_learner == "feature")
        training, validation = (_parts(each, link, is_by_feature) for each in given)
        # A rank without rows cannot tell from its own arguments whether the fit has an offset.
        has = link.max([each is not None for each in given[0]])
        eval_sets = read_eval_sets(
            fit_params.get("eval_sets"), Given(*(each or None for each in has))
        )
        if any(names != list(eval_sets) for names in link.gather(list(eval_sets))):
            raise ValueError("Every rank must give eval_sets the same names, in the same order.")
        watched = {name: _parts(each, link, is_by_feature) for name, each in eval_sets.items()}
        take_part(own, ParallelMode(link, tree_learner, top_k), training, validation, watched)
    estimator.__dict__.update(vars(own), n_jobs=estimator.n_jobs)
    return estimator


def _parts(given: Given, link: Link, may_repeat: bool) -> Parts:
    if may_repeat and len(set(link.gather(digest(given)))) == 1:
        return {0: given} if link.rank == 0 else {}
    return {link.rank: given}
