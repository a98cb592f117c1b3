"""The explorer behind real proxies on loopback, and in a notebook."""

import html
import mimetypes
import os
import re
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

import explorer
from benchmarks.baseline import ROOT
from benchmarks.harness import settled
from precompute.errors import InputError
from tests.explorer.conftest import Client, program
from tests.explorer.test_browser import click, tick

PUBLIC = "hub.localhost"  # browsers take it for loopback, and the explorer for a stranger's name
NGINX = """daemon off; master_process off; pid {folder}/pid; events {{}}
http {{
  access_log off; client_body_temp_path {folder}; proxy_temp_path {folder};
  fastcgi_temp_path {folder}; uwsgi_temp_path {folder}; scgi_temp_path {folder};
  server {{
    listen 127.0.0.1:{port};
    location /lab/ada@x/ {{ proxy_pass {upstream}; proxy_set_header Host $http_host; }}
  }}
}}"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, port, **options):
    with subprocess.Popen([*map(str, command)], **options) as process:
        try:
            while True:
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                assert process.poll() is None
                time.sleep(0.1)
            yield
        finally:
            process.terminate()


def fetch(url, host=None):
    try:
        with urllib.request.urlopen(urllib.request.Request(url, headers={"Host": host} if host else {})) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def use_it(page, root, upload):
    """A filter, a download, a figure, a reload and an upload, with no request that fails or leaves the prefix."""
    wrong = []
    page.on(
        "response", lambda r: (r.url.startswith((root, "blob:", "data:")) and r.status < 400) or wrong.append(r.url)
    )
    click(page, "Browse")
    expect(tick(page, "Double color").locator("#count")).to_have_text("2 of 6 neurons")
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert len(Path(download.value.path()).read_text("utf-8").splitlines()) == 3
    click(page, "Hue ring").reload()
    assert settled(page).url == f"{root}browse?atlas=planted&class=double&view=ring"
    expect(page.locator(".js-plotly-plot image")).to_have_count(4)
    click(page, "Image", exact=True).locator("#page input[type=file]").set_input_files(upload)
    expect(page).to_have_url(re.compile(f"{re.escape(root)}image.*upload="))
    expect(settled(page).locator("main")).to_contain_text("cells:0")
    assert not wrong


@pytest.mark.slow
@pytest.mark.parametrize("strips", [True, False])
def test_behind_nginx(browser, planted, planted_images, tmp_path, strips):
    port = free_port()
    with explorer.serve(planted.folder, prefix="lab/ada@x", allow_hosts=PUBLIC, block=False) as server:
        upstream = f"http://127.0.0.1:{server.port}" + "/" * strips
        (tmp_path / "conf").write_text(NGINX.format(folder=tmp_path, port=port, upstream=upstream))
        with running([program("nginx"), "-e", "stderr", "-c", tmp_path / "conf"], port), browser.new_page() as page:
            page.goto(root := f"http://{PUBLIC}:{port}/lab/ada@x/")
            use_it(settled(page), root, planted_images / "gray/11.png")
            assert fetch(f"http://127.0.0.1:{port}/lab/ada@x/", "other.localhost")[0] == 400


@pytest.mark.slow
def test_in_a_notebook_behind_jupyter_server_proxy(browser, planted, planted_images, tmp_path):
    from jupyter_client.manager import run_kernel

    port = free_port()
    folders = dict.fromkeys(("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"), str(tmp_path))
    jupyter = [sys.executable, "-m", "jupyter_server", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
    jupyter += [
        "--ServerApp.base_url=/user/ada/",
        "--IdentityProvider.token=t",
        f"--ServerApp.local_hostnames={PUBLIC}",
    ]
    hub = os.environ | folders | {"JUPYTERHUB_SERVICE_PREFIX": "/user/ada/"}
    with (
        running(jupyter, port, env=os.environ | folders, cwd=tmp_path),
        run_kernel(env=hub, cwd=ROOT) as kernel,
        browser.new_page() as page,
    ):

        def cell(code):
            outputs = []
            reply = kernel.execute_interactive(
                code, output_hook=lambda sent: outputs.append(sent["content"]), timeout=90
            )
            assert reply["content"]["status"] == "ok", reply["content"]
            return "".join(output.get("data", {}).get("text/html", "") for output in outputs)

        shown = cell(f"import explorer\napp = explorer.serve({str(planted.folder)!r})")
        source = html.unescape(re.search(r'<iframe src="(.*?)"', shown)[1])
        root = f"http://{PUBLIC}:{port}{source.partition('?')[0]}"
        page.goto(f"http://{PUBLIC}:{port}/user/ada/?token=t")
        page.route("**/notebook", lambda route: route.fulfill(body=shown, content_type="text/html"))
        assert f"--allow-host {PUBLIC}" in page.goto(root).text()  # nobody has brought the key yet
        page.goto(f"http://{PUBLIC}:{port}/notebook")
        expect(page.frame_locator("iframe").locator("h1")).to_contain_text("Which neurons", timeout=60_000)
        page.goto(root)
        use_it(settled(page), root, planted_images / "gray/11.png")
        cell("app.stop()")
        page.get_by_role("link", name="Browse").click()
        expect(page.get_by_role("alert")).to_contain_text("cannot be reached")


def test_a_stopped_server_frees_its_port_and_its_connections(planted):
    with explorer.serve(planted.folder, block=False, browser=False) as server:
        idle = socket.create_connection(("127.0.0.1", server.port))
        assert fetch(server.url)[0] == 200
    with idle:
        assert idle.recv(1) == b""
    with explorer.serve(planted.folder, port=server.port, block=False, browser=False) as again:
        assert "Neuron Explorer" in fetch(again.url)[1]
    server.stop()  # twice does no harm


def test_a_prefix_alone_allows_no_name_but_the_printed_key_allows_one(planted, capsys):
    with explorer.serve(planted.folder, prefix="/proxy/{port}/", block=False) as server:
        assert server.url.endswith(f"/proxy/{server.port}/")
        key = re.search(r"\?key=\S+", capsys.readouterr().out)[0]
        asked = [("", "a.localhost"), ("?key=%C3%A9", "a.localhost"), (key, "a.localhost")]
        asked += [("", "a.localhost:443"), ("", "b.localhost"), ("", "localhost")]
        assert [fetch(server.url + query, host)[0] for query, host in asked] == [400, 400, 200, 200, 400, 200]


@pytest.mark.parametrize("options", [{"prefix": "https://hub/x"}, {"prefix": "/a/../b"}, {"allow_hosts": "/x"}])
def test_what_is_no_path_or_name_is_refused(planted, options):
    with pytest.raises(InputError, match="takes"):
        explorer.serve(planted.folder, block=False, **options)


def test_scripts_keep_their_type_whatever_the_system_says(planted):
    mimetypes.add_type("text/plain", ".js")  # as Windows' registry may
    http = Client(planted.folder).http
    scripts = re.findall(r'<script src="(.*?)"', http.get("/").text)
    assert len(scripts) > 8 and {http.get(script).mimetype for script in scripts} <= {
        "text/javascript",
        "application/javascript",
    }
