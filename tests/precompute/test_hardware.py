import gc
import os
import pickle
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch

import precompute
from benchmarks.cluster import local_cluster
from precompute import InputError
from precompute.execution import cluster
from precompute.images import imageset
from precompute.images.intake import take_images
from precompute.measurements import fields
from precompute.measurements.patches import mine
from precompute.pipeline import crew, job, spool
from precompute.probes import edits
from tests import nets, slow
from tests.precompute.test_engine import opened


@pytest.mark.slow
def test_a_cluster_gives_the_local_atlas_even_when_a_worker_is_killed(blobs, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "images_at_once", lambda network: 4)
    options = nets.SMALL | {"images": blobs, "indices": "paint"}
    local, waits, wait = precompute.build(out=tmp_path / "local", **options), [], cluster.Cluster.wait

    def killing(self, future):
        waits.append(wait(self, future))
        if len(waits) == 4:  # the one that holds this shard's result
            (holder,) = self.client.who_has([future])[future.key]
            pid = self.client.run(os.getpid)[holder]
            next(worker for worker in workers if worker.pid == pid).kill()

    with local_cluster(2) as (address, workers):
        slow.assert_same_atlas(
            precompute.build(out=tmp_path / "both", scheduler=address, **options).folder, local.folder, exact=False
        )
        monkeypatch.setattr(cluster.Cluster, "wait", killing)
        slow.assert_same_atlas(
            precompute.build(out=tmp_path / "one", scheduler=address, **options).folder, local.folder, exact=False
        )
        assert [worker.poll() is None for worker in workers].count(True) == 1
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with pytest.raises(InputError, match="No Dask scheduler answers"):
        precompute.build(out=tmp_path / "none", scheduler=address, **options)


@pytest.mark.slow
def test_other_processes_give_the_same_atlas(small, blobs, tmp_path, monkeypatch):
    for name, value in {"FEW_IMAGES": 0, "FEWEST_PROCESSES": 0, "cpu_count": lambda: 3}.items():
        monkeypatch.setattr(crew, name, value)
    monkeypatch.setattr(imageset, "decode", only_for_examples := Mock(wraps=imageset.decode))
    monkeypatch.setenv("NEURON_EXPLORER_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(imageset, "CACHE_BYTES", 0)
    slow.assert_same_atlas(precompute.build(images=blobs, out=tmp_path / "atlas", **nets.SMALL).folder, small.folder)
    assert only_for_examples.call_count <= 4


@pytest.mark.parametrize("room", [True, False])
def test_an_image_is_decoded_once_while_the_disk_has_room_and_nothing_is_left(room, tmp_path, monkeypatch):
    images = nets.write_blobs(tmp_path / "images", 12, seed=20 + room)
    (abandoned := tmp_path / f"{spool.PREFIX}x/pixels").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(imageset, "CACHE_BYTES", 0)
    monkeypatch.setattr(imageset, "decode", decode := Mock(wraps=imageset.decode))
    monkeypatch.setattr(spool, "MOST_BYTES", 2**30 if room else 0)
    assert len(precompute.build(images=images, out=tmp_path / "atlas", **nets.SMALL).images) == 12
    assert (decode.call_count == 12 + fields.EXAMPLES) == room
    assert not abandoned.exists() and not [*tmp_path.glob(f"{spool.PREFIX}*")]


def test_the_spool_keeps_its_latest_images_and_those_that_a_shard_still_holds(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "CHUNK", 2)
    (nets.write_blobs(tmp_path / "images", 7) / "a/002x.png").write_text("no picture")
    images = take_images(tmp_path / "images").images(32)
    with spool.scratch_folder() as folder, ThreadPoolExecutor(1) as pool:
        kept = spool.Spool(folder, pool, room=2, keep=False)
        first, second = (kept.ahead(images.shard(number, 4)) for number in range(2))
        for number, shard in enumerate([first, pickle.loads(pickle.dumps(second))]):
            (files, pixels), (expected, own) = shard.read_all(False), images.shard(number, 4).read_all(False)
            assert files.equals(expected) and np.array_equal([*pixels.values()], [*own.values()])
        pool.shutdown()
        assert len([*folder.iterdir()]) == 4
        del first, second, shard
        gc.collect()
        assert len([*folder.iterdir()]) == 1


def test_the_ways_that_a_gpu_is_given_work_change_no_result(small, blobs, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)
    atlas = precompute.build(images=blobs, out=tmp_path, **nets.SMALL)
    slow.assert_same_atlas(atlas.folder, small.folder, exact=False)


def test_images_that_a_worker_cannot_see_stop_the_run(small, tmp_path):
    engine, images, _ = opened(small)
    with pytest.raises(InputError, match="Every worker needs the images"):
        mine(engine, replace(images, source=replace(images.source, root=tmp_path)), False, 10)


@pytest.mark.parametrize("pays", [False, True])
def test_bfloat16_is_near_float32_says_if_it_cannot_pay_and_its_probes_reproduce_it(
    pays, small, blobs, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("precompute.network.network.bfloat16_pays", lambda device: pays)
    options = nets.SMALL | {"layers": "stem,early", "quiet": False}
    atlas = precompute.build(images=blobs, out=tmp_path, precision="bfloat16", **options)
    assert ("bfloat16" in capsys.readouterr().err) != pays
    both = atlas.neurons.merge(small.neurons, on=["layer", "neuron"])
    assert 0 < (both.alpha_x - both.alpha_y).abs().mean() < 0.01
    engine, images, patches = opened(atlas)
    assert engine.network.window("early")
    best = patches.query("rank == 0")
    np.testing.assert_allclose(engine.respond(images.load, best, [edits.unchanged()])[:, 0], best.activation, rtol=0.03)


@pytest.mark.skipif(not torch.cuda.is_available() and not torch.backends.mps.is_available(), reason="needs a GPU")
def test_a_gpu_agrees_with_the_cpu(blobs, tmp_path):
    atlases = [
        precompute.build(images=blobs, out=tmp_path / device, device=device, **nets.SMALL) for device in ("auto", "cpu")
    ]
    slow.assert_same_atlas(*(atlas.folder for atlas in atlases), exact=False)
