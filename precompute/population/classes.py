"""The paper's classes of neurons, and its Table 1."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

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
    "dead": "Dead",
}

# From gratings (Shapley & Hawken). These are not the single and double color classes above.
GRATING_TYPES = {"single_opponent": "Single-opponent", "double_opponent": "Double-opponent", "luminance": "Luminance"}


def selectivity_class(alpha: np.ndarray) -> np.ndarray:
    conditions = [np.isnan(alpha), alpha < NON_COLOR_ALPHA, alpha > COLOR_ALPHA]
    return np.select(conditions, ["dead", "non_color", "color"], "low_color")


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
    living = counts.loc[["non_color", "low_color", "color"]].sum()
    return 100 * counts.drop("dead") / living.clip(lower=1)
