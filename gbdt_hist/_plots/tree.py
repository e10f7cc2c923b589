"""Draws a tree from left to right, so that long names and many leaves both have room."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from .._model.describe import mean_below, sum_below
from .._model.forest import Forest
from .._model.model import Model
from .words import VERBATIM, leaf_text, question

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.text import Text

# Lengths are in points.
_FONT_SIZE, _SMALLEST_FONT_SIZE = 9, 6
_COLUMN_GAP, _ROW_GAP = 40, 13
_GREY = np.array([0.96, 0.96, 0.96])
_BLUE, _ORANGE = np.array([0.5, 0.7, 0.9]), np.array([0.98, 0.68, 0.42])


@dataclass
class Box:
    text: str
    colour: np.ndarray
    depth: int
    #: The boxes for yes and for no.
    children: list["Box"] = field(default_factory=list)
    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0


def draw(model: Model, tree_index: int, n_splits: int, ax: "Axes", *, resize: bool) -> None:
    """Either the figure takes the size of the tree, or the tree is made to fit the axes.

    For that the text shrinks while it stays legible, and then the last splits are left out.
    """
    n_splits = min(n_splits, len(model.forest.tree(tree_index).splits))
    room = _points(ax)
    while True:
        boxes = _make_boxes(model, tree_index, n_splits)
        _measure(boxes, ax)
        size = np.array(_arrange(boxes)) + _ROW_GAP
        font_size = _FONT_SIZE * (1 if resize else min(1, *(room / size)))
        if font_size >= _SMALLEST_FONT_SIZE or n_splits <= 1:
            break
        n_splits = n_splits * 4 // 5
    _paint(boxes, ax, font_size)
    ax.set(xlim=(-_ROW_GAP, size[0] - _ROW_GAP), ylim=(size[1] - _ROW_GAP, -_ROW_GAP))
    ax.set_axis_off()
    if resize:
        figure = ax.get_figure(root=True)
        assert figure is not None
        figure.set_layout_engine("none")
        figure.set_size_inches(*size / 72)
        ax.set_position((0, 0, 1, 1))


def _make_boxes(model: Model, tree_index: int, n_splits: int) -> list[Box]:
    """The first `n_splits` splits and the nodes under them, parents first, from top to bottom."""
    tree = model.forest.tree(tree_index)
    alone = Forest.from_trees(np.zeros(model.forest.leaf_width), [tree])
    values, counts = alone.values, tree.leaves["count"]
    n_leaves = sum_below(alone, np.ones(len(values)))
    means = np.column_stack([mean_below(alone, each) for each in values.T])
    scale = np.abs(values).max() or 1.0
    boxes: list[Box] = []
    stack: list[tuple[int, Box | None]] = [(0 if len(tree.splits) else ~0, None)]
    while stack:
        node, parent = stack.pop()
        box = Box("", _GREY, parent.depth + 1 if parent else 0)
        if 0 <= node < n_splits:
            box.text, yes_left = question(tree, node, model.schema, model.forest.splits)
            left, right = tree.splits[["left", "right"]][node].tolist()
            stack += [(right, box), (left, box)] if yes_left else [(left, box), (right, box)]
        else:
            value = values[~node] if node < 0 else means[node]
            count = counts[~node] if node < 0 else tree.splits["count"][node]
            box.text = leaf_text(
                value, tree.terms[tree.terms["leaf"] == ~node], count, model.schema
            )
            box.text += f"\nmean of {n_leaves[node]:,.0f} leaves" if node >= 0 else ""
            largest = value[np.abs(value).argmax()]
            box.colour = 1 - abs(largest) / scale * (1 - (_ORANGE if largest > 0 else _BLUE))
        if parent:
            parent.children.append(box)
        boxes.append(box)
    return boxes


def _measure(boxes: list[Box], ax: "Axes") -> None:
    for box in boxes:
        text = _write(ax, 0, 0, box.text, _FONT_SIZE)
        box.width, box.height = _points(text)
        text.remove()


def _points(artist: "Axes | Text") -> np.ndarray:
    """The width and the height."""
    assert artist.figure is not None
    return np.multiply(artist.get_window_extent().size, 72 / artist.figure.dpi)


def _paint(boxes: list[Box], ax: "Axes", font_size: float) -> None:
    for box in boxes:
        frame = {"boxstyle": "round,pad=0.4", "fc": box.colour.clip(0, 1), "ec": "0.6", "lw": 0.7}
        _write(ax, box.x, box.y, box.text, font_size, bbox=frame, color="black", va="center")
        for child, answer, side in zip(
            box.children, ("yes", "no"), ("bottom", "top"), strict=False
        ):
            bend = child.x - 0.7 * _COLUMN_GAP
            ax.plot([box.x, bend, bend, child.x], [box.y, box.y, child.y, child.y], c="0.6", lw=0.8)
            _write(ax, bend + 3, child.y, answer, font_size, color="0.45", va=side)


def _write(ax: "Axes", x: float, y: float, text: str, size: float, **style: object) -> "Text":
    return ax.text(x, y, text, {**VERBATIM, **style}, fontsize=size, ha="left")


def _arrange(boxes: list[Box]) -> tuple[float, float]:
    """Place the boxes: a column for each depth, a row for each end. Returns the whole size."""
    depths = [box.depth for box in boxes]
    widths = np.zeros(max(depths) + 1)
    np.maximum.at(widths, depths, [box.width for box in boxes])
    starts = np.cumsum([0, *(widths + _COLUMN_GAP)])
    # A split lies between two rows of its own, so rows of half its height keep its column clear.
    pitch = max((box.height + _ROW_GAP) / (2 if box.children else 1) for box in boxes)
    ends = [box for box in boxes if not box.children]
    for row, box in enumerate(ends):
        box.y = (row + 0.5) * pitch
    for box in reversed(boxes):
        box.x = starts[box.depth]
        if box.children:
            box.y = (box.children[0].y + box.children[1].y) / 2
    return starts[-1] - _COLUMN_GAP + _ROW_GAP, len(ends) * pitch + _ROW_GAP
