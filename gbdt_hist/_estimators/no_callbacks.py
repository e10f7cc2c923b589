"""Stands in for `sklearn.callback` before scikit-learn 1.9, which has no callbacks."""

from typing import Any, NoReturn

import sklearn


class CallbackSupportMixin:
    def set_callbacks(self, *callbacks: Any) -> NoReturn:
        raise ImportError(
            f"Callbacks need scikit-learn 1.9 or later, but {sklearn.__version__} is installed. "
            "Upgrade it, or pass verbose=1 for a progress bar."
        )


def with_callbacks(fit: Any) -> Any:
    return fit
