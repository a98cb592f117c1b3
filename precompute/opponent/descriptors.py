"""Descriptors by name, and the classifier that goes with each."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.metrics.pairwise import additive_chi2_kernel, rbf_kernel
from sklearn.pipeline import make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from precompute.opponent.gist import Gist
from precompute.opponent.hmax import Hmax
from precompute.opponent.names import Part, parts_of
from precompute.opponent.pretrained import Pretrained
from precompute.opponent.words import BagOfWords

PENALTY = 1000
KERNELS = {"sift": "chi2", "hmax": "linear", "gist": "rbf", "network": "linear"}


def descriptor(name: str, words: int = 1000, cache: bool = False) -> TransformerMixin:
    """A scikit-learn transformer from a name such as 'sodo-sift'."""

    def build(part: Part) -> TransformerMixin:
        system, cells, off = part
        if system == "sift":
            return BagOfWords(cells, words, off != "rectify", off != "normalise", cache=cache)
        return {"hmax": Hmax, "gist": Gist, "network": Pretrained}[system](cells, cache=cache)

    parts = [*map(build, parts_of(name))]
    return make_union(*parts) if len(parts) > 1 else parts[0]


class Kernel(TransformerMixin, BaseEstimator):
    """From features to their kernel with the training set, whose statistics alone set the scale."""

    def __init__(self, kind: str = "linear") -> None:
        self.kind = kind

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self.scaler_ = StandardScaler(with_mean=self.kind != "chi2", with_std=self.kind != "chi2").fit(X)
        self.training_ = self.scaler_.transform(X)
        if self.kind == "chi2":
            self.distance_ = -additive_chi2_kernel(self.training_).mean() or 1
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        features = self.scaler_.transform(X)
        if self.kind == "chi2":
            return np.exp(additive_chi2_kernel(features, self.training_) / self.distance_)
        return rbf_kernel(features, self.training_) if self.kind == "rbf" else features.astype(float) @ self.training_.T


def classifier(name: str) -> Sequence[BaseEstimator]:
    """The steps that follow a descriptor in a Pipeline: its kernel, and a one-versus-one SVM."""
    return Kernel(KERNELS[parts_of(name)[0][0]]), SVC(kernel="precomputed", C=PENALTY)
