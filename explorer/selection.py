"""The neurons that a view's filters leave, in its order."""

from functools import lru_cache

import numpy as np
import pandas as pd

from explorer.figures.ring_layout import Rings, ring_layout
from explorer.view import View
from precompute.atlas.reading import Atlas
from precompute.population.classes import in_classes

# The URL's word for each quantity: its column, and its name on the page.
QUANTITIES = {
    "alpha": ("alpha", "α"),
    "hue": ("hue1", "Hue"),
    "deviation": ("deviation", "Deviation"),
}
RANGES = ("alpha",)


def in_layer(atlas: Atlas, layer: str | None) -> pd.DataFrame:
    return atlas.neurons if layer is None else _by_layer(atlas)[layer]


@lru_cache(8)
def _by_layer(atlas: Atlas) -> dict[str, pd.DataFrame]:
    return dict(iter(atlas.neurons.groupby("layer", sort=False)))


@lru_cache(64)
def rings(atlas: Atlas, layer: str | None) -> Rings:
    """Laid out before any filter, so that a neuron stays in place and a lasso keeps its meaning."""
    return ring_layout(in_layer(atlas, layer))


def hue_pairs(neurons: pd.DataFrame) -> pd.DataFrame:
    """Double color neurons on the opponency scatterplot: the smaller hue is x, the larger y."""
    double = neurons[neurons.color_type == "double"]
    return pd.DataFrame({"x": np.minimum(double.hue1, double.hue2), "y": np.maximum(double.hue1, double.hue2)})


def select(atlas: Atlas, view: View) -> pd.DataFrame:
    neurons = in_layer(atlas, view.layer)
    keep = in_classes(neurons, view.classes) if view.classes else np.ones(len(neurons), bool)
    for name in RANGES:
        if bounds := getattr(view, name):
            keep &= neurons[QUANTITIES[name][0]].between(*bounds).to_numpy()
    if view.hue:
        start, stop = view.hue
        length = stop - start + 360 * (stop < start)
        keep &= ((neurons[["hue1", "hue2"]].to_numpy(float) - start) % 360 <= length).any(1)
    if view.lasso:
        from skimage.measure import points_in_poly

        kind, outline = view.lasso
        spots = rings(atlas, view.layer).spots if kind == "ring" else hue_pairs(neurons)
        keep &= neurons.index.isin(spots.index[points_in_poly(spots[["x", "y"]].to_numpy(float), outline)])
    neurons, key = neurons[keep], (view.sort or "number").removeprefix("-")
    descending = (view.sort or "").startswith("-")
    if key in QUANTITIES:
        return neurons.sort_values(QUANTITIES[key][0], ascending=not descending, kind="stable")
    return neurons[::-1] if descending else neurons
