import os
import struct
import zlib
from io import BytesIO

import numpy as np
import pytest
from PIL import Image, ImageCms

import precompute
from precompute import InputError
from precompute.images.decoding import decode
from precompute.images.listing import list_images
from tests import nets

ORANGE, BLUE = (200, 100, 40), (30, 60, 180)
PICTURE = nets.halves(ORANGE, BLUE, 64).astype(np.uint8)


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


def test_unreadable_files_are_listed_with_the_reason_and_change_nothing(tmp_path, capsys):
    folder = nets.write_blobs(tmp_path / "images", 6)
    clean = precompute.build(images=folder, out=tmp_path / "clean", **nets.SMALL)
    (folder / "a/0.jpg").write_bytes(saved(Image.fromarray(PICTURE), "JPEG")[:-40])
    (folder / "a/1.png").write_text("not a picture")
    (folder / "b/huge.png").write_bytes(huge_png())
    atlas = precompute.build(images=folder, out=tmp_path / "atlas", **nets.SMALL | {"quiet": False})
    assert atlas.skipped.path.tolist() == ["a/0.jpg", "a/1.png", "b/huge.png"]
    for reason, expected in zip(atlas.skipped.reason, ["truncated", "not a JPEG", "256 megapixels"], strict=True):
        assert expected in reason
    assert "Skipped 3" in capsys.readouterr().err
    assert atlas.patches("early").image.equals(clean.patches("early").image)
    assert len(precompute.build(images=folder, out=atlas.folder, **nets.SMALL | {"layers": "pool"}).layers) == 5


def test_a_run_fails_if_no_image_is_readable(tmp_path):
    (tmp_path / "a.jpg").write_text("no")
    with pytest.raises(InputError, match=r"None of the 1 images.*a\.jpg"):
        precompute.build(images=tmp_path, out=tmp_path / "atlas", **nets.SMALL)


def test_folders_are_listed_without_clutter_and_labelled_by_the_parent(tmp_path):
    for name in ("top.JPEG", "x/cat/1.png", "x/._1.png", "x/Thumbs.db", ".hidden/2.png", "__MACOSX/3.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    if os.name != "nt":
        (tmp_path / "x/loop").symlink_to(tmp_path)
    _, table = list_images(str(tmp_path))
    assert table[["path", "label"]].fillna("").to_numpy().tolist() == [
        ["top.JPEG", ""],
        ["x/cat/1.png", "cat"],
    ]


def test_max_images_is_a_seeded_sample_of_the_whole_set(blobs):
    few, again, more = (list_images(str(blobs), count)[1] for count in (12, 12, 20))
    assert few.equals(again) and set(few.label) == set("abc") and set(few.path) < set(more.path)


@pytest.mark.parametrize(
    "content",
    [
        'path,label\n"a/1, x.jpg",007\nb/é.png,NA\n'.encode(),
        "\ufeffLabel;File Name\r\n007;a\\1, x.jpg\r\n;\r\nNA; b/é.png \r\n".encode(),
        "My photos\n\nPath\tClass\t\n./a/1, x.jpg\t007\t\nb/é.png\tNA\t\n".encode("utf-16"),
        "b/é.png;NA\na/1, x.jpg;007\nb/é.png;NA".encode("cp1252"),
        ',path,species\n0,"a/1, x.jpg",007\n1,b/é.png,NA'.encode(),
        ',path,notes,label\r0,"a/1, x.jpg",,007\r1,b/é.png,good,NA\r'.encode(),
    ],
)
def test_lists_as_spreadsheets_save_them(content, tmp_path):
    (tmp_path / "list.csv").write_bytes(content)
    root, table = list_images(str(tmp_path / "list.csv"))
    assert root == tmp_path
    assert table[["path", "label"]].to_numpy().tolist() == [["a/1, x.jpg", "007"], ["b/é.png", "NA"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a.jpg,cat,old\nb.jpg,dog,new", "Which column"),
        ("a.jpg,cat\na.jpg,dog", "line 2.*two labels"),
        ("name\ncat", "names no images"),
        ("a.jpg,b.jpg", "several columns"),
    ],
)
def test_an_ambiguous_list_is_refused(content, message, tmp_path):
    (tmp_path / "list.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        list_images(str(tmp_path / "list.csv"))


def test_imagenette_comes_through_torchvision(tmp_path, monkeypatch):
    def offline(*args, **kwargs):
        raise OSError("offline")

    def stand_in(url, root, **kwargs):
        nets.write_images(tmp_path / root / "imagenette2-320/train", {"n01440764/1": PICTURE / 255})
        file = tmp_path / root / "imagenette2-320/train/n01440764/1.png"
        file.rename(file.with_suffix(".JPEG"))

    monkeypatch.setenv("NEURON_EXPLORER_HOME", str(tmp_path))
    monkeypatch.setattr("torchvision.datasets.imagenette.download_and_extract_archive", offline)
    with pytest.raises(InputError, match="Could not download Imagenette"):
        list_images("imagenette")
    monkeypatch.setattr("torchvision.datasets.imagenette.download_and_extract_archive", stand_in)
    assert list_images("imagenette")[1].label.tolist() == ["n01440764"]
