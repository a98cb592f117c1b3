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
from unittest.mock import patch

import distributed

import precompute
from benchmarks.baseline import ROOT, report, seconds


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
        options = ["--nthreads", "1", "--no-nanny", "--memory-limit", "0", "--preload", "precompute.pipeline.job"]
        processes = [start("worker", address, *options) for _ in range(workers)]
        with distributed.Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=120)
        yield address, processes


def run(model: str, images: Path, count: int) -> None:
    """Through Python, with the driver on the same cores as the workers."""
    times = []
    for workers in (1, 2):
        with (
            TemporaryDirectory() as folder,
            patch.dict(os.environ, NEURON_EXPLORER_HOME=f"{folder}/home"),
            local_cluster(workers) as (address, _),
        ):
            build = partial(precompute.build, model, images, scheduler=address, quiet=True)
            build(max_images=2, top=1, out=f"{folder}/warm")  # driver and workers import the model's code
            times.append(seconds(partial(build, max_images=count, out=f"{folder}/atlas")))
        report(
            f"atlas on {workers} one-core workers",
            times[-1],
            times[0],
            "of one worker",
            f"{times[0] / times[-1]:.2f}× as fast",
        )
