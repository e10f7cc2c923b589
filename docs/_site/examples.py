"""Runs the pages that carry `MARK`, shows their results, and offers each as a notebook.

Such a page's examples must need nothing but each other. A picture under `plots/` that follows an
example is a copy of its last plot, for readers of the repository. The site shows fresh plots in
its place, and `python -m docs._site.examples` draws the copies again.
"""

import ast
import contextlib
import io
import re
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import jupytext
import matplotlib
from matplotlib import pyplot
from nbformat import NotebookNode
from PIL import Image
from sphinx.application import Sphinx

DOCS = Path(__file__).parents[1]
MARK = "<!-- The site runs this page. -->"
_COPY = r"\n\n!\[(?P<title>[^\]]*)\]\((?P<copy>[./]*plots/[^)]*)\)"
_EXAMPLE = re.compile(rf"(?P<block>```python\n(?P<code>.*?)```)(?:{_COPY})?", re.DOTALL)


@dataclass
class Result:
    """What a notebook would show under an example."""

    text: str = ""
    plots: list[bytes] = field(default_factory=list)

    def take_plots(self) -> None:
        for number in pyplot.get_fignums():
            png = io.BytesIO()
            pyplot.figure(number).savefig(png, format="png", bbox_inches="tight")
            self.plots.append(png.getvalue())
        pyplot.close("all")


def run(examples: list[str], name: str) -> list[Result]:
    """Run the examples one after another, as a new script in an empty folder."""
    matplotlib.use("agg")
    script = ModuleType("example")  # In a module, pickle can find an example's functions.
    sys.modules[script.__name__] = script
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return [_run_example(code, name, vars(script)) for code in examples]


def notebook(page: str) -> NotebookNode:
    """The page as a notebook. That travels alone, so links to other pages become plain text."""
    page = re.sub(_COPY, "", page.replace(MARK, ""))
    cells = jupytext.reads(re.sub(r"\[([^\]]*)\]\([\w./-]*\.md[^)]*\)", r"\1", page), "md")
    cells.metadata = {
        "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}
    }
    return cells


def pages_to_run() -> list[Path]:
    return [path for path in sorted(DOCS.rglob("*.md")) if MARK in path.read_text("utf-8")]


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("source-read", _add_results)
    return {"parallel_read_safe": True}


def _run_example(code: str, name: str, variables: dict) -> Result:
    result, tree, printed = Result(), ast.parse(code, name), io.StringIO()
    last = tree.body.pop().value if isinstance(tree.body[-1], ast.Expr) else ast.Constant(None)
    # shap draws on the current figure, and counts on `show` to end it.
    with patch.object(pyplot, "show", result.take_plots), contextlib.redirect_stdout(printed):
        exec(compile(tree, name, "exec"), variables)
        expression = ast.fix_missing_locations(ast.Expression(last))
        value = eval(compile(expression, name, "eval"), variables)
    result.take_plots()
    result.text = printed.getvalue() + ("" if value is None or result.plots else repr(value))
    return result


def _results(page: str, name: str) -> Iterator[tuple[re.Match, Result]]:
    examples = list(_EXAMPLE.finditer(page))
    return zip(examples, run([each["code"] for each in examples], name), strict=True)


def _add_results(app: Sphinx, name: str, source: list[str]) -> None:
    page = source[0]
    if MARK not in page:
        return
    folder, name = Path(app.srcdir, "generated"), name.replace("/", "-")
    jupytext.write(notebook(page), folder / f"{name}.ipynb")
    shown = {}
    for example, result in _results(page, f"{name}.md"):
        parts = [example["block"]]
        if result.text:
            parts.append(f"```{{code-block}} text\n:class: output\n\n{result.text.rstrip()}\n```")
        for number, png in enumerate(result.plots):
            path = folder / f"{name}-{len(shown)}-{number}.png"
            path.write_bytes(png)
            parts.append(f"![{example['title'] or 'The plot'}](/generated/{path.name})")
        shown[example.start()] = "\n\n".join(parts)
    page = _EXAMPLE.sub(lambda example: shown[example.start()], page)
    download = f"{{download}}`Download this page as a notebook </generated/{name}.ipynb>`"
    source[0] = page.replace(MARK, download)


if __name__ == "__main__":
    for path in pages_to_run():
        for example, result in _results(path.read_text("utf-8"), path.name):
            if example["copy"]:
                picture = Image.open(io.BytesIO(result.plots[-1])).convert("RGB")
                picture.quantize(128).save(path.parent / example["copy"], optimize=True)
