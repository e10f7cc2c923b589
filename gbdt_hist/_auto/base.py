"""The parameters and the `fit` that both Auto estimators share."""

from dataclasses import field, fields
from typing import Any, ClassVar, Self

from .._core.common.threads import Team
from .._estimators.arguments import ONE_MACHINE, Arguments, Given
from .._estimators.base import ForestEstimator, PointwiseHistGB
from .._estimators.constraints import check_link
from .._estimators.parameters import check_parameters, estimator, parameter, words
from .._estimators.seeds import choose_seed
from .._estimators.settings import SharedParameters
from .._estimators.threads import count_threads
from .._model.derived import without_unused_derived
from .._model.levels import without_spare_levels
from .._model.model import Model
from .._training.auto_rounds import FEATURE_SHARE
from .._training.deadline import Deadline
from .._training.parallel_mode import SERIAL
from .blending import fit_blend
from .clock import Clock
from .folds import draw_splits, with_repeats
from .members import Trainer
from .recipes import RECIPES


def same_as(owner: Any, name: str, doc: str | None = None) -> Any:
    """The parameter as another estimator declares it, described anew if it acts differently."""
    declared = next(each for each in fields(owner) if each.name == name)
    metadata = {**declared.metadata, "doc": doc or declared.metadata["doc"]}
    return field(default=declared.default, kw_only=True, metadata=metadata)


@estimator
class BaseAutoHistGB(ForestEstimator):
    effort: str = parameter(
        "fast",
        words(*RECIPES),
        doc="'fast' blends up to three models. 'best' blends up to four, validates them on more "
        "folds, and takes about four times as long.",
        kw_only=False,
    )
    time_budget: float | None = same_as(
        SharedParameters,
        "time_budget",
        "A time limit in seconds for the whole fit. To meet it, the fit searches less and raises "
        "its learning rates. It always reads and bins the data, and runs one round of each model.",
    )
    cv: Any = same_as(
        SharedParameters,
        "cv",
        "The blend is chosen on the last split of this cross-validator, such as the latest dates "
        "of TimeSeriesSplit. An int is a number of folds. With None, random rows or whole groups "
        "are held out.",
    )
    categorical_features: Any = same_as(SharedParameters, "categorical_features")
    derived_features: bool = same_as(SharedParameters, "derived_features")
    monotonic_cst: Any = same_as(SharedParameters, "monotonic_cst")
    interaction_cst: Any = same_as(SharedParameters, "interaction_cst")
    verbose: int = same_as(
        SharedParameters,
        "verbose",
        "1 or more shows progress bars for the search and the final fit.",
    )
    random_state: Any = same_as(
        SharedParameters, "random_state", "Seeds the choice of the held-out rows, and all sampling."
    )
    n_jobs: int | None = same_as(SharedParameters, "n_jobs")

    #: The plain estimator that reads the input. It has all these parameters except `effort`.
    _plain: ClassVar[type[PointwiseHistGB]]

    __metadata_request__fit = {"offset": True, "groups": True}  # noqa: RUF012
    __metadata_request__score = {"offset": True}  # noqa: RUF012

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, groups: Any = None
    ) -> Self:
        """Choose a blend on held-out rows, and fit it on all rows.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The features. Missing values need no treatment. With a pyarrow dataset or a polars
            LazyFrame, the other arguments may name its columns. It is read into memory whole.

        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets. For a classifier, several columns are several labels of 0 or 1.

        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight. Only the ratios matter, and a row of weight zero is dropped.

        offset : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            Added to the raw score, which is the prediction before the link function. An example
            is the logarithm of the exposure in a count model.

        groups : array-like of shape (n_samples,), default=None
            Whole groups are held out, so the blend is chosen for groups that it has not seen.

        Returns
        -------
        self : object
            The fitted estimator.

        Examples
        --------
        >>> from gbdt_hist import AutoHistGBRegressor
        >>> X, y = [[0], [1]] * 30, [10, 20] * 30
        >>> model = AutoHistGBRegressor(random_state=0).fit(X, y)
        >>> round(sum(member["weight"] for member in model.members_), 3)
        1.0
        """
        check_parameters(self)
        clock = Clock(Deadline.after(self.time_budget, SERIAL.workers).end)
        recipe, seed = RECIPES[self.effort], choose_seed(self.random_state)
        names = {each.name for each in fields(self)} & {each.name for each in fields(self._plain)}
        plain = self._plain(
            max_features=FEATURE_SHARE, **{name: getattr(self, name) for name in names}
        )
        given = Given(X, y, sample_weight, offset, groups=groups)
        data = Arguments(plain, given, Given(None, None), ONE_MACHINE, None, {})
        rows, task = data.training.with_normalized_weights(), data.task
        settings = plain._settings(data.schema, seed, SERIAL, len(rows))
        check_link(settings.tree.monotone_signs, task.loss.link)
        n_cells = len(rows) * rows.table.n_features * task.loss.n_outputs(rows.y)
        with Team(count_threads(self.n_jobs, n_cells * len(recipe.members))) as team:
            rows, splits = with_repeats(rows, draw_splits(data, self.cv, recipe.n_held, seed, team))
            trainer = Trainer(
                task=task,
                settings=recipe.shared_settings(settings),
                recipe=recipe,
                team=team,
                clock=clock,
                shows_progress=self.verbose > 0,
            )
            forest, members = fit_blend(trainer, rows, splits)
        model = without_unused_derived(Model(data.schema, forest, task.loss.link))
        model = without_spare_levels(model, rows.level_counts)
        self._model, self._has_offset, self._history = model, offset is not None, {}
        self.members_ = members
        if task.classes is not None:
            self.classes_ = task.classes
        return self
