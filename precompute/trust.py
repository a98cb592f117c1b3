"""Which model and checkpoint files this user has named, and so may be run for an atlas that names them."""

import hashlib
from pathlib import Path

from precompute.files import digest, home
from precompute.settings import ModelSpec

PLAIN_DATA = (".safetensors", ".mat")


def remember(spec: ModelSpec) -> None:
    for marker in _markers(spec):
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()


def is_trusted(spec: ModelSpec) -> bool:
    return all(marker.exists() for marker in _markers(spec))


def _markers(spec: ModelSpec) -> list[Path]:
    """A marker stands for the file's content too, and for the function that is called in it."""
    markers = []
    for file in spec.files:
        if file.suffix not in PLAIN_DATA:
            with file.open("rb") as content:
                fingerprint = hashlib.file_digest(content, "sha256").hexdigest()
            name = spec.name if file.suffix == ".py" else file
            markers.append(home() / "named" / digest(f"{name} {fingerprint}"))
    return markers
