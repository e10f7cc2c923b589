"""Reports a fit's progress to scikit-learn's callbacks, and to the bar of `verbose`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter

from .._input.lazy import lazy
from .._input.schema import Schema
from .._model.forest import Forest
from .._model.model import Link, Model
from .._training.boosting import Booster

try:
    from sklearn.callback import CallbackSupportMixin, with_callbacks
except ImportError:
    from .no_callbacks import CallbackSupportMixin, with_callbacks

Method = TypeVar("Method", bound=Callable[..., Any])
# Gives the scores to show, by name.
_Scores = Callable[[], dict[str, float]]


class CallbackMixin(CallbackSupportMixin):
    """scikit-learn's callbacks are experimental, so only this module knows them."""


def tears_down_callbacks(fit: Method) -> Method:
    return with_callbacks(fit)


class ModelSoFar(Model):
    """The model during a fit. Its trees are joined only on use, as that can outlast a round."""

    _make_forest: Callable[[], Forest]

    @classmethod
    def of(cls, schema: Schema, booster: Booster, link: Link) -> Model:
        model = object.__new__(cls)
        vars(model).update(schema=schema, link=link, _make_forest=booster.snapshot().forest)
        return model

    @lazy
    def forest(self) -> Forest:
        return self._make_forest()


class Callbacks:
    """A fit is one task with a subtask a round. `state` gives the fitted attributes so far."""

    def __init__(
        self,
        estimator: Any,
        n_rounds: int,
        training: dict[str, Any],
        validation: dict[str, Any],
        state: Callable[[], dict[str, Any]],
    ) -> None:
        # Callback contexts would take a quarter of a tiny fit, so they are made only if there are
        # callbacks.
        self.has_any = bool(getattr(estimator, "_skl_callbacks", ()))
        if not self.has_any:
            return
        self._fit = estimator._init_callback_context(max_subtasks=n_rounds)
        shared = {
            "estimator": estimator,
            "X": training["X"],
            "y": training["y"],
            "reconstruction_attributes": state,
        }
        self._at_begin, self._at_end = (
            {**shared, "metadata": each} for each in _metadata(estimator, training, validation)
        )
        self._fit.call_on_fit_task_begin(**self._at_begin)

    def begin_round(self) -> None:
        if self.has_any:
            self._round = self._fit.subcontext("round").call_on_fit_task_begin(**self._at_begin)

    def end_round(self) -> bool:
        """Whether a callback asks to stop."""
        return self.has_any and self._round.call_on_fit_task_end(**self._at_end)

    def end_fit(self, state: dict[str, Any]) -> None:
        if self.has_any:
            self._fit.call_on_fit_task_end(**self._at_end | {"reconstruction_attributes": state})


def _metadata(estimator: Any, training: dict, validation: dict) -> tuple[dict, dict]:
    """The further arguments of `fit` that the hooks get, at a task's beginning and at its end."""
    given = {
        name: value
        for name, value in training.items()
        if value is not None and name not in ("X", "y")
    }
    routing = get_config()["enable_metadata_routing"] and estimator.get_metadata_routing()
    if not isinstance(routing, MetadataRouter):
        return given, given
    # From scikit-learn 1.10, an estimator routes to its callbacks just what they request.
    given |= {f"{name}_val": value for name, value in validation.items() if value is not None}
    routed = routing.route_params(caller="fit", params=given).callback
    return routed.on_fit_task_begin, routed.on_fit_task_end


@contextmanager
def progress_bar(shown: bool, done: int, total: int) -> Iterator[Callable[[_Scores], None]]:
    """Yields what to call after each round."""
    if not shown:
        yield lambda scores: None
        return
    with _bar(initial=done, total=total, unit="round", miniters=1) as bar:

        def advance(scores: _Scores) -> None:
            texts = {name: f"{score:.6g}" for name, score in scores().items()}
            bar.set_postfix(texts, refresh=False)
            bar.update()

        yield advance


@contextmanager
def reading_bar(shown: bool, label: str, n_values: int) -> Iterator[Callable[[int], Any]]:
    """Yields what to call with the number of values in each batch."""
    if not shown:
        yield lambda n_read: None
        return
    with _bar(desc=label, total=n_values, unit=" values", unit_scale=True) as bar:
        yield bar.update


def _bar(**options: Any) -> Any:
    from tqdm.auto import tqdm  # It loads a notebook's widgets.

    class Bar(tqdm):
        monitor_interval = 0  # The monitor is a thread that would outlive the fit.

    return Bar(**options)
