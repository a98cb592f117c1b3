"""Figures whose points are neurons: the hue ring and the opponency scatterplot.

The neurons come with `link`, `picture` and `caption` columns, which the browser shows on hover and click.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import orjson
import pandas as pd

from explorer.figures.ring_layout import BAND, RADIUS, Rings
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
    unsure,
)
from precompute.population.classes import OPPONENT_DEVIATION

MOST_THUMBNAILS = 700
BOLD_TICKS = 300
HUE_STEP = 6  # degrees to a color of the band
FAINT = "rgba(128,128,128,0.2)"
NAME_GAP = 15  # degrees
HIDDEN_AXIS = {"visible": False, "fixedrange": True}


def points(neurons: pd.DataFrame, spots: pd.DataFrame, **marker: object) -> dict:
    """Markers at `spots`, which are indexed like the neurons."""
    details = neurons[["link", "picture", "caption"]].loc[spots.index].to_numpy().tolist()
    return {
        "type": "scatter", "mode": "markers", "x": numbers(spots.x), "y": numbers(spots.y), "marker": marker,
        "customdata": details, "hoverinfo": "none", "cliponaxis": False, "showlegend": False,
    }  # fmt: skip


def hoverable(neurons: pd.DataFrame, spots: pd.DataFrame) -> dict:
    """Points that answer the pointer. Other traces draw them, as a marker each would be slow."""
    return points(neurons, spots) | {"mode": "none"}


def thumbnails(neurons: pd.DataFrame, spots: pd.DataFrame) -> list[dict]:
    """Pictures at their spots, or none if there are too many to draw."""
    if len(spots) > MOST_THUMBNAILS:
        return []
    anchor = {"xref": "x", "yref": "y", "xanchor": "center", "yanchor": "middle", "layer": "above"}
    return [
        {"source": source, "x": spot.x, "y": spot.y, "sizex": spot.side, "sizey": spot.side} | anchor
        for source, spot in zip(neurons.picture[spots.index], spots.round(2).itertuples(), strict=True)
    ]


def squares(spots: pd.DataFrame, scale: float = 1) -> np.ndarray:
    """The outline of each spot, as a row of complex corners."""
    corners = scale / 2 * np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j, -1 - 1j])
    return (spots.x + 1j * spots.y).to_numpy(complex)[:, None] + spots.side.to_numpy(float)[:, None] * corners


def _shape(rows: np.ndarray, **look: object) -> list[dict]:
    """Rows of complex points as one shape, or none. Plotly draws that far quicker than a trace of the same points."""
    corners = np.ascontiguousarray(rows, complex).view(float)
    digits = 4 - int(np.log10(np.abs(corners).max(initial=1)))
    # orjson writes numbers several times as fast as Python does.
    pairs = orjson.dumps(corners.round(digits).reshape(len(rows), rows.shape[1], 2), option=orjson.OPT_SERIALIZE_NUMPY)
    path = pairs[:-3].decode().replace("]],[[", "M").replace("],[", "L").replace("[[[", "M")
    return [{"type": "path", "path": path} | look] if path else []


def strokes(paths: np.ndarray, tone: str, width: float, dash: str = "solid", layer: str = "above") -> list[dict]:
    return _shape(paths, layer=layer, line={"color": tone, "width": width, "dash": dash})


def filled(outlines: np.ndarray, tone: str) -> list[dict]:
    """Grays lie under hues, which assets/drawing.js knows by their name."""
    kind = {"layer": "between"} if tone in (LIGHT, FAINT) else {"name": "hue"}
    return _shape(outlines[:, :4], fillcolor=tone, fillrule="nonzero", line={"width": 0}, **kind)


def by_hue(outlines: np.ndarray, hues: np.ndarray, step: int = HUE_STEP) -> list[dict]:
    """Four-sided marks in the colors of their hues, gray where they have none: a shape for each step of hue."""
    steps = np.where(np.isnan(hues), -1, np.rint(hues / step) * step % 360)
    tones = {hue: LIGHT if hue < 0 else hue_colors([hue])[0] for hue in np.unique(steps)}
    return [shape for hue, tone in tones.items() for shape in filled(outlines[steps == hue], tone)]


def _unsure(neurons: pd.DataFrame, spots: pd.DataFrame) -> np.ndarray:
    return spots.index.isin(neurons.index[unsure(neurons)])


def _doubts(neurons: pd.DataFrame, spots: pd.DataFrame, scale: float) -> list[dict]:
    return strokes(squares(spots[_unsure(neurons, spots)], scale), INK, 1.2, "2px,2px")


def _marks(neurons: pd.DataFrame, spots: pd.DataFrame, scale: float) -> np.ndarray:
    """Outlines that stand in for pictures: squares, or diamonds where hues are unsure."""
    corners = squares(spots, scale)
    midpoints = (corners + corners[:, [1, 2, 3, 0, 1]]) / 2
    return np.where(_unsure(neurons, spots)[:, None], midpoints, corners)


def hue_ring(neurons: pd.DataFrame, rings: Rings, height: int = 820, links: Mapping[str, str] | None = None) -> Figure:
    """Fig. 6, with one ring for each layer. `links` says where the name of each leads."""
    spots, several = rings.spots[rings.spots.index.isin(neurons.index)], len(rings.centres) > 1
    centres = np.array([complex(*centre) for centre in rings.centres.values()])
    images = thumbnails(neurons, spots)
    marked, pictured = (spots[:0], spots) if images else (spots, spots[:0])
    step = HUE_STEP if several else HUE_STEP // 2
    hues = np.arange(0, 360, step)
    edges = np.exp(1j * np.radians(hues[:, None] + 0.6 * step * np.array([-1, 1, 1, -1, -1])))
    band = (centres[:, None, None] + edges * (RADIUS + BAND * np.array([-1, -1, 1, 1, -1]))).reshape(-1, 5)
    outlines = np.vstack([band, _marks(neurons, marked, 0.86)])
    colored = by_hue(outlines, np.r_[np.tile(hues, len(centres)), marked.hue], step)

    rays, middles = np.exp(1j * np.radians(spots.hue.to_numpy())), (spots.centre_x + 1j * spots.centre_y).to_numpy()
    # Ticks cross half of the band, and grow thin in a crowd, so that its colors always show.
    across = middles[:, None] + rays[:, None] * (RADIUS + BAND * np.array([-1, 0]))
    ticks = [] if several else strokes(across, "#000", 1.2 * BOLD_TICKS / max(len(spots), BOLD_TICKS))
    ends = (spots.x + 1j * spots.y)[spots.index.duplicated(keep=False)].sort_index()
    opponent = neurons.opponent[ends.index].isin([True]).to_numpy()
    chords = [
        shape
        for own, tone in ((ends[~opponent], LIGHT), (ends[opponent], INK))
        for shape in strokes(own.to_numpy().reshape(-1, 2), tone, 0.7 if several else 1.3, layer="below")
    ]

    # The frame holds the unfiltered neurons, so that it does not move when a filter changes.
    margin = RADIUS * (1.8 + 1.9j if several else 1.3 + 1.25j)
    corners = np.r_[squares(rings.spots, 1.2).ravel(), centres + margin, centres - margin - 30j * several]
    width, tall = np.ptp(corners.real), np.ptp(corners.imag)
    if several:
        height, labels = round(1200 * tall / width), _ring_names(rings, links or {})
    else:
        labels = _ring_degrees(rings.spots)
    return figure(
        [hoverable(neurons, spots)],
        height,
        shapes=[*chords, *colored, *ticks, *_doubts(neurons, pictured, 1.08)],
        xaxis=HIDDEN_AXIS | {"range": [corners.real.min(), corners.real.max()]},
        yaxis=HIDDEN_AXIS | {"range": [corners.imag.min(), corners.imag.max()], "scaleanchor": "x"},
        images=images,
        hoverdistance=50 if images else 20,
        annotations=labels,
        margin={"l": 0, "r": 0, "t": 24, "b": 0},
        meta={"aspect": width / tall},
    )


def _ring_names(rings: Rings, links: Mapping[str, str]) -> list[dict]:
    """Each stands under the lowest spot of its ring."""
    spots = rings.spots
    lowest = (spots.y - spots.side / 2).groupby([spots.centre_x, spots.centre_y]).min()
    return [
        label(x, min(lowest.get((x, y), y), y - RADIUS - BAND) - 14, name, font={"color": INK, "size": 13})
        | ({"name": links[name], "captureevents": True} if name in links else {})
        for name, (x, y) in rings.centres.items()
    ]


def _ring_degrees(spots: pd.DataFrame) -> list[dict]:
    """Those that no picture can cover."""
    places = {hue: (RADIUS + BAND + 12) * np.exp(1j * np.radians(hue)) for hue in range(0, 360, 30)}
    x, y, side = spots[["x", "y", "side"]].to_numpy(float).T
    return [
        label(at.real, at.imag, f"{hue}°")
        for hue, at in places.items()
        if not (np.maximum(abs(x - at.real), abs(y - at.imag)) < side / 2 + 9).any()
    ]


def with_lasso(
    figure: Figure, kind: str, outline: Sequence[tuple[float, float]] | None, outside: pd.DataFrame
) -> Figure:
    """Lets the browser draw a lasso, and shows the present one with the spots that it leaves out."""
    layout = figure["layout"] | {"meta": figure["layout"].get("meta", {}) | {"lasso": kind}}
    if not outline:
        return figure | {"layout": layout}
    x, y = zip(*outline, outline[0], strict=True)
    loop = line(x, y, INK, 1.5, "dot")
    faint = filled(squares(outside.assign(side=outside.get("side", 6)), 0.8), FAINT)
    return {"data": [*figure["data"], loop], "layout": layout | {"shapes": [*faint, *layout.get("shapes", [])]}}


def opponency_scatter(neurons: pd.DataFrame, pairs: pd.DataFrame, axes: pd.DataFrame, height: int = 720) -> Figure:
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
    doubtful = unsure(neurons.loc[pairs.index])
    fills = np.where(doubtful, "rgba(0,0,0,0)", hue_colors(pairs.x)).tolist()
    rims = {"color": hue_colors(pairs.y), "width": np.where(doubtful, 2, 4).tolist()}
    dots = points(neurons, pairs, color=fills, size=13, line=rims)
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
        meta={"aspect": 1.05},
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
    images = thumbnails(neurons, shown)
    hues = neurons.hue1[shown.index].to_numpy(float)
    corners = squares(spots, 2).ravel()
    return figure(
        [hoverable(neurons, shown)],
        820,
        shapes=_doubts(neurons, shown, 1.04) if images else by_hue(_marks(neurons, shown, 0.9), hues),
        xaxis=HIDDEN_AXIS | {"range": [corners.real.min(), corners.real.max()]},
        yaxis=HIDDEN_AXIS | {"range": [corners.imag.min(), corners.imag.max()], "scaleanchor": "x"},
        images=images,
        hoverdistance=40,
        margin={"l": 0, "r": 0, "t": 20, "b": 0},
        meta={"aspect": np.ptp(corners.real) / np.ptp(corners.imag)},
    )
