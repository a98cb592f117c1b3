"""Computing one unit from its field alone, with the region shrinking at every convolution and pooling."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.fx import Node
from torch.nn import functional as F

from precompute.network.tape import Tape, call


@dataclass(frozen=True)
class Region:
    """The cells of a map that unit (y, x) needs: `start + (y, x) * jump` up to `stop + (y, x) * jump`."""

    start: np.ndarray
    stop: np.ndarray
    jump: np.ndarray

    def __or__(self, other: "Region") -> "Region":
        return Region(np.minimum(self.start, other.start), np.maximum(self.stop, other.stop), self.jump)


class Window:
    """Takes any operation that does not slide to work on each cell alone, which `Network` checks."""

    def __init__(self, tape: Tape, name: str) -> None:
        self.spent = tape.steps([name])
        self.steps = [*self.spent]
        self.regions = {self.steps[-1]: Region(np.zeros(2, int), np.ones(2, int), np.ones(2, int))}
        self.needs = {}
        for node in reversed(self.steps[1:]):
            self.needs[node] = need = _input_region(node, self.regions[node])
            for source in node.all_input_nodes:
                self.regions[source] = self.regions.get(source, need) | need
        self.input = self.regions[self.steps[0]]
        self.side, width = (self.input.stop - self.input.start).tolist()
        self.is_square = self.side == width
        # Multiplications for one unit, as a share of those for the whole map.
        work = {n: math.prod(n.meta["kernel"]) for n in self.steps if "kernel" in n.meta}
        here = sum(cost * math.prod(self.regions[n].stop - self.regions[n].start) for n, cost in work.items())
        self.share = here / max(1, sum(cost * math.prod(n.meta["shape"][2:]) for n, cost in work.items()))

    def origins(self, places: np.ndarray) -> np.ndarray:
        """Where the input square of each place (N, 2) starts."""
        return self.input.start + places * self.input.jump

    def run(self, pixels: Tensor, places: np.ndarray) -> Tensor:
        """(N, C) from the input region of each place (N, 2). Pixels beyond the image may hold anything."""
        values = {self.steps[0]: pixels}
        for node in self.steps[1:]:
            inputs = {source: self._cut(values[source], source, node) for source in node.all_input_nodes}
            values = {source: value for source, value in values.items() if source not in self.spent[node]}
            if "fill" not in node.meta:
                values[node] = call(node, inputs.__getitem__)
                continue
            ((source, value),) = inputs.items()
            padded = _fill_outside(value, self.needs[node], places, source.meta["shape"][2:], node.meta["fill"])
            values[node] = padded if node.target is F.pad else call(node, lambda _: padded, padding=0)  # noqa: B023
        return values[self.steps[-1]].reshape(len(pixels), -1)

    def _cut(self, value: Tensor, source: Node, user: Node) -> Tensor:
        have, need = self.regions[source], self.needs[user]
        if np.array_equal(have.stop - have.start, need.stop - need.start):
            return value
        (top, left), (bottom, right) = need.start - have.start, need.stop - have.start
        return value[:, :, top:bottom, left:right]


def _input_region(node: Node, output: Region) -> Region:
    options: Any = node.kwargs

    def pair(value: Any) -> np.ndarray:
        return np.broadcast_to(value, 2)

    if node.target is F.pad and any(options["pad"][:4]):
        node.meta["fill"] = None if options.get("mode") == "replicate" else options.get("value") or 0
        before = np.array([*options["pad"], 0, 0])[[2, 0]]
        return Region(output.start - before, output.stop - before, output.jump)
    if node.target is F.conv2d:
        node.meta |= {"fill": 0, "kernel": options["weight"].shape}
        kernel, stride = pair(options["weight"].shape[2:]), pair(options.get("stride", 1))
    elif node.target in (F.max_pool2d, F.avg_pool2d):
        node.meta["fill"] = -torch.inf if node.target is F.max_pool2d else 0
        kernel, stride = pair(options["kernel_size"]), pair(options.get("stride") or options["kernel_size"])
    else:
        return output
    reach, padding = (kernel - 1) * pair(options.get("dilation", 1)), options.get("padding", 0)
    before = reach // 2 if padding == "same" else pair(0 if padding == "valid" else padding)
    return Region(output.start * stride - before, (output.stop - 1) * stride - before + reach + 1, output.jump * stride)


def _fill_outside(
    value: Tensor, region: Region, places: np.ndarray, shape: tuple[int, int], fill: float | None
) -> Tensor:
    """Puts the padding where the region leaves the map. A fill of None repeats the edge."""
    rows, columns = (
        places[:, [axis]] * region.jump[axis] + np.arange(region.start[axis], region.stop[axis]) for axis in (0, 1)
    )
    outside = ((rows < 0) | (rows >= shape[0]))[:, :, None] | ((columns < 0) | (columns >= shape[1]))[:, None]
    if not outside.any():
        return value
    if fill is None:
        rows, columns = (
            (line.clip(0, side - 1) - line[:, :1]).clip(0, line.shape[1] - 1)
            for line, side in zip((rows, columns), shape, strict=True)
        )
        return value.permute(0, 2, 3, 1)[
            np.arange(len(rows))[:, None, None], rows[:, :, None], columns[:, None]
        ].permute(0, 3, 1, 2)
    cells = value.permute(0, 2, 3, 1).clone(memory_format=torch.contiguous_format)
    cells.view(outside.size, -1).index_fill_(0, torch.as_tensor(np.flatnonzero(outside), device=value.device), fill)
    return cells.permute(0, 3, 1, 2)
