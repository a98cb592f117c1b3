"""Atlases that released versions wrote. They are never rewritten.

Their images are kept too: an atlas knows its files by their bytes, and PNG compressors differ.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import precompute
from precompute.atlas.schema import FORMAT
from tests import nets, slow
from tests.explorer.conftest import Client

ATLASES = Path(__file__).parents[1] / "atlases"


@pytest.mark.filterwarnings("ignore:This atlas")
@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_every_format_opens_whole(format):
    atlas = precompute.open_atlas(ATLASES / f"format-{format}")
    assert atlas.manifest["format"] == format
    for table in (folder.name for folder in atlas.folder.iterdir() if folder.is_dir()):
        stored = pd.read_parquet(atlas.folder / table).drop(columns="indices", errors="ignore")
        pd.testing.assert_frame_equal(atlas.table(table)[stored.columns], stored)
    assert atlas.neurons.selectivity.tolist() == ["non_color", "color", "color", "color", "dead", "dead"]
    assert atlas.patches("cells", nets.SEAM).image.tolist() == [*range(9)]
    np.testing.assert_allclose(atlas.feature("cells", nets.SEAM)[0, 0], 255 * nets.rgb(0), atol=1)
    assert (len(atlas.images), len(atlas.skipped), atlas.hues.share.sum()) == (156, 0, pytest.approx(1))
    client = Client(atlas.folder)
    assert "an opponent pair" in client.text("/neuron?layer=cells&n=2") and "Table 1" in client.text("/findings")


def test_format_1_says_that_its_hues_are_the_features_and_a_rerun_upgrades_it(tmp_path):
    folder = shutil.copytree(ATLASES / "format-1", tmp_path / "atlas")
    with pytest.warns(UserWarning, match="hues are those of each neuron's feature.*run the command"):
        old = precompute.open_atlas(folder)
    assert old.neurons.feature_hue1.equals(old.neurons.hue1) and old.neurons.hue_stable.isna().all()
    assert not old.has("hues") and old.table("hue_fits").empty
    shutil.unpack_archive(ATLASES / "images.tar.xz", tmp_path)
    new, fresh = (
        precompute.build(nets.planted(), tmp_path / "pairs", out=out, top=9, quiet=True, **nets.PLAIN)
        for out in (folder, tmp_path / "fresh")
    )
    assert (new.manifest["format"], new.notice) == (FORMAT, None) and all(new.manifest["files"].values())
    slow.assert_same_atlas(folder, fresh.folder)
