"""Seeded problems of any size: float32 features, a random nonlinear signal, and noise."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator, default_rng
from scipy import sparse

from benchmarks.dataset import Dataset, Kind

TEST_ROWS = 50_000
SIGNAL_TERMS = 40
SIGNAL_TO_NOISE = 2.0  # A ratio of standard deviations.


def dense(
    rows: int, features: int, kind: Kind = "binary", classes: int = 2, test_rows: int = TEST_ROWS
) -> Dataset:
    """Continuous features, a third of them skewed."""
    rng = default_rng(0)
    latent = rng.standard_normal((features, rows + test_rows), dtype=np.float32)
    y = draw_target(rng, latent, kind, classes)
    latent[::3] = np.exp(latent[::3])
    return hold_out(kind, np.ascontiguousarray(latent.T), y, rows)


def mixed(rows: int, features: int) -> Dataset:
    """Half the features are integers of 2 to 100 values, and a third have missing values."""
    rng = default_rng(0)
    latent = rng.standard_normal((features, rows + TEST_ROWS), dtype=np.float32)
    y = draw_target(rng, latent, "binary")
    integers = latent[::2]
    for column, values in zip(integers, np.geomspace(2, 100, len(integers)).round(), strict=True):
        column[:] = np.clip(np.floor((column / 5 + 0.5) * values), 0, values - 1)
    for column in latent[::3]:
        column[rng.random(column.size) < rng.uniform(0.05, 0.4)] = np.nan
    return hold_out("binary", np.ascontiguousarray(latent.T), y, rows)


def one_hot(rows: int, variables: int, levels: int, as_dense: bool = False) -> Dataset:
    """Indicator columns of categorical variables whose levels follow Zipf's law."""
    rng = default_rng(0)
    codes = np.stack([draw_zipf(rng, levels, rows + TEST_ROWS) for _ in range(variables)])
    effects = rng.standard_normal((variables, levels), dtype=np.float32)
    y = draw_target(rng, np.take_along_axis(effects, codes, axis=1), "binary")
    X = count_columns(codes.T + levels * np.arange(variables), variables * levels)
    return hold_out("binary", X.toarray() if as_dense else X, y, rows)


def many_levels(rows: int, classes: int) -> Dataset:
    """Ten categorical columns of 40 to 400 levels, each with an effect on every class."""
    rng = default_rng(0)
    n_rows = rows + TEST_ROWS // 5
    columns, scores = {}, rng.gumbel(size=(n_rows, classes))
    for index, levels in enumerate(np.geomspace(40, 400, 10).astype(int)):
        codes = draw_zipf(rng, levels, n_rows)
        columns[f"level{index}"] = pd.Categorical(codes)
        scores += rng.normal(scale=SIGNAL_TO_NOISE / np.sqrt(10), size=(levels, classes))[codes]
    return hold_out("multiclass", pd.DataFrame(columns), scores.argmax(axis=1), rows)


def word_counts(rows: int, vocabulary: int, words: int = 100) -> Dataset:
    """Texts of `words` words under Zipf's law. Repeats leave about 80 non-zeros in 100."""
    rng = default_rng(0)
    X = count_columns(draw_zipf(rng, vocabulary, (rows + TEST_ROWS, words)), vocabulary)
    # Each hidden topic is a weighted count of a twentieth of the vocabulary.
    loadings = rng.standard_normal((vocabulary, 10), dtype=np.float32)
    loadings *= rng.random(loadings.shape) < 0.05
    topics = standardize(np.ascontiguousarray((X @ loadings).T))
    return hold_out("binary", X, draw_target(rng, topics, "binary"), rows)


def draw_target(rng: Generator, latent: np.ndarray, kind: Kind, classes: int = 2) -> np.ndarray:
    """A noisy function of `latent`, which has one row of roughly unit scale for each feature."""
    outputs = classes if kind == "multiclass" else 1
    scores = SIGNAL_TO_NOISE * np.stack([draw_signal(rng, latent) for _ in range(outputs)])
    if kind == "multiclass":
        return np.argmax(scores + rng.gumbel(size=scores.shape), axis=0)
    if kind == "binary":
        return (scores[0] + rng.logistic(size=scores.size) > 0).astype(np.int64)
    return scores[0] + rng.standard_normal(scores.size)


def draw_signal(rng: Generator, latent: np.ndarray) -> np.ndarray:
    """A sum of linear, periodic, threshold and interaction terms, of falling importance."""
    shapes = (
        lambda a, b: a + b / 2,
        lambda a, b: np.sin(2 * a) + np.abs(b),
        lambda a, b: a * b,
        lambda a, b: np.tanh(a - b),
        lambda a, b: (a > 0.5) * (1 + b),
    )
    signal = np.zeros(latent.shape[1], dtype=np.float32)
    for term in range(SIGNAL_TERMS):
        first, second = rng.choice(len(latent), size=2, replace=len(latent) < 2)
        weight = rng.choice([-1, 1]) / np.sqrt(term + 1)
        signal += np.float32(weight) * shapes[term % len(shapes)](latent[first], latent[second])
    return standardize(signal)


def standardize(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=-1, keepdims=True)) / values.std(axis=-1, keepdims=True)


def draw_zipf(rng: Generator, values: int, shape: int | tuple[int, int]) -> np.ndarray:
    """Integers below `values`, whose frequencies fall as 1 / rank, ranked in a random order."""
    frequencies = rng.permutation(1 / np.arange(1, values + 1))
    return rng.choice(values, size=shape, p=frequencies / frequencies.sum())


def count_columns(columns: np.ndarray, width: int) -> sparse.csr_matrix:
    """A matrix that counts the column indices in each row of `columns`."""
    offsets = np.arange(0, columns.size + 1, columns.shape[1])
    ones = np.ones(columns.size, dtype=np.float32)
    counts = sparse.csr_matrix((ones, columns.ravel(), offsets), shape=(len(columns), width))
    counts.sum_duplicates()
    return counts


def hold_out(kind: Kind, X: Any, y: np.ndarray, rows: int) -> Dataset:
    return Dataset(kind, X[:rows], y[:rows], X[rows:], y[rows:])
