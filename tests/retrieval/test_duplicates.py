import os
import sys

import joblib
import numpy as np
import pytest
from distributed import Client
from matplotlib import pyplot
from PIL import Image, ImageDraw, ImageFont, ImageOps
from scipy import ndimage
from skimage import data as samples

import skimgfund as sg
from benchmarks.copies import (
    EDITS,
    RETOUCHES,
    captioned,
    compressed,
    edited_copies,
    empty_frame,
    lit_invoice,
    watermarked,
    with_noise,
)

PHOTOS = [
    Image.fromarray(photo).convert("RGB").resize((400, 300))
    for photo in (samples.astronaut(), samples.coffee(), samples.chelsea(), samples.camera())
]


def groups(images, **options):
    table = sg.find_duplicates(images, **options)
    assert list(table) == ["group", "image", "path", "relation", "keep", "height", "width"]
    return [rows["image"].tolist() for _, rows in table.groupby("group")]


def page(lines):
    image = Image.new("L", (600, 800), "white")
    ImageDraw.Draw(image).multiline_text((40, 40), "\n".join(lines), font=ImageFont.load_default(24), spacing=12)
    return image


@pytest.mark.parametrize("edit", EDITS | RETOUCHES)
def test_each_kind_of_copy_is_found(edit):
    copy = compressed((EDITS | RETOUCHES)[edit](PHOTOS[1], np.random.default_rng(0)), 90)
    assert groups([PHOTOS[0], PHOTOS[1], PHOTOS[2], copy]) == [[1, 3]]


def test_copies_in_other_tones_and_dtypes_are_found():
    photo = np.asarray(PHOTOS[0])
    for copy in (photo.mean(axis=2), photo * 0.8 / 255, photo.astype(np.uint16) * 16, PHOTOS[0].resize((224, 224))):
        assert groups([photo, PHOTOS[1], copy]) == [[0, 2]]


def test_exact_copies_are_found_however_plain_or_small():
    ramp = np.linspace(0, 1, 200) * np.ones((100, 1))
    speck = np.eye(3)
    assert groups([ramp, speck, ramp**2, ramp.copy(), speck.copy(), np.eye(2)]) == [[0, 3], [1, 4]]
    line = np.random.default_rng(0).random((1, 500))
    assert groups([line, line.T.copy()[:300], line.copy()]) == [[0, 2]]
    assert groups([PHOTOS[2].reduce(4)] * 40) == [list(range(40))]


def test_blank_images_and_a_single_image_make_no_group():
    blanks = [Image.new("RGB", (200, 150), color) for color in ("white", "white", "black", "navy")]
    noisy = np.random.default_rng(0).normal(20, 2, (2, 100, 100)).astype(np.uint8)
    assert groups([*blanks, *noisy, *(compressed(blank, 50) for blank in blanks)]) == []
    assert groups(blanks[:2]) == groups(PHOTOS[:1]) == []


def test_shared_marks_make_no_group():
    grounds = [Image.new("RGB", (400, 300), color) for color in ("gray", "black", "#803030", "#306030")]
    framed = [PHOTOS[0].copy() for _ in range(3)]
    for frame, photo in zip(framed, PHOTOS[1:], strict=True):
        frame.paste(photo.reduce(3), (130, 100))
    worded = [captioned(ImageOps.expand(photo, 60, "red"), np.random.default_rng(0), "THE SAME") for photo in PHOTOS]
    for images in (list(map(watermarked, PHOTOS + grounds)), framed, worded):
        assert groups(images) == []


def test_pages_that_differ_in_one_figure_are_not_copies():
    lines = [f"Item {number} of the order costs {37 * number % 90}.00 in all" for number in range(19)]
    pages = [page([*lines, f"Total: {total}"]) for total in ("1,250.00", "1,850.00")]
    assert groups([*pages, compressed(pages[0], 70)]) == [[0, 2]]


@pytest.mark.parametrize(("falloff", "noise"), [(0.5, 0), (0.8, 3)])
def test_pages_under_a_lamp_that_differ_in_one_figure_are_not_copies(falloff, noise):
    pages = [lit_invoice(number, np.random.default_rng(0), falloff, noise) for number in (2041, 2047)]
    assert groups([*pages, compressed(pages[0], 70), pages[1].reduce(2)]) == [[0, 2], [1, 3]]


@pytest.mark.parametrize("shape", [(100, 130), (300, 400), (900, 1200)])
def test_frames_that_share_only_their_lighting_are_not_copies(shape):
    random = np.random.default_rng(0)
    frames = [empty_frame(random, shape) for _ in range(3)]
    assert groups([*frames, compressed(frames[0], 95), frames[1].reduce(2)]) in ([[0, 3]], [[0, 3], [1, 4]])


def test_two_exposures_of_a_still_scene_are_not_copies():
    random = np.random.default_rng(0)
    shots = [with_noise(PHOTOS[1].resize((1200, 900)), 2, random) for _ in range(2)]
    assert groups(shots) == []
    assert groups([compressed(shots[0], 60), compressed(shots[0], 85)]) == [[0, 1]]


@pytest.mark.parametrize("edit", ["turned by 3 to 45 degrees", "colour x 1.6", "words across the middle"])
def test_a_star_field_is_a_photograph(edit):
    stars = Image.fromarray(samples.hubble_deep_field()[:500, :600])
    assert groups([stars, compressed((EDITS | RETOUCHES)[edit](stars, np.random.default_rng(0)), 90)]) == [[0, 1]]


def test_a_band_of_words_is_a_caption_only_on_a_photograph():
    lines = [f"Clause {number} of this contract binds both parties" for number in range(19)]
    assert groups([page([*lines, last]) for last in ("Signed for the buyer", "Void, replaced by the next")]) == []


def test_a_second_photograph_is_not_a_copy():
    photo = np.asarray(PHOTOS[1])
    rows, cols = np.indices(photo.shape[:2], float)
    from_the_side = ndimage.map_coordinates(photo[..., 1], [rows + ((cols - 200) / 200) ** 2 / 2, cols], mode="nearest")
    assert groups([photo[..., 1], from_the_side]) == []
    assert groups([photo, ndimage.shift(photo, (0.4, 0, 0), order=1, mode="nearest")]) == []
    assert groups([photo[:-1], photo[1:]]) == [[0, 1]]
    before, after = photo.copy(), photo.copy()
    before[120:170, 80:130] = after[120:170, 260:310] = np.asarray(PHOTOS[0].resize((50, 50)))
    assert groups([before, after]) == []
    assert groups([photo[:, :300], photo[:, 100:]]) == []


def test_a_thing_that_enters_a_film_is_no_overlay():
    empty = np.asarray(PHOTOS[2])
    entered, nudged = empty.copy(), empty.copy()
    entered[110:180, 160:230] = nudged[110:180, 162:232] = np.asarray(PHOTOS[0].resize((70, 70)))
    assert groups([empty, entered, nudged]) == []


def test_slanted_words_in_two_inks_are_an_overlay():
    layer = Image.new("RGBA", PHOTOS[2].size)
    outline = {"stroke_width": 2, "stroke_fill": "black"}
    ImageDraw.Draw(layer).text((200, 150), "SAMPLE PREVIEW", "white", ImageFont.load_default(40), "mm", **outline)
    assert groups([PHOTOS[2], Image.alpha_composite(PHOTOS[2].convert("RGBA"), layer.rotate(30))]) == [[0, 1]]


def test_many_frames_with_hardly_a_spot_make_no_group():
    random = np.random.default_rng(0)
    assert groups([empty_frame(random) for _ in range(20)]) == []


def test_the_same_shades_in_other_colours_are_not_copies():
    luma, blue, red = PHOTOS[0].convert("YCbCr").split()
    recolored = Image.merge("YCbCr", (luma, *(band.point(lambda value: 160 - value // 4) for band in (blue, red))))
    assert groups([PHOTOS[0], recolored.convert("RGB")]) == []


def test_a_group_does_not_drift_along_its_links():
    collage = np.hstack([PHOTOS[0], PHOTOS[1]])
    assert groups([PHOTOS[0], collage, PHOTOS[1]]) in ([[0, 1]], [[1, 2]])
    film = [Image.blend(PHOTOS[2], PHOTOS[3], share).reduce(3) for share in np.linspace(0, 0.5, 40)]
    assert 1 < max(map(len, groups(film))) < 25


def test_tolerance_admits_heavier_edits():
    pair = [PHOTOS[1], compressed(PHOTOS[1], 30)]
    assert groups(pair, tolerance=0.05) == []
    assert groups(pair) == [[0, 1]]
    with pytest.raises(ValueError, match="tolerance must be"):
        sg.find_duplicates(pair, tolerance=0)


@pytest.fixture
def paths(tmp_path):
    paths = [str(tmp_path / name) for name in ("small.jpg", "other.jpg", "$large$.jpg")]
    for path, image in zip(paths, (PHOTOS[1], PHOTOS[2], PHOTOS[1].resize((2400, 1800))), strict=True):
        image.save(path, quality=90)
    return paths


def test_files_are_named_and_shown(paths):
    table = sg.find_duplicates(paths)
    assert table["path"].tolist() == paths[::2]
    ax = sg.plot.duplicates(table)
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.texts] == [
        "small.jpg\n400 x 300\nKEEP, resaved\ngroup 0, 1 of 2",
        "$large$.jpg\n2400 x 1800\nKEEP, resaved\ngroup 0, 2 of 2",
    ]
    assert len(ax.lines) == 2
    assert len(sg.plot.duplicates(table.assign(keep=[False, True])).lines) == 1
    assert sg.plot.duplicates(table[:0]).texts[0].get_text() == "No copies"
    pyplot.close("all")


@pytest.mark.skipif(sys.platform != "linux", reason="Windows and macOS refuse names that are not valid text.")
def test_a_name_need_not_be_valid_text(tmp_path):
    paths = [os.fsdecode(os.fsencode(tmp_path) + name) for name in (b"/caf\xe9.jpg", b"/copy.jpg")]
    for path in paths:
        PHOTOS[1].save(path)
    table = sg.find_duplicates(paths)
    assert table["path"].tolist() == paths
    assert sg.plot.duplicates(table).texts[0].get_text().startswith("caf\ufffd.jpg")
    pyplot.close("all")


def test_dask_workers_give_the_same_results(paths):
    expected = [sg.find_duplicates(paths), sg.InstanceRetriever().fit(paths).search(paths)]
    with Client(n_workers=1, processes=False, dashboard_address=None), joblib.parallel_config("dask"):
        actual = [sg.find_duplicates(paths), sg.InstanceRetriever().fit(paths).search(paths)]
    assert all(ours.equals(theirs) for ours, theirs in zip(actual, expected, strict=True))


def test_real_copies_are_grouped_and_the_closest_holiday_photographs_are_not(data):
    copies = [image for path in sorted((data / "bsds").glob("*.jpg"))[1:6:2] for image in edited_copies(path, 0)]
    assert groups(copies) == np.arange(len(copies)).reshape(3, -1).tolist()
    holidays = sorted((data / "holidays").iterdir())
    assert groups([holidays[n] for n in (140, 141, 169, 170, 176, 177, 308, 309, 310, 366, 367, 368, 402, 403)]) == []
    assert groups([holidays[371], holidays[376]]) == []


def test_crops_of_two_photographs_from_one_spot_are_not_grouped(data):
    holidays = sorted((data / "holidays").iterdir())
    copies = [*edited_copies(holidays[367], 10), *edited_copies(holidays[368], 11)]
    assert groups(copies) == [list(range(8)), list(range(8, 16))]


def test_noisy_frames_and_two_shots_of_one_part_are_not_copies(data):
    assert groups(list(sg.datasets.load_image_stack(data / "series" / "pc12.tif"))) == []
    assert groups([data / "defects" / "bottle" / "train" / name for name in ("069.jpg", "070.jpg")]) == []
