"""Crowded figures, and the order in which a page is drawn."""

from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from explorer.figures import neurons as figures
from explorer.figures.ring_layout import ring_layout
from explorer.state.addresses import ASSETS


def crowd(count):
    random = np.random.default_rng(0)
    columns = {"alpha": random.random(count), "hue1": random.normal(40, 50, count) % 360, "hue2": np.nan}
    shared = {"layer": "a", "color_type": "single", "opponent": None, "link": "", "picture": "", "caption": ""}
    return pd.DataFrame(columns | shared | {"hue_stable": np.arange(count) % 4 > 0})


def test_in_a_crowd_no_mark_covers_another_and_unsure_ones_are_diamonds():
    neurons = crowd(800)
    rings = ring_layout(neurons)
    centres, side = rings.spots[["x", "y"]].sort_index().to_numpy(), rings.spots.side.iloc[0]
    assert (np.abs(centres[:, None] - centres).max(2) + side * np.eye(800)).min() >= side
    paths = "".join(shape["path"] for shape in figures.hue_ring(neurons, rings)["layout"]["shapes"] if "name" in shape)
    marks = np.array([[corner.split(",") for corner in one.split("L")] for one in paths.split("M")[1:]], float)
    own = marks[np.abs(centres[:, None] - marks.mean(1)).max(2).argmin(1)]
    np.testing.assert_allclose(own.mean(1), centres, atol=0.02)
    is_upright = np.abs(own[:, 0] - own[:, 1]).min(1) < 0.02
    assert is_upright.tolist() == neurons.hue_stable.tolist()


@pytest.mark.slow
def test_marks_as_one_picture_look_like_shapes_and_download_as_shapes(visit):
    def drawn():
        page.locator(".js-plotly-plot .trace").wait_for(state="attached")
        page.wait_for_load_state("networkidle")
        return np.asarray(Image.open(BytesIO(page.locator("figure").screenshot())), float)

    page, picture = visit("/browse?atlas=planted&view=ring"), "image[*|href^='data:image/svg']"
    count = f'document.querySelectorAll("{picture}").length'
    as_shapes = drawn()
    assert page.evaluate(count) == 0
    script = (ASSETS / "drawing.js").read_text().replace("CROWD = 20_000", "CROWD = 1")
    page.route("**/drawing.js*", lambda route: route.fulfill(body=script, content_type="text/javascript"))
    page.reload()
    difference = np.abs(drawn() - as_shapes).max(2)
    assert page.evaluate(count) == 1 and (difference > 128).mean() < 0.002 < (np.ptp(as_shapes, axis=2) > 128).mean()
    with page.expect_download() as download:
        page.get_by_role("button", name="SVG").click()
    exported = Path(download.value.path()).read_text()
    assert "image/svg" not in exported and exported.count("<path") > 120


@pytest.mark.slow
def test_figures_beyond_the_screen_are_drawn_without_scrolling(visit):
    page = visit("/compare?atlas=small&other=small", viewport={"width": 1280, "height": 300})
    expect(page.locator("figure:has(.trace)")).to_have_count(6)
    expect(page.locator(".ag-cell").first).to_be_attached()
    assert page.evaluate("scrollY") == 0
