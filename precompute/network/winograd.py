"""Wide 3 × 3 convolutions on a CPU, by Winograd's minimal filtering (Lavin & Gray 2016).

A 4 × 4 tile of output takes 36 multiplications for each pair of channels, where the direct sum takes 144.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

TILE, SPAN = 4, 6  # of output, and of the input that it reads
POINTS = 0, 0.625, -0.625, 1.5, -1.5  # and infinity. With these it rounds about as the direct sum does.
FEWEST_CHANNELS, SMALLEST_MAP = 128, 7  # below these, the transforms cost more than they save


def _powers(count: int) -> np.ndarray:
    """Evaluates a polynomial of so many coefficients at the points, along both axes of a square."""
    along = np.vstack([np.vander(POINTS, count, increasing=True), np.eye(count)[-1]])
    return np.kron(along, along)


FROM_KERNEL, FROM_INPUT, TO_OUTPUT = (
    torch.tensor(matrix, dtype=torch.float32, device="cpu")
    for matrix in (_powers(3), np.linalg.inv(_powers(SPAN)).T, _powers(TILE).T)
)


def suits(options: Mapping[str, Any]) -> bool:
    """Whether a `conv2d` with these arguments can be done this way, and gains."""
    weight = options["weight"]
    return (
        isinstance(weight, Tensor)
        and (weight.is_cpu, weight.dtype, weight.shape[2:]) == (True, torch.float32, (3, 3))
        and min(weight.shape[:2]) >= FEWEST_CHANNELS
        and all(np.all(np.equal(options.get(name, 1), 1)) for name in ("stride", "dilation", "groups"))
        and not isinstance(options.get("padding"), str)
    )


class Winograd:
    """Stands in for `conv2d` with one weight, whose transform it keeps."""

    def __init__(self, weight: Tensor) -> None:
        kernels = FROM_KERNEL @ weight.detach().permute(2, 3, 1, 0).reshape(9, -1)
        self.kernels = kernels.view(SPAN**2, weight.shape[1], -1)

    def __call__(self, input: Tensor, weight: Tensor, bias: Tensor | None = None, padding: Any = 0, **_: Any) -> Tensor:
        top, left = np.broadcast_to(padding, 2).tolist()
        height, width = input.shape[2] + 2 * top - 2, input.shape[3] + 2 * left - 2
        if min(height, width) < SMALLEST_MAP:
            return F.conv2d(input, weight, bias, padding=padding)
        cells = F.pad(input.permute(0, 2, 3, 1), (0, 0, left, left + -width % TILE, top, top + -height % TILE))
        tiles = cells.unfold(1, SPAN, TILE).unfold(2, SPAN, TILE).movedim(3, -1)  # image, down, across, y, x, channel
        spectra = _each(FROM_INPUT, tiles.flatten(0, 2).flatten(1, 2))
        outputs = _each(TO_OUTPUT, torch.bmm(spectra.transpose(0, 1), self.kernels).transpose(0, 1))
        outputs = outputs.view(*tiles.shape[:3], TILE, TILE, -1).transpose(2, 3).flatten(3, 4).flatten(1, 2)
        maps = outputs[:, :height, :width]
        return (maps.contiguous() if bias is None else maps + bias).permute(0, 3, 1, 2)


def _each(matrix: Tensor, tiles: Tensor) -> Tensor:
    return torch.bmm(matrix.expand(len(tiles), -1, -1), tiles)
