"""One call of `fit`, from the user's arguments to the fitted attributes."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from .._core.cluster import Cluster
from .._core.threads import Team
from .._data.learning import learn_schema
from .._data.reading import read_for_fit, read_validation
from .._data.shard import WHOLE, Shard
from .._data.source import count_rows
from .._data.targets import read_offset, read_queries, read_weights
from .._model.model import Model
from .._training import budget
from .._training.boosting import Booster
from .._training.extremes import check_weights
from .._training.holding import hold_out
from .._training.losses import Loss
from .._training.regression import CallableLoss
from .._training.rows import Rows, weighted_rows
from .._training.sharing import UNSHARED, Sharing
from .._training.stopping import EarlyStopping, History, MakeScorer
from .progress import Callbacks, progress_bar
from .resuming import check_resumable
from .scoring import UserScorer, scored_part
from .threads import count_threads

if TYPE_CHECKING:
    from .base import BaseHistGB

#: Classes, targets or quantiles. Each has a tree a round, and a score for every row.
MAX_OUTPUTS = 4096
#: With more rows than this, early_stopping="auto" is on.
AUTO_STOPPING_ROWS = 10_000


class Given(NamedTuple):
    """Training or validation data as the user gave it."""

    X: Any
    y: Any
    sample_weight: Any = None
    offset: Any = None
    qid: Any = None


class Placement(NamedTuple):
    """The workers of a fit, and which of all rows this one was given."""

    sharing: Sharing = UNSHARED
    training: Shard = WHOLE
    validation: Shard = WHOLE


ONE_MACHINE = Placement()


@dataclass(frozen=True)
class Task:
    """What an estimator makes of `y`."""

    #: Targets by rows, as the loss reads them.
    y: np.ndarray
    loss: Loss
    classes: np.ndarray | None = None
    #: Per class, a factor on its rows' weights.
    class_weights: np.ndarray | None = None

    def weigh(
        self, y: np.ndarray, weights: np.ndarray | None, cluster: Cluster
    ) -> np.ndarray | None:
        if self.class_weights is None:
            return weights
        weights = self.class_weights[y[0]] * (1.0 if weights is None else weights)
        if not cluster.max(weights.any()):
            raise ValueError("class_weight leaves every row with a weight of zero.")
        return weights


class Fit:
    """Changes nothing in the estimator, so that a failure leaves it as it was."""

    def __init__(
        self, estimator: "BaseHistGB", given: Given, validation: Given, placement: Placement
    ) -> None:
        self._sharing = placement.sharing
        self._estimator, self._given, self._given_validation = estimator, given, validation
        self._start = estimator._model if estimator._resumes() else None
        self._seed = self._sharing.workers.gather(self._choose_seed())[0]
        self._training = self._read_training(placement.training)
        self._validation = self._read_validation(placement.validation)
        self._is_auto = estimator.max_iter == "auto"
        self._stops_early = self._decide_stopping()
        if self._stops_early and self._validation is None:
            self._hold_out()
        self._training = self._training.with_unit_weights()
        self._stopping: EarlyStopping | None = None

    def run(self) -> dict[str, Any]:
        """Boost, and return the fitted attributes."""
        estimator, table = self._estimator, self._training.table
        settings = estimator._settings(
            self._schema, self._seed, self._sharing, self._training.n_all
        )
        if settings.tree.trends is not None and self._task.loss.link == "softmax":
            raise ValueError(
                "monotonic constraints are not supported for multiclass classification. "
                "Set monotonic_cst=None."
            )
        n_cells = table.n_rows * table.n_features * self._task.loss.n_outputs(self._training.y)
        n_threads = count_threads(estimator.n_jobs, n_cells)
        with Team(n_threads, self._training.cluster) as team:
            start = None if self._start is None else self._start.forest
            held = self._rows_to_search_on()
            self._booster = Booster(self._training, self._task.loss, settings, team, start, held)
            n_rounds = self._count_rounds(held)
            try:
                if self._stops_early:
                    self._stopping = self._early_stopping()
                self._boost(n_rounds)
                return self._state()
            finally:
                # Scorers refer back to this object, and the cycle would keep the bins alive.
                self._stopping = None

    def _rows_to_search_on(self) -> np.ndarray | None:
        if not self._is_auto or self._stops_early:
            return None
        return budget.rows_to_hold(self._training, self._task.classes is not None, self._seed)

    def _count_rounds(self, held: np.ndarray | None) -> int:
        if not self._is_auto:
            return int(self._estimator.max_iter)
        if self._stops_early:
            return budget.MAX_ROUNDS
        return budget.find_rounds(self._booster, held, self._scorer(self._given.X))

    def _boost(self, total: int) -> None:
        estimator, booster, stopping = self._estimator, self._booster, self._stopping
        done, given = booster.n_rounds, (self._given._asdict(), self._given_validation._asdict())
        callbacks = Callbacks(estimator, total - done, *given, self._state)
        name = "training score" if self._validation is None else "validation score"
        workers = self._sharing.workers
        with progress_bar(estimator.verbose > 0 and workers.rank == 0, done, total) as advance:
            while booster.n_rounds < total and not (stopping and stopping.is_due()):
                callbacks.begin_round()
                booster.add_round()
                if stopping:
                    stopping.add_round()
                advance({name: stopping.deciding.scores[-1]} if stopping else {})
                if any(workers.gather(callbacks.end_round())):
                    break
        callbacks.end_fit()

    def _state(self) -> dict[str, Any]:
        training = self._stopping and self._stopping.training
        validation = self._stopping and self._stopping.validation
        state = {
            "_model": Model(self._schema, self._booster.forest(), self._task.loss.link),
            "_seed": self._seed,
            "learning_rate_": self._booster.step,
            "n_bundles_": self._booster.n_bundles,
            "do_early_stopping_": self._stops_early,
            "train_score_": np.array(training.scores if training else []),
            "validation_score_": np.array(validation.scores if validation else []),
        }
        return state if self._task.classes is None else {**state, "classes_": self._task.classes}

    def _choose_seed(self) -> int:
        # A model that was read from another library has no seed.
        if self._start and hasattr(self._estimator, "_seed"):
            return self._estimator._seed
        return int(check_random_state(self._estimator.random_state).randint(2**32, dtype=np.uint32))

    def _read_training(self, shard: Shard) -> Rows:
        estimator, (X, y, sample_weight, offset, qid) = self._estimator, self._given
        n_rows, cluster = count_rows(X), shard.cluster
        weights = read_weights(sample_weight, n_rows, cluster)
        task = estimator._read_task(y, n_rows, weights, shard)
        n_outputs = task.loss.n_outputs(task.y)
        check_outputs(n_outputs)
        weights = task.weigh(task.y, weights, cluster)
        if self._start is None:
            kept = weighted_rows(weights)
            self._schema, table = learn_schema(X, estimator.categorical_features, kept, cluster)
        else:
            check_resumable(self._start, estimator, task.loss.link, n_outputs)
            self._schema = self._start.schema
            table = read_for_fit(self._schema, X, type(estimator).__name__)
        offset, queries = read_offset(offset, n_rows, n_outputs), read_queries(qid, n_rows, cluster)
        rows = Rows(
            table=table, y=task.y, weights=weights, offset=offset, queries=queries, shard=shard
        ).tidy()
        task.loss.check_targets(rows.y, "y")
        check_weights(rows)
        self._task = replace(task, y=task.y[:, :0].copy())  # Only the rows keep their targets.
        return rows

    def _read_validation(self, shard: Shard) -> Rows | None:
        check_pairs(self._given, self._given_validation)
        X, y, sample_weight, offset, qid = self._given_validation
        if X is None:
            return None
        task, table = self._task, read_validation(self._schema, X, type(self._estimator).__name__)
        n_rows = table.n_rows
        y = self._estimator._encode_targets(y, n_rows, task, "y_val")
        if len(y) != len(task.y):
            raise ValueError(f"y_val has {len(y)} columns, but y has {len(task.y)}.")
        weights = read_weights(sample_weight, n_rows, shard.cluster, name="sample_weight_val")
        rows = Rows(
            table=table,
            y=y,
            weights=task.weigh(y, weights, shard.cluster),
            offset=read_offset(offset, n_rows, task.loss.n_outputs(y), name="offset_val"),
            queries=read_queries(qid, n_rows, shard.cluster, name="qid_val"),
            shard=shard,
        ).tidy()
        task.loss.check_targets(rows.y, "y_val")
        return rows

    def _decide_stopping(self) -> bool:
        estimator, has_validation = self._estimator, self._validation is not None
        if has_validation and not estimator.early_stopping:
            raise ValueError(
                "X_val and y_val are passed to fit while at the same time early_stopping is "
                "False. Set it to 'auto' or True."
            )
        if has_validation or self._is_auto:
            return has_validation
        if isinstance(estimator.early_stopping, str):
            can_score = estimator.scoring != "loss" or not isinstance(self._task.loss, CallableLoss)
            is_large = self._training.n_all > AUTO_STOPPING_ROWS
            return bool(is_large and can_score and self._training.can_be_split())
        return bool(estimator.early_stopping)

    def _hold_out(self) -> None:
        rows, size = self._training, self._estimator.validation_fraction
        if size is not None:
            # A fit at the defaults repeats to the bit, however many rows it has.
            seed = 0 if self._estimator.random_state is None else self._seed
            held = hold_out(rows, size, self._task.classes is not None, seed)
            self._validation = rows.take(np.flatnonzero(held))
            self._training = rows.take(np.flatnonzero(~held))

    def _scorer(self, X: Any) -> MakeScorer:
        """For rows of X."""
        if self._estimator.scoring == "loss":
            return partial(self._booster.loss.scorer, team=self._booster.team)
        return UserScorer(self._estimator, self._state, X, self._sharing.workers)

    def _early_stopping(self) -> EarlyStopping:
        estimator, booster = self._estimator, self._booster
        by_loss = estimator.scoring == "loss"

        def history(rows: Rows, X: Any, attribute: str) -> History:
            earlier = getattr(estimator, attribute, []) if self._start else []
            return History(booster, rows, self._scorer(X), earlier)

        X, X_val = self._given.X, self._given_validation.X
        training = history(
            booster.rows if by_loss else scored_part(booster.rows), X, "train_score_"
        )
        validation = None
        if self._validation is not None:
            rows = self._validation.with_unit_weights()
            validation = history(rows, X if X_val is None else X_val, "validation_score_")
        patience = int(estimator.n_iter_no_change)
        if self._is_auto:
            patience = max(patience, budget.patience_for(booster.step))
        return EarlyStopping(training, validation, patience, estimator.tol)


def check_outputs(n_outputs: int) -> None:
    if n_outputs > MAX_OUTPUTS:
        raise ValueError(
            f"The model would have {n_outputs} classes, targets or quantiles, "
            f"but the limit is {MAX_OUTPUTS}."
        )


def check_pairs(given: Given, validation: Given) -> None:
    names = [f"{name}_val" for name, value in validation._asdict().items() if value is not None]
    if not names:
        return
    for needed in ("X_val", "y_val"):
        if needed not in names:
            raise ValueError(f"{names[0]} is provided, but {needed} was not provided.")
    for name in ("offset", "qid"):
        if (getattr(given, name) is None) != (getattr(validation, name) is None):
            raise ValueError(f"With X_val, pass both {name} and {name}_val, or neither.")
