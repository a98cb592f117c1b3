import numpy as np
import pytest

import precompute
from precompute.measurements import patches as mining
from precompute.network.network import Network
from precompute.probes import edits
from precompute.probes.engine import Engine
from precompute.probes.inspection import clipped_shares, edited_patches
from tests import nets, slow


def opened(atlas, model=None):
    atlas = precompute.open_atlas(atlas.folder, model=model)
    patches = atlas.table("patches")
    return atlas.engine, atlas.source_images(), patches.merge(atlas.neurons[["layer", "neuron", "baseline"]])


@pytest.mark.slow
def test_an_unedited_probe_reproduces_resnet18_in_every_layer_with_borders(resnet):
    engine, images, patches = opened(resnet)
    for name, layer in resnet.geometry.items():
        strong = patches[(patches.layer == name) & (patches.activation > 0.1)]
        on_border = strong[["y", "x"]].isin([0, layer.side - 1]).any(axis=1)
        chosen = strong.groupby(on_border).sample(8, random_state=0)
        assert len(chosen) == 16
        found = engine.respond(images.load, chosen, [edits.unchanged()])
        np.testing.assert_allclose(found[:, 0], chosen.activation, rtol=1e-4)
    assert all(engine.network.window(name) for name in [*resnet.geometry][:7])


def test_windows_shared_passes_and_the_model_as_written_agree(small, monkeypatch):
    engine, images, patches = opened(small)
    assert engine.network.window("stem") and engine.network.window("early")
    sweeps = [
        [edits.rotate_hue(70), edits.paint(200), edits.saturate(0), edits.IMAGE_GRAY],
        [edits.PATCH_GRAY, edits.turn(30), edits.mirror(45)],
    ]
    some = patches.sample(60, random_state=0)
    quick = [np.vstack([engine.respond(images.load, some[i : i + 1], sweep) for i in range(60)]) for sweep in sweeps]
    monkeypatch.setattr(Network, "_checked_tape", lambda self: None)
    plain = Engine(Network(*engine.network.recipe), engine.layers)
    for sweep, expected in zip(sweeps, quick, strict=True):
        for way in (engine, plain):
            np.testing.assert_allclose(way.respond(images.load, some, sweep), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("edit", "by_hand"),
    [
        (edits.turn(90), np.rot90),
        (edits.mirror(0), np.flipud),
        (edits.mirror(90), np.fliplr),
        (edits.mirror(135), lambda patch: patch.transpose(1, 0, 2)),
        (edits.saturate(0), lambda patch: patch.mean(-1, keepdims=True).repeat(3, -1)),
        (edits.PATCH_GRAY, slow.gray),
    ],
)
def test_edits_do_what_they_say(small, edit, by_hand):
    _, images, patches = opened(small)
    patch = patches.query("layer == 'early'")[:1].assign(y=7, x=5)
    original = images.load(patch.image.iloc[0])[16:42, 8:34] / 255
    shown = edited_patches(images.load, small.geometry["early"], patch, edit, 26)[0]
    np.testing.assert_allclose(shown[..., :3], 255 * by_hand(original), atol=0.6)


def test_paint_and_hue_rotation_keep_intensity_and_chroma_and_report_clipping(small):
    layer, patch = small.geometry["stem"], small.patches("stem")[:1].assign(y=4, x=4)
    muted = np.rint(255 * nets.halves(nets.rgb(40), nets.rgb(100, 0.2, 0.4), 64)).astype(np.uint8)
    for edit, expected in [(edits.paint(250), nets.rgb(250)), (edits.rotate_hue(-60), nets.rgb(340))]:
        shown = edited_patches(lambda _: muted, layer, patch, edit, 6)
        np.testing.assert_allclose(shown[0, 0, 0, :3], 255 * expected, atol=1.5)
    vivid = nets.halves((255, 0, 0), (90, 90, 90), 64).astype(np.uint8)
    shares = clipped_shares(lambda _: vivid, layer, patch.assign(x=16), [edits.rotate_hue(0), edits.rotate_hue(180)])
    assert shares.tolist() == [[0, pytest.approx(1 / 3)]]


@pytest.mark.parametrize("seed", range(4))
def test_mining_does_not_depend_on_shards_their_order_or_batch_size(small, seed, monkeypatch):
    engine, images, _ = opened(small)
    random = np.random.default_rng(seed)
    monkeypatch.setattr(Engine, "batch_size", lambda self, size: 1 + 2 * seed)
    shards = [
        mining.mine(engine, images.subset(np.sort(part)), False, 12)
        for part in np.array_split(random.permutation(40), 3 + seed)
    ]
    merged = mining.merge([mining.merge(shards[2:], 12), mining.merge(shards[:2], 12)], 12)
    _, patches = mining.top_patches(merged, engine.layers)
    stored = small.table("patches")
    assert np.array_equal(patches[["neuron", "image", "y", "x"]], stored[["neuron", "image", "y", "x"]])
    np.testing.assert_allclose(patches.activation, stored.activation, atol=1e-5)
