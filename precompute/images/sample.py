"""The built-in sample: seeded crops of the photographs that ship inside scikit-image and scikit-learn."""

from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from filelock import FileLock
from PIL import Image, ImageOps

from precompute.files import home

PHOTOGRAPHS = {
    ("skimage", "data"): (
        "astronaut.png", "chelsea.png", "coffee.png", "hubble_deep_field.jpg", "ihc.png",
        "motorcycle_left.png", "retina.jpg", "rocket.jpg", "camera.png",
    ),
    ("sklearn", "datasets/images"): ("china.jpg", "flower.jpg"),
}  # fmt: skip
CROPS_EACH = 35
SIZE = 224


def sample_folder() -> Path:
    """The sample, written on first use, with one subfolder a photograph."""
    folder = home() / "sample"
    home().mkdir(parents=True, exist_ok=True)
    with FileLock(home() / "sample.lock"):
        if not folder.is_dir():
            with TemporaryDirectory(dir=home()) as draft:
                _write_crops(Path(draft) / "sample")
                (Path(draft) / "sample").rename(folder)
    return folder


def _write_crops(folder: Path) -> None:
    random = np.random.RandomState(0)
    for (package, inside), names in PHOTOGRAPHS.items():
        spec = find_spec(package)
        assert spec and spec.origin
        for name in names:
            photo = Image.open(Path(spec.origin).parent / inside / name).convert("RGB")
            target = folder / Path(name).stem
            target.mkdir(parents=True)
            for number in range(CROPS_EACH):
                side = random.uniform(0.25, 1) * min(photo.size)
                left, top = random.uniform(0, np.subtract(photo.size, side))
                crop = photo.resize((SIZE, SIZE), Image.Resampling.BICUBIC, (left, top, left + side, top + side))
                crop = ImageOps.mirror(crop) if number % 2 else crop
                crop.save(target / f"{number:02}.jpg", quality=95, subsampling=0)
