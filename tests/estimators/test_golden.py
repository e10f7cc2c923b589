import pickle

import numpy as np
import pytest

from gbdt_hist import load
from gbdt_hist._estimators.saving import FORMAT_VERSION
from tests.golden import FOLDER, predictions
from tests.golden.__main__ import cases

SAVED = sorted([*FOLDER.glob("*/*.gbdt"), *FOLDER.glob("*/*.pickle")])


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_an_old_model_predicts_the_same_bits(path):
    model = load(path) if path.suffix == ".gbdt" else pickle.loads(path.read_bytes())
    found = predictions(model, path.stem)
    with np.load(path.with_suffix(".npz")) as expected:
        assert "predict" in expected
        for method in expected:
            np.testing.assert_array_equal(found[method], expected[method], strict=True)


def test_the_current_format_has_a_model_of_every_kind():
    assert {path.stem for path in FOLDER.glob(f"version{FORMAT_VERSION}/*.gbdt")} == set(cases())
