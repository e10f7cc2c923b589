"""Parameters and fitted attributes as JSON, with any arrays among them kept beside it.

None, booleans, numbers, strings and lists stand for themselves. Any other value is an object with
one key, which names its type.
"""

from typing import Any

import numpy as np

_SCALARS = (type(None), bool, int, float, str)
_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}
_ARRAY_KINDS = "biufSU"
_BIT_GENERATORS = {
    name: getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
}


class NotPlainError(TypeError):
    """A value that only a pickle can hold."""


def encode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The value for `json.dumps`. Its arrays are added to `arrays`."""
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind is list:
        return [encode(item, arrays) for item in value]
    if kind in _COLLECTIONS.values():
        return {kind.__name__: encode(list(value), arrays)}
    if kind is dict:
        return {"dict": encode([list(pair) for pair in value.items()], arrays)}
    if kind is bytes:
        return {"bytes": value.hex()}
    if kind is np.ndarray and value.dtype == object and value.ndim == 1:
        return {"objects": encode(value.tolist(), arrays)}
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in _ARRAY_KINDS:
        if kind is np.ma.MaskedArray:
            raise NotPlainError
        key = f"value_{len(arrays)}"
        arrays[key] = np.array(value)
        return {"array" if isinstance(value, np.ndarray) else "scalar": key}
    if kind is np.random.RandomState and value.get_state(False)["bit_generator"] == "MT19937":
        return {"random_state": encode(list(value.get_state()[1:]), arrays)}
    if kind is np.random.Generator and type(value.bit_generator) in _BIT_GENERATORS.values():
        return {"generator": encode([value.bit_generator.state], arrays)}
    raise NotPlainError


def decode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """What `encode` was given. Each array is taken out of `arrays`, so it is copied only once."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, list):
        return [decode(item, arrays) for item in value]
    ((kind, content),) = value.items()
    if kind in ("array", "scalar"):
        array = arrays.pop(content)
        if array.dtype.kind not in _ARRAY_KINDS or (
            array.ndim > 1 and array.size == 0 < len(array)
        ):
            raise ValueError(f"{content} is not an array of numbers or text")
        array = np.array(array, array.dtype.newbyteorder("="))
        return array if kind == "array" else array[()]
    if kind == "bytes":
        return bytes.fromhex(content)
    if not isinstance(content, list):
        raise ValueError(f"a {kind!r:.40} has no list of items")
    items = decode(content, arrays)
    if kind == "objects":
        return np.fromiter(items, object, len(items))
    if kind == "random_state":
        return _random_state(*items)
    if kind == "generator":
        return _generator(*items)
    return dict(items) if kind == "dict" else _COLLECTIONS[kind](items)


def _random_state(key: np.ndarray, position: int, *gaussian: float) -> np.random.RandomState:
    # NumPy would read past the key.
    if not 0 <= position <= len(key) == 624:
        raise ValueError("a random state is out of range")
    generator = np.random.RandomState(0)
    generator.set_state(("MT19937", key, position, *gaussian))  # type: ignore[arg-type]
    return generator


def _generator(state: dict[str, Any]) -> np.random.Generator:
    bits = _BIT_GENERATORS[state["bit_generator"]](0)
    bits.state = state
    # NumPy would read outside MT19937's key of 624 words, or Philox's buffer of 4.
    taken = bits.state
    if not (0 <= taken["state"].get("pos", 0) <= 624 and 0 <= taken.get("buffer_pos", 0) <= 4):
        raise ValueError("a random state is out of range")
    return np.random.Generator(bits)
