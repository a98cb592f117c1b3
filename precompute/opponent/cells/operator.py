"""The single-opponent (SO) and double-opponent (DO) operator."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from precompute.errors import InputError
from precompute.opponent import filters as kinds
from precompute.opponent.cells.convolution import Local, Planes, prepare
from precompute.opponent.cells.sparse import Sparse
from precompute.opponent.filters import DO_ORIENTATIONS, FILTERS, SIGMA, SIZE, SO_ORIENTATIONS

TILE = 384
LARGEST_SIZE = 101


def single_opponent(
    images: Tensor, orientations: Sequence[float] = SO_ORIENTATIONS, phases: Sequence[float] = (0,), **options: Any
) -> Tensor:
    """(N, 8, orientations, H, W) from (N, 3, H, W) in 0..1, averaged over phases. Options are those of `Cells`."""
    cells = Cells(tuple(orientations), tuple(phases), **options)
    return _tiled(cells.single, checked(images, cells.size), 8, cells, cells.size // 2)


def double_opponent(
    images: Tensor, orientations: Sequence[float] = DO_ORIENTATIONS, phases: Sequence[float] = (0, 90), **options: Any
) -> Tensor:
    """(N, 4, orientations, H, W) from (N, 3, H, W) in 0..1. Options are those of `Cells`."""
    cells = Cells(tuple(orientations), tuple(phases), **options)
    return _tiled(cells.double, checked(images, cells.size), 4, cells, cells.size - 1)


@dataclass(frozen=True)
class Cells:
    """Inside, maps are lists over orientations of (N, channel, H, W), which stay in a processor's cache."""

    orientations: tuple[float, ...]
    phases: tuple[float, ...] = (0,)
    size: int = SIZE
    sigma: float = SIGMA
    k: float = 1
    filters: str = "gabor"
    rectify: bool = True
    normalise: bool = True
    weighted: bool = False  # the paper's weights (Eq. 1), where its program keeps only their signs
    prepare: Callable[[Tensor, int], Planes] = prepare

    def __post_init__(self) -> None:
        if self.size not in range(3, LARGEST_SIZE + 1, 2):
            raise InputError(f"The filter size must be an odd number from 3 to {LARGEST_SIZE}, not {self.size}.")
        if self.filters not in FILTERS:
            raise InputError(f"Unknown filters '{self.filters}'. Choose from {', '.join(FILTERS)}.")
        if not (0 < self.sigma < np.inf and 0 < self.k < np.inf):
            raise InputError("sigma and k must be above 0.")
        if not (self.orientations and self.phases and np.isfinite([*self.orientations, *self.phases]).all()):
            raise InputError("Give at least one orientation and one phase, in degrees.")

    def kernel(self, orientation: float, phase: float) -> np.ndarray:
        return _kernel(self.filters, self.size, orientation, phase)

    def opponent(self, images: Tensor, phase: float, blank_border: bool = False) -> Iterator[Tensor]:
        """The rectified responses of the eight channels (Eq. 1)."""
        planes = self.prepare((2 * images).sub_(1), self.size)
        for first in range(0, len(self.orientations), 2):  # two orientations' subunits fill a processor's lanes
            kernels, mixing = _wiring(self, self.orientations[first : first + 2], phase)
            responses = planes.convolved(kernels)
            # The sparse product depends on the shape, and nothing in a network may.
            responses = mixing.dense(responses) if isinstance(planes, Local) else mixing @ responses
            responses = responses.relu_() if self.rectify else responses
            responses = blanked(responses, self.size) if blank_border else responses
            yield from (responses[:, start : start + 8] for start in range(0, len(mixing.matrix), 8))

    def gain(self, pool: Sequence[Tensor]) -> Tensor | float:
        """What Eq. 2 multiplies a response by."""
        return _mean_square(pool).add_(self.sigma**2).div_(self.k).rsqrt_() if self.normalise else 1

    def single(self, images: Tensor, blank_border: bool = False) -> list[Tensor]:
        """Normalised over channels."""

        def over_channels(responses: Tensor) -> Tensor:
            gain = self.gain(responses.split(1, 1))
            return responses * gain if responses.requires_grad else responses.mul_(gain)

        phases = (map(over_channels, self.opponent(images, phase, blank_border)) for phase in self.phases)
        return _phase_mean(phases, len(self.phases))

    def simple(self, images: Tensor, phase: float, second_phase: float, blank_border: bool = False) -> Iterator[Tensor]:
        """DO simple cells before rectification: normalised over orientations, then filtered again."""
        responses = list(self.opponent(images, phase, blank_border))
        gain = self.gain(responses)
        for r, orientation in zip(responses, self.orientations, strict=True):
            yield self.prepare(r * gain, self.size).convolved(self.kernel(orientation, second_phase)[None])

    def double(self, images: Tensor, second_phase: float | None = None, blank_border: bool = False) -> list[Tensor]:
        """Opposite channels are combined, so a figure and its ground may swap."""
        phases = (
            self.simple(images, p, p if second_phase is None else second_phase, blank_border) for p in self.phases
        )
        means = _phase_mean(
            ((cell.clamp_min(0) if self.rectify else cell for cell in cells) for cells in phases), len(self.phases)
        )
        return [(m[:, :4] * m[:, :4]).addcmul_(m[:, 4:], m[:, 4:]).clamp_min_(1e-30).sqrt_() for m in means]


def blanked(maps: Tensor, size: int) -> Tensor:
    """Zeroes the border that HMAX and GIST leave out."""
    for view in (maps, maps.mT):
        view[..., : (size + 1) // 2, :] = view[..., -(size // 2) :, :] = 0
    return maps


def as_batch(pixels: np.ndarray) -> Tensor:
    """(1, 3, H, W) in 0..1 from (H, W, 3) uint8."""
    return torch.tensor(pixels).permute(2, 0, 1)[None].contiguous() / 255


def checked(images: Tensor, size: int) -> Tensor:
    images = torch.as_tensor(images)
    if images.ndim != 4 or images.shape[1] != 3:
        raise InputError(
            f"Images must have the shape (N, 3, H, W), not {tuple(images.shape)}. Use permute or unsqueeze."
        )
    if not images.is_floating_point():
        raise InputError(f"Images must be floats in 0..1, not {images.dtype}. Divide by 255.")
    if min(images.shape[2:]) < size:
        raise InputError(
            f"Images of {tuple(images.shape[2:])} px are smaller than the {size} px filter. Use a smaller size."
        )
    if len(images):
        low, high = images.detach().aminmax()
        if not (low >= -1e-3 and high <= 1 + 1e-3):
            raise InputError(
                f"Images must lie in 0..1, not {low:.3g}..{high:.3g}. Scale them, and undo any normalisation."
            )
    return images.float()


@cache
def _kernel(filters: str, size: int, orientation: float, phase: float) -> np.ndarray:
    return FILTERS[filters](size, orientation, phase)


@cache
def _wiring(cells: Cells, orientations: tuple[float, ...], phase: float) -> tuple[np.ndarray, Sparse]:
    """The subunits' kernels, and (orientation × channel, RGB × kernel): how the filtered planes add up."""
    kernels = np.vstack([kinds.subunits(cells.kernel(angle, phase), cells.weighted) for angle in orientations])
    mixing = np.einsum("op,crs->ocrps", np.eye(len(orientations)), kinds.mixing(cells.weighted))
    return kernels, Sparse(mixing.reshape(8 * len(orientations), -1))


def _mean_square(pool: Sequence[Tensor]) -> Tensor:
    energy = pool[0] * pool[0]
    for more in pool[1:]:
        energy = energy.addcmul_(more, more)
    return energy.div_(len(pool))


def _phase_mean(phases: Iterator[Iterable[Tensor]], count: int) -> list[Tensor]:
    """Adds into the first phase's maps, so that the others need not be kept."""
    totals = list(next(phases))
    for maps in phases:
        totals = [total.add_(more) for total, more in zip(totals, maps, strict=True)]
    return [total.div_(count) for total in totals] if count > 1 else totals


def _tiled(
    operator: Callable[[Tensor], list[Tensor]], images: Tensor, channels: int, cells: Cells, reach: int
) -> Tensor:
    """The same result in bounded memory: a tile is computed with all the pixels that reach it."""
    count, _, height, width = images.shape
    maps = images.new_empty(count, channels, len(cells.orientations), height, width)
    step = 1 if images.device.type == "cpu" else 16

    def cuts(length: int) -> Iterator[tuple[slice, slice, slice]]:
        parts = -(-length // max(TILE - 2 * reach - cells.size, 4 * reach))
        for part in range(parts):
            start, stop = length * part // parts, length * (part + 1) // parts
            before = min(start, reach)
            yield slice(start, stop), slice(start - before, stop + reach), slice(before, before + stop - start)

    for first in range(0, count, step):
        for rows, read_rows, kept_rows in cuts(height):
            for columns, read_columns, kept_columns in cuts(width):
                for i, tile in enumerate(operator(images[first : first + step, :, read_rows, read_columns])):
                    maps[first : first + step, :, i, rows, columns] = tile[:, :, kept_rows, kept_columns]
    return maps
