"""How a process takes memory from the system, and gives it back."""

import atexit
import ctypes
import gc
import platform

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3
GLIBC = platform.libc_ver()[0] == "glibc"


def tune_process() -> None:
    """For a process that is all ours. The Python interface leaves its caller's settings alone."""
    # Importing torch makes a million objects, which the default thresholds scan again and again.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if GLIBC:
        # By default freed tensors go back to the system, and are faulted in again for the next batch.
        for option, megabytes in ((M_TRIM_THRESHOLD, 256), (M_TOP_PAD, 64), (M_MMAP_THRESHOLD, 32)):
            ctypes.CDLL(None).mallopt(option, megabytes * 2**20)


def give_back() -> None:
    """Small things that last pin the freed tensors around them, so a long run would otherwise grow with its images."""
    if GLIBC:
        ctypes.CDLL(None).malloc_trim(0)
