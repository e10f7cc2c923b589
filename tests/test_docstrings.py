"""Every public name has a complete numpydoc docstring, whose example runs, and a reference page."""

import doctest
import inspect
import os
import pkgutil
import re
from importlib import import_module

import matplotlib
import pytest
from matplotlib import pyplot
from numpydoc.validate import validate

import gbdt_hist
from docs.parameters import generated_files
from tests.cluster.test_dask import local_client
from tests.releases import require_skl2onnx
from tests.test_docs import ROOT

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # MLflow reads it on import.

# As in scikit-learn, a summary starts on the docstring's first line, a result has a name, and an
# extended summary and See Also are optional.
OPTIONAL = {"GL01", "RT02", "ES01", "SA01"}
MODULES = ["gbdt_hist"] + [
    f"gbdt_hist.{each.name}"
    for each in pkgutil.iter_modules(gbdt_hist.__path__)
    if not each.name.startswith("_")
]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(import_module, MODULES)
    for name in module.__all__
    if not name.startswith("_")
}


def is_ours(name, member):
    """`no_callbacks` stands in for a class of scikit-learn's, and has no interface of its own."""
    function = member.fget if isinstance(member, property) else inspect.unwrap(member)
    module = getattr(function, "__module__", "")
    is_public = not name.startswith("_") or name == "__call__"
    return is_public and module.startswith("gbdt_hist.") and not module.endswith("no_callbacks")


def documented():
    """By name, the classes, functions, methods and properties. An inherited one counts once."""
    found = {}
    for name, item in PUBLIC.items():
        if callable(item):
            found[item] = name, item
        for part, member in inspect.getmembers_static(item) if inspect.isclass(item) else ():
            if (inspect.isfunction(member) or isinstance(member, property)) and is_ours(
                part, member
            ):
                found.setdefault(inspect.unwrap(member), (f"{name}.{part}", member))
    return dict(found.values())


DOCUMENTED = documented()
# That of `mpi.fit` needs ranks, and tests/cluster/test_docs.py runs it.
WITH_EXAMPLES = [
    name
    for name, item in DOCUMENTED.items()
    if ">>>" in (item.__doc__ or "") and name != "gbdt_hist.mpi.fit"
]


@pytest.fixture(scope="module")
def scheduler_address():
    with local_client(1, is_default=False, processes=False, protocol="tcp://") as client:
        yield client.scheduler.address


@pytest.mark.parametrize("name", [name for name, item in DOCUMENTED.items() if callable(item)])
def test_the_docstring_is_complete(name):
    assert [error for error in validate(name)["errors"] if error[0] not in OPTIONAL] == []


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_example_runs(name, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    text = inspect.getdoc(DOCUMENTED[name])
    if "import numpy as np, skl2onnx" in text:
        require_skl2onnx()
    given = {each: request.getfixturevalue(each) for each in ["scheduler_address"] if each in text}
    example = doctest.DocTestParser().get_doctest(text, given, name, None, None)
    report = []
    results = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    pyplot.close("all")
    assert not results.failed, "".join(report)


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"~(gbdt_hist\.\S+)", (ROOT / "docs/reference.md").read_text("utf-8"))
    assert sorted(listed) == sorted(PUBLIC)


def test_the_parameters_page_and_the_docstrings_are_current():
    for path, text in generated_files().items():
        assert path.read_text("utf-8") == text, "run `python -m docs.parameters`"
