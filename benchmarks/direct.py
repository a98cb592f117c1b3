"""The opponent cells and descriptors written directly with conv2d: the baseline for speed, and a check."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from precompute.opponent.contours import halfdiscs
from precompute.opponent.filters import color_kernels, gabor, gradient


def convolve(planes: Tensor, kernels: np.ndarray, groups: int = 1) -> Tensor:
    padded = F.pad(planes, (kernels.shape[-1] // 2,) * 4, "replicate")
    return F.conv2d(padded, torch.tensor(kernels, dtype=torch.float32).flip(2, 3), groups=groups)


def rectified(images: Tensor, gabors: list[np.ndarray], blank: bool) -> Tensor:
    kernels, size = np.stack([color_kernels(kernel) for kernel in gabors], 1), len(gabors[0])
    responses = convolve(2 * images - 1, kernels.reshape(-1, 3, size, size)).relu().unflatten(1, (8, -1))
    before, after = (size + 1) // 2, size // 2
    return F.pad(responses[..., before:-after, before:-after], (before, after) * 2) if blank else responses


def single(images: Tensor, size: int = 11, angles: tuple = (90, 0), phase: int = 0, blank: bool = False) -> Tensor:
    squares = rectified(images, [gabor(size, angle, phase) for angle in angles], blank) ** 2
    return torch.sqrt(squares / (0.225**2 + squares.mean(1, keepdim=True)))


def double(
    images: Tensor,
    size: int = 11,
    angles: tuple = (90, -45, 0, 45),
    phases: tuple = ((0, 0), (90, 90)),
    blank: bool = False,
) -> Tensor:
    simple = []
    for first, second in phases:
        squares = rectified(images, [gabor(size, angle, first) for angle in angles], blank) ** 2
        q = torch.sqrt(squares / (0.225**2 + squares.mean(2, keepdim=True))).flatten(1, 2)
        kernels = np.array([gabor(size, angle, second) for angle in angles] * 8)[:, None]
        simple.append(convolve(q, kernels, groups=len(kernels)).relu().unflatten(1, (8, -1)))
    mean = torch.stack(simple).mean(0)
    return torch.sqrt(mean[:, :4] ** 2 + mean[:, 4:] ** 2)


def c1(image: Tensor, kind: str) -> list[Tensor]:
    def s1(size: int) -> Tensor:
        return (
            single(image, size, (0, 90), blank=True)
            if kind == "so"
            else double(image, size, phases=((0, 0),), blank=True)
        )

    bands = []
    for band in range(8):
        maps, half = torch.maximum(s1(7 + 4 * band), s1(9 + 4 * band))[0].flatten(0, 1), 4 + band
        bands.append(F.max_pool2d(F.pad(maps, (0, 2 * half - 1) * 2), 2 * half, half))
    return bands


def c2(bands: list[Tensor], groups: list[np.ndarray], middle: bool = False) -> Tensor:
    found = []
    for group in map(torch.from_numpy, groups):
        padded = [F.pad(band, (group.shape[-1] // 2 - 1, group.shape[-1] // 2) * 2) for band in bands]
        distances = [F.conv2d(band**2, torch.ones_like(group[:1])) - 2 * F.conv2d(band, group) for band in padded]
        if middle:
            margins = [(each.shape[1] // 4, each.shape[2] // 4) for each in distances]
            distances = [F.pad(each, (-x, -x, -y, -y)) for each, (y, x) in zip(distances, margins, strict=True)]
        found.append(torch.stack([each.amin((1, 2)) for each in distances]).amin(0) + (group**2).sum((1, 2, 3)))
    return torch.cat(found)


def gist(image: Tensor, kind: str) -> Tensor:
    angles = tuple(22.5 * step for step in range(8))
    if kind == "do":
        sizes = (double(image, size, angles, ((0, 0), (90, 0)), blank=True)[0] for size in range(7, 38, 6))
        return torch.stack([F.adaptive_avg_pool2d(maps, 4) for maps in sizes])
    found = []
    for size, window in ((7, 8), (19, 12), (31, 16)):
        for phase in (0, 90):
            maps = torch.maximum(*(single(image, own, angles, phase, blank=True)[0] for own in (size, size + 6)))
            maps = F.max_pool2d(F.max_pool2d(F.pad(maps, (0, window - 1) * 2), (window, 1), 1), (1, window), 1)
            found.append(F.adaptive_avg_pool2d(maps, 4))
    return torch.stack(found).unflatten(0, (3, 2))


def sift(image: Tensor, kind: str) -> Tensor:
    kernels = [gradient(5, 0), gradient(5, -90)]
    squares = rectified(image, kernels, False) ** 2
    maps = torch.sqrt(squares / (0.225**2 + squares.mean(1, keepdim=True)))
    if kind == "do":
        x, y = convolve(maps.flatten(1, 2), np.array(kernels * 8)[:, None], 16)[0].unflatten(0, (8, 2)).unbind(1)
        cosines = torch.cos(torch.atan2(y, x)[:, None] - torch.arange(8)[:, None, None] * torch.pi / 4)
        maps = (torch.hypot(x, y)[:, None] * cosines.relu() ** 9).unflatten(0, (2, 4)).sum(0)
    else:
        maps = maps[0].transpose(0, 1)
    tent = (1 - (torch.arange(16) - torch.tensor([[1.5], [5.5], [9.5], [13.5]])).abs() / 4).relu()
    cells = (tent[:, None, :, None] * tent[None, :, None]).reshape(16, 1, 16, 16)
    top, left = (side % 8 // 2 for side in image.shape[2:])
    sums = F.conv2d(maps.flatten(0, 1)[:, None, top:, left:], cells, stride=8).flatten(0, 1).flatten(1).T
    if kind == "so":
        return torch.sqrt(sums / sums.sum(1, keepdim=True).clamp_min(1))
    return torch.where(sums.norm(dim=1, keepdim=True) > 1, F.normalize(F.normalize(sums).clamp(max=0.2)), sums)


def half_disc_gradients(labels: Tensor, counts: Tensor) -> Tensor:
    whole, difference = halfdiscs.discs().split([1, 8])
    halves, found = torch.cat([whole + difference, whole - difference]) / 2, []
    for shrink in (1, 2, 4):
        planes = F.pad(
            counts[labels].permute(2, 0, 1), (0, -labels.shape[1] % shrink, 0, -len(labels) % shrink), "replicate"
        )
        g, h = F.conv2d(F.pad(F.avg_pool2d(planes, shrink), (5,) * 4, "replicate")[:, None], halves).chunk(2, 1)
        chi_square = ((g - h) ** 2 / (g + h + 1e-6)).sum(0) / 2
        sharp = F.conv2d(F.pad(chi_square, (5,) * 4, "replicate"), halfdiscs.parabolas(), groups=8)
        found.append(
            F.interpolate(sharp[None], scale_factor=shrink, mode="bicubic")[0, :, : len(labels), : labels.shape[1]]
        )
    return torch.stack(found).relu()
