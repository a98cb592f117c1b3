"""A real Dask scheduler with one-core workers on loopback."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import distributed

import precompute
from benchmarks.baseline import report, seconds
from benchmarks.harness import ROOT


@contextmanager
def local_cluster(workers: int) -> Iterator[tuple[str, list[subprocess.Popen]]]:
    """Yields the scheduler's address and the worker processes."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, loopback = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    with ExitStack() as stack:

        def start(*words: str) -> subprocess.Popen:
            environment = os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *words, *loopback], env=environment, cwd=ROOT, stderr=subprocess.DEVNULL
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", str(port))
        options = ["--nthreads", "1", "--no-nanny", "--memory-limit", "0", "--preload", "precompute.update"]
        processes = [start("worker", address, *options) for _ in range(workers)]
        with distributed.Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=120)
        yield address, processes


def run(model: str, images: Path, count: int) -> None:
    """Through Python, with the driver on the same cores as the workers."""
    times = []
    for workers in (1, 2):
        with TemporaryDirectory() as folder, local_cluster(workers) as (address, _):
            precompute.build(model, images, max_images=2, out=f"{folder}/warm", top=1, layers="all", quiet=True)
            options: dict[str, Any] = {
                "max_images": count,
                "out": f"{folder}/atlas",
                "scheduler": address,
                "quiet": True,
            }
            times.append(seconds(partial(precompute.build, model, images, **options)))
        report(
            f"atlas on {workers} one-core workers",
            times[-1],
            times[0],
            "of one worker",
            f"{times[0] / times[-1]:.2f}× as fast",
        )
