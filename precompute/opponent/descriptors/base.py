"""What all descriptors share: the scikit-learn interface, and the cache."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np
import torch
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from precompute.files import byte_cache, code_digest, digest, load_arrays
from precompute.network.devices import THREADS, true_float32
from precompute.opponent.inputs import Source, each, pixels_of


class Descriptor(TransformerMixin, BaseEstimator, ABC):
    """Turns a list of images into a row of numbers each. With `cache`, results are kept by image content."""

    cache: bool
    device: str

    @property
    @abstractmethod
    def title(self) -> str:
        """For progress bars."""

    def fit(self, X: Sequence[Source], y: Any = None) -> Self:
        return self

    def transform(self, X: Sequence[Source]) -> np.ndarray:
        check_is_fitted(self)
        learnt = {name: value for name, value in vars(self).items() if name.endswith("_")}
        settings = f"{type(self).__name__} {self.get_params()} {joblib.hash(learnt)}"

        def row(source: Source) -> np.ndarray:
            return self.kept(settings, [source], lambda: self.describe(source))

        return np.array(self.over(row, X, self.title))

    @abstractmethod
    def describe(self, source: Source) -> np.ndarray: ...

    def over(self, work: Callable[[Any], Any], items: Sequence[Any], title: str) -> list[Any]:
        with true_float32(device := torch.device(self.device)):
            return list(each(work, items, title, THREADS[device.type]))

    def pixels(self, source: Source, **size: Any) -> Tensor:
        return pixels_of(source, **size).to(self.device)

    def kept(self, settings: str, sources: Sequence[Source], compute: Callable[[], np.ndarray]) -> np.ndarray:
        """What `compute` makes of these images, from the cache if there is one."""
        if not self.cache:
            return compute()
        contents = [
            digest(Path(source).read_bytes()) if isinstance(source, str | os.PathLike) else joblib.hash(source)
            for source in sources
        ]
        key = digest(f"{code_digest('opponent')} {code_digest('images')} {self.device} {settings} {contents}")
        if stored := byte_cache("descriptors").get(key):
            return load_arrays(stored)
        np.save(buffer := BytesIO(), result := compute())
        byte_cache("descriptors").set(key, buffer.getvalue())
        return result

    def __sklearn_is_fitted__(self) -> bool:
        return type(self).fit is Descriptor.fit or any(name.endswith("_") for name in vars(self))
