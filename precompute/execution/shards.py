"""A stage is a map over shards and a merge. This runs one, saving its progress as it goes."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from precompute.execution import checkpoints, memory
from precompute.execution.cores import MOST_THREADS, core_pool
from precompute.execution.tables import Merge, Tables

CHECKPOINT_SECONDS = 15
MERGE_EVERY = 16
AHEAD = 3  # shards under way for each worker


class Workers(Protocol):
    """Where shards run. Results are futures, and may be passed to `merge` without being fetched."""

    @property
    def count(self) -> int:
        """How many shards can run at once."""

    def submit(self, task: Callable[..., Tables], *shard: Any) -> Any:
        """Starts `task(resident, *shard)`, where `resident` is what every worker holds."""

    def wait(self, future: Any) -> None:
        """Returns when the future is done, or raises its error."""

    def merge(self, merge: Merge, futures: list[Any]) -> Any: ...


@dataclass(frozen=True)
class Stage:
    task: Callable[..., Tables]
    count: int
    shard: Callable[[int], tuple]  # made on demand, so that a million images cost no memory
    merge: Merge


def fold(stage: Stage, workers: Workers, checkpoint: Path, progress: Callable[[int], Any]) -> Tables:
    """Runs the shards that `checkpoint` lacks. `progress(done)` is a context that yields a step counter."""
    done, saved = checkpoints.load(checkpoint)
    running: deque[Any] = deque()
    finished: list[Any] = []
    saved_at = time.monotonic()
    with progress(done) as advance:
        for number in range(done, stage.count):
            for ahead in range(number + len(running), min(stage.count, number + AHEAD * workers.count)):
                running.append(workers.submit(stage.task, *stage.shard(ahead)))
            workers.wait(running[0])
            finished.append(running.popleft())
            advance()
            due = time.monotonic() - saved_at > CHECKPOINT_SECONDS or number == stage.count - 1
            if due or len(finished) > MERGE_EVERY:
                finished = [workers.merge(stage.merge, finished)]
            if due:
                new = finished.pop().result()
                saved = stage.merge([saved, new]) if saved else new
                checkpoints.save(checkpoint, number + 1, saved)
                memory.give_back()
                saved_at = time.monotonic()
    return saved


class Local:
    """Shards on this machine."""

    def __init__(self, resident: object, pool: Executor, count: int) -> None:
        self.resident, self.pool, self.count = resident, pool, count

    def submit(self, task: Callable[..., Tables], *shard: Any) -> Any:
        return self.pool.submit(task, self.resident, *shard)

    def wait(self, future: Any) -> None:
        future.result()

    def merge(self, merge: Merge, futures: list[Any]) -> Any:
        merged: Future[Tables] = Future()
        merged.set_result(merge([future.result() for future in futures]))
        return merged


@contextmanager
def threads(resident: object, most: int = MOST_THREADS) -> Iterator[Workers]:
    with core_pool(most) as (pool, count):
        yield Local(resident, pool, count)
