"""Figures of the descriptors' results."""

from collections.abc import Mapping, Sequence

import numpy as np

from explorer.figures.style import INK, LIGHT, MID, Figure, axis, figure, layer_axis, line, numbers, plain

STROKES = [(INK, "solid"), (MID, "dash"), (MID, "dot"), (LIGHT, "solid")]


def confusion(classes: Sequence[str], counts: Sequence[Sequence[int]]) -> Figure:
    shares = 100 * np.array(counts) / np.sum(counts, axis=1, keepdims=True).clip(1)
    cells = {
        "type": "heatmap",
        "z": numbers(shares),
        "zmin": 0,
        "zmax": 100,
        "showscale": False,
        "xgap": 1,
        "ygap": 1,
        "colorscale": [[0, "rgba(128,128,128,0.06)"], [1, "rgba(128,128,128,0.8)"]],
        "hovertemplate": "%{z:.0f}%<extra></extra>",
        "text": [[f"{share:.0f}" if share >= 0.5 else "" for share in row] for row in shares],
        "texttemplate": "%{text}" if len(classes) <= 20 else "",
        "textfont": {"size": 10, "color": INK},
    }
    x = layer_axis(classes, tickangle=-45, constrain="domain") | {"title": {"text": "predicted"}}
    y = layer_axis(classes, autorange="reversed", scaleanchor="x", constrain="domain") | {
        "title": {"text": "true", "standoff": 12}
    }
    return figure([cells], 480, xaxis=x, yaxis=y)


def precision_recall(curves: Mapping[str, Mapping[str, Sequence[float]]]) -> Figure:
    few = len(curves) <= len(STROKES)
    lines = [
        line(
            curve["recall"],
            curve["precision"],
            STROKES[i * few][0],
            2 if few else 1,
            STROKES[i * few][1],
            name=plain(name),
            hoverinfo="x+y+name",
        )
        for i, (name, curve) in enumerate(curves.items())
    ]
    unit = {"range": [0, 1.01], "constrain": "domain"}
    return figure(
        lines, 440, showlegend=few, xaxis=axis("recall", **unit), yaxis=axis("precision", scaleanchor="x", **unit)
    )
