"""One filtered set of neurons, in several views."""

from typing import Any

import pandas as pd
from dash import html

from explorer.components import words
from explorer.components.frame import Page
from explorer.components.glossary import GLOSSARY
from explorer.components.grid import GridColumn, data_grid
from explorer.components.widgets import (
    card,
    download_links,
    dropdown,
    empty,
    graph,
    neuron_list,
    neuron_templates,
    picture_switch,
    progress,
    rounded,
    tabs,
    term,
)
from explorer.components.wording import class_names, describe_field, shown_alphas, with_links
from explorer.figures.neurons import hue_ring, opponency_scatter, similarity_grid, with_lasso
from explorer.figures.style import Figure, unsure
from explorer.pages.blinding import blind_link, blinding_card
from explorer.pages.filters import chips, clear_link, filters, offered
from explorer.services.layer_map import build_map
from explorer.services.live import Live
from explorer.services.subject import Subject
from explorer.state.addresses import download_url
from explorer.state.selection import (
    FILTERS,
    HUE_SORTS,
    axes,
    cleared,
    filtered,
    hue_pairs,
    in_layer,
    rings,
    select,
    spots,
)
from explorer.state.view import View
from precompute.atlas.reading import Atlas
from precompute.errors import InputError

NEEDS_ATLAS = True
PARAMS = ("layer", *FILTERS, "sort", "view", "blind")
VIEWS = {"grid": "Grid", "ring": "Hue ring", "scatter": "Opponency", "table": "Table", "map": "Map"}
PLACED = {"ring": "neurons with a hue", "scatter": "double color neurons", "map": "living neurons"}  # in each figure
FILE_NAMES = {"ring": "hue-ring", "scatter": "opponency", "map": "map"}
ABOUT = {
    "ring": "Single color neurons stand outside the ring. The others stand inside it twice, once for each hue, joined "
    "by a chord that is strong if they are opponent. On one layer's ring, ticks mark the exact hues.",
    "scatter": "Each dot is a double color neuron. On the dashed line its two hues are exact opposites; within the "
    "band it is opponent. Circles mark the groups that form axes.",
    "map": "Neighbours respond to each other's top patches. Only nearness has a meaning, not direction.",
}
FILES = {"CSV": "neurons.csv", "Parquet": "neurons.parquet", "Features": "features.zip"}


def choices(atlas: Atlas, view: View) -> dict:
    return {"view": VIEWS}


def page(atlas: Atlas, view: View, live: Live | None) -> Page:
    """Without `live` it is drawn for readers with no server, who have neither the map nor a lasso."""
    kind = view.view or "grid"
    if live and (waiting := words.waiting(atlas, view, live)):
        return _frame(atlas, view, None, waiting)
    if live and (kind == "map" or "map" in dict(view.lasso)) and (waiting := _wait_for_map(atlas, view, live)):
        return _frame(atlas, view, None, waiting)
    neurons = select(atlas, view)
    if neurons.empty and not (kind in dict(view.lasso) and len(select(atlas, view.without_lasso(kind)))):
        main = _nothing(atlas, view)
    elif kind in PLACED:
        main = _plotted(atlas, view, neurons, lasso=live is not None)
    else:
        main = (_table if kind == "table" else _grid)(atlas, view, neurons)
    if not live:
        return Page(view.layer or "All layers", main=main)
    blinded = blinding_card(Subject(atlas, view, live), neurons) if view.blind and len(neurons) else None
    return _frame(atlas, view, len(neurons), main, blinded)


def _frame(atlas: Atlas, view: View, count: int | None, main: Any, above: Any = None) -> Page:
    """Without a count the selection is not known yet, and there is nothing to download."""
    kind, title, total = view.view or "grid", view.layer or "All layers", len(in_layer(atlas, view.layer))
    counted = "" if count is None else f"{count:,} of {total:,} neurons" if count < total else f"{total:,} neurons"
    field = view.layer and html.Small(term(describe_field(atlas.geometry[view.layer]), GLOSSARY["Field"]))
    files = download_links({label: download_url(file, view) for label, file in FILES.items()}) if count else None
    views = [
        (label, view.but(view=None if name == "grid" else name).url, name == kind) for name, label in VIEWS.items()
    ]
    blind = blind_link(view) if count and not view.blind else None
    settings = [dropdown("Sort", _sorts(atlas, view)) if kind == "grid" else None, picture_switch(atlas, view)]
    head = [
        html.Div(
            [html.H1([title, html.Small(counted, id="count"), field]), html.Div([blind, files], className="toolbar")],
            className="bar",
        ),
        html.Div([tabs(views), chips(view), html.Div(settings, className="toolbar")], className="bar"),
        None if count is None else words.search_note(atlas, view),
        above,
    ]
    return Page(title, side=filters(atlas, view, count is not None), head=head, main=main)


def _nothing(atlas: Atlas, view: View) -> html.Div:
    clear = None if view == cleared(view) else clear_link(view, "button")
    if view.view in PLACED and len(filtered(atlas, view)):
        return empty(f"No {PLACED[view.view]} here", f"This figure has a place only for {PLACED[view.view]}.", clear)
    return empty("No neuron matches", "The filters leave nothing to show here.", clear)


def _wait_for_map(atlas: Atlas, view: View, live: Live) -> Any:
    """What to show until the layer's map is ready; None once it is."""
    if not view.layer:
        links = [html.A(name, href=view.but(layer=name).url, className="button") for name in atlas.geometry]
        advice = "The map lays out the neurons of one layer by similarity."
        return empty("Choose a layer", advice, html.Div(links, className="steps"))
    try:
        state = build_map(atlas, view.layer, live)
    except InputError as error:
        return empty("No similarity map", str(error))
    about = "The map needs one more pass over the layer's images. It is kept for next time."
    return state and card(None, html.Div(progress(state, "batches of images"), className="waiting"), about=about)


def _links(view: View) -> View:
    """A neuron's page remembers the filters, for its previous and next."""
    return view.but(across=view.layer is None)


def _sorts(atlas: Atlas, view: View) -> list[tuple[str, str, bool]]:
    labels = {word: word.capitalize() for word in HUE_SORTS} | {
        word: c.label for word, c in offered(atlas, view).items() if not c.choices
    }
    plain = ("Best match", "Worst match") if view.q or view.like else ("Number", "Number, last first")
    orders: dict[str | None, str] = dict(zip((None, "-number"), plain, strict=True))
    for word, label in labels.items():
        orders |= {f"-{word}": f"{label}, high to low", word: f"{label}, low to high"}
    if view.sort not in (*orders, "number"):
        orders[view.sort] = "Number (this layer has no values to sort by)"
    return [(label, view.but(sort=key).url, key == view.sort) for key, label in orders.items()]


def _grid(atlas: Atlas, view: View, neurons: pd.DataFrame) -> Any:
    return neuron_list(atlas, _links(view), neurons, "grid", words.tile_notes(neurons))


def _table(atlas: Atlas, view: View, neurons: pd.DataFrame) -> html.Section:
    def sorting(word: str, label: str, about: str | None, first: str = "") -> dict[str, Any]:
        order = view.sort or "number"
        arrow, then = {word: (" ↑", f"-{word}"), f"-{word}": (" ↓", word)}.get(order, ("", first + word))
        return {"text": label + arrow, "about": about, "href": view.but(sort=then).url}

    def hues(column: str) -> list:
        return list(zip(rounded(neurons[column], 0), unsure(neurons).tolist(), strict=True))

    first = {"text": "Neuron"} if view.q or view.like else sorting("number", "Neuron", None)
    codes, layers = pd.factorize(neurons.layer)
    units = zip(codes.tolist(), neurons.neuron.tolist(), neurons.alpha.notna(), neurons["name"].fillna(""), strict=True)
    templates = {"layers": neuron_templates(atlas, _links(view), layers)}
    width = 90 + 7 * min(26, max(map(len, layers)) + 2) + 60 * bool(neurons["name"].notna().any())
    columns = [
        GridColumn(first, "GridNeuron", list(units), templates, width),
        GridColumn({"text": "Class"}, "GridText", class_names(neurons).tolist(), {"glossary": GLOSSARY}, 140),
        *words.grid_columns(neurons),
        GridColumn(sorting("hue", "Hue", GLOSSARY["Hue"]), "GridHue", hues("hue1")),
        GridColumn({"text": "Second hue"}, "GridHue", hues("hue2")),
        GridColumn(
            sorting("deviation", "Deviation", GLOSSARY["Deviation"]),
            "GridNumber",
            rounded(neurons.deviation, 0),
            {"digits": 0, "unit": "°"},
        ),
    ]
    for word, column in offered(atlas, view).items():
        values, width = neurons[column.name], max(80, 40 + 7 * len(column.label))
        if column.choices:
            names = values.astype(str).str.lower().map(column.choices).fillna("").tolist()
            columns.append(GridColumn({"text": column.label, "about": column.meaning}, "GridText", names, width=140))
            continue
        angle = column.unit == "°"
        digits = 0 if angle or pd.api.types.is_integer_dtype(values) else 2 if values.abs().max() > 0.2 else 4
        heading, settings = sorting(word, column.label, column.meaning, "-"), {"digits": digits, "unit": "°" * angle}
        shown = shown_alphas(values) if word == "alpha" else rounded(values, digits)
        columns.append(GridColumn(heading, "GridNumber", shown, settings, width))
    about = "A feature that rests on few patches may show single images."
    patches = rounded(neurons.feature_patches, 0)
    columns.append(GridColumn({"text": "Feature patches", "about": about}, "GridNumber", patches, {"digits": 0}, 120))
    return card(None, data_grid(columns))


def _figure(atlas: Atlas, view: View, neurons: pd.DataFrame) -> Figure:
    linked = with_links(atlas, _links(view), neurons)
    if view.view == "ring":
        links = {name: view.without_lasso("ring").but(layer=name).url for name in atlas.geometry}
        return hue_ring(linked, rings(atlas, view.layer), links=links)
    if view.view == "scatter":
        return opponency_scatter(linked, hue_pairs(neurons), axes(atlas, view.layer))
    return similarity_grid(linked, spots(atlas, view.layer, "map"))


def _plotted(atlas: Atlas, view: View, neurons: pd.DataFrame, lasso: bool) -> html.Section:
    kind, figure, how = str(view.view), _figure(atlas, view, neurons), None
    notes = [ABOUT[kind]]
    if unplaced := len(filtered(atlas, view)) - len(neurons):
        notes.append(f"Only {PLACED[kind]} have a place here, which leaves out {unplaced:,}.")
    if doubtful := unsure(neurons).sum():
        marks = "Hollow dots" if kind == "scatter" else "Dashed frames" if figure["layout"]["images"] else "Diamonds"
        notes.append(f"{marks} mark the {doubtful:,} with unsure hues.")
    if lasso:
        places = spots(atlas, view.layer, kind)
        outside = select(atlas, view.without_lasso(kind)).index.difference(neurons.index)
        figure = with_lasso(figure, kind, dict(view.lasso).get(kind), places[places.index.isin(outside)])
        notes += [f"Gray marks are the {len(outside):,} outside the lasso."] * bool(len(outside))
        hint = html.Span("Hover to see a neuron, click to open it, or drag a lasso.", className="for-mouse")
        button = html.Button("Draw a lasso", className="for-touch", **{"data-action": "lasso"})
        how = html.Div([hint, button], className="about how")
    return card(None, how, graph(figure, FILE_NAMES[kind], ABOUT[kind]), html.P(" ".join(notes), className="about"))
