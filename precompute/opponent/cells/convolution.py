"""True convolution of the same size, with edges repeated.

`prepare(planes, size)` readies (N, C, H, W) for several sets of kernels. Its `convolved(kernels)` then gives
(N, C × kernels, H, W): each plane with each of (kernels, size, size).
"""

from functools import lru_cache
from math import gcd
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

LARGEST_SHIFTED = 13
LANES = 16  # the outputs that a processor computes at once
# FFTs are quickest at lengths with small factors.
LENGTHS = sorted({2**a * b for a in range(2, 16) for b in (1, 3, 5, 7, 9)})


class Planes(Protocol):
    def convolved(self, kernels: np.ndarray) -> Tensor: ...


def prepare(planes: Tensor, size: int) -> Planes:
    return Shifted(planes, size) if size <= LARGEST_SHIFTED else Spectral(planes, size)


class Shifted:
    """For small kernels. One or two would leave most lanes idle, so shifted copies compute neighbouring rows."""

    def __init__(self, planes: Tensor, size: int) -> None:
        self.count, _, self.height, self.width = planes.shape
        padding = size // 2, size // 2, size // 2, size // 2 + -self.height % LANES
        self.padded = F.pad(planes, padding, "replicate").flatten(0, 1)[:, None]

    def convolved(self, kernels: np.ndarray) -> Tensor:
        shifts = LANES // gcd(LANES, len(kernels))
        weights = _shifted(kernels.astype(np.float32).tobytes(), kernels.shape, shifts, self.padded.device)
        sums = F.conv2d(self.padded, weights, stride=(shifts, 1))
        order = torch.arange(shifts * sums.shape[2], device=sums.device).view(shifts, -1).T.flatten()[: self.height]
        return sums.reshape(self.count, -1, shifts * sums.shape[2], self.width).index_select(2, order)


@lru_cache(256)
def _shifted(kernels: bytes, shape: tuple[int, ...], shifts: int, device: torch.device) -> Tensor:
    flipped = np.frombuffer(kernels, np.float32).reshape(shape)[:, ::-1, ::-1]
    copies = np.stack([np.pad(flipped, [(0, 0), (shift, shifts - 1 - shift), (0, 0)]) for shift in range(shifts)], 1)
    with torch.inference_mode(False):
        return torch.tensor(copies, device=device).flatten(0, 1)[:, None]


class Spectral:
    """For large kernels. Two real problems ride in one complex FFT, as its real and imaginary parts."""

    def __init__(self, planes: Tensor, size: int) -> None:
        height, width = planes.shape[2:]
        self.lengths = rows, columns = [next(n for n in LENGTHS if n >= side + size - 1) for side in (height, width)]
        self.padded = F.pad(
            planes, (size // 2, columns - width - size // 2, size // 2, rows - height - size // 2), "replicate"
        )
        self.spectrum: Tensor | None = None
        self.kept = ..., slice(size - 1, size - 1 + height), slice(size - 1, size - 1 + width)

    def convolved(self, kernels: np.ndarray) -> Tensor:
        if len(kernels) % 2 == 0:
            pairs = self._inverse(self._spectrum[:, :, None] * self._spectra(kernels[::2] + 1j * kernels[1::2]))
            return torch.stack([pairs.real, pairs.imag], 3).flatten(1, 3)
        if self.padded.shape[1] % 2 == 0:
            spectrum = torch.fft.fft2(torch.complex(*self.padded.chunk(2, 1)))
            pairs = self._inverse(spectrum[:, :, None] * self._spectra(kernels))
            return torch.cat([pairs.real, pairs.imag], 1).flatten(1, 2)
        return self._inverse(self._spectrum[:, :, None] * self._spectra(kernels)).real.flatten(1, 2)

    @property
    def _spectrum(self) -> Tensor:
        # Not cached_property: before Python 3.12 it holds one lock for all instances, and so for all threads.
        if self.spectrum is None:
            self.spectrum = torch.fft.fft2(self.padded.to(torch.complex64))
        return self.spectrum

    def _spectra(self, kernels: np.ndarray) -> Tensor:
        return _spectra(kernels.astype(np.complex64).tobytes(), kernels.shape, tuple(self.lengths), self.padded.device)

    def _inverse(self, spectrum: Tensor) -> Tensor:
        return torch.fft.ifft2(spectrum, norm="forward")[self.kept]


class Local:
    """Slower, but an output touches only its own field and nothing depends on the shape, as in a network."""

    def __init__(self, planes: Tensor, size: int) -> None:
        self.padded = F.pad(planes, (size // 2,) * 4, "replicate")

    def convolved(self, kernels: np.ndarray) -> Tensor:
        count = self.padded.shape[1]
        weights = torch.tensor(kernels[:, None], dtype=torch.float32, device=self.padded.device)
        return F.conv2d(self.padded, weights.flip(2, 3).repeat(count, 1, 1, 1), groups=count)


@lru_cache(128)
def _spectra(kernels: bytes, shape: tuple[int, ...], lengths: tuple[int, ...], device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        values = torch.tensor(np.frombuffer(kernels, np.complex64).reshape(shape), device=device)
        return torch.fft.fft2(values, lengths, norm="forward")
