"""The neuron's page: unfinished work, uploads, pictures, and a network or images that are not at hand."""

import json
import re
import shutil
from io import BytesIO
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

import precompute
from benchmarks.baseline import ROOT
from benchmarks.harness import settled
from explorer.pages.panels import PANELS
from explorer.services import live, networks, results, thumbnails
from explorer.services.subject import Subject
from explorer.state.view import View
from precompute.atlas import source_model
from precompute.color import hue_and_chroma
from precompute.files import byte_cache
from precompute.images import imageset
from precompute.probes import mosaics
from precompute.probes.request import NAMES, probe
from tests import nets
from tests.explorer.conftest import Client

NEURON = "atlas=small&layer=early&n=1"
RED = f"atlas=planted&layer=cells&n={nets.SEAM}"
AS_TILE = {"Accept": "image/webp,*/*"}


def wide_net():
    return nets.filter_bank([nets.halves(*[nets.detector(hue)] * 2, 56) for hue in (0, 180)])


def build_wide(images, out):
    options = nets.PLAIN | {"size": 64, "top": 6, "max_images": 12, "quiet": True}
    return precompute.build(f"{__file__}:wide_net", images, out=out, **options)


@pytest.fixture
def disc(tmp_path):
    """Red at the far end of a wide gray picture."""
    pixels = np.full((64, 200, 3), 0.5)
    pixels[20:40, 178:198] = nets.rgb(0)
    return nets.write_images(tmp_path, {"red disc": pixels}) / "red disc.png"


def upload(client, file):
    return client.http.put("/upload", query_string={"name": file.name}, data=file.read_bytes()).json["upload"]


def csv(client, query):
    return pd.read_csv(BytesIO(client.http.get(f"/download/probe.csv?{query}").data))


def picture(client, url, **options):
    return np.asarray(Image.open(BytesIO(client.http.get(url, **options).data)))


@pytest.mark.slow
def test_the_page_offers_every_probe_and_gives_pythons_numbers(client, small):
    assert sorted(PANELS) == sorted(NAMES)
    for name in ("paint", "similar", "inputs", "synthesis"):
        client.page(f"/neuron?{NEURON}&probe={name}")
        expected = probe(small, name, {"layer": "early", "neuron": 1}, quiet=True).drop(
            columns="picture", errors="ignore"
        )
        found = csv(client, f"{NEURON}&probe={name}")[expected.columns]
        pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-3)


def test_a_paint_curve_with_two_lobes_is_not_said_to_point_between_them(planted):
    hues = np.arange(0, 360, 30)
    table = pd.DataFrame({"setting": hues, "response": np.abs(np.cos(np.radians(hues - 60))) + (hues == 240) / 9})
    subject = Subject(planted, View("neuron", "planted", "cells", nets.SEAM, probe="paint"), None)
    shown = PANELS["paint"].show(subject, table.assign(rank=0, original=1, clipped=0), True)
    assert "points no one way; it is highest at blue (240°)" in shown.finding


def test_a_neuron_opens_with_its_hue_curve(client):
    for more, angle, expected in [("", 90, 0), ("&at=60", 60, 50)]:
        found = re.search(rf"At {angle}° the mean response is (\d+)% of", client.text(f"/neuron?{RED}{more}"))
        assert int(found[1]) == pytest.approx(expected, abs=2)


@pytest.mark.parametrize("name", ["hue", "turn-hue", "gratings", "synthesis"])
def test_unfinished_work_never_passes_for_final(client, name, monkeypatch):
    byte_cache("results").clear()
    monkeypatch.setattr(live, "SLICE_SECONDS", 1e-6)
    early = json.dumps(client.reply(f"/neuron?{NEURON}&probe={name}", tick=True)["more"])
    assert '"unfinished"' in early or name == "synthesis"
    assert ("Not final" in early) == (name in ("hue", "synthesis"))
    assert not [mark for mark in ("data-format", '"finding"', "CSV", "Save the") if mark in early]
    assert client.http.get(f"/download/probe.csv?{NEURON}&probe={name}").status_code == 404
    monkeypatch.undo()
    final = json.dumps(client.page(f"/neuron?{NEURON}&probe={name}")["more"])
    assert "CSV" in final and "unfinished" not in final and "Not final" not in final


@pytest.mark.slow
def test_an_upload_is_searched_whole_named_in_downloads_and_spoken_of_by_every_probe(client, disc):
    query = f"{RED}&upload={upload(client, disc)}"
    for name, panel in PANELS.items():
        text = str(client.page(f"/neuron?{query}&probe={name}")["more"])
        assert "top patches" not in text
        assert ("100% of its best" if panel.on_patches else "Your image plays no part") in text
    reply = client.http.get(f"/download/probe.csv?{query}&probe=hue")
    assert "planted-cells-1-hue-on-red_disc.csv" in reply.headers["Content-Disposition"]
    assert csv(client, f"{query}&probe=hue").path.unique().tolist() == ["red disc.png"]
    assert "'100%'" in client.text(f"/image?{query}")
    assert picture(client, f"/picture/source/1?{query}").shape == (32, 100, 3)
    assert "planted-cells-1-feature.png" in client.http.get(f"/picture/feature/1?{RED}").headers["Content-Disposition"]


def test_weaker_patches_and_driving_pixels_are_drawn(client):
    client.page(f"/neuron?{NEURON}&patches=50&drive=1")
    plain, driving = (picture(client, f"/picture/patches/1?{NEURON}&patches=50&drive={on}") for on in (0, 1))
    assert not np.array_equal(plain, picture(client, f"/picture/patches/1?{NEURON}"))
    assert (driving <= plain).all() and 0.1 < (driving == plain)[plain[..., 3] > 0, :3].mean() < 0.9


def test_keys_tell_long_arrays_apart(small):
    first, second = np.zeros((2, 5000))
    second[2500] = 1
    assert (
        results.key(small, ("a", first)) == results.key(small, ("a", first.copy())) != results.key(small, ("a", second))
    )


def test_without_images_or_network_the_page_still_shows_what_is_stored(own, tmp_path, monkeypatch):
    atlas, images = own
    images.rename(tmp_path / "moved")
    text = Client(atlas.folder, images=tmp_path).text(f"/neuron?{NEURON}")
    assert str(tmp_path / "moved") in text and "patches, ranked by response" in text
    monkeypatch.setenv("NEURON_EXPLORER_HOME", str(tmp_path / "a colleague"))
    page = Client(atlas.folder, images=tmp_path / "moved").reply(f"/neuron?{NEURON}")
    assert not page["shown"]["data"]["pending"] and "patches, ranked by response" in str(page["more"])


def test_a_strangers_model_is_downloaded_only_once_the_user_agrees(own, tmp_path, monkeypatch):
    atlas, _ = own
    engine, name, loaded = atlas.engine, "torchvision:alexnet", []
    manifest = atlas.manifest | {"settings": atlas.settings | {"model": name}}
    (atlas.folder / "manifest.json").write_text(json.dumps(manifest))
    monkeypatch.setattr(networks, "load_engine", lambda atlas: loaded.append(source_model.model_specs(atlas)) or engine)
    monkeypatch.setenv("NEURON_EXPLORER_HOME", str(tmp_path / "in the browser"))
    client = Client(atlas.folder)
    assert "Download the model" in client.text(f"/neuron?{NEURON}&probe=gray")
    assert "Download the model" in client.text("/image?image=0") and not loaded
    assert client.http.put("/agree?atlas=small").status_code == 200
    assert "α is" in client.text(f"/neuron?{NEURON}&probe=gray") and loaded
    monkeypatch.setenv("NEURON_EXPLORER_HOME", str(tmp_path / "in Python"))
    with pytest.raises(precompute.InputError, match=f"To agree, name it.*{name}"):
        source_model.model_specs(precompute.open_atlas(atlas.folder))
    assert source_model.model_specs(precompute.open_atlas(atlas.folder, model=name))[0].name == name


def test_a_network_that_does_not_load_is_not_tried_for_every_neuron(small, monkeypatch):
    byte_cache("results").clear()
    client, tries, load = Client(small.folder), [], networks.load_engine
    monkeypatch.setattr(source_model.identity, "behaviour_difference", lambda *_: "another model")
    monkeypatch.setattr(networks, "load_engine", lambda atlas: tries.append(1) or load(atlas))
    assert all("another model" in client.text(f"/neuron?layer=early&n={n}") for n in (1, 2)) and len(tries) == 1


def test_mosaics_come_from_the_cache_never_keep_a_tile_waiting_and_need_the_images(blobs, small, tmp_path, monkeypatch):
    images = shutil.copytree(blobs, tmp_path / "images")
    atlas, view = build_wide(images, tmp_path / "wide"), View(atlas="wide")
    files = sorted(atlas.folder.rglob("*"))
    client, url = Client(atlas.folder), "/" + thumbnails.thumbnail_url(atlas, view, "cells", 0)
    assert "/feature/" in thumbnails.thumbnail_url(atlas, view.but(pictures="features"), "cells", 0)
    assert "/feature/" in thumbnails.thumbnail_url(small, view, "stem", 0)
    monkeypatch.setenv("NEURON_EXPLORER_HOME", str(tmp_path / "cold"))
    imageset._in_memory.cache_clear()
    first = client.http.get(url, headers=AS_TILE)
    assert first.data == atlas.features("cells", 0).png.iloc[0] and first.headers["Cache-Control"] == "no-store"
    drawn = client.http.get(url)
    assert drawn.mimetype == "image/jpeg" and client.http.get(url, headers=AS_TILE).data == drawn.data
    red, green, _ = picture(client, url).mean((0, 1))
    assert red > green and sorted(atlas.folder.rglob("*")) == files
    byte_cache("mosaics").clear()
    thumbnails.draw_ahead(atlas).join()
    with mock.patch.object(mosaics, "mosaic", side_effect=AssertionError("it was not drawn ahead")):
        assert client.http.get(url, headers=AS_TILE).data == drawn.data
    shutil.rmtree(images)
    assert "/feature/" in thumbnails.thumbnail_url(precompute.open_atlas(atlas.folder), view, "cells", 0)
    assert Client(atlas.folder).http.get(url).mimetype == "image/png"


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["grid", "map"])
def test_late_mosaics_replace_their_features_in_the_browser(visit, data, tmp_path, kind):
    atlas = build_wide(nets.write_blobs(tmp_path, 12, seed=len(kind)), data / f"wide-{kind}")
    if kind == "map":  # it decodes the images itself
        Client(atlas.folder).page("/browse?layer=cells&view=map")
    for cache in ("images", "mosaics"):
        byte_cache(cache).clear()
    page = visit(f"/browse?atlas={atlas.name}&layer=cells" + "&view=map" * (kind == "map"))
    if kind == "grid":
        expect(page.locator("a.tile img[src^='blob:']")).to_have_count(2)
    else:
        page.wait_for_function(
            "document.querySelector('.js-plotly-plot')?.layout?.images?.every(i => i.source.startsWith('blob:'))"
        )


@pytest.mark.slow
def test_on_a_phone_patches_are_readable_and_arrow_keys_work_after_an_upload(visit, disc):
    page = visit(f"/neuron?{RED}")
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.get_by_role("link", name="Patch 1").bounding_box()["width"] > 80
    assert page.locator("h1").bounding_box()["y"] < page.locator("aside").bounding_box()["y"]
    page.locator("#tools input[type=file]").focus()
    page.locator("#tools input[type=file]").set_input_files(disc)
    expect(page.locator("#more")).to_contain_text("red disc.png")
    settled(page).wait_for_function("document.documentElement.scrollWidth <= 380")  # figures shrink a moment later
    page.keyboard.press("ArrowRight")
    expect(page.locator("h1")).to_have_text("cells:2")


def test_the_page_shows_where_hues_came_from_and_what_each_is_worth(client, planted):
    query = f"atlas=planted&layer=cells&n={nets.OPPONENT}"
    side = json.dumps(client.reply(f"/neuron?{query}")["side"], ensure_ascii=False)
    assert re.findall(r'"children": "(\d+)%"', side) == ["50", "50"] and "Unsure." not in side
    assert "yellow (90°)" in side and "blue (270°)" in side and "The feature's fit" in side
    hues, _ = hue_and_chroma(picture(client, f"/picture/hue_picture/1?{query}") / 255)
    np.testing.assert_allclose(hues, nets.halves(90, 270, 6)[..., 0], atol=2)


def test_an_unsure_hue_and_an_old_atlas_say_so(planted):
    client = Client(planted.folder)
    atlas = client.http.application.extensions["library"].atlas("planted")
    atlas.neurons.loc[nets.SEAM, "hue_stable"] = False
    assert "Two halves of its patches point at different hues" in str(client.reply(f"/neuron?{RED}")["side"])
    assert "its hue, unsure" in client.text(f"/neuron?{RED}&probe=paint")
    with pytest.warns(UserWarning, match="each neuron's feature"):
        old = precompute.open_atlas(ROOT / "tests/atlases/format-1")
    neuron = old.neurons.dropna(subset="hue1").iloc[0]
    side = str(Client(old.folder).reply(f"/neuron?layer={neuron.layer}&n={neuron.neuron}")["side"])
    assert "its feature's hues" in side and "Worth" not in side


@pytest.mark.slow
def test_probes_and_pictures_follow_an_input_that_is_no_square(blobs, disc, tmp_path):
    options = nets.SMALL | {"size": (48, 80), "layers": "stem,late", "top": 3, "max_images": 8}
    atlas = precompute.build(images=blobs, out=tmp_path / "oblong", **options)
    client, query = Client(atlas.folder), "atlas=oblong&layer=late&n=1"
    best = atlas.patches("late", 1).iloc[0]
    Image.fromarray(atlas.source_images().load(best.image)).save(tmp_path / "best.png")
    assert "100% of its best" in client.text(f"/neuron?{query}&upload={upload(client, tmp_path / 'best.png')}")
    for more in ("probe=synthesis", "probe=orientation&drive=1&patch=1", f"upload={upload(client, disc)}"):
        text = client.text(f"/neuron?{query}&{more}")
        assert "CSV" in text and "obstacle" not in text
    assert picture(client, f"/picture/source/1?{query}").shape == (48, 80, 3)
    unturned, originals = (
        picture(client, f"/picture/{kind}/1?{query}&probe=orientation&at=0") for kind in ("edited", "originals")
    )
    np.testing.assert_allclose(unturned, originals, atol=1)
