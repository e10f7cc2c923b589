"""Asks the processor for its instruction sets and its cache. This module uses only the baseline."""

cdef extern from "platform.h":
    int x86_level()
    int l1_data_bytes()

X86_LEVEL = x86_level()
L1_BYTES = l1_data_bytes()
