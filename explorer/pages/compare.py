"""Atlases side by side, and two of them neuron by neuron where their layers match."""

from functools import lru_cache
from typing import Any

import pandas as pd
from dash import html

from explorer.components.findings import NO_AXES, axis_table, layer_ring, profile
from explorer.components.frame import Page
from explorer.components.glossary import GLOSSARY
from explorer.components.grid import GridColumn, data_grid
from explorer.components.tables import axis_cells, axis_names
from explorer.components.widgets import (
    Widget,
    card,
    depth_graphs,
    download_links,
    dropdown,
    empty,
    graph,
    hue_arc,
    neuron_templates,
    rounded,
    table,
)
from explorer.components.wording import describe_atlas, describe_depths, shown_alphas, with_links
from explorer.figures.population import MOST_MARKERS, alpha_against_alpha
from explorer.services.library import Library
from explorer.services.live import Live
from explorer.state.addresses import download_url
from explorer.state.selection import in_arc
from explorer.state.view import View
from precompute.atlas.reading import Atlas
from precompute.errors import InputError
from precompute.population.comparison import compare_neurons, depths, matching_layers, most_changed_first
from precompute.population.summaries import correlation

NEEDS_ATLAS = True
PARAMS = ("other", "also", "layer", "ring", "other_layer", "hue", "sort")
SORTS = {None: "Change in α", "-hue": "Change in hue"}
HUE_CHANGE = "The farthest that a hue in either atlas lies from the nearest in the other."

_compared = lru_cache(4)(compare_neurons)


def choices(atlas: Atlas, view: View) -> dict:
    return {"sort": SORTS, "ring": atlas.geometry}


def page(atlas: Atlas, view: View, live: Live) -> Page:
    names = [name for name in live.library.names() if name != atlas.name or name == view.other]
    if not names:
        advice = "Build another into the same folder, such as an untrained control, and start the explorer there."
        command = html.Code("python -m precompute --layer all --weights random")
        return Page("Compare", main=empty("There is only one atlas", advice, command))
    options = [(name, view.but(other=name, other_layer=None).url, name == view.other) for name in names]
    title = html.H1(f"Compare {atlas.name}")
    if view.other is None:
        links = html.Div([html.A(name, href=url, className="button") for name, url, _ in options], className="steps")
        return Page("Compare", head=title, main=empty("Choose a second atlas", "More can be added after it.", links))
    pair = {"A": atlas, "B": live.library.atlas(view.other)}
    atlases = {f"{letter}: {own.name}": own for letter, own in pair.items()}
    atlases |= {name: live.library.atlas(name) for name in view.also if name not in (atlas.name, view.other)}
    further = [{"label": name, "value": name} for name in names if name != view.other]
    also = Widget("Checklist", label="Layer by layer, also", param="also", options=further, repeated=True)
    return Page(
        "Compare",
        head=[
            html.Div([title, dropdown("With", options)], className="toolbar"),
            html.Div(also, className="toolbar") if further else None,
        ],
        main=_shares(**atlases),
        tools=_neurons(pair["A"], pair["B"], view, live.library),
        more=[_rings(pair["A"], pair["B"], view), _axes(**atlases)],
    )


def changes(atlas: Atlas, view: View, library: Library) -> pd.DataFrame:
    """The matching neurons that the view leaves, most changed first."""
    if view.other is None:
        raise InputError("Choose a second atlas first.")
    neurons = _compared(atlas, library.atlas(view.other))
    if view.layer:
        neurons = neurons[neurons.layer == view.layer]
    if view.hue:
        neurons = neurons[in_arc(neurons[["hue1_a", "hue2_a", "hue1_b", "hue2_b"]], view.hue)]
    return most_changed_first(neurons, by_hue=bool(view.sort))


@lru_cache(8)  # no filter changes this card, nor that of the axes
def _shares(**atlases: Atlas) -> html.Section:
    about = [f"{name} ({describe_atlas(atlas)})." for name, atlas in atlases.items()]
    if len({(atlas.manifest["fingerprints"]["images"], atlas.settings["top"]) for atlas in atlases.values()}) > 1:
        about.append("Their images or their number of top patches differ, which alone changes α.")
    notes = [html.P(f"{name}. {atlas.notice}", className="note") for name, atlas in atlases.items() if atlas.notice]
    return card(
        "Class shares by depth",
        notes,
        depth_graphs({name: profile(atlas) for name, atlas in atlases.items()}),
        html.P(describe_depths(atlases.values()), className="about"),
        about=" ".join(about),
    )


@lru_cache(8)
def _axes(**atlases: Atlas) -> html.Section:
    tables, parts = {name: axis_table(atlas) for name, atlas in atlases.items()}, []
    names = axis_names(pd.concat(tables.values(), ignore_index=True))
    for name, axes in tables.items():
        cells = table(*axis_cells(axes, View(atlas=atlases[name].name), names))
        body = cells if len(axes) else html.P(NO_AXES, className="about")
        parts.append(html.Div([html.H3(name), body], className="wide" if len(names) > 3 else None))
    about = "Deviation from opponency and number of neurons, with their 95% intervals. Opponent axes are bold."
    return card("Emergent axes", html.Div(parts, className="columns"), about=f"{GLOSSARY['Axis']} {about}")


def _rings(atlas: Atlas, other: Atlas, view: View) -> html.Section:
    """Unless one is chosen, the other atlas shows the layer of the same name, or else the nearest in depth."""
    ours, theirs = [*atlas.geometry], [*other.geometry]
    layer = view.ring or view.layer or ours[0]
    twin = layer if layer in theirs else (depths(other) - depths(atlas)[layer]).abs().idxmin()
    other_layer = view.other_layer or twin
    menus = [
        dropdown("Layer of A", [(name, view.but(ring=name, other_layer=None).url, name == layer) for name in ours]),
        dropdown("Layer of B", [(name, view.but(other_layer=name).url, name == other_layer) for name in theirs]),
    ]
    sides = []
    for menu, own, name in zip(menus, (atlas, other), (layer, other_layer), strict=True):
        ring = layer_ring(own, name, view.pictures)
        sides.append(html.Div([menu, graph(ring, f"hue-ring-{own.name}", f"Hue ring of {own.name}")]))
    return card("Hue rings", html.Div(sides, className="columns"), about="Dashed frames or diamonds mark unsure hues.")


def _neurons(atlas: Atlas, other: Atlas, view: View, library: Library) -> html.Section:
    title, matching = "Neuron by neuron", matching_layers(atlas, other)
    if not matching:
        about = "These atlases have no layers of the same name and shape, so their neurons cannot be paired."
        return card(title, about=about)
    neurons = changes(atlas, view, library)
    offered = dict.fromkeys([None, *matching, view.layer])
    controls = [
        dropdown("Layer", [(name or "All layers", view.but(layer=name).url, name == view.layer) for name in offered]),
        dropdown("Sort", [(label, view.but(sort=key).url, key == view.sort) for key, label in SORTS.items()]),
        hue_arc("Hue, in either atlas"),
    ]
    body: Any = empty("No neuron matches", "Widen the arc, or choose another layer.")
    if len(neurons):
        sides = [html.Div(_scatter(other, view, neurons)), html.Div(_table(atlas, other, view, neurons))]
        body = html.Div(sides, className="columns uneven")
    csv = download_links({"CSV": download_url("changes.csv", view)})
    return card(title, html.Div(controls, className="toolbar"), body, about=_summary(neurons, view), actions=csv)


def _summary(neurons: pd.DataFrame, view: View) -> str:
    r = correlation(neurons.alpha_a, neurons.alpha_b)
    about = f"{len(neurons):,} neurons" + ("." if pd.isna(r) else f"; α correlates at r = {r:z.2f}.")
    if fates := ", ".join(f"{count:,} {fate}" for fate, count in neurons.fate.value_counts().items()):
        about += f" {fates.capitalize()}: these come first, and have no dot."
    if view.hue:
        in_a, in_b = (in_arc(neurons[[f"hue1_{side}", f"hue2_{side}"]], view.hue) for side in "ab")
        about += f" On this arc: {in_a.sum()} in A, {in_b.sum()} in B, {(in_a & in_b).sum()} in both."
    return about + " Pairing by number has a meaning only if one network came from the other, as in fine-tuning."


def _scatter(other: Atlas, view: View, neurons: pd.DataFrame) -> html.Figure:
    """Of very many dots, only those that moved most answer the pointer."""
    moved = neurons.loc[neurons.alpha_change.abs().dropna().nlargest(MOST_MARKERS).index]
    captions = [f"α {a:z.2f} in A, {b:z.2f} in B" for a, b in zip(moved.alpha_a, moved.alpha_b, strict=True)]
    linked = with_links(other, View(atlas=other.name, pictures=view.pictures), moved, captions)
    return graph(alpha_against_alpha(neurons.join(linked[["link", "picture", "caption"]])), "alpha", "α against α")


def _table(atlas: Atlas, other: Atlas, view: View, neurons: pd.DataFrame) -> Any:
    codes, layers = pd.factorize(neurons.layer)
    layers, units = layers.tolist(), (codes.tolist(), neurons.neuron.tolist())

    def side(letter: str, own: Atlas) -> GridColumn:
        hues = (rounded(neurons[f"hue{i}_{letter}"], 0) for i in (1, 2))
        doubts = neurons[f"hue_stable_{letter}"].isin([False]).astype(int).tolist()
        values = zip(*units, shown_alphas(neurons[f"alpha_{letter}"]), *hues, doubts, strict=True)
        templates = neuron_templates(own, View(atlas=own.name, pictures=view.pictures), layers)
        return GridColumn({"text": f"In {letter.upper()}"}, "GridSide", list(values), {"layers": templates}, 150)

    def heading(order: str | None, about: str | None = None) -> dict[str, Any]:
        return {"text": SORTS[order] + " ↓" * (order == view.sort), "href": view.but(sort=order).url, "about": about}

    names = [f"{layers[code]}:{n}" for code, n in zip(*units, strict=True)]
    change = neurons.alpha_change.astype(float).round(2).astype(object).mask(neurons.fate.notna(), neurons.fate)
    columns = [
        GridColumn({"text": "Neuron"}, "GridText", names, width=30 + 7 * min(26, max(map(len, names)))),
        side("a", atlas),
        side("b", other),
        GridColumn(heading(None), "GridNumber", change.tolist(), {"digits": 2, "signed": True}, 108),
        GridColumn(
            heading("-hue", HUE_CHANGE), "GridNumber", rounded(neurons.hue_change, 0), {"digits": 0, "unit": "°"}, 122
        ),
    ]
    return data_grid(columns, most_height="520px")
