"""A recording of one pass as plain operations, which can be replayed faster than the model runs.

The recording knows nothing of the model's Python, so `Network` checks it against the model before use.
"""

import inspect
import operator
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.fx import Graph, Node
from torch.fx.node import map_aggregate, map_arg
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from precompute.network import winograd
from precompute.network.taps import Tap, TappedModel, Visit

# These are recorded with every argument by name.
SIGNATURES: dict[Callable, tuple[str, ...]] = {
    F.conv2d: ("input", "weight", "bias", "stride", "padding", "dilation", "groups"),
    F.max_pool2d: ("input", "kernel_size", "stride", "padding", "dilation", "ceil_mode"),
    F.avg_pool2d: ("input", "kernel_size", "stride", "padding", "ceil_mode", "count_include_pad", "divisor_override"),
    F.pad: ("input", "pad", "mode", "value"),
    F.batch_norm: tuple(inspect.signature(F.batch_norm).parameters),
}  # fmt: skip
RELUS = (F.relu, torch.relu, torch.relu_, Tensor.relu, Tensor.relu_)


class Recorder(TorchFunctionMode):
    def __init__(self, pixels: Tensor) -> None:
        self.graph = Graph()
        self.nodes: dict[int, tuple[Node, Tensor]] = {}  # holding a tensor keeps its id from being reused
        self.note(self.graph.placeholder("pixels"), pixels)

    def note(self, node: Node, value: Tensor) -> None:
        node.meta["shape"] = value.shape
        self.nodes[id(value)] = node, value

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        parts = result if isinstance(result, tuple | list) else [result]
        if parts and all(isinstance(part, Tensor) for part in parts):
            if func in SIGNATURES:
                args, kwargs = (), dict(zip(SIGNATURES[func], args, strict=False)) | (kwargs or {})
            args, kwargs = map_aggregate((args, kwargs or {}), lambda a: self.nodes.get(id(a), (a,))[0])
            node = self.graph.create_node("call_function", func, args, kwargs, name="step")
            if not node.all_input_nodes:
                self.graph.erase_node(node)
            elif isinstance(result, Tensor):
                self.note(node, result)
            else:  # as from `split`
                node.meta["shape"] = parts[0].shape
                for i, part in enumerate(parts):
                    self.note(self.graph.call_function(operator.getitem, (node, i)), part)
        return result


class Tape:
    def __init__(self, model: TappedModel, taps: Mapping[str, Tap], pixels: Tensor) -> None:
        self.outputs: dict[str, Node] = {}
        with Recorder(pixels) as recorder:
            model.run(pixels, taps, taps, lambda name, out: self.outputs.update({name: recorder.nodes[id(out)][0]}))
        self.graph = recorder.graph
        for node in list(self.graph.nodes):
            if node.target is F.batch_norm:
                self._fold(node)

    def steps(self, names: Collection[str]) -> dict[Node, list[Node]]:
        """The operations that the named layers depend on, from the input on, and the values that each uses last."""
        needed, steps = {self.outputs[name] for name in names}, {}
        used: set[Node] = set()
        for node in reversed(self.graph.nodes):
            if node in needed or node in used:
                steps[node] = [source for source in node.all_input_nodes if source not in used]
                used.update(steps[node])
        return dict(reversed(steps.items()))

    def run(self, pixels: Tensor, names: Collection[str], visit: Visit) -> None:
        steps = self.steps(names)
        values = {next(iter(steps)): pixels}
        for node, spent in steps.items():
            if node.op != "placeholder":
                values[node] = call(node, values.__getitem__)
            for name in names:
                if self.outputs[name] is node:
                    visit(name, values[node])
            for source in spent:
                del values[source]

    def compile(self, dtype: torch.dtype, emulate: bool) -> None:
        """Casts the weights and lays them out, once, and lets a ReLU overwrite what only it reads."""

        def cast(value: Any) -> Any:
            if not isinstance(value, Tensor):
                return value
            return value.to(dtype, memory_format=torch.channels_last if value.ndim == 4 else torch.preserve_format)

        for node in self.graph.nodes:
            if node.target in (F.linear, F.conv2d):
                node.args, node.kwargs = map_aggregate((node.args, node.kwargs), cast)
                if emulate:
                    node.meta["call"] = partial(_through_float32, node.target)
                elif node.target is F.conv2d and winograd.suits(node.kwargs):
                    node.meta["call"] = winograd.Winograd(cast(node.kwargs["weight"]))
                users = [*node.users]
                if len(users) == 1 and users[0].target in RELUS and node not in self.outputs.values():
                    users[0].target, users[0].args, users[0].kwargs = torch.relu_, (node,), {}

    def _fold(self, node: Node) -> None:
        """Moves a batch norm into the convolution before it."""
        norm: Any = node.kwargs
        conv = norm["input"]
        alone = len(conv.users) == 1 and conv not in self.outputs.values()
        if conv.target is F.conv2d and alone and not norm["training"] and len(conv.all_input_nodes) == 1:
            weight, bias = torch.nn.utils.fuse_conv_bn_weights(
                conv.kwargs["weight"], conv.kwargs.get("bias"), norm["running_mean"], norm["running_var"],
                norm["eps"], norm["weight"], norm["bias"],
            )  # fmt: skip
            conv.kwargs = {**conv.kwargs, "weight": weight.detach(), "bias": bias.detach()}
            self._bypass(node, conv)

    def _bypass(self, node: Node, source: Node) -> None:
        node.replace_all_uses_with(source)
        self.outputs = {name: source if output is node else output for name, output in self.outputs.items()}
        self.graph.erase_node(node)


def call(node: Node, value: Callable[[Node], Tensor], **changes: Any) -> Tensor:
    args, kwargs = map_arg((node.args, node.kwargs), value)
    return node.meta.get("call", node.target)(*args, **{**kwargs, **changes})


def _through_float32(operation: Any, *args: Any, **kwargs: Any) -> Tensor:
    """bfloat16's numbers at float32's speed: the hardware too rounds only what goes in and what comes out."""
    args, kwargs = map_aggregate((args, kwargs), lambda a: a.bfloat16().float() if isinstance(a, Tensor) else a)
    with torch.autocast((args[0] if args else kwargs["input"]).device.type, enabled=False):
        return operation(*args, **kwargs).bfloat16()
