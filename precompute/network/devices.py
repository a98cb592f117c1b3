"""Choosing a device, and computing on it at the precision that was asked for."""

import threading
import timeit
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch.nn import functional as F

from precompute.errors import InputError, summary

# The process-wide switches that let torch round float32 to TF32 or bfloat16.
SWITCHES: dict[str, list[Any]] = {
    "cuda": [torch.backends.cuda.matmul, torch.backends.cudnn.conv],  # type: ignore[attr-defined]
    "cpu": [torch.backends.mkldnn.matmul, torch.backends.mkldnn.conv],  # type: ignore[attr-defined]
    "mps": [],
}

THREADS = {"cpu": 16, "cuda": 4, "mps": 1}  # at most; threads cannot share an MPS device

_lock = threading.Lock()
_users: Counter[str] = Counter()
_callers_own: dict[str, list[tuple[Any, str]]] = {}


def choose_device(name: str) -> tuple[torch.device, list[str]]:
    """The device, and what the user should be told about the choice."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    device = torch.device(next(kind for kind, there in available.items() if there) if name == "auto" else name)
    if not available[device.type] or (device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count()):
        raise InputError(f"There is no {name} device here. Use --device auto.")
    try:  # torch calls a GPU available even if it has no kernels for it
        F.conv2d(torch.ones(1, 3, 4, 4, device=device), torch.ones(2, 3, 3, 3, device=device)).relu().sum().item()
    except RuntimeError as error:
        problem = f"This torch cannot run on the {device} device here ({summary(error)})."
        if name != "auto":
            raise InputError(f"{problem} Install a torch that supports it, or use --device cpu.") from error
        return torch.device("cpu"), [f"{problem} Using the CPU."]
    return device, []


def resolve_device(name: str) -> torch.device:
    return choose_device(name)[0]


@contextmanager
def true_float32(device: torch.device) -> Iterator[None]:
    """Turns TF32 off. Threads share the switches, so the last one to leave puts the caller's settings back."""
    kind = device.type
    with _lock:
        if not _users[kind]:
            settings = [(switch, switch.fp32_precision) for switch in SWITCHES[kind]]
            _callers_own[kind] = [(switch, own) for switch, own in settings if own not in ("ieee", "none")]
            for switch, _ in _callers_own[kind]:
                switch.fp32_precision = "ieee"
        _users[kind] += 1
    try:
        yield
    finally:
        with _lock:
            _users[kind] -= 1
            if not _users[kind]:
                for switch, own in _callers_own[kind]:
                    switch.fp32_precision = own


@cache
def bfloat16_pays(device: torch.device) -> bool:
    """Whether this hardware has instructions for it. Without them, torch's bfloat16 is many times slower."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return _convolution_seconds(device, torch.bfloat16) < _convolution_seconds(device, torch.float32)


def _convolution_seconds(device: torch.device, dtype: torch.dtype) -> float:
    maps, filters = (
        torch.ones(shape, device=device, dtype=dtype).contiguous(memory_format=torch.channels_last)
        for shape in [(1, 64, 28, 28), (128, 64, 3, 3)]
    )
    return min(timeit.repeat(lambda: F.conv2d(maps, filters)[0, 0, 0, 0].item(), number=1, repeat=4))
