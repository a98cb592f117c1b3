"""The tables of an atlas and their columns. docs/atlas.md says what each means."""

import re

import pyarrow as pa

from precompute.files import digest

FORMAT = 1
MANIFEST = "manifest.json"
WORK = ".work"  # checkpoints of an unfinished run
READY = f"{WORK}/ready"  # files of a finished commit that are still being moved into place

TEXT, INT, LONG, REAL, BOOL = pa.string(), pa.int32(), pa.int64(), pa.float32(), pa.bool_()
REALS, INTS = pa.list_(REAL), pa.list_(INT)

TABLES = {
    "layers": pa.schema({
        "layer": TEXT, "channels": INT, "field": INT, "stride": INT, "effective_field": INT,
        "depth": INT, "side": INT, "size": INT, "centre": REAL, "signed": BOOL, "signature": REALS,
        "field_profile": REALS, "indices": pa.list_(TEXT),
    }),
    "neurons": pa.schema({
        "layer": TEXT, "neuron": INT, "name": TEXT, "max_activation": REAL, "baseline": REAL,
        "patches": INT, "alpha": REAL, "alpha_low": REAL, "alpha_high": REAL, "selectivity": TEXT,
        "color_type": TEXT, "hue1": REAL, "hue2": REAL, "deviation": REAL, "opponent": BOOL,
        "feature_patches": INT, "class_index": REAL, "hue_variance": REAL, "painted_hue": REAL,
        "paint_restored": REAL, "orientation": REAL, "symmetry": REAL,
        "grating_type": TEXT, "grating_frequency": REAL, "grating_hue": REAL, "opponent_match": TEXT,
        "opponent_r": REAL,
    }),
    "patches": pa.schema({
        "layer": TEXT, "neuron": INT, "rank": INT, "image": INT, "y": INT, "x": INT,
        "activation": REAL, "gray_activation": REAL,
    }),
    "features": pa.schema({
        "layer": TEXT, "neuron": INT, "png": pa.binary(), "hue_histogram": REALS,
        "fit_hues": REALS, "fit_weights": REALS, "fit_kappas": REALS,
    }),
    "images": pa.schema({
        "image": INT, "path": TEXT, "label": TEXT, "bytes": LONG, "modified": LONG, "digest": TEXT,
    }),
    "skipped": pa.schema({"path": TEXT, "reason": TEXT, "bytes": LONG}),
    "hues": pa.schema({"hue": REAL, "share": REAL, "chroma": REAL}),
}  # fmt: skip
PER_LAYER = ("patches", "features")


def part_name(table: str, layer: str | None = None) -> str:
    """A table is a folder of Parquet files. The two large ones have one file a layer."""
    name = "all" if layer is None else f"{re.sub(r'[^A-Za-z0-9.]', '-', layer)[:80]}-{digest(layer)[:6]}"
    return f"{table}/{name}.parquet"
