"""Every table and figure of the paper, for this network. Without `live`, it is drawn for readers with no server."""

from typing import Any

from dash import html

from explorer.components.finding import Finding
from explorer.components.findings import findings, layer_figures, profile, profiles_beside_paper, sheets
from explorer.components.frame import Page
from explorer.components.measuring import offer
from explorer.components.widgets import (
    card,
    depth_graphs,
    download_links,
    dropdown,
    empty,
    graph,
    neuron_list,
    picture_switch,
    table,
    tabs,
)
from explorer.components.wording import describe_atlas, describe_depths
from explorer.services.live import Live
from explorer.services.measuring import is_measuring
from explorer.state.addresses import download_url
from explorer.state.view import View
from precompute.atlas.reading import Atlas
from precompute.population import paper

NEEDS_ATLAS = True
PARAMS = ("layer", "paper")


def choices(atlas: Atlas, view: View) -> dict:
    return {}


def page(atlas: Atlas, view: View, live: Live | None) -> Page:
    watching = is_measuring(atlas)  # asked first: work that ends meanwhile is then seen at the next look
    titles = {False: "This network", True: "Beside the paper"}
    beside = tabs((title, view.but(paper=on).url, on == view.paper) for on, title in titles.items())
    report = download_links({"Report": download_url("report.html", view.but(layer=None))}) if live else None
    head = [
        html.Div([html.H1("Findings"), html.Div([report, beside], className="toolbar")], className="bar"),
        html.P(f"The analyses of Rafegas & Vanrell for {describe_atlas(atlas)}.", className="lead"),
    ]
    shown = [found for found in findings(atlas) if (view.paper or not found.beside) and (live or not found.lacks)]
    cards = html.Div([_depth(atlas, view), *(_card(atlas, found, view) for found in shown)], className="columns cards")
    return Page("Findings", head=head, main=cards, more=_layer(atlas, view, live), watching=watching)


def _card(atlas: Atlas, found: Finding, view: View) -> html.Section:
    parts: list[Any] = [
        found.figure and graph(found.figure, found.name, found.title),
        found.cells and table(*found.cells),
        found.lacks and offer(atlas, found.lacks),
    ]
    if view.paper and found.paper:
        parts += [html.H3(f"The paper: {paper.NAME}"), table(*found.paper)]
    csv = None if found.table is None else _csv(found.name, view)
    return card(found.title, *parts, about=found.text, actions=csv, wide=found.wide and not found.lacks)


def _csv(name: str, view: View) -> html.Span:
    return download_links({"CSV": download_url(f"findings-{name}.csv", view.to(""))})


def _depth(atlas: Atlas, view: View) -> html.Section:
    about, networks = describe_depths([atlas]), {"this network": profile(atlas)}
    if view.paper:
        networks = profiles_beside_paper(atlas)
        about += (
            f" This atlas keeps the best {atlas.settings['top']} of {atlas.manifest['image_count']:,} images; "
            f"the paper has {paper.NAME}, and keeps 100. A milder selection changes the shares, and no interval "
            "covers that. As in the paper, color suppressed neurons count as non color here."
        )
    return card("Class shares by depth", depth_graphs(networks), about=about, actions=_csv("depth", view), wide=True)


def _layer(atlas: Atlas, view: View, live: Live | None) -> html.Section:
    layer = view.layer or next(iter(atlas.geometry))
    drawn = layer_figures(atlas, layer, pictures=view.pictures)
    figures: list[Any] = [graph(figure, name, f"{name} of {layer}") for name, figure in drawn.items()]
    if len(figures) == 1:
        figures.append(empty("No axes", f"{layer} has no double color neurons."))
    groups = [
        part
        for title, group in sheets(atlas, layer)
        for part in (html.H3(title), neuron_list(atlas, view.to(""), group, "sheet"))
    ]
    layers = dropdown("Layer", [(name, view.but(layer=name).url, name == layer) for name in atlas.geometry])
    return card(
        "One layer's hues, axes and neurons (Figs. 6–8)",
        html.Div(figures, className="columns"),
        html.Div(groups, className="sheets"),
        about="Dashed frames, diamonds and hollow dots mark unsure hues.",
        actions=html.Div([live and picture_switch(atlas, view.but(layer=layer)), layers], className="toolbar"),
    )
