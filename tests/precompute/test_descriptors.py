"""The descriptors as tools: transformers, commands and scoring."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from scipy.io import savemat
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from skimage.data import astronaut
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from benchmarks import direct
from precompute.opponent import Contours, Gist, Hmax, descriptor
from precompute.opponent.cells import as_batch
from precompute.opponent.cli import main
from precompute.opponent.contours import detectors, halfdiscs
from precompute.opponent.descriptors import classifier, gist, hmax, sift, words
from precompute.opponent.descriptors.kernel import RIDGES, Chi2, Kernel
from precompute.opponent.evaluation import bsds
from precompute.opponent.evaluation.scoring import eleven_point_precision
from precompute.opponent.names import DESCRIPTORS
from tests import nets


def stripes(seed, vertical):
    """Red and blue bars one way, or green and yellow the other: color and shape both tell the class."""
    random = np.random.default_rng(seed)
    bars = np.sin(np.indices((64, 64))[int(vertical)] * random.uniform(0.5, 0.7) + seed)[..., None] > 0
    colors = (
        [nets.rgb(30, 0.4, 0.6), nets.rgb(270, 0.3, 0.3)]
        if vertical
        else [nets.rgb(150, 0.3, 0.3), nets.rgb(90, 0.4, 0.7)]
    )
    return (np.where(bars, *colors) + random.normal(0, 0.02, (64, 64, 3))).clip(0, 1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    pictures = {f"{name}/{i}": stripes(i, name == "up") for name in ("flat", "up") for i in range(5)}
    return nets.write_images(tmp_path_factory.mktemp("sets") / "bars", pictures)


@pytest.mark.parametrize(
    "name", [*(name for name in DESCRIPTORS if name != "resnet18"), pytest.param("resnet18", marks=pytest.mark.slow)]
)
def test_each_descriptor_works_in_a_pipeline(name, monkeypatch):
    monkeypatch.setattr(gist, "SIDE", 128)
    pipeline = clone(make_pipeline(descriptor(name, words=12), *classifier(name)))
    pipeline.set_params(**{key: 20 for key in pipeline.get_params() if key.endswith("__prototypes")})
    pipeline.fit([stripes(i, i % 2) for i in range(4)], [0, 1, 0, 1])
    assert pipeline.predict([stripes(8, 1), stripes(9, 0)]).tolist() == [1, 0]


@pytest.mark.parametrize("published", [False, True])
def test_words_count_each_patch_for_its_nearest_at_each_scale(published):
    pixels = astronaut()[100:196, 150:278]
    bag = descriptor("so-sift", words=50, published=published).fit([pixels])
    image, expected = as_batch(pixels), []
    for scale in [image] if published else [image, torch.nn.functional.avg_pool2d(image, 2)]:
        ranked = cdist(direct.sift(scale, "so"), bag.codebook_).argsort(1)[:, : 1 if published else 5]
        expected.append(np.bincount(ranked.ravel(), minlength=50) / ranked.size)
    np.testing.assert_allclose(bag.transform([pixels])[0], np.mean(expected, axis=0), atol=0.002)


def test_a_hue_histogram_keeps_saturation():
    vivid, faint = (
        sift.hue_histograms(torch.tensor([0.5 + c, 0.5 - c, 0.5 - c]).expand(1, 16, 16, 3).permute(0, 3, 1, 2))[0]
        for c in (0.4, 0.1)
    )
    torch.testing.assert_close(vivid, 2 * faint)
    assert vivid.square().sum() == pytest.approx(12**2 * 0.8 * (2 / 3) ** 0.5, rel=1e-4)  # a tent's sum is 12


@pytest.mark.parametrize("kind", ["gray", "so", "do"])
def test_nothing_is_left_behind_on_the_cpu(kind):
    """Torch's meta device stands in for a GPU: it refuses to mix with CPU tensors."""
    image = torch.empty(1, 3, 64, 64, device="meta")
    found = [*hmax.s1(image, kind, 15), *(local(image) for local in sift.LOCAL.values()), gist.prefiltered(image)]
    found.append(hmax.Prototypes([np.ones((2, 3, w, w)) for w in (4, 8)]).nearest([image[0]]))
    assert {tensor.device.type for tensor in found} == {"meta"}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("name", ["sodo-sift", "opp-sift", "gray-hmax", "sodo-hmax", "rgb-gist", "sodo-gist"])
def test_cuda_agrees_with_the_cpu(name):
    images = [astronaut()[:300], astronaut()[200:, 100:]]
    fitted = descriptor(name, words=100).fit(images)
    expected = fitted.transform(images)
    fitted.set_params(**{key: "cuda" for key in fitted.get_params() if key.endswith("device")})
    assert np.linalg.norm(fitted.transform(images) - expected) < 0.01 * np.linalg.norm(expected)
    assert descriptor(name, words=100, device="cuda").fit_transform(images).shape == expected.shape


@pytest.mark.parametrize("by_region", [False, True])
def test_a_prototype_is_at_distance_0_from_its_own_image(by_region):
    image = stripes(0, True)
    features = Hmax(prototypes=40, by_region=by_region).fit([image]).transform([image, stripes(1, False)])
    own, other = features.reshape(2, -1, 40) ** (1 + by_region)
    assert own.min(0).max() < 0.01 < other.min()
    assert (own[0] > 0.01).any() == by_region  # some were cut from the coarse bands


@pytest.mark.parametrize("relative", [False, True])
def test_do_hmax_measures_distances_between_normalised_c1_by_region_unless_as_published(relative):
    pixels = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    bands = direct.c1(as_batch(pixels), "do")
    if relative:
        bands = [band / ((band**2).sum(0) / 16 + 4) ** 0.5 for band in bands]
    groups = [np.random.default_rng(1).random((3, 16, 4, 4), np.float32)]
    model = descriptor("do-hmax", published=not relative)
    model.prototypes_ = hmax.Prototypes(groups)
    regions = [direct.c2(own, groups, middle) for own in (bands[:3], bands[3:]) for middle in (False, True)]
    expected = torch.cat(regions).sqrt() if relative else direct.c2(bands, groups)
    np.testing.assert_allclose(model.transform([pixels])[0], expected, rtol=1e-3)


def test_kernels_take_their_scale_from_training_images_only():
    random = np.random.default_rng(0)
    train, test = random.random((6, 5)), random.random((3, 5))
    z = (test - train.mean(0)) / train.std(0), (train - train.mean(0)) / train.std(0)

    tuned = [np.exp(-2 * (own / np.median(train, 0)) ** 2) for own in (test, train)]
    tuned = [(own - tuned[1].mean(0)) / tuned[1].std(0) for own in tuned]

    def chi2(a, b):
        return ((a[:, None] - b) ** 2 / (a[:, None] + b)).sum(2)

    expected = {
        "linear": z[0] @ z[1].T,
        "tuned": tuned[0] @ tuned[1].T / 5,
        "rbf": np.exp(-cdist(*z, "sqeuclidean") / 5),
    }
    for kind, values in expected.items():
        np.testing.assert_allclose(Kernel(kind).fit(train).transform(test), values)
    alone = np.exp(-chi2(test, train) / chi2(train, train).mean())
    np.testing.assert_allclose(Chi2().fit(train).transform(test), alone)
    other = np.exp(-chi2(test**3, train**3) / chi2(train**3, train**3).mean())
    both = Chi2(2).fit(np.c_[train, 9 * train**3]).transform(np.c_[test, 9 * test**3])
    np.testing.assert_allclose(both, np.sqrt(alone * other))


@pytest.mark.parametrize("kind", ["linear", "rbf"])
@pytest.mark.parametrize(("telling", "weight"), [(slice(0, 200), 0.7), (slice(200, 300), 0.3)])
def test_of_two_fused_parts_the_telling_one_weighs_more(kind, telling, weight):
    labels = np.arange(60) % 2
    features = np.random.default_rng(0).normal(size=(60, 300))
    features[:, telling] += 0.3 * labels[:, None]
    assert (Kernel(kind, 2 / 3).fit(features, labels).weight_ - 0.5) / (weight - 0.5) > 0.99


def test_fused_parts_count_equally_whatever_their_lengths():
    features = np.random.default_rng(0).normal(size=(9, 30))
    so, do = (Kernel().fit_transform(part) / part.shape[1] for part in np.hsplit(features, [20]))
    np.testing.assert_allclose(Kernel(first=2 / 3).fit_transform(features) / 30, (so + do) / 2)


@pytest.mark.parametrize("cells", ["so", "do"])
def test_the_prefilter_frees_opponent_gist_from_exposure(cells, monkeypatch):
    monkeypatch.setattr(gist, "SIDE", 128)
    bright = astronaut()[::2, ::2] // 2 + 100
    changes = []
    for prefilter in (True, False):
        one, other = Gist(cells, prefilter).transform([bright, bright // 2])
        changes.append(np.linalg.norm(one - other) / np.linalg.norm(one))
    assert changes[0] < changes[1] / 5


def test_the_first_share_of_a_fused_descriptor_is_its_so_part():
    for name in ("sodo-gist", "sodo-hmax"):
        lengths = [len(part.fit_transform([stripes(0, True)])[0]) for _, part in descriptor(name).transformer_list]
        assert classifier(name)[0].first == lengths[0] / sum(lengths)


def test_so_gist_splits_its_orientations_into_their_mean_and_contrasts(monkeypatch):
    monkeypatch.setattr(gist, "SIDE", 64)
    ours, plain = (Gist("so", contrasts=on).transform([astronaut()]).reshape(48, -1, 16) for on in (True, False))
    np.testing.assert_allclose(ours[:, :8] + ours[:, 8:], plain, atol=1e-6)
    np.testing.assert_allclose(ours[:, :8].sum(1), 0, atol=1e-5)


def test_ridge_is_least_squares_for_each_class_with_the_penalty_that_predicts_best():
    random, labels = np.random.default_rng(0), np.arange(24) % 3
    features = random.normal(size=(30, 40)) + np.r_[labels, [0] * 6][:, None] * random.normal(size=40)
    z = features / 40**0.5
    fitted = classifier("so-hmax")[1].fit(z[:24] @ z[:24].T, labels)
    targets = 2.0 * (labels[:, None] == np.arange(3)) - 1

    def predict(known, wanted, penalty):
        x, y = z[known] - z[known].mean(0), targets[known]
        return (z[wanted] - z[known].mean(0)) @ np.linalg.solve(x.T @ x + penalty * np.eye(40), x.T @ y) + y.mean(0)

    def error(penalty):
        return sum(((predict(np.delete(np.arange(24), i), i, penalty) - targets[i]) ** 2).sum() for i in range(24))

    expected = predict(np.arange(24), np.arange(24, 30), min(RIDGES, key=error))
    np.testing.assert_allclose(fitted.decision_function(z[24:] @ z[:24].T), expected, atol=1e-6)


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


def two_regions(seed, boundary=40):
    pixels = np.random.default_rng(seed).normal(0, 0.03, (80, 96, 3)) + nets.rgb(30, 0.3, 0.7)
    pixels[:, boundary:] += nets.rgb(210, 0.3, 0.3) - nets.rgb(30, 0.3, 0.7)
    return pixels.clip(0, 1)


def test_half_discs_against_a_count_by_hand():
    labels = (torch.arange(60) >= 30).long().expand(60, -1)
    chi = halfdiscs._chi_square(labels[None], torch.eye(2))[:, 30]
    assert chi[0, 5] == pytest.approx(0, abs=1e-6) and chi[4, 30] == pytest.approx(0, abs=1e-6)
    stray = 0.5 * 10.5 / (np.pi * 5.25**2 / 2)  # the middle column is shared by both halves
    assert chi[0, 30] == pytest.approx(0.5 * ((1 - stray) + (1 - stray) ** 2 / (1 + stray)), abs=0.01)


@pytest.mark.parametrize("kind", detectors.MAPS)
def test_half_discs_match_the_direct_version_across_tile_edges(kind):
    for labelled in detectors.MAPS[kind](as_batch(astronaut()[100:171, 150:261])):
        torch.testing.assert_close(
            halfdiscs.gradients(*labelled), direct.half_disc_gradients(*labelled), atol=1e-4, rtol=0
        )


def test_smooth_shading_is_no_contour_of_opponent_textons():
    ramp = np.linspace(nets.rgb(30, 0.2, 0.5), nets.rgb(30, 0.25, 0.55), 96)[None].repeat(80, 0)
    shaded, edged = (
        max(halfdiscs.gradients(*own)[0].max() for own in detectors.label_maps(pixels, ["sotg"])["opponent"])
        for pixels in (ramp, two_regions(0))
    )
    assert shaded < edged / 5


@pytest.mark.parametrize("method", ["tg", "baseline", "sotg"])
def test_contours_work_at_once_and_are_thin(method, tmp_path):
    nets.write_images(tmp_path, {"a": two_regions(0)})
    main(["contours", str(tmp_path / "a.png"), "--method", method, "--out", str(tmp_path)])
    strength = 1 - np.asarray(Image.open(tmp_path / f"a-{method}.png")) / 255
    assert np.median(strength.argmax(1)) == pytest.approx(39.5, abs=1.5)
    assert (strength > 0).mean() < 0.35
    np.testing.assert_allclose(Contours(method).transform([tmp_path / "a.png"])[0], strength, atol=0.003)


@pytest.mark.parametrize("method", ["tg", "baseline", "sotg"])
def test_a_white_square_on_flat_gray_has_only_its_outline(method):
    pixels, outline = np.full((120, 150, 3), 128, np.uint8), np.zeros((120, 150), bool)
    pixels[30:90, 40:100], outline[29:91, 39:101], outline[31:89, 41:99] = 255, True, False
    (strength,) = Contours(method).transform([pixels])
    assert strength[~outline].max() == 0
    sides = strength[29:31, 45:95], strength[89:91, 45:95], strength[35:85, 39:41].T, strength[35:85, 99:101].T
    assert min(side.max(0).min() for side in sides) > 0.1


def test_matching_is_one_to_one_and_as_large_as_an_exact_assignment():
    random = np.random.default_rng(0)
    humans, strength = np.zeros((2, 400, 400), bool), np.zeros((400, 400))
    humans[:, :60, :60] = random.random((2, 60, 60)) < 0.03
    strength[:60:2, :60:2] = random.random((30, 30)) < 0.12
    near = [cdist(np.argwhere(human), np.argwhere(strength)) <= 0.0075 * np.hypot(400, 400) for human in humans]
    matched = [pairs[linear_sum_assignment(pairs, maximize=True)].sum() for pairs in near]
    found, total, correct, detected = bsds.match_counts(strength, humans)[-1]
    assert (found, total, detected) == (sum(matched), humans.sum(), strength.sum())
    assert max(matched) <= correct <= np.vstack(near).any(0).sum()
    assert bsds.summarise(np.array([[8, 10, 4, 8], [6, 10, 6, 6.0]]))["f"] == pytest.approx(0.75, abs=1e-3)


def test_fit_and_score_on_a_made_up_benchmark(tmp_path):
    for part in ("train", "test"):
        for kind in ("images", "groundTruth"):
            (tmp_path / kind / part).mkdir(parents=True)
        for i in range(2):
            pixels = np.tile(two_regions(i, 30 + 20 * i), (4, 1, 1))
            Image.fromarray((255 * pixels).astype(np.uint8)).save(tmp_path / f"images/{part}/{i}.jpg", quality=95)
            humans = np.empty((1, 1), object)
            humans[0, 0] = {"Boundaries": np.tile(np.arange(96) == 30 + 20 * i, (320, 1)).astype(np.uint8)}
            savemat(tmp_path / f"groundTruth/{part}/{i}.mat", {"groundTruth": humans})
    options = {
        "--fit": tmp_path,
        "--score": tmp_path,
        "--weights": tmp_path / "w.json",
        "--out": tmp_path,
        "--method": "baseline",
    }
    main(["contours", *(str(word) for pair in options.items() for word in pair)])
    assert json.loads((tmp_path / f"{tmp_path.name}.baseline.json").read_text())["f"] > 0.95
