"""HMAX's S2 and C2: the least squared distance from each prototype to any place in a band."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

TILE, TILES_AT_ONCE = 32, 32
DIRECT_WIDTH = 4  # up to here the direct sum is quicker


class Prototypes:
    """Groups of prototypes, each (count, channels, width, width).

    On a CPU, wide ones are correlated in the frequency domain, on tiles of one size, whose spectra are made once.
    """

    def __init__(self, groups: Sequence[np.ndarray]) -> None:
        self.groups = [np.asarray(group, np.float32) for group in groups]
        self._readied: dict[torch.device, list[tuple[Tensor, Tensor | None]]] = {}

    def __reduce__(self) -> tuple:
        return Prototypes, (self.groups,)

    def nearest(self, bands: Sequence[Tensor]) -> Tensor:
        """(bands, 2, prototypes) from bands (channels, h, w): over all places, and over the middle half of each side.

        |x - p|² is |x|² - 2 x·p + |p|², and the last is added after the minimum.
        """
        found, device = [], bands[0].device
        if device not in self._readied:
            self._readied[device] = [_readied(torch.from_numpy(group).to(device)) for group in self.groups]
        for prototypes, spectra in self._readied[device]:
            width = prototypes.shape[-1]
            padded = [F.pad(band, (width // 2 - 1, width // 2) * 2) for band in bands]
            norms = [F.avg_pool2d(band.square().sum(0, True), width, 1, divisor_override=1)[0] for band in padded]
            if spectra is None:
                least = [_directly(*pair, prototypes) for pair in zip(padded, norms, strict=True)]
            else:
                least = _by_tiles(padded, norms, spectra, width)
            found.append(torch.stack(least) + prototypes.square().sum((1, 2, 3)))
        return torch.cat(found, 2).clamp_min(0)


def _middle(norm: Tensor) -> tuple[slice, ...]:
    return tuple(slice(side // 4, side - side // 4) for side in norm.shape)


def _directly(band: Tensor, norm: Tensor, prototypes: Tensor) -> Tensor:
    """A matrix product, since a GPU would plan a convolution anew for each size of image."""
    width = prototypes.shape[-1]
    patches = band.unfold(1, width, 1).unfold(2, width, 1).movedim(0, 2).reshape(norm.numel(), -1)
    distances = torch.addmm(norm.reshape(-1, 1), patches, prototypes.flatten(1).T, alpha=-2).view(*norm.shape, -1)
    return torch.stack([distances.flatten(0, 1).amin(0), distances[_middle(norm)].amin((0, 1))])


def _readied(prototypes: Tensor) -> tuple[Tensor, Tensor | None]:
    """With their spectra, where those pay.

    These are (frequencies, 2 × channels, 2 × prototypes): multiplying by -2 times the conjugate, in real numbers.
    """
    if prototypes.shape[-1] <= DIRECT_WIDTH or prototypes.device.type != "cpu":
        return prototypes, None
    spectrum = torch.fft.rfft2(-2 * prototypes, (TILE, TILE)).permute(3, 2, 1, 0).flatten(0, 1)
    re, im = spectrum.real, spectrum.imag
    return prototypes, torch.cat([torch.cat([re, -im], 2), torch.cat([im, re], 2)], 1)


def _by_tiles(bands: Sequence[Tensor], norms: Sequence[Tensor], spectra: Tensor, width: int) -> list[Tensor]:
    step, half = TILE - width + 1, TILE // 2 + 1

    def tiles(planes: Tensor, side: int, fill: float) -> Tensor:
        below, right = (-(length - side) % step if length > side else side - length for length in planes.shape[1:])
        return F.pad(planes, (0, right, 0, below), value=fill).unfold(1, side, step).unfold(2, side, step).flatten(1, 2)

    spectrum = torch.fft.rfft2(torch.cat([tiles(band, TILE, 0) for band in bands], 1)).permute(3, 2, 1, 0)
    spectrum = torch.cat([spectrum.real, spectrum.imag], 3).flatten(0, 1)
    regions = [torch.stack([norm, torch.full_like(norm, torch.inf)]) for norm in norms]
    for whole, middle in regions:
        middle[_middle(whole)] = whole[_middle(whole)]
    offsets = [tiles(both, step, torch.inf).permute(1, 0, 3, 2).flatten(2) for both in regions]
    # The inverse transform as two matrix products, which skips the outputs that wrap around.
    angles = 2 * torch.pi * torch.arange(step)[:, None] * torch.arange(TILE) / TILE
    cos, sin = angles.cos() / TILE, angles.sin() / TILE
    down = torch.cat([torch.stack([cos, -sin], 2), torch.stack([sin, cos], 2)]).flatten(1)
    twice = torch.tensor([1, *[2] * (half - 2), 1])
    across = torch.stack([cos[:, :half] * twice, -sin[:, :half] * twice], 2).flatten(1)
    least = []
    for some, some_offsets in zip(
        spectrum.split(TILES_AT_ONCE, 1), torch.cat(offsets).split(TILES_AT_ONCE), strict=True
    ):
        products = torch.bmm(some.contiguous(), spectra).view(half, TILE, len(some_offsets), 2, -1)
        for product, offset in zip(products.unbind(2), some_offsets, strict=True):
            rows = down @ product.flatten(1, 2)  # (frequencies across, real and imaginary × rows, prototypes)
            distances = (across @ rows.view(2 * half, -1)).view(step * step, -1)
            least.append((distances + offset[..., None]).amin(1))
    return [own.amin(0) for own in torch.stack(least).split([*map(len, offsets)])]
