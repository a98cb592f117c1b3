"""From a file's bytes to the sRGB picture that a viewer shows."""

import warnings
import zlib
from functools import lru_cache
from io import BytesIO
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from precompute.color import from_linear, to_linear
from precompute.errors import InputError

pillow_heif.register_heif_opener()

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "AVIF", "HEIF", "GIF")
SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".webp",
    ".tif",
    ".tiff",
    ".bmp",
    ".avif",
    ".heic",
    ".heif",
    ".gif",
)
MAX_PIXELS = 256_000_000
MAX_BYTES = 2**31

# Pillow refuses twice its limit, and only warns about less.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def decode(data: bytes, size: int | None = None) -> np.ndarray:
    """(H, W, 3) uint8. With `size`, the short side is scaled to it and the centre square is cut out."""
    try:
        image: Image.Image = Image.open(BytesIO(data), formats=FORMATS)
        if size:
            image.draft(None, (2 * size, 2 * size))  # JPEG can skip the detail that scaling drops
        ImageOps.exif_transpose(image, in_place=True)
        info, image = image.info, _eight_bit(image)
        if size:
            image = _centre_square(image, size)
        return np.array(_to_srgb(image, info))
    except UnidentifiedImageError:
        raise InputError(f"not a {', '.join(FORMATS[:-1])} or {FORMATS[-1]} image") from None
    except Image.DecompressionBombError:
        raise InputError(f"over the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except Exception as error:  # each decoder has errors of its own for a damaged file
        raise InputError(str(error).strip() or type(error).__name__) from error


def read_file(file: Path) -> bytes:
    try:
        if not file.is_file():
            raise InputError("a folder that cannot be opened" if file.is_dir() else "no such file")
        if file.stat().st_size > MAX_BYTES:
            raise InputError(f"over the limit of {MAX_BYTES // 2**30} GB")
        return file.read_bytes()
    except OSError as error:
        raise InputError(error.strerror) from error


def decode_file(file: Path) -> np.ndarray:
    try:
        return decode(read_file(file))
    except InputError as error:
        raise InputError(f"Cannot read {file}: {error}.") from error


def encode_png(pixels: np.ndarray) -> bytes:
    buffer = BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=1, compress_type=zlib.Z_RLE)
    return buffer.getvalue()


def _eight_bit(image: Image.Image) -> Image.Image:
    """The image as L, LA, RGB, RGBA or CMYK."""
    if image.mode[0] in "IF":
        values = np.asarray(image) / (1 if image.mode == "F" else 65535)
        if not (values.min() >= 0 and values.max() <= 1):
            raise InputError("its values have no standard range; save it with 8 or 16 bits a channel")
        gray = Image.fromarray(np.rint(values * 255).astype(np.uint8))
        if "transparency" in image.info:
            gray.putalpha(Image.fromarray(np.asarray(image) != image.info["transparency"]))
        return gray
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "CMYK" if image.mode == "CMYK" else "RGB"
    mode += "A" * image.has_transparency_data
    return image if image.mode == mode else image.convert(mode)


def _centre_square(image: Image.Image, size: int) -> Image.Image:
    side = min(image.size)
    left, top = (image.width - side) // 2, (image.height - side) // 2
    return image.resize((size, size), Image.Resampling.BICUBIC, (left, top, left + side, top + side))


def _to_srgb(image: Image.Image, info: dict) -> Image.Image:
    """Applies the embedded color profile, and lays transparent pixels on white."""
    alpha = image.getchannel("A") if image.mode.endswith("A") else None
    image = image.convert(image.mode[:-1]) if alpha else image
    if transform := _profile_transform(info.get("icc_profile"), image.mode):
        image = transform.apply(image)
    elif primaries := _wide_primaries(info):
        image = _from_primaries(image.convert("RGB"), primaries)
    image = image if image.mode == "RGB" else image.convert("RGB")
    return Image.composite(image, Image.new("RGB", image.size, "white"), alpha) if alpha else image


@lru_cache(32)
def _profile_transform(profile: bytes | None, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None without a usable profile: viewers ignore one that is damaged or made for other channels."""
    if not profile:
        return None
    try:
        # The transform's one-pixel cache is off because threads share it.
        srgb, flags = ImageCms.createProfile("sRGB"), ImageCms.Flags.NOCACHE
        return ImageCms.buildTransform(BytesIO(profile), srgb, mode, "RGB", flags=flags)  # type: ignore[arg-type]
    except ImageCms.PyCMSError:
        return None


# The xy of red, green and blue, by their code in ITU-T H.273: sRGB, BT.2020 and Display P3.
PRIMARIES = {
    1: ((0.64, 0.33), (0.30, 0.60), (0.15, 0.06)),
    9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
    12: ((0.68, 0.32), (0.265, 0.69), (0.15, 0.06)),
}
D65 = np.array([0.3127, 0.3290, 0.3583]) / 0.3290


def _wide_primaries(info: dict) -> int | None:
    """HEIC may name its color space by a code, with no profile."""
    codes = info.get("nclx_profile") or {}
    if codes.get("transfer_characteristics") in (16, 18):
        raise InputError("it is an HDR (PQ or HLG) image; export it as sRGB")
    return codes["color_primaries"] if codes.get("color_primaries") in (9, 12) else None


def _from_primaries(image: Image.Image, code: int) -> Image.Image:
    def to_xyz(code: int) -> np.ndarray:
        columns = np.array([(x, y, 1 - x - y) for x, y in PRIMARIES[code]]).T
        return columns * np.linalg.solve(columns, D65)

    linear = to_linear(np.asarray(image) / 255) @ np.linalg.solve(to_xyz(1), to_xyz(code)).T
    return Image.fromarray(np.rint(255 * from_linear(linear.clip(0, 1))).astype(np.uint8))
