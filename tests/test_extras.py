"""Optional dependencies load only on use, and a missing one names the extra that installs it."""

import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

from gbdt_hist import export, mpi, plotting
from tests.problems import problem

ROOT = Path(__file__).parents[1]
#: By extra, the module that it installs and something that needs it.
USES = {
    "dask": ("distributed", lambda model: import_module("gbdt_hist.dask")),
    "mlflow": ("mlflow", lambda model: import_module("gbdt_hist.mlflow")),
    "mpi": ("mpi4py.MPI", lambda model: mpi.fit(model, None, None)),
    "onnx": ("onnx", export.to_onnx),
    "plot": ("matplotlib.pyplot", plotting.plot_tree),
    "shap": ("shap", lambda model: import_module("gbdt_hist.shap")),
}


def test_importing_and_fitting_load_nothing_optional():
    script = """
import contextlib, sys
import sklearn.metrics  # It loads pandas where that is installed, as callbacks load rich.
with contextlib.suppress(ImportError):
    import sklearn.callback
before = set(sys.modules)
from gbdt_hist import HistGBClassifier, export, mpi, plotting
HistGBClassifier().fit([["a", 1.0], [None, 2.0]], ["no", "yes"]).predict([["a", None]])
print(*{name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "gbdt_hist" in loaded
    packages = {name for name in loaded if not name.startswith("_")}  # Cython adds some of those.
    assert packages <= {"gbdt_hist", "joblib", "narwhals", "numpy", "scipy", "sklearn"}


def test_only_callbacks_need_a_recent_scikit_learn():
    script = """
import sys
import sklearn.model_selection
sys.modules["sklearn.callback"] = None
from gbdt_hist import HistGBRegressor
print(HistGBRegressor(max_iter=3).fit([[0], [1]] * 30, [0, 1] * 30).n_iter_)
HistGBRegressor().set_callbacks()
"""
    result = subprocess.run([sys.executable, "-c", script], text=True, capture_output=True)
    assert result.stdout.split() == ["3"]
    assert "ImportError: Callbacks need scikit-learn 1.9" in result.stderr


@pytest.mark.parametrize("extra", USES)
def test_a_missing_dependency_names_its_extra(extra, monkeypatch):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert extra in project["optional-dependencies"]
    module, use = USES[extra]
    monkeypatch.setitem(sys.modules, module, None)
    for name in "gbdt_hist.dask", "gbdt_hist.mlflow", "gbdt_hist.shap":
        monkeypatch.delitem(sys.modules, name, raising=False)
    with pytest.raises(ModuleNotFoundError, match=rf"pip install '\.\[{extra}\]'"):
        use(problem("binary").fit())
