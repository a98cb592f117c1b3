"""Find what each neuron of a vision network responds to, and how much it cares about color."""

from precompute.api import build, open_atlas
from precompute.errors import InputError

__all__ = ["InputError", "build", "open_atlas"]
