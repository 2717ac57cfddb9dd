"""Options of glibc's memory allocator."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8  # From glibc's malloc.h.


def set_allocator_option(option: int, value: int) -> None:
    """Call mallopt(3). With another C library, do nothing."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(option, value)
