"""Declarations, plans and joins."""

import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

import precompute
from benchmarks.baseline import ROOT
from precompute import InputError
from precompute.measurements import measurements
from precompute.measurements.declaration import NEURONS, Option
from precompute.pipeline.plan import plan
from tests import nets

TOY = """
from precompute.measurements.declaration import KEYS, NEURONS, REAL, Column, Measurement

def measure(job):
    return {NEURONS: job.neurons[KEYS].assign(luck=job.neurons.neuron / 10)[::-1]}

MEASUREMENT = Measurement(
    "toy", 1, "Toy", measure, ["patches"], {NEURONS: [Column("luck", REAL, "A tenth", label="Good luck")]}, "No passes"
)
"""
CURRENT = {name: own.version for name, own in measurements().items() if not own.optional}


def steps(measured, layers, **asked):
    return {step.measurement.name: "".join(step.layers) for step in plan(measured, layers, asked)}


def test_a_plan_holds_what_is_missing_outdated_or_rests_on_that():
    assert steps({"a": CURRENT}, "a") == {}
    assert steps({"a": CURRENT}, "ab", paint="a") == dict.fromkeys(CURRENT, "b") | {"paint": "a"}
    measured = {"a": CURRENT | {"alpha": 0, "paint": 1, "symmetry": 1}, "b": CURRENT}
    assert steps(measured, "ab") == {"alpha": "a", "features": "a", "hues": "a", "paint": "a"}


@pytest.mark.slow
def test_a_new_measurement_is_one_file(own, tmp_path):
    atlas, images = own
    (tmp_path / "toy.py").write_text(TOY)
    script = f"""
import pathlib, pkgutil
listed = pkgutil.iter_modules  # as if toy.py lay among the others
pkgutil.iter_modules = lambda path: listed(path.__iadd__([{str(tmp_path)!r}]) if "measurements" in path[0] else path)
import precompute.cli
from tests.explorer.conftest import Client
assert "toy" in precompute.cli.parser().format_help()
precompute.cli.main([
    "--model", {nets.SMALL["model"]!r}, "--size=64", "--top=12", "--layer=stem", "--with=toy",
    "--images", {str(images)!r}, "--out", {str(atlas.folder)!r},
])
page = Client(pathlib.Path({str(atlas.folder)!r})).text("/browse?layer=stem&luck=0.25,0.55")
assert "Good luck" in page and "3 of 12 neurons" in page
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)
    stored = pd.read_parquet(atlas.folder / "neurons").dropna(subset="luck")
    assert stored.luck.tolist() == pytest.approx(stored.neuron / 10) and len(stored) == 12


def test_an_undeclared_column_is_an_error(own, monkeypatch):
    atlas, _ = own
    sloppy = replace(
        measurements()["symmetry"], measure=lambda job: {NEURONS: job.neurons[["layer", "neuron", "alpha"]]}
    )
    monkeypatch.setitem(measurements(), "symmetry", sloppy)
    with pytest.raises(ValueError, match=r"'symmetry' does not declare the column neurons\.alpha"):
        precompute.extend(atlas, "symmetry")


def test_an_open_atlas_is_extended_as_by_the_command(own, tmp_path):
    (atlas, images), heard = own, []
    extended = precompute.extend(atlas, ["symmetry"], progress=lambda *state: heard.append(state))
    built = precompute.build(images=images, out=tmp_path / "built", indices="symmetry", **nets.SMALL)
    pd.testing.assert_frame_equal(extended.neurons, built.neurons)
    assert extended.has("symmetry", "mix") and heard[-1] == ("Symmetry", len(heard), len(heard))


def test_a_measurements_option_is_kept_and_another_value_redoes_it(own, tmp_path, monkeypatch):
    (atlas, images), given = own, []
    listening = replace(
        measurements()["symmetry"], measure=lambda job: given.append(job.options) or {}, options=[Option("names", "")]
    )
    monkeypatch.setitem(measurements(), "symmetry", listening)
    (tmp_path / "names.txt").write_text("\ufeffcat \r\n\r\ndög\r\n", "utf-8")
    for layers, names in [("stem", tmp_path / "names.txt"), ("stem", ["cat", "dög"]), ("mix", None), ("mix", ["x"])]:
        precompute.build(
            images=images, out=atlas.folder, indices="symmetry", names=names, **nets.SMALL | {"layers": layers}
        )
    assert [options["names"] for options in given] == [["cat", "dög"], ["cat", "dög"], ["x"]]
    with pytest.raises(InputError, match="only with --with symmetry"):
        precompute.build(images=images, out=atlas.folder, names=["x"], **nets.SMALL)
