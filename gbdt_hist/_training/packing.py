"""How many bits the sums of gradients, hessians and rows get. See cells.pxd for the structs.

The narrow packing takes one word a row, and serves while trees resolve on its coarse grid. The
wide one is as precise as summing doubles, and takes a pass over the rows per plane.
"""

from typing import NamedTuple

# The scan reads fields as doubles.
_MAX_FIELD_BITS = 52
#: Up to this many rows, the wide packing costs little more than the narrow one.
MAX_ALWAYS_PRECISE_ROWS = 8191
_ROWS_PER_FLUSH = 16383
# A grid with fewer bits a row than this would too often fail to resolve a tree.
_MIN_GRADIENT_BITS = 10


class Packing(NamedTuple):
    struct: dict
    #: Steps up to the largest size of one row if narrow, or of all rows together if wide.
    gradient_steps: int
    hessian_steps: int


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
    """`max_flushes`, per row, changes how the steps are summed but not the steps themselves."""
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
