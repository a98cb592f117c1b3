"""Figures whose points are neurons: the hue ring and the opponency scatterplot.

The neurons come with `link`, `picture` and `caption` columns, which the browser shows on hover and click.
"""

import numpy as np
import pandas as pd

from explorer.figures.ring_layout import BAND, RADIUS, REACH, Rings
from explorer.figures.style import (
    INK,
    LIGHT,
    MID,
    Figure,
    apart,
    figure,
    hue_axis,
    hue_colors,
    hue_strip,
    label,
    line,
    numbers,
)
from precompute.population.classes import OPPONENT_DEVIATION

MOST_THUMBNAILS = 700
NAME_GAP = 15  # degrees
HIDDEN_AXIS = {"visible": False, "constrain": "domain"}


def points(neurons: pd.DataFrame, spots: pd.DataFrame, **marker: object) -> dict:
    """Markers at `spots`, which are indexed like the neurons."""
    details = neurons.loc[spots.index, ["link", "picture", "caption"]].to_numpy().tolist()
    return {
        "type": "scatter", "mode": "markers", "x": numbers(spots.x), "y": numbers(spots.y), "marker": marker,
        "customdata": details, "hoverinfo": "none", "cliponaxis": False, "showlegend": False,
    }  # fmt: skip


def thumbnails(neurons: pd.DataFrame, spots: pd.DataFrame) -> list[dict]:
    """Features at their spots, or none if there are too many to draw."""
    if len(spots) > MOST_THUMBNAILS:
        return []
    anchor = {"xref": "x", "yref": "y", "xanchor": "center", "yanchor": "middle", "layer": "above"}
    return [
        {"source": source, "x": spot.x, "y": spot.y, "sizex": spot.side, "sizey": spot.side} | anchor
        for source, spot in zip(neurons.picture[spots.index], spots.round(2).itertuples(), strict=True)
    ]


def hue_ring(neurons: pd.DataFrame, rings: Rings, height: int = 600) -> Figure:
    """Fig. 6, with one ring for each layer."""
    spots = rings.spots[rings.spots.index.isin(neurons.index)]
    centres = np.array([complex(*centre) for centre in rings.centres.values()])
    twice = spots[spots.index.duplicated(keep=False)].sort_index()
    opponent = (neurons.opponent[twice.index] == True).to_numpy()  # noqa: E712 (the column has nulls)
    chords = [
        line(apart(ends.x.to_numpy().reshape(-1, 2)), apart(ends.y.to_numpy().reshape(-1, 2)), tone, 1.2)
        for ends, tone in ((twice[~opponent], LIGHT), (twice[opponent], INK))
    ]
    hues = np.where(spots.index.duplicated(), neurons.hue2[spots.index], neurons.hue1[spots.index])
    images = thumbnails(neurons, spots)
    dots = points(neurons, spots, color=hue_colors(hues), size=4, opacity=0 if images else 1, symbol="square")
    # The frame holds the unfiltered neurons, so that it does not move when a filter changes.
    laid_out = rings.spots[["x", "y"]].to_numpy(float), rings.spots[["side"]].to_numpy(float)
    middles = np.c_[centres.real, centres.imag]
    corners = np.vstack([np.add(*laid_out), np.subtract(*laid_out), middles + RADIUS * 1.3, middles - RADIUS * 1.3])
    (left, bottom), (right, top) = corners.min(0), corners.max(0)
    if len(centres) == 1:
        ticks = {hue: (RADIUS + BAND + 12) * np.exp(1j * np.radians(hue)) for hue in range(0, 360, 60)}
        covered = {
            hue for hue, at in ticks.items() if (np.abs(spots.x + 1j * spots.y - at) < spots.side * 0.6 + 7).any()
        }
        labels = [label(at.real, at.imag, f"{hue}°") for hue, at in ticks.items() if hue not in covered]
    else:
        bottom = min(bottom, centres.imag.min() - 0.95 * REACH)
        labels = [
            label(x, y - 0.85 * REACH, name, font={"color": INK, "size": 13}) for name, (x, y) in rings.centres.items()
        ]
        height = 330 * len(set(centres.imag))
    return figure(
        [*_bands(centres), *chords, dots],
        height,
        xaxis=HIDDEN_AXIS | {"range": [left, right]},
        yaxis=HIDDEN_AXIS | {"range": [bottom, top], "scaleanchor": "x"},
        images=images,
        hoverdistance=50 if images else 20,
        annotations=labels,
        margin={"l": 4, "r": 4, "t": 4, "b": 4},
    )


def _bands(centres: np.ndarray) -> list[dict]:
    """One trace for each step of hue, through all rings."""
    step, bands = 6, []
    for hue, fill in zip(range(0, 360, step), hue_colors(range(0, 360, step)), strict=True):
        edge = np.exp(1j * np.radians([hue - 0.56 * step, hue + 0.56 * step]))
        piece = np.r_[edge * (RADIUS - BAND), edge[::-1] * (RADIUS + BAND), complex(np.nan, np.nan)]
        corners = (centres[:, None] + piece).ravel()
        bands.append(line(corners.real, corners.imag, fill, 0, fill="toself", fillcolor=fill))
    return bands


def opponency_scatter(neurons: pd.DataFrame, pairs: pd.DataFrame, axes: pd.DataFrame, height: int = 600) -> Figure:
    """Each double color neuron's smaller hue against its larger one, as a dot of the two colors."""
    near = OPPONENT_DEVIATION
    band = line(
        [0, 180 + near, 180 - near, 0],
        [180 - near, 360, 360, 180 + near],
        LIGHT,
        0,
        fill="toself",
        fillcolor="rgba(128,128,128,0.16)",
    )
    shown = axes.loc[[len(members) > 1 and pairs.index.isin(members).any() for members in axes.members]]
    shown = shown.sort_values("hue2", ascending=False)
    rim = {"symbol": "circle-open", "size": 34, "color": MID, "line": {"width": 1.5}}
    clusters = line(shown.hue1, shown.hue2, mode="markers", marker=rim)
    # Names stand beyond the diagonal, where no dot can lie, and far enough apart to be read.
    gaps = NAME_GAP * np.arange(len(shown))
    heights = np.minimum.accumulate(shown.hue2.to_numpy() + gaps) - gaps
    ends = shown.hue2 + NAME_GAP
    leaders = line(
        apart(np.c_[shown.hue1, shown.hue2, ends]), apart(np.c_[shown.hue2, shown.hue2, heights]), MID, 0.6, "dot"
    )
    names = [
        label(min(x, 364), y, name, xanchor="left", font={"color": INK})
        for x, y, name in zip(ends, heights, shown.axis, strict=True)
    ]
    dots = points(neurons, pairs, color=hue_colors(pairs.x), size=13, line={"color": hue_colors(pairs.y), "width": 4})
    return figure(
        [
            hue_strip("x", -12, -2),
            hue_strip("y", -12, -2),
            band,
            line([0, 180], [180, 360], INK, 1.2, "dash"),
            line([0, 360], [0, 360], LIGHT, 1),
            leaders,
            clusters,
            dots,
        ],
        height,
        xaxis=hue_axis("smaller hue (dot centre)", range=[-12, 364], constrain="domain"),
        yaxis=hue_axis("larger hue (dot rim)", range=[-12, 364], scaleanchor="x", constrain="domain"),
        barmode="overlay",
        margin={"l": 56, "r": 90, "t": 34, "b": 48},
        annotations=[
            *names,
            label(95, 314, f"perfect opponency ± {near}°", textangle=-45),
            label(50, 34, "equal hues", textangle=-45, font={"color": MID}),
        ],
    )


def similarity_grid(neurons: pd.DataFrame, spots: pd.DataFrame) -> Figure:
    """Features at their cells of the layer's map. With too many to draw, color neurons show their hue."""
    shown = spots[spots.index.isin(neurons.index)]
    images, hues = thumbnails(neurons, shown), neurons.hue1[shown.index]
    colors = np.where(hues.isna(), LIGHT, hue_colors(hues.fillna(0))).tolist()
    return figure(
        [points(neurons, shown, color=colors, size=8, opacity=0 if images else 1, symbol="square")],
        600,
        xaxis=HIDDEN_AXIS | {"range": [-spots.side.max(), (spots.x + spots.side).max()]},
        yaxis=HIDDEN_AXIS | {"range": [-spots.side.max(), (spots.y + spots.side).max()], "scaleanchor": "x"},
        images=images,
        hoverdistance=40,
        margin={"l": 4, "r": 4, "t": 26, "b": 4},
    )
