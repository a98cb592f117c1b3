"""Indices read from a neuron's responses to its edited patches. No torch."""

import numpy as np

from precompute.color import mean_hue
from precompute.measure.edits import PROBES

RESTORED = 0.85  # a painted hue counts if it brings back this much of the response


def color_selectivity(responses: np.ndarray, gray: np.ndarray) -> np.ndarray:
    """Eq. 3, over the last axis. Not clipped: a neuron that prefers gray is below 0."""
    return 1 - gray.sum(-1) / responses.sum(-1)


def hue_variance(responses: np.ndarray, best: np.ndarray | float) -> np.ndarray:
    """The variance of each patch's curve (patches, angles), in units of the neuron's best response."""
    return responses.var(-1) / np.square(best)


def painted_hue(responses: np.ndarray) -> np.ndarray:
    """The circular mean of the painted hues, weighted by the square of the response above its minimum."""
    return mean_hue(PROBES["paint"].values, (responses - responses.min(-1, keepdims=True)) ** 2)
