"""What the three translators share: reading a library's parameters, and writing ours."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._estimators.peer_names import ALIASES

MAX_BINS = 65_535


class Objective(NamedTuple):
    """Our equivalent of one of a library's objectives."""

    #: Our loss, or "binary", "multiclass" or "ranking".
    loss: str
    #: The text of the warning, if the equivalent is only approximate.
    difference: str = ""


def by_name(table: Mapping[str, Any]) -> dict[str, Any]:
    """Expand each key of several space-separated names into one entry for each name."""
    return {name: value for names, value in table.items() for name in names.split()}


class Translation:
    """One translation in progress. A parameter that is given but never read is reported as lost.

    `task` is "Classifier", "Regressor" or "Ranker", or None if only the objective can tell.
    """

    NO_FORESTS = "gbdt_hist only boosts, so use a boosting estimator or scikit-learn's forests."

    def __init__(
        self, params: Mapping[str, Any], library: str, task: str | None = None, classes: Any = None
    ) -> None:
        self.library, self.task = library, task
        #: The labels, if the estimator is a fitted classifier.
        self.classes = [] if classes is None else np.asarray(classes).tolist()
        self.ours: dict[str, Any] = {"early_stopping": False}
        # By main name: the name that the user wrote, and its value.
        self._given = {name: (name, value) for name, value in params.items() if value is not None}
        for main, names in ALIASES[library].items():
            if found := [self._given.pop(name) for name in names if name in self._given]:
                self._given[main] = found[0]
        self._unread = set(self._given)
        self._lost: list[str] = []

    def read(self, name: str, default: Any = None, parse: Callable | None = None) -> Any:
        """A parameter's value, by default as the type of `default`. Libraries take text too."""
        if name not in self._given:
            return default
        self._unread.discard(name)
        value = self._given[name][1]
        parse = parse or _PARSERS.get(type(default))
        try:
            return parse(value) if parse else value
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"{self._shown(name)} is not a valid value: {error}.") from None

    def carry(self, name: str, ours: str, parse: Callable | None = None) -> None:
        """Set our parameter if theirs is given. The two must have the same default."""
        if name in self._given:
            self.ours[ours] = self.read(name, None, parse)

    def ignore(self, names: str) -> None:
        """Drop parameters that do not affect the model, or belong to a feature that is off."""
        self._unread.difference_update(names.split())

    def accept_defaults(self, **defaults: Any) -> None:
        """Report these parameters, which have no equivalent, only if not at their defaults."""
        for name, default in defaults.items():
            if self.read(name, default) != default:
                self.lose(name)

    def lose(self, name: str, instead: str = "") -> None:
        if name in self._given:
            self._unread.discard(name)
            self._lost.append(self._shown(name) + (f" ({instead})" if instead else ""))

    def refuse(self, name: str, reason: str) -> NoReturn:
        raise ValueError(f"{self._shown(name)} cannot be converted. {reason}")

    def list_lost(self) -> list[str]:
        return self._lost + [self._shown(name) for name in self._given if name in self._unread]

    def carry_objective(self, name: Any, table: Mapping[str, Objective]) -> str | None:
        """Set `loss`, and return that of the `Objective`, or None if there is no such."""
        if name is None:
            return None
        if not isinstance(name, str):
            self._carry_function(name)
            return None
        if name not in table:
            self.refuse("objective", "No loss here is like it. Write it as a function, for `loss`.")
        loss, difference = table[name]
        if (loss, self.task) == ("binary", "Regressor"):
            loss = "cross_entropy"
        elif (loss, self.task) == ("cross_entropy", "Classifier"):
            loss = "binary"
        tasks = {"binary": "Classifier", "multiclass": "Classifier", "ranking": "Ranker"}
        task = tasks.get(loss, "Regressor")
        if self.task not in (None, task):
            self.refuse("objective", f"It is the loss of a {task.lower()}, so convert one.")
        self.task = task
        if task != "Ranker":
            self.ours["loss"] = "log_loss" if task == "Classifier" else loss
        if loss in ("poisson", "tweedie"):
            self.ours["scale_target"] = False
        if difference:
            self.lose("objective", difference)
        return loss

    def carry_positive_weight(self, loss: str | None) -> None:
        """`scale_pos_weight`, which acts only with two classes."""
        weight = self.read("scale_pos_weight", 1.0)
        if weight == 1 or loss == "multiclass" or len(self.classes) > 2:
            return
        if self.task not in (None, "Classifier") or self.ours.get("class_weight") == "balanced":
            self.lose("scale_pos_weight", "pass sample_weight to fit")
            return
        negative, positive = self.classes or (0, 1)
        weights = {negative: 1.0, positive: 1.0} | self.ours.get("class_weight", {})
        self.ours["class_weight"] = weights | {positive: weights[positive] * weight}

    def carry_stopping(self, name: str, default: int = 0) -> None:
        if (n_rounds := self.read(name, default)) > 0:
            self.ours.update(early_stopping=True, n_iter_no_change=n_rounds)

    def carry_metrics(self, name: str, metrics: Iterable[Any], table: Mapping[str, str]) -> None:
        """Append to `scoring`. `table` gives a scorer's name, or the loss that a metric is."""
        earlier = self.ours.get("scoring", [])
        scores = [earlier] if isinstance(earlier, str) else earlier
        own_loss = "ranking" if self.task == "Ranker" else self.ours.get("loss")
        is_lost = False
        for metric in metrics:
            score = table.get(metric) if isinstance(metric, str) else None
            score = "loss" if score and score == own_loss else _SCORERS.get(score, score)
            is_lost |= score is None
            if score and score not in scores:
                scores.append(score)
        if is_lost:
            self.lose(name, "pass a scorer as scoring")
        if scores:
            self.ours["scoring"] = scores[0] if len(scores) == 1 else scores

    def carry_constraints(self) -> None:
        self.carry("monotone_constraints", "monotonic_cst", _signs)
        if groups := self.read("interaction_constraints", None, _groups):
            self.ours["interaction_cst"] = groups

    def carry_max_step(self, loss: str | None, default: float = 0.0) -> None:
        """`max_delta_step`, which does not act on leaves that take a quantile of their rows."""
        if loss in ("absolute_error", "quantile"):
            self.accept_defaults(max_delta_step=0.0)
        elif (step := self.read("max_delta_step", default)) > 0:
            self.ours["max_leaf_value"] = step

    def scale_hessians(self, factor: float) -> None:
        """Give the same trees as a library whose hessians are `factor` times ours."""
        for name in "learning_rate", "l2_regularization", "min_hessian_leaf":
            self.ours[name] /= factor
        for name in self.ours.keys() & {"min_split_gain", "max_leaf_value"}:
            self.ours[name] *= factor

    def _carry_function(self, function: Any) -> None:
        # In a dict a function may be one for `train`, which is called with (raw, dataset).
        takes_two = callable(function) and len(inspect.signature(function).parameters) == 2
        if not takes_two or self.task not in ("Classifier", "Regressor"):
            self.refuse(
                "objective",
                "Leave it out, and give a classifier or regressor as its `loss` a function from "
                "(y, raw) to (gradient, hessian).",
            )
        self.ours["loss"] = function

    def _shown(self, name: str) -> str:
        written, value = self._given[name]
        return f"{written}={value!r:.60}"


def number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ValueError("it must be one number") from None


def whole(value: Any) -> int:
    if not number(value).is_integer():
        raise ValueError("it must be a whole number")
    return int(float(value))


def limit(value: Any) -> int | None:
    """Parse a limit. Zero or less means no limit, and gives None."""
    return whole(value) if whole(value) > 0 else None


def flag(value: Any) -> bool:
    words = {"true": True, "1": True, "+": True, "false": False, "0": False, "-": False}
    if str(value).lower() not in words:
        raise ValueError("it must be true or false")
    return words[str(value).lower()]


def seed(value: Any) -> Any:
    is_generator = isinstance(value, np.random.RandomState | np.random.Generator)
    return value if is_generator else whole(value) % 2**32


def threads(value: Any) -> int | None:
    return whole(value) or None


def items(value: Any) -> list[Any]:
    """A list, one item, or text such as "(1, 0)"."""
    if isinstance(value, str):
        return [each.strip() for each in value.strip("()[] ").split(",") if each.strip()]
    return list(value) if np.iterable(value) else [value]


def numbers(value: Any) -> list[float]:
    return list(map(number, items(value)))


def column(value: Any) -> int | str:
    return int(value) if not isinstance(value, str) or value.isdigit() else value


def _signs(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value) or None
    if isinstance(value, str) and ":" in value:
        pairs = [each.rsplit(":", 1) for each in items(value)]
        return {column(key): whole(sign) for key, sign in pairs}
    return list(map(whole, items(value))) or None


def _groups(value: Any) -> list[list[Any]]:
    if isinstance(value, str):
        value = json.loads(value if value.replace(" ", "").startswith("[[") else f"[{value}]")
    return [list(group) for group in value]


_PARSERS: dict[type, Callable] = {bool: flag, int: whole, float: number}
# The scorer for each loss, for where it is watched in a fit of another loss.
_SCORERS: dict[str | None, str | None] = {
    "log_loss": "neg_log_loss",
    "squared_error": "neg_mean_squared_error",
    "absolute_error": "neg_mean_absolute_error",
    "poisson": "neg_mean_poisson_deviance",
    "gamma": "neg_mean_gamma_deviance",
    **dict.fromkeys(["huber", "quantile", "tweedie", "cross_entropy", "ranking"]),
}
