"""How a parameter is declared: its default, its allowed values and its description, together."""

import inspect
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import Field, dataclass, field, fields
from functools import wraps
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeVar, dataclass_transform

import numpy as np

from .peer_names import advice_on_fit_arguments, advice_on_names, counterparts

Estimator = TypeVar("Estimator", bound=type)


class Allowed(NamedTuple):
    """A kind of value, and how messages and the docs name it."""

    text: str
    holds: Callable[[Any], bool]
    #: A sentence for the end of an error, where `text` does not tell which values there are.
    advice: str = ""


def integers(low: int, high: float = math.inf) -> Allowed:
    text = f"an int of at least {low}" if high == math.inf else f"an int from {low} to {high}"
    return Allowed(text, lambda value: _is_number(value, Integral) and low <= value <= high)


def floats(interval: str) -> Allowed:
    """Numbers in an interval that is written like "(0, 1]" or "[0, inf)"."""
    low, high = map(float, interval[1:-1].split(","))
    ends = [end for end, bracket in ((low, interval[0]), (high, interval[-1])) if bracket in "[]"]
    return Allowed(
        f"a float in {interval}",
        lambda value: _is_number(value, Real) and (low < value < high or value in ends),
    )


def words(*options: str) -> Allowed:
    text = ", ".join(map(repr, options))
    return Allowed(text, lambda value: isinstance(value, str) and value in options)


def instances(text: str, *types: type) -> Allowed:
    return Allowed(text, lambda value: isinstance(value, types))


NONE = Allowed("None", lambda value: value is None)
CALLABLE = Allowed("a callable", callable)
BOOL = instances("a bool", bool, np.bool_)
SPLITTER = Allowed(
    "a splitter",
    lambda value: hasattr(value, "split") and not isinstance(value, str | bytes | type),
)
# Iterators are refused, since the first fit would exhaust them.
ARRAY = Allowed(
    "an array-like", lambda value: np.iterable(value) and not isinstance(value, str | Iterator)
)


def parameter(default: Any, *allowed: Allowed, doc: str, kw_only: bool = True) -> Any:
    return field(default=default, kw_only=kw_only, metadata={"allowed": allowed, "doc": doc})


# `parameter` is no field specifier: type checkers would miss its default, which has no keyword.
@dataclass_transform(kw_only_default=True, eq_default=False)
def estimator(cls: Estimator) -> Estimator:
    """Make the constructor from the declared parameters.

    Editors read only the source, so `python -m docs.parameters` writes them into the docstring.
    """
    dataclass(eq=False, repr=False)(cls)
    initialise = vars(cls)["__init__"]
    signature = inspect.signature(initialise)

    @wraps(initialise)
    def __init__(self: Any, *values: Any, **named: Any) -> None:
        try:
            initialise(self, *values, **named)
        except TypeError:
            refuse_peer_names(cls, named, TypeError)
            raise

    # `clone` and `get_params` ask for the signature at every call.
    vars(__init__)["__signature__"] = signature
    type.__setattr__(cls, "__init__", __init__)
    return cls


def refuse_peer_names(cls: type, names: Iterable[str], error: type[Exception]) -> None:
    """Raise if a name is LightGBM's, XGBoost's or CatBoost's for one of our parameters."""
    known = inspect.signature(vars(cls).get("__init__", cls)).parameters
    unknown = [name for name in names if name not in known]
    if advice := advice_on_names(unknown, known) or _advice_on_tuning(cls, unknown):
        listed = " or ".join(map(repr, unknown))
        raise error(f"{cls.__name__} has no parameter {listed}. {advice}") from None


def _advice_on_tuning(cls: type, unknown: list[str]) -> str:
    """For an Auto estimator that is given a parameter of its plain estimator, by any name."""
    plain = getattr(cls, "_plain", None)
    known = [each.name for each in fields(plain)] if plain else []
    if plain and any(name in known or counterparts(name, known) for name in unknown):
        return (
            "It chooses such settings itself, within its effort and time_budget. "
            f"To set them yourself, use {plain.__name__}."
        )
    return ""


def refusing_peer_arguments(fit: Callable[..., Any]) -> Callable[..., Any]:
    """`fit` with the same signature. For another library's argument, its error gives ours."""
    signature = inspect.signature(fit)

    @wraps(fit)
    def checked(self: Any, *values: Any, **named: Any) -> Any:
        if unknown := [name for name in named if name not in signature.parameters]:
            parameters = [each.name for each in fields(self)]
            if advice := advice_on_fit_arguments(unknown, signature.parameters, parameters):
                listed = " or ".join(map(repr, unknown))
                raise TypeError(f"{type(self).__name__}.fit() has no argument {listed}. {advice}")
        return fit(self, *values, **named)

    vars(checked)["__signature__"] = signature
    return checked


def check_parameters(model: Any) -> None:
    for each in fields(model):
        value = getattr(model, each.name)
        allowed = value is not each.default and each.metadata.get("allowed")
        if allowed and not any(kind.holds(value) for kind in allowed):
            advice = "".join(f" {kind.advice}" for kind in allowed if kind.advice)
            raise ValueError(
                f"The {each.name!r} parameter of {type(model).__name__} must be "
                f"{allowed_text(each)}. Got {value!r} instead.{advice}"
            )


def allowed_text(declared: Field) -> str:
    return " or ".join(kind.text for kind in declared.metadata["allowed"])


def _is_number(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)
