"""Chooses the build of the kernels that suits this processor.

On x86-64, setup.py compiles each module with hot kernels again into a subfolder for each further
instruction set. A package that searches that subfolder first imports those builds under their usual
names. All builds give the same bits.
"""

import os
from collections.abc import MutableSequence

from .processor import X86_LEVEL

#: The subfolder of each x86-64 level. The baseline's modules lie in the package itself.
LEVELS = {"baseline": 1, "avx2": 3, "avx512": 4}


def _choose_instruction_set() -> str:
    """The best that the processor runs, up to what GBDT_HIST_SIMD names."""
    limit = os.environ.get("GBDT_HIST_SIMD") or "avx512"
    if limit not in LEVELS:
        raise ValueError(f"GBDT_HIST_SIMD must be one of {', '.join(LEVELS)}. Got {limit!r}.")
    return [name for name, level in LEVELS.items() if level <= min(X86_LEVEL, LEVELS[limit])][-1]


INSTRUCTION_SET = _choose_instruction_set()


def prefer_fastest_kernels(package_path: MutableSequence[str]) -> None:
    package_path.insert(0, os.path.join(package_path[0], INSTRUCTION_SET))
