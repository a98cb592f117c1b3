"""Quick random moves, after each burst of which the screen must equal the address, and both a plain pandas query."""

import random
from io import BytesIO
from urllib.parse import parse_qs, urlsplit

import pandas as pd
import pytest

import precompute
from explorer.state.selection import rings
from tests import nets

BURSTS, MOVES = 30, 8
QUERIES = {
    **{name: f"selectivity == '{name}'" for name in ("non_color", "low_color", "color")},
    **{name: f"color_type == '{name}'" for name in ("single", "double")},
    "opponent": "opponent == True",
}
# Finds a place on the screen and acts on it in one step, as a page may be redrawn between two.
CLICK = """([selector, share]) => {
    const all = document.querySelectorAll(selector), one = all[Math.floor(share * all.length)];
    one?.click();
    return one && (one.value ?? one.textContent);
}"""
BOX = "selector => document.querySelector(selector)?.getBoundingClientRect().toJSON()"
SCREEN = """() => {
    const all = (selector, read) => [...document.querySelectorAll(selector)].map(read);
    const points = document.querySelector('.js-plotly-plot')?.data?.flatMap(trace => trace.customdata ?? []);
    return {
        ticked: all('.checklist.class input:checked', box => box.value),
        alpha: all('[aria-label="α"] [role=slider]', handle => +handle.ariaValueNow),
        ends: all('[aria-label="α"] [role=slider]', handle => [+handle.ariaValueMin, +handle.ariaValueMax])[0],
        hue: all('.hues [role=slider]', handle => +handle.ariaValueNow),
        menus: all('[aria-label=Atlas] button, [aria-label=Layer] button', button => button.textContent),
        tab: all('#head .tabs [aria-current=true]', tab => tab.textContent)[0],
        title: document.querySelector('h1').textContent,
        count: document.querySelector('#count')?.textContent,
        place: all('#head .steps a', link => link.textContent)[0],
        csv: all('#head a[download]', link => link.href)[0],
        links: points ? points.map(([link]) => link) : all('a.tile', tile => tile.getAttribute('href')),
    };
}"""


@pytest.fixture(scope="module")
def atlases(data, planted_images):
    """Two networks of the same shape, whose neurons have random hues and random weights of luminance."""

    def network(seed):
        chance = random.Random(seed)

        def half(sign):
            return nets.detector(chance.choice(range(0, 360, 30))) * chance.random() + sign * chance.random() ** 4

        return nets.filter_bank([nets.halves(half(1), half(-1) * chance.choice([0, 1, 1]), 6) for _ in range(36)])

    options = {"top": 9, "quiet": True} | nets.PLAIN
    return {
        f"mixed{i}": precompute.build(network(i), planted_images, out=data / f"mixed{i}", **options) for i in (0, 1)
    }


def inside(x, y, corners):
    sides = zip(corners, corners[1:] + corners[:1], strict=True)
    return sum((b > y) != (d > y) and x < a + (y - b) * (c - a) / (d - b) for (a, b), (c, d) in sides) % 2 == 1


def numbers(text):
    return [float(number) for number in text.split(",")]


def expected(atlas, query):
    neurons, view = atlas.neurons, query.get("view", ["grid"])[0]
    if "class" in query:
        neurons = neurons.query(" or ".join(QUERIES[name] for name in query["class"][0].split(",")))
    if "alpha" in query:
        neurons = neurons.query("{} <= alpha <= {}".format(*numbers(query["alpha"][0])))
    if "hue" in query:
        start, stop = numbers(query["hue"][0])
        neurons = neurons.query(f"{start} <= hue1 <= {stop} or {start} <= hue2 <= {stop}")
    double = atlas.neurons.query("color_type == 'double'")[["hue1", "hue2"]]
    places = {
        "scatter": pd.DataFrame({"x": double.min(axis=1), "y": double.max(axis=1)}),
        "ring": rings(atlas, None).spots,
    }
    for kind, *corners in (lasso.split("_") for lasso in query.get("lasso", [])):
        caught = [spot.Index for spot in places[kind].itertuples() if inside(spot.x, spot.y, [*map(numbers, corners)])]
        neurons = neurons[neurons.index.isin(caught)]
    return neurons.query({"grid": "neuron >= 0", "ring": "hue1.notna()", "scatter": "color_type == 'double'"}[view])


def address(page):
    url = urlsplit(page.evaluate("location.href"))
    return url.path, parse_qs(url.query)


def move(page, chance):
    """Makes a move and, where its outcome is known beforehand, checks that it is not lost. Returns its kind."""
    path, before = address(page)
    own = ["tick", "tick", "slide", "lasso", "view"] if path == "/browse" else ["step"] * 3
    kind = chance.choice([*own, "open", "atlas", "back", "forward"])
    if kind == "tick":
        name = page.evaluate(CLICK, [f".class input[value={chance.choice([*QUERIES])}]", 0])
        was, now = ({*query.get("class", [""])[0].split(",")} - {""} for query in (before, address(page)[1]))
        assert now == was ^ ({name} if name else set())
    elif kind == "view":
        page.evaluate(CLICK, ["#head .tabs:first-child a:nth-child(-n+3)", chance.random()])
        after = address(page)[1]
        assert all(sorted(after.get(n, [""])[0]) == sorted(before.get(n, [""])[0]) for n in ("class", "atlas")), (
            before,
            after,
        )
    elif kind == "slide" and (
        box := page.evaluate(BOX, chance.choice(['[aria-label="α"]', ".hues"]) + " .dash-slider-track")
    ):
        start = chance.choice([0.02, 0.98])
        sweep(page, box, [(start, 0.5), ((3 * start + chance.random()) / 4, 0.5), ((start + chance.random()) / 2, 0.5)])
    elif kind == "lasso" and (box := page.evaluate(BOX, "#main figure:has(.scatterlayer)")):
        left, right = chance.uniform(0.02, 0.45), chance.uniform(0.55, 0.98)
        sweep(page, box, [(left, 0.05), (right, 0.06), (right, chance.uniform(0.5, 0.9)), (left, 0.9)])
    elif kind == "open" and path == "/neuron":
        page.evaluate(CLICK, ["#head .steps a:first-child", 0])
    elif kind == "open" and (links := page.evaluate(SCREEN)["links"]):
        page.evaluate("link => explorer.follow(link)", chance.choice(links))
    elif kind == "step":
        page.keyboard.press(chance.choice(["ArrowLeft", "ArrowRight"]))
    elif kind == "atlas":
        in_list = path == "/browse" and page.locator("#drawn").text_content().startswith("browse")
        page.get_by_role("group", name="Atlas").locator("button").dispatch_event("click")
        page.get_by_role("option", name="mixed", selected=False).dispatch_event("click")
        assert not in_list or sorted(address(page)[1].get("class", [""])[0]) == sorted(before.get("class", [""])[0])
    elif kind in ("back", "forward") and page.evaluate(f"navigation.canGo{kind.title()}"):
        page.evaluate(f"navigation.{kind}().finished.then(() => null)")
    else:
        return None
    return kind


def sweep(page, box, shares):
    for i, (x, y) in enumerate(shares):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        if i == 0:
            page.mouse.down()
    page.mouse.up()


def check(page, atlases):
    page.wait_for_function("!document.querySelector('#main figure:not(:has(.main-svg)), #main .dash-graph--pending')")
    (path, query), screen = address(page), page.evaluate(SCREEN)
    wanted = expected(atlases[query["atlas"][0]], query).neuron.tolist()
    if path == "/neuron":
        n = int(query["n"][0])
        assert screen["title"] == f"cells:{n}" and screen["menus"][0] == query["atlas"][0]
        assert n not in wanted or screen["place"].startswith(f"{wanted.index(n) + 1} of {len(wanted)} ")
        return len(wanted)
    low, high = screen["ends"]
    assert screen["ticked"] == ",".join(query.get("class", [])).split(",") or not ("class" in query or screen["ticked"])
    assert screen["alpha"] == [min(high, max(low, end)) for end in numbers(query.get("alpha", ["-9,9"])[0])]
    assert screen["hue"] == numbers(query.get("hue", ["0,360"])[0])
    assert screen["menus"] == [query["atlas"][0], "cells"]
    assert screen["tab"] == {"grid": "Grid", "ring": "Hue ring", "scatter": "Opponency"}[query.get("view", ["grid"])[0]]
    assert int(screen["count"].split()[0]) == len(wanted)
    assert sorted({int(parse_qs(urlsplit(link).query)["n"][0]) for link in screen["links"]}) == wanted
    downloaded = pd.read_csv(BytesIO(page.request.get(screen["csv"]).body())).neuron.tolist() if screen["csv"] else []
    assert downloaded == wanted
    return len(wanted)


@pytest.mark.slow
def test_the_screen_equals_the_address_after_quick_random_moves(visit, atlases):
    chance, made, sizes = random.Random(0), [], set()
    page = visit("/browse?atlas=mixed0&layer=cells&view=ring")
    # Which moves are possible depends on timing, so a walk that has seen too few lists goes on.
    while len(made) < BURSTS * MOVES * (1 if len(sizes) > 5 else 4):
        goal = len(made) + MOVES
        while len(made) < goal:
            if kind := move(page, chance):
                made.append(kind)
                page.wait_for_timeout(chance.choice([0, 0, 0, 30, 150]))
        page.wait_for_function("['ready', 'working'].includes(document.body.dataset.state)")
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done, 50)))")
        sizes.add(size := check(page, atlases))
        if size < 3:
            page.evaluate(CLICK, [".chips a:last-child", 0])
    assert len({*made}) == 9 and len(sizes) > 5
