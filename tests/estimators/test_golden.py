import io
import pickle

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone

import gbdt_hist
import gbdt_hist.dask
from gbdt_hist._estimators.saving import FORMAT_VERSION
from tests.golden import FOLDER, SMALL, predictions, rows_for
from tests.golden.__main__ import cases
from tests.golden.pickles import GRADES, MAKERS, QUERIES, X, Y

SAVED = sorted([*FOLDER.glob("*/*.gbdt"), *FOLDER.glob("*/*.pickle")])
UNFITTED = [path for path in SAVED if path.stem.startswith("unfitted")]
FITTED = [path for path in SAVED if path not in UNFITTED]

# A pipeline and a search note the version of scikit-learn that pickled them.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def label(path):
    return f"{path.parent.name}/{path.name}"


def read(path):
    return gbdt_hist.load(path) if path.suffix == ".gbdt" else pickle.loads(path.read_bytes())


def own_names(pickled):
    """The classes and functions of gbdt_hist that a pickle needs, each with its module."""
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            if module.partition(".")[0] == "gbdt_hist":
                names.add((module, name))
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickled)).load()
    return names


@pytest.mark.parametrize("path", FITTED, ids=label)
def test_an_old_model_predicts_the_same_bits(path):
    found = predictions(read(path), path.stem)
    with np.load(path.with_suffix(".npz")) as expected:
        assert "predict" in expected
        for method in expected:
            np.testing.assert_array_equal(found[method], expected[method], strict=True)


@pytest.mark.parametrize("path", UNFITTED, ids=label)
def test_an_old_unfitted_estimator_keeps_its_parameters_and_fits(path):
    model = clone(read(path))
    assert type(model) is type(MAKERS[path.stem]())
    assert SMALL.items() <= model.get_params().items()
    if "dask" in path.stem:
        assert (model.client, model.tree_learner, model.top_k) == (None, "voting", 3)
        model = model.to_local()
    model.fit(X, GRADES, **({"qid": QUERIES} if "ranker" in path.stem else {}))
    assert np.corrcoef(model.predict(X), GRADES)[0, 1] > 0.5


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/function-left-out.pickle")), ids=label)
def test_an_old_model_still_asks_for_the_function_that_was_left_out(path):
    with pytest.raises(ValueError, match="loss was the function squared_error"):
        read(path).fit(X, Y)


def test_the_current_format_has_a_model_of_every_kind():
    folder = FOLDER / f"version{FORMAT_VERSION}"
    assert {path.stem for path in folder.glob("*.gbdt")} == set(cases())
    assert {path.stem for path in folder.glob("*.pickle")} >= set(MAKERS)


def test_a_golden_pickle_covers_every_name_that_a_new_pickle_holds():
    """Users' pickles need these names for ever, and only a golden file notices that one moved."""
    pickles = FOLDER.glob(f"version{FORMAT_VERSION}/*.pickle")
    covered = set().union(*(own_names(path.read_bytes()) for path in pickles))
    public = [getattr(each, name) for each in (gbdt_hist, gbdt_hist.dask) for name in each.__all__]
    objects = [
        each() for each in public if isinstance(each, type) and issubclass(each, BaseEstimator)
    ]
    objects += [make() for make in MAKERS.values()]
    for name, (model, y, arguments) in cases().items():
        objects.append(model.set_params(**SMALL).fit(rows_for(name), y, **arguments))
    assert ("gbdt_hist._estimators.saving", "NotSaved") in covered
    for each in objects:
        assert own_names(pickle.dumps(each)) <= covered
