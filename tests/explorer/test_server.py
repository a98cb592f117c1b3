import json
import shutil
import subprocess
import sys
import zipfile
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import precompute
from benchmarks.baseline import ROOT
from benchmarks.users import simulate
from explorer.services import live, networks
from precompute.files import byte_cache
from tests import nets
from tests.explorer.conftest import Client

NEURON = "atlas=small&layer=early&n=1"
GRAY = f"/neuron?{NEURON}&probe=gray"


@pytest.fixture(autouse=True)
def no_cached_results():
    byte_cache("results").clear()


def table(client, url):
    return pd.read_csv(BytesIO(client.http.get(url).data), keep_default_na=False)


def test_the_live_gray_probe_gives_the_stored_numbers(client, small):
    for layer in small.geometry:
        query, stored = f"atlas=small&layer={layer}&n=1&probe=gray", small.patches(layer, 1)
        alpha = small.neurons.query("layer == @layer and neuron == 1").alpha.item()
        assert f"α is {alpha:.2f}" in client.text(f"/neuron?{query}")
        found = table(client, f"/download/probe.csv?{query}").groupby("setting").response
        np.testing.assert_allclose(found.get_group("Original"), stored.activation, rtol=1e-4, atol=1e-6)
        np.testing.assert_allclose(found.get_group("Gray (α)"), stored.gray_activation, atol=1e-5)


def test_a_planted_neuron_is_tuned_as_a_cosine_and_painted_at_its_hue(client):
    query = f"atlas=planted&layer=cells&n={nets.SEAM}"
    client.page(f"/neuron?{query}&probe=hue")
    curve = table(client, f"/download/probe.csv?{query}&probe=hue").groupby("setting").response.mean()
    np.testing.assert_allclose(curve / curve[0], np.cos(np.radians(curve.index)).to_numpy().clip(0), atol=0.02)
    assert "points at red (0°)" in client.text(f"/neuron?{query}&probe=paint")
    assert "is 50% of the original" in client.text(f"/neuron?{query}&probe=saturation&at=50")


def test_a_probe_fills_in_and_is_then_cached(client, monkeypatch):
    monkeypatch.setattr(live, "SLICE_SECONDS", 1e-6)
    assert "Starting the network" in str(client.reply(GRAY))
    assert "1 of 12 patches" in str(client.reply(GRAY, tick=True))
    assert "2 of 12 patches" in str(client.reply(GRAY, tick=True))
    assert client.http.get(f"/download/probe.csv?{NEURON}&probe=gray").status_code == 404
    finished = client.page(GRAY)
    monkeypatch.setattr(networks, "resident_engine", None)
    assert client.reply(GRAY) == finished


def test_downloads_hold_the_filtered_neurons(client, planted):
    query = "atlas=planted&class=double&sort=-number"
    assert table(client, f"/download/neurons.csv?{query}").neuron.tolist() == [3, 2]
    assert pd.read_parquet(BytesIO(client.http.get(f"/download/neurons.parquet?{query}").data)).neuron.tolist() == [
        3,
        2,
    ]
    archive = zipfile.ZipFile(BytesIO(client.http.get(f"/download/features.zip?{query}").data))
    assert np.array_equal(Image.open(archive.open("cells-2.png")), planted.feature("cells", 2))
    assert len(archive.namelist()) == 2


def test_labels_stay_text_in_csv(tmp_path):
    images = nets.write_images(tmp_path / "images", {"=1+1/a": nets.halves(nets.rgb(0), 0.9, 64)})
    precompute.build(images=images, out=tmp_path / "small", **nets.SMALL)
    rows = table(Client(tmp_path), f"/download/patches.csv?{NEURON}")
    assert rows[["path", "label"]].to_numpy().tolist() == [["'=1+1/a.png", "'=1+1"]]


def test_an_upload_is_probed_like_a_source_image_until_it_is_gone(client, small, blobs):
    best = small.patches("early", 1).iloc[0]
    upload = client.http.put("/upload", data=(blobs / small.images.path[best.image]).read_bytes()).json["upload"]
    assert "100% of its best" in client.text(f"{GRAY}&upload={upload}")
    byte_cache("uploads").clear()
    assert "uploaded image is gone" in client.text(f"{GRAY}&upload={upload}")
    assert "cannot be used" in client.http.put("/upload", data=b"junk").json["error"]


def test_new_atlases_and_layers_appear_in_a_running_app(blobs, tmp_path):
    client = Client(tmp_path)
    assert "No atlas yet" in client.text("/")
    precompute.build(images=blobs, out=tmp_path / "small", **nets.SMALL | {"layers": "stem"})
    assert "α is" in client.text(GRAY.replace("early", "stem"))
    precompute.build(images=blobs, out=tmp_path / "small", **nets.SMALL)
    assert "α is" in client.text(GRAY)


def test_moved_images_can_be_named_again(own, tmp_path):
    atlas, images = own
    shutil.copytree(images, tmp_path / "moved", copy_function=shutil.copyfile)
    shutil.rmtree(images)
    without = Client(atlas.folder)
    assert "with --images" in without.text(GRAY) and "95% interval" in without.text(GRAY)
    assert without.http.get(f"/picture/feature/1?{NEURON}").status_code == 200
    assert "α is" in Client(atlas.folder, images=tmp_path / "moved").text(GRAY)


def test_a_changed_image_is_neither_shown_nor_probed(own):
    atlas, images = own
    client = Client(atlas.folder)
    client.page(GRAY)
    Image.new("RGB", (64, 64), "red").save(images / atlas.images.path[atlas.patches("early", 1).image.iloc[0]])
    assert "The images of 1 are gone or changed" in client.text(GRAY)
    assert table(client, f"/download/probe.csv?{NEURON}&probe=gray")["rank"].min() == 1
    assert client.http.get(f"/picture/source/1?{NEURON}&patch=1").status_code == 404


def test_an_atlas_cannot_make_the_app_serve_another_file(own, tmp_path):
    atlas, _ = own
    Image.new("RGB", (64, 64), "red").save(secret := tmp_path / "secret.png")
    forged = atlas.images.assign(
        path="../secret.png", bytes=secret.stat().st_size, modified=secret.stat().st_mtime_ns, digest="0"
    )
    forged.to_parquet(atlas.folder / "images/all.parquet")
    client = Client(atlas.folder)
    for url in (
        f"/picture/source/1?{NEURON}",
        f"/picture/patches/1?{NEURON}",
        "/picture/feature/1?atlas=../data/small&layer=early&n=1",
    ):
        assert client.http.get(url).status_code == 404


def test_files_that_only_an_atlas_names_are_never_run(blobs, tmp_path, monkeypatch):
    (code := tmp_path / "net.py").write_text(
        f"from tests.nets import small\nopen({str(tmp_path / 'ran')!r}, 'w').close()\n"
    )
    torch.save(nets.small(1).state_dict(), weights := tmp_path / "w.pt")
    atlas = precompute.build(
        images=blobs, out=tmp_path / "small", weights=weights, **nets.SMALL | {"model": f"{code}:small"}
    )
    (tmp_path / "ran").unlink()
    monkeypatch.setenv("NEURON_EXPLORER_HOME", str(tmp_path / "a colleague"))
    assert "--model net.py:small --weights w.pt" in Client(atlas.folder).text(GRAY)
    assert "Probes need the network" in Client(atlas.folder, model=f"{code}:small").text(GRAY)
    assert not (tmp_path / "ran").exists()
    moved = weights.rename(tmp_path / "moved.pt")
    assert "α is" in Client(atlas.folder, model=f"{code}:small", weights=moved).text(GRAY)


def test_a_module_can_be_handed_to_the_explorer_but_not_a_different_one(blobs, tmp_path):
    precompute.build(images=blobs, out=tmp_path / "small", **nets.SMALL | {"model": nets.small(3)})
    assert "explorer.serve" in Client(tmp_path).text(GRAY)
    assert "other weights" in Client(tmp_path, model=nets.small(4)).text(GRAY)
    assert "α is" in Client(tmp_path, model=nets.small(3)).text(GRAY)


def test_guards(client):
    statuses = [
        client.http.get("/", headers={"Host": host}).status_code for host in ("localhost:1", "[::1]:1", "evil.example")
    ]
    assert statuses == [200, 200, 400]
    assert client.http.post("/_dash-update-component", json={"x": "y" * 2**17}).status_code == 413
    assert not client.http.application.debug


def test_a_broken_atlas_is_explained_and_others_still_open(own):
    atlas, _ = own
    newer = shutil.copytree(atlas.folder, atlas.folder.with_name("newer"))
    (newer / "manifest.json").write_text(json.dumps(atlas.manifest | {"format": 99}))
    client = Client(newer.parent)
    assert "Upgrade" in client.text("/?atlas=newer") and "Layer by layer" in client.text("/?atlas=small")


@pytest.mark.slow
def test_browsing_never_imports_torch(data, small):
    urls = ["/", "/browse?atlas=small&view=ring"]
    script = f"""
import sys, pathlib
from tests.explorer.conftest import Client
client = Client(pathlib.Path({str(data)!r}))
assert all(client.page(url)["shown"]["data"]["title"] != "Error" for url in {urls})
assert "95% interval" in str(client.reply("/neuron?{NEURON}"))  # its curve is asked for once the page is shown
assert client.http.get("/picture/patches/1?{NEURON}").status_code == 200
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)


@pytest.mark.slow
def test_eight_users_at_once_each_get_their_own_results(small):
    outcome = simulate(small, users=8, seconds=3)
    assert outcome.probes >= 8 and not outcome.faults
