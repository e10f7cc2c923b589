"""Serialises strings and levels as plain arrays, and validates them on loading."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from .column import Kind
from .levels import LevelFlag
from .orders import Order
from .parsing import Notation

_LEVEL_TYPES = ("int64", "uint64", "float64")


def field(state: Mapping[str, np.ndarray], key: str, *dtypes: str) -> np.ndarray:
    """A native copy of the one-dimensional array under `key`, which has one of the dtypes."""
    array = borrowed_field(state, key, *dtypes)
    return np.array(array, dtype=_native(array))


def borrowed_field(state: Mapping[str, np.ndarray], key: str, *dtypes: str) -> np.ndarray:
    """As `field`, but as it is stored: in any byte order, and perhaps not aligned."""
    array = state.get(key)
    if not isinstance(array, np.ndarray) or array.ndim != 1 or _native(array) not in dtypes:
        raise ValueError(f"The model lacks {key!r} as a 1-D array of {' or '.join(dtypes)}.")
    return array


def _native(array: np.ndarray) -> np.dtype:
    return array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")


def pack_text(key: str, strings: Sequence[str]) -> dict[str, np.ndarray]:
    """UTF-8 and lengths: NumPy's strings pad to the longest, and drop trailing NULs."""
    encoded = "".join(strings).encode(errors="surrogatepass")
    return {
        f"{key}_utf8": np.frombuffer(encoded, dtype=np.uint8),
        f"{key}_lengths": np.fromiter(map(len, strings), dtype=np.uint32, count=len(strings)),
    }


def unpack_text(state: Mapping[str, np.ndarray], key: str) -> np.ndarray:
    text = field(state, f"{key}_utf8", "uint8").tobytes().decode(errors="surrogatepass")
    ends = [0, *field(state, f"{key}_lengths", "uint32").cumsum(dtype=np.uint64).tolist()]
    if ends[-1] != len(text):
        raise ValueError(f"The lengths of the schema's {key} do not add up to their text.")
    return np.array([text[start:end] for start, end in pairwise(ends)], dtype=object)


def pack_levels(levels: Mapping[int, np.ndarray]) -> dict[str, np.ndarray]:
    state = {"categorical": np.array(sorted(levels), dtype=np.int64)}
    for feature, values in levels.items():
        state |= _pack_values(f"levels_{feature}", values)
    return state


def _pack_values(key: str, values: np.ndarray) -> dict[str, np.ndarray]:
    return pack_text(key, values.tolist()) if values.dtype == object else {key: values}


def _unpack_values(state: Mapping[str, np.ndarray], key: str, kind: int) -> np.ndarray:
    return unpack_text(state, key) if kind >= Kind.TEXT else field(state, key, *_LEVEL_TYPES)


def unpack_levels(state: Mapping[str, np.ndarray], kinds: np.ndarray) -> dict[int, np.ndarray]:
    features = field(state, "categorical", "int64")
    if ((features < 0) | (features >= len(kinds))).any() or (np.diff(features) <= 0).any():
        raise ValueError("The schema's categorical features are out of range or out of order.")
    return {
        feature: _unpack_values(state, f"levels_{feature}", kinds[feature])
        for feature in features.tolist()
    }


def unpack_level_flags(
    state: Mapping[str, np.ndarray], features: list[int]
) -> dict[int, LevelFlag]:
    """The saved level flags by feature. Format version 1 has none."""
    if "level_flags" not in state:
        return {}
    flags = field(state, "level_flags", "uint8").tolist()
    if len(flags) != len(features) or max(flags, default=0) > sum(LevelFlag):
        raise ValueError("The schema needs known flags for each categorical feature.")
    return {feature: LevelFlag(own) for feature, own in zip(features, flags, strict=True)}


def pack_orders(orders: Mapping[int, Order]) -> dict[str, np.ndarray]:
    state: dict[str, np.ndarray] = {}
    for feature, order in orders.items():
        state |= _pack_values(f"order_{feature}", order.levels)
        if order.is_unseen_apart:
            state[f"order_{feature}_flags"] = np.array([LevelFlag.UNSEEN_APART], np.uint8)
    return state


def unpack_order(state: Mapping[str, np.ndarray], feature: int, kind: Kind) -> Order:
    key = f"order_{feature}_flags"
    if key in state and field(state, key, "uint8").tolist() != [LevelFlag.UNSEEN_APART]:
        raise ValueError(f"The order of feature {feature} has unknown flags.")
    return Order(kind, _unpack_values(state, f"order_{feature}", kind), key in state)


def pack_notations(notations: Mapping[int, Notation]) -> dict[str, np.ndarray]:
    state: dict[str, np.ndarray] = {}
    for feature, notation in notations.items():
        state |= pack_text(f"notation_{feature}", [notation.decimal_mark + notation.unit])
    return state


def unpack_notation(state: Mapping[str, np.ndarray], feature: int, kind: Kind) -> Notation:
    text = "".join(unpack_text(state, f"notation_{feature}"))
    return Notation(kind, text[:1], text[1:])
