from pathlib import Path

import pytest
from playwright.sync_api import expect

import precompute
from benchmarks.harness import choose, settled
from tests import nets

pytestmark = pytest.mark.slow

ON_PLOT = """([x, y]) => {
    const plot = document.querySelector('.js-plotly-plot'), box = plot.getBoundingClientRect();
    const {xaxis, yaxis} = plot._fullLayout;
    return [box.x + xaxis._offset + xaxis.l2p(x), box.y + yaxis._offset + yaxis.l2p(y)];
}"""


def click(page, name, **options):
    page.get_by_role("link", name=name, **options).first.click()
    return settled(page)


def query(page):
    return page.url.partition("?")[2]


def tick(page, name):
    page.get_by_role("checkbox", name=name, exact=True).click()
    return page


def press(page, slider, key, times=1):
    """Moves a slider's handle by the keyboard."""
    page.get_by_role("slider", name=slider).focus()
    for _ in range(times):
        page.keyboard.press(key)
    return settled(page)


def on_plot(page, x, y):
    """Where data coordinates are on the screen."""
    page.locator(".js-plotly-plot .scatterlayer .trace").first.wait_for(state="attached")
    return page.evaluate(ON_PLOT, [x, y])


def drag(page, corners):
    page.mouse.move(*corners[0])
    page.mouse.down()
    for corner in corners[1:]:
        page.mouse.move(*corner, steps=2)
    page.mouse.up()
    return page


def test_filter_open_probe_reload_and_go_back(visit):
    page = visit("/browse?atlas=planted&layer=cells")
    expect(page.locator("a.tile")).to_have_count(6)
    tick(page, "Double color")
    expect(page.locator("a.tile")).to_have_count(2)
    expect(page.get_by_role("checkbox", name="Double color")).to_be_focused()
    click(page, "Feature of cells:2")
    expect(page.locator("aside")).to_contain_text("an opponent pair")
    expect(click(page, "Grayscale").locator("#finding")).to_contain_text("α is 1.00")
    before = click(page, "Hue rotation").url
    handle = page.get_by_role("slider")
    start = handle.get_attribute("aria-valuetext")
    press(page, "Hue rotation", "ArrowLeft", 6)
    expect(page.locator("#finding")).to_contain_text("is 100% of the original")
    assert query(page).endswith("&at=0") and "class=double" in query(page)
    page.go_back()  # all six presses are one step, and the slider still has the focus
    expect(handle).to_have_attribute("aria-valuetext", start)
    assert settled(page).url == before
    page.go_forward()
    settled(page).reload()
    expect(handle).to_have_attribute("aria-valuetext", "0")


def test_arrow_keys_step_through_the_filter_and_tabs_are_independent(visit):
    page, other = (visit("/neuron?atlas=planted&layer=cells&n=3&class=color&sort=-number") for _ in range(2))
    for key, expected in [("ArrowRight", 2), ("ArrowRight", 1), ("ArrowRight", 1), ("ArrowLeft", 2)]:
        page.keyboard.press(key)
        expect(settled(page).locator("h1")).to_have_text(f"cells:{expected}")
    page.keyboard.press("ArrowLeft")
    key = "document.body.dispatchEvent(new KeyboardEvent('keydown', {key: 'ArrowRight', bubbles: true}));"
    settled(page).evaluate(key * 2)
    expect(page.locator("h1")).to_have_text("cells:1")  # the second key came before the first one's page
    expect(other.locator("h1")).to_have_text("cells:3")


def test_overview_leads_to_neurons(visit):
    page = click(visit("/?atlas=planted"), "3 color neurons")
    assert query(page) == "atlas=planted&layer=cells&class=color"
    assert query(settled(choose(page, "Atlas", "small"))) == "atlas=small&class=color"
    expect(page.locator("#notice")).to_contain_text("layer=cells")


def test_controls_write_the_url_and_work_by_keyboard(visit, planted):
    page = visit("/browse?atlas=planted")
    press(press(page, "Hue from", "ArrowRight", 4), "Hue to", "ArrowLeft", 4)
    page.get_by_role("checkbox", name="The rest of the circle").press("Space")
    expect(page.locator("a.tile")).to_have_count(1)
    press(page, "α to", "PageDown", 5)
    expect(page.get_by_text("No neuron matches")).to_be_visible()
    lowest = -0.1 if planted.neurons.alpha.min() < 0 else 0  # the gray neuron's α is 0, but for rounding
    assert query(page) == f"atlas=planted&alpha={lowest},0.5&hue=340,20"
    page.get_by_role("button", name="Copy link").click()
    assert page.evaluate("navigator.clipboard.readText()") == page.url
    expect(click(page, "Clear filters").get_by_label("Hue from")).to_have_attribute("aria-valuenow", "0")
    page.get_by_role("group", name="Layer").locator("button").press("Enter")
    expect(page.get_by_role("radio", name="All layers")).to_be_focused()
    page.keyboard.press("ArrowDown")
    expect(page.get_by_role("radio", name="cells")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text("cells")
    expect(page.get_by_role("listbox").get_by_role("radio")).to_have_count(0)
    click(click(page, "Table"), "Deviation")
    expect(page.locator("[row-index='0'] a")).to_have_text("cells:2")
    for typed, expected in [("cells:9", "has neurons 0 to 5"), (" cells : 4 ", "Dead neuron")]:
        page.get_by_role("searchbox").fill(typed)
        page.keyboard.press("Enter")
        expect(page.locator("body")).to_contain_text(expected)


@pytest.mark.parametrize("end", [0, 1])
def test_two_handles_at_one_end_can_be_parted(visit, end):
    page = visit(f"/browse?atlas=planted&alpha={end},{end}")
    box = page.get_by_role("slider", name="α to").bounding_box()
    x, y = box["x"] + 8, box["y"] + 8
    low, high = map(
        float, query(settled(drag(page, [(x, y), (x + 90 - 180 * end, y)]))).partition("alpha=")[2].split(",")
    )
    assert 0.3 < high - low < 0.7 and end in (low, high)


def test_lassos_narrow_each_other_and_the_count_is_what_is_drawn(visit):
    page = visit("/browse?atlas=planted&layer=cells&view=ring")
    expect(page.locator("#count")).to_have_text("3 of 6 neurons")
    (_, top), (left, bottom) = on_plot(page, 200, 30), on_plot(page, 20, -30)
    frame = page.locator("figure").bounding_box()
    edge = frame["x"] + frame["width"] - 1
    drag(page, [(edge, bottom), (left, bottom), (left, top - 60), (edge, top - 60)])  # from the figure's very edge
    expect(page.locator("#count")).to_have_text("2 of 6 neurons")  # the red one, and the one at 30° and 150°
    expect(page.locator(".js-plotly-plot image")).to_have_count(3)
    click(page, "Opponency")
    expect(page.locator(".js-plotly-plot .scatterlayer .trace:has(.point)").last.locator(".point")).to_have_count(1)
    drag(page, [on_plot(page, *corner) for corner in [(5, 110), (130, 110), (130, 310), (5, 310)]])  # round both
    assert query(settled(page)).count("lasso=") == 2 and len(page.url) < 300
    expect(page.locator("#count")).to_have_text("1 of 6 neurons")
    expect(click(page, "Lasso in the ring").locator("#count")).to_have_text("2 of 6 neurons")
    page.mouse.move(*on_plot(page, 90, 270), steps=5)
    expect(page.locator(".tip")).to_contain_text("cells:2")
    page.wait_for_timeout(300)
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("h1")).to_have_text("cells:2")


def test_a_swipe_over_the_ring_scrolls_unless_a_lasso_is_asked_for(visit):
    page = visit(
        "/browse?atlas=planted&layer=cells&view=ring",
        has_touch=True,
        is_mobile=True,
        viewport={"width": 800, "height": 700},
    )
    touch = page.context.new_cdp_session(page)

    def swipe():
        corners = [on_plot(page, *corner) for corner in [(20, -30), (190, -30), (190, 15), (20, 15)]]
        for kind, (x, y) in zip(["touchStart", *["touchMove"] * 3], corners, strict=True):
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
        page.wait_for_timeout(300)  # or the page is flung, and the next tap only stops it
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    swipe()
    assert "lasso" not in settled(page).url
    page.get_by_role("button", name="Draw a lasso").tap()
    expect(page.locator(".drawing")).to_be_visible()
    page.locator("figure").evaluate("figure => figure.scrollIntoView({block: 'center'})")
    swipe()
    expect(page.locator("#count")).to_have_text("1 of 6 neurons")


@pytest.mark.parametrize(("view", "box"), [("grid", "html"), ("table", ".ag-body-viewport")])
def test_back_returns_to_the_same_place_in_a_list(visit, view, box):
    page = visit(f"/browse?atlas=small&view={view}", viewport={"width": 900, "height": 600})
    page.locator("main a img").first.wait_for()
    page.locator(box).evaluate("box => box.scrollTo(0, 500)")
    page.locator("main a[href*='layer=late&n=0&']:has(img)").click()
    expect(page.locator("h1")).to_have_text("late:0")
    page.go_back()
    page.wait_for_function("box => document.querySelector(box)?.scrollTop >= 500", arg=box)
    expect(page.locator("main a[href*='layer=late&n=0&']:has(img)")).to_be_in_viewport()
    if view == "table":
        expect(page.get_by_role("link", name="Second hue").or_(page.get_by_text("Second hue"))).to_be_in_viewport()


def test_a_lost_connection_is_shown_and_retried(visit):
    page = visit(
        "/browse?atlas=planted&layer=cells", errors="ERR_INTERNET_DISCONNECTED|Callback failed|Failed to fetch"
    )
    page.context.set_offline(True)
    expect(tick(page, "Double color").get_by_role("alert")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    expect(page.locator("#count")).to_have_text("2 of 6 neurons")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_terms_explain_themselves(visit):
    page = visit("/?atlas=planted")
    page.get_by_role("columnheader", name="Multi color").get_by_role("link").focus()
    expect(page.get_by_role("tooltip")).to_contain_text("three hues or more")
    click(page, "Browse").get_by_role("group", name="Class", exact=True).get_by_text("Class", exact=True).hover()
    expect(page.get_by_role("tooltip")).to_contain_text("α is over 0.25")


@pytest.mark.parametrize(("kind", "mark"), [("SVG", b"data:image/png;base64"), ("PNG", b"\x89PNG")])
def test_a_figure_downloads_with_its_thumbnails(visit, kind, mark):
    page = visit("/browse?atlas=planted&view=ring")
    page.locator(".js-plotly-plot image").first.wait_for()
    with page.expect_download() as download:
        page.get_by_role("button", name=kind).click()
    assert mark in Path(download.value.path()).read_bytes()


def test_an_upload_with_every_probe(visit, blobs):
    page = visit("/neuron?atlas=small&layer=early&n=1&probe=gray")
    page.locator("#page input[type=file]").set_input_files(blobs / "a/000.png")
    expect(page.locator("#more")).to_contain_text("000.png")
    for probe in page.locator("#tools nav a").all_inner_texts():
        expect(click(page, probe, exact=True).locator("#more :is(figure, .tiles, img)").first).to_be_visible()
    page.wait_for_load_state("networkidle")


def test_names_stay_text_and_the_theme_switches(visit, data, tmp_path):
    name = "<img src=x onerror=alert(1)>&n=1#"
    images = nets.write_images(tmp_path, {f"{name}/a": nets.halves(nets.rgb(0), nets.rgb(99), 32)})
    net = nets.planted()
    net.add_module("<b>x&n=NUMBER", net._modules.pop("cells"))
    precompute.build(net, images, out=data / name, quiet=True, **nets.PLAIN)
    page = visit("/browse")
    choose(page, "Atlas", name)
    click(settled(page), "Feature of <b>x&n=NUMBER:1")
    expect(page.locator("h1")).to_have_text("<b>x&n=NUMBER:1")
    expect(page.locator("main")).to_contain_text(f"{name}/a.png")
    page.get_by_role("button", name="Switch between light and dark").click()
    page.reload()
    expect(page.locator("html")).to_have_css("background-color", "rgb(22, 22, 22)")
