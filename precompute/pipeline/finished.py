"""Knowing, without loading torch or the model, that a command has been run to its end before."""

import json
from dataclasses import replace
from pathlib import Path

from precompute.atlas.identity import image_difference
from precompute.atlas.store import Store, is_atlas
from precompute.files import byte_cache, code_digest, digest
from precompute.images.intake import Intake
from precompute.network.spec import HUBS, model_file
from precompute.pipeline.settings import Settings


def note_finished(settings: Settings, intake: Intake, stored: Store, libraries: dict[str, str]) -> None:
    if key := _key(settings, intake, stored, libraries):
        byte_cache("finished").set(key, b"")


def is_finished(settings: Settings, intake: Intake, folder: Path, libraries: dict[str, str]) -> bool:
    """The atlas's files and the images are still checked."""
    if settings.overwrite or not is_atlas(folder):
        return False
    key = _key(settings, intake, stored := Store(folder), libraries)
    if not key or key not in byte_cache("finished"):
        return False
    return not stored.damaged() and not image_difference(stored, intake)


def _key(settings: Settings, intake: Intake, stored: Store, libraries: dict[str, str]) -> str | None:
    """None for a model that can change while its name stays: code, an object, or a hub's or folder's files."""
    spec = settings.network
    if not isinstance(spec.model, str) or model_file(spec.model) or spec.model.startswith(HUBS):
        return None
    weights = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in spec.files]
    request = replace(
        settings, images=(intake.name, str(intake.root)), out=None, device="auto", scheduler=None, overwrite=False
    )
    return digest(f"{request} {weights} {libraries} {code_digest()} {json.dumps(stored.manifest, sort_keys=True)}")
