"""Writes parameters.md and the estimators' docstrings from the declared parameters.

Run it as `python -m docs.parameters`.
"""

import inspect
import re
import textwrap
from collections.abc import Iterable
from dataclasses import Field, fields
from pathlib import Path

from gbdt_hist import (
    AutoHistGBClassifier,
    AutoHistGBRegressor,
    HistGBClassifier,
    HistGBRanker,
    HistGBRegressor,
)
from gbdt_hist._auto.base import BaseAutoHistGB
from gbdt_hist._estimators.parameters import allowed_text
from gbdt_hist._estimators.settings import SharedParameters
from gbdt_hist.dask import DaskHistGBClassifier, DaskHistGBRanker, DaskHistGBRegressor

LOCAL = HistGBClassifier, HistGBRegressor, HistGBRanker
AUTO = AutoHistGBClassifier, AutoHistGBRegressor
ON_DASK = DaskHistGBClassifier, DaskHistGBRegressor, DaskHistGBRanker


def section(title: str, parameters: Iterable[Field]) -> str:
    rows = "".join(
        f"| `{each.name}` | `{each.default!r}` | {allowed_text(each)} | {each.metadata['doc']} |\n"
        for each in parameters
    )
    header = "| Parameter | Default | Allowed | Meaning |\n|---|---|---|---|\n"
    return f"\n## {title}\n\n{header}{rows}" if rows else ""


def others_of(estimator: type) -> str:
    shared = {each.name for each in fields(BaseAutoHistGB)}
    names = [f"`{each.name}`" for each in fields(estimator) if each.name not in shared]
    return f"{', '.join(names)} of {estimator.__name__.removeprefix('Auto')}"


def page() -> str:
    shared = fields(SharedParameters)
    own = (
        section(estimator.__name__, (each for each in fields(estimator) if each not in shared))
        for estimator in LOCAL
    )
    return (
        "# Parameters\n\n<!-- Written by `python -m docs.parameters`. -->\n\n"
        "A parameter of a feature that is switched off has no effect, so grids may mix them.\n"
        + section("HistGBClassifier, HistGBRegressor and HistGBRanker", shared)
        + "".join(own)
        + section("Auto estimators", fields(BaseAutoHistGB))
        + "\nThey also take "
        + "; ".join(map(others_of, AUTO))
        + ".\n"
    )


def numpydoc(parameters: Iterable[Field]) -> str:
    entries = [
        textwrap.fill(
            f"{each.name} : {allowed_text(each)}, default={each.default!r}",
            90,
            subsequent_indent=" " * 8,
        ).replace("\n", " \\\n")
        + "\n"
        + textwrap.indent(textwrap.fill(each.metadata["doc"], 88), "    ")
        for each in sorted(parameters, key=lambda each: bool(each.kw_only))
    ]
    return textwrap.indent("\n\n".join(entries), "    ") + "\n"


def generated_files() -> dict[Path, str]:
    """What each file must hold."""
    files = {Path(__file__).with_suffix(".md"): page()}
    listed = {estimator: fields(estimator) for estimator in LOCAL + AUTO}
    for estimator, local in zip(ON_DASK, LOCAL, strict=True):
        listed[estimator] = [each for each in fields(estimator) if each not in fields(local)]
    for estimator, parameters in listed.items():
        path = Path(inspect.getfile(estimator))
        source = files.get(path) or path.read_text("utf-8")
        pattern = (
            rf'class {estimator.__name__}\(.*?Parameters\n +-+\n(.*?)(?:    """|\n    Attributes\n)'
        )
        start, stop = re.search(pattern, source, re.DOTALL).span(1)
        files[path] = source[:start] + numpydoc(parameters) + source[stop:]
    return files


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text, "utf-8")
