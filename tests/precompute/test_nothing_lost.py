import errno
import json
import multiprocessing
import os
import random
import shutil
import time
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest
import timm
import torch
from torch import nn

import precompute
from precompute import InputError
from precompute.atlas.schema import part_name
from precompute.atlas.writing import commit, writing
from precompute.execution import shards
from precompute.measurements import measurements
from precompute.measurements import patches as mining
from precompute.pipeline import crew, job, run
from tests import nets, slow


def build(images, out, **changes):
    return precompute.build(images=images, out=out, **nets.SMALL | changes)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file() and ".work" not in file.parts}


def checkpointing_often(images, out, started):
    shards.CHECKPOINT_SECONDS, job.images_at_once = 0, lambda network: 4
    started.set()
    build(images, out)


@pytest.mark.slow
def test_runs_killed_at_20_random_moments_end_in_the_same_atlas(blobs, tmp_path):
    processes = multiprocessing.get_context("spawn" if os.name == "nt" else "forkserver")
    if os.name != "nt":
        processes.set_forkserver_preload([__name__, "precompute.pipeline.executor"])

    def run(out, seconds=None):
        process = processes.Process(target=checkpointing_often, args=(blobs, out, started := processes.Event()))
        process.start()
        assert started.wait(120)
        start = time.monotonic()
        process.join(seconds)
        process.kill()
        process.join()
        return process.exitcode, time.monotonic() - start

    finished = build(blobs, tmp_path / "start", layers="stem")
    status, whole = run(shutil.copytree(finished.folder, tmp_path / "whole"))
    assert status == 0
    chance, kills = random.Random(0), 0
    for attempt in count():
        out = shutil.copytree(finished.folder, tmp_path / str(attempt))
        while status := run(out, chance.uniform(0, whole) if kills < 20 else None)[0]:
            assert status != 1, "the run failed by itself"
            kills += 1
            assert precompute.open_atlas(out).patches("stem").equals(finished.patches("stem"))
            assert len(pd.read_parquet(out / "neurons").query("layer == 'stem'")) == 12
        slow.assert_same_atlas(out, tmp_path / "whole")
        if kills >= 20:
            break


@pytest.mark.slow
def test_a_full_disk_at_any_step_of_an_overwrite_leaves_the_old_atlas_or_the_new(own, tmp_path, monkeypatch):
    old, images = own
    changes = {"layers": "early", "top": 3, "overwrite": True}
    new, seen = build(images, tmp_path / "new", **changes), set()
    (old.folder / "notes.txt").write_text("mine")
    for failing in count():
        out, steps = shutil.copytree(old.folder, tmp_path / str(failing)), count()

        def flaky(real, steps=steps, failing=failing):
            def move(*args):
                if next(steps) == failing:
                    raise OSError(errno.ENOSPC, "No space left on device")
                return real(*args)

            return move

        with monkeypatch.context() as patch:
            for name in ("replace", "rename"):
                patch.setattr(Path, name, flaky(getattr(Path, name)))
            try:
                build(images, out, **changes)
                break
            except OSError:
                now = precompute.open_atlas(out)
        expected = new if now.settings["top"] == 3 else old
        seen.add(expected)
        assert now.neurons.alpha.equals(expected.neurons.alpha) and now.patches("early").equals(
            expected.patches("early")
        )
        if failing % 4 == 0:
            slow.assert_same_atlas(build(images, out, **changes).folder, new.folder)
    assert seen == {old, new}
    slow.assert_same_atlas(out, new.folder)
    assert (out / "notes.txt").read_text() == "mine"


def test_after_ctrl_c_finished_shards_are_not_redone(blobs, small, tmp_path, monkeypatch):
    mined, mine = [], mining.mine

    def counting(engine, images, *more):
        mined.append(first := images.table.index[0])
        if mined.count(32) == 1 and first == 32:
            raise KeyboardInterrupt
        return mine(engine, images, *more)

    monkeypatch.setattr(mining, "mine", counting)
    monkeypatch.setattr(shards, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        build(blobs, tmp_path)
    slow.assert_same_atlas(build(blobs, tmp_path).folder, small.folder)
    assert sorted(mined) == [0, 32, 32]


def test_layers_added_later_give_the_same_atlas_and_a_finished_run_changes_nothing(blobs, small, tmp_path, monkeypatch):
    build(blobs, tmp_path, layers="l?te")
    atlas = build(blobs, tmp_path)
    slow.assert_same_atlas(tmp_path, small.folder, exact=False)
    monkeypatch.setattr(job.Job, "fold", None)
    assert build(blobs, tmp_path).revision == atlas.revision


def test_a_finished_command_loads_no_model_but_still_notices_every_change(tmp_path, monkeypatch):
    images, weights = nets.write_blobs(tmp_path / "images", 3), tmp_path / "w.pt"
    torch.save(timm.create_model("test_resnet").state_dict(), weights)
    options = {"model": "test_resnet", "weights": weights, "size": 32, "layers": "act1", "out": tmp_path / "atlas"}
    atlas = precompute.build(images=images, quiet=True, **options)

    def is_checked_in_full(**changes):
        update.reset_mock()
        precompute.build(images=images, quiet=True, **options | changes)
        return update.called

    monkeypatch.setattr(run, "_update", update := Mock())
    monkeypatch.setattr(run, "note_finished", Mock())
    assert not is_checked_in_full()
    assert all(
        is_checked_in_full(**change) for change in ({"top": 5}, {"layers": "all"}, {"indices": "paint"}, {"size": 40})
    )
    for file in (min((atlas.folder / "patches").iterdir()), images / "a/000.png", weights):
        original, times = file.read_bytes(), file.stat()
        file.write_bytes(flipped(original))
        assert is_checked_in_full()
        file.write_bytes(original)
        os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
        assert not is_checked_in_full()


def rewired():
    net = nets.small()
    net.stem = nn.Tanh()
    return net


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"top": 5}, r"another --top \(12, not 5\)"),
        ({"size": 48}, "another --size"),
        ({"mean": (0, 0, 0)}, "another --mean"),
        ({"weights": "random"}, "not nets:small with weights random"),
        ({"max_images": 30}, "0 added and 10 removed"),
        ({"model": rewired()}, "stem computes something else"),
    ],
)
def test_other_settings_are_refused_by_name(own, changes, named):
    atlas, images = own
    before = contents(atlas.folder)
    with pytest.raises(InputError, match=f"{named}.*--overwrite"):
        build(images, atlas.folder, **changes)
    assert contents(atlas.folder) == before


def test_an_image_changed_without_changing_its_size_is_noticed(own):
    atlas, images = own
    file = images / atlas.images.path[3]
    file.write_bytes(file.read_bytes()[::-1])
    with pytest.raises(InputError, match=f"{atlas.images.path[3]} has changed"):
        build(images, atlas.folder)


@pytest.mark.parametrize("name", ["thesis.tex", "manifest.json"])
def test_a_folder_that_is_no_atlas_is_never_written_to(blobs, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="not an atlas"):
        build(blobs, tmp_path, overwrite=True)
    assert [file.name for file in tmp_path.iterdir()] == [name]


def test_two_runs_cannot_mix(own):
    atlas, images = own
    with writing(atlas.folder), pytest.raises(InputError, match="Another run"):
        build(images, atlas.folder, layers="pool")


def edit_manifest(atlas, **changes):
    (atlas.folder / "manifest.json").write_text(json.dumps(atlas.manifest | changes))


def test_an_outdated_measurement_is_redone_in_every_layer_with_all_that_needs_it(own, small, monkeypatch):
    atlas, images = own
    older = {layer: versions | {"alpha": 0} for layer, versions in atlas.manifest["measured"].items()}
    wrong = atlas.neurons.assign(alpha=0.5, hue1=1.0, feature_patches=0)
    commit(atlas.folder, atlas.manifest | {"measured": older}, {("neurons", None): wrong})
    monkeypatch.setattr(mining, "mine", None)
    slow.assert_same_atlas(build(images, atlas.folder, layers="stem").folder, small.folder)


def test_a_checkpoint_of_another_version_or_a_damaged_one_is_not_used(own, monkeypatch):
    atlas, images = own
    calls, numbered = [], job._numbered

    def stopping(*shard):
        if calls.append(shard) or len(calls) == 3:
            raise KeyboardInterrupt
        return numbered(*shard)

    def shards_done_after(change):
        calls.clear()
        out = shutil.copytree(atlas.folder, atlas.folder.with_name(change.__name__))
        with pytest.raises(KeyboardInterrupt):
            build(images, out, indices="hue-tuning")
        change(*(out / ".work").glob("*/*"))
        calls[:] = [None] * 3
        build(images, out, indices="hue-tuning")
        return len(calls) - 3

    def nothing(checkpoint):
        assert checkpoint.exists()

    def truncate(checkpoint):
        checkpoint.write_bytes(checkpoint.read_bytes()[:-30])

    def flip(checkpoint):
        checkpoint.write_bytes(flipped(checkpoint.read_bytes()))

    def upgrade(checkpoint):
        monkeypatch.setitem(measurements(), "hue-tuning", replace(measurements()["hue-tuning"], version=99))

    monkeypatch.setattr(job, "_numbered", stopping)
    monkeypatch.setattr(shards, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setitem(crew.THREADS, "cpu", 1)
    assert [*map(shards_done_after, [nothing, truncate, flip, upgrade])] == [3, 5, 5, 5]


def test_a_run_resumed_on_a_device_that_takes_other_batches_ends_in_the_same_atlas(blobs, tmp_path, monkeypatch):
    with monkeypatch.context() as stopping, pytest.raises(KeyboardInterrupt):
        stopping.setattr(shards, "CHECKPOINT_SECONDS", 0)
        stopping.setattr(shards.memory, "give_back", Mock(side_effect=KeyboardInterrupt))  # follows each checkpoint
        build(blobs, tmp_path / "resumed")
    assert any((tmp_path / "resumed" / ".work").glob("*/*"))
    monkeypatch.setattr(job, "images_at_once", lambda network: 36)  # as many shards as before, of other images
    slow.assert_same_atlas(build(blobs, tmp_path / "resumed").folder, build(blobs, tmp_path / "whole").folder)


def flipped(data):
    return data[: len(data) // 2] + bytes([data[len(data) // 2] ^ 1]) + data[len(data) // 2 + 1 :]


@pytest.mark.parametrize("table", ["layers", "neurons", "images", "skipped", "hues", "patches", "features", "hue_fits"])
def test_a_flipped_bit_is_named_and_a_rerun_mends_it(table, own, small):
    atlas, images = own
    file = min((atlas.folder / table).iterdir())
    file.write_bytes(flipped(file.read_bytes()))
    with pytest.raises(InputError, match=rf"damaged \({table}/{file.name}.*run its command again"):
        precompute.open_atlas(atlas.folder).table(table)
    slow.assert_same_atlas(build(images, atlas.folder, layers="stem").folder, small.folder, exact=False)
    assert len(precompute.open_atlas(atlas.folder).table(table)) == len(small.table(table))


def test_a_damaged_list_of_images_is_not_mended_from_other_images(own):
    atlas, images = own
    (atlas.folder / "images/all.parquet").unlink()
    with pytest.raises(InputError, match="other images"):
        build(images, atlas.folder, max_images=30)


def test_a_truncated_manifest_is_one_clear_line_and_overwrite_mends_it(own):
    atlas, images = own
    (atlas.folder / "manifest.json").write_text(json.dumps(atlas.manifest)[:200])
    with pytest.raises(InputError, match=r"damaged \(manifest.json.*--overwrite"):
        build(images, atlas.folder)
    assert build(images, atlas.folder, layers="stem", overwrite=True).layers.layer.tolist() == ["stem"]
    assert pd.read_parquet(atlas.folder / "patches").layer.unique().tolist() == ["stem"]


def test_a_users_own_tables_are_never_removed_or_replaced(own):
    atlas, images = own
    files = [atlas.folder / table / "mine.parquet" for table in ("neurons", "patches", "features")]
    files.append(atlas.folder / part_name("patches", "down"))
    for file in files:
        atlas.neurons.to_parquet(file)
    build(images, atlas.folder, layers="pool")
    with pytest.raises(InputError, match="is not this atlas's"):
        build(images, atlas.folder, layers="down")
    build(images, atlas.folder, layers="stem", overwrite=True)
    assert all(pd.read_parquet(file).equals(atlas.neurons) for file in files)
    assert len([*(atlas.folder / "features").iterdir()]) == 2


def test_a_newer_format_or_method_is_refused_clearly(own):
    atlas, images = own
    edit_manifest(atlas, measured=atlas.manifest["measured"] | {"stem": {"of the future": 1}})
    with pytest.raises(InputError, match=r"newer method. Upgrade"):
        build(images, atlas.folder)
    edit_manifest(atlas, format=99)
    for attempt in (lambda: precompute.open_atlas(atlas.folder), lambda: build(images, atlas.folder)):
        with pytest.raises(InputError, match=r"format 99.*Upgrade"):
            attempt()


def test_an_interrupted_index_keeps_its_progress_through_other_commands(blobs, tmp_path, monkeypatch):
    firsts, numbered = [], job._numbered

    def counting(respond, engine, images, patches):
        if isinstance(respond, partial):  # an index's edits, not α's
            firsts.append(first := patches.image.min())
            if first == 32 and firsts.count(32) == 1:
                raise KeyboardInterrupt
        return numbered(respond, engine, images, patches)

    monkeypatch.setattr(job, "_numbered", counting)
    monkeypatch.setattr(shards, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        build(blobs, tmp_path, indices="hue-tuning")
    build(blobs, tmp_path)
    assert build(blobs, tmp_path, indices="hue-tuning").neurons.hue_variance.notna().any()
    assert sorted(firsts) == [0, 8, 16, 24, 32, 32]
    assert not (tmp_path / ".work").exists()


def test_a_skipped_file_may_be_deleted_but_is_noticed_once_it_is_repaired(tmp_path):
    images = nets.write_blobs(tmp_path / "images", 4)
    good = (bad := images / "a/000.png").read_bytes()
    bad.write_bytes(good[::-1])
    build(images, tmp_path / "atlas", layers="stem")
    bad.write_bytes(good)
    with pytest.raises(InputError, match="can be read now"):
        build(images, tmp_path / "atlas")
    bad.unlink()
    assert len(build(images, tmp_path / "atlas").layers) == 4


def test_an_open_atlas_never_mixes_with_its_replacement(own):
    atlas, images = own
    build(images, atlas.folder, top=3, overwrite=True)
    with pytest.raises(InputError, match="Open it again"):
        atlas.patches("stem")
