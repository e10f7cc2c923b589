"""Time the scripts of docs/examples.md beside their LightGBM originals, and score both."""

import argparse
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import optuna
from sklearn.metrics import average_precision_score, mean_pinball_loss, roc_auc_score

from benchmarks import script_data

ORIGINALS = Path(__file__).with_name("lightgbm_scripts")
EXAMPLES = Path(__file__).parents[1] / "docs" / "examples.md"
WARM_UP_ROWS = 1000

Variables = dict[str, Any]


class Script(NamedTuple):
    name: str
    data: Callable[[int], Variables]
    rows: int
    metric: str
    score: Callable[[Variables], float]  # From the variables that the script leaves.


def auc(left: Variables) -> float:
    return roc_auc_score(left["new_visits"]["bought"], left["prediction"])


def average_precision(left: Variables) -> float:
    return average_precision_score(left["new_payments"]["fraud"], left["prediction"])


def pinball_loss(left: Variables) -> float:
    pairs = zip(left["forecast"].columns, left["prediction"].T, strict=True)
    y = left["y"][left["test"]]
    return np.mean([mean_pinball_loss(y, column, alpha=quantile) for quantile, column in pairs])


# In the order of the page.
SCRIPTS = [
    Script("competition", script_data.visits, 20_000, "ROC AUC", auc),
    Script("rare_class", script_data.payments, 200_000, "average precision", average_precision),
    Script("forecast", script_data.sales, 100_000, "pinball loss", pinball_loss),
]


def ported_sources() -> list[str]:
    """The page's scripts. Its first example only makes small tables for readers."""
    return re.findall(r"```python\n(.*?)```", EXAMPLES.read_text("utf-8"), re.DOTALL)[1:]


def run(source: str, script: Script, rows: int) -> tuple[float, float]:
    """The seconds and the test score. A first, small run pays for the imports."""
    exec(source, script.data(WARM_UP_ROWS))
    variables = script.data(rows)
    start = time.perf_counter()
    exec(source, variables)
    return time.perf_counter() - start, script.score(variables)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the scripts' names")
    parser.add_argument("--scale", type=float, default=1, help="a factor on the rows")
    options, _ = parser.parse_known_args()  # `make bench` gives all benchmarks the same arguments.
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    print("| Script | Rows | Seconds | Speed over LightGBM | Test score | Ours | LightGBM's |")
    print("|---" * 7 + "|")
    for script, source in zip(SCRIPTS, ported_sources(), strict=True):
        if re.search(options.only, script.name):
            rows = int(script.rows * options.scale)
            original = (ORIGINALS / f"{script.name}.py").read_text("utf-8")
            seconds, score = run(source, script, rows)
            their_seconds, their_score = run(original, script, rows)
            print(
                f"| `{script.name}` | {rows:,} | {seconds:.2f} | {their_seconds / seconds:.2f} "
                f"| {script.metric} | {score:.4f} | {their_score:.4f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
