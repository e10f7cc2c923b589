"""Takes LightGBM's text model apart. Nothing that the text claims is trusted."""

import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _lightgbm_format as lightgbm

_PANDAS_KEY = "pandas_categorical:"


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

    def words(self, name: str, size: int | None = None) -> list[str]:
        self.require(name in self.fields, f"no {name}")
        words = list(filter(None, self.fields[name].split(" ")))
        self.require(size in (None, len(words)), f"{len(words)} values of {name} for {size}")
        return words

    def floats(self, name: str, size: int) -> np.ndarray:
        return self._numbers(name, size, np.float64)

    def integers(self, name: str, size: int, low: int = 0, high: int = 2**31 - 1) -> np.ndarray:
        values = self._numbers(name, size, np.int64)
        self.require(((low <= values) & (values <= high)).all(), f"{name} out of range")
        return values

    def integer(self, name: str, low: int = 0) -> int:
        return self.integers(name, 1, low).item()

    def _numbers(self, name: str, size: int, dtype: type) -> np.ndarray:
        words = self.words(name, size)
        try:
            values: np.ndarray = np.array(words, dtype=dtype)
        except (ValueError, OverflowError):
            raise damaged(f"{self.title} has an unreadable {name}") from None
        self.require(not np.isnan(values).any(), f"NaN in {name}")
        return values


class TreeBlock(Block):
    """A tree, with what each of its splits decides by."""

    def __init__(self, title: str, text: str, n_features: int) -> None:
        super().__init__(title, text)
        self.n_splits = self.integer("num_leaves", low=1) - 1
        self.features = self.integers("split_feature", self.n_splits, 0, n_features - 1)
        self.decisions = self.integers("decision_type", self.n_splits, 0, 11)
        self.thresholds = self.floats("threshold", self.n_splits)
        #: Per categorical split, the categories that go left.
        self.sets = self._sets(np.flatnonzero(self.decisions & lightgbm.CATEGORICAL))

    def _sets(self, splits: np.ndarray) -> dict[int, np.ndarray]:
        if len(splits) == 0:
            return {}
        splits = splits[self.thresholds[splits].argsort()]
        is_each_once = np.array_equal(self.thresholds[splits], np.arange(len(splits)))
        self.require(is_each_once, "a categorical threshold that is no set of its own")
        bounds = self.integers("cat_boundaries", len(splits) + 1)
        self.require(bounds[0] == 0 and (np.diff(bounds) >= 0).all(), "cat_boundaries out of order")
        words = np.split(self.integers("cat_threshold", bounds[-1], 0, 2**32 - 1), bounds[1:-1])
        return dict(zip(splits.tolist(), map(lightgbm.unpack_set, words), strict=True))


@dataclass(frozen=True)
class Document:
    n_features: int
    header: Block
    trees: list[TreeBlock]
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
    body, _, tail = text.replace("\r\n", "\n").partition("\nend of trees\n")
    if not body.startswith("tree\n"):
        raise damaged("its first line is not 'tree'. Pass the contents of a file, not its name")
    last_line = tail.strip().rpartition("\n")[2]
    has_end = "\nend of parameters" in tail or last_line.startswith(_PANDAS_KEY)
    if not has_end or _PANDAS_KEY.startswith(last_line):
        raise damaged("it is cut short")
    first, *others = re.split(r"\nTree=\d+(?=\n)", body)
    header = Block("the header", first)
    n_features = header.integer("max_feature_idx") + 1
    trees = [TreeBlock(f"tree {index}", each, n_features) for index, each in enumerate(others)]
    header.require(trees, "no trees after it")
    if "tree_sizes" in header.fields:
        header.words("tree_sizes", len(trees))
    parameters = dict(re.findall(r"^\[(\w+): (.*)\]$", tail, re.MULTILINE))
    return Document(n_features, header, trees, parameters, _pandas_categories(tail))


def _pandas_categories(tail: str) -> list[list[Any]]:
    _, found, text = tail.rpartition(f"\n{_PANDAS_KEY}")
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
