"""Whether another build or platform fits the same models, to the bit.

`python -m tests.same_bits write FILE` stores fits of every kind with digests, and `check FILE`
repeats them. The inputs are stored too, since NumPy's sine and exponential differ between machines.
"""

import hashlib
import pickle
import sys
from pathlib import Path

from sklearn.base import clone

from gbdt_hist import HistGBClassifier
from gbdt_hist._core import histogram
from tests.core.engine import mixed_problem
from tests.problems import TASKS, problem, raw_scores


def fits():
    # A callable loss is only as portable as its own arithmetic.
    for task in sorted(set(TASKS) - {"callable"}):
        for n_rows in (700, 9000):
            case = problem(task, n_rows)
            yield case.model(max_iter=5, early_stopping=True), case.X, case.y, case.extra
    X, y = mixed_problem(40_000)
    for parameters in ({}, {"goss_a": 0.2, "max_leaf_nodes": 100, "l1_regularization": 1.0}):
        model = HistGBClassifier(max_iter=5, categorical_features=[0, 1, 2], **parameters)
        yield model, X, y > 0, {}


def digest(unfitted, X, y, arguments):
    model = clone(unfitted).set_params(random_state=0, n_jobs=2).fit(X, y, **arguments)
    forest = model._model.forest
    results = forest.splits, forest.leaves, model.validation_score_, raw_scores(model, X)
    predictions = getattr(model, "predict_proba", model.predict)(X)
    arrays = *results, predictions, model.shap_values(X[:50])
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def write(path):
    path.write_bytes(pickle.dumps([(fit, digest(*fit)) for fit in fits()]))


def check(path):
    stored = pickle.loads(path.read_bytes())
    different = [fit[0] for fit, expected in stored if digest(*fit) != expected]
    assert not different, different
    print(f"{len(stored)} fits have the same bits with {histogram.__file__}")


if __name__ == "__main__":
    {"write": write, "check": check}[sys.argv[1]](Path(sys.argv[2]))
