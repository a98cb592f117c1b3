"""A recording of one pass as plain operations, which can be replayed faster than the model runs.

The recording knows nothing of the model's Python, so `Network` checks it against the model before use.
"""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.fx import Graph, Node
from torch.fx.node import map_aggregate, map_arg
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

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
        if isinstance(result, Tensor):
            if func in SIGNATURES:
                args, kwargs = (), dict(zip(SIGNATURES[func], args, strict=False)) | (kwargs or {})
            args, kwargs = map_aggregate((args, kwargs or {}), lambda a: self.nodes.get(id(a), (a,))[0])
            node = self.graph.create_node("call_function", func, args, kwargs, name="step")
            if node.all_input_nodes:
                self.note(node, result)
            else:
                self.graph.erase_node(node)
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

    def compile(self, dtype: torch.dtype) -> None:
        """Casts the weights. On a CPU it also lays them out for oneDNN once, and fuses each ReLU that follows."""
        for node in list(self.graph.nodes):
            options: Any = node.kwargs
            if node.target is F.linear:
                node.args = map_aggregate(node.args, lambda a: a.to(dtype) if isinstance(a, Tensor) else a)  # type: ignore[assignment]
            if node.target is not F.conv2d or len(node.all_input_nodes) > 1:
                continue
            weight, bias = (
                options["weight"].to(dtype),
                None if options.get("bias") is None else options["bias"].to(dtype),
            )
            node.kwargs = options = {**options, "weight": weight, "bias": bias}
            if weight.is_cpu and torch.backends.mkldnn.is_available() and not isinstance(options.get("padding"), str):
                users = [*node.users]
                relu = len(users) == 1 and users[0].target in RELUS and node not in self.outputs.values()
                node.meta["call"] = _packed_convolution(options, options["input"].meta["shape"], relu)
                if relu:
                    self._bypass(users[0], node)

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
            folded = weight.detach().contiguous(memory_format=torch.channels_last)
            conv.kwargs = {**conv.kwargs, "weight": folded, "bias": bias.detach()}
            self._bypass(node, conv)

    def _bypass(self, node: Node, source: Node) -> None:
        node.replace_all_uses_with(source)
        self.outputs = {name: source if output is node else output for name, output in self.outputs.items()}
        self.graph.erase_node(node)


def call(node: Node, value: Callable[[Node], Tensor], **changes: Any) -> Tensor:
    args, kwargs = map_arg((node.args, node.kwargs), value)
    return node.meta.get("call", node.target)(*args, **{**kwargs, **changes})


def _packed_convolution(options: Mapping[str, Any], shape: torch.Size, relu: bool) -> Callable[..., Tensor]:
    """Uses the operators that torch's own compiler calls."""

    def pair(value: Any) -> list[int]:
        return [*value] if isinstance(value, tuple | list) else [value] * 2

    weight, groups = options["weight"], options.get("groups", 1)
    stride, padding, dilation = (
        pair(options.get(*default)) for default in (("stride", 1), ("padding", 0), ("dilation", 1))
    )
    packed = torch.ops.mkldnn._reorder_convolution_weight(weight, padding, stride, dilation, groups, [4, *shape[1:]])

    def convolve(input: Tensor, bias: Tensor | None, padding: Any = 0, **_: Any) -> Tensor:
        input = input.to(weight.dtype).contiguous(memory_format=torch.channels_last)
        arguments: tuple = pair(padding), stride, dilation, groups, "relu" if relu else "none", [], ""
        return torch.ops.mkldnn._convolution_pointwise(input, packed, bias, *arguments)

    return convolve
