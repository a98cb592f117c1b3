"""The search box, and words on the explorer's pages."""

import subprocess
import sys
from io import BytesIO
from threading import Thread

import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect
from werkzeug.serving import make_server

import precompute
from benchmarks.baseline import ROOT
from benchmarks.harness import settled
from precompute.network.clip_files import REPOSITORY
from tests import clips
from tests.clips import BLUE, GREEN, RED, YELLOW
from tests.explorer.conftest import Client

worded, planted_clip, no_clip = clips.worded, clips.planted_clip, clips.no_clip


@pytest.fixture
def app(worded, tmp_path, monkeypatch):
    """A server that has just started, for a user who has agreed to nothing."""
    monkeypatch.setenv("NEURON_EXPLORER_HOME", str(tmp_path / "home"))
    return Client(worded.folder)


def listed(app, query):
    return pd.read_csv(BytesIO(app.http.get(f"/download/neurons.csv?atlas=worded&{query}").data))


def picture(color):
    Image.new("RGB", (60, 40), color).save(file := BytesIO(), "PNG")
    return file.getvalue()


def test_a_search_orders_what_the_other_filters_leave(app, worded, planted_clip):
    found, expected = listed(app, "q=deep+blue"), precompute.search(worded, "deep blue")
    assert found.neuron.tolist() == expected.neuron.tolist()
    assert found.score.tolist() == pytest.approx(expected.score.tolist(), abs=1e-4)
    assert listed(app, "q=deep+blue&hue=340,100").neuron.tolist() == [RED, YELLOW]
    assert listed(app, "q=deep+blue&view=ring").neuron.tolist() == [BLUE]
    page = app.text("/browse?q=deep+blue")
    assert "One neuron of this atlas" in page and "“deep blue”; the rest" in page
    assert page.count("'match ") == 1 and page.count("'weak ") == 4


def test_only_the_first_search_by_clip_waits(app, planted_clip):
    assert not app.reply("/browse?q=red")["shown"]["data"]["pending"]
    assert "Loading CLIP" in str(app.reply("/browse?q=very+red"))
    app.page("/browse?q=very+red")
    assert "“very green”; the rest" in str(app.reply("/browse?q=very+green"))


def test_a_picture_is_a_query(app, planted_clip):
    upload = app.http.put("/upload?name=lawn.png", data=picture("#40c080")).json["upload"]
    assert listed(app, f"like={upload}").neuron[0] == GREEN
    assert "the picture lawn.png; the rest" in app.text(f"/browse?like={upload}")
    assert "The uploaded image is gone" in app.text(f"/browse?like={'0' * 16}")


def test_only_the_button_starts_a_download_and_a_failed_one_is_not_repeated(app, no_clip):
    page = app.text("/browse?q=green+hills")
    assert "Searched by the stored “green”, without “hills”" in page and "Download CLIP" in page
    assert listed(app, "q=green+hills").neuron[0] == GREEN
    assert "Did you mean yellow?" in app.text("/browse?q=yelow")
    app.http.get("/agree-words")
    app.text("/browse?q=hills")
    assert no_clip == []
    app.http.put("/agree-words")
    for text in ("red+hills", "blue+hills"):
        assert "Could not download" in app.text(f"/browse?q={text}")
    assert no_clip == [REPOSITORY]


def test_words_are_shown_as_model_labelled(app, no_clip):
    for url in ("/browse", "/browse?view=table", f"/neuron?layer=cells&n={BLUE}", "/findings"):
        page = app.text(url).lower()
        assert "model-labelled" in page and "'blue'" in page
    assert "none fits its patches well" in app.text(f"/neuron?layer=cells&n={clips.LIGHT}")
    table = pd.read_csv(BytesIO(app.http.get("/download/findings-words.csv?atlas=worded").data))
    assert dict(zip(table.word, table.share, strict=True)) == dict.fromkeys(clips.HUES, 0.25)


@pytest.mark.slow
def test_stored_words_need_no_torch(worded):
    code = f"""
import sys
from pathlib import Path
from tests.explorer.conftest import Client
app = Client(Path({str(worded.folder)!r}))
assert "“blue”; the rest" in app.text("/browse?q=blue") and "carry" in app.text("/findings")
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


@pytest.fixture
def address(app, planted_clip):
    """In this process, where the planted CLIP is."""
    server = make_server("127.0.0.1", 0, app.http.application, threaded=True)
    Thread(target=server.serve_forever).start()
    yield f"http://127.0.0.1:{server.port}/"
    server.shutdown()


@pytest.mark.slow
def test_the_box_takes_a_text_a_picture_and_a_neuron(visit):
    def first_is(neuron):
        expect(page.locator(".tile-grid .tile b").first).to_have_text(str(neuron))

    def enter(text):
        settled(page).get_by_role("searchbox", name="Search").fill(text)
        page.keyboard.press("Enter")

    page = visit("/findings")
    enter("<b>bright</b> yellow & more")
    first_is(YELLOW)
    expect(page.locator(".search-note")).to_contain_text("“<b>bright</b> yellow & more”")
    page.locator("header input[type=file]").set_input_files(
        {"name": "lawn.png", "mimeType": "image/png", "buffer": picture("#40c080")}
    )
    first_is(GREEN)
    expect(page.get_by_role("searchbox", name="Search")).to_have_value("")
    page.go_back()
    first_is(YELLOW)
    enter(f"cells:{BLUE}")
    page.locator(".neuron-words").get_by_role("link", name="blue").click()
    first_is(BLUE)
    assert page.url.endswith("q=blue")
