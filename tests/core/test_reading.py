import io
import struct

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms
from sklearn.base import clone
from sklearn.datasets import load_sample_image
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import skimgfund as sg
from skimgfund._core.batch import batch_of
from skimgfund._core.collection import alpha_of, label_map
from tests.catalog import ESTIMATORS, assert_same, outputs, scenes, training_set
from tests.strategies import unit_scale


def round_trip(image, path, **options):
    image.save(path, **options)
    return sg.read_image(path)


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_sixteen_bit_gray_keeps_every_level(tmp_path, suffix):
    levels = np.array([[0, 255, 256, 32768, 65535]], np.uint16)
    cv2.imwrite(str(tmp_path / f"deep.{suffix}"), levels)
    pixels = sg.read_image(tmp_path / f"deep.{suffix}")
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


@pytest.mark.parametrize("suffix", ["gif", "png", "webp"])
def test_an_animation_gives_one_picture_or_all_of_its_frames(tmp_path, suffix):
    first, second = (Image.new("RGB", (2, 2), (level,) * 3) for level in (10, 99))
    path = tmp_path / f"clip.{suffix}"
    with pytest.warns(UserWarning, match=r"first of the 2 frames of .*clip.*load_image_stack"):
        assert_array_equal(round_trip(first, path, save_all=True, append_images=[second], lossless=True), first)
    assert_array_equal(sg.datasets.load_image_stack(path), [first, second])


@pytest.mark.parametrize("n_channels", [2, 3, 4])
def test_sixteen_bit_png_keeps_every_level(tmp_path, n_channels):
    samples = np.array([[{2: [4000, 65535], 3: [4000, 2000, 100], 4: [4000, 2000, 100, 65535]}[n_channels]]], np.uint16)
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(samples))
    pixels = sg.read_image(tmp_path / "deep.png")
    assert pixels.dtype == np.uint16
    assert pixels.tolist() == [[4000 if n_channels == 2 else [4000, 2000, 100]]]


def test_deep_fits_is_refused(tmp_path):
    cards = {"SIMPLE": "T", "BITPIX": 16, "NAXIS": 2, "NAXIS1": 2, "NAXIS2": 2, "BZERO": 32768}
    header = "".join(f"{key:8}= {value:>20}".ljust(80) for key, value in cards.items()) + "END"
    (tmp_path / "sky.fits").write_bytes(header.ljust(2880).encode() + bytes(2880))
    with pytest.raises(OSError, match=r"sky\.fits.*astropy"):
        sg.read_image(tmp_path / "sky.fits")


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_a_colour_profile_is_converted_to_srgb(tmp_path, suffix):
    original = Image.fromarray(load_sample_image("flower.jpg")[100:300, 200:400])
    adobe = imagecodecs.cms_profile("adobergb")
    wide = ImageCms.profileToProfile(original, ImageCms.createProfile("sRGB"), io.BytesIO(adobe))
    assert np.abs(np.asarray(wide, float) - original).mean() > 6
    options = {"jpg": {"quality": 100, "subsampling": 0}, "webp": {"lossless": True}}.get(suffix, {})
    pixels = round_trip(wide, tmp_path / f"wide.{suffix}", icc_profile=adobe, **options)
    assert np.abs(pixels - np.asarray(original, float)).mean() < 2


@pytest.mark.parametrize(
    "profile", [b"damaged", imagecodecs.cms_profile("srgb"), imagecodecs.cms_profile("gray")], ids=len
)
def test_a_profile_that_says_nothing_changes_nothing(tmp_path, profile):
    image = scenes(1)[0][0]
    assert_array_equal(round_trip(Image.fromarray(image), tmp_path / "a.png", icc_profile=profile), image)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_one_opened_image_can_stand_in_a_list_many_times(tmp_path, suffix):
    path = tmp_path / f"big.{suffix}"
    Image.fromarray(load_sample_image("china.jpg")).save(path)
    histogram = sg.HSVHistogramTransformer(n_jobs=2)
    with Image.open(path) as opened:
        assert_array_equal(histogram.transform([opened] * 4), histogram.transform([path] * 4))


@pytest.mark.parametrize("how", ["close", "__exit__"])
def test_a_closed_image_is_refused(tmp_path, how):
    Image.new("L", (4, 4)).save(tmp_path / "a.png")
    opened = Image.open(tmp_path / "a.png")
    getattr(opened, how)()
    with pytest.raises(ValueError, match=r"Image 0: .*closed"):
        sg.ImageResizer().transform([opened])


def test_heic_is_read_in_workers(tmp_path):
    images, labels = scenes(8, shape=(64, 64))
    for number, (image, label) in enumerate(zip(images, labels % 2, strict=True)):
        (tmp_path / str(label)).mkdir(exist_ok=True)
        pillow_heif.from_pillow(Image.fromarray(image)).save(tmp_path / str(label) / f"{number}.HEIC")
    paths, labels = sg.datasets.load_image_folder(tmp_path, return_X_y=True)
    assert np.abs(sg.read_image(paths[0]) - images[0].astype(float)).mean() < 6
    model = make_pipeline(sg.HSVHistogramTransformer(), LogisticRegression())
    alone, shared = (cross_val_score(model, paths, labels, cv=2, scoring="neg_log_loss", n_jobs=n) for n in (1, 2))
    assert np.isfinite(alone).all()
    assert_allclose(shared, alone)


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize(("content", "factor"), [("camera", 4), ("fine detail", 2), ("uneven", 1), ("small", 1)])
def test_a_large_jpeg_that_is_shrunk_anyway_is_decoded_small(tmp_path, orientation, content, factor):
    china = load_sample_image("china.jpg")
    enlarged = Image.fromarray(china).resize((1920, 1272), Image.Resampling.BICUBIC)
    image = {
        "camera": enlarged,
        "fine detail": Image.fromarray(np.tile(china[:424], (3, 3, 1))),
        "uneven": enlarged.crop((0, 0, 1920, 1265)),
        "small": enlarged.crop((0, 0, 720, 720)),
    }[content]
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / "camera.jpg"
    image.save(path, exif=exif, quality=90)
    decoded = batch_of([path], "linear").reduced((100, 150)).images.image(0)
    assert min(decoded.shape[:2]) * factor == image.height
    resizer = sg.ImageResizer((100, 150))
    error = resizer.transform([path]) - resizer.transform([sg.read_image(path)])
    assert 255 * np.sqrt(np.mean(error**2)) < 1.5


def test_a_palette_label_map_gives_its_indices(tmp_path):
    image = Image.fromarray(np.array([[0, 1, 2]], np.uint8), "P")
    image.putpalette([0, 0, 0, 255, 255, 255, 255, 255, 255])
    image.save(tmp_path / "labels.png", transparency=0)
    assert_array_equal(label_map(tmp_path / "labels.png"), [[0, 1, 2]])


@pytest.mark.parametrize("level", [0, 128, 240, 255])
@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_a_shape_on_transparency_stays_visible(tmp_path, mode, level):
    image = np.full((9, 9, len(mode)), level, np.uint8)
    image[..., -1] = 255 * np.eye(9)
    pixels = np.atleast_3d(round_trip(Image.fromarray(image), tmp_path / "icon.png")).astype(int)
    assert pixels[0, 0, 0] == level
    assert abs(pixels[0, 1, 0] - level) > 100


def test_black_and_white_shapes_together_go_on_grey():
    image = np.array([[[0, 0, 0, 1], [1, 1, 1, 1], [0, 0, 0, 0]]], float)
    assert_array_equal(sg.ImageFlattener().transform([image])[0, ::3], [0, 1, 0.5])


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
        ours, theirs = np.atleast_3d(unit_scale(sg.datasets.load_image_stack(path)[0])), opencv_pixels(path)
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
    kinds = (
        "orientation_6",
        "basn",
        "tbbn",
        "s01n",
        "s02n",
        "s07n",
        "pillow/hopper",
        "cmyk",
        "16bit.deflate",
        "RGB.tiff",
    )
    paths = [path for path in paths if any(kind in path for kind in kinds)]
    estimator, methods = ESTIMATORS[name]
    takes_rows = hasattr(estimator, "_read")
    if takes_rows or "value_range" in estimator.get_params():
        # These refuse a 16-bit file that is very dark, and some count no transparent pixel.
        paths = [path for path in paths if alpha_of(path) is None and "16bit.deflate" not in path]
    if takes_rows or name == "HaarFeatureTransformer":
        estimator = make_pipeline(sg.ImageResizer((28, 32), mode="rgb"), estimator)
        methods = ["transform" if hasattr(estimator, "transform") else "predict_proba"]
    fitted = clone(estimator).fit(*training_set(name))
    for path in paths:
        assert_same(outputs(fitted, methods[:1], [path]), outputs(fitted, methods[:1], [sg.read_image(path)]))
