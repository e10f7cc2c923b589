"""Stands in for `sklearn.callback` before scikit-learn 1.9, which has no callbacks."""

from typing import Any, NoReturn, Self

import sklearn


class _Context:
    """A task that tells no one of its progress."""

    def subcontext(self, name: str) -> Self:
        return self

    def call_on_fit_task_begin(self, **_: Any) -> Self:
        return self

    def call_on_fit_task_end(self, **_: Any) -> bool:
        return False


class CallbackSupportMixin:
    def set_callbacks(self, *callbacks: Any) -> NoReturn:
        raise ImportError(
            f"Callbacks need scikit-learn 1.9 or later, but {sklearn.__version__} is installed. "
            "Upgrade it, or pass verbose=1 for a progress bar."
        )

    def _init_callback_context(self, max_subtasks: int) -> _Context:
        return _Context()


def with_callbacks(fit: Any) -> Any:
    return fit
