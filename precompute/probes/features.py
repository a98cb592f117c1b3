"""The weighted mean of a neuron's patches, as in its Neuron Feature (Eq. 2)."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from PIL import Image

from precompute.color import chroma_transform
from precompute.geometry import Layer, shrink_factor

FEATURE_SHARE = 0.7  # of the best response
UNCOVERED = 128


def feature_patches(patches: pd.DataFrame) -> pd.DataFrame:
    """The patches that go into features."""
    best = patches.groupby(["layer", "neuron"], sort=False).activation.transform("max")
    return patches[patches.activation >= FEATURE_SHARE * best]


def neuron_features(
    load: Callable[[int], np.ndarray], layer: Layer, patches: pd.DataFrame, side: int, factor: int | None = None,
    angles: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """The features (neurons, S, S, 3) as uint8, and the share of the weight that covers each pixel.

    Neurons are in rising order. S is `side` over the factor by which it is shrunk. With `angles`, each patch has
    its hues rotated first.
    """
    factor = factor or shrink_factor(side)
    small = -(-side // factor)
    _, owner = np.unique(patches.neuron.to_numpy(), return_inverse=True)
    weights = patches.activation.to_numpy(np.float32)
    weights = (weights / np.bincount(owner, weights)[owner]).astype(np.float32)
    # An image is shrunk within a black margin that puts the first unit's square on a whole shrunk pixel.
    margin = -int(layer.corner(np.array(0), side)) % factor
    lengths = -(-(margin + np.array(layer.shape)) // factor)
    bottom_edge, right_edge = (lengths * factor - margin).tolist()
    frame = -margin, -margin, right_edge, bottom_edge
    corners = np.rint((layer.corner(patches[["y", "x"]].to_numpy(), side) + margin) / factor).astype(int)
    starts, stops = corners.clip(0, lengths), (corners + small).clip(0, lengths)

    turns = None if angles is None else chroma_transform(angles).mT.astype(np.float32, order="C")
    sums = np.zeros((owner.max() + 1, small, small, 3), np.float32)
    boxes = np.c_[owner, starts, stops, starts - corners, stops - corners].tolist()
    for image, some in patches.groupby("image").indices.items():
        pixels = load(image)
        pixels = pixels if factor == 1 else np.asarray(Image.fromarray(pixels).crop(frame).reduce(factor))
        for i in some.tolist():
            neuron, top, left, bottom, right, y0, x0, y1, x1 = boxes[i]
            patch = pixels[top:bottom, left:right].astype(np.float32)
            if turns is not None:
                patch = (patch.reshape(-1, 3) @ turns[i]).clip(0, 255).reshape(patch.shape)
            patch *= weights[i]
            sums[neuron, y0:y1, x0:x1] += patch

    # How much of each row and column of a patch is image; their product covers the patch.
    edges = (corners[..., None] + np.arange(small + 1)) * factor - margin
    rows, columns = (
        (np.diff(edges.clip(0, np.array(layer.shape)[:, None])) / factor).astype(np.float32).transpose(1, 0, 2)
    )
    groups = patches.groupby("neuron").indices.values()
    coverage = np.array([(rows[some] * weights[some, None]).T @ columns[some] for some in groups])
    features: np.ndarray = np.empty(sums.shape, np.uint8)
    for feature, total, cover in zip(features, sums, coverage, strict=True):
        feature[:] = np.rint(total / cover.clip(1e-12).repeat(3).reshape(total.shape)).clip(max=255)
        feature[cover == 0] = UNCOVERED
    return features, coverage
