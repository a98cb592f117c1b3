"""Where neurons sit on the hue ring (Fig. 6): each at its own hue, stacked so that none covers another."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

RADIUS = 100
BAND = 3  # half the width of the colored band
REACH = 200  # from the centre to the edge of one ring's square
HOLE = 35


@dataclass(frozen=True)
class Rings:
    """One ring a layer. `spots` has x, y and side for each hue, indexed like the neurons."""

    centres: dict[str, tuple[float, float]]
    spots: pd.DataFrame


def ring_layout(neurons: pd.DataFrame) -> Rings:
    """Single color neurons stack outwards; the others stack inwards, once at each of their two hues."""
    layers = neurons.layer.unique()
    columns = min(len(layers), 3)
    centres = {name: (2.0 * REACH * (i % columns), -2.2 * REACH * (i // columns)) for i, name in enumerate(layers)}
    spots = [pd.DataFrame(columns=["x", "y", "side"], dtype=float)]
    for name, own in neurons[neurons.hue1.notna()].groupby("layer", sort=False):
        own = own.sort_values("alpha", ascending=False)
        single = own.color_type == "single"
        groups = own.hue1[single], pd.concat([own.hue1[~single], own.hue2[~single]])
        for hues, direction, room in zip(groups, (1, -1), (REACH - RADIUS, RADIUS - HOLE), strict=True):
            side = min(26.0, 130 / np.sqrt(len(hues) + 1))
            while (radii := _stack(hues.to_numpy(float), side, direction, room - BAND)) is None:
                side *= 0.88
            place = radii * np.exp(1j * np.radians(hues.to_numpy(float))) + complex(*centres[name])
            spots.append(pd.DataFrame({"x": place.real, "y": place.imag, "side": side}, index=hues.index))
    return Rings(centres, pd.concat(spots))


def _stack(hues: np.ndarray, side: float, direction: int, room: float) -> np.ndarray | None:
    """The radius nearest the band at which each square is free, or None if they do not fit."""
    radii = RADIUS + direction * (BAND + np.arange(0.75 * side, room - 0.5 * side, side / 4))
    taken = np.empty(len(hues), complex)
    for i, unit in enumerate(np.exp(1j * np.radians(hues))):
        near = taken[:i][np.abs((taken[:i] / unit).imag) < 1.5 * side]
        gaps = radii[:, None] * unit - near
        free = (np.maximum(np.abs(gaps.real), np.abs(gaps.imag)) >= 1.04 * side).all(1)
        if not free.any():
            return None
        taken[i] = radii[free.argmax()] * unit
    return np.abs(taken)
