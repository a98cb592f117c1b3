"""The user's own folder, fingerprints, and writes that a crash cannot tear."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from pathlib import Path
from threading import Lock
from typing import Any, BinaryIO

import numpy as np
import platformdirs

from precompute.cache import ByteCache
from precompute.errors import InputError

MAX_TEXT_BYTES = 2**30
CACHE_BYTES = 2**30
LARGER_CACHES = {"descriptors": 8 * 2**30}

_parsing = Lock()
_private: Path | None = None


def home() -> Path:
    """Where caches and the built-in sample live. Nothing here travels with an atlas."""
    return Path(os.environ.get("NEURON_EXPLORER_HOME") or _default_home())


@cache
def _default_home() -> str:
    return platformdirs.user_cache_dir("neuron-explorer")


def byte_cache(name: str) -> ByteCache:
    """A size-limited cache of bytes."""
    return _cache_at((_private or home()) / name)


def keep_caches_in(folder: Path | None) -> None:
    """For a cluster's worker, whose home is shared: SQLite is not safe on a network drive. None undoes it."""
    global _private
    _private = folder


@cache
def _cache_at(folder: Path) -> ByteCache:
    return ByteCache(folder, LARGER_CACHES.get(folder.name, CACHE_BYTES))


def read_text(file: Path) -> str:
    """A file that a user wrote: UTF-16 by its byte-order mark, or UTF-8, or else Windows-1252."""
    from bs4 import UnicodeDammit

    if file.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(
            f"{file} is over the limit of {MAX_TEXT_BYTES // 2**30} GB for a text file. Is it the right one?"
        )
    return UnicodeDammit(file.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def load_arrays(data: bytes) -> Any:
    """What np.save or np.savez wrote. In Python 3.11, two threads that parse such headers at once can crash."""
    with _parsing:
        found = np.load(BytesIO(data))
        return found if isinstance(found, np.ndarray) else dict(found)


def digest(data: bytes | str) -> str:
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()[:32]


@cache
def code_digest(package: str = "") -> str:
    """Stands for this program in cache keys, so that an upgrade never serves an older one's results."""
    return digest(b"".join(file.read_bytes() for file in sorted((Path(__file__).parent / package).rglob("*.py"))))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file that appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
