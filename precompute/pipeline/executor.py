"""Carrying out a plan."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from precompute.atlas.identity import images_fingerprint
from precompute.atlas.schema import WORK
from precompute.errors import InputError
from precompute.execution.progress import Reporter
from precompute.files import digest
from precompute.images.imageset import ImageSet
from precompute.measurements.declaration import IMAGES
from precompute.network.layers import Survey
from precompute.network.network import Network
from precompute.pipeline.crew import hired
from precompute.pipeline.draft import Draft
from precompute.pipeline.job import Job
from precompute.pipeline.plan import Step


def execute(
    steps: Sequence[Step], draft: Draft, survey: Survey, network: Network, images: ImageSet, reporter: Reporter,
    scheduler: str | None = None,
) -> None:  # fmt: skip
    """What every atlas has is committed together. Each optional step then is, so that it puts nothing at risk."""
    is_new = not draft.stored
    spent: list[Path] = []
    if any(step.measurement.uses_head for step in steps):
        _ = network.head  # a model without one is refused before any work
    for step in steps:  # until it is done, what a step's layers hold of it is not current
        draft.owe([step.measurement.name], step.layers)
    with hired(scheduler, network, images, reporter) as crew:
        for step, following in zip(steps, [*steps[1:], None], strict=True):
            if step.measurement.optional:
                reporter.say(f"{step.measurement.title}. {step.measurement.cost}.")
            job = Job(step, draft, survey, network, images, crew, reporter, _checkpoints(step, draft, network, images))
            draft.put(step, results := step.measurement.measure(job))
            spent += job.saved
            if IMAGES in results:
                images = replace(images, table=_note_images(draft))
            if following is None or following.measurement.optional:
                draft.commit()
                while spent:  # another command's checkpoints are kept
                    spent.pop().unlink(missing_ok=True)
    if is_new:  # whatever is left was for an atlas that is gone
        shutil.rmtree(draft.folder / WORK, ignore_errors=True)


def _note_images(draft: Draft) -> pd.DataFrame:
    table = draft.table(IMAGES.name)
    fingerprint = images_fingerprint(table)
    if draft.manifest["fingerprints"].setdefault("images", fingerprint) != fingerprint:
        raise InputError(
            f"The atlas {draft.folder} was made with other images. Choose another --out, or pass --overwrite."
        )
    draft.manifest["image_count"] = len(table)
    return table


def _checkpoints(step: Step, draft: Draft, network: Network, images: ImageSet) -> Path:
    """Stands for the model, the settings and the files, whether or not they have been committed yet."""
    manifest, stamps = draft.manifest, images.table[["path", "label", "bytes", "modified"]].astype(object)
    signatures = [f"{value:.3g}" for name in step.layers for value in network.signature(name)]
    request = manifest["settings"], manifest["fingerprints"]["weights"], manifest["libraries"], signatures
    return draft.folder / WORK / digest(f"{request} {pd.util.hash_pandas_object(stamps, index=False).sum()}")
