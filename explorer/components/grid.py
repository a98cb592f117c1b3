"""Long tables of neurons, in AG Grid. Their order comes from the address, so a heading is a link."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import dash_ag_grid  # noqa: F401 (Dash serves the scripts of the libraries that are imported)

from explorer.components.widgets import Widget

ROW, HEADING = 44, 40  # px


@dataclass(frozen=True)
class GridColumn:
    heading: dict[str, Any]  # a cell, as `widgets.table` takes it
    kind: str  # how assets/displays.js draws its values: GridText, GridNumber, GridHue, GridNeuron or GridSide
    values: Sequence[Any]
    settings: dict[str, Any] = field(default_factory=dict)
    width: int = 96  # at least


def data_grid(columns: Sequence[GridColumn], most_height: str = "max(420px, 100vh - 210px)") -> Widget:
    """The first column and the headings stay in sight."""
    definitions = [
        {
            "field": str(i),
            "headerName": column.heading["text"],
            "headerComponent": "GridHeading",
            "headerComponentParams": {"cell": column.heading},
            "cellRenderer": column.kind,
            "cellRendererParams": column.settings,
            "type": "rightAligned" if column.kind in ("GridNumber", "GridHue") else None,
            "minWidth": column.width,
            **({"flex": column.width} if i else {"pinned": "left", "width": column.width}),
        }
        for i, column in enumerate(columns)
    ]
    rows = list(zip(*(column.values for column in columns), strict=True))
    return Widget(
        "DataGrid",
        rowData=rows,
        columnDefs=definitions,
        defaultColDef={"sortable": False, "suppressMovable": True, "cellDataType": False},
        dashGridOptions={
            "rowHeight": ROW,
            "headerHeight": HEADING,
            "animateRows": False,
            "enableCellTextSelection": True,
        },
        className="data-grid",
        height=f"min({HEADING + ROW * len(rows) + 20}px, {most_height})",
    )
