"""How many bits the sums of gradients, hessians and rows get in a histogram's cells.

Low precision takes one word a row, and is used while its rounding cannot change a tree much. High
precision is as exact as summing doubles, and takes a pass over the rows for each word of a cell.
`_core/common/packed_sums.pxd` defines the structs and their terms.
"""

from typing import NamedTuple

# The split scan converts fields to doubles, whose mantissa has this many bits.
_MAX_FIELD_BITS = 52
#: Up to this many rows, high precision costs little more than low precision.
MAX_ALWAYS_PRECISE_ROWS = 8191
# A 14-bit count leaves one word 12 bits a row for the gradient and 10 for the hessian.
_ROWS_PER_FLUSH = 16383
# With fewer bits for a row's gradient, too many trees would be grown again at high precision.
_MIN_GRADIENT_BITS = 10


class Packing(NamedTuple):
    struct: dict
    #: The integers that the largest absolute values are scaled to: those of one row at low
    #: precision, and those of the sum over all rows at high precision.
    max_gradient: int
    max_hessian: int


def high_precision_packing(n_rows: int, constant_hessian: bool) -> Packing:
    count_bits = n_rows.bit_length()
    # Up to 16M rows the hessian shares the count's word, and keeps at least 40 bits.
    beside_count = min(_MAX_FIELD_BITS, 64 - count_bits)
    if constant_hessian:
        hessian_bits = 0
        gradient_bits = beside_count if n_rows <= MAX_ALWAYS_PRECISE_ROWS else _MAX_FIELD_BITS
    else:
        hessian_bits = beside_count if beside_count >= 40 else _MAX_FIELD_BITS
        gradient_bits = _MAX_FIELD_BITS
    cells = _format(gradient_bits, hessian_bits, count_bits)
    # Half of each field's range is left for rounding upwards.
    return Packing(
        {"rows": cells, "sums": cells, "rows_per_flush": 0},
        2 ** (gradient_bits - 2),
        2**hessian_bits // 2,
    )


def low_precision_packing(n_rows: int, constant_hessian: bool, max_flushes: float = 1) -> Packing:
    """`max_flushes` is the most flushes per row that pay. It changes the layout, but no sum."""
    count_bits = n_rows.bit_length()
    gradient_bits, hessian_bits = _bits_per_row(count_bits, constant_hessian)
    flushes = gradient_bits < _MIN_GRADIENT_BITS
    row_count_bits = _ROWS_PER_FLUSH.bit_length() if flushes else count_bits
    if flushes:
        gradient_bits, hessian_bits = _bits_per_row(row_count_bits, constant_hessian)
    gradient_bits = min(gradient_bits, _MAX_FIELD_BITS - count_bits)

    def format_for(count: int) -> dict:
        return _format(gradient_bits + count, hessian_bits and hessian_bits + count, count)

    if flushes and max_flushes * _ROWS_PER_FLUSH < 1:
        flushes, row_count_bits = False, count_bits
    struct = {
        "rows": format_for(row_count_bits),
        "sums": format_for(count_bits),
        "rows_per_flush": _ROWS_PER_FLUSH if flushes else 0,
    }
    return Packing(struct, 2 ** (gradient_bits - 1) - 1, 2**hessian_bits - 1)


def _bits_per_row(count_bits: int, constant_hessian: bool) -> tuple[int, int]:
    """Gradient and hessian bits, if one word must hold the sums of 2**count_bits rows."""
    if constant_hessian:
        return 64 - 2 * count_bits, 0
    spare = 64 - 3 * count_bits
    hessian_bits = (spare - 1) // 2
    return spare - hessian_bits, hessian_bits


def _format(gradient_bits: int, hessian_bits: int, count_bits: int) -> dict:
    """Fields from the lowest bits up, so that a negative gradient borrows from no other."""
    fields: dict[str, dict] = {}
    plane = shift = 0
    for name, bits in ("count", count_bits), ("hessian", hessian_bits), ("gradient", gradient_bits):
        if shift + bits > 64:
            plane, shift = plane + 1, 0
        fields[name] = {
            "plane": plane,
            "shift": shift,
            "mask": 2**bits - 1,
            "sign": 2 ** (bits - 1) if name == "gradient" else 0,
            "stored": 2**64 - 1,
        }
        shift += bits
    if hessian_bits == 0:
        fields["hessian"] = fields["count"] | {"stored": 0}
    return {"n_planes": plane + 1, **fields}
