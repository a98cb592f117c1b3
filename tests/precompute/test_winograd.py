"""Winograd's convolution, against the direct sum in float64."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from precompute.network import winograd
from precompute.network.taps import trial_pixels
from tests.precompute.oddities import normalised, surveyed


@pytest.mark.parametrize("seed", range(12))
def test_it_is_the_direct_sum_for_any_shape_and_padding(seed):
    random, _ = np.random.default_rng(seed), torch.manual_seed(seed)
    count, inputs, outputs, height, width = random.integers([1, 1, 1, 5, 5], [4, 200, 200, 30, 30]).tolist()
    maps, weight = torch.randn(count, inputs, height, width), torch.randn(outputs, inputs, 3, 3)
    bias, padding = torch.randn(outputs) if seed % 2 else None, random.integers(3, size=2).tolist()
    found = winograd.Winograd(weight)(maps, weight, bias, padding=padding)
    expected = F.conv2d(maps.double(), weight.double(), bias if bias is None else bias.double(), padding=padding)
    torch.testing.assert_close(found.double(), expected, rtol=0, atol=4e-6 * expected.abs().max())


@pytest.mark.parametrize(
    ("options", "used"),
    [({}, True), ({"padding": 1}, True), ({"stride": 2}, False), ({"dilation": 2}, False), ({"groups": 2}, False)],
)
def test_a_network_uses_it_only_for_plain_wide_convolutions(options, used, monkeypatch):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Conv2d(3, 256, 4, 4), nn.Conv2d(256, 128, 3, **options), nn.BatchNorm2d(128)).eval()
    network, pixels, found, calls = surveyed(module, 64).network(["2"], "cpu", "float32"), trial_pixels(1, 64), [], []
    each = winograd._each
    monkeypatch.setattr(winograd, "_each", lambda *operands: calls.append(operands) or each(*operands))
    network.run(pixels, ["2"], lambda name, output: found.append(output))
    assert bool(calls) == used and network.window("2")
    torch.testing.assert_close(found[0], module(normalised(pixels)), rtol=0, atol=1e-5)
