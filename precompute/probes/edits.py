"""The edits, and the probes that sweep them. An edit gives a canvas's new pixels, before clipping.

A line in PROBES is all that a new edit needs to appear in the explorer, which reads it without torch.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from precompute import color
from precompute.errors import InputError
from precompute.geometry import Layer

if TYPE_CHECKING:
    from torch import Tensor

    from precompute.probes.canvas import Canvas

OWN_GRAY_FIELD = 48


@dataclass(frozen=True)
class Edit:
    apply: Callable[[Canvas], Tensor]
    # What a new pixel depends on. Only "patch" edits give each place its own image. "source" edits read the whole
    # image too, but from the canvas's sources, so the canvas may be a window.
    reads: Literal["pixel", "source", "patch", "image"] = "pixel"


def unchanged() -> Edit:
    return Edit(lambda canvas: canvas.pixels)


def gray(layer: Layer) -> Edit:
    """The gray of α. A large field takes the axis from the whole image, so that neurons share the pass."""
    return PATCH_GRAY if layer.field and layer.field <= OWN_GRAY_FIELD else IMAGE_GRAY


def principal_gray(pixels: Tensor, inside: Tensor | None = None) -> Tensor:
    """Eq. 4: projects on the first principal axis of the colors, scaled so that gray stays as it is."""
    return _projected(pixels, *_principal_axis(pixels, inside))


def _image_gray(canvas: Canvas) -> Tensor:
    """Only the axis needs the whole image, so a unit can still be computed from its field alone."""
    used, which = np.unique(canvas.source, return_inverse=True)
    mean, axis = _principal_axis(canvas.sources[used.tolist()].float().div_(255))
    return _projected(canvas.pixels, mean[which.tolist()], axis[which.tolist()])


def _principal_axis(pixels: Tensor, inside: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The mean color (N, 1, 3) and the axis (N, 3, 1)."""
    colors = pixels.flatten(1, 2)
    if inside is None:
        mean = colors.mT.contiguous().mean(2)[:, None]
        centred = counted = colors - mean
    else:
        weights = inside.flatten(1)[:, None].float()
        mean = weights @ colors / weights.sum(2, keepdim=True).clamp(min=1)
        centred = colors - mean
        counted = centred * weights.mT
    axis = np.linalg.eigh((counted.mT @ centred).cpu().double().numpy()).eigenvectors[..., -1:]
    axis *= np.where(axis.sum(1, keepdims=True) < 0, -1, 1) / math.sqrt(3)
    return mean, pixels.new_tensor(axis)


def _projected(pixels: Tensor, mean: Tensor, axis: Tensor) -> Tensor:
    level = (pixels.flatten(1, 2) - mean) @ axis + mean.mean(2, keepdim=True)
    return level.view(*pixels.shape[:3], 1).expand_as(pixels)


PATCH_GRAY = Edit(lambda canvas: principal_gray(canvas.pixels, canvas.inside), "patch")
IMAGE_GRAY = Edit(_image_gray, "source")


def rotate_hue(degrees: float) -> Edit:
    return _linear(color.chroma_transform(degrees=degrees))


def saturate(gain: float) -> Edit:
    """A gain of 0 gives plain intensity, (R + G + B) / 3."""
    return _linear(color.chroma_transform(gain=gain))


def paint(hue: float) -> Edit:
    """Gives every pixel one hue, keeping its intensity and chroma."""

    def apply(canvas: Canvas) -> Tensor:
        pixels = canvas.pixels
        o1, o2, o3 = (pixels @ pixels.new_tensor(color.TO_OPPONENT.T)).unbind(-1)
        return o1[..., None] / 2 + o2.hypot(o3)[..., None] * pixels.new_tensor(color.chromatic_direction(hue))

    return Edit(apply)


def turn(degrees: float) -> Edit:
    """Turns the patch anticlockwise about its centre."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return _warp(np.array([[cos, sin], [-sin, cos]]))


def mirror(degrees: float) -> Edit:
    """Mirrors the patch in an axis through its centre: 0° is horizontal, 90° vertical."""
    axis = np.array([-math.sin(math.radians(degrees)), math.cos(math.radians(degrees))])
    return _warp(2 * np.outer(axis, axis) - np.eye(2))


def then(first: Edit, second: Edit) -> Edit:
    """`second`, which must treat every pixel alike, on the result of `first`."""

    def apply(canvas: Canvas) -> Tensor:
        between = replace(canvas)
        between.pixels = first.apply(canvas)
        return second.apply(between)

    return Edit(apply, first.reads)


def own(function: Callable[[Tensor], Any]) -> Edit:
    """A user's function. It is given whole images, so it may blur or move them, and a copy, which it may change."""

    def apply(canvas: Canvas) -> Tensor:
        result = function(canvas.pixels.clone())
        if getattr(result, "shape", None) != canvas.pixels.shape:
            got = tuple(result.shape) if hasattr(result, "shape") else type(result).__name__
            raise InputError(
                f"An edit must return the shape that it is given, {tuple(canvas.pixels.shape)}, not {got}."
            )
        pixels = canvas.pixels.new_tensor(result.copy()) if isinstance(result, np.ndarray) else result
        if str(result.dtype).endswith("uint8") or not pixels.isfinite().all():
            raise InputError("An edit must return RGB in 0..1, with no NaN or infinity; divide 8-bit values by 255.")
        return pixels.detach().float().to(canvas.pixels.device)

    return Edit(apply, "image")


def _linear(matrix: np.ndarray) -> Edit:
    return Edit(lambda canvas: canvas.pixels @ canvas.pixels.new_tensor(matrix.T))


def _warp(matrix: np.ndarray) -> Edit:
    return Edit(lambda canvas: canvas.warped(matrix), "patch")


@dataclass(frozen=True)
class Probe:
    title: str
    about: str
    setting: str  # what the values are, with their unit
    values: Sequence[Any]
    edit: Callable[[Any, Layer], Edit]
    shown: Any = None  # the value whose patches are shown first
    kind: Callable[[Layer], object] = lambda _: 0  # layers of one kind get the same edits, and share passes

    def edits(self, layer: Layer) -> list[Edit]:
        return [self.edit(value, layer) for value in self.values]


GRAYS = {"Original": lambda layer: unchanged(), "Gray (α)": gray, "Intensity": lambda layer: saturate(0)}

PROBES = {
    "gray": Probe(
        "Grayscale",
        "Each patch is turned gray in two ways: along its main color axis, which keeps its contrast and "
        "defines α, and as plain intensity, (R+G+B)/3. A color neuron loses its response.",
        "version", [*GRAYS], lambda name, layer: GRAYS[name](layer), kind=lambda layer: gray(layer).reads,
    ),
    "hue": Probe(
        "Hue rotation",
        "Every hue in each patch is turned by the same angle, at constant intensity. "
        "A color neuron peaks at 0°; a non color neuron stays flat.",
        "hue rotation (°)", range(-180, 180, 15), lambda degrees, _: rotate_hue(degrees), 90,
    ),
    "paint": Probe(
        "Paint",
        "Every pixel gets one hue and keeps its intensity and chroma. "
        "The curve points at the hue that the neuron wants, which checks the hue that the atlas gives it.",
        "painted hue (°)", range(0, 360, 30), lambda hue, _: paint(hue), 210,
    ),
    "saturation": Probe(
        "Saturation",
        "Chroma is scaled from none to double, at constant intensity.",
        "saturation (%)", range(0, 201, 25), lambda percent, _: saturate(percent / 100), 50,
    ),
    "orientation": Probe(
        "Orientation",
        "Each patch is turned about its centre. The orientation index is the share of the response that is "
        "lost, averaged over the turns.",
        "turn, anticlockwise (°)", range(0, 360, 45), lambda degrees, _: turn(degrees), 90,
    ),
    "symmetry": Probe(
        "Symmetry",
        "Each patch is mirrored in an axis through its centre; 0° is horizontal. The symmetry index is the share "
        "of the response that is kept, averaged over the axes.",
        "mirror axis (°)", range(0, 180, 45), lambda degrees, _: mirror(degrees), 90,
    ),
}  # fmt: skip
