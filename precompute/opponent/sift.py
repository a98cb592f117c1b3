"""Dense local descriptors: 16 px patches every 8 px. Each function gives (patches, dimensions)."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from precompute.opponent.cells import Cells
from precompute.opponent.convolution import Planes
from precompute.opponent.filters import WEIGHTS, gradient
from precompute.opponent.transformer import luma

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
    return _rooted(_pooled(torch.cat(_cells(rectify, normalise).single(image), 1)[0], CELLS))


def do_sift(image: Tensor, rectify: bool = True, normalise: bool = True) -> Tensor:
    """The gradient of the SO maps. Opposite channels share a histogram.

    All four are normalised together: normalising each would erase which colors an edge is between.
    """
    cells = _cells(rectify, normalise)
    across, down = (
        Planes(maps, cells.size).convolved(cells.kernel(angle, 0)[None])[0]
        for maps, angle in zip(cells.single(image), AXES, strict=True)
    )
    return _normalised(_histograms(across, down).unflatten(1, (2, -1)).sum(1).flatten(1))


def hue_histograms(image: Tensor) -> Tensor:
    red_green, yellow_blue, _ = _opponent(image)[0]
    return _angle_histograms(red_green, yellow_blue, 2 * torch.pi)


def opponent_angle_histograms(image: Tensor) -> Tensor:
    """An edge seen from either side has the same angle."""
    derivatives = _gradients(_opponent(image)[:, :2])
    return torch.cat([_angle_histograms(x, y, torch.pi)[None] for x, y in derivatives]).mean(0)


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
    both = Planes(planes, 5).convolved(kernels)[0]
    return both[::2], both[1::2]


def _sift(across: Tensor, down: Tensor) -> Tensor:
    return _normalised(_histograms(across, down)).flatten(1)


def _histograms(across: Tensor, down: Tensor) -> Tensor:
    """(patches, planes, 128) from gradients (planes, H, W)."""
    angles = torch.arange(DIRECTIONS // 2) * (2 * torch.pi / DIRECTIONS)
    directions, planes = torch.stack([angles.cos(), angles.sin()], 1), []
    for x, y in zip(across, down, strict=True):
        gradients = torch.stack([x, y]).flatten(1)
        along = directions @ gradients
        # The magnitude times cos⁹, which is odd: each direction gives its opposite too.
        weights = (along * along).div_((gradients * gradients).sum(0).add_(1e-20)).square_().square_().mul_(along)
        planes.append(_pooled(torch.cat([weights, -weights]).relu_().view(-1, *x.shape), CELLS))
    return torch.stack(planes, 1)


def _angle_histograms(x: Tensor, y: Tensor, period: float) -> Tensor:
    bins = (torch.atan2(y, x) % period * (HUE_BINS / period)).long() % HUE_BINS
    return _rooted(_pooled(x.new_zeros(HUE_BINS, *x.shape).scatter_(0, bins[None], torch.hypot(x, y)[None]), 1))


def _pooled(maps: Tensor, cells: int) -> Tensor:
    """(patches, maps × cells × cells): sums over each patch's cells, with bilinear weights."""
    width = PATCH / cells

    def weights(length: int) -> Tensor:
        starts = torch.arange((length - PATCH) % STRIDE // 2, length - PATCH + 1, STRIDE)
        within = torch.arange(length) - starts[:, None, None]
        centres = (torch.arange(cells)[:, None] + 0.5) * width - 0.5
        return ((1 - (within - centres).abs() / width).relu() * (within >= 0) * (within < PATCH)).flatten(0, 1)

    sums = weights(maps.shape[1]) @ maps @ weights(maps.shape[2]).T
    return sums.unflatten(2, (-1, cells)).unflatten(1, (-1, cells)).permute(1, 3, 0, 2, 4).flatten(2).flatten(0, 1)


def _rooted(sums: Tensor) -> Tensor:
    """Square roots of shares, between which k-means measures Hellinger distances."""
    return (sums.abs() / sums.abs().sum(1, keepdim=True).clamp_min(1)).sqrt() * sums.sign()


def _normalised(descriptors: Tensor) -> Tensor:
    """Weak descriptors stay as they are, so that noise is not blown up."""
    norm = partial(torch.linalg.vector_norm, dim=-1, keepdim=True)
    clipped = (descriptors / norm(descriptors).clamp_min(1e-9)).clamp_(-CLIP, CLIP)
    return torch.where(norm(descriptors) > 1, clipped / norm(clipped).clamp_min(1e-9), descriptors)
