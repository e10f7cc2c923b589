"""Writes parameters.md from the estimators' declarations: `python -m docs.parameters`."""

from collections.abc import Iterable
from dataclasses import Field, fields
from pathlib import Path

from gbdt_hist import HistGBClassifier, HistGBRanker, HistGBRegressor
from gbdt_hist._estimators.parameters import allowed_text
from gbdt_hist._estimators.settings import SharedParameters


def section(title: str, parameters: Iterable[Field]) -> str:
    rows = "".join(
        f"| `{each.name}` | `{each.default!r}` | {allowed_text(each)} | {each.metadata['doc']} |\n"
        for each in parameters
    )
    header = "| Parameter | Default | Allowed | Meaning |\n|---|---|---|---|\n"
    return f"\n## {title}\n\n{header}{rows}" if rows else ""


def page() -> str:
    shared = fields(SharedParameters)
    own = (
        section(estimator.__name__, (each for each in fields(estimator) if each not in shared))
        for estimator in (HistGBClassifier, HistGBRegressor, HistGBRanker)
    )
    return (
        "# Parameters\n\n<!-- Written by `python -m docs.parameters`. -->\n\n"
        "A parameter of a feature that is switched off has no effect, so grids may mix them.\n"
        + section("All estimators", shared)
        + "".join(own)
    )


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page())
