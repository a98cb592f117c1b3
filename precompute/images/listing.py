"""Which files an image source names, in a fixed order."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from precompute.errors import InputError, summary
from precompute.files import home
from precompute.images.decoding import SUFFIXES
from precompute.images.lists import read_list
from precompute.images.sample import sample_folder

CLUTTER = (".", "__MACOSX", "@eaDir")


def list_images(source: str, max_images: int | None = None) -> tuple[Path, pd.DataFrame]:
    """The root folder, and each file's `path`, `label`, `bytes` and `modified`, sorted by path."""
    location = BUILT_IN[source]() if source in BUILT_IN else Path(source).expanduser().resolve()
    if location.is_dir():
        root, paths = location, sorted(_walk(location, "", {os.path.realpath(location)}))
        labels = [path.split("/")[-2] if "/" in path else None for path in paths]
    elif location.is_file() and location.suffix.lower() not in SUFFIXES:
        root, listed = read_list(location)
        paths = sorted(listed)
        labels = [listed[path] for path in paths]
    else:
        raise InputError(
            f"There is no folder {location}. --images takes a folder, a CSV list, 'sample' or 'imagenette'."
        )
    if not paths:
        raise InputError(f"No images in {location}. Point --images at files of type {' '.join(SUFFIXES)}.")
    table = pd.DataFrame({"path": paths, "label": pd.array(labels, dtype="str")})
    if max_images is not None and max_images < len(table):
        chosen = np.random.RandomState(0).permutation(len(table))[:max_images]  # a frozen generator
        table = table.iloc[np.sort(chosen)].reset_index(drop=True)
    stamps = np.array([stamp(f"{root}/{path}") for path in table.path.tolist()], dtype=np.int64)
    return root, table.assign(bytes=stamps[:, 0], modified=stamps[:, 1])


def stamp(file: str | Path) -> tuple[int, int]:
    """Size and time of last change; (-1, -1) for a file that is not there."""
    try:
        status = os.stat(file)  # noqa: PTH116 (a million Path objects are slow)
    except (OSError, ValueError):
        return -1, -1
    return status.st_size, status.st_mtime_ns


def _walk(folder: str | Path, prefix: str, above: set[str]) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(CLUTTER):
                continue
            # A name that is not text cannot be stored; under this one it is listed as unreadable.
            name = entry.name.encode(errors="replace").decode()
            if entry.is_dir():
                if (real := os.path.realpath(entry)) not in above:  # a link back up would never end
                    try:
                        yield from _walk(entry.path, f"{prefix}{name}/", above | {real})
                    except OSError:
                        yield prefix + name  # and so it is reported with the unreadable files
            elif name.lower().endswith(SUFFIXES):
                yield prefix + name


def _imagenette() -> Path:
    """Imagenette's training images at 320 px, downloaded once."""
    folder = home() / "imagenette2-320" / "train"
    if not folder.is_dir():
        from tempfile import TemporaryDirectory

        from torchvision.datasets import Imagenette

        home().mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=home()) as draft:  # a broken download must not pass for the set
            try:
                Imagenette(draft, size="320px", download=True)
            except (OSError, RuntimeError) as error:
                raise InputError(
                    f"Could not download Imagenette ({summary(error)}). Check the connection, or download "
                    "it yourself and give its folder to --images."
                ) from error
            (Path(draft) / folder.parent.name).rename(folder.parent)
    return folder


BUILT_IN = {"sample": sample_folder, "imagenette": _imagenette}
