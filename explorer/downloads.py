"""Routes that serve tables and features as files."""

import re
import zipfile
from io import BytesIO

import flask
import numpy as np
import pandas as pd

from explorer.asked import asked
from explorer.selection import select
from explorer.subject import Subject
from precompute.errors import InputError
from precompute.measure.edits import PROBES
from precompute.spreadsheet import to_csv

routes = flask.Blueprint("downloads", __name__, url_prefix="/download")


@routes.get("/neurons.<any(csv, parquet):kind>")
def neurons(kind: str) -> flask.Response:
    subject = asked("browse")
    table = select(subject.atlas, subject.view)
    return _send(subject, f"neurons.{kind}", to_csv(table) if kind == "csv" else table.to_parquet(index=False))


@routes.get("/features.zip")
def features() -> flask.Response:
    subject, buffer = asked("browse"), BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for layer, chosen in select(subject.atlas, subject.view).groupby("layer"):
            stored = subject.atlas.features(layer)
            for row in stored[stored.neuron.isin(chosen.neuron)].itertuples():
                archive.writestr(_file_name(f"{layer}-{row.neuron}.png"), row.png)
    return _send(subject, "features.zip", buffer.getvalue())


@routes.get("/patches.csv")
def patches() -> flask.Response:
    subject = asked("neuron")
    table = subject.top.drop(columns=["available", "baseline"]).join(
        subject.atlas.images[["path", "label"]], on="image"
    )
    return _send(subject, "patches.csv", to_csv(table))


@routes.get("/probe.csv")
def probe() -> flask.Response:
    subject = asked("neuron")
    name, probed = subject.view.probe or "", subject.probed()
    state = subject.sweep(name, probed) if name in PROBES and probed is not None else None
    if probed is None or state is None or state.values is None or not state.finished:
        raise InputError("Open this probe and let it finish first.")
    values = PROBES[name].values
    table = probed[["layer", "neuron", "rank", "image", "y", "x"]].iloc[np.arange(len(probed)).repeat(len(values))]
    table = table.join(subject.atlas.images.path, on="image").assign(
        setting=pd.Series([*values] * len(probed)).to_numpy(),
        response=state.values[:, 0].ravel(),
        clipped=state.values[:, 1].ravel(),
    )
    return _send(subject, f"{name}.csv", to_csv(table))


def _send(subject: Subject, name: str, content: bytes) -> flask.Response:
    parts = [subject.view.atlas, subject.view.layer, subject.view.n, name]
    name = _file_name("-".join(str(part) for part in parts if part is not None))
    return flask.send_file(BytesIO(content), as_attachment=True, download_name=name)


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.@-]", "_", text)
