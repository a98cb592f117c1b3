"""The published site and the report."""

import base64
import json
import re
import shutil
import subprocess
import sys
from functools import partial
from html import unescape
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path
from threading import Thread

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from playwright.sync_api import expect

import precompute
from benchmarks.baseline import ROOT
from explorer import publish, report
from explorer.components import findings
from explorer.components.finding import Finding
from explorer.export import places, writing
from explorer.export.pictures import STAND_IN, Pictures
from explorer.state.addresses import feature_url
from explorer.state.view import parse
from tests import classifier, clips, nets

pytestmark = pytest.mark.slow

ODD = "a<b>&'x' #1%é"  # every file system allows it but Windows'
MARKUP = "</script><i>x</i>"
worded = clips.worded
OLD = ROOT / "tests/atlases/format-1"


def published(out, *arguments):
    publish.main([*(str(getattr(each, "folder", each)) for each in arguments), "--out", str(out)])
    return out


def files_of(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def content(file):
    """What a page is drawn from, without JSON's escapes."""
    data = re.search(r'id="content">(.*?)</script>', file.read_text("utf-8"), re.S)[1]
    return json.dumps(json.loads(data), ensure_ascii=False)


@pytest.fixture(scope="module")
def rich(tmp_path_factory, planted_images):
    """The planted network, from a file and weights in a folder of the user's, with enough patches to show features."""
    import torch

    private = tmp_path_factory.mktemp("private-ada")
    shutil.copy(nets.__file__, private / "mine.py")
    torch.save(nets.planted().state_dict(), private / "trained.pt")
    return precompute.build(
        f"{private}/mine.py:planted", shutil.copytree(planted_images, private / "pairs"), out=private / "rich", top=12,
        weights=private / "trained.pt", indices="hue-tuning", quiet=True, **nets.PLAIN,
    )  # fmt: skip


@pytest.fixture(scope="module")
def uneven(tmp_path_factory, blobs):
    """On images of very unequal contrast, so that some means rest on few of them."""
    folder, files = tmp_path_factory.mktemp("uneven"), sorted(blobs.rglob("*.png"))
    contrasts = np.r_[1, 1, np.linspace(0.8, 0.3, len(files) - 2)]
    pixels = [0.5 + k * (np.asarray(Image.open(file)) / 255 - 0.5) for k, file in zip(contrasts, files, strict=True)]
    images = nets.write_images(folder / "faint", {f"{i:02}": picture for i, picture in enumerate(pixels)})
    return precompute.build(images=images, out=folder / "uneven", **nets.SMALL | {"layers": "late", "top": 20})


@pytest.fixture(scope="module")
def site(tmp_path_factory, rich, uneven):
    odd = shutil.copytree(OLD, tmp_path_factory.mktemp("odd") / ODD.replace("<b>", "<b>" * (sys.platform != "win32")))
    return published(tmp_path_factory.mktemp("host") / "my paper" / "site", rich, uneven, odd)


@pytest.fixture(scope="module")
def cropped(tmp_path_factory, uneven):
    """With mosaics, though its fields are small. It also shows that publishing needs no torch."""
    code = (
        "import sys; from explorer import publish; from precompute.probes import mosaics; mosaics.LEAST_FIELD = 8; "
        "publish.main(sys.argv[1:]); assert 'torch' not in sys.modules"
    )
    out = tmp_path_factory.mktemp("cropped")
    subprocess.run([sys.executable, "-c", code, uneven.folder, "--crops", "--out", out], check=True, cwd=ROOT)
    return out


@pytest.fixture
def sketched(monkeypatch):
    """For tests of writing alone: a site of a few small files."""

    def build(site, progress):
        names = ["index.html", *(f"{atlas}/cells/{n}.html" for atlas in site.atlases for n in range(6))]
        return {name: f"{name}\n{[each.all_means for each in site.atlases.values()]}".encode() for name in names}

    monkeypatch.setattr(publish.Site, "build", build)


@pytest.fixture(scope="module")
def host(site):
    """A plain file host, with the site in a subfolder."""
    handler = type("Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda *_: None})
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=site.parents[1])) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/my%20paper/site/"
        server.shutdown()


@pytest.fixture
def read(browser):
    """Opens a tab. The test fails on an error, or a request for anything outside `within`."""
    context, problems = browser.new_context(viewport={"width": 1280, "height": 1000}), []
    context.on("console", lambda message: message.type == "error" and problems.append(message.text))
    context.on("weberror", lambda error: problems.append(error.error))

    def open_tab(within, name=""):
        page = context.new_page()
        page.on("request", lambda r: r.url.startswith((within, "data:", "blob:")) or problems.append(r.url))
        page.goto(within + name)
        return page

    yield open_tab
    context.close()
    assert not problems


def test_a_reader_goes_from_the_front_page_to_a_neuron(read, host):
    page = read(host)
    page.get_by_role("link", name="rich", exact=True).click()
    page.get_by_role("link", name="Browse").click()
    page.get_by_label("Layer", exact=True).select_option("cells")
    expect(page).to_have_url(f"{host}rich/cells/grid.html")
    expect(page.locator(".tile")).to_have_count(6)
    page.locator(".classes").get_by_role("link", name="Double color").click()
    expect(page.locator(".tile b")).to_have_text([str(nets.OPPONENT), str(nets.NON_OPPONENT)])
    page.get_by_role("link", name="Hue ring").click()
    expect(page.locator(".js-plotly-plot image")).to_have_count(4)
    page.get_by_role("link", name="Opponency").click()
    page.locator(".classes").get_by_role("link", name=re.compile("^Opponent")).click()
    expect(page.locator("#count")).to_have_text("1 of 6 neurons")
    expect(dots := page.locator(".scatterlayer .trace").last.locator(".point")).to_have_count(1)
    dots.hover(force=True)
    expect(page.locator("#tip")).to_contain_text(f"cells:{nets.OPPONENT}")
    dots.click(force=True)
    expect(page).to_have_url(f"{host}rich/cells/{nets.OPPONENT}.html")
    expect(page.locator(".verdict")).to_contain_text("an opponent pair")
    assert {*re.findall(r"\((\d+)°\)", " ".join(page.locator(".worth").all_inner_texts()))} == {"90", "270"}
    expect(page.locator("figure .js-plotly-plot")).to_have_count(3)
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [6, 6]
    page.keyboard.press("ArrowRight")
    expect(page.locator("h1")).to_have_text(f"cells:{nets.NON_OPPONENT}")
    page.get_by_role("searchbox").fill(f"cells : {nets.DEAD}")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Dead neuron")).to_be_visible()


def test_search_finds_the_stored_words(read, worded, tmp_path):
    page = read(published(tmp_path, worded).as_uri(), "/index.html")
    for query, found in {"Blues!": [clips.BLUE], "something red, or green": [clips.RED, clips.GREEN]}.items():
        page.get_by_role("searchbox").fill(query)
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_contain_text(query)
        assert sorted(page.locator(".tile b").all_inner_texts()) == [f"cells:{n}" for n in found]
    expect(page.locator("main")).to_contain_text("Model-labelled")
    page.get_by_label("Class").select_option("Non color")
    expect(page.locator("#count")).to_have_text("0 neurons")
    page.get_by_role("searchbox").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator("h2")).to_have_text(f"Nothing for “{MARKUP}”")
    page.get_by_role("link", name="yellow").click()
    page.locator(".tile").click()
    expect(page.locator("h1")).to_have_text(f"cells:{clips.YELLOW}")
    page.locator(".neuron-words").get_by_role("link", name="yellow").click()
    expect(page.locator(".tile b")).to_have_text([f"cells:{clips.YELLOW}"])


def test_a_phone_needs_no_sideways_scrolling_and_no_server(read, site):
    page = read(site.as_uri() + "/", "index.html")
    page.set_viewport_size({"width": 360, "height": 700})
    for name in ("index", "rich/index", "rich/findings-paper", "rich/cells/ring", "rich/cells/2", "uneven/grid"):
        page.goto((site / f"{name}.html").as_uri())
        expect(page.locator("h1")).to_be_visible()
        expect(page.locator("figure:not(:has(.main-svg))")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, name


def test_an_odd_name_stays_text_and_an_old_atlas_says_that_it_is_old(read, host):
    page = read(host)
    page.get_by_role("link", name="#1%é").click()
    for link in ("Findings", "Browse", None):
        page.get_by_role("link", name=link).first.click() if link else page.locator(".tile").first.click()
        expect(page.locator("#notice")).to_contain_text("hues are those of each neuron's feature")
        expect(page).to_have_title(re.compile("&'x' #1%é"))
        expect(page.get_by_label("Atlas").locator(":checked")).to_contain_text("&'x' #1%é")


def test_every_link_leads_to_a_file_and_every_neuron_has_its_page(site, uneven):
    names = set(files_of(site))
    for name in sorted(name for name in names if name.endswith(".html") and "/report" not in name):
        text = content(site / name)
        assert "atlas=" not in text, name
        assert {
            *re.findall(r'"([\w./-]+\.(?:html|png|svg|jpg|csv))"', re.sub(r'"download": "[^"]*"', "", text))
        } <= names
    for neuron in uneven.neurons.itertuples():
        page = (site / f"uneven/{neuron.layer}/{neuron.neuron}.html").read_text("utf-8")
        assert unescape(re.search("<title>(.*?) ·", page)[1]) == f"{neuron.layer}:{neuron.neuron}"


def test_each_class_lists_exactly_its_neurons(site, uneven):
    queries = {"color": "alpha > 0.25", "low_color": "0.1 <= alpha <= 0.25", "double": "color_type == 'double'"}
    checked = 0
    for layer, own in uneven.neurons.groupby("layer"):
        for name, wanted in ((name, own.query(query)) for name, query in queries.items()):
            if len(wanted):
                listed = re.search(r'"neuron": (\[.*?\])', content(site / f"uneven/{layer}/grid-{name}.html"))[1]
                assert json.loads(listed) == wanted.neuron.tolist()
                checked += 1
    assert checked >= 2


def test_unstable_hues_are_marked_in_every_view(rich, tmp_path, monkeypatch, read):
    atlas = precompute.open_atlas(rich.folder)
    atlas.neurons.loc[nets.OPPONENT, "hue_stable"] = False
    monkeypatch.setattr(publish, "opened", lambda *_: atlas)
    folder = published(tmp_path / "site", rich).as_uri()
    for name, mark in {
        "ring": "Dashed frames",
        "scatter": "Hollow dots",
    }.items():
        expect(read(folder, f"/rich/cells/{name}.html").locator("main")).to_contain_text(f"{mark} mark the 1 with")
    expect(read(folder, "/rich/cells/grid.html").locator(".tile:has(.unsure) b")).to_have_text([str(nets.OPPONENT)])
    expect(read(folder, f"/rich/cells/{nets.OPPONENT}.html").locator(".unsure-hues")).to_be_visible()


def test_no_byte_names_a_path_of_this_machine(site, cropped, rich, uneven):
    assert str(rich.folder.parent) in json.dumps(rich.manifest).replace("\\\\", "\\")
    secrets = [
        "private-ada",
        str(rich.folder.parents[1]),
        uneven.manifest["root"],
        str(ROOT),
        sys.prefix,
        "000-000.png",
    ]
    for name, data in [item for folder in (site, cropped) for item in files_of(folder).items()]:
        data = data.replace(b"%2F", b"/").replace(b"\\\\", b"\\")
        data += b"".join(base64.b64decode(text) for text in re.findall(rb'csv;base64,([^"]*)', data))
        assert [secret for secret in secrets if secret.encode() in data or secret in name] == []


def test_only_means_of_many_images_are_published_unless_asked(uneven, site, cropped, tmp_path, monkeypatch):
    def shown(folder, ending):
        return sorted(int(path.name.partition("-")[0]) for path in (folder / "uneven").rglob(f"*{ending}"))

    living = uneven.neurons.query("feature_patches > 0")
    everyone, many = living.neuron.tolist(), living.neuron[living.feature_patches >= 10].tolist()
    assert 0 < len(many) < len(everyone)
    assert (shown(site, "feature.png"), shown(site, ".jpg")) == (many, [])
    assert [shown(cropped, kind) for kind in ("feature.png", "patches.jpg", "mosaic.jpg")] == [everyone] * 3
    best = np.asarray(Image.open(cropped / f"uneven/late/{everyone[0]}-patches.jpg"))[68, 68]
    assert best == pytest.approx(np.asarray(uneven.patch_images("late", everyone[0])[0])[7, 7, :3], abs=8)

    monkeypatch.setattr("precompute.probes.mosaics.LEAST_FIELD", 8)
    again = published(shutil.copytree(cropped, tmp_path / "again"), uneven, "--all-features")
    assert (shown(again, "feature.png"), shown(again, ".jpg")) == (everyone, [])


def test_the_sites_report_withholds_them_too(site, uneven):
    stand_in = base64.b64encode(STAND_IN.content).decode()
    assert stand_in in content(site / "uneven/report.html")
    assert stand_in not in report.render_report(uneven, False)


def test_a_hue_picture_that_one_image_dominates_is_withheld(site, uneven):
    fits = uneven.table("hue_fits")
    kept = [(site / f"uneven/{fit.layer}/{fit.neuron}-hue_picture.png").exists() for fit in fits.itertuples()]
    assert kept == (fits.largest_share < 0.137).tolist()
    assert 0 < sum(kept) < len(kept)


def test_the_edge_of_a_feature_is_gray_where_it_rests_on_few_images(uneven, monkeypatch):
    monkeypatch.setattr("explorer.export.pictures.FEWEST_AT_EDGE", 9)
    pictures, grayed = Pictures(uneven), 0
    for neuron in uneven.neurons.query("feature_patches >= 10").itertuples():
        patches = uneven.patch_images(neuron.layer, neuron.neuron, int(neuron.feature_patches))
        few = sum(np.asarray(patch)[..., 3] // 255 for patch in patches) < 9
        drawn = pictures.draw(parse(feature_url(uneven, neuron.layer, neuron.neuron))[0])
        whole = uneven.feature(neuron.layer, neuron.neuron)
        assert (np.asarray(Image.open(BytesIO(drawn.content))) == np.where(few[..., None], 128, whole)).all()
        grayed += (whole[few] != 128).any()
    assert grayed


def test_crops_need_the_images(tmp_path, rich):
    (tmp_path / "empty").mkdir()
    with pytest.raises(SystemExit, match="only with --crops"):
        published(tmp_path / "site", rich, "--images", tmp_path / "empty")
    with pytest.raises(SystemExit, match="needs the images"):
        published(tmp_path / "site", OLD, "--crops", "--images", tmp_path / "empty")
    assert not (tmp_path / "site").exists()


def test_it_replaces_only_its_own_files_in_its_own_site(rich, planted, tmp_path, sketched):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(SystemExit, match="neither an empty folder nor a site"):
        published(tmp_path, rich)
    with pytest.raises(SystemExit, match="would have one address"):
        published(tmp_path / "site", rich, rich)
    assert files_of(tmp_path) == {"index.html": b"mine"}

    (tmp_path / "site/.git").mkdir(parents=True)
    out = published(tmp_path / "site", rich)
    first = files_of(out)
    mine = {"CNAME": b"example.org", "rich/cells/notes.html": b"mine", "rich/cells/1.html": b"edited"}
    for name, data in mine.items():
        (out / name).write_bytes(data)
    with pytest.raises(SystemExit, match=r"1\.html exists and is not from this site, or was changed"):
        published(out, rich, "--all-features")
    assert files_of(out) == first | mine

    (out / "index.html").write_bytes(first["index.html"].replace(b"\n", b"\r\n"))
    (tmp_path / "outside").write_bytes(b"mine")
    listed = json.loads(first["site.json"])
    listed["files"].append(["../outside", writing.fingerprint(b"mine")])
    (out / "site.json").write_text(json.dumps(listed))
    assert files_of(published(out, planted)) == files_of(published(tmp_path / "fresh", planted)) | mine
    assert (tmp_path / "outside").exists() and (out / ".git").exists()


def test_a_stopped_run_is_finished_by_the_next(rich, planted, tmp_path, monkeypatch, sketched):
    out, write, room = published(tmp_path / "site", rich), writing.write, iter(range(3))

    def until_full(path, data):
        if next(room, None) is None:
            raise OSError("No space left on device")
        write(path, data)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="No space left"):
        patch.setattr(writing, "write", until_full)
        published(out, planted)
    assert files_of(published(out, rich)) == files_of(published(tmp_path / "fresh", rich))


@given(st.text(min_size=1) | st.sampled_from(["aux", "..", "_layer", "index.html", "a/b", "x."]), st.text(min_size=1))
def test_every_name_has_a_plain_folder_of_its_own(one, other):
    assert re.fullmatch(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", slug := places.slug(one), re.ASCII)
    assert slug not in ("aux", "index.html") and len(slug) <= 100
    assert (slug == places.slug(other)) == (one == other)


def test_a_new_finding_is_in_the_site_and_the_report_as_text(rich, tmp_path, monkeypatch, read):
    table = pd.DataFrame({"label": ["=1+1", MARKUP]})
    new = Finding("new", MARKUP, MARKUP, table, cells=(["Label"], [[MARKUP]]))
    monkeypatch.setattr(findings, "_frequencies", lambda *_: new)
    out = published(tmp_path, rich)
    assert pd.read_csv(out / "rich/findings-new.csv").label.tolist() == ["'=1+1", MARKUP]
    for name in ("findings", "report"):
        expect(read(out.as_uri(), f"/rich/{name}.html").get_by_text(MARKUP, exact=True)).to_have_count(3)


def test_a_classifiers_site_shows_blinding_by_depth(read, tmp_path):
    atlas = classifier.build(tmp_path)[0]
    out = published(tmp_path / "site", atlas)
    card = read(out.as_uri(), f"/{atlas.name}/findings.html").locator(".card", has_text="Blinding by depth")
    expect(card.locator(".js-plotly-plot .trace").first).to_be_attached()
    assert not [name for name, data in files_of(out).items() if str(tmp_path).encode() in data]


def test_the_report_stands_alone_with_the_papers_figures_and_caveat(read, rich, tmp_path):
    report.main([str(rich.folder), "--out", str(tmp_path), "--paper"])
    page = read((tmp_path / "report.html").as_uri())
    expect(page.locator("figure:not(:has(.main-svg))")).to_have_count(0)
    expect(page.locator(".js-plotly-plot image")).to_have_count(5)
    beside = page.locator(".card", has_text="A milder selection changes the shares")
    expect(beside.locator(".legendtext", has_text="the paper").first).to_be_visible()
    expect(page.get_by_role("heading", name="The paper:")).to_have_count(3)
    assert page.locator("a[href]:not([download])").count() == 0
    with page.expect_download() as download:
        page.locator("a[download='classes.csv']").click()
    assert Path(download.value.path()).read_bytes() == (tmp_path / "classes.csv").read_bytes()
    assert pd.read_csv(tmp_path / "classes.csv").double.tolist() == [2]


def test_a_report_removes_an_older_ones_tables_and_never_the_users(rich, planted, tmp_path):
    def write(atlas):
        report.main([str(atlas.folder), "--out", str(tmp_path)])

    (tmp_path / "alpha.csv").write_text("mine")
    with pytest.raises(SystemExit, match="not from a report"):
        write(rich)
    link = '<a download="{}.csv" href="data:text/csv;base64,b2xk">CSV</a>'  # as the first release wrote them
    (tmp_path / "report.html").write_text(
        '<meta name="generator" content="Neuron Explorer">' + "".join(map(link.format, ["alpha", "gone", "edited"]))
    )
    for name, text in {"alpha": "old", "gone": "old", "edited": "mine", "copy": "old"}.items():
        (tmp_path / f"{name}.csv").write_text(text)
    write(rich)
    assert (tmp_path / "tuning.csv").exists() and not (tmp_path / "gone.csv").exists()
    write(planted)
    assert not (tmp_path / "tuning.csv").exists()
    assert [(tmp_path / f"{name}.csv").read_text() for name in ("edited", "copy")] == ["mine", "old"]
