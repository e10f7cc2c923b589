"""Parses LightGBM's text model, and treats the text as untrusted."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from .._core.common.decimals import read_numbers
from . import _lightgbm_format as lightgbm

_PANDAS_KEY = "pandas_categorical:"
_INT32_MAX = 2**31 - 1


def damaged(reason: str) -> ValueError:
    return ValueError(f"This is not a valid LightGBM text model: {reason}.")


class Block:
    """The `name=value` lines of the header or of one tree."""

    def __init__(self, title: str, text: str) -> None:
        self.title = title
        lines = [line.partition("=") for line in text.split("\n") if line]
        self.fields = {name: value for name, _, value in lines}
        self.require(len(self.fields) == len(lines), "a repeated line")

    def require(self, holds: Any, fault: str) -> None:
        if not holds:
            raise damaged(f"{self.title} has {fault}")

    def words(self, name: str, size: int) -> list[str]:
        if name not in self.fields:
            raise damaged(f"{self.title} has no {name}")
        words = self.fields[name].split(" ")
        words = list(filter(None, words)) if "" in words else words
        if len(words) != size:
            raise damaged(f"{self.title} has {len(words)} values of {name} for {size}")
        return words

    def line(self, name: str, size: int) -> str:
        """Its words with one space between them. Counting spaces is far faster than splitting."""
        line = self.fields.get(name, "")
        return line if line and line.count(" ") + 1 == size else " ".join(self.words(name, size))

    def integers(self, name: str, size: int, low: int = 0, high: int = _INT32_MAX) -> np.ndarray:
        return read_integers([self], name, [size], low, high)

    def integer(self, name: str, low: int = 0) -> int:
        return self.integers(name, 1, low).item()


def read_floats(blocks: Sequence[Block], name: str, sizes: Sequence[int]) -> np.ndarray:
    """A line of each block, end to end. One call for all trees is far faster than one for each."""
    lines = [block.line(name, size) for block, size in zip(blocks, sizes, strict=True)]
    line = " ".join(filter(None, lines))
    try:
        values = read_numbers(line)
    except ValueError:
        values = np.empty(0)
    if len(values) != sum(sizes):
        if len(blocks) > 1:
            for block, size in zip(blocks, sizes, strict=True):
                read_floats([block], name, [size])
        raise damaged(f"{blocks[0].title} has an unreadable {name}")
    require_each(blocks, sizes, ~np.isnan(values), f"NaN in {name}")
    return values


def read_integers(
    blocks: Sequence[Block], name: str, sizes: Sequence[int], low: int = 0, high: int = _INT32_MAX
) -> np.ndarray:
    values = read_floats(blocks, name, sizes)
    require_each(blocks, sizes, (low <= values) & (values <= high), f"{name} out of range")
    integers = values.astype(np.int64)
    require_each(blocks, sizes, integers == values, f"an unreadable {name}")
    return integers


def require_each(
    blocks: Sequence[Block], sizes: Sequence[int], holds: np.ndarray, fault: str
) -> None:
    """Raise for the first block with a false flag. `holds` has `sizes[i]` flags for block `i`."""
    if not holds.all():
        block = blocks[int(np.cumsum(sizes).searchsorted(holds.argmin(), "right"))]
        raise damaged(f"{block.title} has {fault}")


class TreeBlocks:
    """The blocks of all trees, with their parsed splits, numbered across the whole forest."""

    def __init__(self, blocks: list[Block], n_features: int) -> None:
        self.blocks = blocks
        n_leaves = read_integers(blocks, "num_leaves", [1] * len(blocks), low=1)
        self.n_leaves, self.n_splits = n_leaves.tolist(), (n_leaves - 1).tolist()
        self.offsets = np.cumsum([0, *self.n_splits], dtype=np.int64)
        self.features = read_integers(blocks, "split_feature", self.n_splits, 0, n_features - 1)
        self.decisions = read_integers(blocks, "decision_type", self.n_splits, 0, 11)
        self.thresholds = read_floats(blocks, "threshold", self.n_splits)
        #: Per categorical split, the categories that go left.
        self.sets: dict[int, np.ndarray] = {}
        categorical = np.flatnonzero(self.decisions & lightgbm.CATEGORICAL)
        bounds = categorical.searchsorted(self.offsets).tolist()
        for block, (start, stop) in zip(blocks, pairwise(bounds), strict=True):
            if start < stop:
                self.sets |= self._read_sets(block, categorical[start:stop])

    def _read_sets(self, block: Block, splits: np.ndarray) -> dict[int, np.ndarray]:
        splits = splits[self.thresholds[splits].argsort()]
        is_each_once = np.array_equal(self.thresholds[splits], np.arange(len(splits)))
        block.require(is_each_once, "a categorical threshold that is no set of its own")
        bounds = block.integers("cat_boundaries", len(splits) + 1)
        is_in_order = bounds[0] == 0 and (np.diff(bounds) >= 0).all()
        block.require(is_in_order, "cat_boundaries out of order")
        words = np.split(block.integers("cat_threshold", bounds[-1], 0, 2**32 - 1), bounds[1:-1])
        return dict(zip(splits.tolist(), map(lightgbm.unpack_set, words), strict=True))


@dataclass(frozen=True)
class Document:
    n_features: int
    header: Block
    trees: TreeBlocks
    #: The settings of the training, which no prediction depends on.
    parameters: dict[str, str]
    #: The levels of each category column of the training frame, in the order of their codes.
    pandas_categories: list[list[Any]]


def parse(text: str) -> Document:
    if not isinstance(text, str):
        raise TypeError(
            f"Expected the text of a LightGBM model, got {type(text).__name__}. Pass "
            "booster.model_to_string(), or Path(file).read_text(encoding='utf-8')."
        )
    body, tail = _divide(text)
    first, *others = re.split(r"\nTree=\d+(?=\n)", body)
    header = Block("the header", first)
    _check_end(header, tail)
    n_features = header.integer("max_feature_idx") + 1
    header.require(others, "no trees after it")
    blocks = [Block(f"tree {i}", each) for i, each in enumerate(others)]
    if "leaf_parent" in blocks[0].fields and "num_cat" not in blocks[0].fields:
        raise ValueError(
            "A model of LightGBM 2.0.4 or earlier cannot be read: its splits treat zeros and "
            "categories by other rules, which later LightGBM has dropped too. Train it again."
        )
    trees = TreeBlocks(blocks, n_features)
    if "tree_sizes" in header.fields:
        header.words("tree_sizes", len(others))
    parameters = dict(re.findall(r"^\[(\w+): (.*)\]$", tail, re.MULTILINE))
    return Document(n_features, header, trees, parameters, _pandas_categories(tail))


def is_version_2(header: Block) -> bool:
    """Whether LightGBM 2.2 or earlier wrote it. The earliest releases name no version."""
    return header.fields.get("version", "v2") == "v2"


def _divide(text: str) -> tuple[str, str]:
    """The header with the trees, and what follows them."""
    text = text.removeprefix("\N{BYTE ORDER MARK}").lstrip()
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    if text.startswith("{"):
        raise damaged("it is JSON, as dump_model gives. Pass booster.model_to_string()")
    if not text.startswith("tree\n"):
        if "\n" not in text:
            raise damaged("it is one line. Pass the contents of a file, not its name")
        raise damaged(
            f"it starts with {text[:10]!r}, not with the line 'tree'. If it has a byte-order mark, "
            "read the file in the encoding that it has, such as 'utf-8' or 'utf-16'"
        )
    # Before LightGBM 2.2, the importances followed the trees directly.
    for mark in "\nend of trees\n", "\nfeature importances:\n":
        body, found, tail = text.partition(mark)
        if found:
            return body, tail
    raise damaged("it is cut short")


def _check_end(header: Block, tail: str) -> None:
    """Refuse a text truncated after its trees, which may have lost the levels of its columns."""
    last_line = tail.strip().rpartition("\n")[2]
    needs_parameters = not is_version_2(header) or "\nparameters:" in tail
    has_end = "\nend of parameters" in tail or last_line.startswith(_PANDAS_KEY)
    if (needs_parameters and not has_end) or (last_line and _PANDAS_KEY.startswith(last_line)):
        raise damaged(f"it is cut short, or lacks both 'end of parameters' and {_PANDAS_KEY!r}")


def _pandas_categories(tail: str) -> list[list[Any]]:
    _, found, text = f"\n{tail}".rpartition(f"\n{_PANDAS_KEY}")
    try:
        lists = json.loads(text) if found else None
    except (ValueError, RecursionError):
        raise damaged("its pandas_categorical is not JSON") from None
    if lists is None:
        return []
    if not isinstance(lists, list) or not all(isinstance(levels, list) for levels in lists):
        raise damaged("its pandas_categorical is not a list of lists")
    for levels in lists:
        types = set(map(type, levels))
        if not (types <= {str} or types <= {int, float, bool}):
            raise ValueError(
                "The levels of a pandas category column must be all text or all numbers, but "
                f"this model has {levels!r:.200}."
            )
    return lists
