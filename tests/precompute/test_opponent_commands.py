"""`classify`, `describe` and `maps`."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from precompute.opponent import Gist
from precompute.opponent.cli import main
from precompute.opponent.descriptors import gist, hmax, words
from precompute.opponent.evaluation.scoring import eleven_point_precision
from tests import nets
from tests.precompute.test_descriptors import stripes


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    pictures = {f"{name}/{i}": stripes(i, name == "up") for name in ("flat", "up") for i in range(5)}
    return nets.write_images(tmp_path_factory.mktemp("sets") / "bars", pictures)


def write_splits(file, change=""):
    roles = ["train", "train", "val", "test", "test"]
    rows = [f"1;{role};{name}/{i}.png" for name in ("flat", "up") for i, role in enumerate(roles)]
    file.write_text("\n".join(["Split;Role;Path", *rows, change]))
    return str(file)


def test_classify_prints_json_learns_only_from_training_images_and_resumes(folder, tmp_path, capsys, monkeypatch):
    learnt_from, fit = set(), words.BagOfWords.fit
    monkeypatch.setattr(
        words.BagOfWords, "fit", lambda self, X, y=None: learnt_from.update(path.stem for path in X) or fit(self, X)
    )
    command = [
        "classify",
        "--images",
        str(folder),
        "--splits",
        write_splits(tmp_path / "s.csv"),
        "--json",
        "--out",
        str(tmp_path),
    ]
    main([*command, "--descriptor", "sodo-sift", "--words", "1,8"])
    result = json.loads(capsys.readouterr().out)
    assert (result["accuracy"], result["confusion"], result["words"]) == (1, [[2, 0], [0, 2]], [8])
    assert learnt_from == {"0", "1"}
    assert json.loads((tmp_path / "bars.sodo-sift.json").read_text()) == result
    main([*command, "--descriptor", "gray-hmax"])
    monkeypatch.setattr(words, "LOCAL", dict.fromkeys(words.LOCAL))
    main([*command, "--descriptor", "sodo-sift", "--words", "1,8"])
    monkeypatch.setattr(hmax, "c1", None)
    monkeypatch.setattr(hmax.Prototypes, "nearest", None)
    main([*command, "--descriptor", "gray-hmax"])
    first, again, second = capsys.readouterr().out.splitlines()
    assert first == second and json.loads(again) == result


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ("1;test;up/9.png", [], "line 12: there is no image 'up/9.png'"),
        ("1;test;up/0.png", [], "two roles"),
        (";test;up/0.png", [], "line 12: the split is empty"),
        ("n/a;test;up/0.png", [], "line 12: no other row is in split 'n/a'"),
        ("1;exam;up/0.png", [], "role of train, val or test"),
        ("2;train;up/0.png\n2;test;flat/0.png", [], "Class 'flat' has 0 training images in split 2"),
        (None, ["--train-per-class", "5"], "has 5 images, but needs 6"),
        (None, ["--descriptor", "sodo-shift"], "Did you mean sodo-sift"),
    ],
)
def test_classify_refuses_bad_input(folder, tmp_path, row, options, message):
    splits = ["--splits", write_splits(tmp_path / "s.csv", row)] if row else []
    with pytest.raises(SystemExit, match=message):
        main(["classify", "--images", str(folder), "--descriptor", "so-sift", *splits, *options])


def test_splits_share_what_does_not_depend_on_them(folder, tmp_path, monkeypatch):
    described, describe = [], Gist.describe
    monkeypatch.setenv("NEURON_EXPLORER_HOME", str(tmp_path))
    monkeypatch.setattr(Gist, "describe", lambda self, source: described.append(source) or describe(self, source))
    main(["classify", "--images", str(folder), "--descriptor", "gray-gist", "--out", str(tmp_path)])
    assert len(described) == 10


def test_a_made_up_voc_tree(tmp_path, capsys):
    (lists := tmp_path / "VOC2007/ImageSets/Main").mkdir(parents=True)
    (tmp_path / "VOC2007/JPEGImages").mkdir()
    for i in range(10):
        Image.fromarray((255 * stripes(i, i % 2)).astype(np.uint8)).save(tmp_path / f"VOC2007/JPEGImages/{i:06}.jpg")
    for kind, parity in (("cat", 0), ("dog", 1)):
        for part, numbers in (("trainval", range(6)), ("test", range(6, 10))):
            labels = [0 if i == 9 else 1 if i % 2 == parity else -1 for i in numbers]
            (lists / f"{kind}_{part}.txt").write_text(
                "".join(f"{i:06} {label:2}\n" for i, label in zip(numbers, labels, strict=True))
            )
    main(
        [
            "classify",
            "--images",
            str(tmp_path / "VOC2007"),
            "--descriptor",
            "gray-gist",
            "--json",
            "--out",
            str(tmp_path),
        ]
    )
    result = json.loads(capsys.readouterr().out)
    assert (result["metric"], result["average_precision"]) == ("mAP", {"cat": 1, "dog": 1})
    assert eleven_point_precision(np.array([1, 0, 1, 0]), np.array([4, 3, 2, 1])).mean() == pytest.approx(
        (6 + 5 * 2 / 3) / 11
    )


def test_describe_and_maps_write_their_files(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(gist, "SIDE", 64)
    main(
        [
            "describe",
            "--images",
            str(folder),
            "--descriptor",
            "gray-gist,rgb-gist",
            "--out",
            str(tmp_path / "f.parquet"),
        ]
    )
    table = pd.read_parquet(tmp_path / "f.parquet")
    assert [np.stack(table[name]).shape for name in ("gray-gist", "rgb-gist")] == [(10, 384), (10, 1152)]
    main(["maps", str(folder / "up/0.png"), str(folder / "flat/0.png"), "--out", str(tmp_path)])
    up, flat = (np.load(tmp_path / name) for name in ("0-maps.npz", "0-maps-2.npz"))
    strongest = [maps["do_orientations"][maps["do"].mean((0, 2, 3)).argmax()] for maps in (up, flat)]
    assert strongest == [0, 90] and Image.open(tmp_path / "0-maps-2.png").width > 1000
