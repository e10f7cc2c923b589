"""Plots of a fitted estimator. Each draws on `ax`, or on a new figure, and returns the axes."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ._estimators.explain import fitted_model
from ._estimators.parameters import integers
from ._extras import import_extra
from ._model.describe import feature_labels
from ._plots import tree as tree_plot
from ._plots.words import VERBATIM, wrapped_name
from ._training.stopping import TRAIN, VALIDATION

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["plot_importance", "plot_learning_curve", "plot_tree"]

# Beyond this many bars or leaves, a figure outgrows what can be read or rendered.
_MOST_SHOWN = 256
_LEGIBLE = "a plot can show no more"


def plot_importance(model: Any, *, max_features: int = 20, ax: "Axes | None" = None) -> "Axes":
    """Draw `feature_importances_` as bars, the largest first.

    Parameters
    ----------
    model : estimator
        A fitted gbdt_hist estimator. For a pipeline, pass its last step.

    max_features : int, default=20
        The maximum number of features to show, up to 256.

    ax : matplotlib.axes.Axes, default=None
        Where to draw. None is a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from gbdt_hist import HistGBRegressor
    >>> from gbdt_hist.plotting import plot_importance
    >>> X = [{"rooms": 2, "floor": 1}, {"rooms": 3, "floor": 1}] * 30
    >>> ax = plot_importance(HistGBRegressor().fit(X, [700, 900] * 30))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['rooms', 'floor']
    """
    labels = feature_labels(fitted_model(model).schema)
    _check_int("max_features", max_features, 1, _MOST_SHOWN, _LEGIBLE)
    _check_axes(ax)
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


def plot_learning_curve(
    model: Any, *, scoring: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw the scores of `history_` by round, with a line for each set of rows.

    Parameters
    ----------
    model : estimator
        A fitted gbdt_hist estimator with recorded scores. A fit records them if it has early
        stopping, `X_val`, `eval_sets` or a list for `scoring`.

    scoring : str, default=None
        The name of the score to draw. None draws each score in a panel of its own, or only the
        first if `ax` is given.

    ax : matplotlib.axes.Axes, default=None
        Where to draw. None is a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes of the first score that was drawn.

    Examples
    --------
    >>> from gbdt_hist import HistGBRegressor
    >>> from gbdt_hist.plotting import plot_learning_curve
    >>> model = HistGBRegressor(early_stopping=True).fit([[0], [1]] * 30, [10, 20] * 30)
    >>> plot_learning_curve(model).get_ylabel()
    'Loss'
    """
    fitted_model(model)
    _check_axes(ax)
    if not model.history_:
        raise ValueError(
            "The model has no scores by round. Fit it with early_stopping=True, or pass X_val. "
            "An Auto estimator takes neither, and records none."
        )
    names = list(next(iter(model.history_.values())))
    if scoring is not None and scoring not in names:
        raise ValueError(f"scoring must be one of the recorded scores, {names}. Got {scoring!r}.")
    names = names if scoring is None else [scoring]
    panels = [ax] if ax else _new_panels(7, 1 + 3 * len(names), len(names))
    for name, panel in zip(names, panels, strict=False):
        _draw_curves(model, name, panel)
    return panels[0]


def plot_tree(
    model: Any, tree_index: int = 0, *, max_leaves: int = 32, ax: "Axes | None" = None
) -> "Axes":
    """Draw one tree, with its columns and levels, and what each leaf adds to the raw score.

    Parameters
    ----------
    model : estimator
        A fitted gbdt_hist estimator. For a pipeline, pass its last step.

    tree_index : int, default=0
        The tree's number, counted from the end if negative. It belongs to output
        `tree_index % n_trees_per_iteration_`, unless the outputs share their trees.

    max_leaves : int, default=32
        The maximum number of leaves to show, up to 256. If the tree has more, or more than fit
        legibly on `ax`, only its first splits are shown.

    ax : matplotlib.axes.Axes, default=None
        Where to draw. None is a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from gbdt_hist import HistGBRegressor
    >>> from gbdt_hist.plotting import plot_tree
    >>> model = HistGBRegressor(max_iter=3).fit([[0], [1]] * 30, [10, 20] * 30)
    >>> plot_tree(model, tree_index=2).figure.savefig("tree.svg")
    """
    fitted = fitted_model(model)
    n_trees = fitted.forest.n_trees
    _check_int("tree_index", tree_index, -n_trees, n_trees - 1, f"the model has {n_trees} trees")
    _check_int("max_leaves", max_leaves, 2, _MOST_SHOWN, _LEGIBLE)
    _check_axes(ax)
    axes = ax or _new_axes(7, 4)
    tree_plot.draw(fitted, tree_index % n_trees, max_leaves - 1, axes, resize=ax is None)
    return axes


def _check_int(name: str, value: Any, low: int, high: int, reason: str) -> None:
    allowed = integers(low, high)
    if not allowed.holds(value):
        raise ValueError(f"{name} must be {allowed.text}, since {reason}. Got {value!r:.60}.")


def _check_axes(ax: Any) -> None:
    if ax is not None and not isinstance(ax, import_extra("matplotlib.axes", "plot").Axes):
        raise TypeError(
            f"ax must be one matplotlib Axes, not {type(ax).__name__}. "
            "Pass one of those that pyplot.subplots gives, or None for a new figure."
        )


def _draw_curves(model: Any, name: str, ax: "Axes") -> None:
    # The scores of a loss are its negative. A ranker's are NDCG.
    is_loss = name == "loss" and hasattr(model, "loss")
    lines, labels = [], []
    for rows, by_name in model.history_.items():
        scores = by_name[name]
        heights = -scores if is_loss else scores
        lines += ax.plot(np.arange(len(scores)), heights)
        labels.append("training" if rows == TRAIN else rows)
        if rows == VALIDATION and not np.isnan(scores).all():
            # A fit that only watched X_val keeps all its rounds, and the default may add some.
            kept = min(model.best_iteration_, len(scores) - 1)
            best = kept if model.do_early_stopping_ else np.nanargmax(scores)
            lines += ax.plot(best, heights[best], "o", color=lines[-1].get_color())
            labels.append(f"best: round {best}")
    ax.set_xlabel("Round")
    titles = {"loss": "Loss" if is_loss else "NDCG", "score": "Score"}
    ax.set_ylabel(titles.get(name, name), **VERBATIM)
    ax.locator_params(axis="x", integer=True)
    ax.spines[["top", "right"]].set_visible(False)
    # A legend would leave out a name that starts with an underscore, so its texts are set later.
    legend = ax.legend(lines, [" "] * len(lines), frameon=False)
    for line, text, label in zip(lines, legend.get_texts(), labels, strict=True):
        line.set_label(label)
        text.set(text=label, **VERBATIM)


def _new_axes(width: float, height: float) -> "Axes":
    return _new_panels(width, height, 1)[0]


def _new_panels(width: float, height: float, n_panels: int) -> list["Axes"]:
    pyplot = import_extra("matplotlib.pyplot", "plot")
    figure = pyplot.figure(figsize=(width, height), layout="constrained")
    return list(figure.subplots(n_panels, squeeze=False)[:, 0])
