"""F, the baseline of most timings, and how results are printed."""

import statistics
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parent.parent


@cache
def forward_seconds(model: str) -> float:
    """F: the time an image of the bare float32 channels-last pass, in batches of 8 on all cores."""
    import timm
    import torch

    module = timm.create_model(model, pretrained=True).eval().to(memory_format=torch.channels_last)
    batch = torch.rand(8, 3, 224, 224).contiguous(memory_format=torch.channels_last)
    with torch.inference_mode():
        # The best of several rounds, so that a noisy machine cannot flatter the ratios.
        return min(seconds(lambda: module(batch), repeats=5) for _ in range(8)) / len(batch)


def seconds(action: Callable[[], object], repeats: int = 1) -> float:
    """The median time of an action."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def report(what: str, time: float, baseline: float, unit: str, more: str = "") -> None:
    print(f"{what:<58} {time * 1000:>10,.1f} ms {time / baseline:>9.2f} {unit}  {more}".rstrip(), flush=True)
