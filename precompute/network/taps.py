"""Running a model as it is written, and listening to its modules."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.fx.node import map_aggregate
from torch.overrides import TorchFunctionMode

from precompute.network.model import Model

# Gets a layer's output before any in-place operation can rewrite it, and may return a replacement.
Visit = Callable[[str, Tensor], Tensor | None]

_listening = threading.local()


class Done(Exception):
    """Ends a pass once the last wanted layer has run."""


@dataclass(frozen=True)
class Tap:
    """One call of a module whose output is a square map."""

    path: str
    call: int  # 1 unless the module runs several times in a pass
    depth: int
    layout: str  # "channels first", "channels last" or "tokens"
    channels: int
    side: int
    signed: bool

    def as_map(self, output: Tensor) -> Tensor:
        """A view of the output as (N, C, H, W)."""
        if self.layout == "tokens":  # class and register tokens come first
            output = output[:, -(self.side**2) :].unflatten(1, (self.side, self.side))
        return output if self.layout == "channels first" else output.permute(0, 3, 1, 2)


class TappedModel:
    """Takes (N, 3, H, W) in 0..1. Threads may share it: each hears only its own pass."""

    def __init__(self, model: Model) -> None:
        self.module, self.contiguous = model.module, model.contiguous
        self.mean, self.std = (torch.tensor(values).view(3, 1, 1) for values in (model.mean, model.std))
        for path, module in self.module.named_modules():
            if not any(getattr(hook, "func", None) is _announce for hook in module._forward_hooks.values()):
                module.register_forward_hook(partial(_announce, path))

    def listen(self, pixels: Tensor, listener: Callable[[str, int, object], Tensor | None]) -> None:
        """Calls `listener(path, call, output)` after every module."""
        _listening.listener, _listening.calls = listener, Counter()
        try:
            pixels = pixels.contiguous() if self.contiguous else pixels
            self.module((pixels - self.mean.to(pixels.device)) / self.std.to(pixels.device))
        except Done:
            return
        finally:
            _listening.listener = None

    def run(self, pixels: Tensor, taps: Mapping[str, Tap], names: Collection[str], visit: Visit) -> None:
        """Visits the raw outputs of the named layers, and runs no further than the last of them."""
        waiting = {(taps[name].path, taps[name].call): name for name in names}

        def listener(path: str, call: int, output: object) -> Tensor | None:
            if (path, call) not in waiting:
                return None
            assert isinstance(output, Tensor)
            replacement = visit(waiting.pop((path, call)), output)
            if not waiting:
                raise Done
            return replacement

        self.listen(pixels, listener)


class WithGradients(TorchFunctionMode):
    """Records gradients even within a model's own `torch.no_grad()`, as around a frozen backbone."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch.enable_grad():
            return func(*args, **(kwargs or {}))


class Watching(TorchFunctionMode):
    """Collects the ids of all that operations are given."""

    def __init__(self) -> None:
        self.used: set[int] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        map_aggregate((args, kwargs), lambda argument: self.used.add(id(argument)))
        return func(*args, **(kwargs or {}))


def _announce(path: str, module: nn.Module, inputs: object, output: object) -> Tensor | None:
    if listener := getattr(_listening, "listener", None):
        _listening.calls[path] += 1
        return listener(path, _listening.calls[path], output)
    return None


def trial_pixels(count: int, size: int, seed: int = 0) -> Tensor:
    """Seeded colored blocks with fine noise, to try a model out on."""
    random = torch.Generator().manual_seed(seed)
    blocks = torch.rand(count, 3, 6, 6, generator=random)
    noise = torch.rand(count, 3, size, size, generator=random) - 0.5
    pixels = nn.functional.interpolate(blocks, size) + noise * 0.6
    return pixels.clamp(0, 1).contiguous(memory_format=torch.channels_last)
