"""Decoding each image once in a run, ahead of the shards that need it, into scratch files.

Pixels pass between processes as files, since a pipe carries them more slowly than a GPU takes them.
"""

import math
import shutil
import tempfile
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from uuid import uuid4

import numpy as np
from filelock import FileLock, Timeout

from precompute.errors import InputError
from precompute.images.imageset import ImageSet

PREFIX = "neuron-explorer-spool-"
MOST_BYTES, MOST_OF_DISK, MOST_IMAGES = 32 * 2**30, 0.25, 250_000
CHUNK = 32  # images in a file


class Chunk:
    """A file of pictures. `digests` waits until it is written, and gives None for an image that cannot be read."""

    def __init__(self, file: Path, digests: Callable[[], list[str | None]]) -> None:
        self.file, self.digests = file, digests

    def __reduce__(self) -> tuple:
        return Chunk, (self.file, self.digests().copy)


Places = Mapping[str, tuple[Chunk, int]]  # by an image's path


@dataclass(frozen=True, kw_only=True)
class Spooled(ImageSet):
    """An image that could not be decoded ahead is tried again here, which raises its error."""

    places: Places

    def __reduce__(self) -> tuple:
        return _spooled, (ImageSet(self.source, self.size, self.table), self.places)

    def read(self, image: int, keep: bool) -> tuple[str, np.ndarray]:
        chunk, row = self.places[self.path(image)]
        if digest := chunk.digests()[row]:
            return digest, _mapped(chunk.file, self.shape)[row]
        return super().read(image, keep)

    def load(self, image: int) -> np.ndarray:
        with suppress(InputError):
            digest, pixels = self.read(image, keep=False)
            if digest == self._stamp(image)[-1]:
                return pixels
        return super().load(image)


class Spool:
    """Remembers the latest `room` images. A file goes once neither this nor any shard has a place in it."""

    def __init__(self, folder: Path, pool: Executor, room: int, keep: bool) -> None:
        self.folder, self.pool, self.room, self.keep = folder, pool, room, keep
        self.places: OrderedDict[str, tuple[Chunk, int]] = OrderedDict()

    def ahead(self, images: ImageSet) -> Spooled:
        """Starts decoding those that it does not hold."""
        paths = images.table.path.tolist()
        new = [row for row, path in enumerate(paths) if path not in self.places]
        for start in range(0, len(new), CHUNK):
            rows, file = new[start : start + CHUNK], self.folder / uuid4().hex
            some = ImageSet(images.source, images.size, images.table.iloc[rows])
            written: Future[list[str | None]] = self.pool.submit(_write, some, file, self.keep)
            weakref.finalize(chunk := Chunk(file, written.result), _remove, file)
            self.places.update({paths[row]: (chunk, i) for i, row in enumerate(rows)})
        own = {path: self.places[path] for path in paths}
        while len(self.places) > self.room:
            self.places.popitem(last=False)
        return _spooled(images, own)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    _remove_abandoned()
    # Once it is unlocked, another run may be removing it too.
    with tempfile.TemporaryDirectory(prefix=PREFIX, ignore_cleanup_errors=True) as scratch, FileLock(f"{scratch}/lock"):
        (folder := Path(scratch) / "pixels").mkdir()
        try:
            yield folder
        finally:
            _mapped.cache_clear()


def room_in(folder: Path, images: ImageSet) -> int:
    """How many of these images may be kept there."""
    size = min(MOST_BYTES, int(MOST_OF_DISK * shutil.disk_usage(folder).free))
    return min(MOST_IMAGES, size // (3 * math.prod(images.shape)))


def _spooled(images: ImageSet, places: Places) -> Spooled:
    return Spooled(images.source, images.size, images.table, images.problem, places=places)


def _write(images: ImageSet, file: Path, keep: bool) -> list[str | None]:
    digests: list[str | None] = [None] * len(images)
    with file.open("wb") as stream:
        for row, image in enumerate(images.table.index):
            with suppress(InputError):
                digests[row], pixels = images.read(image, keep)
                stream.seek(row * pixels.size)
                stream.write(pixels.tobytes())
    return digests


@lru_cache(8)  # shards read their images in order
def _mapped(file: Path, shape: tuple[int, int]) -> np.ndarray:
    return np.asarray(np.memmap(file, mode="r")).reshape(-1, *shape, 3)


def _remove(file: Path) -> None:
    with suppress(OSError):  # it was never written or, on Windows, is still mapped
        file.unlink()


def _remove_abandoned() -> None:
    """A run that was killed leaves its files, but not its lock."""
    for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/pixels"):
        with suppress(Timeout, OSError):
            with FileLock(folder.with_name("lock"), timeout=0):
                shutil.rmtree(folder)
            shutil.rmtree(folder.parent)
