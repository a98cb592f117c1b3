"""What each descriptor makes of an image."""

from itertools import product

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.stats import norm
from skimage.data import astronaut
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from benchmarks import direct
from precompute.opponent import Gist, Hmax, descriptor
from precompute.opponent.cells import as_batch
from precompute.opponent.descriptors import classifier, gist, hmax, sift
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
        (height, width), counts = scale.shape[2:], np.zeros(50)
        for words, (y, x) in zip(ranked, product(range(8, height - 7, 8), range(8, width - 7, 8)), strict=True):
            counts[words] += 1 if published else norm.pdf(y, height / 2, height / 4) * norm.pdf(x, width / 2, width / 4)
        expected.append(counts / counts.sum())
    expected = np.mean(expected, axis=0) ** (1 if published else 0.5)
    np.testing.assert_allclose(bag.transform([pixels])[0], expected / expected.sum(), atol=0.001)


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


@pytest.mark.parametrize("cells", ["so", "do"])
def test_the_prefilter_frees_opponent_gist_from_exposure(cells, monkeypatch):
    monkeypatch.setattr(gist, "SIDE", 128)
    bright = astronaut()[::2, ::2] // 2 + 100
    changes = []
    for prefilter in (True, False):
        one, other = Gist(cells, prefilter).transform([bright, bright // 2])
        changes.append(np.linalg.norm(one - other) / np.linalg.norm(one))
    assert changes[0] < changes[1] / 5


def test_so_gist_splits_its_orientations_into_their_mean_and_contrasts(monkeypatch):
    monkeypatch.setattr(gist, "SIDE", 64)
    ours, plain = (Gist("so", contrasts=on).transform([astronaut()]).reshape(48, -1, 16) for on in (True, False))
    np.testing.assert_allclose(ours[:, :8] + ours[:, 8:], plain, atol=1e-6)
    np.testing.assert_allclose(ours[:, :8].sum(1), 0, atol=1e-5)
