"""Images as descriptors and contour detectors take them, and working through a list of them on every core."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from precompute.errors import InputError
from precompute.execution.cores import MOST_THREADS, core_pool
from precompute.execution.progress import Reporter
from precompute.images.decoding import decode_file
from precompute.opponent.cells import as_batch

Source = str | os.PathLike | np.ndarray  # a file, or (H, W, 3) as uint8 or as floats in 0..1

SHORTEST, LONGEST = 64, 800  # an image's sides are brought within these
BLOCK = 64
LUMA = (0.2989, 0.5870, 0.1140)

reporter: ContextVar[Reporter | None] = ContextVar("reporter", default=None)


def each(work: Callable[[Any], Any], items: Sequence[Any], title: str, threads: int = MOST_THREADS) -> Iterator[Any]:
    """`work` on every item, in order, with only a block of them under way at once."""
    if isinstance(items, str | os.PathLike):
        raise InputError("Give a list of images, not one path.")
    items = list(items)
    with core_pool(threads) as (pool, _), (reporter.get() or Reporter(quiet=True)).stage(title, len(items)) as advance:
        for start in range(0, len(items), BLOCK):
            for result in pool.map(torch.inference_mode()(work), items[start : start + BLOCK]):
                advance()
                yield deepcopy(result)  # left in a worker's heap, each small result would pin megabytes around it


def pixels_of(source: Source, square: int | None = None, longest: int = LONGEST) -> Tensor:
    """(1, 3, H, W) in 0..1, at its own size within limits, or squeezed to a square."""
    pixels = decode_file(Path(source)) if isinstance(source, str | os.PathLike) else np.asarray(source)
    if pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        raise InputError(f"An image must have the shape (H, W, 3), not {pixels.shape}.")
    if pixels.dtype != np.uint8:
        if not (pixels.min() >= 0 and pixels.max() <= 1):
            raise InputError("An image must be uint8, or floats in 0..1.")
        pixels = np.rint(pixels * 255).astype(np.uint8)
    sides = np.array(pixels.shape[1::-1])
    sides = np.rint(sides * min(max(1, SHORTEST / sides.min()), longest / sides.max())).clip(SHORTEST).astype(int)
    image = Image.fromarray(pixels).resize(
        (square, square) if square else tuple(sides.tolist()), Image.Resampling.BICUBIC
    )
    return as_batch(np.asarray(image))


def luma(images: Tensor) -> Tensor:
    return (images * images.new_tensor(LUMA)[:, None, None]).sum(1, keepdim=True)


def one_of(name: str, value: str, known: Sequence[str]) -> None:
    if value not in known:
        raise InputError(f"Unknown {name} '{value}'. Choose from {', '.join(known)}.")
