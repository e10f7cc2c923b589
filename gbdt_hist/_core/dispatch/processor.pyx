"""Asks the processor which instruction sets it runs. This module uses only the baseline itself."""

cdef extern from "platform.h":
    int x86_level()

X86_LEVEL = x86_level()
