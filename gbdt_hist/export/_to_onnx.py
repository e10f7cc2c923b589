"""The public call for ONNX: a graph of our own for an estimator, and skl2onnx's for a pipeline."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike
from sklearn.pipeline import Pipeline

from .._extras import import_extra
from ._onnx import write_model

if TYPE_CHECKING:
    import onnx


def to_onnx(model: Any, dtype: DTypeLike = np.float64) -> "onnx.ModelProto":
    """The fitted estimator as an ONNX model.

    The input is the matrix `X`. A model with text columns has one input for each column instead,
    named after it and of shape (n_samples, 1). The output is `prediction`, or for a classifier
    `probabilities` and then `label`.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted. A pipeline, or a search with a `best_estimator_`, is converted through skl2onnx.
        It has an input for each column if a ColumnTransformer picks columns by name.

    dtype : {np.float64, np.float32}, default=np.float64
        The type of the numbers in the inputs and outputs. Either way a row takes the branches
        that `predict` takes on the same values.

    Returns
    -------
    onnx_model : onnx.ModelProto
        For `onnx.save`, or after `SerializeToString` for a runtime.

    Raises
    ------
    ValueError
        It names what ONNX cannot express.

    Examples
    --------
    >>> import numpy as np
    >>> from gbdt_hist import HistGBRegressor
    >>> from gbdt_hist.export import to_onnx
    >>> model = HistGBRegressor(max_iter=3).fit([[0], [1]] * 30, [0, 1] * 30)
    >>> [each.name for each in to_onnx(model, dtype=np.float32).graph.output]
    ['prediction']
    """
    known = [each for each in map(np.dtype, ("float64", "float32")) if _is_named(each, dtype)]
    if not known:
        raise ValueError(f"dtype must be np.float64 or np.float32. Got {dtype!r:.60} instead.")
    model = getattr(model, "best_estimator_", model)
    if not isinstance(model, Pipeline):
        return write_model(model, known[0])
    import_extra("skl2onnx", "onnx")
    from ._onnx_pipeline import write_pipeline

    return write_pipeline(model, known[0])


def _is_named(known: np.dtype[Any], given: Any) -> bool:
    try:
        return known == np.dtype(given)
    except (TypeError, ValueError):
        return False
