"""Changing an atlas so that a crash at any moment leaves the old state or the new one.

New files are written aside. One rename then makes them the atlas, for readers look there first,
and they are moved into place; the next writer finishes the moving if it was cut short.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from precompute.atlas.reading import is_atlas
from precompute.atlas.schema import FORMAT, MANIFEST, PER_LAYER, READY, TABLES, WORK, part_name
from precompute.errors import InputError
from precompute.files import replacing

LOCK = ".lock"


def check_target(folder: Path) -> None:
    """Refuses a place that holds anything but an atlas, finished or not."""
    if not folder.exists() or is_atlas(folder):
        return
    if folder.is_file() or {entry.name for entry in folder.iterdir()} - {WORK, LOCK, ".DS_Store"}:
        raise InputError(f"{folder} is not an atlas, and is left as it is. Give --out a new or empty folder.")


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Holds the atlas for one run."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another run is writing {folder}. Wait for it, or choose another --out.") from None
    with lock:
        _move_into_place(folder)
        yield
        for emptied in [*(folder / WORK).glob("*"), folder / WORK]:
            with suppress(OSError):
                emptied.rmdir()


def commit(folder: Path, manifest: dict[str, Any], tables: dict[str, pd.DataFrame], changed: list[str]) -> None:
    """Replaces the given tables. Of the per-layer ones, only the files of the `changed` layers."""
    draft = folder / WORK / "draft"
    shutil.rmtree(draft, ignore_errors=True)
    for name, table in tables.items():
        for layer in changed if name in PER_LAYER else [None]:  # type: ignore[list-item]
            rows = table if layer is None else table[table.layer == layer]
            with replacing(draft / part_name(name, layer)) as file:
                pq.write_table(_typed(name, rows), file, compression="zstd")
    with replacing(draft / MANIFEST) as file:
        header = {"kind": "neuron-explorer atlas", "format": FORMAT}
        file.write(json.dumps(manifest | header, indent=2, sort_keys=True).encode())
    draft.rename(folder / READY)
    _move_into_place(folder)


def _typed(name: str, rows: pd.DataFrame) -> pa.Table:
    schema = TABLES[name]
    columns = [
        pa.array(rows[column.name], column.type, from_pandas=True)
        if column.name in rows and rows[column.name].notna().any()
        else pa.nulls(len(rows), column.type)
        for column in schema
    ]
    return pa.table(columns, schema=schema)


def _move_into_place(folder: Path) -> None:
    ready = folder / READY
    if (ready / MANIFEST).exists():
        for file in sorted(ready.glob("*/*.parquet")):
            (folder / file.parent.name).mkdir(exist_ok=True)
            file.replace(folder / file.relative_to(ready))
        layers = pq.read_table(folder / part_name("layers"))["layer"].to_pylist()
        for table in PER_LAYER:
            kept = {folder / part_name(table, layer) for layer in layers}
            for file in set((folder / table).glob("*.parquet")) - kept:
                file.unlink()
        (ready / MANIFEST).replace(folder / MANIFEST)
    shutil.rmtree(ready, ignore_errors=True)
