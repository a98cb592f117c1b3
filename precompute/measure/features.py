"""Neuron Features (Eq. 2): the weighted mean of a neuron's best patches."""

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch.nn import functional as F

from precompute.geometry import Layer, shrink_factor
from precompute.measure.engine import Load

FEATURE_SHARE = 0.7  # of the best response
UNCOVERED = 0.5


def feature_patches(patches: pd.DataFrame) -> pd.DataFrame:
    """The patches that go into features."""
    best = patches.groupby(["layer", "neuron"], sort=False).activation.transform("max")
    return patches[patches.activation >= FEATURE_SHARE * best]


def neuron_features(
    load: Load,
    layer: Layer,
    patches: pd.DataFrame,
    side: int,
    factor: int | None = None,
    device: torch.device | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The features (neurons, S, S, 3) in 0..1, and the share of the weight that covers each pixel.

    Neurons are in rising order. S is `side` over the factor by which it is shrunk.
    """
    factor = factor or shrink_factor(side)
    small = -(-side // factor)
    _, owner = np.unique(patches.neuron.to_numpy(), return_inverse=True)
    weights = patches.activation.to_numpy(np.float32)
    weights = (weights / np.bincount(owner, weights)[owner]).astype(np.float32)
    # Every image is padded alike, so that the first unit's square starts on a shrunk pixel.
    first, last = layer.corner(np.array([0, layer.side - 1]), side).tolist()
    before = -first + max(0, -(-first // factor)) * factor
    after = max(0, last + (small + 1) * factor - layer.size)
    corners = np.rint((layer.corner(patches[["y", "x"]].to_numpy(), side) + before) / factor).astype(int)

    sums = torch.zeros(owner.max() + 1, small, small * 3, device=device)
    targets, work = sums.unbind(), list(zip(owner.tolist(), weights.tolist(), corners.tolist(), strict=True))
    for image, some in patches.groupby("image").indices.items():
        # Cropping beyond the image pads it with black, which the coverage below discounts.
        padded = Image.fromarray(load(image)).crop((-before, -before, layer.size + after, layer.size + after))
        pixels = torch.from_numpy(np.array(padded.reduce(factor) if factor > 1 else padded)).to(device)
        squares = pixels.flatten(1).unfold(0, small, 1).unfold(1, small * 3, 3)
        for neuron, weight, (row, column) in (work[i] for i in some):
            targets[neuron].add_(squares[row, column], alpha=weight)

    shares, (rows, columns) = (torch.tensor(values, device=device) for values in (weights, corners.T))
    line = F.pad(torch.ones(layer.size, device=device), (before, after))
    line = F.avg_pool1d(line[None], factor)[0].unfold(0, small, 1)
    coverage = torch.stack([
        (line[rows[some]] * shares[some, None]).T @ line[columns[some]]
        for some in patches.groupby("neuron").indices.values()
    ])  # fmt: skip
    features = sums.view(-1, small, small, 3).div_(255 * coverage[..., None]).nan_to_num_(UNCOVERED)
    return features.clamp_(0, 1).cpu().numpy(), coverage.cpu().numpy()
