import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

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
        ([np.ones((5, 5, 2))], "C in 1, 3, 4"),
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
    from sklearn.pipeline import make_pipeline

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
