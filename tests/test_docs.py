"""The manual's examples run, its links lead somewhere, and its list of parameters is current."""

import re
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import model_selection
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import gbdt_hist
from docs.parameters import page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Its examples need a cluster, and tests/cluster runs them on one.
WITH_EXAMPLES = [
    path for path in PAGES if "```python" in path.read_text() and path.name != "clusters.md"
]


def readers_data():
    """What the examples take for granted."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 80, 300), "city": rng.choice(["Oslo", "Rome"], 300)})
    y, years, query = rng.integers(2, size=300), rng.uniform(1, 3, 300), np.arange(300) // 10
    return {
        **{name: getattr(gbdt_hist, name) for name in gbdt_hist.__all__},
        **dict.fromkeys(["X", "X_new", "X_test", "X_val", "batch"], X),
        **dict.fromkeys(["y", "y_val", "claims", "relevance", "relevance_test"], y),
        **dict.fromkeys(["years", "years_new"], years),
        **dict.fromkeys(["query", "query_test"], query),
        "GridSearchCV": model_selection.GridSearchCV,
        "GroupKFold": model_selection.GroupKFold,
        "cross_val_score": model_selection.cross_val_score,
        "make_pipeline": make_pipeline,
        "encoder": FunctionTransformer(),
        "grid": {"histgbclassifier__max_depth": [2, 3]},
        "np": np,
        "sklearn": sklearn,
    }


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=lambda path: path.name)
def test_examples_run(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    matplotlib.use("agg")
    names = readers_data()
    with sklearn.config_context():
        for example in re.findall(r"```python\n(.*?)```", path.read_text(), re.DOTALL):
            exec(compile(example, path.name, "exec"), names)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_to_files(path):
    targets = re.findall(r"\]\((?!https:|#)([^)#]+)", path.read_text())
    assert [target for target in targets if not (path.parent / target).exists()] == []


def test_the_parameters_page_is_current():
    assert (ROOT / "docs/parameters.md").read_text() == page(), "run `python -m docs.parameters`"
