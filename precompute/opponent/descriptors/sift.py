"""Dense local descriptors: 16 px patches every 8 px. Each function gives (patches, dimensions)."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial

import numpy as np
import torch
from torch import Tensor

from precompute.opponent.cells import Cells
from precompute.opponent.cells.convolution import prepare
from precompute.opponent.cells.sparse import Sparse
from precompute.opponent.filters import WEIGHTS, gradient
from precompute.opponent.inputs import luma

PATCH, STRIDE, CELLS = 16, 8, 4
DIRECTIONS, HUE_BINS, CLIP = 8, 36, 0.2
AXES = (0, -90)  # the gradient's components along rows and down columns


def gray_sift(image: Tensor) -> Tensor:
    return _sift(*_gradients(luma(image)))


def opponent_sift(image: Tensor) -> Tensor:
    return _sift(*_gradients(_opponent(image)))


def c_sift(image: Tensor) -> Tensor:
    chroma, intensity = _opponent(image).split([2, 1], 1)
    return _sift(*_gradients(torch.cat([chroma / (intensity + 0.05), intensity], 1)))


def so_sift(image: Tensor, rectify: bool = True, normalise: bool = True) -> Tensor:
    return _rooted(_pooled(maps[0] for maps in _cells(rectify, normalise).single(image)))


def do_sift(image: Tensor, rectify: bool = True, normalise: bool = True) -> Tensor:
    """The gradient of the SO maps. Opposite channels share a histogram.

    All four are normalised together: normalising each would erase which colors an edge is between.
    """
    cells = _cells(rectify, normalise)
    across, down = (
        prepare(maps, cells.size).convolved(cells.kernel(angle, 0)[None])[0]
        for maps, angle in zip(cells.single(image), AXES, strict=True)
    )
    pairs = (_directions(across[i], down[i]).add_(_directions(across[i + 4], down[i + 4])) for i in range(4))
    return _normalised(_pooled(pairs))


def hue_histograms(image: Tensor) -> Tensor:
    red_green, yellow_blue, _ = _opponent(image)[0, :, None]
    return _angle_histograms(red_green, yellow_blue, 2 * torch.pi)


def opponent_angle_histograms(image: Tensor) -> Tensor:
    """An edge seen from either side has the same angle."""
    red_green, yellow_blue = torch.stack(_gradients(_opponent(image)[:, :2]), 1)
    return _angle_histograms(red_green, yellow_blue, torch.pi)


LOCAL: dict[str, Callable[..., Tensor]] = {
    "gray": gray_sift,
    "so": so_sift,
    "do": do_sift,
    "hue": hue_histograms,
    "angle": opponent_angle_histograms,
    "opponent": opponent_sift,
    "c": c_sift,
}


def _cells(rectify: bool, normalise: bool) -> Cells:
    return Cells(AXES, size=5, filters="gradient", rectify=rectify, normalise=normalise)


def _opponent(image: Tensor) -> Tensor:
    return torch.einsum("oc,nchw->nohw", image.new_tensor(WEIGHTS[[0, 2, 3]]), image)


def _gradients(planes: Tensor) -> tuple[Tensor, Tensor]:
    kernels = np.array([gradient(5, angle) for angle in AXES])
    both = prepare(planes, 5).convolved(kernels)[0]
    return both[::2], both[1::2]


def _sift(across: Tensor, down: Tensor) -> Tensor:
    return torch.cat([_normalised(_pooled([_directions(x, y)])) for x, y in zip(across, down, strict=True)], 1)


def _directions(x: Tensor, y: Tensor) -> Tensor:
    """(directions, H, W): a gradient's magnitude times cos⁹, which is odd, so each direction gives its opposite too."""
    angles = np.arange(DIRECTIONS // 2)[:, None, None] * (2 * np.pi / DIRECTIONS)
    along = (x.new_tensor(np.cos(angles)) * x).addcmul_(x.new_tensor(np.sin(angles)), y)
    weights = (along * along).mul_((x * x).addcmul_(y, y).add_(1e-20).reciprocal_()).square_().square_().mul_(along)
    return torch.cat([weights, -weights]).relu_()


def _angle_histograms(x: Tensor, y: Tensor, period: float) -> Tensor:
    """Of the vectors (planes, H, W), by length. Normalising them would lose how gray a patch is, and blow up noise."""
    bins = (torch.atan2(y, x) % period * (HUE_BINS / period)).long() % HUE_BINS
    sums = _pooled([x.new_zeros(HUE_BINS, *x.shape[1:]).scatter_add_(0, bins, torch.hypot(x, y))], 1)
    return (sums / 2 + (sums.roll(1, 1) + sums.roll(-1, 1)) / 4).sqrt_()


def _pooled(groups: Iterable[Tensor], cells: int = CELLS) -> Tensor:
    """(patches, maps × cells × cells) from groups of (maps, H, W): sums over cells, with bilinear weights.

    The weights are separable, so each axis takes one product.
    """
    found = []
    for maps in groups:
        count, height, width = maps.shape
        strips = (_down(height, cells) @ maps).flatten(0, 1)[:, width % STRIDE // 2 :]
        windows = strips.unfold(1, PATCH, STRIDE).permute(1, 2, 0)
        sums = torch.bmm(maps.new_tensor(_tents(cells)).expand(len(windows), -1, -1), windows)
        found.append(sums.unflatten(2, (count, -1, cells)).permute(2, 4, 1, 3, 0))  # map, cell's y and x, row, column
    return torch.cat(found).flatten(3).flatten(0, 2).T


@cache
def _tents(cells: int) -> np.ndarray:
    """(cell, pixel) along one side of a patch."""
    return (1 - abs((np.arange(PATCH) + 0.5) * cells / PATCH - 0.5 - np.arange(cells)[:, None])).clip(0)


@lru_cache(256)
def _down(height: int, cells: int) -> Sparse:
    """(row of patches × cell, row of pixels). The patches are centred on the image."""
    tops = range(height % STRIDE // 2, height - PATCH + 1, STRIDE)
    return Sparse(np.vstack([np.pad(_tents(cells), [(0, 0), (top, height - PATCH - top)]) for top in tops]))


def _rooted(sums: Tensor) -> Tensor:
    """Square roots of shares, between which k-means measures Hellinger distances."""
    sizes = sums.abs()
    return sums * sizes.mul_(sizes.sum(1, keepdim=True).clamp_min_(1)).clamp_min_(1e-30).rsqrt_()


def _normalised(descriptors: Tensor) -> Tensor:
    """Weak descriptors stay as they are, so that noise is not blown up."""
    norm = partial(torch.linalg.vector_norm, dim=-1, keepdim=True)
    clipped = (descriptors / norm(descriptors).clamp_min(1e-9)).clamp_(-CLIP, CLIP)
    return torch.where(norm(descriptors) > 1, clipped / norm(clipped).clamp_min(1e-9), descriptors)
