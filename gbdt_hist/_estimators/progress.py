"""Who is told of a fit's progress: scikit-learn's callbacks, and the bar of `verbose`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from sklearn.callback import CallbackSupportMixin, with_callbacks

Method = TypeVar("Method", bound=Callable[..., Any])


class CallbackMixin(CallbackSupportMixin):
    """scikit-learn's callbacks are experimental, so only this module knows them."""


def tears_down_callbacks(fit: Method) -> Method:
    return with_callbacks(fit)


class Callbacks:
    """A fit is one task with a subtask a round. `state` gives the fitted attributes so far."""

    def __init__(
        self,
        estimator: Any,
        n_rounds: int,
        X: Any,
        y: Any,
        metadata: dict[str, Any],
        state: Callable[[], dict[str, Any]],
    ) -> None:
        self._fit = estimator._init_callback_context(max_subtasks=n_rounds)
        self._arguments = {
            "estimator": estimator,
            "X": X,
            "y": y,
            "metadata": {name: value for name, value in metadata.items() if value is not None},
            "reconstruction_attributes": state,
        }
        self._fit.call_on_fit_task_begin(**self._arguments)

    def begin_round(self) -> None:
        self._round = self._fit.subcontext("round").call_on_fit_task_begin(**self._arguments)

    def end_round(self) -> bool:
        """Whether a callback asks to stop."""
        return self._round.call_on_fit_task_end(**self._arguments)

    def end_fit(self) -> None:
        self._fit.call_on_fit_task_end(**self._arguments)


@contextmanager
def progress_bar(shown: bool, done: int, total: int) -> Iterator[Callable[[dict], None]]:
    """Yields what to call after each round, with the scores to show by name."""
    if not shown:
        yield lambda scores: None
        return
    from tqdm.auto import tqdm  # It loads a notebook's widgets.

    class Bar(tqdm):
        monitor_interval = 0  # The monitor is a thread that would outlive the fit.

    with Bar(initial=done, total=total, unit="round", miniters=1) as bar:

        def advance(scores: dict) -> None:
            bar.set_postfix({name: f"{score:.6g}" for name, score in scores.items()}, refresh=False)
            bar.update()

        yield advance
