"""The opponent cells and descriptors, against their direct conv2d versions."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from timeit import timeit
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image
from skimage.data import astronaut

from benchmarks import direct
from benchmarks.atlas import command
from benchmarks.baseline import report
from precompute.execution.memory import tune_process
from precompute.images.listing import list_images
from precompute.opponent import double_opponent, single_opponent
from precompute.opponent.cells import as_batch
from precompute.opponent.contours import detectors, halfdiscs
from precompute.opponent.descriptors import gist, hmax, sift
from precompute.opponent.descriptors.prototypes import Prototypes


def _compare(what: str, ours: Callable[[], object], baseline: Callable[[], object], repeats: int) -> None:
    """Processor time on one thread. They run in turns, after one run each, so that both meet the same machine."""
    turns = [[timeit(work, timer=process_time, number=1) for work in (ours, baseline)] for _ in range(repeats + 1)]
    times = np.median(turns[1:], axis=0)
    report(what, times[0], times[1], "of direct", f"{times[1] / times[0]:.1f}× as fast")


def describe(images: Path) -> None:
    """The whole command, on some images and on ten times as many."""
    root, listed = list_images(str(images))
    for name in ("sodo-sift", "so-hmax", "so-gist"):
        runs = []
        for count in (30, 300):
            with TemporaryDirectory() as folder:
                (f"{root}/" + listed.path[:count]).to_csv(paths := f"{folder}/list.csv", index=False)
                options = ["--images", paths, "--descriptor", name, "--out", f"{folder}/features.parquet"]
                runs.append(command("describe", *options, module="precompute.opponent"))
        (short, low), (long, high) = runs
        report(f"describe {name}, 300 images", long, short, "of 30 images", f"{high:.2f} GB, against {low:.2f}")


@torch.inference_mode()
def run() -> None:
    tune_process()  # as the commands do; without it, page faults decide the ratios
    cores = torch.get_num_threads()
    torch.set_num_threads(1)  # descriptors run one image a core
    photos = {side: np.asarray(Image.fromarray(astronaut()).resize((side, side))) for side in (256, 1024)}
    for side, repeats in ((256, 100), (1024, 5)):
        image = as_batch(photos[side])
        _compare(f"SO maps, {side} px", partial(single_opponent, image), partial(direct.single, image), repeats)
        _compare(f"DO maps, {side} px", partial(double_opponent, image), partial(direct.double, image), repeats)
    image, random = as_batch(photos[256]), np.random.default_rng(0)
    groups = [random.random((250, 16, width, width), np.float32) for width in hmax.WIDTHS]
    prototypes = Prototypes(groups)

    def our_hmax(kind: str) -> object:
        return prototypes.nearest(hmax.c1(image, kind))

    def direct_hmax(kind: str) -> object:
        return direct.c2(direct.c1(image, kind), groups)

    def direct_gist(kind: str) -> object:
        return direct.gist((gist.prefiltered(image) + 1) / 2, kind)

    for kind in ("so", "do"):
        _compare(f"{kind}-sift patches", partial(sift.LOCAL[kind], image), partial(direct.sift, image, kind), 100)
        _compare(f"{kind}-hmax", partial(our_hmax, kind), partial(direct_hmax, kind), 3)
        _compare(f"{kind}-gist", partial(gist.gist, image, kind), partial(direct_gist, kind), 3)

    def our_contours(method: str) -> object:
        return detectors.detect(detectors.label_maps(photos[256], [method]), [method], detectors.load_weights(None))

    def direct_contours(method: str) -> object:
        with patch.object(halfdiscs, "gradients", direct.half_disc_gradients):
            return our_contours(method)

    for method in detectors.METHODS:
        _compare(f"{method} contours", partial(our_contours, method), partial(direct_contours, method), 3)
    torch.set_num_threads(cores)
