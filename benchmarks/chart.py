"""Draw the README's chart from the file that `benchmarks.fit --results` wrote."""

import argparse
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.fit import TIMED
from benchmarks.report import never_flattering
from benchmarks.results import Results

CHART = Path(__file__).parents[1] / "docs" / "speed.svg"


def spelled_out(name: str) -> str:
    """`1Mx28-31leaves-1t` becomes `1M rows x 28, 31 leaves, 1 thread`."""
    name = re.sub(r"^(\d+[kM])x", r"\1 rows x ", name)
    name = name.replace("-1t", "-1 thread").replace("-2t", "")
    return re.sub(r"(\d)([a-z]{2})", r"\1 \2", name).replace("-", ", ")


def draw(results: Results) -> plt.Figure:
    figure, axes = plt.subplots(figsize=(7.5, 4.6), layout="constrained")
    places = np.arange(len(TIMED))
    series = [
        ("over the fastest peer", results.over_fastest, "#1b6ca8", -0.2),
        ("over LightGBM", results.over_lightgbm, "#a9c7dd", 0.2),
    ]
    for label, ratio_of, colour, shift in series:
        ratios = [ratio_of(workload) for workload in TIMED]
        bars = axes.barh(places + shift, ratios, height=0.4, color=colour, label=label)
        axes.bar_label(bars, [*map(never_flattering, ratios)], padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(places, [spelled_out(workload.name) for workload in TIMED])
    axes.set_ylim(len(TIMED) - 0.4, -0.6)
    axes.set_xlabel("Times as fast at fitting (equal settings, two threads unless stated)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    measured = Results()
    measured.read(parser.parse_args().results)
    with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "gbdt_hist"}):
        draw(measured).savefig(CHART, metadata={"Date": None})
