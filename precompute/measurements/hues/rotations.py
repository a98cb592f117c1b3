"""Hues in a large field: show images with their hues rotated, and average the rotations that the neuron prefers.

Half of the rotated images are shown again without one of their main hues, which tells what a hue is worth. No pass
depends on any neuron, so all share them, and a layer's hues do not depend on which other layers are measured.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from precompute import color
from precompute.execution.tables import Tables, keep_best
from precompute.geometry import Layer, shrink_factor
from precompute.measurements.declaration import KEYS
from precompute.measurements.hues.evidence import HALVES, Picture, conclude, hue_weights
from precompute.probes.features import UNCOVERED, neuron_features

if TYPE_CHECKING:
    from precompute.images.imageset import ImageSet
    from precompute.pipeline.job import Job
    from precompute.probes.engine import Engine

CANDIDATES, MOST_IMAGES = 1000, 640  # the most colorful of a seeded sample are used
ROTATED_PASSES, MOST_ROTATIONS = 1920, 6
GOLDEN_ANGLE = 137.50776  # from one image's first rotation to the next's, so that all angles occur
KEPT = {"choices": 150, "removals": 75}  # for each neuron
NEAR, FEWEST_REMOVALS = 30, 2  # a hue is tested by removals within so many degrees of it
PICTURE_PIXELS = 48
THIN = 7  # an edge is shown where it holds this many times the heaviest image, or it would show that image
SHARD_NEURONS = 24, 128  # at least and at most; each shard shrinks the images anew
LAYER_SHARDS = 8


def fit(job: Job, neurons: pd.DataFrame) -> pd.DataFrame:
    if neurons.empty:
        return pd.DataFrame()
    chosen = job.table("images").sort_values("digest")[:CANDIDATES].nlargest(MOST_IMAGES, "chroma").image.to_numpy()
    rotations = min(MOST_ROTATIONS, ROTATED_PASSES // len(chosen))
    neurons = neurons[[*KEYS, "baseline"]].reset_index(drop=True)
    each = job.images_at_once // 2
    found = job.fold(
        _try_rotations,
        range(0, len(chosen), each),
        lambda first: (job.images.subset(chosen[first : first + each]), first, rotations, neurons),
        partial(_merge, neurons=len(neurons)),
        "Hue rotations",
    )
    by_layer = neurons.groupby("layer").neuron
    sizes = (by_layer.transform("size") // LAYER_SHARDS).clip(*SHARD_NEURONS)
    blocks = neurons[KEYS].assign(block=by_layer.cumcount() // sizes)
    choices, removals = (
        found[name].join(blocks.iloc[blocks.index.repeat(len(found[name]) // len(blocks))].reset_index(drop=True))
        for name in KEPT
    )
    tests = removals.groupby(["layer", "block"])
    profiles = job.table("layers").set_index("layer").field_profile
    groups = choices[choices.score > 0].groupby(["layer", "block"], sort=False)
    fits = [(own, tests.get_group(key), job.layers[key[0]], profiles[key[0]]) for key, own in groups]
    return job.over_blocks(_fit, fits, "Hue fits", on_host=True)


def _try_rotations(engine: Engine, images: ImageSet, first: int, rotations: int, neurons: pd.DataFrame) -> Tables:
    """Rows for each neuron in turn: its choice of rotation for each image, and its response to each removal."""
    from precompute.probes.rotating import under_rotations

    numbers = images.table.index.to_numpy()
    pictures = [images.load(image) for image in numbers]
    trials = first * rotations + np.arange(len(images) * rotations).reshape(-1, rotations)
    angles = (trials // rotations * GOLDEN_ANGLE + trials % rotations * 360 / rotations) % 360
    again = np.flatnonzero(trials % 2 == 0)
    taken = np.array([*map(main_hues, pictures)])[again // rotations, trials.flat[again] // 2 % 2]
    best, places, after = under_rotations(engine, pictures, angles, again, taken, neurons)
    by_image = best.reshape(*trials.shape, -1)
    preferred = by_image.argmax(1) + rotations * np.arange(len(images))[:, None]
    choices = {
        "score": np.ptp(by_image, axis=1), "trial": trials.flat[preferred], "image": numbers[:, None],
        "angle": angles.flat[preferred], "place": np.take_along_axis(places, preferred, 0),
    }  # fmt: skip
    gone = (taken + angles.flat[again]) % 360
    removals = {"score": best[again], "trial": trials.flat[again][:, None], "hue": gone[:, None], "after": after}
    return {
        name: pd.DataFrame({key: np.broadcast_to(values, own["score"].shape).T.ravel() for key, values in own.items()})
        for name, own in {"choices": choices, "removals": removals}.items()
    }


def _merge(parts: Sequence[Tables], neurons: int) -> Tables:
    return {name: keep_best([part[name] for part in parts], neurons, top, "trial") for name, top in KEPT.items()}


def main_hues(pixels: np.ndarray) -> np.ndarray:
    """The hue with the most chroma around it, and the next that is at least 60° from that."""
    distances = color.hue_distance(color.BIN_HUES[:, None], color.BIN_HUES)
    around = color.hue_histogram(*color.hue_and_chroma(pixels[::3, ::3])) @ (1 - distances / NEAR).clip(0)
    return color.BIN_HUES[[around.argmax(), np.where(distances[around.argmax()] >= 60, around, -1).argmax()]]


def _fit(images: ImageSet, choices: pd.DataFrame, removals: pd.DataFrame, layer: Layer, profile: np.ndarray) -> Tables:
    """A patch counts by the square of what its best rotation gains over its worst: by how much its hue matters."""
    y, x = np.divmod(choices.place, layer.side)
    half = choices.groupby("neuron").cumcount() % 2
    patches = choices.assign(y=y, x=x, activation=choices.score**2, neuron=2 * choices.neuron + half)
    factor = -(-layer.crop // PICTURE_PIXELS)
    means, coverage = neuron_features(images.load, layer, patches, layer.crop, factor, choices.angle.to_numpy())
    totals = patches.groupby("neuron").activation.sum()
    coverage *= totals.to_numpy()[:, None, None]
    along = np.interp(
        np.arange(0.5, means.shape[1]) * factor / shrink_factor(layer.crop) - 0.5, range(len(profile)), profile
    )
    squares = (choices.score**2).groupby(choices.neuron)
    pictures, largest = [], squares.max() / squares.sum()
    for neuron, rows in totals.groupby(totals.index // 2).indices.items():
        covers = [coverage[rows][part].sum(0) for part in HALVES]
        sums = [(means[rows] * coverage[rows, ..., None])[part].sum(0) for part in HALVES]
        shown = [total / cover.clip(1e-20)[..., None] for total, cover in zip(sums, covers, strict=True)]
        histograms = [
            hue_weights(one, cover * np.outer(along, along)) for one, cover in zip(shown, covers, strict=True)
        ]
        thin = covers[0] < THIN * largest[neuron] * totals.iloc[rows].sum()
        whole = np.where((covers[0] == 0 if thin.all() else thin)[..., None], UNCOVERED, shown[0])
        pictures.append(
            Picture(layer.layer, neuron, np.rint(whole).astype(np.uint8), np.array(histograms), largest[neuron])
        )

    def worths(hues: list[np.ndarray]) -> list[np.ndarray]:
        tests = removals[removals.score > 0]
        return [_worth(own, tests[tests.neuron == one.neuron]) for one, own in zip(pictures, hues, strict=True)]

    return {"rows": conclude(pictures, worths, "rotations")}


def _worth(hues: np.ndarray, removals: pd.DataFrame) -> np.ndarray:
    near = color.hue_distance(hues[:, None], removals.hue.to_numpy()) <= NEAR
    before = np.where(near.sum(1) >= FEWEST_REMOVALS, near @ removals.score.to_numpy(), np.nan)
    return 1 - near @ removals.after.to_numpy() / before
