"""Ten times the images, large photographs, and a million paths."""

import os
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.atlas import command
from benchmarks.baseline import forward_seconds, report, seconds
from explorer.server import render
from explorer.services.library import Library
from explorer.services.live import Live
from precompute import build
from precompute.atlas.identity import image_difference
from precompute.atlas.writing import commit
from precompute.images.intake import Intake, take_images
from precompute.images.listing import list_images

PATHS = 1_000_000
LARGE_PHOTOS = 100


def run(model: str, images: Path, count: int) -> None:
    root, listed = list_images(str(images))
    files = [root / path for path in listed.path]
    with TemporaryDirectory() as scratch:
        _more_images(model, files, count, Path(scratch))
        _large_photos(model, files, Path(scratch))
        _million_paths(model, images, Path(scratch))


def memory(count: int) -> None:
    """Two layers of an untrained ResNet-18, on 10 and on 100 times `count` pictures of 32 px."""
    with TemporaryDirectory() as scratch:
        random, peaks = np.random.default_rng(0), []
        for i in range(100 * count):
            (folder := Path(scratch, "images", str(i // 1000))).mkdir(parents=True, exist_ok=True)
            Image.fromarray(random.integers(0, 256, (4, 4, 3), np.uint8)).resize((32, 32)).save(folder / f"{i}.jpg")
        for size in (10 * count, 100 * count):
            model = "--layer", "act1,layer2.1", "--weights", "random", "--size", 32
            spent, peak = command(*model, "--images", folder.parent, "--max-images", size, "--out", f"{scratch}/{size}")
            peaks.append(peak)
            print(f"{size:,} images: {spent:.0f} s, and a peak of {peak:.2f} GB, {peak / peaks[0]:.2f} times the first")


def _whole_run(what: str, model: str, folder: Path, count: int) -> float:
    spent, peak = command(
        "--layer",
        "all",
        "--model",
        model,
        "--images",
        folder,
        "--max-images",
        count,
        "--out",
        folder.parent / f"{folder.name}-{count}",
    )
    report(f"atlas, {count:,} {what}", spent, forward_seconds(model) * count, "F an image", f"{peak:.2f} GB")
    return spent


def _more_images(model: str, files: list[Path], count: int, scratch: Path) -> None:
    """Further images are other crops of the given ones."""
    (folder := scratch / "many").mkdir()
    for i, file in enumerate(islice(cycle(files), 10 * count)):
        image, margin = Image.open(file).convert("RGB"), 5 * (i // len(files))
        image.resize((224, 224), box=(margin, margin, *image.size)).save(folder / f"{i}.jpg", quality=90)
    _, some, all_ = (_whole_run("small files", model, folder, size) for size in (count // 10, count, 10 * count))
    report("each further image", (all_ - some) / (9 * count), forward_seconds(model), "F")


def _large_photos(model: str, files: list[Path], scratch: Path) -> None:
    """Mosaics of the given images, so that the files are as detailed as a camera's."""
    (folder := scratch / "large").mkdir()
    tiles = [Image.open(file).convert("RGB").resize((224, 224)) for file in files[:300]]
    for i in range(LARGE_PHOTOS):
        photo = Image.new("RGB", (4000, 3000))
        for j in range(18 * 14):
            photo.paste(tiles[(i + j * 7) % len(tiles)], (j % 18 * 224, j // 18 * 224))
        photo.save(folder / f"{i}.jpg", quality=90)
    _whole_run("12-megapixel photos", model, folder, LARGE_PHOTOS)


def _million_paths(model: str, images: Path, scratch: Path) -> None:
    """The files are empty, and the atlas is a small one with a million rows in its `images` table."""
    folder = scratch / "million"
    for i in range(PATHS):
        if i % 1000 == 0:
            (folder / str(i // 1000)).mkdir(parents=True)
            (first := folder / f"{i // 1000}/{i}.jpg").touch()
        else:
            os.link(first, f"{folder}/{i // 1000}/{i}.jpg")
    walk = seconds(lambda: [entry.stat() for inner in folder.iterdir() for entry in os.scandir(inner)])
    found: list[Intake] = []
    report("listing a million paths", seconds(lambda: found.append(take_images(folder))), walk, "bare walks")
    small = build(model, images, max_images=8, out=scratch / "atlas", quiet=True)
    rows = found[0].table.assign(image=range(PATHS), digest=[f"{i:032}" for i in range(PATHS)])
    commit(small.folder, small.manifest | {"image_count": PATHS}, {("images", None): rows})
    live = Live(Library(small.folder), may_work=False)
    for url in ("/browse", f"/neuron?layer={small.layers.layer[1]}&n=1"):
        report(f"first {url}", seconds(lambda: render(live, url)), walk, "bare walks")  # noqa: B023
    atlas = live.library.atlas("atlas")
    report("checking them before resuming", seconds(lambda: image_difference(atlas, found[0])), walk, "bare walks")
