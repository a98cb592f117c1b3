"""The parts that pages are made of. Those with many elements or with input are drawn by assets/*.js."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import parse_qs

import numpy as np
import pandas as pd
from dash import html
from dash.development.base_component import Component

from explorer.components.glossary import GLOSSARY
from explorer.components.wording import shown_alphas
from explorer.figures.population import SEVERAL, shares_by_depth
from explorer.figures.style import Figure, hue_colors, unsure
from explorer.services.live import Partial
from explorer.services.thumbnails import offers_mosaics, thumbnail_url
from explorer.state.addresses import feature_url
from explorer.state.view import View
from precompute.atlas.reading import Atlas

Choice = tuple[str, str, bool]  # label, address, whether it is the current one

COARSE = 28  # a picture with fewer pixels a side than this is shown with sharp pixels
GRAPH_CONFIG = {"displayModeBar": False, "showSendToCloud": False, "doubleClick": False, "showTips": False}


class Widget(Component):
    """One of the project's React components."""

    _namespace, _type = "explorer_widgets", "Widget"
    _children_props: Sequence[str] = ()  # type: ignore[assignment]
    _base_nodes = ["children"]  # noqa: RUF012

    def __init__(self, kind: str, **settings: Any) -> None:
        self._prop_names = self.available_properties = ["kind", "settings"]
        self._valid_wildcard_attributes = self.available_wildcard_properties = ()
        super().__init__(kind=kind, settings=settings)


def tabs(choices: Iterable[Choice], style: str = "tabs") -> html.Nav:
    choices = list(choices)
    links = [html.A(label, href=url, **{"aria-current": str(on).lower()}) for label, url, on in choices]
    return html.Nav(links, className=style, **{"data-sets": " ".join(_differing(url for _, url, _ in choices))})


def dropdown(label: str, choices: Iterable[Choice], about: str | None = None) -> Widget:
    choices = list(choices)
    return Widget("Select", label=label, about=about, choices=choices, sets=_differing(url for _, url, _ in choices))


def _differing(urls: Iterable[str]) -> list[str]:
    """The parameters that a choice among these addresses decides."""
    queries = [parse_qs(url.partition("?")[2]) for url in urls]
    names = {name for query in queries for name in query}
    return sorted(name for name in names if any(query.get(name) != queries[0].get(name) for query in queries))


def slider(
    label: str, param: str, values: Sequence[float | str], value: float | str, about: str | None = None
) -> Widget:
    """A value that is text stands for leaving the parameter out."""
    return Widget("Slider", label=label, about=about, param=param, values=list(values), value=value)


def picture_switch(atlas: Atlas, view: View) -> html.Nav | None:
    """Between mosaics of deep neurons' best patches and their features, where there are both."""
    titles = {None: "Patches", "features": "Features"}
    choices = [(title, view.but(pictures=name).url, name == view.pictures) for name, title in titles.items()]
    no_choice = view.layer and thumbnail_url(atlas, View(), view.layer, 0) == feature_url(atlas, view.layer, 0)
    return tabs(choices) if offers_mosaics(atlas) and not no_choice else None


def hue_arc(label: str) -> Widget:
    about = f"Keeps neurons with either hue on the arc. {GLOSSARY['Hue']}"
    return Widget("Range", label=label, about=about, param="hue", low=0, high=360, step=5, unit="°", circular=True)


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> Widget:
    """A heading that is in the glossary explains itself.

    A cell is text, or a dict of `text` and any of `href`, `note`, `below`, `about`, `image`, `hues`, `unsure`, `shade`
    and `style`.
    """
    return Widget("Table", header=[*map(explained, header)], rows=list(rows))


def explained(cell: Any) -> dict[str, Any]:
    cell = cell if isinstance(cell, dict) else {"text": cell}
    return {"about": GLOSSARY.get(cell["text"])} | cell


def neuron_templates(atlas: Atlas, view: View, layers: Iterable[str]) -> list[dict[str, Any]]:
    """For each layer, its neurons' addresses, with NUMBER in place of the number."""
    return [
        {
            "name": name,
            "link": view.but(page="neuron", layer=name, n="NUMBER").url,
            "image": (image := thumbnail_url(atlas, view, name, "NUMBER")),
            "mosaic": (mosaic := image != feature_url(atlas, name, "NUMBER")),
            "coarse": atlas.geometry[name].crop < COARSE and not mosaic,
        }
        for name in layers
    ]


def neuron_list(
    atlas: Atlas,
    view: View,
    neurons: pd.DataFrame,
    style: str,
    notes: Sequence[str] | None = None,
    **more: Any,
) -> Widget:
    """Neurons as linked features. The links keep the view's settings; α stands under each unless `notes` do."""
    codes, names = pd.factorize(neurons.layer)
    columns = {name: rounded(neurons[name], 0) for name in ("neuron", "hue1", "hue2")}
    return Widget(
        "Neurons",
        style=style,
        layers=neuron_templates(atlas, view, names),
        unsure=unsure(neurons).astype(int).tolist(),
        layer=codes.tolist(),
        alpha=shown_alphas(neurons.alpha),
        name=_texts(neurons["name"]),
        words=_texts(neurons.words),
        notes=notes,
        **columns,
        **more,
    )


def _texts(values: pd.Series) -> list[str] | None:
    return values.fillna("").tolist() if values.notna().any() else None


def rounded(values: pd.Series, digits: int) -> list[float]:
    """For JSON, where NaN becomes null."""
    return np.round(values.to_numpy(float), digits).tolist()


def graph(figure: Figure, name: str, description: str, export: bool = True) -> html.Figure:
    """A figure with its download buttons. `name` names the file. One with an `aspect` shrinks with its width."""
    buttons = [
        html.Button(kind.upper(), title=f"Download as {kind.upper()}", **{"data-format": kind})
        for kind in ("svg", "png")
    ]
    height, aspect = figure["layout"]["height"], figure["layout"].get("meta", {}).get("aspect")
    size = f"min({height}px, {100 / aspect:.1f}cqw)" if aspect else height
    plot = Widget("Figure", figure=figure, config=GRAPH_CONFIG, height=size)
    parts = [html.Div(buttons if export else None, className="export"), plot]
    return html.Figure(parts, **{"data-name": name, "aria-label": description})


def depth_graphs(networks: Mapping[str, pd.DataFrame]) -> html.Div:
    """From each network's `depth_profile`."""
    figures = [
        graph(shares_by_depth(networks, kind), f"{kind}-by-depth", f"Share by depth: {kind.replace('_', ' ')}")
        for kind in ("color", "non_color", SEVERAL)
    ]
    return html.Div(figures, className="columns thirds")


def card(
    title: str | None, *children: Any, about: str | None = None, actions: Any = None, wide: bool = False
) -> html.Section:
    heading = html.Div([html.H2(title), actions], className="bar") if title else None
    parts = [heading, about and html.P(about, className="about"), *children]
    return html.Section(
        [item for part in parts for item in (part if isinstance(part, list) else [part])],
        className="card wide" if wide else "card",
    )


def term(text: str, meaning: str | None = None) -> html.Span:
    """Text that explains itself on hover, focus or touch. Without a `meaning`, it is one of the glossary's."""
    return html.Span(text, tabIndex="0", className="term", **{"data-about": meaning or GLOSSARY[text]})


def empty(title: str, message: str, *more: Any) -> html.Div:
    return html.Div([html.H2(title), html.P(message), *more], className="empty", role="status")


def progress(state: Partial | None, unit: str = "patches") -> html.Div | None:
    """Nothing once the work is done."""
    if state and state.finished:
        return None
    if not state or not state.done:
        return html.Div([html.Progress(), "Starting the network…"], className="progress", role="status")
    bar = html.Progress(value=str(state.done), max=state.total)
    return html.Div([bar, f"{state.done} of {state.total} {unit}"], className="progress", role="status")


def download_links(links: Mapping[str, str]) -> html.Span:
    anchors = [html.A(label, href=url, download="") for label, url in links.items()]
    return html.Span(["Download", *anchors], className="downloads")


def hue_palette() -> str:
    """CSS variables for every hue, so that the browser draws swatches from the inverse of Eq. 1 too."""
    colors = hue_colors(range(361))
    variables = "".join(f"--hue-{hue}:{value};" for hue, value in enumerate(colors))
    return f":root{{{variables}--hues:{','.join(colors[::5])}}}"
