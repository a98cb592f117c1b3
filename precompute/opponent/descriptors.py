"""Descriptors by name, and the classifier that goes with each."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.metrics.pairwise import additive_chi2_kernel, euclidean_distances, linear_kernel
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from precompute.opponent.gist import Gist
from precompute.opponent.hmax import Hmax
from precompute.opponent.names import Part, parts_of
from precompute.opponent.pretrained import Pretrained
from precompute.opponent.words import BagOfWords

PENALTY = 1000
SHARES, FOLDS = (0.5, 0.7, 0.3, 0.85, 0.15, 0.95), 5  # the first descriptor's; the earlier wins a tie
SIMILARITIES = {
    "chi2": additive_chi2_kernel,
    "linear": linear_kernel,
    "rbf": lambda a, b: -euclidean_distances(a, b, squared=True),
}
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
    """From features to their kernel with the training set, whose statistics alone set the scale.

    With `first`, that share of the columns is one descriptor and the rest another. How much each counts is then
    chosen by cross-validation on the training set, since a weak one given half the weight spoils a strong one.
    """

    def __init__(self, kind: str = "linear", first: float | None = None) -> None:
        self.kind, self.first = kind, first

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: np.ndarray, y: Any = None) -> np.ndarray:
        self.scaler_ = StandardScaler(with_mean=self.kind != "chi2", with_std=self.kind != "chi2").fit(X)
        self.training_ = self._parts(X)
        compared = self._compared(X)
        # χ² is scaled by its mean; the others by the number of z-scored features.
        sizes = (
            [-part.mean() or 1 for part in compared] if self.kind == "chi2" else [p.shape[1] for p in self.training_]
        )
        shares = np.array([[1.0]] if len(sizes) == 1 else [(share, 1 - share) for share in SHARES]) / sizes
        folds = 0 if y is None or len(shares) == 1 else min(FOLDS, np.unique(y, return_counts=True)[1].min())

        def score(weights: np.ndarray) -> float:
            splits = RepeatedStratifiedKFold(n_splits=folds, n_repeats=2, random_state=0)
            return cross_val_score(_svm(), self._kernel(compared, weights), y, cv=splits).mean()

        self.weights_ = max(shares, key=score) if folds > 1 else shares[0]
        return self._kernel(compared, self.weights_)

    def transform(self, X: np.ndarray) -> np.ndarray:
        return self._kernel(self._compared(X), self.weights_)

    def _parts(self, X: np.ndarray) -> list[np.ndarray]:
        return np.split(self.scaler_.transform(X), [round(self.first * X.shape[1])] if self.first else [], axis=1)

    def _compared(self, X: np.ndarray) -> list[np.ndarray]:
        return [SIMILARITIES[self.kind](*pair) for pair in zip(self._parts(X), self.training_, strict=True)]

    def _kernel(self, compared: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
        total = np.tensordot(weights, compared, 1)
        return total if self.kind == "linear" else np.exp(total)


def classifier(name: str) -> Sequence[BaseEstimator]:
    """The steps that follow a descriptor in a Pipeline: its kernel, and a one-versus-one SVM."""
    (system, _, _), *more = parts_of(name)
    first = 2 / 3 if system == "gist" else 1 / 2  # SO GIST is twice as long as DO GIST
    return Kernel(KERNELS[system], first if more else None), _svm()


def _svm() -> SVC:
    return SVC(kernel="precomputed", C=PENALTY)
