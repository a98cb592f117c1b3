"""The network at a glance."""

from functools import lru_cache
from itertools import pairwise

import numpy as np
import pandas as pd
from dash import html

from explorer.components.frame import Page
from explorer.components.glossary import GLOSSARY
from explorer.components.tables import class_cells
from explorer.components.widgets import Widget, card, neuron_list, picture_switch, table, term
from explorer.components.wording import describe_atlas, describe_field
from explorer.services.live import Live
from explorer.services.thumbnails import offers_mosaics
from explorer.state.selection import in_layer, matching
from explorer.state.view import View
from precompute.atlas.reading import Atlas
from precompute.population.classes import CLASSES, LIVING, class_counts, selectivity_class

NEEDS_ATLAS = True
PARAMS = ()
STRIP = 10
ALPHA_EDGES = np.arange(21) / 20

PRIMER = {
    "Neurons and features": "A neuron is one channel of a layer. Its feature is the weighted mean of the image "
    "patches that excite it most, so it shows what they share.",
    "Color selectivity, α": "The share of its response that a neuron loses when those patches turn gray. "
    "Under 0.10 it is non color, over 0.25 color, and between them low color.",
    "Single, double, opponent": "A color neuron is single if it needs one hue, and double if it needs two. "
    "Two hues within 21° of opposite are opponent.",
}


def choices(atlas: Atlas, view: View) -> dict:
    return {}


def page(atlas: Atlas, view: View, live: Live | None) -> Page:
    return _page(atlas, view, live is not None, offers_mosaics(atlas))


@lru_cache(8)
def _page(atlas: Atlas, view: View, is_live: bool, has_mosaics: bool) -> Page:
    """Users come back to it often. Mosaics come and go with the images."""
    counts = class_counts(atlas.neurons)
    summary = f"{len(atlas.geometry)} layers and {len(atlas.neurons):,} neurons of {describe_atlas(atlas)}."
    if skipped := len(atlas.skipped):
        summary += f" Unreadable files left out: {skipped:,}."
    head = [
        html.H1("Which neurons care about color?"),
        html.P(summary, className="lead"),
        html.Div([html.Div([html.H3(term), html.P(text)]) for term, text in PRIMER.items()], className="primer"),
        _sample_note() if atlas.settings["images"] == "sample" else None,
    ]
    legend = html.Span(
        [html.Span(term(CLASSES[name]), className=f"key {name}") for name in LIVING if counts.loc[name].any()]
    )
    headings = ["Layer", legend, "α from 0 to 1", "Color neurons, in order of hue"]
    rows = [html.Div([html.Div(heading) for heading in headings], className="layer-row heading")]
    rows += [_layer_row(atlas, view, name, counts[name]) for name in atlas.geometry]
    about = "Table 1 of Rafegas & Vanrell, for this network. Percentages are of each layer's living neurons."
    return Page(
        atlas.name,
        head=head,
        main=card(
            "Layer by layer",
            *rows,
            about="Every bar and picture leads to its neurons. Dashed frames mark unsure hues.",
            actions=picture_switch(atlas, view) if is_live else None,
        ),
        more=card("Classes", table(*class_cells(counts, view)), about=about),
    )


def _layer_row(atlas: Atlas, view: View, name: str, counts: pd.Series) -> html.Div:
    layer, neurons, browse = atlas.geometry[name], in_layer(atlas, name), view.to("browse", layer=name)
    alphas = neurons.alpha.dropna().to_numpy(float)
    shares = [
        {
            "size": int(counts[kind]),
            "style": kind,
            "href": browse.but(classes=(kind,)).url,
            "text": f"{counts[kind] / len(alphas):.0%}",
            "label": f"{counts[kind]} {CLASSES[kind].lower()} neurons",
        }
        for kind in LIVING
        if counts[kind]
    ]
    edges = [min(-1, float(np.floor(alphas.min(initial=0)))), *ALPHA_EDGES[1:].tolist()]
    sizes = [matching(neurons, "alpha", bounds).sum() for bounds in pairwise(edges)]
    bins = [
        {
            "size": int(count),
            "style": str(selectivity_class(np.array(high - 0.025))),
            "href": browse.where(alpha=(low, high)).url,
            "label": f"{count} neurons with α {f'from {low:.2f} to' if low > 0 else 'under'} {high:.2f}",
        }
        for count, (low, high) in zip(sizes, pairwise(edges), strict=True)
    ]
    title = [
        html.A(name, href=browse.url),
        html.Small([f"{layer.channels:,} neurons, ", term(describe_field(layer), GLOSSARY["Field"])]),
    ]
    cells = [
        html.Div(title),
        Widget("Shares", bars=shares),
        Widget("Histogram", bars=bins),
        neuron_list(atlas, view, _strip(neurons), "strip"),
    ]
    return html.Div(cells, className="layer-row")


def _strip(neurons: pd.DataFrame) -> pd.DataFrame:
    """The most selective neuron of each stretch of the layer's hues; any living ones if it has no hues."""
    colored = neurons.dropna(subset="hue1").sort_values("hue1")
    if colored.empty:
        return neurons.dropna(subset="alpha").nlargest(STRIP, "alpha")
    return colored.loc[colored.alpha.groupby(np.arange(len(colored)) * STRIP // len(colored)).idxmax()]


def _sample_note() -> html.P:
    text = "The built-in sample is cut from only 11 photographs, so deep layers are rough. For your own images, run "
    return html.P([text, html.Code("python -m precompute --layer all --images FOLDER")], className="note")
