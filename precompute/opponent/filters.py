"""The spatial filters, and the color weights of the channels. Orientation 0° prefers vertical bars."""

from collections.abc import Callable

import numpy as np

WEIGHTS = np.array([(1, -1, 0), (2, -1, -1), (1, 1, -2), (1, 1, 1)]) / np.sqrt([[2], [6], [6], [3]])
WEIGHTS = np.vstack([WEIGHTS, -WEIGHTS])
SO_CHANNELS = ("R+G−", "R+C−", "Y+B−", "White", "G+R−", "C+R−", "B+Y−", "Black")
DO_CHANNELS = ("R–G", "R–C", "Y–B", "White–black")

SIZE, SIGMA = 11, 0.225
SO_ORIENTATIONS, DO_ORIENTATIONS = (90, 0), (90, -45, 0, 45)
UNIT_NAMES = {
    "so": [f"{channel}, {angle}°" for channel in SO_CHANNELS for angle in SO_ORIENTATIONS],
    "do": [f"{channel}, {angle}°" for channel in DO_CHANNELS for angle in DO_ORIENTATIONS],
}


def gabor(size: int, orientation: float, phase: float) -> np.ndarray:
    wavelength = 2 * size / (4 - 0.025 * (size - 7))
    x, y = _rotated(size, orientation)
    envelope = np.exp(-(x**2 + 0.09 * y**2) / (2 * (0.8 * wavelength) ** 2)) * (np.hypot(x, y) <= size / 2)
    kernel = envelope * np.cos(2 * np.pi * x / wavelength + np.radians(phase))
    return (kernel - kernel.mean()) / kernel.std(ddof=1)


def gradient(size: int, orientation: float, phase: float = 0) -> np.ndarray:
    """Central differences of a Gaussian, as in SIFT, with L1 norm 2. At size 5 its deviation is 1."""
    down, across = np.gradient(np.exp(-(np.hypot(*_rotated(size, 0)) ** 2) / (2 * (size / 5) ** 2)))
    kernel = across * np.cos(np.radians(orientation)) - down * np.sin(np.radians(orientation))
    return 2 * kernel / np.abs(kernel).sum()


def gaussian_derivative(size: int, orientation: float, phase: float) -> np.ndarray:
    """A second derivative at phase 0° and its Hilbert transform at 90°, elongated 3:1, with L1 norm 1."""
    from scipy.special import dawsn

    x, y = _rotated(size, orientation, fine := 5)  # the narrow side is under a pixel wide
    along = size / 6.3
    x = x / (along / 3)
    even, odd = (
        (x**2 - 1) * np.exp(-(x**2) / 2),
        (x**2 - 1) * 2 / np.sqrt(np.pi) * dawsn(x / 2**0.5) - x * (2 / np.pi) ** 0.5,
    )
    kernel = (even * np.cos(np.radians(phase)) + odd * np.sin(np.radians(phase))) * np.exp(-(y**2) / (2 * along**2))
    return _balanced(kernel.reshape(size, fine, size, fine).mean((1, 3)))


def centre_surround(size: int, orientation: float = 0, phase: float = 0) -> np.ndarray:
    """A difference of Gaussians at the scale of `gaussian_derivative`."""
    squares, scale = np.hypot(*_rotated(size, 0)) ** 2, size / 6.3
    return _balanced(2 * np.exp(-squares / scale**2) - np.exp(-squares / (2 * scale**2)))


FILTERS: dict[str, Callable[[int, float, float], np.ndarray]] = {
    "gabor": gabor,
    "gradient": gradient,
    "gaussian": gaussian_derivative,
    "centre-surround": centre_surround,
}


def subunits(kernel: np.ndarray, weighted: bool = False) -> np.ndarray:
    """The centre and the surround, both positive. Weighted kernels scale them alike, so that gray cancels."""
    halves = np.maximum([kernel, -kernel], 0)
    norms = np.linalg.norm(halves, 2, axis=(1, 2), keepdims=True)
    return halves / (norms[0] if weighted else norms)


def mixing(weighted: bool = False) -> np.ndarray:
    """(channel, RGB, subunit): every channel is a signed sum of the six filtered planes."""
    weights = WEIGHTS if weighted else np.sign(WEIGHTS)
    return np.stack([weights.clip(min=0), weights.clip(max=0)], -1)


def color_kernels(kernel: np.ndarray, weighted: bool = False) -> np.ndarray:
    """(channel, RGB, n, n): the SO cells' receptive fields."""
    return np.tensordot(mixing(weighted), subunits(kernel, weighted), 1)


def cell_picture(layer: str, unit: int) -> np.ndarray:
    """(n, n, 3) uint8: the pattern on gray that a demo cell is built to find."""
    orientations = SO_ORIENTATIONS if layer == "so" else DO_ORIENTATIONS
    channel, orientation = divmod(unit, len(orientations))
    kernel = gabor(SIZE, orientations[orientation], 0)
    pattern = color_kernels(kernel)[channel] if layer == "so" else np.sign(WEIGHTS[channel])[:, None, None] * kernel
    return np.rint(127.5 + 127.5 * np.moveaxis(pattern, 0, -1) / np.abs(pattern).max()).astype(np.uint8)


def _rotated(size: int, orientation: float, fine: int = 1) -> tuple[np.ndarray, np.ndarray]:
    v, u = (np.indices((size * fine,) * 2) - (size * fine - 1) / 2) / fine
    cos, sin = np.cos(np.radians(orientation)), np.sin(np.radians(orientation))
    return u * cos - v * sin, u * sin + v * cos


def _balanced(kernel: np.ndarray) -> np.ndarray:
    kernel = kernel - kernel.mean()
    return kernel / np.abs(kernel).sum()
