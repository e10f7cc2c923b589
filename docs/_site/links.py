"""Makes the site's navigation from the plain links that also work in the repository."""

import re
from pathlib import Path

from docutils import nodes
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx

DOCS = Path(__file__).parents[1]
#: By its last part, each name that the reference lists. `fit` would be taken for the estimators'.
PUBLIC = {
    name.rpartition(".")[2]: name
    for name in re.findall(r"~(gbdt_hist\.\S+)", (DOCS / "reference.md").read_text("utf-8"))
    if not name.endswith(".fit")
}


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("source-read", _rewrite)
    app.connect("doctree-read", _link_public_names)
    return {"parallel_read_safe": True}


def _rewrite(app: Sphinx, name: str, source: list[str]) -> None:
    if name == "index":
        source[0] += "".join(map(_toctree, source[0].split("\n## ")[1:]))
    if name == "changelog":
        source[0] = (DOCS.parent / "CHANGELOG.md").read_text("utf-8").replace("](docs/", "](")
    source[0] = source[0].replace("../CHANGELOG.md", "changelog.md")


def _toctree(section: str) -> str:
    """A part of the sidebar, with the pages that begin the rows of a section's table."""
    pages = re.findall(r"^\| \[(.*?)\]\(([\w/-]+)\.md\)", section, re.MULTILINE)
    entries = "".join(f"{title} <{page}>\n" for title, page in pages)
    caption = section.partition("\n")[0]
    return f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}```\n" if pages else ""


def _link_public_names(app: Sphinx, page: nodes.document) -> None:
    """Link code such as `to_onnx` to its page of the reference."""
    for code in list(page.findall(nodes.literal)):
        text = code.astext()
        name = text if text in PUBLIC.values() else PUBLIC.get(text)
        if name and not isinstance(code.parent, pending_xref | nodes.reference | nodes.title):
            link = pending_xref("", code.deepcopy(), refdomain="py", reftype="obj", reftarget=name)
            code.replace_self(link)
