"""From descriptors to a kernel, and what learns from one. Only the training set sets its scale and weights."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import KernelPCA
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics.pairwise import additive_chi2_kernel, rbf_kernel
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

PENALTY = 1000
RIDGES = np.logspace(-3, 1, 9)  # for a kernel whose diagonal is about 1
WEIGHTS = (0.5, 0.3, 0.7, 0.1, 0.9)  # of the first part; a tie goes to the most even
FOLDS = 5


def svm() -> SVC:
    return SVC(kernel="precomputed", C=PENALTY)


def ridge() -> Pipeline:
    """Least squares for each class against the rest. Leaving out each training image in turn sets the penalty."""
    return make_pipeline(KernelPCA(kernel="precomputed"), RidgeClassifierCV(RIDGES))


class Chi2(TransformerMixin, BaseEstimator):
    """For histograms in equally long `parts`. Each part's distances are divided by their mean, so all count alike."""

    def __init__(self, parts: int = 1) -> None:
        self.parts = parts

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self.training_ = np.array_split(np.array(X), self.parts, 1)
        self.distances_ = [-additive_chi2_kernel(part).mean() or 1 for part in self.training_]
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        parts = zip(np.array_split(np.array(X), self.parts, 1), self.training_, self.distances_, strict=True)
        return np.exp(sum(additive_chi2_kernel(own, training) / mean for own, training, mean in parts) / self.parts)


class Kernel(TransformerMixin, BaseEstimator):
    """`kind` is linear, rbf or tuned.

    Tuned is for distances. Each goes through a Gaussian as wide as half of its median, so that a near match counts and
    how far a miss is does not. The kernel is the mean of their products.

    With `first`, that share of the features is one part and the rest another. Cross-validation then weighs the two,
    or else the longer would count for more, whatever it is worth.
    """

    def __init__(self, kind: str = "linear", first: float | None = None) -> None:
        self.kind, self.first = kind, first

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self.widths_ = np.median(X, axis=0).clip(1e-6) / 2
        self.scaler_ = StandardScaler()
        self.training_ = self.scaler_.fit_transform(self._tuned(X))
        self.weight_ = WEIGHTS[0]
        if self.first and y is not None and (smallest := np.unique(y, return_counts=True)[1].min()) > 1:
            folds = RepeatedStratifiedKFold(n_splits=min(FOLDS, smallest), n_repeats=4, random_state=0)
            scores = [cross_val_score(svm(), self._kernel(self.training_, w), y, cv=folds).mean() for w in WEIGHTS]
            self.weight_ = WEIGHTS[np.argmax(scores)]
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return self._kernel(self.scaler_.transform(self._tuned(X)), self.weight_)

    def _tuned(self, X: np.ndarray) -> np.ndarray:
        return np.exp(-np.square(X / self.widths_, dtype=float) / 2) if self.kind == "tuned" else X

    def _kernel(self, features: np.ndarray, weight: float) -> np.ndarray:
        scale = np.ones(count := features.shape[1])
        if self.first:
            in_first = np.arange(count) < round(self.first * count)
            scale = np.sqrt(np.where(in_first, weight / self.first, (1 - weight) / (1 - self.first)))
        features, training = features * scale, self.training_ * scale
        if self.kind == "rbf":
            return rbf_kernel(features, training)
        return features @ training.T / (count if self.kind == "tuned" else 1)
