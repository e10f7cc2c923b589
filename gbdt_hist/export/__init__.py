"""Models in and out of other formats. What a format cannot express is refused."""

from ._lightgbm_reader import from_lightgbm
from ._lightgbm_writer import to_lightgbm
from ._to_onnx import to_onnx

__all__ = ["from_lightgbm", "to_lightgbm", "to_onnx"]
