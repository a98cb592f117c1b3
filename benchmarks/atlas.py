"""Whole runs of the command, with an empty cache, against F."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.baseline import forward_seconds, report
from benchmarks.harness import ROOT
from precompute import open_atlas


def command(*arguments: object) -> tuple[float, float]:
    """Seconds and peak gigabytes of a whole `python -m precompute` process."""
    with TemporaryDirectory() as home:
        environment, start, peak = os.environ | {"NEURON_EXPLORER_HOME": home}, time.perf_counter(), 0
        words = [sys.executable, "-m", "precompute", *map(str, arguments)]
        process = psutil.Popen(words, env=environment, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
        assert process.returncode == 0, words
        return time.perf_counter() - start, peak / 1e9


def run(model: str, images: Path, count: int, out: Path) -> None:
    arguments = ["--layer", "all", "--model", model, "--images", images, "--max-images", count, "--out", out]
    forward = forward_seconds(model)
    report(f"F, {model}", forward, forward, "F")
    total, peak = command(*arguments, "--overwrite")
    atlas = open_atlas(out)
    count = atlas.manifest["image_count"]
    report(
        f"atlas, {count:,} images, {len(atlas.neurons):,} neurons",
        total,
        forward * count,
        "F an image",
        f"{peak:.2f} GB",
    )
    report("the same command again", command(*arguments)[0], total, "of the first run")
