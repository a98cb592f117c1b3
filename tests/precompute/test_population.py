from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from precompute.color import BIN_HUES, hue_distance
from precompute.population import paper, summaries
from precompute.population.axes import emergent_axes
from precompute.population.classes import class_shares
from precompute.population.comparison import compare_neurons


def doubles(pairs):
    return pd.DataFrame(np.reshape(pairs, (-1, 2)) % 360, columns=["hue1", "hue2"]).assign(
        color_type="double", layer="a"
    )


def test_planted_axes_are_found_named_and_measured():
    random = np.random.default_rng(0)
    planted = [(90, 270)] * 12 + [(27, 197)] * 9 + [(335, 150)] * 6 + [(50, 140)] * 4
    axes = emergent_axes(doubles(random.permuted(planted + random.normal(0, 3, (31, 2)), axis=1)))
    assert axes.axis.tolist() == ["Blue–yellow", "Red–cyan", "Magenta–green", "Green–orange"]
    assert axes.neurons.tolist() == [12, 9, 6, 4]
    assert axes.deviation.tolist() == pytest.approx([0, 10, 5, 90], abs=4)


@settings(max_examples=25)
@given(st.floats(0, 360), st.floats(60, 180), st.integers(0, 12))
def test_one_tight_group_is_one_axis_anywhere_on_the_circle_with_any_count(hue, apart, count):
    random = np.random.default_rng(count)
    axes = emergent_axes(doubles(random.permuted(random.normal([hue, hue + apart], 2, (count, 2)), axis=1)))
    assert axes.neurons.tolist() == [count] * bool(count)
    for axis in axes.itertuples():
        assert min(hue_distance([axis.hue1, axis.hue2], hue)) < 6 and axis.deviation == pytest.approx(
            180 - apart, abs=8
        )


def test_the_papers_counts_give_its_percentages():
    shares = class_shares(paper.CLASS_COUNTS)
    assert shares.loc["low_color"].round(2).tolist() == [2.08, 12.79, 33.01, 49.80, 48.83]
    assert shares.loc["color"].round(1).tolist() == [39.6, 33.3, 23.0, 28.1, 41.0]


def test_summaries_by_hand():
    neurons = pd.DataFrame(
        {
            "layer": "a",
            "alpha": [0.9, 0.3, 0.2, 0, np.nan],
            "hue1": [358, 92, *[np.nan] * 3],
            "hue2": [np.nan, 271, *[np.nan] * 3],
        }
    )
    hues = summaries.hue_distributions(pd.DataFrame({"share": (BIN_HUES == 355) * 1.0}), neurons).set_index("hue")
    assert hues.neurons[hues.neurons > 0].to_dict() == {0: 50, 90: 25, 270: 25}
    assert hues.images[hues.images > 0].to_dict() == {0: 50, 350: 50}
    assert summaries.alpha_by_layer(neurons).iloc[0, 1:].tolist() == pytest.approx([25, 25, 25, 0, 25, 0.35])
    assert summaries.hue_sparsity(neurons).loc[0, ["30°", "60°"]].tolist() == pytest.approx([75, 50])


def test_a_double_neuron_whose_hues_swap_rank_has_not_changed_hue():
    def atlas(alpha, hue1, hue2):
        neurons = pd.DataFrame(
            {"layer": "a", "neuron": [0, 1, 2], "alpha": alpha, "selectivity": "", "hue1": hue1, "hue2": hue2}
        )
        return SimpleNamespace(neurons=neurons, layers=pd.DataFrame({"layer": ["a"], "channels": 3, "side": 7}))

    a, b = (
        atlas(0.5, [90, 350, 10], [270, np.nan, np.nan]),
        atlas([0.5, 0.9, 0], [270, 20, np.nan], [90, np.nan, np.nan]),
    )
    np.testing.assert_allclose(
        compare_neurons(a, b)[["alpha_change", "hue_change"]], [[0, 0], [0.4, 30], [-0.5, np.nan]]
    )
