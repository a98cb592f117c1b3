"""One module a page, by its path.

A page has `PARAMS` (the parts of a View that it reads), `choices` (the values that it accepts for some
of them) and `page` (the layout).
"""

from types import ModuleType

from explorer.pages import browse, compare, descriptors, findings, image, neuron, overview

PAGES: dict[str, ModuleType] = {
    "": overview,
    "browse": browse,
    "neuron": neuron,
    "findings": findings,
    "image": image,
    "compare": compare,
    "descriptors": descriptors,
}
