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
from precompute.network.devices import true_float32
from precompute.network.network import Network
from precompute.network.taps import WithGradients
from precompute.network.window import Window
from precompute.probes.canvas import Canvas
from precompute.probes.edits import Edit

Load = Callable[[int], np.ndarray]  # an image's number to its (H, W, 3) uint8 pixels
Outputs = Iterator[tuple[np.ndarray, slice, Tensor]]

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
        each = images_at_once(self.network)
        images, source = np.unique(patches.image.to_numpy(), return_inverse=True)
        places = np.column_stack([source % each, patches.y.to_numpy(), patches.x.to_numpy()])
        layer, names = pd.factorize(patches.layer)
        for group, start in enumerate(range(0, len(images), each)):
            sources = self.stack([load(image) for image in images[start : start + each]])
            here = source // each == group
            rows = {name: found for i, name in enumerate(names) if len(found := np.flatnonzero(here & (layer == i)))}
            yield from self._group(sources, places, rows, edits)

    def gradient(self, pixels: np.ndarray, layer: str, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """On one image (H, W, 3) in 0..1: the outputs of some units (neuron, y, x), and the gradient of their sum."""
        image, found = self.stack([pixels]).requires_grad_(), []
        with WithGradients(), true_float32(self.network.device):
            self.network.run_as_written(
                image.permute(0, 3, 1, 2), [layer], lambda _, output: found.append(output[0, *units.T.tolist()])
            )
            (gradient,) = torch.autograd.grad(found[0].sum(), image)
        return found[0].detach().cpu().numpy(), gradient[0].nan_to_num(0, 0, 0).cpu().numpy()

    def stack(self, images: Sequence[np.ndarray]) -> Tensor:
        """On the device. From pinned memory, the copy overlaps with the work of other shards."""
        device, kind = self.network.device, getattr(torch, images[0].dtype.name)
        stack = torch.empty(len(images), *images[0].shape, dtype=kind, pin_memory=device.type == "cuda")
        np.stack(images, out=stack.numpy())
        return stack.to(device, non_blocking=device.type == "cuda")

    def batch_size(self, size: int | Sequence[int]) -> int:
        """For squares of this side, or pictures of this height and width."""
        return max(1, self.network.batch_pixels // int(np.broadcast_to(size, 2).prod()))

    def _group(
        self, sources: Tensor, places: np.ndarray, rows: dict[str, np.ndarray], edits: Sequence[Edit]
    ) -> Outputs:
        """`places` holds source, y and x; `rows` says which of them belong to each layer."""
        reads = {edit.reads for edit in edits}
        shared: dict[str, np.ndarray] = {}
        for name in sorted(rows, key=lambda name: -self.layers[name].depth):
            layer, own = self.layers[name], rows[name]
            # Once a deeper layer needs whole passes, shallower ones ride along.
            window = None if shared or "image" in reads or not layer.field else self.network.window(name)
            if "patch" in reads or (window and _windows_pay(window, places[own])):
                yield from self._separate(sources, places, own, layer, window, edits)
            else:
                shared[name] = own
        if shared:
            yield from self._shared(sources, places, shared, edits)

    def _separate(
        self,
        sources: Tensor,
        places: np.ndarray,
        rows: np.ndarray,
        layer: Layer,
        window: Window | None,
        edits: Sequence[Edit],
    ) -> Outputs:
        """Each distinct place gets a canvas of its own: its window, or else the whole image."""
        spots, spot = np.unique(places[rows], axis=0, return_inverse=True)
        source, place = spots[:, 0], spots[:, 1:]
        origin, side = (window.origins(place), window.side) if window else (0 * place, layer.shape)
        corner = layer.patch_origin(place)
        for part in _slices(len(spots), self.batch_size(side)):
            canvas = Canvas(sources, source[part], origin[part], side, corner[part], layer.extent)
            members = (spot >= part.start) & (spot < part.stop)
            wanted, index = rows[members], spot[members] - part.start
            for some, pixels in self._edited(canvas, edits):
                if window:
                    yield wanted, some, self._windowed(window, pixels, place[part])[:, index]
                else:
                    yield wanted, some, self._whole(pixels, {layer.layer: (index, places[wanted, 1:])})[layer.layer]

    def _shared(
        self, sources: Tensor, places: np.ndarray, rows: dict[str, np.ndarray], edits: Sequence[Edit]
    ) -> Outputs:
        size = self.network.shape
        used = np.unique(places[np.concatenate([*rows.values()]), 0])
        for part in _slices(len(used), self.batch_size(size)):
            origin = np.zeros((len(used[part]), 2), int)
            canvas = Canvas(sources, used[part], origin, size, origin, max(size))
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

    def _windowed(self, window: Window, pixels: Tensor, places: np.ndarray) -> Tensor:
        squares, spots = pixels.flatten(0, 1), np.tile(places, (len(pixels), 1))
        if spare := 0 if squares.is_cpu else (1 << (len(squares) - 1).bit_length()) - len(squares):
            # cuDNN takes milliseconds to plan for each new shape, so batches come in few sizes.
            squares, spots = torch.cat([squares, squares[:spare]]), np.vstack([spots, spots[:spare]])
        with self.network.running():
            found = window.run(squares.permute(0, 3, 1, 2), spots)[: len(squares) - spare]
        return found.unflatten(0, (len(pixels), -1)).float().cpu()

    def _whole(self, pixels: Tensor, spots: dict[str, tuple[np.ndarray, np.ndarray]]) -> dict[str, Tensor]:
        """Runs whole images, and reads each layer at the given images and places."""
        found = {}

        def read(name: str, output: Tensor) -> None:
            image, (y, x) = spots[name][0], spots[name][1].T
            cells = output.permute(0, 2, 3, 1).unflatten(0, (len(pixels), -1))
            found[name] = cells[
                :, *torch.from_numpy(np.array([image, y, x])).to(pixels.device, non_blocking=True)
            ].float()

        self.network.run(pixels.flatten(0, 1).permute(0, 3, 1, 2), spots, read)
        return {name: outputs.cpu() for name, outputs in found.items()}  # a GPU waits only once


def images_at_once(network: Network) -> int:
    """A GPU needs many, or it spends its time waiting to be told what to do."""
    return 32 if network.device.type == "cpu" else int(np.clip(256 * 224**2 // np.prod(network.shape), 32, 256))


def response(output: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """The baseline is a neuron's mean in a layer that can be negative, and 0 elsewhere."""
    return np.maximum(output - baseline, 0)


def _windows_pay(window: Window, places: np.ndarray) -> bool:
    """Whether a window for each place is less work than a pass for each image."""
    return len(np.unique(places, axis=0)) * window.share * WINDOW_OVERHEAD <= len(np.unique(places[:, 0]))


def _slices(count: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, count)) for start in range(0, count, step))
