"""Engines that only predict. Each serves a model that LightGBM has fitted."""

import contextlib
import copy
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
from scipy import sparse


class Engine:
    def __init__(self, trainer: Any) -> None:
        self.trainer = trainer

    def fit(self, X: Any, y: np.ndarray) -> Self:
        # The converters print their progress, and stdout is kept for the tables.
        with contextlib.redirect_stdout(sys.stderr):
            self.convert(self.trainer.fit(X, y).booster_, self.trainer.n_jobs)
        return self

    def convert(self, booster: Any, threads: int) -> None:
        raise NotImplementedError

    def predict_native(self, X: Any) -> np.ndarray:
        """The engine's own call, which is what is timed."""
        raise NotImplementedError

    def predict_proba(self, X: Any) -> np.ndarray:
        probabilities = self.predict_native(X).reshape(X.shape[0], -1)
        is_binary = probabilities.shape[1] == 1
        return np.hstack([1 - probabilities, probabilities]) if is_binary else probabilities


class OnnxRuntime(Engine):
    def convert(self, booster: Any, threads: int) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        from onnxmltools import convert_lightgbm
        from onnxmltools.convert.common.data_types import FloatTensorType

        inputs = [("X", FloatTensorType([None, booster.num_feature()]))]
        graph = convert_lightgbm(booster, initial_types=inputs, zipmap=False)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        self.session = onnxruntime.InferenceSession(
            graph.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )

    def predict_native(self, X: Any) -> np.ndarray:
        return self.session.run(["probabilities"], {"X": X})[0]


class Tl2cgen(Engine):
    """Compiles the trees to machine code."""

    def convert(self, booster: Any, threads: int) -> None:
        import tl2cgen
        import treelite

        with TemporaryDirectory() as folder:
            library = Path(folder, "model.so")
            model = treelite.frontend.from_lightgbm(booster)
            tl2cgen.export_lib(model, "gcc", library, {"parallel_comp": 8})
            self.predictor, self.wrap = tl2cgen.Predictor(library, nthread=threads), tl2cgen.DMatrix

    def predict_native(self, X: Any) -> np.ndarray:
        if sparse.issparse(X):
            # Under NumPy 2, TL2cgen 1.0 fails to make this conversion by itself.
            X = copy.copy(X)
            X.indices, X.indptr = X.indices.astype(np.uint32), X.indptr.astype(np.uintp)
        return self.predictor.predict(self.wrap(X))
