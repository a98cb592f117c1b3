"""Where neurons sit on the hue ring (Fig. 6): each as near its hue as it can be while covering no other."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

RADIUS = 100
BAND = 4  # half the width of the colored band
REACH = 200  # from the centre to the edge of one ring's square
HOLE = 14
LARGEST = 36  # a picture's side
# How far a picture outside the ring, or inside it, may stand from its hue, so that a crowd need not shrink as much.
SLACK = {1: 15, -1: 25}  # degrees
FINE = 8  # cells to a picture's side, in the map of what is taken
BLOCK = 32


@dataclass(frozen=True)
class Rings:
    """One ring a layer. `spots` has x, y, side, hue and the ring's centre for each hue, indexed like the neurons."""

    centres: dict[str, tuple[float, float]]
    spots: pd.DataFrame


def ring_layout(neurons: pd.DataFrame) -> Rings:
    """Single color neurons stack outwards; the others stack inwards, once at each of their two hues."""
    layers = neurons.layer.unique()
    columns = min(len(layers), 3)
    centres = {name: (2.0 * REACH * (i % columns), -2.2 * REACH * (i // columns)) for i, name in enumerate(layers)}
    spots = [pd.DataFrame(columns=["x", "y", "side", "hue", "centre_x", "centre_y"], dtype=float)]
    for name, own in neurons[neurons.hue1.notna()].groupby("layer", sort=False):
        own, (x, y) = own.sort_values("alpha", ascending=False), centres[name]
        single = own.color_type == "single"
        groups = own.hue1[single], pd.concat([own.hue1[~single], own.hue2[~single]])
        side: float = LARGEST
        for hues, direction, room in zip(groups, (1, -1), (REACH - RADIUS, RADIUS - HOLE), strict=True):
            side = min(LARGEST, 1.2 * side, 2.2 * room / np.sqrt(len(hues) + 1))  # a few inside must not dwarf the rest
            while (places := _stack(hues.to_numpy(float), side, direction, room)) is None:
                side *= 0.92
            placed = {"x": places.real + x, "y": places.imag + y, "side": side, "hue": hues.to_numpy(float)}
            spots.append(pd.DataFrame(placed | {"centre_x": x, "centre_y": y}, index=hues.index))
    return Rings(centres, pd.concat(spots))


def _stack(hues: np.ndarray, side: float, direction: int, room: float) -> np.ndarray | None:
    """The first free place of each square, trying those nearest the band and its hue first. None if they do not fit."""
    depths, turns = np.arange(0, room - BAND - 1.2 * side, side / 4), np.linspace(-1, 1, 13)
    order = np.argsort(depths / room + 0.6 * np.abs(turns[:, None]), axis=None, kind="stable")
    towards = np.exp(1j * np.radians(hues[:, None, None] + SLACK[direction] * turns[:, None]))
    corner = side / 2 * (np.abs(towards.real) + np.abs(towards.imag))  # how far a square reaches along its ray
    cell = side / FINE
    taken = np.zeros((int(4 * REACH / cell),) * 2, bool)
    chosen = np.empty(len(hues), complex)
    for start in range(0, len(hues), BLOCK):  # few at a time, which stay in the processor's cache
        rays = towards[start : start + BLOCK]
        radii = RADIUS + direction * (BAND + 0.12 * side + corner[start : start + BLOCK] + depths)
        rows, columns = (np.rint((part * radii + 2 * REACH) / cell) for part in (rays.imag, rays.real))
        for i, cells in enumerate((rows * len(taken) + columns).reshape(len(rays), -1).astype(int).take(order, 1)):
            if taken.flat[cells[first := taken.take(cells).argmin()]]:
                return None
            (row, column), (turn, depth) = divmod(int(cells[first]), len(taken)), divmod(int(order[first]), len(depths))
            chosen[start + i] = rays[i, turn, 0] * radii[i, turn, depth]
            taken[row - FINE : row + FINE + 1, column - FINE : column + FINE + 1] = True
    return chosen
