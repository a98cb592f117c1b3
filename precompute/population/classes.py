"""The paper's classes of neurons, and its Table 1."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from precompute.color import hue_distance

SUPPRESSED_ALPHA = -0.25
NON_COLOR_ALPHA = 0.10
COLOR_ALPHA = 0.25
OPPONENT_DEVIATION = 21

CLASSES = {
    "non_color": "Non color",
    "low_color": "Low color",
    "color": "Color",
    "single": "Single color",
    "double": "Double color",
    "opponent": "Opponent",
    "non_opponent": "Non opponent",
    "multi": "Multi color",
    "color_suppressed": "Color suppressed",
    "dead": "Dead",
}
LIVING = ["color_suppressed", "non_color", "low_color", "color"]
RESAMPLES = 1000

# From gratings (Shapley & Hawken). These are not the single and double color classes above.
GRATING_TYPES = {"single_opponent": "Single-opponent", "double_opponent": "Double-opponent", "luminance": "Luminance"}


def selectivity_class(alpha: np.ndarray) -> np.ndarray:
    return np.array(["dead", "color_suppressed", "non_color", "low_color", "color"])[class_numbers(alpha), ...]


def class_numbers(alpha: np.ndarray) -> np.ndarray:
    """How many of the classes' bounds α passes, which is quicker to compare than their names."""
    return 1 * ~np.isnan(alpha) + (alpha >= SUPPRESSED_ALPHA) + (alpha >= NON_COLOR_ALPHA) + (alpha > COLOR_ALPHA)


def in_classes(neurons: pd.DataFrame, classes: Iterable[str]) -> np.ndarray:
    """Which neurons belong to any of the classes."""
    members = np.zeros(len(neurons), bool)
    for name in classes:
        if name in ("opponent", "non_opponent"):
            members |= (neurons.opponent == (name == "opponent")).to_numpy()
        else:
            members |= (
                neurons["color_type" if name in ("single", "double", "multi") else "selectivity"] == name
            ).to_numpy()
    return members


def class_counts(neurons: pd.DataFrame) -> pd.DataFrame:
    """Table 1: a row for each class and a column for each layer."""
    members = pd.DataFrame({name: in_classes(neurons, [name]) for name in CLASSES})
    return members.groupby(neurons.layer.to_numpy(), sort=False).sum().T.rename_axis(index="class", columns="layer")


def class_shares(counts: pd.DataFrame) -> pd.DataFrame:
    """Counts as percentages of each layer's living neurons."""
    return 100 * counts.drop("dead") / counts.loc[LIVING].sum().clip(lower=1)


def share_intervals(counts: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The ends of each share's 95% interval, by a seeded bootstrap of the layer's living neurons."""
    shares, living = class_shares(counts), counts.loc[LIVING].sum().clip(lower=1).to_numpy()
    resampled = np.random.RandomState(0).binomial(living, shares.to_numpy() / 100, (RESAMPLES, *shares.shape))
    low, high = np.percentile(100 * resampled / living, [2.5, 97.5], axis=0)
    return pd.DataFrame(low, shares.index, shares.columns), pd.DataFrame(high, shares.index, shares.columns)


def as_in_paper(counts: pd.DataFrame) -> pd.DataFrame:
    """The paper has no class for neurons that color suppresses, and counts them as non color."""
    counts = counts.copy()
    counts.loc["non_color"] += counts.loc["color_suppressed"]
    counts.loc["color_suppressed"] = 0
    return counts


def by_feature(neurons: pd.DataFrame) -> pd.DataFrame:
    """The neurons with the paper's fit to their features in place of their own hues, for any of these statistics."""
    hues = {"color_type": neurons.feature_type, "hue1": neurons.feature_hue1, "hue2": neurons.feature_hue2}
    return with_opponency(neurons.assign(**hues, hue_stable=None))


def with_opponency(neurons: pd.DataFrame) -> pd.DataFrame:
    double = neurons.color_type == "double"
    deviation = pd.Series(180 - hue_distance(neurons.hue1, neurons.hue2)).where(double)
    return neurons.assign(deviation=deviation, opponent=(deviation < OPPONENT_DEVIATION).astype(object).where(double))


def is_unstable(neurons: pd.DataFrame) -> pd.Series:
    """Null is not unstable: the neuron has no hue, or its atlas is too old to have tested it."""
    return neurons.hue_stable.isin([False])
