"""The explorer's own pages as plain data that need no server. site.js draws them with the explorer's scripts."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from dash.development.base_component import Component

from explorer.state.view import View, parse

ADDRESSES = {"href", "link", "src", "image", "source"}  # the keys under which components and figures keep one
Locate = Callable[[View], Any]  # where a page, picture or download is to be found; None if nowhere


def freeze(part: Any, locate: Locate) -> Any:
    """Every address is replaced, so that a picture gets out only through `locate`."""
    if isinstance(part, Component):
        return _component(part.to_plotly_json(), locate)
    if isinstance(part, dict):
        return {key: _setting(part, key, locate) for key in part}
    if isinstance(part, list | tuple):
        return [item if isinstance(item, float | int | str) else freeze(item, locate) for item in part]
    return part


def _component(component: dict[str, Any], locate: Locate) -> dict[str, Any] | None:
    name, props = component["type"], component["props"]
    if component["namespace"] == "dash_html_components":
        return (
            _download(props, locate) if "download" in props else {"tag": name.lower(), "props": freeze(props, locate)}
        )
    if name != "Widget":
        raise TypeError(f"A published page cannot hold a {name}, which only Dash can draw.")
    kind, settings = props["kind"], props["settings"]
    if kind == "Select":
        choices = [(label, to, on) for label, url, on in settings["choices"] if (to := _at(url, locate))]
        return {"kind": kind, "props": settings | {"choices": choices}} if choices else None
    if kind == "Neurons":
        return {"kind": kind, "props": settings | {"layers": _by_number(settings, locate)}}
    return {"kind": kind, "props": freeze(settings, locate)}


def _download(link: dict[str, Any], locate: Locate) -> dict[str, Any] | None:
    """It keeps its name, which an address of data lacks."""
    view = _view(link["href"])
    props = {"children": link["children"], "download": view.page.removeprefix("download/").removeprefix("findings-")}
    return {"tag": "a", "props": props | {"href": href}} if (href := locate(view)) else None


def _setting(owner: dict[str, Any], key: str, locate: Locate) -> Any:
    value = owner[key]
    if key == "customdata" and owner.get("hoverinfo") == "none":  # a figure's neurons
        return [[_at(link, locate), _at(picture, locate), caption] for link, picture, caption in value]
    is_address = key in ADDRESSES or (key == "name" and owner.get("captureevents"))
    return _at(value, locate) if is_address and isinstance(value, str) else freeze(value, locate)


def _by_number(listed: dict[str, Any], locate: Locate) -> list[dict[str, Any]]:
    """Each layer's templates of addresses become tables, since not every neuron's picture may be shown."""
    layers = []
    for code, layer in enumerate(listed["layers"]):
        numbers = [int(n) for n, own in zip(listed["neuron"], listed["layer"], strict=True) if own == code]
        views = {key: _view(layer[key]) for key in ("link", "image")}
        layers.append(layer | {key: {n: locate(view.but(n=n)) for n in numbers} for key, view in views.items()})
    return layers


def _at(url: str | None, locate: Locate) -> Any:
    return url and locate(_view(url))


@lru_cache(2**14)
def _view(url: str) -> View:
    return parse(url)[0]
