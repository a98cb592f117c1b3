"""Label maps whose histograms the contour detectors compare: textons, and bins of CIELAB."""

import numpy as np
import torch
from skimage.color import rgb2lab
from torch import Tensor

from precompute.opponent.cells import Cells
from precompute.opponent.convolution import prepare
from precompute.opponent.filters import FILTERS
from precompute.opponent.transformer import luma

TEXTONS, LAB_BINS = 64, 32
SIZES = (13, 19)  # scales of about 2 and 2√2 px
ORIENTATIONS = tuple(22.5 * step for step in range(8))
BANK = [("gaussian", ORIENTATIONS, 0), ("gaussian", ORIENTATIONS, 90), ("centre-surround", (0,), 0)]
SAMPLES, ROUNDS = 6000, 10


def gray_textons(image: Tensor) -> Tensor:
    """(1, H, W)."""
    responses = [
        prepare(luma(image), size).convolved(np.array([FILTERS[kind](size, angle, phase) for angle in angles]))
        for size in SIZES
        for kind, angles, phase in BANK
    ]
    return _cluster(torch.cat(responses, 1)[0])[None]


def opponent_textons(image: Tensor) -> Tensor:
    """(4, H, W): one map for each opponent pair, from the SO responses of both its channels."""
    responses = [
        maps[0]
        for size in SIZES
        for kind, angles, phase in BANK
        for maps in Cells(angles, (phase,), size, filters=kind).single(image)
    ]
    return torch.stack([_cluster(torch.cat([maps[pair::4] for maps in responses])) for pair in range(4)])


def lab_bins(image: Tensor) -> Tensor:
    """(3, H, W)."""
    lab = rgb2lab(image[0].numpy(), channel_axis=0)
    low, span = np.array([0, -73, -73])[:, None, None], np.array([100, 168, 168])[:, None, None]
    return torch.from_numpy(((lab - low) / span * LAB_BINS).astype(int).clip(0, LAB_BINS - 1))


def _cluster(responses: Tensor) -> Tensor:
    """Seeded k-means on a sample of the pixels. scikit-learn's would start threads of its own in each worker."""
    points = responses.flatten(1).T
    sample = points[torch.randperm(len(points), generator=torch.Generator().manual_seed(0))[:SAMPLES]].contiguous()

    def nearest(some: Tensor, centres: Tensor) -> Tensor:
        return torch.from_numpy(torch.addmm(centres.square().sum(1), some, centres.T, alpha=-2).numpy().argmin(1))

    centres = sample[:TEXTONS].clone()
    for _ in range(ROUNDS):
        owner = nearest(sample, centres)
        counts = torch.bincount(owner, minlength=len(centres))[:, None]
        centres = torch.where(counts > 0, torch.zeros_like(centres).index_add_(0, owner, sample) / counts, centres)
    return torch.cat([nearest(part, centres) for part in points.split(8192)]).view(responses.shape[1:])
