"""Oriented gradients of a label map: χ² between the histograms of two half-discs."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

RADIUS = 5
SHRINKS = (1, 2, 4)  # radii of 5, 10 and 20 px: the larger discs are counted on a shrunk map
ANGLES = np.arange(8) * np.pi / 8  # of the normal to a contour, from the x axis towards the y axis
BAND = 32  # rows at a time, which fit a processor's cache


def gradients(labels: Tensor, count: int, smooth: bool = False) -> Tensor:
    """(radii, orientations, H, W). With `smooth`, neighbouring labels are near in value and share their counts."""
    codes = torch.eye(count)
    if smooth:
        codes = torch.softmax(
            -((torch.arange(count)[:, None] - torch.arange(count)) ** 2) / (2 * (0.05 * count) ** 2), 1
        )
    planes, found = codes[labels].permute(2, 0, 1)[None], []
    for shrink in SHRINKS:
        planes = F.avg_pool2d(planes, 2, ceil_mode=True) if shrink > 1 else planes
        sharp = F.conv2d(F.pad(_chi_square(planes), (RADIUS,) * 4, "replicate"), _parabolas(), groups=len(ANGLES))
        found.append(
            F.interpolate(sharp, scale_factor=shrink, mode="bicubic")[0, :, : labels.shape[0], : labels.shape[1]]
        )
    return torch.stack(found).relu_()


def _chi_square(planes: Tensor) -> Tensor:
    """(1, orientations, h, w). With d the difference of the halves and s their sum, χ² = ½ Σ d² / s."""
    padded, bands = F.pad(planes, (RADIUS,) * 4, "replicate")[0, :, None].contiguous(), []
    for top in range(0, planes.shape[2], BAND):
        sums = F.conv2d(padded[:, :, top : top + BAND + 2 * RADIUS], _discs())
        bands.append(sums[:, 1:].square_().mul_(sums[:, :1].add(1e-6).reciprocal_()).sum(0))
    return torch.cat(bands, 1)[None] / 2


def _axes(fine: int) -> tuple[np.ndarray, np.ndarray]:
    """Each point's distance across and along a contour at each angle, on a grid `fine` times finer than pixels."""
    side = (2 * RADIUS + 1) * fine
    y, x = (np.indices((side, side)) - (side - 1) / 2) / fine
    cos, sin = np.cos(ANGLES)[:, None, None], np.sin(ANGLES)[:, None, None]
    return x * cos + y * sin, y * cos - x * sin


@cache
def _discs() -> Tensor:
    """The whole disc, then one half minus the other at each angle; a half sums to 1."""
    across, along = _axes(fine := 8)
    disc = np.hypot(across[:1], along[:1]) <= RADIUS + 0.25
    masks = np.concatenate([disc, disc * np.sign(across.round(9))]) / (disc.sum() / 2)
    return torch.tensor(
        masks.reshape(-1, 1, 2 * RADIUS + 1, fine, 2 * RADIUS + 1, fine).sum((3, 5)), dtype=torch.float32
    )


@cache
def _parabolas() -> Tensor:
    """Fitting a parabola across the contour, within an ellipse, is a linear filter. It merges double peaks."""
    filters = []
    for across, along in zip(*_axes(1), strict=True):
        inside = (across / RADIUS) ** 2 + (4 * along / RADIUS) ** 2 <= 1 + 1e-9
        powers = (across[..., None] ** np.arange(3)) * inside[..., None]
        filters.append(np.linalg.pinv(powers.reshape(-1, 3))[0].reshape(1, *across.shape))
    return torch.tensor(np.array(filters), dtype=torch.float32)
