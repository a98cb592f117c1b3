"""A bag of visual words over dense local descriptors."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from torch import Tensor
from torch.nn import functional as F

from precompute.opponent.clustering import centres_of, nearest
from precompute.opponent.descriptors.base import Descriptor
from precompute.opponent.descriptors.sift import LOCAL, STRIDE
from precompute.opponent.inputs import Source, one_of
from precompute.opponent.names import DEFAULT_WORDS

CODEBOOK_IMAGES, SAMPLES_A_WORD, ROUNDS = 200, 30, 12
LONGEST = 400
WORDS_A_NEIGHBOUR = 10  # a patch that counted for most words would tell nothing
SPREAD = 1 / 4  # of each side: the deviation of the Gaussian that weighs the patches


class BagOfWords(Descriptor):
    """`local` is gray, so, do, hue, angle, opponent or c. `rectify` and `normalise` apply to so and do.

    Each patch counts for its `neighbours` nearest words; in the paper, for 1. With `two_scales`, patches come from the
    image at up to 400 px and from half of that; in the paper, from the image as it is.

    With `reweighted`, patches near the middle count more, and the counts are square-rooted: else a wide background
    of a few words would outweigh the object. In the paper they are plain counts.
    """

    def __init__(
        self,
        local: str = "so",
        words: int = DEFAULT_WORDS,
        rectify: bool = True,
        normalise: bool = True,
        seed: int = 0,
        cache: bool = False,
        device: str = "cpu",
        neighbours: int = 5,
        two_scales: bool = True,
        reweighted: bool = True,
    ) -> None:
        self.local, self.words, self.neighbours, self.two_scales = local, words, neighbours, two_scales
        self.rectify, self.normalise, self.seed, self.cache, self.device = rectify, normalise, seed, cache, device
        self.reweighted = reweighted

    @property
    def title(self) -> str:
        return f"{self.local} words"

    def fit(self, X: Sequence[Source], y: Any = None) -> Self:
        one_of("local descriptor", self.local, [*LOCAL])
        images = list(X)
        chosen = [images[i] for i in np.random.RandomState(self.seed).permutation(len(images))[:CODEBOOK_IMAGES]]

        def sample(image: int) -> np.ndarray:
            scales = [grid.flatten(0, 1) for grid in self._patches(chosen[image])]
            random = np.random.RandomState([self.seed, image])
            count = -(-SAMPLES_A_WORD * self.words // (len(chosen) * len(scales)))
            return np.vstack([own.cpu().numpy()[random.permutation(len(own))[:count]] for own in scales])

        def codebook() -> np.ndarray:
            samples = np.vstack(self.over(sample, range(len(chosen)), f"{self.local} codebook"))
            return centres_of(np.random.RandomState(self.seed).permutation(samples), self.words, ROUNDS)

        self.codebook_ = self.kept(f"codebook {self.get_params()}", chosen, codebook)
        return self

    def describe(self, source: Source) -> np.ndarray:
        """Each word's share of the patches. The scales count equally."""
        shares = np.mean([self._shares(grid) for grid in self._patches(source)], axis=0)
        return np.sqrt(shares) / np.sqrt(shares).sum() if self.reweighted else shares

    def _shares(self, grid: Tensor) -> np.ndarray:
        size = len(self.codebook_)
        neighbours = max(1, min(self.neighbours, size // WORDS_A_NEIGHBOUR))
        words = nearest(grid.flatten(0, 1), grid.new_tensor(self.codebook_), neighbours)
        down, across = (np.linspace(-0.5, 0.5, count + 2)[1:-1] / SPREAD for count in grid.shape[:2])
        weights = np.exp(-(down[:, None] ** 2 + across**2) / 2).repeat(neighbours) if self.reweighted else None
        counts = np.bincount(words.ravel(), weights, size)
        return counts / counts.sum()

    def _patches(self, source: Source) -> list[Tensor]:
        """(rows, columns, dimensions) for each scale."""
        stages = {"rectify": self.rectify, "normalise": self.normalise} if self.local in ("so", "do") else {}
        image = self.pixels(source, longest=LONGEST) if self.two_scales else self.pixels(source)
        scales = [image, F.avg_pool2d(image, 2)] if self.two_scales else [image]
        return [LOCAL[self.local](own, **stages).unflatten(0, (own.shape[2] // STRIDE - 1, -1)) for own in scales]
