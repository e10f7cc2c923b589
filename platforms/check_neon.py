"""Counts the NEON arithmetic in each hot kernel of an aarch64 build, and fails if one has none.

Run it as `python platforms/check_neon.py FOLDER`, where the folder holds the built package.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

#: The kernels that may lack NEON arithmetic, and why.
SCALAR = {
    "histogram.add_byte_rows": "scattered adds",
    "histogram.add_sparse_rows": "scattered adds",
    "histogram.add_wide_rows": "scattered adds",
    "leaf_values.sum_covers": "scattered adds",
    "leaf_columns.take": "scattered loads",
    "leaf_values.add_values": "scattered loads",
    "leaf_vectors.add_by_leaf": "scattered loads",
    "row_tags.renumber": "scattered loads",
    "wide_scan.interleave": "scattered loads",
    "quantiles.move_to_front": "scattered stores",
    "row_lists.split_rows": "scattered stores",
    "row_hashes.add_hashes": "64-bit products",
    "row_hashes.add_up_hashes": "64-bit products",
    "transposition.interleave_panels": "only moves words",
    "subtraction.fill_zero_bins": "clang keeps its eight sums in scalar registers",
    "batch_predict.add_permuted_values": "runs only with AVX-512",
    "bin_mapping.search_in_registers": "runs only with AVX-512",
    "reader.transpose": "runs only with AVX-512",
}
# An instruction on several lanes, in either syntax, that does more than move or clear them.
VECTOR = re.compile(
    r"\t(?!mov|mvni|dup|ld|st|ins)\w+(?:\.(?:16b|8b|8h|4h|4s|2s|2d)\b|\s.*\bv\d+\.\d+[bhsd]\b)"
)


def kernels(build: Path) -> Iterator[tuple[str, int]]:
    """Each hot kernel, and its vector instructions. A fused kernel counts by its poorest form."""
    for source in sorted(Path("gbdt_hist").rglob("*.pyx")):
        names = re.findall(r"^cdef hot_void (\w+)", source.read_text(encoding="utf-8"), re.M)
        if not names:
            continue
        command = ["llvm-objdump", "-d", "--no-show-raw-insn", build / source.with_suffix(".so")]
        functions = subprocess.check_output(command, text=True).split("\n\n")
        for name in names:
            title = re.compile(rf"\w+ <\w+\d{source.stem}_{name}(\.[\w.]+)?>:")
            counts = [len(VECTOR.findall(each)) for each in functions if title.match(each)]
            yield f"{source.stem}.{name}", min(counts, default=0)


if __name__ == "__main__":
    counts = dict(kernels(Path(sys.argv[1])))
    for kernel, count in counts.items():
        print(f"{count:5}  {kernel}  {SCALAR.get(kernel, '')}")
    if scalar := [kernel for kernel in counts.keys() - SCALAR.keys() if not counts[kernel]]:
        sys.exit(f"Not vectorised: {', '.join(sorted(scalar))}")
