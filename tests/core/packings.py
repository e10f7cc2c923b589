"""Every way in which sums are packed into words, and NumPy code that packs and unpacks them."""

import numpy as np

from gbdt_hist._training.packing import high_precision_packing, low_precision_packing

FIELDS = "gradient", "hessian", "count"
MAX_ROWS = 60_000

#: A packing for many rows also serves fewer.
PACKINGS = {
    "high": high_precision_packing(MAX_ROWS, False),
    "high-constant": high_precision_packing(MAX_ROWS, True),
    "high-three-planes": high_precision_packing(2**25, False),
    "low-constant": low_precision_packing(MAX_ROWS, True),
    "low-flushed": low_precision_packing(MAX_ROWS, False),
    "low-constant-flushed": low_precision_packing(2**28, True),
    "low-never-flushed": low_precision_packing(MAX_ROWS, False, 0),
}


def largest_integers(name):
    """The largest gradient and hessian that a row may have."""
    _, gradient, hessian = PACKINGS[name]
    if name.startswith("high"):  # Its limits are for all rows together.
        gradient, hessian = gradient // MAX_ROWS, hessian // MAX_ROWS
    return gradient, 1 if "constant" in name else hessian


def as_struct(sums):
    return dict(zip(FIELDS, map(float, sums), strict=True))


def pack(sums, format):
    """From slots by fields to planes by slots."""
    words = np.zeros((format["n_planes"], len(sums)), np.uint64)
    for name, values in zip(FIELDS, sums.T, strict=True):
        field = format[name]
        if field["stored"]:
            words[field["plane"]] += values.astype(np.uint64) << np.uint64(field["shift"])
    return words


def unpack(words, format):
    columns = []
    for field in map(format.get, FIELDS):
        bits = (words[field["plane"]] >> np.uint64(field["shift"])).view(np.int64) & field["mask"]
        columns.append(bits - 2 * (bits & field["sign"]))
    return np.column_stack(columns)
