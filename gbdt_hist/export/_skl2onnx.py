"""Our estimators as steps that skl2onnx converts. Importing this module imports skl2onnx."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import skl2onnx
from numpy.typing import DTypeLike
from skl2onnx._parse import _parse_sklearn
from skl2onnx.common import data_types
from sklearn.base import is_classifier

from .._auto.estimators import AutoHistGBClassifier, AutoHistGBRegressor
from .._estimators.classifier import HistGBClassifier
from .._estimators.explain import fitted_model
from .._estimators.predictions import ClassPredictions
from .._estimators.ranker import HistGBRanker
from .._estimators.regressor import HistGBRegressor
from ._onnx import add_model
from ._onnx_graph import ML, Graph
from ._onnx_older import older_encoder, older_trees

# skl2onnx implements the first two options itself, and requires all classifiers to accept the rest.
_CLASSIFIER_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "output_class_labels": [False, True],
    "nocl": [False],
    "raw_scores": [False],
}
# The first opset in which comparisons and TopK take float64.
_MIN_OPSET = 11
_registered: set[type] = set()


def register_all() -> None:
    for kind in (
        HistGBClassifier,
        HistGBRanker,
        HistGBRegressor,
        AutoHistGBClassifier,
        AutoHistGBRegressor,
    ):
        _register(kind)


def parser_on_first_use(model: Any) -> Callable[..., list[Any]] | None:
    """Register the model's class with skl2onnx, in time for the conversion that is running."""
    if type(model) in _registered:
        return None
    register_all()
    _register(type(model))

    def parse_again(scope: Any, inputs: list[Any]) -> list[Any]:
        # skl2onnx has just declared an operator for an unknown class, and will return its outputs.
        _, unknown = scope.operators.popitem()
        vars(unknown)["outputs"] = _parse_sklearn(scope, model, inputs)
        return []

    return parse_again


def _register(kind: type) -> None:
    options = _CLASSIFIER_OPTIONS if issubclass(kind, ClassPredictions) else None
    alias = f"GbdtHist{kind.__name__}"
    skl2onnx.update_registered_converter(kind, alias, _set_shapes, _convert, options=options)
    _registered.add(kind)


def _set_shapes(operator: Any) -> None:
    model, n_rows = operator.raw_operator, operator.inputs[0].get_first_dimension()
    fitted, numbers = fitted_model(model), operator.outputs[-1]
    width = fitted.forest.n_outputs
    if is_classifier(model):
        has_labels = fitted.link == "logit" and width > 1
        is_text = isinstance(model.classes_.tolist()[0], str)
        kind = data_types.StringTensorType if is_text else data_types.Int64TensorType
        operator.outputs[0].type = kind([n_rows, width] if has_labels else [n_rows])
        width = len(model.classes_)
    # As skl2onnx's parser has declared, the outputs are doubles only if the first input is.
    is_double = isinstance(operator.inputs[0].type, data_types.DoubleTensorType)
    kind = data_types.DoubleTensorType if is_double else data_types.FloatTensorType
    numbers.type = kind([n_rows, width])


def _convert(scope: Any, operator: Any, container: Any) -> None:
    if container.target_opset_onnx < _MIN_OPSET:
        raise ValueError(
            f"gbdt_hist needs a target_opset of at least {_MIN_OPSET}. Raise it, or leave it out."
        )
    add_model(_StepGraph(scope, operator, container), operator.raw_operator)


class _StepGraph(Graph):
    """Adds the nodes to skl2onnx's graph, between the operator's inputs and outputs."""

    def __init__(self, scope: Any, operator: Any, container: Any) -> None:
        self.scope, self.operator, self.container = scope, operator, container
        self.unread = _columns(operator.inputs, operator.raw_operator)
        kinds = {type(variable.type) for variable in operator.inputs}
        is_float32 = kinds <= {data_types.FloatTensorType, data_types.StringTensorType}
        super().__init__(onnx, (), np.float32 if is_float32 else np.float64)

    def input_numbers(self, name: str, width: int) -> str:
        columns, self.unread = self.unread[:width], self.unread[width:]
        if any(isinstance(each.type, data_types.StringTensorType) for each, _ in columns):
            raise ValueError(
                f"The input for {name!r} is text, but the model takes numbers there. "
                "Declare it as a FloatTensorType or DoubleTensorType."
            )
        if width == 1:
            return self.cast(self._column(*columns[0]), np.float64)
        parts = [self.cast(each.full_name, np.float64) for each, place in columns if place == 0]
        return self.add("Concat", *parts, axis=1) if len(parts) > 1 else parts[0]

    def input_text(self, name: str) -> str:
        variable, place = self.unread.pop(0)
        if not isinstance(variable.type, data_types.StringTensorType):
            raise ValueError(
                f"Column {name!r} holds text, so its input must be a StringTensorType. "
                "Declare it so, or encode it in an earlier step, or pass the estimator itself to "
                "to_onnx."
            )
        return self._column(variable, place)

    def output_numbers(self, name: str, value: str, *row_shape: int) -> None:
        target = self.operator.outputs[-1]
        value = self.add("Reshape", value, np.array([-1, target.type.shape[1]]))
        to = target.type.to_onnx_type().tensor_type.elem_type
        self.container.add_node("Cast", value, target.full_name, to=to)

    def output(self, name: str, value: str, dtype: DTypeLike, *row_shape: int) -> None:
        """The labels. Those of skl2onnx are text or int64."""
        value = value if np.dtype(dtype) == object else self.cast(value, np.int64)
        self.container.add_node("Identity", value, self.operator.outputs[0].full_name)

    def add(
        self, operator: str, *inputs: str | np.ndarray, n_results: int = 1, **attributes: Any
    ) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        results = [self._free_name(operator) for _ in range(n_results)]
        self.container.add_node(operator, names, results, name=results[0], **attributes)
        return results[0]

    def add_ml(self, operator: str, value: str, **attributes: Any) -> str:
        """skl2onnx stops at version 3 of the ML operators, so their older forms stand in."""
        if operator == "LabelEncoder":
            return older_encoder(self, value, **attributes)
        has_doubles = self.container.target_opset_any_domain(ML) >= 3
        if not has_doubles and self.dtype != np.float32:
            raise ValueError(
                f"Inputs other than float32 need version 3 of {ML}, which has float64 thresholds. "
                f"Pass target_opset={{'': 15, '{ML}': 3}}, or leave it out."
            )
        trees = older_trees(onnx, attributes, has_doubles)
        version = 3 if has_doubles else 1
        sums = self.add("TreeEnsembleRegressor", value, op_domain=ML, op_version=version, **trees)
        return self.cast(sums, np.float64)

    def sum_rounds(self, value: str) -> str:
        if self.container.target_opset_onnx < 13:  # Before opset 13, axes is an attribute.
            return self.add("ReduceSum", value, axes=[1], keepdims=0)
        return super().sum_rounds(value)

    def _column(self, variable: Any, place: int) -> str:
        return self.add("Gather", variable.full_name, np.array([place]), axis=1)

    def _constant(self, array: np.ndarray) -> str:
        name, values = self._free_name("Constant"), array.ravel().tolist()
        # Older releases of onnx would encode text as ASCII.
        values = [each.encode() if isinstance(each, str) else each for each in values]
        self.container.add_initializer(name, self._type(array.dtype), array.shape, values)
        return name

    def _free_name(self, name: str) -> str:
        return self.scope.get_unique_variable_name(f"gbdt_hist_{name}")


def _columns(variables: list[Any], model: Any) -> list[tuple[Any, int]]:
    """For each of the model's columns, the variable that holds it and its place there."""
    by_name = {variable.raw_name: variable for variable in variables}
    names = [*getattr(model, "feature_names_in_", ())]
    if by_name.keys() == set(names):
        variables = [by_name[name] for name in names]
    if any(len(variable.type.shape) != 2 for variable in variables):
        raise ValueError("Each input of the model needs a shape of two axes, as in [None, 1].")
    widths = [variable.type.shape[1] for variable in variables]
    if len(widths) == 1 and not widths[0]:  # Some transformers do not declare their width.
        widths = [model.n_features_in_]
    if not all(widths) or sum(widths) != model.n_features_in_:
        raise ValueError(
            f"The inputs have {widths} columns, but {type(model).__name__} is expecting "
            f"{model.n_features_in_} features in all. "
            "Declare one input column for each column of fit."
        )
    pairs = zip(variables, widths, strict=True)
    return [(variable, place) for variable, width in pairs for place in range(width)]
