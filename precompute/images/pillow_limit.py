"""Pillow's limit on pixels, which is lower than ours and belongs to the whole process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

from PIL import Image

_lock = Lock()
_asked: list[int] = []  # by the blocks that are running, in any thread
_callers = _written = Image.MAX_IMAGE_PIXELS


@contextmanager
def at_least(pixels: int) -> Iterator[None]:
    """Raises the limit, if it is lower, for as long as the block runs."""
    _update(_asked.append, pixels)
    try:
        yield
    finally:
        _update(_asked.remove, pixels)


def _update(change: Callable[[int], None], pixels: int) -> None:
    global _callers, _written
    with _lock:
        if _written != Image.MAX_IMAGE_PIXELS:
            _callers = Image.MAX_IMAGE_PIXELS
        change(pixels)
        Image.MAX_IMAGE_PIXELS = _written = None if _callers is None else max([_callers, *_asked])
