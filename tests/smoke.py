"""Run as a script, this checks an installed package that has none of the optional dependencies."""

import pickle

from sklearn.datasets import load_digits

import gbdt_hist

if __name__ == "__main__":
    X, y = load_digits(return_X_y=True)
    model = gbdt_hist.HistGBClassifier(n_jobs=2).fit(X[::2], y[::2])
    accuracy = pickle.loads(pickle.dumps(model)).score(X[1::2], y[1::2])
    assert accuracy > 0.9, accuracy
    print(f"{gbdt_hist.__file__}: accuracy {accuracy:.3f}")
