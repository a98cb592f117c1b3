"""Findings, the Image page, the map and comparisons."""

import json
import re
import shutil
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from playwright.sync_api import expect
from plotly.io.json import to_json_plotly

import precompute
from benchmarks.baseline import ROOT
from benchmarks.harness import settled
from explorer.components.findings import findings, layer_figures, profile
from explorer.components.tables import axis_cells
from explorer.components.wording import alpha_text
from explorer.figures.neurons import opponency_scatter
from explorer.pages import browse
from explorer.state.selection import hue_pairs
from explorer.state.view import View
from precompute import measurements
from precompute.files import byte_cache
from precompute.measurements.declaration import REAL, TEXT, Column
from precompute.population.axes import emergent_axes
from precompute.population.comparison import compare_neurons, most_changed_first
from tests import nets
from tests.explorer.conftest import Client
from tests.explorer.test_browser import click, press, tick


def table(client, url):
    return pd.read_csv(BytesIO(client.http.get(url).data))


@pytest.fixture(scope="module")
def retuned(data, planted_images):
    """The planted network, with its red detector turned to yellow."""
    net = nets.planted()
    net.conv.weight.data[nets.SEAM] = net.conv.weight.new_tensor(nets.detector(90))[:, None, None]
    return precompute.build(
        net, planted_images, out=data / "retuned", top=9, indices="symmetry,hue-tuning", quiet=True, **nets.PLAIN
    )


def test_figures_are_valid_plotly(retuned):
    figures = [found.figure for found in findings(retuned) if found.figure] + [
        *layer_figures(retuned, "cells").values()
    ]
    assert len(figures) >= 5
    assert all(go.Figure(figure).data for figure in figures)


def doubles(*groups):
    """Each group is a pair of hues and a count."""
    hues = np.repeat([pair for pair, _ in groups], [count for _, count in groups], axis=0).astype(float)
    return pd.DataFrame(hues, columns=["hue1", "hue2"]).assign(color_type="double", hue_stable=True)


def test_an_opponent_axis_comes_before_larger_ones_and_shows_its_intervals():
    axes = emergent_axes(doubles(((30, 150), 9), ((90, 270), 6))).assign(layer="b")
    header, ((layer, first, second),) = axis_cells(axes)
    assert (header[:2], layer, first["text"], first["note"]) == (["Layer", "Blue–yellow"], "b", "0°", "×6")
    assert (first["style"], second["style"]) == ("strong", None) and second["below"].startswith("60 to 60°, ×")


@pytest.mark.parametrize(("alpha", "text"), [(-0.001, "0.00"), (0.2496, "0.25"), (0.2504, "0.2504"), (0.098, "0.098")])
def test_alpha_is_never_rounded_into_another_class(alpha, text):
    assert alpha_text(alpha) == text


def test_names_of_axes_cover_no_dot_and_not_each_other():
    neurons = doubles(*((pair, 9) for pair in [(30, 225), (100, 226), (170, 224), (20, 120)]))
    neurons = neurons.assign(link="", picture="", caption="")
    axes = emergent_axes(neurons)
    labels = opponency_scatter(neurons, hue_pairs(neurons), axes)["layout"]["annotations"]
    names = [label for label in labels if label["text"] in {*axes.axis}]
    assert len(names) == len(axes) >= 3 and all(name["x"] > name["y"] for name in names)
    assert np.diff(sorted(name["y"] for name in names)).min() > 12


@pytest.fixture(scope="module")
def grouped(data, planted_images):
    """Six blue–yellow neurons, and one more double neuron that belongs to no axis."""
    pairs = [(90, 270)] * 6 + [(30, 150)]
    net = nets.filter_bank([nets.halves(*map(nets.detector, pair), 6) for pair in pairs])
    return precompute.build(net, planted_images, out=data / "grouped", top=9, quiet=True, **nets.PLAIN)


@pytest.mark.slow
def test_findings_beside_the_paper_and_an_axis_leads_to_exactly_its_neurons(visit, grouped):
    page = click(visit("/findings?atlas=grouped"), "Beside the paper")
    for text in ("Blue–brown", "best 9 of 156 images", "1.2 million", "Axes of the features", "on no axis (1)"):
        expect(page.locator("main")).to_contain_text(text)
    expect(click(page, "0° ×6").locator("#count")).to_have_text("6 of 7 neurons")
    expect(click(page, "Blue–yellow axis").locator("#count")).to_have_text("7 neurons")


def test_an_empty_finding_is_measured_at_a_button(planted, retuned, tmp_path):
    shutil.copytree(planted.folder, tmp_path / "a")
    client = Client(tmp_path)
    assert "measure/hue-tuning?atlas=a" in client.text("/findings")
    assert client.http.get("/measure/hue-tuning?atlas=a").status_code == 404  # a link starts nothing
    assert client.http.put("/measure/hue-tuning?atlas=a").status_code == 200
    assert "Stop" in str(client.reply("/findings")["main"])
    assert "measure/hue-tuning" not in client.text("/findings")
    variance = precompute.open_atlas(tmp_path / "a").neurons.hue_variance
    assert variance[nets.OPPONENT] == pytest.approx(retuned.neurons.hue_variance[nets.OPPONENT], rel=1e-3)
    assert "Hue variance" in client.text("/browse")


def test_a_measurement_can_be_stopped_and_needs_the_network(planted, retuned, tmp_path):
    shutil.copytree(planted.folder, tmp_path / "a")
    client = Client(tmp_path)
    for route in ("measure/gratings", "stop-measuring"):
        client.http.put(f"/{route}?atlas=a")
    assert "Stopped" in client.text("/findings") and not precompute.open_atlas(tmp_path / "a").has("gratings")
    without = Client(retuned.folder).text("/findings")  # it was built from a module
    assert "--with gratings" in without and "Measure it now" not in without


def test_an_old_atlas_says_on_every_page_that_its_hues_are_the_features():
    client = Client(ROOT / "tests/atlases/format-1")
    for url in ("/", "/browse?view=ring", "/findings?paper=1", "/neuron?layer=cells&n=2", "/compare?other=format-1"):
        slots = client.page(url)
        assert "feature" in str(slots["notice"]) and "upgrade" in str(slots["notice"])
        assert slots["shown"]["data"]["title"] != "Error"
    assert "spread evenly" in client.text("/findings")


@pytest.mark.parametrize("view", ["grid", "table", "ring", "scatter"])
def test_an_unsure_hue_is_marked_in_every_view(planted, view):
    def drawn(doubtful):
        atlas = precompute.open_atlas(planted.folder)
        atlas.neurons["hue_stable"] = atlas.neurons.neuron != doubtful
        return json.loads(to_json_plotly(browse.page(atlas, View("browse", "planted", view=view), None).main))["props"]

    sure, unsure = drawn(None), drawn(nets.OPPONENT)
    if view == "grid":
        assert (sure["settings"]["unsure"], unsure["settings"]["unsure"]) == ([0] * 6, [0, 0, 1, 0, 0, 0])
    elif view == "table":
        assert [row[2][1] for row in unsure["children"][-1]["props"]["settings"]["rowData"]] == [0, 0, 1, 0, 0, 0]
    else:
        assert "mark the 1 with unsure hues" in str(unsure) and ", unsure" in str(unsure) and "unsure" not in str(sure)


@pytest.mark.slow
def test_compare_page(visit, retuned, grouped):
    page = click(click(visit("/?atlas=planted"), "Compare"), "retuned")
    page.locator(".data-grid").scroll_into_view_if_needed()
    first = click(page, "Change in hue").locator("[row-index='0']")
    expect(first.filter(has_text="cells:1")).to_have_count(1)
    expect(first.filter(has_text="90°")).to_have_count(1)
    settled(tick(page, "grouped"))
    expect(page.locator("figure").first.locator(".legendtext")).to_have_text(["A: planted", "B: retuned", "grouped"])
    first.get_by_role("link").last.click()
    expect(page.locator("aside")).to_contain_text("prefers yellow (90°)")


def test_compare_counts_an_arc_and_its_ring_does_not_filter_its_table(client, retuned):
    assert "On this arc: 1 in A, 2 in B, 1 in both" in client.text("/compare?atlas=planted&other=retuned&hue=75,105")
    assert "cannot be paired" in client.text("/compare?atlas=planted&other=small")
    plain, ringed = (client.page(f"/compare?atlas=small&other=small{more}") for more in ("", "&ring=late"))
    rows = [str(slots["tools"]).partition("rowData")[2].partition("]]]")[0] for slots in (plain, ringed)]
    assert all(f"{layer}:0" in rows[1] for layer in ("stem", "mix")) and plain["more"] != ringed["more"]


def test_second_hues_and_deaths_count_as_changes():
    def atlas(*rows):
        neurons = pd.DataFrame([dict(zip(["alpha", "hue1", "hue2"], row, strict=False)) for row in rows], dtype=float)
        neurons = neurons.assign(layer="a", neuron=neurons.index, selectivity="", hue_stable=True)
        return SimpleNamespace(neurons=neurons, geometry={"a": SimpleNamespace(channels=6, grid=(1, 1))})

    before = atlas((0.9, 10, 190), (0.9, 10, 190), (0.9, 10, None), (0.3, 350, None), (0.1,), (None,))
    after = atlas((0.9, 190, 10), (0.9, 10, 250), (0.8, 10, 110), (0.9, 10, None), (None,), (None,))
    pairs = compare_neurons(before, after)
    np.testing.assert_allclose(pairs.hue_change, [0, 60, 100, 20, np.nan])
    assert most_changed_first(pairs).neuron.tolist()[:3] == [4, 3, 2] and pairs.fate[4] == "died"
    assert most_changed_first(pairs, by_hue=True).neuron.tolist() == [4, 2, 1, 3, 0]


def test_a_layer_has_one_depth_whatever_else_its_atlas_holds(small, blobs, tmp_path):
    part = precompute.build(images=blobs, out=tmp_path / "part", **nets.SMALL | {"layers": "early"})
    for atlas in (small, part):  # 3 of its 7 convolutions and linear layers have run
        assert profile(atlas).query("layer == 'early'").depth.unique() == pytest.approx([3 / 7])


@pytest.mark.slow
def test_image_page(visit, planted_images):
    page = click(visit("/image?atlas=planted"), "color/000-000.png")
    cells = page.locator("tbody tr").first.locator("td")
    expect(cells).to_have_text(["cells:1", "Single color", "100%", "0%", "-100%", "show"])
    expect(click(page, "show").locator("image.activation")).to_be_visible()
    page.get_by_label("Upload an image").set_input_files(planted_images / "gray/11.png")
    expect(cells.first).to_have_text("cells:0")
    expect(cells.nth(3)).to_have_text("100%")


@pytest.mark.slow
def test_map_view_and_its_lasso(visit, client, small):
    page = click(visit("/browse?atlas=small&layer=mix"), "Map")
    expect(page.locator(".js-plotly-plot image")).to_have_count(10)
    assert "of 10 neurons" in client.text("/browse?atlas=small&layer=mix&lasso=map_-5,-5_15,-5_15,99_-5,99")


@pytest.mark.slow
def test_indices_filter_and_sort_like_alpha_and_match_their_probes(visit, retuned, planted):
    page = press(visit("/browse?atlas=retuned&sort=-symmetry"), "Symmetry from", "PageUp", 9)
    expect(page.locator("a.tile")).to_have_count(1)
    page = visit("/neuron?atlas=planted&layer=cells&n=0&probe=symmetry")
    expect(page.locator("#finding")).to_contain_text(f"index is {retuned.neurons.symmetry[0]:.2f}")


def test_a_new_column_is_a_filter_a_sort_and_a_column_of_the_table(planted, monkeypatch):
    declared = measurements.filters() | {
        "max_activation": Column("max_activation", REAL, "Its best", label="Peak"),
        "selectivity": Column("selectivity", TEXT, "Its class", label="Kind", choices={"dead": "Gone"}),
    }
    monkeypatch.setattr(measurements, "filters", lambda: declared)
    client, peak = Client(planted.folder), planted.neurons.max_activation
    slots = client.page("/browse?view=table")
    assert all(label in str(slots[slot]) for slot in ("side", "main") for label in ("Peak", "Kind", "Gone"))
    rows = table(client, "/download/neurons.csv?atlas=planted&max_activation=0.001,999&sort=-max_activation")
    assert rows.neuron.tolist() == peak[peak > 0.001].sort_values(ascending=False, kind="stable").index.tolist()
    assert table(client, "/download/neurons.csv?atlas=planted&selectivity=dead").neuron.tolist() == [4, 5]


def test_a_download_waits_for_the_map_that_its_lasso_is_on(own):
    byte_cache("results").clear()
    client, query = Client(own[0].folder), "atlas=small&layer=mix&lasso=map_-5,-5_15,-5_15,99_-5,99"
    assert "neurons.csv" not in str(client.reply(f"/browse?{query}"))
    assert client.http.get(f"/download/neurons.csv?{query}").status_code == 404
    head = str(client.page(f"/browse?{query}")["head"])
    assert f"{len(table(client, f'/download/neurons.csv?{query}'))} of 10 neurons" in head


def test_a_fault_of_the_program_is_named_and_logged(client, monkeypatch, caplog):
    monkeypatch.setattr(browse, "select", lambda *_: 1 / 0)
    assert "ZeroDivisionError" in client.text("/browse") and "Traceback" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("flat", [True, False])
def test_every_view_tells_the_truth_about_one_image(flat, tmp_path):
    """On a flat image no output changes, so every neuron is dead. On red beside cyan, the red detector is not."""
    images = nets.write_images(tmp_path / "images", {"a": nets.halves(nets.rgb(0), nets.rgb(0 if flat else 180), 32)})
    atlas = precompute.build(f"{nets.__file__}:planted", images, out=tmp_path / "a", quiet=True, **nets.PLAIN)
    client, living = Client(tmp_path), atlas.neurons.alpha.count()
    assert (living == 0) == flat and atlas.neurons.alpha_low.isna().all()
    expected = {
        "/": "on 1 image from",
        "/browse?layer=cells": "6 neurons",
        "/browse?layer=cells&view=table": "Dead",
        "/browse?layer=cells&view=ring": f"{atlas.neurons.hue1.count()} of 6 neurons",
        "/browse?layer=cells&view=scatter&class=dead": "No double color neurons here",
        "/browse?layer=cells&view=map": f"{living} of 6 neurons",
        "/findings?paper=1": "No axis survives resampling",
        "/compare?other=a": f"{living} neurons",
        "/neuron?layer=cells&n=1&probe=gray": "Dead neuron" if flat else "α is 1.00",
        "/neuron?layer=cells&n=1&probe=hue&at=0": "Dead neuron" if flat else "is 100% of the original",
        "/image?image=0": "a.png" if flat else "cells:1",
    }
    for url, text in expected.items():
        shown = client.text(url)
        assert text in shown and not re.search(r"\bnan\b|cannot be shown|-0\.00\b", shown), url
    assert client.http.get("/download/report.html?atlas=a").status_code == 200
