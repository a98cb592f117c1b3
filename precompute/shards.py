"""A stage is a map over shards and a merge. This runs one, saving its progress as it goes."""

import time
import zipfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, Protocol

import pandas as pd
import pyarrow.parquet as pq
import torch

from precompute.files import replacing
from precompute.network.network import Network

Tables = dict[str, pd.DataFrame]
Merge = Callable[[Sequence[Tables]], Tables]

CHECKPOINT_SECONDS = 15
MERGE_EVERY = 16
MOST_THREADS = 16


class Workers(Protocol):
    """Where shards run. Results are futures, and may be passed to `merge` without being fetched."""

    count: int

    def submit(self, task: Callable[..., Tables], *shard: Any) -> Any:
        """Starts `task(network, *shard)`."""

    def wait(self, future: Any) -> None:
        """Returns when the future is done, or raises its error."""

    def merge(self, merge: Merge, saved: Tables | None, futures: list[Any]) -> Any: ...


@dataclass(frozen=True)
class Stage:
    task: Callable[..., Tables]
    count: int
    shard: Callable[[int], tuple]  # made on demand, so that a million images cost no memory
    merge: Merge


def concatenate(parts: Sequence[Tables]) -> Tables:
    return {name: pd.concat([part[name] for part in parts], ignore_index=True) for name in parts[0]}


def fold(stage: Stage, workers: Workers, checkpoint: Path, progress: Callable[[int], Any]) -> Tables:
    """Runs the shards that `checkpoint` lacks. `progress(done)` is a context that yields a step counter."""
    done, saved = _load(checkpoint)
    running: deque[Any] = deque()
    finished: list[Any] = []
    saved_at = time.monotonic()
    with progress(done) as advance:
        for number in range(done, stage.count):
            while len(running) < 2 * workers.count and number + len(running) < stage.count:
                running.append(workers.submit(stage.task, *stage.shard(number + len(running))))
            workers.wait(running[0])
            finished.append(running.popleft())
            advance()
            due = time.monotonic() - saved_at > CHECKPOINT_SECONDS or number == stage.count - 1
            if due or len(finished) > MERGE_EVERY:
                finished, saved = [workers.merge(stage.merge, saved, finished)], None
            if due:
                _save(checkpoint, number + 1, finished[0].result())
                saved_at = time.monotonic()
    return finished[0].result() if finished else saved or {}


class Threads:
    """Shards on this machine. One a core beats all cores on one: decoding and Python overlap with torch."""

    def __init__(self, network: Network, pool: ThreadPoolExecutor, count: int) -> None:
        self.network, self.pool, self.count = network, pool, count

    def submit(self, task: Callable[..., Tables], *shard: Any) -> Any:
        return self.pool.submit(task, self.network, *shard)

    def wait(self, future: Any) -> None:
        future.result()

    def merge(self, merge: Merge, saved: Tables | None, futures: list[Any]) -> Any:
        merged: Future[Tables] = Future()
        merged.set_result(merge(([saved] if saved else []) + [future.result() for future in futures]))
        return merged


@contextmanager
def threads(network: Network) -> Iterator[Workers]:
    cores = torch.get_num_threads()
    count = min(cores, MOST_THREADS)
    pool = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(cores // count,))
    try:
        yield Threads(network, pool, count)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


def _save(checkpoint: Path, done: int, tables: Tables) -> None:
    with replacing(checkpoint) as file, zipfile.ZipFile(file, "w") as archive:
        archive.comment = str(done).encode()
        for name, table in tables.items():
            archive.writestr(name, table.to_parquet(index=False, compression=None, use_dictionary=False))


def _load(checkpoint: Path) -> tuple[int, Tables | None]:
    if not checkpoint.exists():
        return 0, None
    with zipfile.ZipFile(checkpoint) as archive:
        tables = {name: pq.read_table(BytesIO(archive.read(name))) for name in archive.namelist()}
        return int(archive.comment), {name: table.to_pandas(ignore_metadata=True) for name, table in tables.items()}
