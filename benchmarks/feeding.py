"""Whether the host keeps up with the device: whole atlases of many JPEG files, against feeding them through once."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch
from joblib import Parallel, cpu_count, delayed
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader

from benchmarks.atlas import stage_times
from benchmarks.baseline import report, seconds
from precompute import build
from precompute.atlas.reading import Atlas
from precompute.images import imageset
from precompute.images.decoding import decode
from precompute.images.listing import list_images

SHAPE = 500, 375


def run(model: str, images: Path, count: int, weights: str | None = None) -> None:
    """The atlas's time runs from its first image to its last file, and so leaves out loading the model."""
    with TemporaryDirectory() as scratch:
        files = write_jpegs(images, Path(scratch) / "images", count)
        with stage_times() as times:
            atlas = build(model, files[0].parent, weights=weights, out=f"{scratch}/atlas", quiet=True)
            whole = time.perf_counter() - times["Top patches"][0]
        fed = min(seconds(partial(fed_pass, atlas, files)) for _ in range(2))
        report(f"a DataLoader feeds {count:,} images to {atlas.engine.network.device}", fed, fed, "passes")
        for name, (start, stop) in times.items():
            report(name, stop - start, fed, "passes")
        report("the whole atlas, less start-up", whole, fed, "passes")


def further_image(images: Path, count: int) -> None:
    """With a network that costs almost nothing, what is left is the pipeline's own cost."""
    torch.manual_seed(0)
    net = nn.Sequential(nn.AvgPool2d(8), nn.Conv2d(3, 1024, 4, 4), nn.ReLU())
    # Only small sets go into the cache, which would make further images seem cheaper.
    with TemporaryDirectory() as scratch, patch.object(imageset, "CACHE_BYTES", 0):
        files, times = write_jpegs(images, Path(scratch) / "images", count), []
        for some in (8, count // 3, count):  # the first warms up
            options: dict = {"layers": "2", "max_images": some, "out": f"{scratch}/{some}", "quiet": True}
            times.append(seconds(partial(build, net, files[0].parent, device="cpu", **options)))
        decoding = seconds(lambda: sum(len(batch) for batch in _loader(files, cpu_count()))) / count
        report("a further image", (times[2] - times[1]) / (count - count // 3), decoding, "decodings on all cores")


def write_jpegs(photos: Path, folder: Path, count: int) -> list[Path]:
    root, listed = list_images(str(photos))
    folder.mkdir()
    files = [folder / f"{number:06}.jpg" for number in range(count)]
    sources = [root / listed.path[number % len(listed)] for number in range(count)]
    Parallel(-1, batch_size=64)(
        delayed(_write_crop)(*pair, seed) for seed, pair in enumerate(zip(sources, files, strict=True))
    )
    return files


def fed_pass(atlas: Atlas, files: Sequence[Path]) -> None:
    """One pass that keeps each neuron's 100 best outputs, as one would write it in a notebook."""
    network = atlas.engine.network
    best: dict[str, torch.Tensor] = {}

    def keep(name: str, output: torch.Tensor) -> None:
        peaks = torch.cat([best.get(name, output.new_empty(0)), output.amax((2, 3))])
        best[name] = peaks.topk(min(100, len(peaks)), 0).values

    for batch in _loader(files, max(1, cpu_count() - 1)):
        pixels = batch.to(network.device, non_blocking=True).permute(0, 3, 1, 2) / 255
        network.run(pixels, atlas.geometry, keep)
    torch.cat([*best.values()], 1).cpu()


def _loader(files: Sequence[Path], workers: int) -> DataLoader:
    batch = 64 if torch.cuda.is_available() else 8
    return DataLoader(files, batch, num_workers=workers, collate_fn=_decoded, pin_memory=torch.cuda.is_available())  # type: ignore[arg-type]


def _decoded(files: Sequence[Path]) -> torch.Tensor:
    return torch.from_numpy(np.stack([decode(file.read_bytes(), 224) for file in files]))


def _write_crop(source: Path, file: Path, seed: int) -> None:
    photo, random = Image.open(source).convert("RGB"), np.random.default_rng(seed)
    width = random.uniform(0.6, 1) * min(photo.size)
    left, top = random.uniform(0, np.subtract(photo.size, (width, 0.75 * width)))
    photo.resize(SHAPE, Image.Resampling.BICUBIC, (left, top, left + width, top + 0.75 * width)).save(file, quality=90)
