"""Where in whole images each neuron responds most."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from precompute import color
from precompute.errors import InputError
from precompute.probes.engine import Engine


def strongest(engine: Engine, images: Sequence[np.ndarray] | Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each neuron's largest output, its earliest place (y * side + x) and its mean: (images, neurons).

    They stay on the device, so that a GPU never waits between layers.
    """
    found: dict[str, list[Tensor]] = {name: [] for name in engine.layers}

    def reduce(name: str, output: Tensor) -> None:
        parts = *_peaks(output), output.mean((2, 3), dtype=torch.float32)
        found[name].append(torch.stack([part.float().flatten(1) for part in parts]))

    images = images if isinstance(images, Tensor) else engine.stack(images)
    for some in images.split(engine.batch_size(images.shape[1:3])):
        engine.network.run(some.float().div_(255).permute(0, 3, 1, 2), engine.layers, reduce)
    layers = {name: torch.cat(batches, 1) for name, batches in found.items()}
    best, place, mean = whole = torch.cat([*layers.values()], 2)
    if not whole.isfinite().all():
        name = next(name for name, values in layers.items() if not values.isfinite().all())
        raise InputError(f"Layer {name} puts out NaN or infinity. Check the weights, --mean and --std.")
    return best, place.int(), mean


def _peaks(output: Tensor) -> tuple[Tensor, Tensor]:
    """Pooling is the quicker on a CPU, but on a GPU it gives a whole map to one thread."""
    return F.max_pool2d(output, output.shape[2:], return_indices=True) if output.is_cpu else output.flatten(2).max(2)


def chroma_of(images: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """For uint8 images (N, H, W, 3): each one's root mean square chroma, and their chroma per pixel summed by hue."""
    counts, squares = images.new_zeros(511 * 511, dtype=torch.long), []
    for some in images.flatten(1, 2).split(8 if images.is_cpu else len(images)):
        red, green, blue = some.permute(2, 0, 1).to(torch.int32, memory_format=torch.contiguous_format)
        cells = red * 512 - green * 511 - blue + 255 * 512  # R - G and R - B fix both hue and chroma
        counts += cells.ravel().bincount(minlength=len(counts))
        squares.append(((2 * (red - green)).square_() + (red + green - 2 * blue).square_()).sum(1))
    seen = counts.nonzero()[:, 0]
    number, cell = counts[seen].cpu().numpy(), seen.cpu().numpy()
    hues, chroma = color.hue_and_chroma(np.column_stack([0 * cell, 255 - cell // 511, 255 - cell % 511]) / 255)
    area = images[0, ..., 0].numel()
    return np.sqrt(torch.cat(squares).cpu().numpy() / area) / 510, color.hue_histogram(hues, chroma * number) / area
