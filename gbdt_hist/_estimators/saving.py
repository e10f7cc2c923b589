"""An estimator as one versioned state of plain arrays, which pickles and files both hold."""

import inspect
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from importlib import import_module
from typing import Any, NoReturn, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._input.imported import with_saved_categories
from .._input.state import field
from .._model.archive import write_archive
from .._model.checks import require
from .._model.files import File
from .._model.model import Model
from .._model.state import State, model_from_state, model_to_state
from .._model.values import NotPlainError, decode, encode
from .._warnings import warn
from .parameters import SPLITTER, check_parameters

#: Raise this with any change that an earlier release would misread, and keep reading the old one.
FORMAT_VERSION = 3


@dataclass(frozen=True)
class NotSaved:
    """Stands for a function or a splitter that was a parameter of a saved estimator."""

    parameter: str
    name: str

    def __call__(self, *_: Any, **__: Any) -> NoReturn:
        kind = "the splitter" if self.parameter == "cv" else "the function"
        raise ValueError(
            f"{self.parameter} was {kind} {self.name}, which a model file cannot hold. "
            f"To fit again, pass it with set_params({self.parameter}=...)."
        )

    split = __call__


class SavingMixin:
    _model: Model

    def save(self, file: File) -> None:
        """Write the fitted estimator to one file, which `gbdt_hist.load` reads.

        The file holds no code. If a parameter is a function or a splitter, only its name is saved.
        The loaded estimator predicts without it, and needs it again only for another `fit`.

        Parameters
        ----------
        file : str, path-like or binary file object
            A file at a path is replaced atomically, and keeps its permissions. A file object is
            written to at its position and stays open. It need not be able to seek.

        Examples
        --------
        >>> import io
        >>> from gbdt_hist import HistGBRegressor
        >>> buffer = io.BytesIO()
        >>> HistGBRegressor(max_iter=3).fit([[0], [1]] * 30, [0, 1] * 30).save(buffer)
        >>> buffer.getvalue()[:15]
        b'gbdt_hist model'
        """
        check_is_fitted(self)
        # A subclass is code too, so the file holds the estimator that it derives from.
        kind = next(cls for cls in type(self).__mro__ if cls.__module__.startswith("gbdt_hist._"))
        estimator: Any = object.__new__(kind)
        vars(estimator).update(vars(self))
        check_parameters(estimator)
        functions = {}
        for name in _defaults(kind):
            value = getattr(self, name)
            if isinstance(value, NotSaved):
                functions[name] = value.name
            elif _is_code(value):
                functions[name] = getattr(value, "__qualname__", type(value).__qualname__)
            elif value is not _defaults(kind)[name]:
                setattr(estimator, name, _plain(value))
        state, others = _to_state(estimator, functions)
        for name in others.keys() - functions.keys():
            if name in _defaults(kind):
                raise ValueError(
                    f"A model file cannot hold {name}={others[name]!r:.200}. "
                    "Set it to a plain value, or use pickle."
                )
            if not name.startswith("_"):
                warn(
                    f"A model file cannot hold the attribute {name}, so it is lost. To keep it, "
                    "give it a plain value and a name that ends in _, or use pickle."
                )
        write_archive(file, state)

    def onnx_parser(self) -> Any:
        """Register the ONNX converter. This is a hook for skl2onnx, and users need not call it.

        Returns
        -------
        parser : callable or None
            None if skl2onnx knew the estimator's class already.

        Examples
        --------
        >>> import numpy as np, skl2onnx
        >>> from gbdt_hist import HistGBRegressor
        >>> X = np.arange(60, dtype=np.float32)[:, None]
        >>> model = HistGBRegressor(max_iter=3).fit(X, X[:, 0])
        >>> skl2onnx.to_onnx(model, X).graph.output[0].name
        'variable'
        """
        # Imported late, since `export` is a higher layer and this module of it needs skl2onnx.
        return import_module("gbdt_hist.export._skl2onnx").parser_on_first_use(self)

    def __getstate__(self) -> dict[str, Any]:
        state, others = _to_state(self, {})
        return {"state": state, "others": others}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        restore(self, read_header(pickled["state"]), pickled["state"])
        vars(self).update(pickled["others"])

    def __copy__(self) -> Self:
        """The model never changes, so a copy shares it."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self))
        return copy

    def _check_fitted_state(self) -> None:
        """Raise a ValueError if the model that was read does not suit this kind of estimator."""
        require(self._model.link != "softmax", "only a classifier has the softmax link")


def read_header(state: Mapping[str, np.ndarray]) -> dict[str, Any]:
    version = field(state, "format_version", "int64").tolist()
    if len(version) != 1 or not 1 <= version[0] <= FORMAT_VERSION:
        raise ValueError(
            f"The model has format version {str(version)[1:-1]:.40}, but this gbdt_hist reads "
            f"versions 1 to {FORMAT_VERSION}. If the model's is newer, upgrade gbdt_hist."
        )
    header = None
    with suppress(RecursionError, ValueError):
        header = json.loads(field(state, "header", "uint8").tobytes())
    parts = {"estimator": str, "fitted": bool, "values": dict, "functions": dict}
    if not isinstance(header, dict) or {key: type(part) for key, part in header.items()} != parts:
        raise ValueError("The model is not valid: its header cannot be read.")
    return header


def restore(estimator: Any, header: dict[str, Any], state: Mapping[str, np.ndarray]) -> None:
    """Fill in a blank estimator. A parameter that is newer than the state gets its default."""
    kind: type = type(estimator)
    arrays = dict(state)
    try:
        values = {name: decode(value, arrays) for name, value in header["values"].items()}
    except (LookupError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"The model is not valid: a value cannot be read ({error}).") from error
    parameters = _defaults(kind)
    for name in values:
        if name not in parameters:
            require(_is_fitted_name(kind, name), f"{name!r:.40} is unknown")
    for name, function in header["functions"].items():
        require(name in parameters and isinstance(function, str), f"{name!r:.40} is unknown")
        values[name] = NotSaved(name, function)
    vars(estimator).update(parameters | values)
    if header["fitted"]:
        model = model_from_state(state)
        estimator._model = replace(model, schema=with_saved_categories(model.schema, state))
        estimator._check_fitted_state()


def _to_state(estimator: Any, functions: dict[str, str]) -> tuple[State, dict[str, Any]]:
    """The state, and the attributes that it cannot hold."""
    kind: type = type(estimator)
    others = dict(vars(estimator))
    model, parameters = others.pop("_model", None), _defaults(kind)
    arrays: State = {}
    values = {}
    for name in sorted(others):
        if name in parameters or _is_fitted_name(kind, name):
            with suppress(NotPlainError, RecursionError):
                values[name] = encode(others[name], arrays)
                del others[name]
    header = {
        "estimator": kind.__name__,
        "fitted": model is not None,
        "values": values,
        "functions": functions,
    }
    state: State = {
        "format_version": np.array([FORMAT_VERSION], np.int64),
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
    }
    return state | arrays | ({} if model is None else model_to_state(model)), others


@lru_cache
def _defaults(kind: Any) -> dict[str, Any]:
    """The default of each parameter, by name."""
    return {each.name: each.default for each in fields(kind)}


@lru_cache
def _is_fitted_name(kind: type, name: str) -> bool:
    """Public fitted attributes and private declared ones. No file may replace a method."""
    is_named = (name.endswith("_") and not name.startswith("_")) or any(
        name in inspect.get_annotations(cls) for cls in kind.__mro__
    )
    return is_named and name != "_model" and not hasattr(kind, name)


def _is_code(value: Any) -> bool:
    """Whether a parameter is a function or a splitter, or holds one."""
    if isinstance(value, list | tuple | dict):
        return any(map(callable, value.values() if isinstance(value, dict) else value))
    return callable(value) or SPLITTER.holds(value)


def _plain(value: Any) -> Any:
    """An equal value in Python's own containers, for one such as a range or a pandas Index."""
    with suppress(NotPlainError):
        encode(value, {})
        return value
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, str):
        return str.__str__(value)
    return [_plain(item) for item in value] if np.iterable(value) else value
