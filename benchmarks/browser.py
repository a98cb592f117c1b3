"""The explorer in Chromium, against a blank Dash page. Times are taken inside the page, up to a painted frame."""

import statistics
import time
from itertools import cycle

from playwright.sync_api import Browser, Page

from benchmarks.baseline import forward_seconds, report
from benchmarks.harness import chromium, listening, serving, settled
from explorer.state.view import View
from precompute.atlas.reading import Atlas

REPEATS = 7
UNTIL = """async ([action, condition]) => {
    const start = action ? performance.now() : 0;
    eval(action);
    while (!eval(condition)) {
        if (await new Promise(requestAnimationFrame) - start > 300_000) throw new Error(`never met: ${condition}`);
    }
    for (const crowd of document.querySelectorAll("image[*|href^='data:image/svg']")) {
        await crowd.decode().then(() => new Promise(requestAnimationFrame));
    }
    await new Promise(done => setTimeout(done));
    return (performance.now() - start) / 1000;
}"""
READY = "document.body.dataset.state == 'ready'"
# Figures and tables beyond the screen are drawn afterwards.
DRAWN = f"""{READY} && [...document.querySelectorAll("figure[data-name], .data-grid")].every(
    part => part.querySelector(".trace, .hm, .ag-cell") || part.getBoundingClientRect().top >= innerHeight)"""
SEEN = """[...document.images].every(
    image => image.complete || image.getBoundingClientRect().top > innerHeight)"""
REPLIES = """performance.getEntriesByType("resource").filter(entry => entry.name.includes("update-component"))
    .reduce((sum, entry) => sum + entry.duration / 1000, 0)"""
SCROLL = """async () => {
    const frames = [];
    for (let last = await new Promise(requestAnimationFrame); frames.length < 400; ) {
        scrollBy(0, 80);
        const now = await new Promise(requestAnimationFrame);
        frames.push((now - last) / 1000);
        last = now;
    }
    return frames;
}"""


def until(page: Page, action: str, condition: str) -> float:
    return page.evaluate(UNTIL, [action, condition])


def load(browser: Browser, url: str, condition: str, repeats: int = REPEATS) -> float:
    """With an empty browser cache each time."""
    times = []
    for _ in range(repeats):
        with browser.new_page() as page:
            page.goto(url, wait_until="domcontentloaded")
            times.append(until(page, "", condition))
    return statistics.median(times)


def go(page: Page, view: View, condition: str = READY) -> float:
    return until(page, f"explorer.go({view.url!r})", condition)


def run(atlas: Atlas) -> None:
    forward = forward_seconds(atlas.settings["model"])
    with (
        chromium() as browser,
        listening("-m", "benchmarks.blank") as (blank, _),
        serving(atlas.folder) as (address, _),
    ):
        assert browser, "no browser"
        blank_load = load(browser, blank, "document.querySelector('.js-line')")
        with browser.new_page() as page:
            page.goto(blank, wait_until="networkidle")
            clicks = (until(page, "ask.click()", f"answer.textContent == {i + 1}") for i in range(40))
            trip = statistics.median(clicks)
            page.evaluate("document.body.style.height = '50000px'")
            frame = sorted(page.evaluate(SCROLL))[380]
        report("blank page", blank_load, blank_load, "loads")
        report("empty callback", trip, trip, "trips")
        widest = View("browse", atlas.name, atlas.layers.layer[atlas.layers.channels.idxmax()])
        usable = f"document.querySelector('.tile img') && {SEEN}"
        report(f"load {widest.url}", load(browser, address + widest.url, usable), blank_load, "loads")
        page = browser.new_page()
        page.goto(address)
        _pages(settled(page), atlas, widest, trip, frame)
        _probes(page, atlas, forward, trip)
        other = browser.new_page()
        other.goto(address + widest.url)
        go(page, widest.to("neuron", layer=widest.layer, n=10, probe="hue"), "document.querySelector('#more .js-line')")
        report("filter change while a probe runs", _filter_change(settled(other), widest), trip, "trips")


def _filter_change(page: Page, view: View) -> float:
    classes = cycle(["color", "low_color", "non_color"])
    times = []
    for _ in range(12):
        times.append(go(page, view.but(classes=(next(classes),))))
        time.sleep(0.4)
    return statistics.median(times)


def _pages(page: Page, atlas: Atlas, widest: View, trip: float, frame: float) -> None:
    for view in (widest, widest.but(layer=None)):
        report(f"filter change, {view.layer or 'all layers'}", _filter_change(page, view), trip, "trips")
    views = [widest.but(view=kind) for kind in ("ring", "scatter", "table")] + [widest.but(layer=None, view="ring")]
    views += [
        widest.to(""),
        widest.but(page="neuron", n=3, probe="gray"),
        widest.to("findings"),
        widest.to("image", image=0),
    ]
    views += [widest.to("compare", other=atlas.name)]
    for view in views:
        times = []
        for _ in range(1 + REPEATS):
            go(page, widest)
            time.sleep(0.4)
            times.append(go(page, view, DRAWN))
        report(f"open {view.url}", statistics.median(times[1:]), trip, "trips", f"{times[0]:.1f} s the first time")
    go(page, widest.but(layer=None))
    frames = sorted(page.evaluate(SCROLL))
    report("scrolling all neurons, 95th percentile frame", frames[380], frame, "frames of a blank page")


def _probes(page: Page, atlas: Atlas, forward: float, trip: float) -> None:
    """The model is loaded first, and every neuron is new to the cache."""
    living = atlas.neurons.dropna(subset="alpha").groupby("layer", sort=False).neuron
    views = [View("neuron", atlas.name, layer, int(n)) for layer, n in living.nth(4).set_axis([*living.groups]).items()]
    go(page, cached := views[0].but(probe="gray"))
    for view in views[:: max(1, len(views) // 8)]:
        go(page, view.to("browse", layer=view.layer))
        time.sleep(0.5)
        first = go(page, view.but(probe="hue"), "document.querySelector('#more .js-line')")
        report(f"first curve of hue rotation, {view.layer}", first, forward, "F")
    drawn, replies = [], []
    for _ in range(REPEATS):
        go(page, cached.to("browse", layer=cached.layer))
        time.sleep(0.4)
        page.evaluate("performance.clearResourceTimings()")
        drawn.append(go(page, cached))
        replies.append(page.evaluate(REPLIES))
    report("cached probe, the server's reply", statistics.median(replies), trip, "trips")
    report("cached probe, drawn", statistics.median(drawn), trip, "trips")
