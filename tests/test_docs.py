"""The manual's examples and notebooks run, and its links lead somewhere."""

import re
import sys
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import matplotlib
import nbformat
import numpy as np
import pytest
import sklearn

from benchmarks.scripts import SCRIPTS, ported_sources
from docs._site.examples import notebook, pages_to_run, run
from tests.releases import needs, require_skl2onnx

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Those of clusters.md need workers, and tests/cluster/test_docs.py runs them.
WITH_EXAMPLES = [
    pytest.param(path, marks=needs("polars", "1.34") if path.name == "large-data.md" else ())
    for path in PAGES
    if "```python" in path.read_text("utf-8")
    and path not in [ROOT / "docs/clusters.md", *pages_to_run()]
]


def name_of(path):
    return path.relative_to(ROOT).as_posix()


def examples(path):
    return re.findall(r"```python\n(.*?)```", path.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=name_of)
def test_examples_run(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path.as_posix()}/mlflow.db")
    matplotlib.use("agg")
    script = ModuleType("example")  # In a module, pickle can find an example's functions.
    monkeypatch.setitem(sys.modules, script.__name__, script)
    with sklearn.config_context():
        for example in examples(path):
            if "sklearn.callback" in example and not find_spec("sklearn.callback"):
                continue
            if "import skl2onnx" in example:
                require_skl2onnx()
            exec(compile(example, path.name, "exec"), vars(script))


def test_the_ported_scripts_run_on_the_benchmarks_tables(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    for script, source, rows in zip(SCRIPTS, ported_sources(), [200, 600, 1000], strict=True):
        variables = script.data(rows)
        exec(source, variables)
        assert np.isfinite(script.score(variables))


@pytest.mark.parametrize("path", pages_to_run(), ids=name_of)
def test_notebooks_run_as_they_stand(path):
    page = path.read_text("utf-8")
    cells = notebook(page)
    nbformat.validate(cells)
    code = [cell.source for cell in cells.cells if cell.cell_type == "code"]
    assert code == [example.strip() for example in examples(path)]
    assert not any(re.search(r"\]\((?!https:|#)", cell.source) for cell in cells.cells)
    results = run(code, path.name)
    assert sum(bool(result.plots) for result in results) >= page.count("](plots/")


@pytest.mark.parametrize("path", PAGES, ids=name_of)
def test_links_lead_to_files_and_headings(path):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        target = path.parent / name if name else path
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
