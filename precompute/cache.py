"""A cache on disk that can be damaged, deleted or read-only without costing more than time."""

import sqlite3
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import diskcache

FAULTS = (OSError, sqlite3.Error)
CHECK_BYTES = 4


class ByteCache:
    """Bytes by name. An entry that fails its checksum is not there, so its owner makes it again."""

    def __init__(self, folder: Path, limit: int) -> None:
        self.folder, self.limit = folder, limit
        self._store: diskcache.Cache | None = None
        self._mending = Lock()

    def get(self, key: str) -> bytes | None:
        entry = self._use(lambda store: store.get(key))
        if not isinstance(entry, bytes):
            return None
        data = entry[CHECK_BYTES:]
        return data if entry[:CHECK_BYTES] == _checksum(key, data) else None

    def set(self, key: str, data: bytes) -> None:
        entry = _checksum(key, data) + data
        self._use(lambda store: store.set(key, entry, retry=True))

    def clear(self) -> None:
        self._use(lambda store: store.clear(retry=True))

    def __getitem__(self, key: str) -> bytes:
        if (data := self.get(key)) is None:
            raise KeyError(key)
        return data

    def __contains__(self, key: str) -> bool:
        return self.get(key) is not None

    def _use(self, action: Callable[[diskcache.Cache], Any]) -> Any:
        if self._store is not None:
            with suppress(*FAULTS):
                return action(self._store)
        with self._mending:
            with suppress(*FAULTS):
                return action(self._open())
            try:
                self._empty()
                return action(self._open())
            except FAULTS as error:
                print(
                    f"The cache {self.folder} cannot be written ({error}), so nothing is kept after this run. "
                    "NEURON_EXPLORER_HOME names another folder.",
                    file=sys.stderr,
                )
            self._stand_in = TemporaryDirectory(prefix="neuron-explorer-", ignore_cleanup_errors=True)
            self.folder = Path(self._stand_in.name)
            return action(self._open())

    def _open(self) -> diskcache.Cache:
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        # By default, each thread's connection would hold up to 100 MB of the database in memory.
        self._store = diskcache.Cache(self.folder, size_limit=self.limit, sqlite_mmap_size=0, sqlite_cache_size=256)
        return self._store

    def _empty(self) -> None:
        """Deletes diskcache's own files, and no others."""
        if self._store is not None:
            self._store.close()
        for pattern in (f"{diskcache.core.DBNAME}*", "??/??/*.val"):
            for file in self.folder.glob(pattern):
                file.unlink(missing_ok=True)


def _checksum(key: str, data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32(key.encode(errors="replace"))).to_bytes(CHECK_BYTES)
