"""From a file's bytes to sRGB pixels."""

import random
import struct
import subprocess
import sys
import tracemalloc
import warnings
import zlib
from contextlib import ExitStack, suppress
from io import BytesIO

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageFile, ImageOps, PngImagePlugin

from precompute import InputError
from precompute.images import decoding, pillow_limit, srgb
from precompute.images.decoding import decode
from tests import nets

ORANGE, BLUE = (200, 100, 40), (30, 60, 180)
PICTURE = nets.halves(ORANGE, BLUE, 64).astype(np.uint8)
WRITABLE = [name for name in decoding.FORMATS if name not in ("PSD", "SUN")]


def saved(image, format, **options):
    image.save(buffer := BytesIO(), format, **options)
    return buffer.getvalue()


def sides(pixels):
    return pixels[len(pixels) // 2, [4, -4]].astype(int)


@pytest.mark.parametrize("size", [None, 32])
@pytest.mark.parametrize(
    ("mode", "format"),
    [
        *(("RGB", name) for name in ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "AVIF", "HEIF")),
        *(("RGB", name) for name in ("PPM", "JPEG2000", "QOI", "DDS", "SGI", "ICO", "PCX", "DIB", "TGA")),
        ("P", "GIF"),
        ("CMYK", "JPEG"),
        ("CMYK", "TIFF"),
        ("P", "PNG"),
        ("RGBA", "PNG"),
    ],
)
def test_every_format_and_mode_gives_the_picture(mode, format, size):
    image = Image.fromarray(PICTURE).convert(mode, palette=Image.Palette.ADAPTIVE)
    np.testing.assert_allclose(
        sides(decode(saved(image, format, quality=95) if format != "TIFF" else saved(image, format), size)),
        [ORANGE, BLUE],
        atol=4,
    )


@pytest.mark.parametrize(
    ("values", "format"),
    [
        (np.uint8(100), "PNG"),
        (np.uint16(25700), "PNG"),
        (np.uint16(25700), "TIFF"),
        (np.float32(100 / 255), "TIFF"),
    ],
)
def test_gray_of_any_depth(values, format):
    assert (decode(saved(Image.fromarray(np.full((9, 9), values)), format), 8) == 100).all()


@pytest.mark.parametrize("mode", ["RGBA", "P", "LA"])
def test_transparent_pixels_are_white_whatever_lies_under_them(mode):
    image = Image.fromarray(np.dstack([PICTURE, nets.halves(0, 255, 64)[..., 0].astype(np.uint8)])).convert(mode)
    left, right = sides(decode(saved(image, "PNG"), 32))
    assert left.tolist() == [255] * 3 and right[0] < 100


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_exif_rotation(format):
    exif = Image.Exif()
    exif[0x0112] = 6  # a viewer turns it clockwise
    data = saved(Image.fromarray(np.rot90(PICTURE)), format, exif=exif.tobytes())
    np.testing.assert_allclose(sides(decode(data, 32)), [ORANGE, BLUE], atol=6)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_an_embedded_profile_is_applied(format):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    data = saved(Image.fromarray(PICTURE), format, icc_profile=swapped)
    np.testing.assert_allclose(sides(decode(data, 32)), [ORANGE[::-1], BLUE[::-1]], atol=6)


def test_heic_that_names_display_p3_by_its_code():
    # sRGB (200, 100, 40) is (187, 105, 56) in Display P3.
    options = {"color_primaries": 12, "transfer_characteristics": 13, "quality": -1, "chroma": 444}
    data = saved(Image.new("RGB", (64, 64), (187, 105, 56)), "HEIF", **options)
    np.testing.assert_allclose(decode(data, 32)[9, 9], ORANGE, atol=3)


def test_the_centre_square_is_used_and_a_fitting_image_is_unchanged():
    noise = np.random.default_rng(0).integers(256, size=(32, 51, 3), dtype=np.uint8)
    assert np.array_equal(decode(saved(Image.fromarray(noise), "PNG"), 32), noise[:, 9:41])


def huge_png():
    data = bytearray(saved(Image.new("L", (1, 1)), "PNG"))
    data[16:24] = struct.pack(">II", 17_000, 17_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


def huge_jpeg(side):
    data = bytearray(saved(Image.new("L", (1, 1)), "JPEG"))
    struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, side, side)
    return bytes(data)


@pytest.mark.parametrize("action", ["ignore", "error"])
@pytest.mark.parametrize("data", [huge_png(), huge_jpeg(17_000), huge_jpeg(60_000)], ids=["PNG", "JPEG", "vast JPEG"])
def test_a_picture_past_the_limit_is_refused_from_its_header(data, action):
    with warnings.catch_warnings(action=action):
        with pytest.raises(InputError, match="256 megapixels"):
            decode(data, 32)
        with pytest.raises(InputError, match="256 megapixels"):
            decoding.read_within_limits(2 * decoding.LARGE_BYTES, lambda count: data)


def noise(height, width):
    return np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 30), st.booleans())
def test_any_size_is_cut_from_the_centre(height, width, spare, wide):
    pixels = noise(height + spare * (not wide), width + spare * wide)
    top, left = (len(pixels) - height) // 2, (pixels.shape[1] - width) // 2
    found = decode(saved(Image.fromarray(pixels), "PNG"), (height, width))
    assert np.array_equal(found, pixels[top : top + height, left : left + width])


@pytest.mark.parametrize("size", [(16, 48), (48, 16), (20, 20)])
def test_a_larger_picture_is_scaled_to_cover_the_size(size):
    image = Image.fromarray(noise(96, 192))
    expected = ImageOps.fit(image, size[::-1], Image.Resampling.BICUBIC)
    np.testing.assert_allclose(decode(saved(image, "PNG"), size), expected, atol=1)


@pytest.mark.parametrize(("shape", "expected"), [((64, 64), (32, 32)), ((64, 160), (32, 80)), ((8, 1024), (4, 512))])
def test_a_picture_can_be_kept_whole(shape, expected):
    image = Image.fromarray(noise(*shape))
    assert np.array_equal(decode(saved(image, "PNG"), 32, whole=True), image.resize(expected[::-1]))


def test_a_jpeg_is_drafted_at_twice_the_size_and_then_scaled():
    data = saved(Image.fromarray(noise(300, 400)), "JPEG")
    (image := Image.open(BytesIO(data))).draft(None, (64, 64))
    assert image.size == (100, 75)
    assert np.array_equal(decode(data, 32), image.resize((32, 32), box=(12, 0, 87, 75)))


def test_a_heic_gives_its_picture_and_not_its_thumbnail():
    image = Image.fromarray(noise(256, 256))
    data, plain = (saved(image, "HEIF", quality=30, thumbnails=sizes) for sizes in ([64], []))
    assert pillow_heif.open_heif(BytesIO(data)).info["thumbnails"] == [64]
    assert np.array_equal(decode(data, 32), decode(plain, 32))


@pytest.mark.parametrize(("megabytes", "compressed"), [(3, True), (3, False), (70, False)])
def test_a_png_with_megabytes_of_xmp(megabytes, compressed):
    (notes := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", "<li/>" * 200_000 * megabytes, zip=compressed)
    assert np.array_equal(decode(saved(Image.fromarray(PICTURE), "PNG", pnginfo=notes)), PICTURE)


def with_codes(color, format, primaries, transfer, full_range=1):
    image = Image.new("RGB", (32, 32), color)
    if format == "PNG":
        (chunks := PngImagePlugin.PngInfo()).add(b"cICP", bytes([primaries, transfer, 0, full_range]))
        return saved(image, "PNG", pnginfo=chunks)
    data = saved(image, "AVIF", quality=100, subsampling="4:4:4")
    start = data.index(b"colrnclx") + 8
    return data[:start] + struct.pack(">HH", primaries, transfer) + data[start + 4 :]


@pytest.mark.parametrize("format", ["PNG", "AVIF"])
@pytest.mark.parametrize(
    ("stored", "codes", "shown"),
    [
        ((234, 51, 35), (12, 13), (255, 0, 0)),  # CSS Color 4 gives red as display-p3 0.9175 0.2003 0.1386
        ((187, 105, 56), (12, 13), ORANGE),
        ((160, 18, 4), (9, 8), (255, 0, 0)),  # the first column of ITU-R BT.2087's matrix: 0.6274 0.0691 0.0164
        ((128, 128, 128), (1, 8), (188, 188, 188)),
        (ORANGE, (1, 13), ORANGE),
        (ORANGE, (2, 2), ORANGE),
    ],
)
def test_a_color_space_named_only_by_its_codes_is_converted(format, stored, codes, shown):
    found = decode(with_codes(stored, format, *codes), 8)[4, 4]
    np.testing.assert_allclose(found, shown, atol=16 if shown[1] == 0 else 3)  # sRGB's curve is steep at 0
    assert abs(int(found[0]) - shown[0]) <= 3


def test_a_png_of_narrow_range_is_stretched():
    assert decode(with_codes((16, 235, 126), "PNG", 1, 13, full_range=0))[0, 0].tolist() == [0, 255, 128]


@pytest.mark.parametrize("format", ["PNG", "AVIF"])
def test_hdr_is_refused_and_not_shown_washed_out(format):
    with pytest.raises(InputError, match="HDR"):
        decode(with_codes(ORANGE, format, 9, 16))


@pytest.fixture
def all_are_large(monkeypatch):
    monkeypatch.setattr(decoding, "LARGE_PIXELS", 100)
    monkeypatch.setattr(srgb, "STRIP_PIXELS", 5000)


@pytest.mark.parametrize(
    ("mode", "format"), [("RGB", "PNG"), ("RGBA", "PNG"), ("P", "PNG"), ("I;16", "PNG"), ("RGB", "TIFF")]
)
def test_a_large_picture_taken_in_strips_is_the_same_picture(mode, format, request):
    smooth = Image.fromarray(np.random.default_rng(0).integers(256, size=(3, 5, 4), dtype=np.uint8)).resize((400, 256))
    deep = Image.fromarray(np.asarray(smooth)[..., 0].astype(np.uint16) * 257)
    (exif := Image.Exif())[0x0112] = 6
    data = saved(deep if mode == "I;16" else smooth.convert(mode), format, exif=exif.tobytes())
    expected = decode(data, (25, 16))
    request.getfixturevalue("all_are_large")
    np.testing.assert_allclose(decode(data, (25, 16)), expected, atol=3)


def test_sixteen_bits_are_scaled_without_a_full_size_array_of_floats():
    data = saved(Image.fromarray(np.full((4000, 4000), 25700, np.uint16)), "PNG", compress_level=1)
    tracemalloc.start()
    pixels = decode(data, 32)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (pixels == 100).all() and peak < 2 * 4000**2


@pytest.mark.parametrize("error", [MemoryError(), OSError("out of memory when reading image file")])
def test_lack_of_memory_is_not_blamed_on_the_file(error, monkeypatch):
    def fail(image):
        raise error

    data = saved(Image.fromarray(PICTURE), "PNG")
    monkeypatch.setattr(ImageFile.ImageFile, "load", fail)
    with pytest.raises(MemoryError):
        decode(data, 32)


@pytest.mark.parametrize("limit", [100, 3000, 5000, None])  # about the picture's 4,096 pixels
@pytest.mark.parametrize("format", WRITABLE)
def test_the_callers_pixel_limit_neither_binds_nor_changes(format, limit, monkeypatch):
    data = saved(Image.fromarray(PICTURE), format)
    expected = decode(data, 32)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", limit)
    with warnings.catch_warnings(action="error"):
        pixels = decode(data, 32)
    np.testing.assert_array_equal(pixels, expected)
    np.testing.assert_allclose(sides(pixels), [ORANGE, BLUE], atol=4)
    assert limit == Image.MAX_IMAGE_PIXELS


def test_pillows_limit_outlasts_every_block_that_needs_it_and_ends_as_the_caller_left_it(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    first, second = ExitStack(), ExitStack()  # threads need not end in the order that they began
    first.enter_context(pillow_limit.at_least(900))
    second.enter_context(pillow_limit.at_least(500))
    assert Image.MAX_IMAGE_PIXELS == 900
    first.close()
    assert Image.MAX_IMAGE_PIXELS == 500
    Image.MAX_IMAGE_PIXELS = 200
    second.close()
    assert Image.MAX_IMAGE_PIXELS == 200


def test_importing_leaves_pillows_limits_and_warnings_alone():
    code = """
import warnings
from PIL import Image, PngImagePlugin
before = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
import precompute.images.decoding
assert (Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK) == before
assert Image.DecompressionBombWarning not in [rule[2] for rule in warnings.filters]
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("format", WRITABLE)
def test_a_damaged_file_gives_a_picture_or_a_reason(format):
    whole, chance, refused = saved(Image.fromarray(noise(16, 16)), format), random.Random(0), 0
    for length in [chance.choice([len(whole), chance.randrange(1, len(whole))]) for _ in range(20)]:
        data = bytearray(whole[:length])
        data[chance.randrange(min(len(data), 300))] ^= 1 << chance.randrange(3)
        try:
            assert decode(bytes(data), 8).shape == (8, 8, 3)
        except InputError:
            refused += 1
    assert refused
    for length in range(1, len(whole), 7):  # a cut file is never filled in
        with suppress(InputError):
            np.testing.assert_array_equal(decode(whole[:length]), decode(whole))
