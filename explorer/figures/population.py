"""Figures of a whole network, and of two."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from explorer.figures.neurons import points
from explorer.figures.style import (
    DARK,
    GRID,
    INK,
    LIGHT,
    MID,
    Figure,
    axis,
    figure,
    frequency_axis,
    hue_axis,
    hue_colors,
    layer_axis,
    line,
    numbers,
    plain,
)
from precompute.population.classes import CLASSES, COLOR_ALPHA, NON_COLOR_ALPHA
from precompute.population.summaries import ALPHA_RANGES, SPARSITY_BINS

STROKES = [(INK, "solid"), (MID, "solid"), (LIGHT, "solid"), (INK, "dot"), (MID, "dot")]


def hue_distribution(table: pd.DataFrame) -> Figure:
    """Fig. 1."""
    bars = {
        "type": "bar",
        "x": numbers(table.hue),
        "y": numbers(table.images),
        "marker": {"color": hue_colors(table.hue)},
        "name": "the images' chroma",
    }
    curve = line(table.hue, table.neurons, name="color neurons", mode="lines+markers", hoverinfo="x+y")
    return figure(
        [bars, curve],
        showlegend=True,
        bargap=0.08,
        xaxis=hue_axis("hue", range=[-6, 356], showgrid=False),
        yaxis=axis("% in each 10°"),
    )


def alpha_ranges(table: pd.DataFrame) -> Figure:
    """Fig. 4a."""
    bars = [
        {"type": "bar", "y": numbers(table[name]), "name": f"α {name}", "marker": {"color": tone}}
        for name, tone in zip(ALPHA_RANGES, (GRID, LIGHT, MID, DARK, INK), strict=True)
    ]
    shown = figure(
        bars,
        showlegend=True,
        barmode="stack",
        xaxis=layer_axis(table.layer),
        yaxis=axis("% of living neurons", range=[0, 100]),
    )
    shown["layout"]["legend"] |= {"traceorder": "normal", "y": 0, "yref": "container", "yanchor": "bottom"}
    return shown


def sparsity(table: pd.DataFrame) -> Figure:
    """Fig. 4b."""
    curves = [
        line(
            range(len(table)),
            table[f"{size}°"],
            tone,
            2,
            dash,
            name=f"{size}°",
            mode="lines+markers",
            hoverinfo="y+name",
        )
        for size, (tone, dash) in zip(SPARSITY_BINS, STROKES, strict=True)
    ]
    shown = figure(
        curves, showlegend=True, xaxis=layer_axis(table.layer), yaxis=axis("% of hue bins empty", range=[-2, 102])
    )
    shown["layout"]["legend"] |= {"title": {"text": "bin"}}
    return shown


def frequency_preferences(table: pd.DataFrame) -> Figure:
    bars = [
        {"type": "bar", "y": table[name].tolist(), "name": f"{name} neurons", "marker": {"color": tone}}
        for name, tone in (("color", INK), ("other", LIGHT))
    ]
    return figure(
        bars, showlegend=True, xaxis=frequency_axis(table["cycles per pixel"]), yaxis=axis("neurons that prefer it")
    )


def shares_by_depth(networks: Mapping[str, pd.DataFrame], kind: str) -> Figure:
    """One class's share in each network, from its first layer to its last."""
    curves = [
        line(
            np.linspace(0, 1, shares.shape[1]), shares.loc[kind], tone, 2, dash, name=plain(name), mode="lines+markers",
            text=[*map(plain, shares)], hoverinfo="text+y",
        )
        for (name, shares), (tone, dash) in zip(networks.items(), [(INK, "solid"), (MID, "dot")], strict=False)
    ]  # fmt: skip
    depth = axis("depth", tickvals=[0, 1], ticktext=["first layer", "last layer"], showgrid=False)
    return figure(
        curves,
        280,
        showlegend=True,
        xaxis=depth,
        yaxis=axis(f"{CLASSES[kind].lower()} neurons (%)", rangemode="tozero"),
    )


def alpha_against_alpha(neurons: pd.DataFrame) -> Figure:
    spots = pd.DataFrame({"x": neurons.alpha_a, "y": neurons.alpha_b}).dropna()
    hues = neurons.hue1_b.fillna(neurons.hue1_a)[spots.index]
    colors = np.where(hues.isna(), LIGHT, hue_colors(hues.fillna(0))).tolist()
    span = [spots.to_numpy().min(initial=0) - 0.03, 1.03]
    ticks = {"range": span, "tickvals": [NON_COLOR_ALPHA, COLOR_ALPHA, 0.5, 0.75, 1], "constrain": "domain"}
    x, y = axis("α in A", **ticks), axis("α in B", scaleanchor="x", **ticks)
    return figure(
        [line(span, span, MID, 1, "dash"), points(neurons, spots, color=colors, size=6)], 460, xaxis=x, yaxis=y
    )
