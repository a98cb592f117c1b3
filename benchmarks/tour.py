"""Every feature that reads an atlas, used once by command, in Python and in the browser, as a user first meets it."""

from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory

import precompute
from benchmarks.atlas import command
from benchmarks.baseline import forward_seconds, report, seconds
from benchmarks.browser import DRAWN, SEEN, go
from benchmarks.harness import chromium, serving, settled
from explorer import plot
from explorer.pages.panels import PANELS
from explorer.state.view import View
from precompute.atlas.reading import Atlas
from precompute.probes.request import NAMES

BLINDED_IMAGES = 16


def run(atlas: Atlas) -> None:
    """The neuron is a color neuron of a layer in the middle."""
    forward, layers = forward_seconds(atlas.settings["model"]), [*atlas.geometry]
    own = atlas.neurons[atlas.neurons.layer == layers[len(layers) // 2]]
    neuron = own.nlargest(1, "alpha").iloc[0]

    def timed(what: str, action: Callable[[], object]) -> None:
        report(what, seconds(action), forward, "F")

    with TemporaryDirectory() as out:
        for name in ("report", "publish"):
            timed(
                f"command: {name}", partial(command, atlas.folder, "--out", f"{out}/{name}", module=f"explorer.{name}")
            )

    atlas = precompute.open_atlas(atlas.folder)
    calls: dict[str, Callable[[], object]] = {
        "open_atlas": partial(precompute.open_atlas, atlas.folder),
        "patch_images": partial(atlas.patch_images, neuron.layer, neuron.neuron),
        "plot.hue_ring": partial(plot.hue_ring, atlas, own),
        "plot.finding": partial(plot.finding, atlas, "hues"),
        "loading the model": lambda: atlas.engine,
        **{f"probe {name}": partial(precompute.probe, atlas, name, neuron, quiet=True) for name in NAMES},
    }
    if atlas.has("words"):
        calls |= {
            f"search {text}": partial(precompute.search, atlas, text) for text in ("sky", "a red bus", "a wet dog")
        }
    if atlas.images.label.notna().any():
        calls["ablate"] = partial(precompute.ablate, atlas, own[:20], max_images=BLINDED_IMAGES, quiet=True)
    for name, call in calls.items():
        timed(f"Python: {name}", call)

    browse, one = View("browse", atlas.name, neuron.layer), View("neuron", atlas.name, neuron.layer, int(neuron.neuron))
    views = [browse.but(layer=layers[-1]), *(browse.but(view=kind) for kind in ("ring", "scatter", "table", "map"))]
    views += [browse.but(q="a red bus")] * atlas.has("words")
    views += [one.but(probe=name) for name in PANELS] + [one.but(probe="gray", drive=True)]
    views += [browse.to(page) for page in ("findings", "decisions")]
    views += [browse.to("image", image=0), browse.to("compare", other=atlas.name)]
    with chromium() as browser, serving(atlas.folder) as (address, _):
        assert browser, "no browser"
        page = browser.new_page()
        timed("browser: the overview", lambda: (page.goto(address), settled(page)))
        for view in views:
            report(f"browser: {view.but(atlas=None).url}", go(page, view, f"{DRAWN} && {SEEN}"), forward, "F")
