"""GIST: filter responses at 6 sizes and 8 orientations, averaged on a 4 × 4 grid."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from precompute.opponent.cells import Cells
from precompute.opponent.descriptors.base import Descriptor
from precompute.opponent.descriptors.hmax import gray_s1
from precompute.opponent.inputs import Source, luma, one_of

SIDE, GRID = 256, 4
SIZES = range(7, 38, 6)
ORIENTATIONS, PHASES = tuple(22.5 * step for step in range(8)), (0, 90)
WINDOWS = {"gray": (8, 12, 16), "rgb": (8, 14, 20), "so": (8, 12, 16)}


class Gist(Descriptor):
    """`cells` is gray, rgb, so or do. There is nothing to fit.

    SO cells are only weakly oriented, so with `contrasts` each orientation is given by its difference from their mean,
    which follows as a ninth. The authors' program lacks that, and gives so and do no `prefilter`.
    """

    def __init__(
        self,
        cells: str = "do",
        prefilter: bool = True,
        cache: bool = False,
        device: str = "cpu",
        contrasts: bool = True,
    ) -> None:
        self.cells, self.prefilter, self.cache, self.device, self.contrasts = cells, prefilter, cache, device, contrasts

    @property
    def title(self) -> str:
        return f"{self.cells}-gist"

    def describe(self, source: Source) -> np.ndarray:
        grids = gist(self.pixels(source, square=SIDE), self.cells, self.prefilter)
        if self.contrasts and self.cells == "so":
            mean = grids.mean(-3, keepdim=True)
            grids = torch.cat([grids - mean, mean], -3)
        return grids.cpu().numpy().ravel()


def gist(image: Tensor, cells: str, prefilter: bool = True) -> Tensor:
    """Axes: size, or band and for SO phase; then channel, orientation, row and column."""
    one_of("cells", cells, [*WINDOWS, "do"])
    planes = luma(image) if cells == "gray" else image
    if prefilter:  # its output is signed, and the cells take 0.5 for zero
        planes = (prefiltered(planes) + 1) / 2 if cells in ("so", "do") else prefiltered(planes)
    if cells == "do":
        sizes = (Cells(ORIENTATIONS, PHASES, size).double(planes, second_phase=0, blank_border=True) for size in SIZES)
        return torch.stack([torch.stack([_grid_means(maps) for maps in size], 1) for size in sizes])

    def s1(size: int, phase: float) -> list[Tensor]:
        if cells == "so":
            return Cells(ORIENTATIONS, (phase,), size).single(planes, blank_border=True)
        even, odd = (gray_s1(planes, size, ORIENTATIONS, own) for own in PHASES)
        return list(((even + odd) / 2).unbind(2))

    def band(smaller: int, larger: int, window: int, phase: float) -> Tensor:
        pairs = zip(s1(smaller, phase), s1(larger, phase), strict=True)
        return torch.stack([_grid_means(_running_maximum(torch.maximum(a, b), window)) for a, b in pairs], 1)

    bands = zip(SIZES[::2], SIZES[1::2], WINDOWS[cells], strict=True)
    return torch.stack(
        [torch.stack([band(*sizes, phase) for phase in PHASES[: 1 + (cells == "so")]]) for sizes in bands]
    )


def prefiltered(image: Tensor) -> Tensor:
    """Oliva & Torralba's whitening and local contrast normalisation."""
    logs = F.pad(torch.log1p(255 * image), (5,) * 4, "reflect")
    down, across = (
        torch.fft.fftfreq(logs.shape[2], 1 / logs.shape[2]),
        torch.fft.rfftfreq(logs.shape[3], 1 / logs.shape[3]),
    )
    gain = (2 ** (-(down[:, None] ** 2 + across**2) / 16)).to(image.device)

    def blurred(planes: Tensor) -> Tensor:
        return torch.fft.irfft2(torch.fft.rfft2(planes) * gain, logs.shape[2:])

    detail = logs - blurred(logs)
    return (detail / (0.2 + blurred(detail.mean(1, keepdim=True) ** 2).abs().sqrt()))[:, :, 5:-5, 5:-5]


def _running_maximum(maps: Tensor, window: int) -> Tensor:
    """Over the window that starts at each pixel, by doubling the span."""
    maps = F.pad(maps, (0, window - 1) * 2)
    for axis in (2, 3):
        span = 1
        while step := min(span, window - span):
            length, span = maps.shape[axis] - step, span + step
            maps = torch.maximum(maps.narrow(axis, 0, length), maps.narrow(axis, step, length))
    return maps


def _grid_means(maps: Tensor) -> Tensor:
    return maps[0].unflatten(1, (GRID, -1)).mean(2).unflatten(2, (GRID, -1)).mean(3)
