"""The Dash app: one callback turns the URL into the parts of a page."""

import logging
import mimetypes
from html import escape
from typing import Any

import flask
import orjson
from dash import Dash, Input, Output, State, ctx, dcc, html, no_update
from plotly.utils import PlotlyJSONEncoder

from explorer.components.frame import SLOTS, Page, navigation, no_atlas, notice, old_atlas
from explorer.components.widgets import empty, hue_palette
from explorer.hosts import Hosts
from explorer.pages import MENU, PAGES
from explorer.routes import decisions, downloads, measuring, pictures, probes, words
from explorer.services.library import Library
from explorer.services.live import Live
from explorer.state.addresses import ASSETS
from explorer.state.resolve import fit, resolve, without_strays
from explorer.state.view import View
from precompute.errors import InputError, summary
from precompute.files import digest

POLICY = (
    "default-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; script-src 'self' 'unsafe-inline' 'unsafe-eval'"
)
LARGEST_CALLBACK = 2**16
WATCH_SECONDS = 1
LOST = "The explorer's server cannot be reached, so this page may be out of date. Trying again…"


def create_app(library: Library, hosts: Hosts | None = None, prefix: str = "/", framed: bool = False) -> Dash:
    """`prefix` is the app's root as the browser sees it. Only if `framed` may a page elsewhere show the app."""
    # Windows' registry can give these another type, and a browser then refuses them.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    app = Dash(
        __name__, title="Neuron Explorer", update_title=None, assets_folder=str(ASSETS), enable_mcp=False,
        routes_pathname_prefix="/", requests_pathname_prefix=prefix,
        meta_tags=[{"name": "viewport", "content": "width=device-width, initial-scale=1"}],
    )  # fmt: skip
    app.index_string = app.index_string.replace("<html>", '<html lang="en">').replace(
        "{%css%}", f'<base href="{escape(prefix)}">{{%css%}}<style>{hue_palette()}</style>'
    )
    app.renderer = "var renderer = new DashRenderer({callback_resolved: (_, {error}) => error && explorer.failed()});"
    slot = {name: html.Div(id=name) for name in SLOTS}
    app.layout = html.Div([
        dcc.Store(id="asked"), dcc.Store(id="shown"),
        html.P(LOST, id="lost", role="alert", hidden=True), slot["drawn"], slot["nav"], slot["notice"],
        html.Div([html.Aside(slot["side"]), html.Main([slot[name] for name in SLOTS[4:]])], id="page"),
    ])  # fmt: skip

    @app.callback(
        [Output(name, "children") for name in SLOTS], Output("shown", "data"),
        Input("asked", "data"), State("shown", "data"), prevent_initial_call=True, on_error=_fault,
    )  # fmt: skip
    def show(asked: dict[str, Any], shown: dict | None) -> list[Any]:
        slots, state = render(Live(library, may_work=asked["work"]), asked["url"])
        written = {name: _json(slots[name]) for name in SLOTS}
        state |= {"number": asked["number"], "digests": {name: digest(text) for name, text in written.items()}}
        before = (shown or {}).get("digests", {})
        return [
            *(no_update if before.get(n) == state["digests"][n] else orjson.Fragment(written[n]) for n in SLOTS),
            state,
        ]

    app.clientside_callback("shown => { explorer.shown(shown); }", Input("shown", "data"))
    _add_routes(app.server, library, hosts or Hosts(), POLICY + "; frame-ancestors 'self'" * (not framed))
    return app


def _json(content: Any) -> bytes:
    """Dash is handed finished JSON, as it would walk through every row of a table in Python to find components."""
    return orjson.dumps(content, PlotlyJSONEncoder().default, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)


def render(live: Live, url: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The content of each slot, and what the browser's own script needs to know."""
    (view, dropped), caveat = resolve(live.library, url), None
    try:
        if view.atlas is None and PAGES[view.page].NEEDS_ATLAS:
            page = no_atlas(live.library.data)
        elif PAGES[view.page].NEEDS_ATLAS:
            atlas = live.library.atlas(view.atlas)
            caveat = atlas.notice
            view, more = fit(live.library, atlas, view)
            dropped += more
            page = PAGES[view.page].page(atlas, view, live)
        else:
            view, more = without_strays(view)
            dropped += more
            page = PAGES[view.page].page(view, live)
    except InputError as error:
        page, live.pending = Page("Error", main=empty("This page cannot be shown", str(error))), False
    return _framed(live, view, page, dropped, caveat)


def _framed(
    live: Live, view: View, page: Page, dropped: list[str], caveat: str | None = None
) -> tuple[dict[str, Any], dict[str, Any]]:
    notes = [note for note in (notice(dropped), caveat and old_atlas(caveat)) if note is not None]
    slots = vars(page) | {
        "nav": navigation(view, MENU, live.library.names()),
        "notice": notes or None,
        "drawn": view.url,
    }
    work = {"pending": live.pending or page.watching, "pause": 0 if live.pending else WATCH_SECONDS}
    return slots, {"url": view.url, "title": page.title, "page": view.page} | work


def _fault(error: Exception) -> list[Any]:
    """A fault of the program: the page names it, and the log has its traceback."""
    asked, library = ctx.inputs["asked.data"], flask.current_app.extensions["library"]
    logging.getLogger(__name__).error("Could not show %s", asked["url"], exc_info=error)
    advice = f"{summary(error)}. This is a fault in the explorer. The server's log has the details."
    page = Page("Error", main=empty("This page cannot be shown", advice))
    slots, state = _framed(Live(library, may_work=False), resolve(library, asked["url"])[0], page, [])
    return [*(slots[name] for name in SLOTS), state | {"number": asked["number"]}]


def _add_routes(server: flask.Flask, library: Library, hosts: Hosts, policy: str) -> None:
    server.extensions["library"] = library
    for module in (pictures, probes, downloads, measuring, words, decisions):
        server.register_blueprint(module.routes)

    @server.before_request
    def guard() -> flask.Response | None:
        if flask.request.method == "POST":
            flask.request.max_content_length = LARGEST_CALLBACK
        refusal = hosts.refusal(flask.request.host, flask.request.args.get("key"))
        return flask.Response(refusal, 400, mimetype="text/plain") if refusal else None

    @server.after_request
    def finish(response: flask.Response) -> flask.Response:
        response.headers.update({"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff"})
        is_page = flask.request.endpoint == "/<path:path>"
        if is_page and response.status_code == 200 and flask.request.path.strip("/") not in PAGES:
            response.status_code = 404
        return response

    @server.errorhandler(InputError)
    def refuse(error: InputError) -> flask.Response:
        return flask.Response(str(error), 404 if flask.request.method == "GET" else 400, mimetype="text/plain")
