"""An atlas's files: its manifest, and tables that are checked against it."""

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from precompute.atlas.migrations import Manifest, migrations_from
from precompute.atlas.schema import FORMAT, KIND, MANIFEST, READY, as_frame, part_name, typed
from precompute.errors import InputError, summary
from precompute.files import digest

if TYPE_CHECKING:
    from precompute.network.model import Model

MANIFEST_KEYS = {"settings", "root", "image_count", "fingerprints", "libraries", "measured", "options", "files"}
MEND = "Copy it again, or run its command again, which redoes what is damaged."


class Store:
    """One state of an atlas. It never reads a file of a later state."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, folder.resolve().name
        self.revision = revision(folder)
        if self.revision is None:
            raise InputError(f"{folder} holds no atlas. Build one with: python -m precompute --layer all")
        self.manifest = read_manifest(folder)
        self.settings: dict[str, Any] = self.manifest["settings"]

    @cached_property
    def layers(self) -> pd.DataFrame:
        return self.read("layers")

    @cached_property
    def images(self) -> pd.DataFrame:
        return self.read("images")

    @cached_property
    def skipped(self) -> pd.DataFrame:
        return self.read("skipped")

    def fingerprint_of(self, model: "Model") -> str:
        """To compare with the manifest's. Format 1 left out a checkpoint's head of another size."""
        return model.fingerprint(whole=self.manifest["format"] > 1)

    def read(self, table: str, layer: str | None = None) -> pd.DataFrame:
        """One file, as today's format has it. A table that was never measured has no rows."""
        name = part_name(table, layer)
        if name not in self.manifest["files"]:
            return as_frame(table, typed(table, pd.DataFrame()))
        try:
            rows = as_frame(table, _parquet(self._checked(name)))
        except InputError:
            if revision(self.folder) == self.revision:
                raise
            raise InputError(f"The atlas {self.folder} has changed since it was opened. Open it again.") from None
        for migration in migrations_from(self.manifest["format"]):
            rows = migration.tables[table](rows) if table in migration.tables else rows
        return rows

    def damaged(self) -> set[str]:
        """The files that are missing, or not as they were written."""
        names = set()
        for name in self.manifest["files"]:
            try:
                self._checked(name)
            except InputError:
                names.add(name)
        return names

    def _checked(self, name: str) -> bytes:
        """Format 1 kept no digests, so its files are known only by the state of the folder."""
        expected = self.manifest["files"][name]
        if not expected and revision(self.folder) != self.revision:
            raise _damaged(self.folder, name)
        try:
            data = _current(self.folder, name)
            whole = digest(data) == expected if expected else _parquet(data) is not None
        except (OSError, pa.ArrowException) as error:
            raise _damaged(self.folder, f"{name}: {summary(error)}") from error
        if not whole:
            raise _damaged(self.folder, f"{name} is not as it was written")
        return data


def revision(folder: Path) -> str | None:
    """Changes whenever the atlas does. None if the folder holds no atlas."""
    for manifest in (folder / READY / MANIFEST, folder / MANIFEST):
        try:
            return f"{manifest.stat().st_mtime_ns:x}"
        except OSError:
            continue
    return None


def is_atlas(folder: Path) -> bool:
    """Other programs write a manifest.json too. One that cannot be parsed is known by the tables beside it."""
    try:
        manifest = json.loads(_current(folder, MANIFEST))
    except OSError:
        return False
    except ValueError:
        return all((folder / part_name(table)).is_file() for table in ("layers", "neurons"))
    return isinstance(manifest, dict) and manifest.get("kind") == KIND


def read_manifest(folder: Path) -> Manifest:
    """As today's format has it, but for `format`, which stays that of the files."""
    advice = "Copy it again, or run its command again with --overwrite."
    if not is_atlas(folder):
        raise InputError(f"{folder} holds no atlas: its {MANIFEST} is another program's.")
    try:
        manifest = json.loads(_current(folder, MANIFEST))
        if manifest["format"] <= FORMAT:
            for migration in migrations_from(manifest["format"]):
                layers = _parquet(_current(folder, part_name("layers"))).to_pandas(ignore_metadata=True)
                manifest = migration.manifest(manifest, layers)
            if missing := MANIFEST_KEYS - manifest.keys():
                raise KeyError(*sorted(missing))
            return manifest
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _damaged(folder, f"{MANIFEST}: {summary(error)}", advice) from error
    raise InputError(
        f"{folder} has format {manifest['format']}, newer than the format {FORMAT} that this version "
        "reads. Upgrade Neuron Explorer to open it."
    )


def _parquet(data: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data)).read()


def _current(folder: Path, name: str) -> bytes:
    try:
        return (folder / READY / name).read_bytes()
    except FileNotFoundError:
        return (folder / name).read_bytes()


def _damaged(folder: Path, cause: str, advice: str = MEND) -> InputError:
    return InputError(f"The atlas {folder} is damaged ({cause}). {advice}")
