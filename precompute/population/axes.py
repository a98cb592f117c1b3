"""Emergent color axes (Table 2): clusters of double color neurons."""

import numpy as np
import pandas as pd

from precompute.color import hue_distance, hue_name

CLUSTER_COUNTS = range(3, 8)
ELBOW = 0.1  # of the span between the best and the worst spread
TIGHT = 0.1  # a spread under this share of the total needs no more clusters
SAME_AXIS = 20  # degrees
NAME_ORDER = ("blue", "violet", "magenta", "red", "cyan", "green", "orange", "yellow")
COLUMNS = {"axis": str, "neurons": int, "hue1": float, "hue2": float, "deviation": float, "members": object}


def emergent_axes(neurons: pd.DataFrame) -> pd.DataFrame:
    """A row for each axis, largest first. `members` holds index labels of `neurons`."""
    double = neurons[neurons.color_type == "double"]
    # The sum and the product of two points on the circle fix the pair, in either order and with no seam.
    first, second = np.exp(1j * np.radians(double[["hue1", "hue2"]].to_numpy(float))).T
    points = np.column_stack([first + second, first * second])
    groups = _merged(points, _clusters(points.view(float)))
    rows = []
    for members in sorted(groups, key=len, reverse=True):
        hues = _hues(points[members])
        rows.append(
            (_name(hues), len(members), *hues, 180 - float(hue_distance(*hues)), double.index[members].tolist())
        )
    return pd.DataFrame(rows, columns=[*COLUMNS]).astype(COLUMNS)


def _clusters(points: np.ndarray) -> list[np.ndarray]:
    distinct = len(np.unique(points.round(6), axis=0))
    if distinct <= CLUSTER_COUNTS[0]:
        return [np.array([i]) for i in range(len(points))]
    from sklearn.cluster import KMeans

    fits = [KMeans(count, n_init=5, random_state=0).fit(points) for count in CLUSTER_COUNTS if count < distinct]
    spreads = np.array([fit.inertia_ for fit in fits])
    enough = max(spreads.min() + ELBOW * np.ptp(spreads), TIGHT * points.var(0).sum() * len(points))
    labels = fits[int(np.argmax(spreads <= enough))].labels_
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def _merged(points: np.ndarray, groups: list[np.ndarray]) -> list[np.ndarray]:
    """Clusters with one name, or nearly the same hues, are one axis: k-means splits even a tight group."""
    hues = [_hues(points[members]) for members in groups]
    for i, j in zip(*np.triu_indices(len(groups), 1), strict=True):
        apart = min(hue_distance(hues[i], other).max() for other in (hues[j], hues[j][::-1]))
        if apart < SAME_AXIS or _name(hues[i]) == _name(hues[j]):
            return _merged(points, [*groups[:i], *groups[i + 1 : j], *groups[j + 1 :], np.r_[groups[i], groups[j]]])
    return groups


def _hues(points: np.ndarray) -> np.ndarray:
    """The pair at the centre of a cluster, smaller hue first."""
    total, product = points.mean(0)
    return np.sort(np.degrees(np.angle(np.roots([1, -total, product]))) % 360)


def _name(hues: np.ndarray) -> str:
    return "–".join(sorted(map(hue_name, hues), key=NAME_ORDER.index)).capitalize()
