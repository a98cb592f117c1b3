"""What a measurement is given: the tables so far, and ways to spread its work over the workers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from precompute.atlas.reading import layer_geometry
from precompute.execution.processes import without_resident
from precompute.execution.progress import Reporter
from precompute.execution.shards import Stage, fold
from precompute.execution.tables import Merge, Tables, concatenate
from precompute.files import code_digest, digest
from precompute.geometry import Layer
from precompute.images.imageset import ImageSet
from precompute.measurements.declaration import KEYS
from precompute.network.layers import Survey
from precompute.network.network import Network
from precompute.pipeline.crew import Crew
from precompute.pipeline.draft import Draft
from precompute.pipeline.plan import Step
from precompute.probes.edits import Edit
from precompute.probes.engine import Engine, Load, images_at_once

SHARD_BATCHES = 3  # of images at once in a sweep's shard; few, so that a crash loses little

Task = Callable[..., Tables]  # takes an Engine, an ImageSet and the rest of its shard; it must pickle, for Dask
Respond = Callable[[Engine, Load, pd.DataFrame], np.ndarray]


@dataclass
class Job:
    """One step of a plan. Its tables hold the rows of the step's layers only."""

    step: Step
    draft: Draft
    survey: Survey
    network: Network
    images: ImageSet
    crew: Crew
    reporter: Reporter
    checkpoints: Path  # a folder that stands for this model, these images and these settings
    saved: list[Path] = field(default_factory=list)

    def table(self, name: str) -> pd.DataFrame:
        return self.draft.table(name, self.step.layers)

    @property
    def top(self) -> int:
        return self.draft.manifest["settings"]["top"]

    @property
    def options(self) -> dict[str, list[str] | None]:
        """The lines given to each of the measurement's options."""
        return {
            option.name: self.draft.manifest["options"].get(option.name) for option in self.step.measurement.options
        }

    @cached_property
    def layers(self) -> dict[str, Layer]:
        return layer_geometry(self.table("layers"))

    @cached_property
    def neurons(self) -> pd.DataFrame:
        return self.table("neurons")

    @cached_property
    def color_neurons(self) -> pd.DataFrame:
        return self.neurons[self.neurons.selectivity == "color"]

    @cached_property
    def baselines(self) -> dict[str, np.ndarray]:
        return {name: own.to_numpy(np.float32) for name, own in self.neurons.groupby("layer", sort=False).baseline}

    @cached_property
    def patches(self) -> pd.DataFrame:
        """With each one's baseline, as the engine takes them."""
        return self.table("patches").merge(self.neurons[[*KEYS, "baseline"]])

    def fold(
        self, task: Task, items: Sequence[Any], shard: Callable[[Any], tuple], merge: Merge, title: str = "",
        on_host: bool = False,
    ) -> Tables:  # fmt: skip
        """Merges `task(engine, *shard(item))` over the items, saving its progress. A shard starts with its images.

        A task `on_host` is given no engine, and may run in another process.
        """
        if not len(items):
            return {}
        options = sorted(self.draft.manifest["options"].items())
        cut = f"{len(items)} shards, {self.images_at_once} {code_digest()}"  # other code may cut the work otherwise
        key = f"{self.step.key} {options} part {len(self.saved)} of {cut}"
        self.saved.append(self.checkpoints / digest(key))
        if on_host:
            workers, run = self.crew.on_host, partial(without_resident, task=task)
        else:
            workers, run = self.crew.with_network, partial(_on_engine, task=task, layers=self.layers)
        title, measurement = title or self.step.measurement.title, self.step.measurement
        progress = partial(self.reporter.stage, title, len(items))
        if measurement.optional:
            progress = partial(self.reporter.estimated_stage, title, len(items), 2 * workers.count)

        def numbered(number: int) -> tuple:
            images, *rest = shard(items[number])
            return self.crew.ahead(images), *rest

        return fold(Stage(run, len(items), numbered, merge), workers, self.saved[-1], progress)

    def over_images(self, images: ImageSet, task: Task, merge: Merge, *more: object, title: str = "") -> Tables:
        """Merges `task(engine, some images, *more)`."""
        each = self.images_at_once
        return self.fold(task, range(-(-len(images) // each)), lambda i: (images.shard(i, each), *more), merge, title)

    def over_blocks(self, task: Task, blocks: Sequence[tuple], title: str = "", on_host: bool = False) -> pd.DataFrame:
        """The "rows" of `task(engine, images, *block)`. A block starts with a table that names its images."""

        def shard(block: tuple) -> tuple:
            return self.images.subset(block[0].image.unique()), *block

        return self.fold(task, blocks, shard, concatenate, title, on_host).get("rows", pd.DataFrame())

    def responses(
        self, patches: pd.DataFrame, respond: Respond, images_each: int = 0, patches_each: int = 0
    ) -> np.ndarray:
        """`respond` for every patch, in order. A shard has all the patches of some images, or so many patches."""
        order = np.argsort(patches.image.to_numpy(), kind="stable")
        _, firsts = np.unique(patches.image.to_numpy()[order], return_index=True)
        starts = range(0, len(order), patches_each) if patches_each else firsts[:: images_each or self.images_at_once]

        def shard(rows: np.ndarray) -> tuple:
            some = patches.iloc[rows].set_axis(rows)
            return self.images.subset(some.image.unique()), some

        found = self.fold(partial(_numbered, respond), np.split(order, starts)[1:], shard, concatenate)
        return found["rows"].set_index("row").sort_index().to_numpy() if found else np.zeros((0, 1), np.float32)

    def sweep(self, patches: pd.DataFrame, edits: Sequence[Edit]) -> np.ndarray:
        """(patches, edits): the response to each edit."""
        each, shared = max(1, SHARD_BATCHES * images_at_once(self.network) // len(edits)), edits[0].reads != "patch"
        found = self.responses(patches, partial(Engine.respond, edits=edits), each, 0 if shared else 4 * each)
        return found.reshape(len(patches), len(edits))

    def relative_sweep(self, patches: pd.DataFrame, edits: Sequence[Edit]) -> pd.DataFrame:
        """By layer and neuron, for each edit: the summed response over the summed original one."""
        original = patches.set_index(KEYS).activation
        sums = pd.DataFrame(self.sweep(patches, edits), original.index).groupby(KEYS).sum()
        return sums.div(original.groupby(KEYS).sum(), axis=0)

    @property
    def images_at_once(self) -> int:
        """For one shard. More in a large set, whose many workers would otherwise wait for the driver."""
        return max(images_at_once(self.network), 32 * min(len(self.images) // 64_000, 8))


def _on_engine(network: Network, *shard: object, task: Task, layers: Mapping[str, Layer]) -> Tables:
    return task(Engine(network, layers), *shard)


def _numbered(respond: Respond, engine: Engine, images: ImageSet, patches: pd.DataFrame) -> Tables:
    table = pd.DataFrame(respond(engine, images.load, patches)).rename(columns=str)
    return {"rows": table.assign(row=patches.index)}
