"""The docs' examples run, and nothing that users can name is undocumented."""

import argparse
import inspect
import re
import shlex
import shutil

import pytest

import explorer
import precompute
from benchmarks.baseline import ROOT
from explorer import cli as app
from explorer import publish, report
from explorer.pages import PAGES, probes
from explorer.state.view import PARAMS, parse
from precompute import cli
from precompute.measurements import columns, optional, tables
from precompute.opponent import cli as opponent
from precompute.opponent.names import DESCRIPTORS

DOCS = {file.stem: file for file in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}
MANUAL = "\n## ".join(file.read_text("utf-8") for file in DOCS.values())
PARSERS = {
    "python -m precompute.opponent": opponent.parser,
    "python -m precompute": cli.parser,
    "python app.py": app.parser,
    "python -m explorer.publish": publish.parser,
    "python -m explorer.report": report.parser,
}


def text(page):
    return DOCS[page].read_text("utf-8")


def missing(names, passage):
    return [name for name in names if not re.search(rf"`{re.escape(name)}[` ]", passage)]


def section(heading):
    """On whichever page has it."""
    return MANUAL.partition(f"\n## `{heading}")[2].partition("\n## ")[0]


def options(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            yield from (name for inner in action.choices.values() for name in options(inner))
        yield from (name for name in action.option_strings if name not in ("-h", "--help"))


@pytest.mark.parametrize("command", PARSERS)
def test_every_option_is_documented(command):
    assert missing(options(PARSERS[command]()), section(f"{command}`") or section(f"{command} ")) == []


@pytest.mark.parametrize("table", tables())
def test_every_column_is_documented(table):
    assert missing(columns(table), section(f"{table}`")) == []


def test_every_other_name_is_documented(small):
    assert missing(small.manifest, text("atlas")) == []
    assert missing([*PARAMS, *probes.TABS, *(f"/{page}" for page in PAGES)], MANUAL) == []
    assert missing(optional(), MANUAL) == []
    assert missing(DESCRIPTORS, text("opponent")) == []
    keywords = {*inspect.signature(precompute.build).parameters, *inspect.signature(explorer.serve).parameters}
    assert missing(keywords - {"data", "options"}, MANUAL) == []


@pytest.mark.slow
@pytest.mark.parametrize("page", DOCS)
def test_examples_commands_and_links(page, resnet, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(resnet.folder, "data/resnet18.tv_in1k-sample")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text(page), re.S)), {})
    for line in "\n".join(re.findall(r"```(?:sh|bat)\n(.*?)```", text(page), re.S)).replace("\\\n", "").splitlines():
        if command := next((command for command in PARSERS if line.startswith(command)), None):
            PARSERS[command]().parse_args(shlex.split(line.removeprefix(command), comments=True))
    for url in re.findall(r"`(/\w+\?[^`]+)`", text(page)):
        assert parse(url)[1] == []
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([\w-]*)\)", text(page)):
        file = DOCS[page].parent / target if target else DOCS[page]
        assert file.exists()
        assert not anchor or re.search(
            rf"^#+ {anchor.replace('-', '.')}$", file.read_text("utf-8").replace("'", ""), re.I | re.M
        )
