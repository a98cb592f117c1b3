"""Using every core. One task a core beats all cores on one task: decoding and Python then overlap with torch."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

from precompute.execution.processes import thread_pool

MOST_THREADS = 16


@contextmanager
def core_pool(most: int = MOST_THREADS) -> Iterator[tuple[ThreadPoolExecutor, int]]:
    """A pool whose threads divide torch's cores among them, and how many there are."""
    cores = torch.get_num_threads()
    count = min(cores, most)

    def take_share() -> None:
        torch.get_num_threads()  # a thread's first call sets its count; ours must come after
        torch.set_num_threads(cores // count)

    try:
        with thread_pool(count, take_share) as pool:
            yield pool, count
    finally:
        torch.set_num_threads(cores)
