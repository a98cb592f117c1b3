"""Edit patches and ask the network for the response at the same places, in the cheapest exact way.

Two savings make it quick. An edit that does not depend on the patch gives one image for all neurons of
all layers, so they share a pass. Where few places are wanted, each is computed from its field alone.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from precompute.geometry import Layer
from precompute.measure.canvas import Canvas
from precompute.measure.edits import Edit
from precompute.network.network import Network

Load = Callable[[int], np.ndarray]  # an image's number to its (size, size, 3) uint8 pixels
Outputs = Iterator[tuple[np.ndarray, slice, Tensor]]

IMAGES_AT_ONCE = 32
WINDOW_OVERHEAD = 1.5


@dataclass(frozen=True)
class Engine:
    network: Network
    layers: Mapping[str, Layer]

    def respond(self, load: Load, patches: pd.DataFrame, edits: Sequence[Edit]) -> np.ndarray:
        """(patches, edits). A patch is a row with layer, neuron, baseline, image, y and x."""
        raw, neurons = np.empty((len(patches), len(edits)), np.float32), patches.neuron.to_numpy()
        for rows, some, outputs in self.outputs(load, patches, edits):
            raw[rows, some] = outputs.numpy()[:, np.arange(len(rows)), neurons[rows]].T
        return response(raw, patches.baseline.to_numpy(np.float32)[:, None])

    def outputs(self, load: Load, patches: pd.DataFrame, edits: Sequence[Edit]) -> Outputs:
        """Yields rows of one layer, a slice of the edits, and all channels there: (edits, rows, C)."""
        images, source = np.unique(patches.image.to_numpy(), return_inverse=True)
        places = np.column_stack([source % IMAGES_AT_ONCE, patches.y.to_numpy(), patches.x.to_numpy()])
        layer, names = pd.factorize(patches.layer)
        for group, start in enumerate(range(0, len(images), IMAGES_AT_ONCE)):
            sources = self.stack([load(image) for image in images[start : start + IMAGES_AT_ONCE]])
            here = source // IMAGES_AT_ONCE == group
            rows = {name: found for i, name in enumerate(names) if len(found := np.flatnonzero(here & (layer == i)))}
            yield from self._group(sources, places, rows, edits)

    def stack(self, images: Sequence[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.stack(images)).to(self.network.device)

    def batch_size(self, side: int) -> int:
        """Few enough squares to stay in a processor's cache; enough to fill a GPU."""
        return max(1, (4 if self.network.device.type == "cpu" else 64) * 224**2 // side**2)

    def _group(
        self, sources: Tensor, places: np.ndarray, rows: dict[str, np.ndarray], edits: Sequence[Edit]
    ) -> Outputs:
        """`places` holds source, y and x; `rows` says which of them belong to each layer."""
        reads = {edit.reads for edit in edits}
        shared: dict[str, np.ndarray] = {}
        for name in sorted(rows, key=lambda name: -self.layers[name].depth):
            layer = self.layers[name]
            # Once a deeper layer needs whole passes, shallower ones ride along.
            window = None if shared or "image" in reads or not layer.field else self.network.window(name)
            if window or "patch" in reads:
                spots, spot = np.unique(places[rows[name]], axis=0, return_inverse=True)
            if window and "patch" not in reads and len(spots) * window.share * WINDOW_OVERHEAD > len(sources):
                window = None
            if not window and "patch" not in reads:
                shared[name] = rows[name]
                continue
            origin, side = np.zeros_like(spots[:, 1:]), layer.size
            if window:
                origin, side = window.origins(spots[:, 1:]), window.side
            corner = layer.corner(spots[:, 1:], layer.extent)
            for part in _slices(len(spots), self.batch_size(side)):
                canvas = Canvas(sources, spots[part, 0], origin[part], side, corner[part], layer.extent)
                members = (spot >= part.start) & (spot < part.stop)
                wanted, index = rows[name][members], spot[members] - part.start
                for some, pixels in self._edited(canvas, edits):
                    if window:
                        with self.network.running():
                            found = window.run(
                                pixels.flatten(0, 1).permute(0, 3, 1, 2),
                                np.tile(spots[part, 1:], (len(pixels), 1)),
                            )
                        yield wanted, some, found.unflatten(0, (len(pixels), -1))[:, index].float().cpu()
                    else:
                        yield wanted, some, self._whole(pixels, {name: (index, places[wanted, 1:])})[name]
        if shared:
            yield from self._shared(sources, places, shared, edits)

    def _shared(
        self, sources: Tensor, places: np.ndarray, rows: dict[str, np.ndarray], edits: Sequence[Edit]
    ) -> Outputs:
        size = self.network.size
        used = np.unique(places[np.concatenate([*rows.values()]), 0])
        for part in _slices(len(used), self.batch_size(size)):
            origin = np.zeros((len(used[part]), 2), int)
            canvas = Canvas(sources, used[part], origin, size, origin, size)
            wanted = {name: here[np.isin(places[here, 0], used[part])] for name, here in rows.items()}
            spots = {
                name: (np.searchsorted(used[part], places[r, 0]), places[r, 1:]) for name, r in wanted.items() if len(r)
            }
            for some, pixels in self._edited(canvas, edits):
                for name, found in self._whole(pixels, spots).items():
                    yield wanted[name], some, found

    def _edited(self, canvas: Canvas, edits: Sequence[Edit]) -> Iterator[tuple[slice, Tensor]]:
        """Batches of (edits, N, side, side, 3)."""
        for some in _slices(len(edits), max(1, self.batch_size(canvas.side) // len(canvas.source))):
            yield some, torch.stack([edit.apply(canvas) for edit in edits[some]]).clamp_(0, 1)

    def _whole(self, pixels: Tensor, spots: dict[str, tuple[np.ndarray, np.ndarray]]) -> dict[str, Tensor]:
        """Runs whole images, and reads each layer at the given images and places."""
        found = {}

        def read(name: str, output: Tensor) -> None:
            image, (y, x) = spots[name][0], spots[name][1].T
            cells = output.permute(0, 2, 3, 1).unflatten(0, (len(pixels), -1))
            found[name] = cells[:, image, y, x].float().cpu()

        self.network.run(pixels.flatten(0, 1).permute(0, 3, 1, 2), spots, read)
        return found


def response(output: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """The baseline is a neuron's mean in a layer that can be negative, and 0 elsewhere."""
    return np.maximum(output - baseline, 0)


def _slices(count: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, count)) for start in range(0, count, step))
