"""Plots of a fitted estimator. Each draws on `ax`, or on a new figure, and returns the axes."""

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils import check_scalar

from ._estimators.explain import fitted_model
from ._extras import import_extra
from ._model.describe import feature_labels
from ._plots import tree as tree_plot
from ._plots.words import VERBATIM, wrapped_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["plot_importance", "plot_learning_curve", "plot_tree"]

# Beyond this many bars or leaves, a figure outgrows what can be read or rendered.
_MOST_SHOWN = 256


def plot_importance(model: Any, *, max_features: int = 20, ax: "Axes | None" = None) -> "Axes":
    """Bars of `feature_importances_` for the `max_features` most important features."""
    labels = feature_labels(fitted_model(model).schema)
    check_scalar(max_features, "max_features", Integral, min_val=1, max_val=_MOST_SHOWN)
    shares = model.feature_importances_
    shown = np.argsort(-shares, kind="stable")[:max_features]
    names = [wrapped_name(labels[feature]) for feature in shown]
    n_lines = max(name.count("\n") for name in names) + 1
    ax = ax or _new_axes(7, 1 + len(shown) * (0.1 + 0.17 * n_lines))
    bars = ax.barh(range(len(shown)), 100 * shares[shown])
    ax.bar_label(bars, fmt="%.1f", padding=3)
    ax.set_yticks(range(len(shown)), names, **VERBATIM)
    ax.set(xlim=(0, 112 * (shares.max() or 1)), ylim=(len(shown) - 0.4, -0.6))
    some = f", top {len(shown)} of {len(labels):,} features" if len(shown) < len(labels) else ""
    ax.set_xlabel(f"Share of the total gain (%){some}", **VERBATIM)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plot_learning_curve(model: Any, *, ax: "Axes | None" = None) -> "Axes":
    """`train_score_` and `validation_score_` by round. Early stopping or `X_val` records them."""
    best_round = fitted_model(model).forest.n_rounds
    curves = {"training": model.train_score_, "validation": model.validation_score_}
    curves = {name: scores for name, scores in curves.items() if len(scores)}
    if not curves:
        raise ValueError(
            "The model has no scores by round. Fit it with early_stopping=True, or pass X_val."
        )
    ax = ax or _new_axes(7, 4)
    # The scores of a loss are its negative. A ranker's are NDCG.
    is_loss = model.scoring == "loss" and hasattr(model, "loss")
    for name, scores in curves.items():
        rounds, heights = np.arange(len(scores)), -scores if is_loss else scores
        (line,) = ax.plot(rounds, heights, label=name)
        if name == "validation":
            # A fit that only watched X_val keeps all its rounds, and the default may add some.
            best = min(best_round, rounds[-1]) if model.do_early_stopping_ else np.nanargmax(scores)
            label = f"best: round {rounds[best]}"
            ax.plot(rounds[best], heights[best], "o", color=line.get_color(), label=label)
    ax.set_xlabel("Round")
    ax.set_ylabel("Loss" if is_loss else _score_name(model.scoring), **VERBATIM)
    ax.locator_params(axis="x", integer=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    return ax


def plot_tree(
    model: Any, tree_index: int = 0, *, max_leaves: int = 32, ax: "Axes | None" = None
) -> "Axes":
    """One tree, with the names of its columns and levels, and what each leaf adds to the raw score.

    Tree `tree_index` belongs to output `tree_index % n_trees_per_iteration_`, unless the outputs
    share their trees. Of a tree with more than `max_leaves` leaves, or more than `ax` can show
    legibly, the first splits are shown.
    """
    fitted = fitted_model(model)
    n_trees = fitted.forest.n_trees
    check_scalar(tree_index, "tree_index", Integral, min_val=-n_trees, max_val=n_trees - 1)
    check_scalar(max_leaves, "max_leaves", Integral, min_val=2, max_val=_MOST_SHOWN)
    axes = ax or _new_axes(7, 4)
    tree_plot.draw(fitted, tree_index % n_trees, max_leaves - 1, axes, resize=ax is None)
    return axes


def _new_axes(width: float, height: float) -> "Axes":
    pyplot = import_extra("matplotlib.pyplot", "plot")
    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def _score_name(scoring: Any) -> str:
    if scoring == "loss":
        return "NDCG"
    return scoring if isinstance(scoring, str) else "Score"
