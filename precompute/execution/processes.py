"""Pools of processes, for work that threads would queue for, and of threads. Importing this needs no torch."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor

from precompute.execution.memory import tune_process

IDLE_SECONDS = 60  # after which a process ends by itself, as it must if its parent was killed
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


@contextmanager
def process_pool(count: int) -> Iterator[Executor]:
    """Unlike the standard library's, loky's processes neither fork nor run the caller's script again."""
    pool = ProcessPoolExecutor(count, timeout=IDLE_SECONDS, initializer=tune_process, env=ONE_THREAD)
    try:
        pool.submit(os.getpid)  # starts them
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def thread_pool(count: int, initializer: Callable[[], object] | None = None) -> Iterator[ThreadPoolExecutor]:
    """On leaving it, work that has not started is dropped."""
    pool = ThreadPoolExecutor(count, initializer=initializer)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def without_resident(resident: object, *shard: Any, task: Callable[..., Any]) -> Any:
    return task(*shard)
