"""What the stages of one run share, and how they cut their work into shards."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from precompute.files import digest
from precompute.geometry import Layer
from precompute.images.imageset import ImageSet
from precompute.measure.engine import Engine, Load
from precompute.network.layers import Survey
from precompute.network.network import Network
from precompute.progress import Reporter
from precompute.shards import Merge, Stage, Tables, Workers, concatenate, fold

SHARD_IMAGES = 32
SHARD_PASSES = 400  # at most about this many whole passes in a shard, so that little is redone

Responses = Callable[[Engine, Load, pd.DataFrame], np.ndarray]


@dataclass
class Job:
    survey: Survey
    network: Network
    images: ImageSet
    top: int
    workers: Workers
    reporter: Reporter
    checkpoints: Path  # a folder that stands for this model, these images and these settings

    def fold(self, name: str, layers: Mapping[str, Layer], stage: Stage) -> Tables:
        checkpoint = self.checkpoints / digest(f"{name} {stage.count} {[*layers]}")
        return fold(stage, self.workers, checkpoint, partial(self.reporter.stage, name, stage.count))

    def over_patches(
        self, name: str, layers: Mapping[str, Layer], patches: pd.DataFrame, task: Callable[..., Tables],
        merge: Merge = concatenate, passes: Callable[[int], float] = lambda patches: 0,
    ) -> Tables:  # fmt: skip
        """Maps `task(engine, images, patches)` over patches grouped by image. `passes` is what each costs."""
        order = np.argsort(patches.image.to_numpy(), kind="stable")
        _, firsts, counts = np.unique(patches.image.to_numpy()[order], return_index=True, return_counts=True)
        cuts = firsts[::SHARD_IMAGES]
        if cost := passes(int(counts.mean())) / counts.mean():
            step = max(1, int(SHARD_PASSES / cost))
            cuts = np.arange(0, len(order), step) if step < SHARD_IMAGES * counts.mean() else cuts
        cuts = np.append(cuts, len(order))

        def shard(number: int) -> tuple:
            some = patches.iloc[order[cuts[number] : cuts[number + 1]]]
            return task, layers, self.images.subset(some.image.unique()), some

        return self.fold(name, layers, Stage(on_engine, len(cuts) - 1, shard, merge))

    def responses(
        self, name: str, layers: Mapping[str, Layer], patches: pd.DataFrame, respond: Responses,
        passes: Callable[[int], float] = lambda patches: 0,
    ) -> np.ndarray:  # fmt: skip
        """`respond` for every patch, in the order of `patches`."""
        if patches.empty:
            return np.zeros((0, 1), np.float32)
        task = partial(_numbered, respond)
        found = self.over_patches(name, layers, patches.reset_index(drop=True), task, passes=passes)
        return found["responses"].set_index("row").sort_index().to_numpy()


def on_engine(
    network: Network,
    task: Callable[..., Tables],
    layers: Mapping[str, Layer],
    images: ImageSet,
    *rest: object,
) -> Tables:
    return task(Engine(network, layers), images, *rest)


def _numbered(respond: Responses, engine: Engine, images: ImageSet, patches: pd.DataFrame) -> Tables:
    table = pd.DataFrame(respond(engine, images.load, patches)).rename(columns=str)
    return {"responses": table.assign(row=patches.index)}
