"""Builds an ONNX graph node by node."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

ML = "ai.onnx.ml"
# The first versions that have TreeEnsemble, so that as many runtimes as possible load the model.
_OPSETS = {"": 21, ML: 5}
_IR_VERSION = 10


class Graph:
    """Values are known by their names. An array may stand for a value or an attribute.

    The graph computes in float64. `dtype` is the type of the numbers that it takes and gives.
    """

    def __init__(self, onnx: Any, input_names: Iterable[str], dtype: DTypeLike) -> None:
        self.onnx, self.dtype = onnx, np.dtype(dtype)
        self.taken = set(input_names)
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []

    def input_numbers(self, name: str, width: int) -> str:
        """The next `width` columns, as float64."""
        self.inputs.append(self._describe(name, self.dtype, (width,)))
        return name if self.dtype == np.float64 else self.cast(name, np.float64)

    def input_text(self, name: str) -> str:
        """The next column."""
        self.inputs.append(self._describe(name, object, (1,)))
        return name

    def output_numbers(self, name: str, value: str, *row_shape: int) -> None:
        value = value if self.dtype == np.float64 else self.cast(value, self.dtype)
        self.output(name, value, self.dtype, *row_shape)

    def output(self, name: str, value: str, dtype: DTypeLike, *row_shape: int) -> None:
        name = self._free_name(name)
        self.nodes.append(self.onnx.helper.make_node("Identity", [value], [name]))
        self.outputs.append(self._describe(name, dtype, row_shape))

    def add(
        self, operator: str, *inputs: str | np.ndarray, n_results: int = 1, **attributes: Any
    ) -> str:
        """Add a node, and return its first result."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        results = [self._free_name(f"{operator}{len(self.taken)}") for _ in range(n_results)]
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = self.onnx.numpy_helper.from_array(value)
        self.nodes.append(self.onnx.helper.make_node(operator, names, results, **attributes))
        return results[0]

    def add_ml(self, operator: str, value: str, **attributes: Any) -> str:
        return self.add(operator, value, domain=ML, **attributes)

    def sum_rounds(self, value: str) -> str:
        """The sum over the second axis."""
        return self.add("ReduceSum", value, np.array([1]), keepdims=0)

    def cast(self, value: str, dtype: DTypeLike) -> str:
        return self.add("Cast", value, to=self._type(dtype))

    def finish(self) -> Any:
        helper = self.onnx.helper
        return helper.make_model(
            helper.make_graph(self.nodes, "forest", self.inputs, self.outputs, self.constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="gbdt_hist",
        )

    def _constant(self, array: np.ndarray) -> str:
        name = self._free_name(f"Constant{len(self.taken)}")
        self.constants.append(self.onnx.numpy_helper.from_array(array, name))
        return name

    def _free_name(self, name: str) -> str:
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name

    def _describe(self, name: str, dtype: DTypeLike, row_shape: tuple[int, ...]) -> Any:
        return self.onnx.helper.make_tensor_value_info(name, self._type(dtype), ["n", *row_shape])

    def _type(self, dtype: DTypeLike) -> int:
        return self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
