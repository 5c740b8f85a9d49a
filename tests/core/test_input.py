import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.pipeline import make_pipeline

import skimgfund as sg
from tests.catalog import scenes

IMAGES, LABELS = scenes(12)
GRAY = IMAGES[..., 0]


def test_a_table_needs_image_shape_where_geometry_matters():
    with pytest.raises(ValueError, match=r"pass \[image\].*image_shape"):
        sg.HarrisCornerDetector().detect(GRAY[0])
    with pytest.raises(ValueError, match="896 values do not fit"):
        sg.HarrisCornerDetector(image_shape=(5, -1)).detect(GRAY.reshape(12, -1))


def test_image_shape_settles_a_batch_of_narrow_images():
    assert sg.ImageResizer((2, 2), image_shape=(28, 3)).transform(GRAY[..., :3]).shape == (12, 2, 2)


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        ([], "empty"),
        (np.empty((0, 8, 8)), "empty"),
        ([np.ones((0, 5))], "Image 0: .*empty"),
        ([np.ones((5, 5)), None], "Image 1: .*None"),
        ([np.ones((5, 5, 2))], r"2 channels.*Choose bands"),
        ([np.ones((5, 5), complex)], "real numbers"),
        ([GRAY[0].astype(object)] * 3, "real numbers"),
        ([GRAY[0].astype("m8[s]")] * 3, "real numbers"),
        ([GRAY[0, :0]] * 3, "Image 0"),
        ([np.full((5, 5), np.inf)], "infinity"),
        ([np.ma.masked_equal(np.eye(5), 1)], "masked"),
        (".", "load_image_folder"),
        (pd.DataFrame({"file": ["a.png"], "label": [1]}), "Select the column"),
        ({"a.png", "b.png"}, "ordered"),
        ([np.broadcast_to(np.uint8(0), (20_000, 20_000))], "past the limit"),
    ],
)
def test_bad_input_is_refused_with_its_cause(X, cause):
    with pytest.raises(ValueError, match=cause):
        sg.HSVHistogramTransformer().transform(X)


@pytest.mark.parametrize("dtype", [bool, np.uint8, ">u2", np.int32, np.float16, ">f8"])
@pytest.mark.parametrize("first", [0, 1])
def test_a_list_of_mixed_memory_layouts_equals_its_batch(dtype, first):
    batch = IMAGES.astype(dtype)
    listed = [np.asfortranarray(image) if i % 2 == first else image for i, image in enumerate(batch)]
    assert_array_equal(sg.ImageResizer((9, 7)).transform(listed), sg.ImageResizer((9, 7)).transform(batch))


def test_a_generator_is_a_collection():
    assert len(sg.HSVHistogramTransformer().transform(image for image in IMAGES)) == 12


def test_outputs_of_several_shapes_make_an_object_array():
    result = sg.IntensityNormalizer().transform([GRAY[0], GRAY[1], IMAGES[2], GRAY[3, :5]])
    assert [image.shape for image in result] == [(28, 32), (28, 32), (28, 32, 3), (5, 32)]
    assert_array_equal(result[1], sg.IntensityNormalizer().transform(GRAY)[1])


@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 65535), (float, 1)])
def test_transparency_is_composited_on_white(dtype, white):
    image = (np.array([[[1, 0, 0, 0], [1, 0, 0, 1], [0, 0, 0, 0.2]]]) * white).astype(dtype)
    assert_allclose(sg.ImageFlattener().transform([image])[0], [1, 1, 1, 1, 0, 0, 0.8, 0.8, 0.8], atol=1e-6)


def test_bool_spans_black_to_white():
    assert_array_equal(sg.ImageFlattener().transform([np.eye(2, dtype=bool)]), [[1, 0, 0, 1]])


@pytest.mark.parametrize("make", [sg.HSVHistogramTransformer, sg.QuadtreeSegmenter, sg.ColorTextureTransformer])
@pytest.mark.parametrize("dtype", [float, np.int64])
def test_wide_values_need_value_range(make, dtype):
    with pytest.raises(ValueError, match="value_range"):
        make().transform(IMAGES.astype(dtype))
    assert_allclose(make(value_range=(0, 255)).transform(IMAGES.astype(dtype)), make().transform(IMAGES), atol=1e-4)


def test_values_are_clipped_to_value_range():
    histogram = sg.HSVHistogramTransformer((1, 1, 4), norm=None, value_range=(100, 4095))
    assert_array_equal(histogram.transform([np.array([[0, 100, 2200, 60000]], np.uint16)]), [[2, 0, 1, 1]])


@pytest.mark.parametrize("steps", [[], [sg.ImageResizer((8, 8))], [sg.ImageFlattener()]])
@pytest.mark.parametrize("order", [1, -1])
def test_a_model_refuses_another_pixel_scale(steps, order):
    train, query = [GRAY, GRAY.astype(float)][::order]
    model = make_pipeline(*steps, sg.EigenfaceRecognizer()).fit(train, LABELS)
    with pytest.raises(ValueError, match="pixel scale"):
        model.predict(query)


def test_mixed_scales_in_one_training_set_are_refused():
    with pytest.raises(ValueError, match="pixel scale"):
        sg.Eigenfaces().fit([*GRAY[:6], *GRAY[6:].astype(float)])


def test_one_stray_colour_file_does_not_change_a_gray_model():
    stray = [GRAY[0, ..., np.newaxis].repeat(3, axis=2), *GRAY[1:]]
    assert_array_equal(sg.Eigenfaces(2).fit(stray).components_, sg.Eigenfaces(2).fit(GRAY).components_)


@pytest.mark.parametrize("position", [0, 1, 11])
@pytest.mark.parametrize("suffix", [None, "png", "tif"])
def test_one_colourful_image_among_gray_ones_keeps_its_colour(position, suffix, tmp_path):
    images = list(GRAY)
    images[position] = IMAGES[position]
    X = images
    if suffix is not None:
        X = [tmp_path / f"{number}.{suffix}" for number in range(len(images))]
        for image, path in zip(images, X, strict=True):
            Image.fromarray(image).save(path)
    rows = sg.ImageFlattener().fit_transform(X)
    assert_allclose(rows[position], IMAGES[position].ravel() / 255, atol=1e-6)
    assert_allclose(rows[2], GRAY[2].repeat(3) / 255, atol=1e-6)


def test_the_colour_mode_of_colourless_images_does_not_depend_on_their_order():
    as_rgb = list(GRAY[..., np.newaxis].repeat(3, axis=3))
    assert sg.ImageFlattener().fit(as_rgb).sample_shape_ == IMAGES.shape[1:]
    for position in range(len(as_rgb)):
        images = [*as_rgb[:position], GRAY[position], *as_rgb[position + 1 :]]
        assert sg.ImageFlattener().fit(images).sample_shape_ == GRAY.shape[1:]


def test_an_image_of_another_size_is_named():
    with pytest.raises(ValueError, match=r"Image 2: .*ImageResizer"):
        sg.Eigenfaces().fit([GRAY[0], GRAY[1], GRAY[2].T])


def test_values_whose_differences_overflow_are_refused():
    with pytest.raises(ValueError, match=r"Image 0: .*too large"):
        sg.GradientHistogramTransformer().transform([np.diag([1e308, 0, -1e308])])


def test_the_first_fault_is_named_though_small_files_are_read_ahead(tmp_path):
    Image.fromarray(np.full((4, 4), np.nan, np.float32)).save(tmp_path / "nan.tif")
    with pytest.raises(ValueError, match=r"Image 0 .*NaN"):
        sg.ImageResizer(n_jobs=1).transform([tmp_path / "nan.tif", tmp_path / "missing.png"])


def test_file_contents_and_spent_iterators_are_explained():
    with pytest.raises(ValueError, match="Image 0: Got the bytes"):
        sg.ImageResizer().transform([b"GIF89a"])
    with pytest.raises(ValueError, match=r"used up.*list\(X\)"):
        sg.ImageResizer().fit_transform(iter([np.eye(3)]))


SCALES = {
    "uint8": GRAY,
    "unit floats": GRAY / 255,
    "floats to 255": GRAY.astype(float),
    "12 bits": GRAY.astype(np.uint16) * 16,
    "16 bits": GRAY.astype(np.uint16) * 256,
}


@pytest.mark.parametrize("form", ["images", "rows", "resized"])
@pytest.mark.parametrize("query", SCALES)
@pytest.mark.parametrize("train", SCALES)
def test_a_query_on_any_scale_is_right_or_refused(train, query, form):
    shape = (12, -1) if form == "rows" else GRAY.shape
    steps = [sg.ImageResizer((14, 16))] if form == "resized" else []
    model = make_pipeline(*steps, sg.Eigenfaces(3)).fit(SCALES[train].reshape(shape))
    expected = model.transform(SCALES[train].reshape(shape))
    if train == query or {train, query} <= {"uint8", "unit floats", "16 bits"}:
        assert_allclose(model.transform(SCALES[query].reshape(shape)), expected, atol=0.05 * np.abs(expected).max())
    else:
        with pytest.raises(ValueError, match="pixel scale"):
            model.transform(SCALES[query].reshape(shape))


def test_a_dark_uint8_image_is_not_taken_for_another_scale():
    assert sg.Eigenfaces(3).fit(GRAY).transform(GRAY // 20).shape == (12, 3)


@pytest.mark.parametrize("query", [[[1, 1]], [[1.0, 0.0]]])
def test_whole_numbers_are_not_compared_with_scaled_ones(query):
    model = sg.Eigenfaces().fit(np.array([[0, 0], [1, 1], [200, 200]], np.uint8))
    with pytest.raises(ValueError, match="one dtype"):
        model.transform(query)


@pytest.mark.parametrize("train", [GRAY, GRAY.reshape(12, -1)], ids=["images", "rows"])
def test_transposed_images_are_refused(train):
    with pytest.raises(ValueError, match=r"32 x 28.*(ImageResizer|image_shape)"):
        sg.Eigenfaces(3).fit(train).transform(GRAY.transpose(0, 2, 1))


@pytest.mark.parametrize(
    ("X", "value_range"),
    [
        (IMAGES.astype(np.uint16) * 16, (0, 4080)),
        (IMAGES.astype(np.uint16) * 64, (0, 16320)),
        (IMAGES / 255 - 0.5, (-0.5, 0.5)),
        (IMAGES / 510 + 1, (1, 1.5)),
    ],
    ids=["12 bits", "14 bits", "shifted down", "shifted up"],
)
def test_an_unclear_level_needs_value_range(X, value_range):
    with pytest.raises(ValueError, match="value_range"):
        sg.HSVHistogramTransformer().transform(X)
    actual = sg.HSVHistogramTransformer((1, 1, 8), value_range=value_range).transform(X)
    assert_allclose(actual, sg.HSVHistogramTransformer((1, 1, 8)).transform(IMAGES), atol=1e-6)


def test_noise_around_black_is_clipped():
    noisy = np.random.default_rng(0).normal(0, 0.1, (1, 64, 64))
    histogram = sg.HSVHistogramTransformer()
    assert_array_equal(histogram.transform(noisy), histogram.transform(noisy.clip(0, 1)))


@pytest.mark.parametrize("dtype", ["UInt8", "uint8[pyarrow]"])
@pytest.mark.parametrize("make", [sg.ImageFlattener, sg.HSVHistogramTransformer])
def test_nullable_columns_keep_their_scale(make, dtype):
    rows = GRAY[:, :4, :4].reshape(12, -1)
    model = make(image_shape=(4, 4))
    assert_array_equal(model.transform(pd.DataFrame(rows).astype(dtype)), model.transform(rows))


@pytest.mark.parametrize("X", [IMAGES[0].tolist(), list(IMAGES[0])], ids=["lists", "arrays"])
def test_the_rows_of_one_image_are_not_taken_for_images(X):
    with pytest.raises(ValueError, match=r"rows of one colour image.*pass \[image\]"):
        sg.ImageResizer().transform(X)


def test_channels_first_is_not_silently_three_images():
    with pytest.warns(UserWarning, match="channels first"):
        sg.ImageResizer().transform(np.moveaxis(IMAGES[0], -1, 0))
    with warnings.catch_warnings(action="error"):
        make_pipeline(sg.ImageResizer(), sg.IntensityNormalizer()).fit_transform(list(GRAY[:3]))
