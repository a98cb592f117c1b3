"""From a file's bytes to the sRGB picture that a viewer shows."""

import errno
import re
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import partial
from io import BytesIO
from pathlib import Path
from threading import Lock

import numpy as np
import pillow_heif
from PIL import Image, ImageOps

from precompute.errors import InputError
from precompute.images import pillow_limit
from precompute.images.formats import FORMATS, MAX_PIXELS, check_bytes, check_type
from precompute.images.headers import ColorCodes, color_codes, without_long_text
from precompute.images.srgb import by_strips, eight_bit, to_srgb

pillow_heif.register_heif_opener()
Image.init()

Size = int | Sequence[int]  # a square's side, or height and width

LARGE_BYTES, HEADER_BYTES = 2**26, 2**20
LARGE_PIXELS = 64_000_000  # larger pictures are decoded one at a time, and averaged down before anything else
SPARE_DETAIL = 4  # times the final size, which that averaging leaves
LONGEST = 16  # times the size, for a panorama that is kept whole

# How Pillow's decoders say that a file is not theirs, that it is damaged, and that it is too large.
OTHER_FORMAT = (SyntaxError, IndexError, TypeError, struct.error)
DAMAGE = (*OTHER_FORMAT, OSError, ValueError, RuntimeError, EOFError, KeyError, ArithmeticError, zlib.error)
TOO_LARGE = (Image.DecompressionBombError, Image.DecompressionBombWarning)
NO_MEMORY = re.compile(r"out of memory|insufficient memory|bad_alloc|decoder error -9", re.IGNORECASE)
MACHINE_FAULTS = (errno.ENOMEM, errno.EMFILE, errno.ENFILE)
TIFF = (b"II", b"MM")
UNKNOWN = "not a JPEG, PNG or other known type of image"
OVER_LIMIT = f"over the limit of {MAX_PIXELS // 10**6} megapixels"

_one_large = Lock()


def height_and_width(size: Size) -> tuple[int, int]:
    height, width = np.broadcast_to(size, 2).tolist()
    return height, width


def decode(data: bytes, size: Size | None = None, whole: bool = False) -> np.ndarray:
    """(H, W, 3) uint8. With `size`, the picture is scaled to cover it, and its centre is cut out unless `whole`."""
    try:
        image = _open(without_long_text(data))
        shape = None if size is None else height_and_width(size)
        # JPEG can skip the detail that scaling drops. HEIC would take this as leave to decode its thumbnail.
        if shape and image.format in ("JPEG", "MPO"):
            image.draft(None, (2 * max(shape), 2 * max(shape)))
        codes = color_codes(image, data)
        with _room_for(image):
            upright = _upright(image, max(shape) if shape else None)
            if shape:
                upright = (_cover if whole else _centre)(upright, *shape)
            return np.array(to_srgb(upright, image.info.get("icc_profile"), codes))
    except TOO_LARGE:
        raise InputError(OVER_LIMIT) from None
    except DAMAGE as error:
        if NO_MEMORY.search(str(error)):
            raise MemoryError(str(error)) from error
        raise InputError(str(error).strip() or type(error).__name__) from error


def shown(image: Image.Image) -> np.ndarray:
    """As `decode`, for a picture that someone else has opened, and which stays as it is."""
    upright = eight_bit(ImageOps.exif_transpose(image))
    return np.asarray(to_srgb(upright, image.info.get("icc_profile"), ColorCodes()))


def read_file(file: Path) -> bytes:
    check_type(file.name)
    with unreadable():
        if not file.is_file():
            raise InputError("a folder that cannot be opened" if file.is_dir() else "no such file")
        return read_within_limits(file.stat().st_size, partial(_first_bytes, file))


def read_within_limits(size: int, first: Callable[[int], bytes]) -> bytes:
    """`first` gives so many bytes from a file's start. A large file is read only if its header may be an image's."""
    check_bytes(size)
    if size > LARGE_BYTES and not (header := first(HEADER_BYTES)).startswith(TIFF):  # its size may stand at its end
        try:
            _open(header)
        except TOO_LARGE:
            raise InputError(OVER_LIMIT) from None
        except DAMAGE:
            if not any(accepts and accepts(header) for _, accepts in map(Image.OPEN.__getitem__, FORMATS)):
                raise InputError(UNKNOWN) from None
    return first(size)


@contextmanager
def unreadable() -> Iterator[None]:
    """Turns the system's error into the reason for skipping a file, unless the machine is at fault."""
    try:
        yield
    except OSError as error:
        if error.errno in MACHINE_FAULTS:
            raise
        raise InputError(error.strerror or str(error)) from error


def decode_file(file: Path) -> np.ndarray:
    try:
        return decode(read_file(file))
    except InputError as error:
        raise InputError(f"Cannot read {file}: {error}.") from error


def encode_png(pixels: np.ndarray) -> bytes:
    buffer = BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=1, compress_type=zlib.Z_RLE)
    return buffer.getvalue()


def _first_bytes(file: Path, count: int) -> bytes:
    with file.open("rb") as stream:
        return stream.read(count)


def _open(data: bytes) -> Image.Image:
    """As Image.open, but under our limit on pixels."""
    for name in FORMATS:
        reader, accepts = Image.OPEN[name]
        with suppress(*OTHER_FORMAT):
            if not accepts or accepts(data[:16]):
                with pillow_limit.at_least(MAX_PIXELS):
                    image = reader(BytesIO(data), "")
                if image.width * image.height > MAX_PIXELS:
                    raise Image.DecompressionBombError
                return image
    raise InputError(UNKNOWN)


@contextmanager
def _room_for(image: Image.Image) -> Iterator[None]:
    """Some formats check Pillow's limit again while they load, and AVIF allows only half of it."""
    pixels = image.width * image.height
    with _one_large if pixels > LARGE_PIXELS else nullcontext(), pillow_limit.at_least(2 * pixels), closing(image):
        yield


def _upright(image: Image.Image, side: int | None) -> Image.Image:
    """With 8 bits a channel, and turned as its EXIF says."""
    if side and image.width * image.height > LARGE_PIXELS:
        image.load()
        info, image = image.info, by_strips(image, eight_bit, max(1, min(image.size) // (SPARE_DETAIL * side)))
        image.info = {key: value for key, value in info.items() if key != "transparency"}
    ImageOps.exif_transpose(image, in_place=True)
    return eight_bit(image)


def _centre(image: Image.Image, height: int, width: int) -> Image.Image:
    scale = min(image.width / width, image.height / height)
    across, down = max(1, round(width * scale)), max(1, round(height * scale))
    left, top = (image.width - across) // 2, (image.height - down) // 2
    return image.resize((width, height), Image.Resampling.BICUBIC, (left, top, left + across, top + down))


def _cover(image: Image.Image, height: int, width: int) -> Image.Image:
    scale = min(max(width / image.width, height / image.height), LONGEST * max(height, width) / max(image.size))
    return image.resize(
        (max(1, round(scale * image.width)), max(1, round(scale * image.height))), Image.Resampling.BICUBIC
    )
