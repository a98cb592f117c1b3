"""HMAX: S1 filters at 16 sizes, C1 local maxima, S2 distances to prototypes, C2 their minimum."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from precompute.opponent.cells.convolution import prepare
from precompute.opponent.cells.operator import Cells, blanked
from precompute.opponent.descriptors.base import Descriptor
from precompute.opponent.descriptors.prototypes import Prototypes
from precompute.opponent.filters import DO_ORIENTATIONS, gabor
from precompute.opponent.inputs import Source, luma, one_of

BANDS = 8
WIDTHS = (4, 8, 12, 16)
CHANNELS = {"gray": 4, "so": 16, "do": 16}  # with orientations
FINE_BANDS, LONGEST = 3, 400
DO_SIGMA = 2  # the response to a faint edge


class Hmax(Descriptor):
    """`cells` is gray, so or do. `fit` cuts the prototypes from the training images.

    DO cells, unlike the others, end without a normalisation, so distances would mostly measure their strength.
    `relative` adds one to their C1, which the authors' program lacks.

    With `by_region`, prototypes come from all bands of the image at up to 400 px, and each gives four distances: to
    the fine bands and to the coarse, anywhere and in the middle. The authors' gives one, and squared.
    """

    def __init__(
        self,
        cells: str = "so",
        prototypes: int = 1000,
        seed: int = 0,
        relative: bool = True,
        cache: bool = False,
        device: str = "cpu",
        by_region: bool = True,
    ) -> None:
        self.cells, self.prototypes, self.seed, self.relative = cells, prototypes, seed, relative
        self.cache, self.device, self.by_region = cache, device, by_region

    @property
    def title(self) -> str:
        return f"{self.cells}-hmax"

    def fit(self, X: Sequence[Source], y: Any = None) -> Self:
        one_of("cells", self.cells, [*CHANNELS])
        random, images = np.random.RandomState(self.seed), list(X)
        owners, places = random.randint(len(images), size=self.prototypes), random.rand(self.prototypes, 2)
        depths = random.rand(self.prototypes) * self.by_region
        counts = np.bincount(np.arange(self.prototypes) % len(WIDTHS))
        groups = [np.empty((n, CHANNELS[self.cells], w, w), np.float32) for n, w in zip(counts, WIDTHS, strict=False)]

        def cut(image: int) -> None:
            bands = [band.cpu().numpy() for band in self._c1(images[image])]
            for i in np.flatnonzero(owners == image):
                row, group = divmod(i, len(WIDTHS))
                roomy = [band for band in bands if min(band.shape[1:]) >= WIDTHS[group]]
                band = roomy[int(depths[i] * len(roomy))]
                y, x = (places[i] * (np.array(band.shape[1:]) - WIDTHS[group] + 1)).astype(int)
                groups[group][row] = band[:, y : y + WIDTHS[group], x : x + WIDTHS[group]]

        self.over(cut, np.unique(owners).tolist(), f"{self.title} prototypes")
        self.prototypes_ = Prototypes(groups)
        return self

    def describe(self, source: Source) -> np.ndarray:
        least = self.prototypes_.nearest(self._c1(source)).cpu().numpy()
        if not self.by_region:
            return least.min((0, 1))
        return np.sqrt([own.min(0) for own in np.split(least, [FINE_BANDS])]).ravel()

    def _c1(self, source: Source) -> list[Tensor]:
        """C1 does not depend on the prototypes, so all splits share it through the cache."""
        size = {"longest": LONGEST} if self.by_region else {}
        bands = self.kept(
            f"c1 {self.cells} {size}", [source], lambda: _packed(c1(self.pixels(source, **size), self.cells))
        )
        maps = [torch.tensor(bands[name], device=self.device) for name in bands.dtype.names or ()]
        if self.cells == "do" and self.relative:
            return [band / (band.square().mean(0) + DO_SIGMA**2).sqrt() for band in maps]
        return maps


def _packed(bands: list[Tensor]) -> np.ndarray:
    return np.array(
        tuple(band.cpu().numpy() for band in bands), [(str(i), "f4", band.shape) for i, band in enumerate(bands)]
    )


def c1(image: Tensor, cells: str) -> list[Tensor]:
    """(channel × orientation, h, w) for each band: the maximum over two sizes and overlapping windows."""
    bands = []
    for band in range(BANDS):
        smaller, larger = (s1(image, cells, 7 + 4 * band + step) for step in (0, 2))
        blocks = torch.stack(
            [block_maximum(torch.maximum(a, b), 4 + band) for a, b in zip(smaller, larger, strict=True)], 2
        )
        bands.append(F.max_pool2d(F.pad(blocks.flatten(1, 2), (0, 1, 0, 1)), 2, 1)[0])
    return bands


def s1(image: Tensor, cells: str, size: int) -> list[Tensor]:
    if cells == "so":
        return Cells((0, 90), size=size).single(image, blank_border=True)
    if cells == "do":
        return Cells(DO_ORIENTATIONS, size=size).double(image, blank_border=True)
    return list(blanked(gray_s1(luma(image), size, DO_ORIENTATIONS, 0), size).unbind(2))


def gray_s1(planes: Tensor, size: int, orientations: Sequence[float], phase: float) -> Tensor:
    """(N, C, orientations, H, W): each unit-norm Gabor's absolute response over the norm of the patch."""
    kernels = np.array([gabor(size, orientation, phase) for orientation in orientations])
    responses = prepare(planes, size).convolved(kernels / np.linalg.norm(kernels, axis=(1, 2), keepdims=True))
    energy = prepare(planes * planes, size).convolved(np.ones((1, size, size)))
    return responses.unflatten(1, (-1, len(kernels))).abs() * energy.clamp_min(1e-3).rsqrt()[:, :, None]


def block_maximum(maps: Tensor, side: int) -> Tensor:
    """Rows first, where the maximum runs along memory."""
    for _ in range(2):
        whole = maps.shape[2] // side * side
        parts = [maps[:, :, :whole].unflatten(2, (-1, side)).amax(3)]
        parts += [maps[:, :, whole:].amax(2, keepdim=True)] if whole < maps.shape[2] else []
        maps = torch.cat(parts, 2).mT.contiguous()
    return maps
