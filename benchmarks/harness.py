"""Starting the real server and a real browser, and talking to the server as a browser does."""

import json
import os
import re
import shutil
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.baseline import ROOT
from explorer.components.frame import SLOTS


@contextmanager
def listening(*command: object) -> Iterator[tuple[str, int]]:
    """Runs a Python server that prints its address. Yields the address and the process number."""
    with subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.PIPE, text=True, cwd=ROOT) as server:
        try:
            assert server.stdout
            address = re.search(r"http://\S+", server.stdout.readline())
            assert address, "the server did not start"
            yield address[0].rstrip("/") + "/", server.pid
        finally:
            server.kill()


def serving(data: Path, *options: object) -> Any:
    return listening("app.py", "--data", data, "--port", 0, "--no-browser", *options)


@contextmanager
def chromium() -> Iterator[Browser | None]:
    """The browser that $CHROMIUM names, one on the PATH, or Playwright's own. None if there is none."""
    with sync_playwright() as playwright:
        names = [
            os.environ.get("CHROMIUM", "chromium"),
            "chromium-browser",
            "google-chrome",
            playwright.chromium.executable_path,
        ]
        if path := next(filter(None, map(shutil.which, names)), None):
            yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])
        else:
            yield None


def settled(page: Page) -> Page:
    """Waits until the page shows its address and has no work left."""
    page.wait_for_selector("body[data-state=ready]", state="attached", timeout=180_000)
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    return page


class Work:
    """Processor time of a tab's main thread and of the server together. Unlike the clock, it ignores other load."""

    def __init__(self, page: Page, server: int) -> None:
        self.page, self.server, self.session = page, psutil.Process(server), page.context.new_cdp_session(page)
        self.session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def so_far(self) -> float:
        metrics = {row["name"]: row["value"] for row in self.session.send("Performance.getMetrics")["metrics"]}
        return metrics["TaskDuration"] + sum(self.server.cpu_times()[:2])

    def of(self, action: str, condition: str) -> float:
        """Seconds, from running the script `action` until `condition` holds and a frame is drawn."""
        start = self.so_far()
        self.page.evaluate(action)
        self.page.wait_for_function(condition, polling=100, timeout=60_000)
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        return self.so_far() - start


def choose(page: Page, label: str, option: str) -> Page:
    """Picks from a dropdown, without waiting for the page."""
    menu = page.get_by_role("group", name=label, exact=True)
    menu.locator("button.dash-dropdown").click()
    menu.get_by_role("option", name=option, exact=True).click()
    return page


def callback_body(url: str, tick: bool) -> dict[str, Any]:
    outputs = [{"id": slot, "property": "children"} for slot in SLOTS] + [{"id": "shown", "property": "data"}]
    return {
        "output": ".." + "...".join(f"{output['id']}.{output['property']}" for output in outputs) + "..",
        "outputs": outputs,
        "inputs": [{"id": "asked", "property": "data", "value": {"url": url, "work": tick, "number": 1}}],
        "state": [{"id": "shown", "property": "data", "value": None}],
        "changedPropIds": ["asked.data"],
    }


def visit(address: str, url: str) -> dict[str, Any]:
    """A finished page's slots, without a browser."""
    for turn in range(10_000):
        body = json.dumps(callback_body(url, tick=turn > 0)).encode()
        request = urllib.request.Request(f"{address}_dash-update-component", body, {"Content-Type": "application/json"})
        with urllib.request.urlopen(request) as reply:
            slots = json.load(reply)["response"]
        if not slots["shown"]["data"]["pending"]:
            return slots
    raise TimeoutError(url)
