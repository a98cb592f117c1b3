"""The descriptors that the command offers, and what the paper reports for them."""

from pathlib import Path

from precompute.errors import InputError, near_matches

RESULTS = Path("data/descriptors")

# Each is one or more parts side by side: (system, cells or local descriptor, switched-off stage).
Part = tuple[str, str, str | None]
DESCRIPTORS: dict[str, list[Part]] = {
    **{
        f"{name}-{system}": [(system, cells, None) for cells in parts]
        for system in ("sift", "hmax", "gist")
        for name, parts in {"gray": ["gray"], "so": ["so"], "do": ["do"], "sodo": ["so", "do"]}.items()
    },
    "rgb-gist": [("gist", "rgb", None)],
    "hue-sift": [("sift", "hue", None), ("sift", "gray", None)],
    "opp-sift": [("sift", "angle", None), ("sift", "gray", None)],
    "opponent-sift": [("sift", "opponent", None)],
    "c-sift": [("sift", "c", None)],
    **{
        f"{cells}-{system}-{name}": [(system, cells, stage)]
        for system, name, stage in [
            ("sift", "unrectified", "rectify"),
            ("sift", "unnormalised", "normalise"),
            ("gist", "unfiltered", "prefilter"),
        ]
        for cells in ("so", "do")
    },
    "do-hmax-absolute": [("hmax", "do", "relative")],
    "resnet18": [("network", "resnet18.tv_in1k", None)],
}
CONTOURS = {"tg": "gray texture", "baseline": "brightness, color and texture", "sotg": "opponent texture"}

# Zhang, Barhomi & Serre's Tables 1-4 and Fig. 4, in 0..1, by the names that a data set's folder goes by.
PAPER = {
    "soccer": {
        "gray-sift": 0.43, "so-sift": 0.82, "do-sift": 0.66, "sodo-sift": 0.83, "hue-sift": 0.73, "opp-sift": 0.74,
        "so-hmax": 0.87, "do-hmax": 0.76, "sodo-hmax": 0.89, "so-sift-unrectified": 0.62, "do-sift-unrectified": 0.60,
        "so-sift-unnormalised": 0.70, "do-sift-unnormalised": 0.53,
    },
    "flowers|flowers17|17flowers": {
        "gray-sift": 0.65, "so-sift": 0.68, "do-sift": 0.69, "sodo-sift": 0.79, "hue-sift": 0.77, "opp-sift": 0.74,
        "so-hmax": 0.77, "do-hmax": 0.73, "sodo-hmax": 0.83,
    },
    "scenes|scenes8": {"gray-gist": 0.835, "rgb-gist": 0.841, "so-gist": 0.705, "do-gist": 0.859, "sodo-gist": 0.871},
    "voc2007|vocdevkit": {
        "gray-sift": 0.40, "hue-sift": 0.41, "opponent-sift": 0.43, "c-sift": 0.43, "so-sift": 0.333, "do-sift": 0.398,
        "sodo-sift": 0.465, "so-hmax": 0.301, "do-hmax": 0.364, "sodo-hmax": 0.468,
    },
    "bsds|bsds500": {"tg": 0.64, "baseline": 0.67, "sotg": 0.68},
}  # fmt: skip


def parts_of(name: str) -> list[Part]:
    if name not in DESCRIPTORS:
        raise InputError(f"Unknown descriptor '{name}'.{near_matches(name, DESCRIPTORS)} --help lists them all.")
    return DESCRIPTORS[name]


def paper_score(dataset: str, name: str) -> float | None:
    return next((scores.get(name) for names, scores in PAPER.items() if dataset.lower() in names.split("|")), None)
