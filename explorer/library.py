"""The atlases on offer, and where their images and models are now."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from precompute import trust
from precompute.atlas.reading import Atlas, is_atlas, revision
from precompute.errors import InputError
from precompute.images.imageset import ImageSet
from precompute.images.lists import read_list
from precompute.images.sample import sample_folder
from precompute.opponent import results
from precompute.settings import DEFAULT_MODEL, ModelSpec, short_name


class Library:
    """Looks at the folder on every call, so it shows atlases and layers as they are finished."""

    def __init__(
        self,
        data: Path,
        model: Any = None,
        weights: str | os.PathLike | None = None,
        images: str | os.PathLike | None = None,
    ) -> None:
        self.data, self.model, self.weights = data, model, os.fspath(weights) if weights else None
        trust.remember(ModelSpec(DEFAULT_MODEL if model is None else model, self.weights))
        self.root = Path(images).expanduser().resolve() if images else None
        if self.root and not self.root.exists():
            raise InputError(f"There is no folder {images}. --images takes the folder that holds an atlas's images.")
        if self.root and self.root.is_file():
            self.root = read_list(self.root)[0]
        self._folders: dict[str, Path] = {}
        self._open = lru_cache(8)(lambda folder, revision: Atlas(folder))

    def names(self) -> list[str]:
        inside = sorted(self.data.iterdir()) if self.data.is_dir() else []
        folders = [self.data.resolve()] if revision(self.data) else [f for f in inside if _holds_atlas(f, revision(f))]
        self._folders |= {folder.name: folder for folder in folders}
        return [folder.name for folder in folders]

    def atlas(self, name: str | None) -> Atlas:
        if name not in self._folders and name not in self.names():  # a page of thumbnails asks many times
            raise InputError(f"There is no atlas '{name}'.")
        folder = self._folders[str(name)]
        return self._open(folder, revision(folder))

    def descriptor_results(self) -> list[dict[str, Any]]:
        """They lie beside the atlases."""
        return results.load((self.data.resolve().parent if revision(self.data) else self.data) / "descriptors")

    def images(self, atlas: Atlas) -> ImageSet:
        """From the first place that holds the atlas's own files. Each file is checked again when it is read."""
        step = max(1, len(atlas.images) // 8)
        for root in self._roots(atlas):
            images = ImageSet(root, atlas.settings["size"], atlas.images)
            if any(map(images.is_unchanged, atlas.images.index[::step])):
                return images
        return ImageSet(Path(atlas.manifest["root"]), atlas.settings["size"], atlas.images)

    def models(self, atlas: Atlas) -> list[ModelSpec]:
        """What may be the atlas's model. Files that only the atlas names are never run."""
        stored = atlas.settings
        models = [stored["model"]] if self.model is None else [self.model, stored["model"]]
        weights = dict.fromkeys([self.weights, stored["weights"]] if self.weights else [stored["weights"]])
        specs = []
        for model in models:
            for file in [*weights, None] if not isinstance(model, str) else weights:
                with suppress(InputError):  # a file is gone
                    spec = ModelSpec(model, file, stored["size"], stored["mean"], stored["std"])
                    if trust.is_trusted(spec) and not str(model).startswith("module:"):
                        specs.append(spec)
        if not specs:
            raise InputError(f"Probes need the network. {how_to_name(atlas)}")
        return specs

    def _roots(self, atlas: Atlas) -> Iterator[Path]:
        yield from filter(None, [self.root, Path(atlas.manifest["root"])])
        if atlas.settings["images"] == "sample":
            yield sample_folder()


@lru_cache(1024)
def _holds_atlas(folder: Path, revision: str | None) -> bool:
    return is_atlas(folder)


def how_to_name(atlas: Atlas) -> str:
    model, weights = atlas.settings["model"], atlas.settings["weights"]
    if model.startswith("module:"):
        return f"This atlas was built from a {short_name(model)} in Python: pass it to explorer.serve(data, model=...)."
    options = f"--model {Path(model).name}" + f" --weights {Path(weights or '').name}" * bool(weights)
    return (
        "Its files are gone or changed, or you have not named them on this computer. "
        f"If you trust them, start the explorer with {options}, using their full paths."
    )
