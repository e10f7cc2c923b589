"""Models and predictions are the same to the bit whichever vector instructions the kernels use."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

import gbdt_hist
from tests.core.engine import mixed_problem
from tests.problems import TASKS, problem, raw_scores

ROOT = Path(__file__).parents[1]


def fits():
    for task in TASKS:
        for n_rows in (700, 9000):
            case = problem(task, n_rows)
            yield case.fit(max_iter=5, early_stopping=True, random_state=0), case.X
    X, y = mixed_problem(40_000)
    for parameters in ({}, {"goss_a": 0.2, "max_leaf_nodes": 100, "l1_regularization": 1.0}):
        model = gbdt_hist.HistGBClassifier(max_iter=5, categorical_features=[0, 1, 2], **parameters)
        yield model.set_params(random_state=0).fit(X, y > 0), X


def digests():
    for model, X in fits():
        forest = model._model.forest
        results = forest.splits, forest.leaves, model.validation_score_, raw_scores(model, X)
        predictions = getattr(model, "predict_proba", model.predict)(X)
        arrays = *results, predictions, model.shap_values(X[:50])
        yield hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


@pytest.mark.builds
@pytest.mark.parametrize("simd", [0, 1], ids=["baseline", "avx2"])
def test_other_instruction_sets_give_the_same_bits(simd):
    if simd and os.uname().machine != "x86_64":
        pytest.skip("AVX2 is an x86 instruction set")
    base = ROOT / "build" / f"simd-{simd}"
    subprocess.run(
        [sys.executable, "setup.py", "-q", "build", "-b", base, "--build-lib", base / "lib"],
        cwd=ROOT,
        env=os.environ | {"CPPFLAGS": f"-DGBDT_HIST_SIMD={simd}"},
        check=True,
    )
    report = "from tests.test_builds import *; print(gbdt_hist.__file__, *digests(), sep='\\n')"
    location, *found = subprocess.check_output(
        [sys.executable, "-P", "-c", report],
        env=os.environ | {"PYTHONPATH": f"{base / 'lib'}{os.pathsep}{ROOT}"},
        text=True,
    ).splitlines()
    assert Path(location).is_relative_to(base)
    assert found == list(digests())
