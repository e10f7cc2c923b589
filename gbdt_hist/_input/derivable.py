"""Finds the candidates for derived features in `fit`: calendar parts and words."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable

import numpy as np
from scipy import sparse

from .._core.common.cluster import Cluster
from .._core.common.threads import Team
from .._core.data.level_counts import count_codes
from .._core.data.words import split_words
from .column import Column
from .derived import Feature, Part, Values, calendar_values, count_in_rows
from .table import FEW_LEVELS, LARGE_LEVEL_ROWS
from .zones import DAY_SECONDS, choose_zone, zone_of_texts

#: The period of each part, in seconds. If the training dates span less than that, the part adds
#: nothing to the date, and would make later dates look like the earliest ones.
_PERIODS = {
    Part.WEEKDAY: 7 * DAY_SECONDS,
    Part.DAY_OF_MONTH: 31 * DAY_SECONDS,
    Part.DAYS_LEFT_IN_MONTH: 31 * DAY_SECONDS,
    Part.MONTH: 366 * DAY_SECONDS,
    Part.DAY_OF_YEAR: 366 * DAY_SECONDS,
    Part.HOUR: DAY_SECONDS,
    Part.MINUTE: 3600,
    Part.TIME: DAY_SECONDS,
}
#: The most words for a column. The commonest are kept, since each slows every split search.
_MAX_WORDS = 20_000
#: The number of distinct texts that are sampled, to bound the time.
_SAMPLE_TEXTS = 200
#: The fewest words that make a text a phrase. Capitalised text needs more, as it may be a name.
_PHRASE_WORDS, _CAPITALISED_PHRASE_WORDS = 3, 5
#: A column is free text if this fraction of its distinct texts are phrases. The rest may be short,
#: such as "Thanks".
_PHRASE_SHARE = 0.25
#: Rare, repeated texts are worth storing as levels only if they cover this fraction of the rows.
_REPEATED_SHARE = 0.05
#: In scripts without spaces, such as Chinese, the tokens are characters and pairs of characters. A
#: word of two characters gives about this many.
_PIECES_PER_WORD = 4


def is_free_text(levels: np.ndarray) -> bool:
    """Whether a column's sorted, distinct texts are phrases, rather than names or codes."""
    if len(levels) <= FEW_LEVELS:
        return False
    return _share(_is_phrase, levels) >= _PHRASE_SHARE


def _share(holds: Callable[[str], bool], levels: np.ndarray) -> float:
    sample = levels[:: len(levels) // _SAMPLE_TEXTS + 1].tolist()
    return sum(map(holds, sample)) / len(sample)


def _is_phrase(text: str) -> bool:
    runs = _runs(text)
    n_words = sum(max(1, _count_unspaced(run) // _PIECES_PER_WORD) for run in runs)
    # In all-capitals text, capitals do not indicate a name, but digits indicate a code.
    is_code = 2 * sum(any(map(str.isdigit, run)) for run in runs) > len(runs)
    is_name = is_code if text.isupper() else _is_capitalised(text)
    return n_words >= (_CAPITALISED_PHRASE_WORDS if is_name else _PHRASE_WORDS)


def _runs(text: str) -> list[str]:
    """The space-separated tokens that contain a letter."""
    return [run for run in text.split() if any(map(str.isalpha, run))]


def _is_capitalised(text: str) -> bool:
    """Whether most words start with a capital, as in "Ludwig van Beethoven"."""
    runs = _runs(text)
    return 2 * sum(run[0].isupper() for run in runs) > len(runs)


def _count_unspaced(run: str) -> int:
    """The number of tokens in text of a script without spaces. A code or an address gives 0."""
    pieces = [] if run.isascii() else split_words(run)
    return len(pieces) if sum(map(len, pieces)) > len(run) else 0


def _are_titles(levels: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the rare texts are titles: capitalised, numerous, and mostly repeated.

    Notes can repeat too, as after a join, but their rare words may be private.
    """
    rare = counts[counts < LARGE_LEVEL_ROWS]
    n_repeated = rare[rare > 1].sum()
    do_repeat = 2 * n_repeated > rare.sum() and n_repeated >= _REPEATED_SHARE * counts.sum()
    return bool(do_repeat and _share(_is_capitalised, levels) > 0.5)


def may_be_stored(levels: np.ndarray, counts: np.ndarray, words: Iterable[Feature]) -> np.ndarray:
    """For each text, whether the model may store it as a level.

    It may if the text is common, or if it repeats and either is a title or has only `words`.
    """
    if _are_titles(levels, counts):
        return counts > 1
    is_kept, common = counts >= LARGE_LEVEL_ROWS, {each.word for each in words}
    repeated = np.flatnonzero((counts > 1) & ~is_kept)
    is_kept[repeated] = [common.issuperset(split_words(text)) for text in levels[repeated]]
    return is_kept


def find_zone(column: Column, instants: np.ndarray, cluster: Cluster) -> str:
    """The time zone of a column whose rows were read as these instants."""
    texts, own = [], np.empty(0)
    if column.kind.is_text and column.codes is not None:
        codes, rows = np.unique(column.codes, return_index=True)
        texts, own = column.values[codes[codes >= 0]].tolist(), instants[rows[codes >= 0]]
    declared = cluster.gather(column.read_zone() if column.read_zone else "")
    return choose_zone([*declared, zone_of_texts(texts, own, cluster)])


def find_parts(
    column: int,
    instants: np.ndarray,
    zone: str,
    rows: np.ndarray | slice,
    known: Collection[Part],
    cluster: Cluster,
    team: Team,
) -> Values:
    """The `known` parts, and those that vary and repeat within the training rows."""
    span = _span(instants[rows], cluster, team)
    parts = [part for part, period in _PERIODS.items() if span >= period or part in known]
    dense = calendar_values(column, instants, zone, parts, team).dense
    varying = {
        each.part for each, values in dense.items() if _span(values[rows], cluster, team) > 0
    }
    if Part.MINUTE not in varying:
        varying.discard(Part.TIME)  # It would repeat the hour.
    return Values({each: dense[each] for each in dense if each.part in {*varying, *known}}, [])


def _span(values: np.ndarray, cluster: Cluster, team: Team) -> float:
    def extremes(rows: slice) -> tuple[float, float]:
        finite = values[rows][np.isfinite(values[rows])]
        return float(finite.max(initial=-np.inf)), float(finite.min(initial=np.inf))

    highs, lows = zip(*team.map_rows(extremes, len(values)), strict=True)
    return cluster.max(max(highs)) - cluster.min(min(lows))


def find_words(
    column: int,
    text: Column,
    rows: np.ndarray | slice,
    known: Collection[str],
    min_rows: int,
    cluster: Cluster,
    team: Team,
) -> Values:
    """The `known` words, and those in at least `min_rows` rows. A rarer word may be private."""
    vocabulary = {word: number for number, word in enumerate(known)}
    counts, lengths = count_in_rows(text, vocabulary, True, team)
    held = counts if isinstance(rows, slice) else counts[rows]
    n_rows = count_codes(held.indices, len(vocabulary))[1:]
    common = _common_words(vocabulary, n_rows, max(min_rows, LARGE_LEVEL_ROWS), cluster)
    words = sorted({*common, *known})
    # Other workers' words get empty columns.
    numbers = [vocabulary.setdefault(word, len(vocabulary)) for word in words]
    counts.resize(counts.shape[0], len(vocabulary))
    parts = team.map_rows(lambda own: counts[own][:, numbers].sorted_indices(), counts.shape[0])
    features = [Feature(Part.WORD, column, word) for word in words]
    return Values(
        {Feature(Part.NUMBER_OF_WORDS, column): lengths}, features, sparse.vstack(parts, "csr")
    )


def _common_words(
    vocabulary: dict[str, int], n_rows: np.ndarray, min_rows: int, cluster: Cluster
) -> list[str]:
    # A word in `min_rows` rows is in at least min_rows / n_workers rows on some worker.
    own = np.array(list(vocabulary), object)[n_rows * cluster.size >= min_rows]
    words = sorted(set().union(*cluster.gather(own.tolist())))
    numbers = np.array([vocabulary.get(word, -1) for word in words], np.intp)
    totals = cluster.sum(np.append(n_rows, 0)[numbers]).tolist()
    ranked = Counter(dict(zip(words, totals, strict=True))).most_common(_MAX_WORDS)
    return [word for word, total in ranked if total >= min_rows]
