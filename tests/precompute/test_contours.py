"""The contour detectors, and their benchmark."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.io import savemat
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from skimage.data import astronaut

from benchmarks import direct
from precompute.opponent import Contours
from precompute.opponent.cells import as_batch
from precompute.opponent.cli import main
from precompute.opponent.contours import detectors, halfdiscs
from precompute.opponent.evaluation import bsds
from tests import nets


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
