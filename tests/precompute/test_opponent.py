"""The operator and the descriptors, against the authors' program and against direct versions."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from skimage.data import coffee

from benchmarks import direct
from precompute import InputError
from precompute.opponent import double_opponent, filters, single_opponent
from precompute.opponent.cells import as_batch
from precompute.opponent.cells import operator as cells
from precompute.opponent.cells.sparse import Sparse
from precompute.opponent.descriptors import gist, hmax, sift
from precompute.opponent.descriptors.prototypes import Prototypes

# Outputs of Zhang, Barhomi & Serre's own program on a crop of scikit-image's coffee photograph, by index.
AUTHORS = {
    "do_gabors": {(1, 1, 5, 7): -1.774491, (0, 3, 4, 5): 1.418151, (1, 3, 5, 2): 1.165782, (0, 3, 1, 6): -0.8634736},
    "do_kernels": {
        (0, 4, 1, 0, 8, 5): -0.2425221,
        (1, 5, 2, 2, 8, 3): 0.1754632,
        (1, 7, 0, 1, 3, 10): -0.1693683,
        (0, 3, 1, 2, 7, 5): 0.01859734,
    },
    "coffee_so": {
        (6, 1, 47, 34): 0.1917912,
        (1, 0, 2, 27): 2.076515,
        (6, 0, 24, 46): 0.1146083,
        (0, 0, 10, 25): 0.5441686,
        (1, 1, 12, 37): 1.503275,
        (0, 0, 32, 47): 0.2879726,
        (2, 1, 1, 20): 0.8843929,
        (7, 0, 43, 31): 2.184771,
    },
    "coffee_do": {
        (1, 3, 23, 28): 3.297184,
        (2, 0, 17, 43): 12.95406,
        (0, 1, 36, 16): 3.103202,
        (1, 3, 34, 3): 4.298025,
        (1, 0, 45, 42): 2.597823,
        (3, 1, 8, 42): 4.434828,
        (3, 3, 25, 21): 21.36375,
        (0, 1, 32, 9): 6.109325,
    },
    "coffee_so_c1_band0": {(2, 1, 2, 6): 0.1816255, (2, 1, 0, 11): 0.4273272, (0, 1, 2, 2): 0.9600051},
    "coffee_so_c1_band5": {(7, 1, 2, 1): 2.407389, (0, 0, 3, 2): 0.770556},
    "coffee_do_c1_band0": {(3, 2, 8, 9): 9.135978, (2, 0, 7, 5): 31.88868, (1, 0, 8, 0): 7.536952},
    "coffee_do_c1_band7": {(0, 2, 2, 1): 152.5637, (1, 1, 0, 3): 174.5653},
    "coffee_so_gist": {
        (0, 1, 1, 6, 2, 3): 1.034798,
        (0, 1, 7, 5, 2, 0): 2.505645,
        (0, 0, 2, 7, 2, 0): 1.343447,
        (1, 0, 2, 1, 1, 1): 0.7245981,
    },
    "coffee_do_gist": {
        (4, 0, 4, 2, 0): 33.82333,
        (4, 3, 4, 1, 0): 13.74668,
        (3, 0, 3, 2, 0): 10.26278,
        (4, 3, 3, 2, 2): 68.71227,
    },
}


@pytest.fixture(scope="module")
def ours():
    image = as_batch(coffee()[216:264, 330:378])
    gabors = np.array([[filters.gabor(11, angle, phase) for angle in (90, -45, 0, 45)] for phase in (0, 90)])
    found = {
        "do_gabors": gabors,
        "do_kernels": np.array([np.stack([*map(filters.color_kernels, own)], 1) for own in gabors]),
    }
    for name, operator, channels in (("so", single_opponent, 8), ("do", double_opponent, 4)):
        found |= {f"coffee_{name}": operator(image)[0], f"coffee_{name}_gist": gist.gist(image, name, prefilter=False)}
        found |= {
            f"coffee_{name}_c1_band{i}": band.unflatten(0, (channels, -1))
            for i, band in enumerate(hmax.c1(image, name))
        }
    return found


def tolerance(key):
    return 1e-3 if key.startswith("coffee_do") else 2e-5


@pytest.mark.parametrize("key", AUTHORS)
def test_values_of_the_authors_program(ours, key):
    assert [float(ours[key][index]) for index in AUTHORS[key]] == pytest.approx(
        [*AUTHORS[key].values()], abs=tolerance(key)
    )


@pytest.mark.skipif(
    "NEURON_EXPLORER_REFERENCE" not in os.environ, reason="needs the reference data; see docs/architecture.md"
)
def test_every_reference_array(ours):
    reference = np.load(Path(os.environ["NEURON_EXPLORER_REFERENCE"]) / "reference/opponent.npz")
    for key, found in ours.items():
        np.testing.assert_allclose(found, reference[key], atol=tolerance(key), err_msg=key)
    bands = [ours[f"coffee_so_c1_band{i}"].flatten(0, 1) for i in range(8)]
    c2 = Prototypes([reference["so_prototypes"].reshape(6, 16, 4, 4)]).nearest(bands).amin((0, 1))
    np.testing.assert_allclose(c2, reference["coffee_so_c2"], atol=1e-3)


def noise(height, width, count=1):
    return torch.rand(count, 3, height, width, generator=torch.Generator().manual_seed(height * width))


@settings(max_examples=15)
@given(st.integers(13, 110), st.integers(13, 110), st.sampled_from([5, 7, 13]))
def test_maps_match_the_direct_version_across_tile_edges(height, width, size):
    images = noise(height, width, 2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cells, "TILE", 48)
        torch.testing.assert_close(single_opponent(images, size=size), direct.single(images, size), atol=5e-5, rtol=0)
        torch.testing.assert_close(double_opponent(images, size=size), direct.double(images, size), atol=1e-3, rtol=0)


@pytest.mark.parametrize("kind", ["so", "do"])
def test_descriptors_match_the_direct_versions(kind):
    image, random = noise(72, 140), np.random.default_rng(0)
    bands, groups = hmax.c1(image, kind), [random.random((3, 16, width, width), np.float32) for width in hmax.WIDTHS]
    torch.testing.assert_close(bands, direct.c1(image, kind), atol=1e-3, rtol=0)
    expected = torch.stack([direct.c2([band], groups, middle) for band in bands for middle in (False, True)])
    torch.testing.assert_close(Prototypes(groups).nearest(bands).flatten(0, 1), expected, atol=1e-3, rtol=1e-4)
    torch.testing.assert_close(gist.gist(image, kind, prefilter=False), direct.gist(image, kind), atol=1e-3, rtol=0)


@settings(max_examples=20)
@example(72, 140, "so")
@example(72, 140, "do")
@given(st.integers(16, 70), st.integers(16, 70), st.sampled_from(["so", "do"]))
def test_sift_matches_the_direct_version_at_any_size(height, width, kind):
    image = noise(height, width)
    torch.testing.assert_close(sift.LOCAL[kind](image), direct.sift(image, kind), atol=1e-3, rtol=0)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 3))
def test_sparse_products_are_numpys(outputs, inputs, count):
    random = np.random.default_rng([outputs, inputs])
    matrix = random.normal(size=(outputs, inputs)) * (random.random((outputs, inputs)) < 0.3)
    stack = noise(5, inputs, count).transpose(1, 3)
    expected = np.einsum("oi,nihw->nohw", matrix, stack)
    np.testing.assert_allclose(Sparse(matrix) @ stack, expected, atol=1e-5)
    np.testing.assert_allclose(Sparse(matrix).dense(stack), expected, atol=1e-5)


def test_switches_weights_and_other_filters():
    white, images = torch.ones(1, 3, 20, 20), noise(20, 20)
    assert single_opponent(white)[0, [2, 5], 0, 9, 9].tolist() == pytest.approx([0.81, 0.81], abs=0.005)
    assert single_opponent(white, weighted=True)[0, [0, 1, 2, 4, 5, 6]].max() < 1e-5
    raw = single_opponent(images, normalise=False)
    torch.testing.assert_close(
        raw, direct.rectified(images, [filters.gabor(11, a, 0) for a in (90, 0)], False), atol=1e-4, rtol=0
    )
    signed = single_opponent(images, normalise=False, rectify=False)
    assert signed.min() < 0 and torch.equal(signed.relu(), raw)
    edge = torch.cat([white * torch.tensor(color)[:, None, None] for color in ((1, 0, 0.5), (0, 1, 0.5))], 3)
    for kind in ("gradient", "gaussian"):
        red_green = double_opponent(edge, (0, 90), filters=kind)[0, 0, :, 10]
        assert abs(int(red_green[0].argmax()) - 20) <= 3 and red_green[0, 0] < 1e-3


@pytest.mark.parametrize(
    ("images", "options", "message"),
    [
        (torch.ones(3, 20, 20), {}, r"\(N, 3, H, W\)"),
        (torch.ones(1, 20, 20, 3), {}, "permute"),
        (torch.ones(1, 3, 20, 20, dtype=torch.uint8), {}, "Divide by 255"),
        (torch.full((1, 3, 20, 20), -0.5), {}, "must lie in 0..1"),
        (torch.full((1, 3, 20, 20), torch.nan), {}, "must lie in 0..1"),
        (torch.ones(1, 3, 20, 9), {}, "smaller than the 11 px filter"),
        (torch.ones(1, 3, 20, 20), {"size": 8}, "odd"),
        (torch.ones(1, 3, 20, 20), {"sigma": 0}, "above 0"),
    ],
)
def test_bad_input(images, options, message):
    for operator in (single_opponent, double_opponent):
        with pytest.raises(InputError, match=message):
            operator(images, **options)
