"""A setting of the C library that makes training faster."""

from edge_ser.support.allocator import M_MMAP_MAX, M_TRIM_THRESHOLD, set_allocator_option


def disable_heap_trimming() -> None:
    """Else glibc maps each large tensor afresh, and page faults take a third of a step."""
    set_allocator_option(M_MMAP_MAX, 0)
    set_allocator_option(M_TRIM_THRESHOLD, 2**31 - 1)
