"""Which files are images, and how large they may be."""

from precompute.errors import InputError

# By Pillow's names, in the order that they are tried: TGA has no signature, so it comes last.
FORMATS = {
    "JPEG": ".jpg .jpeg .jpe .jfif .mpo",
    "PNG": ".png .apng",
    "WEBP": ".webp",
    "TIFF": ".tif .tiff",
    "BMP": ".bmp",
    "AVIF": ".avif",
    "HEIF": ".heic .heif .hif",
    "GIF": ".gif",
    "PPM": ".ppm .pgm .pbm .pnm .pfm",
    "JPEG2000": ".jp2 .j2k .j2c .jpc .jpf .jpx",
    "PSD": ".psd",
    "QOI": ".qoi",
    "DDS": ".dds",
    "SGI": ".sgi .rgb .rgba",
    "SUN": ".ras",
    "ICO": ".ico",
    "PCX": ".pcx",
    "DIB": ".dib",
    "TGA": ".tga",
}
# Most of these are TIFF inside, of which Pillow would decode the preview or the bare sensor values.
CAMERA_RAW = (
    ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".erf", ".iiq", ".kdc", ".mrw", ".nef", ".nrw", ".orf", ".pef",
    ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f",
)  # fmt: skip
# Listed all the same, so that a run counts them as skipped.
UNREAD = (*CAMERA_RAW, ".jxl", ".jxr", ".exr", ".hdr", ".dcm", ".fits", ".svg", ".eps", ".xcf", ".xbm", ".xpm")
SUFFIXES = (*" ".join(FORMATS.values()).split(), *UNREAD)

MAX_PIXELS = 256_000_000
MAX_BYTES = 2**31


def is_image(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def is_unread(name: str) -> bool:
    return name.lower().endswith(UNREAD)


def check_type(name: str) -> None:
    if is_unread(name):
        kind = "a camera raw file" if name.lower().endswith(CAMERA_RAW) else "a type of file that is not read"
        raise InputError(f"{kind}; export it as JPEG, PNG or TIFF")


def check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise InputError(f"over the limit of {MAX_BYTES // 2**30} GB")
