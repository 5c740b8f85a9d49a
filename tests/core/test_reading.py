import struct

import cv2
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import skimgfund as sg
from tests.catalog import ESTIMATORS, assert_same, outputs, scenes
from tests.strategies import unit_scale


def round_trip(image, path, **options):
    image.save(path, **options)
    return sg.read_image(path)


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_sixteen_bit_gray_keeps_every_level(tmp_path, suffix):
    levels = np.array([[0, 255, 256, 32768, 65535]], np.uint16)
    pixels = round_trip(Image.fromarray(levels), tmp_path / f"deep.{suffix}")
    assert pixels.dtype == np.uint16
    assert_array_equal(pixels, levels)


def test_a_sixteen_bit_tiff_whose_zero_is_white_is_not_a_negative(tmp_path):
    tifffile.imwrite(tmp_path / "scan.tif", np.array([[0, 65535]], np.uint16), photometric="miniswhite")
    assert_array_equal(sg.read_image(tmp_path / "scan.tif"), [[65535, 0]])


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_unreadable_exif_is_ignored(tmp_path, suffix):
    assert round_trip(Image.new("RGB", (4, 2)), tmp_path / f"a.{suffix}", exif=b"Exif\0\0garbagegarbage").shape == (
        2,
        4,
        3,
    )


def test_float_gray_is_kept(tmp_path):
    assert_array_equal(round_trip(Image.new("F", (1, 1), 0.25), tmp_path / "float.tif"), [[0.25]])


def test_transparent_red_is_white(tmp_path):
    assert_array_equal(round_trip(Image.new("RGBA", (1, 1), (255, 0, 0, 0)), tmp_path / "a.png"), [[[255] * 3]])


def test_cmyk_is_converted(tmp_path):
    pixels = round_trip(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), tmp_path / "print.jpg")
    assert_allclose(pixels[0, 0], [255, 0, 0], atol=2)


def test_a_palette_gives_colours_and_not_indices(tmp_path):
    image = Image.new("P", (1, 1), 1)
    image.putpalette([0, 0, 0, 10, 200, 30])
    assert_array_equal(round_trip(image, tmp_path / "palette.png"), [[[10, 200, 30]]])


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_exif_orientation_is_applied_once(tmp_path, suffix):
    exif, image = Image.Exif(), Image.new("RGB", (20, 10))
    exif[0x0112] = 6
    image.paste("white", (0, 0, 10, 10))
    pixels = round_trip(image, tmp_path / f"phone.{suffix}", exif=exif)
    assert pixels.shape == (20, 10, 3)
    assert pixels[:8].min() > 200 > pixels[12:].max()
    with Image.open(tmp_path / f"phone.{suffix}") as opened:
        assert_allclose(sg.ImageFlattener().transform([opened]).reshape(pixels.shape), pixels / 255, atol=1e-6)


def test_badly_written_metadata_does_not_stop_the_orientation(tmp_path):
    orientation, text_for_a_number = struct.pack("<HHII", 0x0112, 3, 1, 6), struct.pack("<HHI4s", 0x011A, 2, 4, b"abc")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + orientation + text_for_a_number + bytes(4)
    assert round_trip(Image.new("RGB", (20, 10)), tmp_path / "camera.jpg", exif=exif).shape == (20, 10, 3)


def test_the_preview_in_a_raw_file_is_not_taken_for_the_photo(tmp_path):
    with pytest.raises(OSError, match=r"DSC_1\.NEF.*raw"):
        round_trip(Image.new("RGB", (16, 12)), tmp_path / "DSC_1.NEF", format="TIFF")
    with pytest.raises(OSError, match=r"DSC_1\.NEF"):
        sg.datasets.load_image_folder(tmp_path)


def test_several_pages_give_the_first(tmp_path):
    first, second = Image.new("L", (2, 2), 10), Image.new("L", (3, 3), 99)
    assert_array_equal(round_trip(first, tmp_path / "pages.tif", save_all=True, append_images=[second]), first)


@pytest.mark.parametrize("kept", [0, 20, 700])
def test_a_cut_off_file_is_named(tmp_path, kept):
    path = tmp_path / "holiday.jpg"
    Image.fromarray(scenes(1)[0][0]).save(path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(OSError, match=r"holiday\.jpg"):
        sg.read_image(path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"Image 0: .*gone\.png"):
        sg.ImageResizer().transform([tmp_path / "gone.png"])


def test_a_decompression_bomb_is_refused_before_decoding(tmp_path):
    (tmp_path / "bomb.pgm").write_bytes(b"P5 60000 60000 255 ")
    with pytest.raises(ValueError, match=r"bomb\.pgm.*exceeds limit"):
        sg.read_image(tmp_path / "bomb.pgm")


def opencv_pixels(path):
    """The file as OpenCV decodes it, upright and on white, as float RGB."""
    pixels = cv2.imread(path, cv2.IMREAD_UNCHANGED)
    if pixels.ndim == 3 and pixels.shape[2] == 4 and not path.endswith((".bmp", "cmyk_jpeg.tif")):
        colour, alpha = np.split(unit_scale(pixels), [3], axis=2)
        return (colour * alpha + 1 - alpha)[..., ::-1]
    return unit_scale(cv2.imread(path, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH))


def test_every_sample_format_agrees_with_a_second_decoder(data):
    paths = sg.datasets.load_image_folder(data / "formats").data
    assert len(paths) == 200
    wrong = {}
    for path in paths:
        ours, theirs = np.atleast_3d(unit_scale(sg.read_image(path))), opencv_pixels(path)
        if path.endswith(("tbbn0g04.png", "tbwn0g16.png")):  # OpenCV ignores the transparent level of grey files.
            theirs = np.where(theirs == theirs[0, 0], 1, theirs)
        if path.endswith("orientation_6.webp"):  # OpenCV ignores EXIF in WebP files.
            theirs = np.rot90(theirs, -1)
        tolerance = 7.5 if path.endswith("565.bmp") else 2.5  # OpenCV does not stretch 5 bits to reach white.
        if ours.shape[:2] != theirs.shape[:2] or np.abs(ours - theirs).max() > tolerance / 255:
            wrong[path] = ours.shape[:2] == theirs.shape[:2] and np.abs(ours - theirs).max()
    assert not wrong


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_sample_format_goes_through_every_estimator(data, name):
    paths = sg.datasets.load_image_folder(data / "formats").data
    paths = [path for path in paths if "Landscape" not in path or path.endswith("6.jpg")]
    estimator, methods = ESTIMATORS[name]
    if hasattr(estimator, "_read") or name == "HaarFeatureTransformer":
        estimator = make_pipeline(sg.ImageResizer((28, 32), mode="rgb"), estimator)
        methods = ["transform"]
    fitted = clone(estimator).fit(*scenes(12))
    for path in paths:
        assert_same(outputs(fitted, methods[:1], [path]), outputs(fitted, methods[:1], [sg.read_image(path)]))
