"""Whole runs of the command, with an empty cache, against F."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import psutil

from benchmarks.baseline import ROOT, forward_seconds, report
from precompute import build, open_atlas
from precompute.execution import progress
from precompute.execution.progress import Reporter
from precompute.measurements import optional
from precompute.pipeline.settings import PRECISIONS

TOP = 4


def command(*arguments: object, module: str = "precompute", cache: str | None = None) -> tuple[float, float]:
    """Seconds and peak gigabytes of a whole `python -m` process, with an empty cache unless one is named."""
    with TemporaryDirectory() as home:
        environment, start, peak = os.environ | {"NEURON_EXPLORER_HOME": cache or home}, time.perf_counter(), 0
        words = [sys.executable, "-m", module, *map(str, arguments)]
        process = psutil.Popen(words, env=environment, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
        assert process.returncode == 0, words
        return time.perf_counter() - start, peak / 1e9


def run(model: str, images: Path, count: int, out: Path) -> None:
    arguments = ["--layer", "all", "--model", model, "--images", images, "--max-images", count, "--out", out]
    forward = forward_seconds(model)
    report(f"F, {model}", forward, forward, "F")
    with TemporaryDirectory() as cache:
        total, peak = command(*arguments, "--overwrite", cache=cache)
        again, _ = command(*arguments, cache=cache)
    atlas = open_atlas(out)
    count = atlas.manifest["image_count"]
    report(
        f"atlas, {count:,} images, {len(atlas.neurons):,} neurons",
        total,
        forward * count,
        "F an image",
        f"{peak:.2f} GB",
    )
    report("the same command again", again, total, "of the first run")


@contextmanager
def stage_times() -> Iterator[dict[str, tuple[float, float]]]:
    """When each stage that runs within it starts and stops."""
    times, stage = {}, Reporter.stage

    @contextmanager
    def timed(reporter: Reporter, name: str, *more: Any) -> Iterator[Any]:
        start = time.perf_counter()
        with stage(reporter, name, *more) as advance:
            yield advance
        times[name] = start, time.perf_counter()

    with patch.object(Reporter, "stage", timed):
        yield times


def stages(model: str, images: Path, count: int) -> None:
    """Through Python, at both precisions."""
    forward, mining, alphas = forward_seconds(model), [], []
    for precision in PRECISIONS:
        with (
            TemporaryDirectory() as out,
            stage_times() as times,
            patch.dict(os.environ, NEURON_EXPLORER_HOME=f"{out}/home"),
        ):
            atlas = build(model, images, max_images=count, out=f"{out}/atlas", precision=precision, quiet=True)
            alphas.append(atlas.neurons[["alpha", "selectivity"]])
        for name, (start, stop) in times.items():
            report(f"{name}, {precision}", stop - start, forward * atlas.manifest["image_count"], "F an image")
        mining.append(times["Top patches"][1] - times["Top patches"][0])
    change, moved = (alphas[0].alpha - alphas[1].alpha).abs(), (alphas[0].selectivity != alphas[1].selectivity).mean()
    print(f"bfloat16 mines {mining[0] / mining[1]:.2f}× as fast, and changes the class of {moved:.1%} of neurons.")
    print(f"It moves α by {change.mean():.4f} on average, and by {change.max():.4f} at most.")


def indices(model: str, images: Path, count: int) -> None:
    """Every `--with`, against its own estimate. On one layer and few images, since the dearest take hours."""
    count, said = min(count, 96), {}

    def note(reporter: Reporter, text: str) -> None:
        name, _, estimate = text.partition(" will take about ")
        said[name] = estimate.removesuffix(".")

    with TemporaryDirectory() as out:
        atlas = partial(build, model, images, max_images=count, top=TOP, out=out, quiet=True)
        layer = (layers := [*atlas().geometry])[len(layers) // 2]
        with stage_times() as times, patch.object(Reporter, "say", note), patch.object(progress, "duration", str):
            atlas(layers=layer, indices=optional())
    print(f"{layer}, on {count} images with the top {TOP} patches:")
    for name, (start, stop) in times.items():
        estimate = f"estimated at {float(said[name]) / (stop - start):.2f} of that" if said.get(name) else ""
        report(name, stop - start, forward_seconds(model), "F in all", estimate)
