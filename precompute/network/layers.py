"""Finding a model's layers, and choosing among them."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import torch
from torch import Tensor, nn

from precompute.errors import InputError, near_matches, summary
from precompute.network.model import Model
from precompute.network.network import Network
from precompute.network.taps import Tap, TappedModel, Watching, trial_pixels

MOST_EXTRA_TOKENS = 8


class Survey:
    """What one trial pass shows of a model."""

    def __init__(self, model: Model) -> None:
        self._try(model)
        if self.failure:
            self._try(replace(model, contiguous=True))
        if self.failure or not self.taps:
            raise InputError(self.failure or "No module of this model puts out a map. It must take RGB images.")

    def _try(self, model: Model) -> None:
        self.model, self.tapped, self.failure = model, TappedModel(model), ""
        self.calls: list[tuple[str, int]] = []
        found: list[Tap] = []

        def note(path: str, call: int, output: object) -> None:
            self.calls.append((path, call))
            if path and isinstance(output, Tensor) and (shape := _map_shape(output)):
                found.append(Tap(path, call, len(self.calls), *shape, signed=bool(output[:2].min() < 0)))

        pixels = trial_pixels(3, model.size)
        pixels[2, :, :, -1] = torch.nan
        try:
            with torch.no_grad():
                self.tapped.listen(pixels, note)
        except Exception as error:
            self.failure = (
                f"The model fails on a {model.size} px RGB image ({summary(error)}). "
                "It must take 3 channels; give the size that it expects with --size."
            )
        runs = Counter(path for path, _ in self.calls)
        self.taps = {tap.path + f"@{tap.call}" * (runs[tap.path] > 1): tap for tap in found}

    def network(self, names: Collection[str], device: str = "cpu", precision: str = "float32") -> Network:
        return Network(self.model, {name: tap for name, tap in self.taps.items() if name in names}, device, precision)

    def choose(self, wanted: Sequence[str]) -> list[str]:
        """The layers that names, patterns and 'all' stand for, in the order that they run."""
        chosen: set[str] = set()
        for pattern in wanted:
            matches = self.defaults() if pattern == "all" else [n for n in self.taps if fnmatchcase(n, pattern)]
            if not matches:
                raise InputError(
                    f"The model has no layer '{pattern}' that puts out a map."
                    f"{near_matches(pattern, self.taps)} --list-layers shows them all."
                )
            chosen.update(matches)
        names = [name for name in self.taps if name in chosen]
        self._check_weights(names[-1])
        return names

    def defaults(self) -> list[str]:
        """Each block's output; outside blocks, each convolution after its nonlinearity."""
        modules = dict(self.model.module.named_modules())
        blocks = set(_blocks(self.model.module, "", {tap.path for tap in self.taps.values()}))
        chosen: list[str] = []
        unfinished = False  # whether the last chosen layer is a convolution that awaits its nonlinearity
        for name, tap in self.taps.items():
            module = modules[tap.path]
            if any(tap.path.startswith(f"{block}.") for block in blocks) or _within_norm(tap.path, modules):
                continue
            if tap.path in blocks:
                if unfinished and len(chosen) > 1:  # it only scales down between blocks
                    chosen.pop()
                chosen, unfinished = [*chosen, name], False
            elif isinstance(module, nn.Conv2d):
                chosen, unfinished = [*chosen, name], True
            elif unfinished and (_is_activation(module) or _is_norm(module)):
                chosen[-1], unfinished = name, not any(map(_is_activation, module.modules()))
        return chosen or list(self.taps)

    def _check_weights(self, last: str) -> None:
        """A fault counts if the pass up to `last` uses that weight, or runs the module that it belongs to."""
        if not self.model.faults:
            return
        with torch.no_grad(), Watching() as watching:
            self.tapped.run(trial_pixels(1, self.model.size), self.taps, [last], lambda name, output: None)
        own = self.model.module.state_dict(keep_vars=True)
        modules = dict(self.model.module.named_modules())
        ran = {
            path[: end.start()] for path, _ in self.calls[: self.taps[last].depth] for end in re.finditer(r"\.|$", path)
        }
        for name, fault in sorted(self.model.faults.items()):
            owner = name.rpartition(".")[0]
            while owner not in modules:
                owner = owner.rpartition(".")[0]
            # A surplus part at the top is a training script's own head.
            if (name in own and id(own[name]) in watching.used) or (owner and owner in ran):
                raise InputError(f"The weight {name} {fault}. Check that --model is the checkpoint's network.")


def _map_shape(output: Tensor) -> tuple[str, int, int] | None:
    """Layout, channels and side. The last trial image has NaN down its right edge."""
    match tuple(output.shape):
        case (3, a, b, c) if a == b == c > 1:
            last = output[2].isnan()
            return "channels last" if last[:, :, 0].any() and not last[:, 0].any() else "channels first", a, a
        case (3, channels, height, width) if height == width:
            return ("channels first", channels, width) if width > 1 else None
        case (3, height, width, channels) if height == width > 1:
            return "channels last", channels, width
        case (3, tokens, channels) if tokens >= 4 and tokens - math.isqrt(tokens) ** 2 <= MOST_EXTRA_TOKENS:
            return "tokens", channels, math.isqrt(tokens)
    return None


def _blocks(module: nn.Module, prefix: str, maps: Collection[str]) -> Iterator[str]:
    """Paths of the modules that compute in their own way, other than stages that only hold such modules."""
    for name, child in module.named_children():
        if prefix + name in maps and _is_composite(child) and not any(map(_ends_in_composite, child.modules())):
            yield prefix + name
        else:
            yield from _blocks(child, f"{prefix}{name}.", maps)


def _is_container(module: nn.Module) -> bool:
    return type(module).forward in (nn.Sequential.forward, nn.Module.forward)


def _is_composite(module: nn.Module) -> bool:
    weighted = (isinstance(part, nn.Conv2d | nn.Linear) for part in module.modules() if part is not module)
    return not _is_container(module) and any(weighted)


def _ends_in_composite(module: nn.Module) -> bool:
    return _is_container(module) and any(map(_is_composite, list(module.children())[-1:]))


def _is_activation(module: nn.Module) -> bool:
    return "activation" in type(module).__module__


def _is_norm(module: nn.Module) -> bool:
    return "Norm" in type(module).__name__ and not _is_container(module)


def _within_norm(path: str, modules: Mapping[str, nn.Module]) -> bool:
    """timm's norm modules hold their nonlinearity."""
    parent = path.rpartition(".")[0]
    return bool(parent) and _is_norm(modules[parent])
