"""An atlas as it is being changed: stored tables, with new results joined to them by key."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from precompute.atlas.schema import FORMAT, as_frame, part_name, typed
from precompute.atlas.store import Store
from precompute.atlas.writing import commit
from precompute.measurements import measurements, tables, writers
from precompute.measurements.declaration import Results, Table
from precompute.pipeline.plan import Step

Part = tuple[str, str | None]  # one file: its table and, if that is large, its layer


class Draft:
    def __init__(self, folder: Path, manifest: dict[str, Any], stored: Store | None, order: Sequence[str]) -> None:
        """`order` holds the model's layers as they run. What is damaged in `stored` counts as owed."""
        nothing: dict[str, Any] = {"measured": {}, "options": {}, "files": {}, "fingerprints": {}}
        before = stored.manifest if stored else nothing
        self.folder, self.stored, self.order = folder, stored, {layer: i for i, layer in enumerate(order)}
        self.measured = {layer: dict(own) for layer, own in before["measured"].items()}
        self.manifest: dict[str, Any] = before | manifest | {"measured": self.measured}
        self.manifest["fingerprints"] = before["fingerprints"] | manifest.get("fingerprints", {})
        parts = [part for table in tables().values() for part in _parts(table, [*self.measured])]
        lost = stored.damaged() if stored else set()
        self.damaged = [part for part in parts if part_name(*part) in lost]
        self.changed = {part: _empty(part[0]) for part in self.damaged}
        for table, layer in self.damaged:
            self.owe([writer.name for writer in writers(table)], [layer] if layer else self.measured)
        if stored and before["format"] < FORMAT:
            self.changed |= {part: self._part(part) for part in parts if part_name(*part) in before["files"]}

    def owe(self, names: Collection[str], layers: Collection[str]) -> None:
        """Marks those of the measurements that these layers have as to be redone."""
        for layer in self.measured.keys() & layers:
            self.measured[layer] |= {name: 0 for name in names if name in self.measured[layer]}

    def set_options(self, options: Mapping[str, Sequence[str]]) -> None:
        """An option that is left out keeps what the atlas was given before."""
        new = {name for name, lines in options.items() if self.manifest["options"].get(name) != lines}
        self.owe([name for name, own in measurements().items() if new & {o.name for o in own.options}], self.measured)
        self.manifest["options"] = self.manifest["options"] | dict(options)

    def table(self, name: str, layers: Sequence[str] = ()) -> pd.DataFrame:
        table = tables()[name]
        rows = pd.concat([self._part(part) for part in _parts(table, layers)], ignore_index=True)
        return rows[rows.layer.isin(layers)].reset_index(drop=True) if table.by_layer else rows

    def put(self, step: Step, results: Results) -> None:
        """A table's first writer replaces the step's rows. Any other replaces its own columns in them."""
        measurement = step.measurement
        if undeclared := results.keys() - measurement.writes.keys():
            raise ValueError(f"'{measurement.name}' does not declare the table {undeclared.pop().name}.")
        for table, columns in measurement.writes.items():
            names = [column.name for column in columns]
            rows = results.get(table, _empty(table.name)[table.key_names + names])
            if surplus := [name for name in rows if name not in table.key_names + names]:
                raise ValueError(f"'{measurement.name}' does not declare the column {table.name}.{surplus[0]}.")
            rows = as_frame(table.name, typed(table.name, rows))
            if writers(table.name)[0] is not measurement:
                others = self.table(table.name, step.layers).drop(columns=names)
                rows = others.merge(rows[table.key_names + names], "left", table.key_names, validate="one_to_one")
            if table.by_layer or table in results:
                self._replace(table, step.layers, rows)
        for layer in step.layers:
            self.measured.setdefault(layer, {})[measurement.name] = measurement.version

    def commit(self) -> None:
        commit(self.folder, self.manifest, self.changed)
        self.stored, self.changed = Store(self.folder), {}
        self.manifest["files"] = self.stored.manifest["files"]

    def _replace(self, table: Table, layers: Sequence[str], rows: pd.DataFrame) -> None:
        if table.large:
            for layer in layers:
                self.changed[table.name, layer] = rows[rows.layer == layer].sort_values(table.key_names[1:])
            return
        if table.by_layer:
            kept = self._part((table.name, None))
            rows = as_frame(table.name, typed(table.name, pd.concat([kept[~kept.layer.isin(layers)], rows])))
            rows = rows.sort_values(
                table.key_names, key=lambda key: key.map(self.order) if key.name == "layer" else key
            )
        self.changed[table.name, None] = rows.reset_index(drop=True)

    def _part(self, part: Part) -> pd.DataFrame:
        if part in self.changed:
            return self.changed[part]
        return self.stored.read(*part) if self.stored else _empty(part[0])


def _parts(table: Table, layers: Sequence[str]) -> list[Part]:
    return [(table.name, layer) for layer in layers] if table.large else [(table.name, None)]


def _empty(table: str) -> pd.DataFrame:
    return as_frame(table, typed(table, pd.DataFrame()))
