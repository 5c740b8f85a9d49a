"""Masks as users have them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import ndimage

import skimgfund as sg
from tests.pixels.drawn import areas, fitted, painted

MASK = areas(3, 0, (64, 80))
IMAGE = painted(MASK, (60, 120, 180))
COLORS = np.array([(0, 0, 0), (0, 200, 0), (255, 0, 0)], np.uint8)


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    monkeypatch.setattr("skimgfund.pixels._training._N_STEPS", 60)


def predicted(mask, **parameters):
    return fitted([IMAGE], [mask], **parameters).predict([IMAGE])[0]


@pytest.mark.parametrize("values", [np.uint8([0, 128, 255]), np.int64([-5, 7, 10**12]), np.float32([0, 1, 2]), COLORS])
def test_maps_come_back_in_the_values_of_the_masks(values):
    found = predicted(values[MASK])
    assert found.dtype == values.dtype
    assert_array_equal(found, values[predicted(MASK)])


def test_a_boolean_mask_gives_booleans():
    found = predicted(MASK == 2)
    assert found.dtype == bool and np.mean(found == (MASK == 2)) > 0.97


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp"])
def test_files_give_what_their_arrays_give(suffix, tmp_path):
    palette = Image.fromarray(MASK)
    palette.putpalette(COLORS.ravel().tolist())
    for mask, expected in [(palette, MASK), (Image.fromarray(COLORS[MASK]), COLORS[MASK])]:
        mask.save(tmp_path / f"mask.{suffix}")
        assert_array_equal(predicted(tmp_path / f"mask.{suffix}"), predicted(expected))


def test_palettes_that_disagree_are_refused():
    masks = [Image.fromarray(MASK), Image.fromarray(np.uint8([0, 2, 1])[MASK])]
    masks[0].putpalette(COLORS.ravel().tolist())
    masks[1].putpalette(COLORS[[0, 2, 1]].ravel().tolist())
    with pytest.raises(ValueError, match=r"index 1 is the colour \(0, 200, 0\) in mask 0, but \(255, 0, 0\) in mask 1"):
        fitted([IMAGE] * 2, masks)
    assert fitted([IMAGE] * 2, [mask.convert("RGB") for mask in masks]).score([IMAGE], [COLORS[MASK]]) > 0.95
    assert len(fitted([IMAGE] * 2, [masks[0]] * 2).classes_) == 3


def test_black_strokes_on_a_transparent_layer_are_refused():
    opacity = np.uint8(255) * (np.indices(MASK.shape)[0] % 8 == 0)
    with pytest.raises(ValueError, match="partly black and partly transparent"):
        predicted(Image.fromarray(np.dstack([COLORS[MASK], opacity])), unlabeled=0)
    assert_array_equal(predicted(Image.fromarray(COLORS[MASK]).convert("RGBA")), predicted(COLORS[MASK]))


def test_grey_masks_may_be_saved_as_colour():
    gray = MASK * 100
    model = fitted([IMAGE], [gray])
    assert model.score([IMAGE], [np.dstack([gray] * 3)]) == model.score([IMAGE], [gray])
    assert len(fitted([IMAGE] * 2, [gray, np.dstack([gray] * 3)]).classes_) == 3


def test_every_way_to_leave_pixels_out_gives_the_same_model(tmp_path):
    is_painted = np.indices(MASK.shape)[0] % 8 == 0
    expected = predicted(np.where(is_painted, MASK.astype(int), -1))
    assert np.mean(expected == MASK) > 0.95
    assert_array_equal(predicted(is_painted * (MASK + 1), unlabeled=0), expected + 1)
    assert_array_equal(predicted(np.where(is_painted, MASK, 255), unlabeled=255), expected)
    colors = np.uint8([(0, 0, 255), (0, 255, 0), (255, 0, 0)])
    on_white = np.where(is_painted[..., np.newaxis], colors[MASK], 255)
    assert_array_equal(predicted(on_white, unlabeled=(255, 255, 255)), colors[expected])
    Image.fromarray(np.dstack([on_white, np.uint8(255) * is_painted])).save(tmp_path / "layer.png")
    assert_array_equal(predicted(tmp_path / "layer.png", unlabeled=0), colors[expected])


def test_an_image_without_labels_changes_nothing():
    model = fitted([255 - IMAGE, IMAGE], [np.full(MASK.shape, -1), MASK])
    assert_array_equal(model.predict([IMAGE])[0], predicted(MASK))


def test_a_number_labels_a_whole_image():
    swatches = [painted(np.full((20, 20), number), (60, 120, 180)) for number in range(3)]
    found = fitted(swatches, [0, 1, 2]).predict([IMAGE])[0]
    is_inside = ndimage.maximum_filter(MASK, 9) == ndimage.minimum_filter(MASK, 9)  # Swatches show no edges.
    assert np.mean(found[is_inside] == MASK[is_inside]) > 0.95


@pytest.mark.parametrize("quality", [50, 95])
@pytest.mark.parametrize("values", [np.uint8([0, 255, 255]), COLORS])
def test_a_mask_saved_as_jpeg_is_refused(values, quality, tmp_path):
    Image.fromarray(values[MASK]).save(tmp_path / "mask.jpg", quality=quality)
    for mask in (tmp_path / "mask.jpg", sg.read_image(tmp_path / "mask.jpg")):
        with pytest.raises(ValueError, match=r"Image 0: .*JPEG"):
            predicted(mask)


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (MASK[::2, ::2], "64 x 80 pixels.*32 x 40.*resized"),
        (MASK.T, "turned"),
        (MASK / 2, "fractions"),
        (np.arange(80).reshape(8, 10).repeat(8, 0).repeat(8, 1), "mask > 0"),
        (np.zeros_like(MASK), "only one class"),
        (np.full(MASK.shape, -1), "no class"),
        (np.zeros((64, 80, 5)), "numbers .* or colours"),
    ],
)
def test_a_wrong_mask_is_refused_with_the_cause(mask, cause):
    with pytest.raises(ValueError, match=cause):
        predicted(mask)


@pytest.mark.parametrize("y", [MASK, "mask.png", Image.fromarray(MASK), [MASK, MASK]])
def test_there_is_one_mask_for_each_image(y):
    with pytest.raises(ValueError, match=r"pass \[mask\]"):
        fitted([IMAGE], y)


def test_the_score_is_the_dice_of_the_classes_but_the_background():
    model = fitted([IMAGE], [MASK])
    truth = np.array([np.roll(MASK, 5, axis=1), MASK], int)
    truth[0, :9] = -1
    truth[1, :4] = 7  # a class that the model never saw
    found = model.predict([IMAGE, IMAGE])[truth >= 0]
    known = truth[truth >= 0]
    dice = [2 * np.sum((found == k) & (known == k)) / (np.sum(found == k) + np.sum(known == k)) for k in (1, 2, 7)]
    assert model.score([IMAGE, IMAGE], truth) == pytest.approx(np.mean(dice))
