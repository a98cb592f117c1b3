"""Putting other weights into a model: a checkpoint's, or untrained ones."""

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import nn

from precompute.errors import InputError, summary

State = dict[str, torch.Tensor]


def load_checkpoint(module: nn.Module, file: Path) -> dict[str, str]:
    """Loads every weight that fits, and returns what is wrong with the others, by name."""
    own = module.state_dict()
    candidates = [state for found in _state_dicts(_read(file)) for state in _unprefixed(found, own)]
    best = max((len(state.keys() & own.keys()) for state in candidates), default=0)
    if not best:
        raise InputError(f"No weight in {file.name} has a name that this model knows. Check --model.")
    state, *rivals = [state for state in candidates if len(state.keys() & own.keys()) == best]
    if any(not _same(state, rival, own) for rival in rivals):
        raise InputError(f"{file.name} holds several sets of weights that fit. Save the one to use on its own.")
    faults = dict.fromkeys(state.keys() - own.keys(), "is in the checkpoint but not in the model")
    for name, tensor in own.items():
        if name not in state:
            faults[name] = "is missing from the checkpoint"
        elif state[name].shape != tensor.shape:
            faults[name] = f"has shape {list(state[name].shape)}, but the model needs {list(tensor.shape)}"
    module.load_state_dict({name: state[name] for name in own if name not in faults}, strict=False)
    return {name: fault for name, fault in faults.items() if not name.endswith("num_batches_tracked")}


def randomise(module: nn.Module) -> None:
    """An untrained control in which every residual branch has a gain."""
    for part in module.modules():
        if isinstance(part, nn.Conv2d):
            nn.init.kaiming_normal_(part.weight, nonlinearity="relu")
            if part.bias is not None:
                nn.init.zeros_(part.bias)
        elif hasattr(part, "reset_parameters") and not any(p for p in part.children() if [*p.parameters()]):
            part.reset_parameters()  # type: ignore[operator]
    for name, weights in module.named_parameters():
        is_gain = name.rpartition(".")[2].startswith(("weight", "gamma", "layer_scale"))
        if is_gain and weights.squeeze().ndim <= 1 and weights.abs().max() < 1e-3:
            weights.fill_(1)


def _read(file: Path) -> object:
    try:
        if file.suffix == ".safetensors":
            return load_file(file)
        with torch.serialization.safe_globals([argparse.Namespace]):  # timm's script saves its arguments
            return torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:
        raise InputError(
            f"{file.name} is not a file of plain weights ({summary(error)[:60]}). Nothing in it was run. "
            "Save it with torch.save(model.state_dict(), FILE) or as safetensors."
        ) from error


def _state_dicts(saved: object) -> Iterator[State]:
    """The tensors of a checkpoint, under whatever keys they are wrapped. The usual keys win over the rest."""
    if isinstance(saved, Mapping):
        yield {str(name): value for name, value in saved.items() if isinstance(value, torch.Tensor)}
        usual = [saved[key] for key in ("state_dict", "model", "model_state_dict") if key in saved]
        for inner in [value for value in usual if isinstance(value, Mapping)][:1] or saved.values():
            yield from _state_dicts(inner)


def _unprefixed(state: State, own: State) -> Iterator[State]:
    """The state under each prefix (module., model._orig_mod., ...) that reveals one of the model's names."""
    state = {name.replace("_orig_mod.", ""): tensor for name, tensor in state.items()}
    starts = ((name, i) for name in state for i in range(len(name)) if i == 0 or name[i - 1] == ".")
    for prefix in sorted({name[:i] for name, i in starts if name[i:] in own}):
        yield {name.removeprefix(prefix): tensor for name, tensor in state.items() if name.startswith(prefix)}


def _same(state: State, rival: State, own: State) -> bool:
    return all(name in rival and torch.equal(state[name], rival[name]) for name in state.keys() & own.keys())
