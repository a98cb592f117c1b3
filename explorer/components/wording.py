"""Neurons and atlases in words."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from explorer.components.glossary import GLOSSARY
from explorer.figures.style import unsure
from explorer.services.thumbnails import thumbnail_url
from explorer.state.view import View
from precompute.atlas.reading import Atlas
from precompute.color import hue_name
from precompute.geometry import Layer
from precompute.network.spec import short_name
from precompute.population.classes import CLASSES, class_numbers
from precompute.population.comparison import knows_depths

FEW_PATCHES = 10


def describe_atlas(atlas: Atlas) -> str:
    settings = atlas.settings
    weights = {None: "", "random": ", untrained,"}.get(
        settings["weights"], f" with {short_name(settings['weights'] or '')}"
    )
    images = "the built-in sample" if settings["images"] == "sample" else settings["images"]
    count = atlas.manifest["image_count"]
    return f"{short_name(settings['model'])}{weights} on {count:,} image{'s' * (count != 1)} from {images}"


def number(value: float, digits: int = 2) -> str:
    """Never with a minus before zero."""
    return f"{value:z.{digits}f}"


def shown_alphas(alphas: ArrayLike) -> list[float]:
    """To two decimals, or to as many more as keep each in its class."""
    exact = np.asarray(alphas, float)
    shown, classes = exact.copy(), class_numbers(exact)
    for digits in range(7, 1, -1):
        np.copyto(shown, exact.round(digits), where=class_numbers(exact.round(digits)) == classes)
    return shown.tolist()


def alpha_text(alpha: float) -> str:
    return _alpha_texts([alpha])[0]


def _alpha_texts(alphas: ArrayLike) -> np.ndarray:
    distinct, which = np.unique(shown_alphas(alphas), return_inverse=True)
    return np.array([number(one) if round(one, 2) == one else str(one) for one in distinct.tolist()], object)[which]


def describe_depths(atlases: Iterable[Atlas]) -> str:
    text = f"{GLOSSARY['Depth']} Bands are 95% intervals, from resampling each layer's neurons."
    if old := [atlas.name for atlas in atlases if not knows_depths(atlas)]:
        text += f" The true depths of {', '.join(old)} are not stored, so those layers are spread evenly."
    return text


def degrees(hue: float) -> str:
    return f"{round(hue) % 360}°"


DEGREES = np.array([*map(degrees, range(360))], object)


def describe_field(layer: Layer) -> str:
    return f"{layer.field} px field" if layer.field else "global field"


def describe_hue(hue: float) -> str:
    return f"{hue_name(hue)} ({degrees(hue)})"


def describe_neuron(neuron: pd.Series) -> str:
    """Its class in a plain sentence."""
    if neuron.selectivity == "dead":
        return "A dead neuron: it does not respond to these images, or its output never changes."
    change = f"{'lowers' if neuron.alpha >= 0 else 'raises'} its response by {abs(neuron.alpha):.0%}"
    change = "barely changes its response" if abs(neuron.alpha) < 0.01 else change
    effect = f"Turning its top patches gray {change}."
    if pd.notna(neuron.hue_stable) and not neuron.hue_stable:
        effect = f"Its hues are unsure. {effect}"
    if neuron.selectivity != "color" or pd.isna(neuron.color_type):
        return f"A {CLASSES[neuron.selectivity].lower()} neuron. {effect}"
    if neuron.color_type == "single":
        return f"A single color neuron that prefers {describe_hue(neuron.hue1)}. {effect}"
    hues = f"{describe_hue(neuron.hue1)} and {describe_hue(neuron.hue2)}"
    if neuron.color_type == "multi":
        return f"A multi color neuron with three or more hues, mainly {hues}. {effect}"
    pair = "an opponent pair" if neuron.opponent else "not an opponent pair"
    return f"A double color neuron for {hues}: {pair}, {neuron.deviation:.0f}° from opposite. {effect}"


def class_names(neurons: pd.DataFrame) -> pd.Series:
    """Each neuron's narrowest class."""
    names = neurons.color_type.astype(object).fillna(neurons.selectivity).map(CLASSES)
    return names.mask(neurons.opponent == True, "Double, opponent")  # noqa: E712 (the column has nulls)


def _hue_texts(neurons: pd.DataFrame) -> np.ndarray:
    """A line such as "56° and 238°", or nothing."""
    hues = neurons[["hue1", "hue2"]].to_numpy(float)
    texts = np.array(["\n", " and "], object) + DEGREES[np.nan_to_num(hues).round().astype(int) % 360]
    return np.where(np.isnan(hues), "", texts).sum(1) + np.where(unsure(neurons), ", unsure", "").astype(object)


def with_links(atlas: Atlas, view: View, neurons: pd.DataFrame, captions: ArrayLike | None = None) -> pd.DataFrame:
    """Adds what a figure shows on hover and opens on click. Its texts are joined as arrays, as there are thousands."""
    (codes, layers), numbers = pd.factorize(neurons.layer), np.array([*map(str, neurons.neuron.tolist())], object)

    def numbered(templates: Iterable[str]) -> np.ndarray:
        parts = np.array([url.partition("&n=NUMBER") for url in templates], object).reshape(-1, 3)
        return (parts[:, 0] + "&n=")[codes] + numbers + parts[codes, 2]

    if captions is None:
        captions = class_names(neurons).to_numpy(object) + ", α " + _alpha_texts(neurons.alpha) + _hue_texts(neurons)
    details = {
        "link": numbered(view.but(page="neuron", layer=name, n="NUMBER").url for name in layers),
        "picture": numbered(thumbnail_url(atlas, view, name, "NUMBER") for name in layers),
        "caption": layers.to_numpy(object)[codes] + ":" + numbers + "\n" + np.asarray(captions, object),
    }
    return neurons.assign(**{name: pd.Series(texts, neurons.index, object) for name, texts in details.items()})
