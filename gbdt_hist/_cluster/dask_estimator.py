"""What the Dask estimators do differently from the plain ones."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import partial
from typing import Any, NoReturn, Self, cast

import dask
import dask.array
import distributed
import numpy as np

from .._estimators.arguments import Given, check_pairs
from .._estimators.base import BaseHistGB
from .._estimators.batching import Finish
from .._estimators.parameters import NONE, check_parameters, estimator, instances, parameter
from .._input.frames import index_of
from .._input.reading import check_features
from .._input.stored_index import without_index
from .._model.files import File
from .containers import concatenate, length
from .dask_job import fit_on_workers
from .dask_rows import blocks_in_step, check_order
from .worker import TOP_K, TREE_LEARNER


@estimator
class OnDask(BaseHistGB):
    client: Any = parameter(
        None,
        instances("a distributed.Client", distributed.Client),
        NONE,
        doc="The cluster to fit on. None is the current client. It is left out of pickles.",
    )
    tree_learner: str = parameter(
        "data",
        TREE_LEARNER,
        doc="How the workers share the work. 'data' leaves the rows where they are, and merges "
        "histograms. 'feature' copies all rows to every worker, and divides the features. 'voting' "
        "merges only the histograms of the features that the workers elect.",
    )
    top_k: int = parameter(
        20, TOP_K, doc="For 'voting', the number of features that each worker votes for at a leaf."
    )

    def to_local(self) -> Any:
        """Make the plain estimator, which needs no Dask.

        Returns
        -------
        estimator : HistGBClassifier, HistGBRegressor or HistGBRanker
            With these parameters, and this model if there is one.

        Examples
        --------
        >>> from gbdt_hist.dask import DaskHistGBRegressor
        >>> DaskHistGBRegressor(max_iter=5, tree_learner="voting").to_local()
        HistGBRegressor(max_iter=5)
        """
        kind: Any = next(cls for cls in type(self).__mro__ if not issubclass(cls, OnDask))
        local = object.__new__(kind)
        own = {each.name for each in fields(self)} - {each.name for each in fields(kind)}
        vars(local).update({name: value for name, value in vars(self).items() if name not in own})
        return local

    def save(self, file: File) -> None:
        """Write `to_local()` to one file, which `gbdt_hist.load` reads.

        Parameters
        ----------
        file : str, path-like or binary file object
            Where to write, on the client's machine.

        Examples
        --------
        >>> import dask.array as da
        >>> from distributed import Client
        >>> from gbdt_hist.dask import DaskHistGBClassifier
        >>> X = da.arange(60, chunks=30)[:, None]
        >>> y = X[:, 0] >= 30
        >>> with Client(scheduler_address):
        ...     model = DaskHistGBClassifier(max_iter=5).fit(X, y)
        >>> model.save("model.gbdt")
        """
        self.to_local().save(file)

    def score(self, X: Any, y: Any, sample_weight: Any = None, **arguments: Any) -> float:
        """Compute the plain estimator's score.

        The predictions and targets come to the client, but X does not.

        Parameters
        ----------
        X : Dask array or frame of shape (n_samples, n_features)
            Rows with the columns of `fit`. They may also be in memory.

        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The true targets, lazy or in memory.

        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight in the score.

        **arguments : dict
            The `offset` of a classifier or regressor, or the `qid` of a ranker.

        Returns
        -------
        score : float
            A classifier's accuracy, a regressor's R² or a ranker's NDCG.

        Examples
        --------
        >>> import dask.array as da
        >>> from distributed import Client
        >>> from gbdt_hist.dask import DaskHistGBClassifier
        >>> X = da.arange(60, chunks=30)[:, None]
        >>> y = X[:, 0] >= 30
        >>> with Client(scheduler_address):
        ...     model = DaskHistGBClassifier(max_iter=5).fit(X, y)
        ...     print(model.score(X, y))
        1.0
        """
        offset = {"offset": arguments.pop("offset")} if "offset" in arguments else {}
        given = {"y": y, "sample_weight": sample_weight, **arguments}
        lazy = blocks_in_step({"X": X, **given})
        indices = [dask.delayed(index_of)(block) for block in lazy.pop("X", [])]
        # One unoptimized graph, so that all arguments come from a single pass over their frame.
        predictions, indices, computed = dask.compute(
            cast(Any, self).predict(X, **offset),
            indices,
            lazy,
            scheduler=self.client,
            optimize_graph=False,
        )
        for name, parts in computed.items():
            for index, part in zip(indices, parts, strict=False):
                check_order(index, part, name)
            given[name] = concatenate(parts)
        local = self.to_local()
        local.predict = lambda *_, **__: predictions
        return local.score(X, **given, **offset)

    def apply(self, X: Any) -> Any:
        """Find the leaf that each row reaches in each tree.

        Parameters
        ----------
        X : Dask array or frame of shape (n_samples, n_features)
            Rows with the columns of `fit`. They may also be in memory.

        Returns
        -------
        leaves : int32 array of shape (n_samples, n_trees)
            As the plain estimator's, and lazy if X is.

        Examples
        --------
        >>> import dask.array as da
        >>> from distributed import Client
        >>> from gbdt_hist.dask import DaskHistGBClassifier
        >>> X = da.arange(60, chunks=30)[:, None]
        >>> y = X[:, 0] >= 30
        >>> with Client(scheduler_address):
        ...     model = DaskHistGBClassifier(max_iter=5).fit(X, y)
        ...     print(model.apply(X).compute().shape)
        (60, 5)
        """
        if not dask.is_dask_collection(X):
            return super().apply(X)
        self._check_columns(X)
        blank = np.empty((0, self._fitted_model().forest.n_trees), np.int32)
        local = self.to_local()
        return _by_blocks(lambda block, _: local.apply(block), blank, X, None)

    def set_callbacks(self, *callbacks: Any) -> NoReturn:
        """Refuse callbacks, which cannot follow rounds that run on the workers.

        Parameters
        ----------
        *callbacks : tuple
            The callbacks that a plain estimator would take.

        Raises
        ------
        ValueError
            Always.

        Examples
        --------
        >>> from gbdt_hist.dask import DaskHistGBRegressor
        >>> DaskHistGBRegressor().set_callbacks()
        Traceback (most recent call last):
        ValueError: Callbacks cannot follow a fit on Dask. Read history_ after the fit.
        """
        raise ValueError("Callbacks cannot follow a fit on Dask. Read history_ after the fit.")

    def __getstate__(self) -> dict[str, Any]:
        return BaseHistGB.__getstate__(self._without_client())

    def __sklearn_clone__(self) -> Self:
        return BaseHistGB.__sklearn_clone__(self._without_client()).set_params(client=self.client)

    def _without_client(self) -> Self:
        return copy.copy(self).set_params(client=None)

    def _fit(
        self,
        given: Given,
        validation: Given,
        placement: Any = None,
        watched: Mapping[str, Given] | None = None,
    ) -> Self:
        check_parameters(self)
        check_pairs(given, validation)
        try:
            client = self.client or distributed.get_client()
        except ValueError as error:
            raise ValueError(
                "fit needs a Dask client. Create a distributed.Client first, or set client."
            ) from error
        if client.asynchronous:
            raise ValueError(
                "fit waits for the cluster, so its client cannot be asynchronous. "
                "Pass a Client with asynchronous=False."
            )
        data = given, validation, watched or {}
        fitted = fit_on_workers(client, self.to_local(), self.tree_learner, self.top_k, *data)
        parameters = self.get_params()
        self.__dict__.update(vars(fitted), **parameters)
        return self

    def _predict(self, X: Any, offset: Any, finish: Finish) -> Any:
        if not dask.is_dask_collection(X):
            return super()._predict(X, offset, finish)
        self._check_columns(X)
        blank = finish(np.zeros((1, self._fitted_model().forest.n_outputs)))[:0]
        return _by_blocks(partial(self.to_local()._predict, finish=finish), blank, X, offset)

    def _check_columns(self, X: Any) -> None:
        """What is known before anything is computed."""
        schema = self._fitted_model().schema
        if X.ndim != 2:
            raise ValueError(
                f"Expected 2D array for X, got {X.ndim}D array instead. "
                "Reshape it to (rows, columns)."
            )
        is_array = isinstance(X, dask.array.Array)
        labels = None if is_array else without_index(X._meta, schema.name_set).columns.tolist()
        width = X.shape[1] if labels is None else len(labels)
        if not np.isnan(width):
            check_features(schema, labels, width, type(self).__name__)


def _by_blocks(method: Callable, blank: np.ndarray, X: Any, offset: Any) -> Any:
    """A Dask array of `method(X, offset)` for each block of X. `blank` is that for no rows."""
    are_arrays = isinstance(X, dask.array.Array) and isinstance(offset, dask.array.Array)
    if are_arrays and not np.isnan([X.shape[0], offset.shape[0]]).any():
        offset = offset.rechunk({0: X.chunks[0]})
    blocks = blocks_in_step({"X": X, "offset": offset})
    sizes = X.chunks[0] if isinstance(X, dask.array.Array) else [np.nan] * len(blocks["X"])
    offsets = [None] * len(sizes) if offset is None else blocks.get("offset", [])
    if len(offsets) != len(sizes):
        raise ValueError("offset must be a Dask array or series with the partitions of X.")
    # The model enters the graph once, and not once for each block.
    shared = dask.delayed(partial(_on_block, method, blank), traverse=False)
    results = [
        dask.array.from_delayed(
            dask.delayed(_call)(shared, *each), (size, *blank.shape[1:]), meta=blank
        )
        for size, *each in zip(sizes, blocks["X"], offsets, strict=True)
    ]
    return dask.array.concatenate(results)


def _call(function: Callable, *arguments: Any) -> Any:
    return function(*arguments)


def _on_block(method: Callable, blank: np.ndarray, X: Any, offset: Any) -> np.ndarray:
    check_order(index_of(X), offset, "offset")
    return method(X, offset) if length(X) else blank
