"""The further indices. Each adds columns to the `neurons` table for the layers that it is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from precompute.atlas.reading import layer_geometry
from precompute.job import Job
from precompute.measure import edits, tuning
from precompute.measure.edits import PROBES, Edit
from precompute.measure.engine import Engine, Load
from precompute.pipeline import KEYS, with_baselines
from precompute.population.labels import class_index
from precompute.shards import Tables

SHARD_PASSES = 100  # at most about this many whole passes in a shard, so that a crash loses little
TRIAL_PATCHES = 12


@dataclass(frozen=True)
class Index:
    version: int  # raise it when results change: a rerun then redoes the index
    measure: Callable[[Job, Tables], pd.DataFrame]  # indexed by layer and neuron


def classes(job: Job, tables: Tables) -> pd.DataFrame:
    return class_index(tables["patches"], tables["images"].label).to_frame("class_index")


def hue_tuning(job: Job, tables: Tables) -> pd.DataFrame:
    patches = tables["patches"]
    responses = _respond(job, "Hue tuning", tables, [edits.rotate_hue(angle) for angle in PROBES["hue"].values[::2]])
    variance = tuning.hue_variance(responses, patches.groupby(KEYS).activation.transform("max").to_numpy())
    return patches.assign(hue_variance=variance).groupby(KEYS)[["hue_variance"]].mean()


def paint(job: Job, tables: Tables) -> pd.DataFrame:
    neurons = tables["neurons"].query("selectivity == 'color'")
    tables = tables | {"neurons": neurons, "patches": tables["patches"].merge(neurons[KEYS])}
    relative = _relative(job, "Paint", tables, [edits.paint(hue) for hue in PROBES["paint"].values])
    hues = tuning.painted_hue(relative.to_numpy()) if len(relative) else None
    return pd.DataFrame({"painted_hue": hues, "paint_restored": relative.max(axis=1)})


def orientation(job: Job, tables: Tables) -> pd.DataFrame:
    relative = _relative(job, "Orientation", tables, [edits.turn(angle) for angle in PROBES["orientation"].values[1:]])
    return pd.DataFrame({"orientation": tuning.orientation_index(relative.to_numpy())}, relative.index)


def symmetry(job: Job, tables: Tables) -> pd.DataFrame:
    relative = _relative(job, "Symmetry", tables, [edits.mirror(angle) for angle in PROBES["symmetry"].values])
    return pd.DataFrame({"symmetry": tuning.symmetry_index(relative.to_numpy())}, relative.index)


# In the order that they run: the cheapest first.
INDICES = {
    "class": Index(1, classes),
    "paint": Index(1, paint),
    "hue-tuning": Index(1, hue_tuning),
    "symmetry": Index(1, symmetry),
    "orientation": Index(1, orientation),
}


def _relative(job: Job, name: str, tables: Tables, sweep: Sequence[Edit]) -> pd.DataFrame:
    """For each neuron and edit, the summed response over the summed original one."""
    patches = tables["patches"].set_index(KEYS)
    sums = pd.DataFrame(_respond(job, name, tables, sweep), patches.index).groupby(KEYS).sum()
    return sums.div(patches.activation.groupby(KEYS).sum(), axis=0)


def _respond(job: Job, name: str, tables: Tables, sweep: Sequence[Edit]) -> np.ndarray:
    layers, patches = layer_geometry(tables["layers"]), with_baselines(tables)
    respond, each = partial(_sweep, sweep), max(1, SHARD_PASSES // len(sweep))
    shared = sweep[0].reads != "patch"
    if len(patches):
        places = patches if shared else patches.drop_duplicates(["layer", "image", "y", "x"])
        trial = places.sample(min(len(places), TRIAL_PATCHES), random_state=0)
        trial = patches[patches.image.isin(trial.image[:2])] if shared else trial
        times = patches.image.nunique() / trial.image.nunique() if shared else len(places) / len(trial)
        job.announce(name, lambda: respond(Engine(job.network, layers), job.images.load, trial), times)
    return job.responses(name, layers, patches, respond, each, None if shared else 4 * each)


def _sweep(sweep: Sequence[Edit], engine: Engine, load: Load, patches: pd.DataFrame) -> np.ndarray:
    return engine.respond(load, patches, sweep)
