"""Descriptors by name, and the classifier that goes with each."""

from collections.abc import Sequence
from typing import Any

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_union

from precompute.opponent.descriptors.gist import Gist
from precompute.opponent.descriptors.hmax import Hmax
from precompute.opponent.descriptors.kernel import Chi2, Kernel, ridge, svm
from precompute.opponent.descriptors.pretrained import Pretrained
from precompute.opponent.descriptors.words import BagOfWords
from precompute.opponent.names import DEFAULT_WORDS, parts_of

SYSTEMS = {"sift": BagOfWords, "hmax": Hmax, "gist": Gist, "network": Pretrained}
# The share of a fused descriptor's features that is SO.
FIRST_SHARES = {"sodo-hmax": 1 / 2, "sodo-gist": 9 / 13}


def descriptor(
    name: str, words: int = DEFAULT_WORDS, cache: bool = False, device: str = "cpu", published: bool = False
) -> TransformerMixin:
    """A scikit-learn transformer from a name such as 'sodo-sift'. `published` undoes our departures from the paper."""

    def build(system: str, cells: str, off: str | None) -> TransformerMixin:
        options: dict[str, Any] = {"words": words} if system == "sift" else {}
        options |= _as_published(system, cells) if published else {}
        return SYSTEMS[system](cells, cache=cache, device=device, **options | ({off: False} if off else {}))

    parts = [build(*part) for part in parts_of(name)]
    return make_union(*parts) if len(parts) > 1 else parts[0]


def classifier(name: str, published: bool = False) -> Sequence[BaseEstimator]:
    """The steps that follow a descriptor in a Pipeline: its kernel, and what learns from that."""
    system = parts_of(name)[0][0]
    if system == "sift":
        return (Chi2(), svm()) if published else (Chi2(len(parts_of(name))), OneVsRestClassifier(svm()))
    if system == "hmax" and not published:
        return Kernel("tuned", FIRST_SHARES.get(name)), ridge()
    return Kernel("rbf" if system == "gist" else "linear", None if published else FIRST_SHARES.get(name)), svm()


def _as_published(system: str, cells: str) -> dict[str, Any]:
    options: dict[str, dict[str, Any]] = {
        "sift": {"neighbours": 1, "two_scales": False, "reweighted": False},
        "hmax": {"relative": False, "by_region": False},
        "gist": {"prefilter": cells in ("gray", "rgb"), "contrasts": False},
    }
    return options.get(system, {})
