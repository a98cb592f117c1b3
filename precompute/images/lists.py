"""Tables of image paths, as spreadsheets save them."""

import csv
import os
from io import StringIO
from pathlib import Path

import charset_normalizer

from precompute.errors import InputError
from precompute.images.decoding import SUFFIXES

PATH_NAMES = ("path", "filepath", "file", "filename", "image", "imagepath")
LABEL_NAMES = ("label", "labels", "class", "classname", "category")


def read_table(file: Path) -> tuple[list[str], int, dict[int, list[str]]]:
    """The column names (none without a header), the column of paths, and the rows by line number.

    The first image path shows the delimiter and where the data start; titles above are passed over.
    """
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = str(charset_normalizer.from_path(file, cp_isolation=encodings, threshold=1).best() or "")
    try:
        rows = max((_split(text, delimiter) for delimiter in ",;\t|"), key=_fit)
    except csv.Error as error:
        raise InputError(f"{file} is not a CSV file ({error}). Save it as CSV.") from error
    first = next((line for line, row in rows.items() if any(map(_is_image, row))), None)
    if first is None:
        raise InputError(f"{file} names no images. Save it as CSV, with a column of paths such as cats/1.jpg.")
    columns = [i for i, cell in enumerate(rows[first]) if _is_image(cell)]
    above = {line: [_plain(cell) for cell in row] for line, row in rows.items() if line < first}
    start = max((line for line, row in above.items() if {*row} & {*PATH_NAMES, *LABEL_NAMES}), default=0)
    names = above.get(start, [])
    if len(columns) > 1:
        columns = [names.index(name) for name in PATH_NAMES if name in names]
    if not columns:
        raise InputError(f"{file} has several columns of images. Name the one to use 'path'.")
    width = max(map(len, rows.values()))
    data = {line: row + [""] * (width - len(row)) for line, row in rows.items() if line > (start or first - 1)}
    return names, columns[0], {line: row for line, row in data.items() if rows[line] != rows.get(start)}


def read_list(file: Path) -> tuple[Path, dict[str, str | None]]:
    """The folder that holds all the listed images, and each one's label by its path from there."""
    names, column, rows = read_table(file)
    label_column = next((names.index(name) for name in LABEL_NAMES if name in names), None)
    others = {i for row in rows.values() for i, cell in enumerate(row) if cell and i != column}
    counting = [[str(i) for i in range(first, first + len(rows))] for first in (0, 1)]
    others = {i for i in others if [row[i] for row in rows.values()] not in counting}  # row numbers
    if label_column is None and len(others) > 1 and not names:
        raise InputError(f"Which column of {file} holds the labels? Add a header with 'path' and 'label'.")
    if label_column is None and len(others) == 1:
        label_column = others.pop()
    labels: dict[str, str | None] = {}
    for line, row in rows.items():
        if row[column]:
            path = os.path.normpath(file.parent / os.path.expanduser(row[column].replace("\\", "/")))  # noqa: PTH111
            label = None if label_column is None else row[label_column] or None
            if labels.setdefault(path, label) != label:
                raise InputError(f"{file}, line {line}: {row[column]} has two labels. Keep one of its rows.")
    # A row that names no image is reported with the unreadable files, and has no say in the root.
    root = os.path.commonpath([os.path.dirname(path) for path in labels if _is_image(path)])  # noqa: PTH120
    prefix = root.rstrip(os.sep) + os.sep
    return Path(root), {path.removeprefix(prefix).replace(os.sep, "/"): label for path, label in labels.items()}


def _split(text: str, delimiter: str) -> dict[int, list[str]]:
    reader = csv.reader(StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    rows = {reader.line_num: [cell.strip().strip("\ufeff\u200b") for cell in row] for row in reader}  # noqa: B035
    return {line: row for line, row in rows.items() if any(row)}


def _fit(rows: dict[int, list[str]]) -> tuple[int, int]:
    """How well a delimiter splits: rows with a path in a cell, then the cells that every such row has."""
    widths = [len(row) for row in rows.values() if any(map(_is_image, row))]
    return len(widths), min(widths, default=0)


def _is_image(cell: str) -> bool:
    return cell.lower().endswith(SUFFIXES)


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
