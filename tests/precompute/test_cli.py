import subprocess
import sys

import pytest

from benchmarks.baseline import ROOT
from precompute.cli import main
from tests import nets

MODEL = ["--model", f"{nets.__file__}:small", "--size", "64"]


@pytest.mark.parametrize(
    ("arguments", "status", "expected"),
    [
        (["--help"], 0, "--list-layers"),
        ([], 2, "--layer"),
        (["--layer", "all", "--top", "0"], 1, "--top must be from 1"),
        (["--layer", "all", "--mean", "124,116,104"], 1, "Divide the mean"),
        (["--layer", "all", "--with", "symetry"], 1, "Did you mean symmetry"),
        (["--layer", "all", "--weights", "gone.pt"], 1, "no file"),
        (["--layer", "all", "--images", "nowhere"], 1, "no folder"),
        (["--layer", "all", "--images", "precompute"], 1, "No images in"),
    ],
)
def test_help_and_bad_arguments_answer_without_torch(arguments, status, expected):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "precompute", *arguments],
        capture_output=True,
        text=True,
        cwd=ROOT,
    )
    assert done.returncode == status and expected in done.stdout + done.stderr
    assert " torch\n" not in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--model", "resnet18.tv_in1", "--layer", "all"], "Did you mean resnet18.tv_in1k"),
        (["--model", "torchvision:alexnett", "--layer", "all"], "Did you mean alexnet"),
        (["--model", "hf-hub:someone/else", "--layer", "all"], "Unknown model"),
        (["--model", f"{nets.__file__}:smal", "--layer", "all"], "Did you mean small"),
        (["--model", f"{nets.__file__}:halves", "--layer", "all"], "halves failed"),
        (["--model", nets.__file__, "--layer", "all"], "FILE.py:FUNCTION"),
        ([*MODEL, "--layer", "erly"], "Did you mean early"),
        ([*MODEL, "--layer", "all", "--device", "cuda:99"], "no cuda:99 device"),
    ],
)
def test_unknown_names_get_near_matches_and_leave_nothing_behind(arguments, expected, blobs, tmp_path):
    with pytest.raises(SystemExit, match=expected):
        main([*arguments, "--images", str(blobs), "--out", str(tmp_path / "atlas")])
    assert not (tmp_path / "atlas").exists()


def test_a_run_prints_table_1_and_how_to_open_it(planted_images, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    plain = ["--size", "32", "--mean", ".5,.5,.5", "--std", "1,1,1", "--top", "9"]
    main(["--model", f"{nets.__file__}:planted", *plain, "--layer", "all", "--images", str(planted_images)])
    out, err = capsys.readouterr()
    assert "cells 6 1 (25%) 0 (0%) 3 (75%) 1 (25%) 2 (50%) 1 (25%) 1 (25%) 0 (0%) 0 (0%) 2" in " ".join(out.split())
    assert "--data data/nets-planted-pairs" in out.replace("\\", "/")
    assert "32 px, mean 0.5,0.5,0.5" in err and "left" in err


def test_list_layers(capsys):
    main([*MODEL, "--list-layers"])
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"early 12 16×16 26 px 4 all", "early.relu@1 12 16×16 18 px 4"} <= set(lines)
