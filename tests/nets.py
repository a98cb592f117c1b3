"""Small networks with known answers, and images for them."""

from collections import OrderedDict

import numpy as np
import torch
from PIL import Image
from torch import nn

SIZE = 32
PLAIN = {"size": SIZE, "mean": (0.5, 0.5, 0.5), "std": (1, 1, 1)}
LUMINANCE_EDGE, SEAM, OPPONENT, NON_OPPONENT, DEAD, CONSTANT = range(6)


def rgb(hue, chroma=0.3, intensity=0.5):
    """Eq. 1 solved by hand."""
    o2, o3 = chroma * np.cos(np.radians(hue)), chroma * np.sin(np.radians(hue))
    return intensity + np.array([o2 / 2 + o3 / 3, -o2 / 2 + o3 / 3, -2 * o3 / 3])


def detector(hue):
    """Weights whose output is the chroma along a hue."""
    return np.cos(np.radians(hue)) * np.array([1, -1, 0]) + np.sin(np.radians(hue)) * np.array([0.5, 0.5, -1])


def halves(left, right, side):
    pixels = np.empty((side, side, 3))
    pixels[:, : side // 2], pixels[:, side // 2 :] = left, right
    return pixels


def filter_bank(filters, biases=0):
    """One convolution, from filters shaped (height, width, RGB), and a ReLU named `cells`."""
    conv = nn.Conv2d(3, len(filters), len(filters[0]))
    conv.weight.data = torch.tensor(np.array(filters), dtype=torch.float32).permute(0, 3, 1, 2)
    conv.bias.data[:] = torch.tensor(biases)
    return nn.Sequential(OrderedDict(conv=conv, cells=nn.ReLU(inplace=True)))


def planted():
    pairs = [
        (1, -1),
        (detector(0),) * 2,
        (detector(90), detector(270)),
        (detector(30), detector(150)),
        (0, 0),
        (0, 0),
    ]
    return filter_bank([halves(*pair, 6) for pair in pairs], [0, 0, 0, 0, -1, 1])


def write_planted_images(folder):
    """Every pair of 12 hues side by side, and edges between grays."""
    hues = range(0, 360, 30)
    pictures = {f"color/{a:03}-{b:03}": halves(rgb(a), rgb(b), SIZE) for a in hues for b in hues}
    pictures |= {f"gray/{i:02}": halves(0.7 + i / 50, 0.3 - i / 50, SIZE) for i in range(12)}
    return write_images(folder, pictures)


def write_images(folder, pictures):
    for name, pixels in pictures.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.rint(pixels * 255).astype(np.uint8)).save(folder / f"{name}.png")
    return folder


def write_blobs(folder, count=40, seed=0, size=64):
    """Smooth random colors, in three labelled subfolders."""
    random, pictures = np.random.default_rng(seed), {}
    for i in range(count):
        coarse = Image.fromarray(random.integers(256, size=(7, 7, 3), dtype=np.uint8))
        smooth = np.asarray(coarse.resize((size, size), Image.Resampling.BICUBIC)) / 255
        pictures[f"{'abc'[i % 3]}/{i:03}"] = (smooth + random.normal(0, 0.04, smooth.shape)).clip(0, 1)
    return write_images(folder, pictures)


class Residual(nn.Module):
    """Reuses its in-place ReLU, as torchvision's blocks do."""

    def __init__(self, channels, dilation=1):
        super().__init__()
        self.conv1 = nn.Conv2d(channels, channels, 3, padding=dilation, dilation=dilation)
        self.norm = nn.BatchNorm2d(channels)
        self.norm.running_mean.normal_(0, 0.1)
        self.conv2 = nn.Conv2d(channels, channels, 3, padding="same")
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x):
        out = self.conv2(self.relu(self.norm(self.conv1(x))))
        out += x
        return self.relu(out)


def small(seed=0):
    """Its fields are 6, 26 and 78 px, and `mix` can be negative."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        parts = OrderedDict(
            conv=nn.Conv2d(3, 12, 6, 2, 2), stem=nn.ReLU(inplace=True), pool=nn.MaxPool2d(3, 2, 1), early=Residual(12),
            down=nn.AvgPool2d(2), late=Residual(12, dilation=2), mix=nn.Conv2d(12, 10, 1),
            head=nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(10, 3)),
        )  # fmt: skip
        return nn.Sequential(parts)


SMALL = {"model": f"{__file__}:small", "size": 64, "layers": "stem,early,late,mix", "top": 12, "quiet": True}
