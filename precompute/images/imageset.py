"""An image set as the network sees it: numbered pictures of one size, each checked against its fingerprint."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import takewhile
from pathlib import Path
from threading import Event, Thread
from typing import Any

import numpy as np
import pandas as pd
import PIL

from precompute.errors import InputError
from precompute.files import CACHE_BYTES, byte_cache, code_digest, digest
from precompute.images.decoding import Size, decode, height_and_width
from precompute.images.labels import as_text
from precompute.images.sources.source import MISSING, Source

STAMP = ("path", "bytes", "modified", "digest")


@dataclass(frozen=True)
class ImageSet:
    source: Source
    size: Size
    table: pd.DataFrame  # indexed by image number: path, bytes, modified and, once read, digest
    problem: str | None = None  # why an atlas's images were not found, if that is so

    def __reduce__(self) -> tuple:
        return ImageSet, (self.source.portable(self.table.path), self.size, self.table, self.problem)

    @property
    def root(self) -> Path:
        return self.source.root

    @cached_property
    def shape(self) -> tuple[int, int]:
        return height_and_width(self.size)

    def __len__(self) -> int:
        return len(self.table)

    def subset(self, images: Iterable[int]) -> "ImageSet":
        return replace(self, table=self.table.loc[list(images)])

    def shard(self, number: int, count: int) -> "ImageSet":
        return replace(self, table=self.table.iloc[number * count : (number + 1) * count])

    def path(self, image: int) -> str:
        return self._paths[self.table.index.get_loc(image)]

    def read(self, image: int, keep: bool) -> tuple[str, np.ndarray]:
        """A file's digest and pixels, as they are now. `keep` spares a later `load` the decoding."""
        data = self.source.read(self.path(image))
        key = self._key(fingerprint := digest(data))
        with suppress(KeyError):
            return fingerprint, _decoded(key, self.shape)
        try:
            pixels = decode(data, self.size)
        except MemoryError as error:
            raise MemoryError(f"while decoding {self.path(image)}") from error
        if keep:
            byte_cache("images").set(key, pixels.tobytes())
        return fingerprint, pixels

    def read_all(self, keep: bool) -> tuple[pd.DataFrame, dict[int, np.ndarray]]:
        """Each `image`'s `digest`, or the `reason` that it has none; and the pixels of those that can be read."""
        digests, reasons, pixels = {}, {}, {}
        for image in self.table.index:
            try:
                digests[image], pixels[image] = self.read(image, keep)
            except InputError as error:
                # On a cluster this is a worker that cannot see the images, and must not pass for a bad file.
                path = self.path(image)
                if self.table.bytes[image] >= 0 and self.source.stamp(path) == MISSING:
                    raise InputError(
                        f"{path} was listed, but is not in {self.root} now. Every worker needs the images at this path."
                    ) from error
                reasons[image] = str(error)
        images = self.table.index
        columns = {"digest": as_text(map(digests.get, images)), "reason": as_text(map(reasons.get, images))}
        return pd.DataFrame({"image": images.to_numpy(np.int64), **columns}), pixels

    def examples(self, count: int) -> list[np.ndarray]:
        """Seeded pictures from across the set. Raises an error if there is none at all."""
        problem, found = "", []
        for image in np.random.RandomState(0).permutation(self.table.index):
            try:
                found.append(self.read(image, keep=False)[1])
            except InputError as error:
                problem = problem or f"{self.path(image)}: {error}"
            if len(found) == count:
                break
        if not found:
            raise InputError(
                f"None of the {len(self):,} images in {self.root} can be read ({problem}). Check --images."
            )
        return found

    @property
    def fits_cache(self) -> bool:
        return len(self) * 3 * math.prod(self.shape) < CACHE_BYTES / 2

    @contextmanager
    def reading_ahead(self) -> Iterator[None]:
        """Decodes into the cache on a spare core, for as long as the block runs."""
        ended = Event()

        def read() -> None:
            for image in takewhile(lambda _: self.fits_cache and not ended.is_set(), self.table.index):
                with suppress(InputError, OSError, MemoryError):  # the run itself meets the same error, and reports it
                    self.read(image, keep=True)

        (thread := Thread(target=read)).start()
        try:
            yield
        finally:
            ended.set()
            thread.join()

    def load(self, image: int) -> np.ndarray:
        """The pixels that the atlas was measured on, (height, width, 3) uint8."""
        path, _, _, fingerprint = stored = self._stamp(image)
        if _is_unchanged(self.source, *stored):
            with suppress(KeyError):
                return _decoded(self._key(fingerprint), self.shape)
            with suppress(InputError):
                found, pixels = self.read(image, keep=True)
                if found == fingerprint:
                    return pixels
        # One message for both, so that a stranger's atlas cannot ask which files exist.
        advice = self.problem or "Restore it, or name the original images with --images."
        raise InputError(f"The image {path} is missing or has changed since it was measured. {advice}")

    def is_decoded(self, image: int) -> bool:
        """Whether `load` would be quick."""
        with suppress(KeyError):
            return _decoded(self._key(self._stamp(image)[-1]), self.shape) is not None
        return False

    def is_unchanged(self, image: int) -> bool:
        return _is_unchanged(self.source, *self._stamp(image))

    def unchanged(self, images: Iterable[int]) -> np.ndarray:
        rows = self.table.loc[list(images)]
        stamps = zip(*(rows[column].tolist() for column in STAMP), strict=True)
        return np.array([_is_unchanged(self.source, *stored) for stored in stamps], bool)

    def _key(self, fingerprint: str) -> str:
        return f"{fingerprint} {self.shape} {code_digest('images')} {PIL.__version__}"

    def _stamp(self, image: int) -> list[Any]:
        row = self.table.index.get_loc(image)
        return [column[row] for column in self._columns]

    @cached_property
    def _paths(self) -> Any:
        return self.table.path.array

    @cached_property
    def _columns(self) -> list[Any]:
        return [self.table[name].array for name in STAMP]


def _decoded(key: str, shape: tuple[int, int]) -> np.ndarray:
    """Raises KeyError if the image is not cached."""
    data = _in_memory(key) if math.prod(shape) <= 256**2 else byte_cache("images")[key]
    return np.frombuffer(data, np.uint8).reshape(*shape, 3)


@lru_cache(1024)  # at most 200 MB
def _in_memory(key: str) -> bytes:
    return byte_cache("images")[key]


def _is_unchanged(source: Source, path: str, size: int, modified: int, fingerprint: str) -> bool:
    """A file is read only if its size is the same but its time is not, as after copying."""
    if size < 0:
        return False
    if source.has_stamp(path, (size, modified)):
        return True
    now = source.stamp(path)
    return now[0] == size and _digest_now(source, path, now[1]) == fingerprint


@lru_cache(2**16)
def _digest_now(source: Source, path: str, modified: int) -> str | None:
    try:
        return digest(source.read(path))
    except InputError:
        return None
