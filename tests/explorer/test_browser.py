from pathlib import Path

import pytest
from playwright.sync_api import expect

import precompute
from benchmarks.harness import settled
from tests import nets


def click(page, name, **options):
    page.get_by_role("link", name=name, **options).first.click()
    return settled(page)


def query(page):
    return page.url.partition("?")[2]


def on_plot(page, x, y):
    """Where data coordinates are on the screen."""
    page.locator(".js-plotly-plot .scatterlayer .point").first.wait_for(state="attached")
    return page.evaluate(
        """([x, y]) => {
            const plot = document.querySelector('.js-plotly-plot'), box = plot.getBoundingClientRect();
            const {xaxis, yaxis} = plot._fullLayout;
            return [box.x + xaxis._offset + xaxis.l2p(x), box.y + yaxis._offset + yaxis.l2p(y)];
        }""",
        [x, y],
    )


def test_filter_open_probe_reload_and_go_back(visit):
    page = visit("/browse?atlas=planted&layer=cells")
    expect(page.locator("a.tile")).to_have_count(6)
    click(page, "Double color")
    expect(page.locator("a.tile")).to_have_count(2)
    expect(page.get_by_role("link", name="Double color")).to_be_focused()
    click(page, "Feature of cells:2")
    expect(page.locator("aside")).to_contain_text("an opponent pair")
    expect(page.locator(".mosaic a")).to_have_count(9)
    expect(click(page, "Grayscale").locator("#finding")).to_contain_text("α is 1.00")
    click(page, "Hue rotation").get_by_role("slider").focus()
    for _ in range(6):
        page.keyboard.press("ArrowLeft")
    expect(page.locator("#finding")).to_contain_text("is 100% of the original")
    assert query(settled(page)) == "atlas=planted&layer=cells&n=2&class=double&probe=hue&at=0"
    page.locator("#more .js-line").first.wait_for(state="attached")
    before = page.locator("#page").inner_text()
    page.reload()
    settled(page).locator("#more .js-line").first.wait_for(state="attached")
    assert page.locator("#page").inner_text() == before
    page.go_back()  # the slider added no entries
    expect(page.locator("#finding")).to_contain_text("α is")
    page.go_forward()
    expect(page.get_by_role("slider")).to_have_attribute("aria-valuetext", "0")


def test_arrow_keys_step_through_the_filter_and_tabs_are_independent(visit):
    page, other = (visit("/neuron?atlas=planted&layer=cells&n=3&class=color&sort=-number") for _ in range(2))
    for key, expected in [("ArrowRight", 2), ("ArrowRight", 1), ("ArrowRight", 1), ("ArrowLeft", 2)]:
        page.keyboard.press(key)
        expect(settled(page).locator("h1")).to_have_text(f"cells:{expected}")
    expect(other.locator("h1")).to_have_text("cells:3")


def test_overview_leads_to_neurons(visit):
    page = click(visit("/?atlas=planted"), "3 color neurons")
    assert query(page) == "atlas=planted&layer=cells&class=color"
    page.get_by_label("Atlas").select_option("small")
    expect(page.locator("#count")).to_have_text("46 neurons")


def test_controls_write_the_url(visit):
    page = visit("/browse?atlas=planted")
    page.get_by_label("Hue arc from").fill("340")
    settled(page).get_by_label("Hue arc to").fill("20")
    expect(page.locator("a.tile")).to_have_count(1)
    page.get_by_label("α range to").fill("0.05")
    expect(page.get_by_text("No neuron matches")).to_be_visible()
    assert query(settled(page)) == "atlas=planted&alpha=0,0.05&hue=340,20"
    page.get_by_role("button", name="Copy link").click()
    assert page.evaluate("navigator.clipboard.readText()") == page.url
    expect(click(page, "Clear filters").get_by_label("Hue arc from")).to_have_value("0")
    click(click(page, "Table"), "Deviation")
    expect(page.locator("tbody tr").first).to_contain_text("cells:2")
    for typed, expected in [("cells:9", "has neurons 0 to 5"), (" cells : 4 ", "Dead neuron")]:
        page.get_by_label("Jump to").fill(typed)
        page.keyboard.press("Enter")
        expect(page.locator("#page")).to_contain_text(expected)


def test_hover_lasso_and_click_on_a_figure(visit):
    page = visit("/browse?atlas=planted&layer=cells&view=scatter")
    page.mouse.move(*on_plot(page, 90, 270), steps=5)
    expect(page.locator(".tip")).to_contain_text("cells:2")
    page.mouse.move(*on_plot(page, 50, 230))
    page.mouse.down()
    for corner in [(130, 230), (130, 310), (50, 310)]:
        page.mouse.move(*on_plot(page, *corner), steps=12)
    page.mouse.up()
    expect(page.locator("#count")).to_contain_text("1 of 6")
    assert "lasso=scatter_" in page.url and len(page.url) < 260
    click(page, "Hue ring")
    expect(page.locator(".js-plotly-plot image")).to_have_count(2)
    spot = page.locator(".js-plotly-plot image").first.bounding_box()
    page.mouse.move(spot["x"] + 4, spot["y"] + 4, steps=5)
    expect(page.locator(".tip")).to_be_visible()
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("h1")).to_have_text("cells:2")


@pytest.mark.parametrize(("kind", "mark"), [("SVG", b"data:image/png;base64"), ("PNG", b"\x89PNG")])
def test_a_figure_downloads_with_its_thumbnails(visit, kind, mark):
    page = visit("/browse?atlas=planted&view=ring")
    page.locator(".js-plotly-plot image").first.wait_for()
    with page.expect_download() as download:
        page.get_by_role("button", name=kind).click()
    assert mark in Path(download.value.path()).read_bytes()


def test_patches_uploads_and_every_probe(visit, blobs):
    page = click(visit("/neuron?atlas=small&layer=early&n=1"), "Patch 3", exact=True)
    expect(page.locator("image.activation")).to_be_visible()
    click(page, "Full, 26 px")
    page.locator("input[type=file]").set_input_files(blobs / "a/000.png")
    expect(page.get_by_text("Its strongest place")).to_be_visible()
    for probe in page.locator("#tools nav a").all_inner_texts():
        expect(click(page, probe, exact=True).locator("#more figure, #more .tiles").first).to_be_visible()
    page.wait_for_load_state("networkidle")


def test_names_stay_text_and_the_theme_switches(visit, data, tmp_path):
    name = "<img src=x onerror=alert(1)>&n=1#"
    images = nets.write_images(tmp_path, {f"{name}/a": nets.halves(nets.rgb(0), nets.rgb(99), 32)})
    net = nets.planted()
    net.add_module("<b>x&n=NUMBER", net._modules.pop("cells"))
    precompute.build(net, images, out=data / name, quiet=True, **nets.PLAIN)
    page = visit("/browse")
    page.get_by_label("Atlas").select_option(name)
    click(settled(page), "Feature of <b>x&n=NUMBER:1")
    expect(page.locator("h1")).to_have_text("<b>x&n=NUMBER:1")
    expect(page.locator(".source small")).to_have_text(f"{name}/a.png")
    page.get_by_role("button", name="Switch between light and dark").click()
    page.reload()
    expect(page.locator("html")).to_have_css("background-color", "rgb(22, 22, 22)")
