"""Writes parameters.md and the estimators' docstrings from the declared parameters and attributes.

Run it as `python -m docs.parameters`.
"""

import inspect
import re
import textwrap
from collections.abc import Iterable
from dataclasses import Field, fields
from itertools import groupby, starmap
from pathlib import Path

from docs.attributes import fitted_attributes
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
        "A parameter has no effect while the option that it tunes is off, so a search grid may "
        "include both.\nA *level* is one category of a categorical column. The *raw score* is "
        "the prediction before the link function,\nsuch as a classifier's log-odds.\n"
        + section("HistGBClassifier, HistGBRegressor and HistGBRanker", shared)
        + "".join(own)
        + section("Auto estimators", fields(BaseAutoHistGB))
        + "\nThey also take "
        + "; ".join(map(others_of, AUTO))
        + ".\n"
    )


def entry(head: str, description: str) -> str:
    """One item of a numpydoc section. Its first line can be broken only by a backslash."""
    head = textwrap.fill(head, 90, subsequent_indent=" " * 8).replace("\n", " \\\n")
    return textwrap.indent(
        f"{head}\n{textwrap.indent(textwrap.fill(description, 88), '    ')}\n\n", "    "
    )


def parameter_entries(parameters: Iterable[Field]) -> str:
    return "".join(
        entry(f"{each.name} : {allowed_text(each)}, default={each.default!r}", each.metadata["doc"])
        for each in parameters
    )


def inherited_entries(parameters: Iterable[Field], local: type) -> str:
    """Only the names, as many to an entry as fit on a line."""
    lines = textwrap.wrap(", ".join(each.name for each in parameters), 80)
    return "".join(
        entry(f"{line.rstrip(',')} : various", f"As for `{local.__name__}`.") for line in lines
    )


def sections(estimator: type) -> str:
    """The Parameters and Attributes of a class's docstring."""
    local = dict(zip(ON_DASK, LOCAL, strict=True)).get(estimator)
    inherited = fields(local) if local else ()
    in_order = sorted(fields(estimator), key=lambda each: bool(each.kw_only))
    parameters = "".join(
        inherited_entries(group, local) if is_inherited else parameter_entries(group)
        for is_inherited, group in groupby(in_order, inherited.__contains__)
    )
    attributes = "".join(starmap(entry, fitted_attributes(local or estimator)))
    return f"Parameters\n    ----------\n{parameters}    Attributes\n    ----------\n{attributes}"


def generated_files() -> dict[Path, str]:
    """What each file must hold."""
    files = {Path(__file__).with_suffix(".md"): page()}
    for estimator in LOCAL + AUTO + ON_DASK:
        path = Path(inspect.getfile(estimator))
        source = files.get(path) or path.read_text("utf-8")
        pattern = rf"class {estimator.__name__}\(.*?(Parameters\n +-+\n.*?)    Examples\n"
        start, stop = re.search(pattern, source, re.DOTALL).span(1)
        files[path] = source[:start] + sections(estimator) + source[stop:]
    return files


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text, "utf-8")
