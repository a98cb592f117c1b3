"""Where a layer's units look. Lengths are pixels of the network's square input."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

FEATURE_PIXELS = 128
SMALLEST_CROP = 11


@dataclass(frozen=True)
class Layer:
    layer: str
    depth: int  # sorts layers in the order that they run
    channels: int
    side: int  # of the layer's map, in units
    size: int  # of the input
    signed: bool
    stride: int
    field: int | None  # None where no fixed square holds all that a unit sees
    centre: float  # of the first unit's field
    effective_field: int

    @property
    def extent(self) -> int:
        """The side of a full patch. No place sees anything of the image beyond twice its size."""
        return min(self.field, 2 * self.size + self.field % 2) if self.field else self.size

    @property
    def crop(self) -> int:
        """The side of the square that features and patches show: about the effective field."""
        side = min(self.extent, max(self.effective_field, SMALLEST_CROP))
        return side + (side + self.extent) % 2

    def corner(self, places: np.ndarray, side: int) -> np.ndarray:
        """The first pixel of a square centred on each place. It may lie outside the image."""
        return np.asarray(places, dtype=int) * self.stride + math.floor(self.centre - (side - 1) / 2 + 0.5)

    def cut(self, pixels: np.ndarray, y: int, x: int, side: int) -> np.ndarray:
        """The square around a place as RGBA, transparent beyond the image."""
        top, left = self.corner(np.array([y, x]), side).tolist()
        return np.asarray(Image.fromarray(pixels).convert("RGBA").crop((left, top, left + side, top + side)))


def shrink_factor(side: int) -> int:
    """The power of two that brings a feature down to its stored size."""
    return 2 ** max(0, math.ceil(math.log2(side / FEATURE_PIXELS)))
