import io
import sys

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps, PngImagePlugin
from skimage import data as samples

import skimgfund as sg
from benchmarks.copies import captioned, compressed

ASTRONAUT = Image.fromarray(samples.astronaut())
COFFEE = Image.fromarray(samples.coffee())
CAT = Image.fromarray(samples.chelsea())


def verdicts(images, **options):
    table = sg.find_duplicates(images, **options)
    return list(zip(table["image"], table["relation"], table["keep"], strict=True))


def stamped(image, text="7"):
    image = image.copy()
    ImageDraw.Draw(image).text((image.width // 3, image.height // 3), text, "white", font_size=12, stroke_width=0.3)
    return image


def dotted(image):
    image = image.copy()
    image.putpixel((200, 150), (255, 0, 0))
    return image


def noisy(image):
    noise = np.random.default_rng(0).normal(0, 4, (image.height, image.width, 1))
    return (np.asarray(image) + noise).round().clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("edit", "relation"),
    [
        (lambda image: compressed(image, 90), "resaved"),
        (lambda image: compressed(image, 50), "resaved"),
        (lambda image: compressed(image.resize((300, 200)), 85), "resaved"),
        (lambda image: image.resize((224, 224)), "resaved"),
        (lambda image: image.convert("L"), "edited"),
        (lambda image: compressed(image.crop((51, 30, 500, 333)), 90), "edited"),
        (lambda image: compressed(ImageOps.mirror(image), 75), "edited"),
    ],
)
def test_a_degraded_copy_is_let_go_in_either_order(edit, relation):
    assert verdicts([COFFEE, edit(COFFEE)]) == [(0, relation, True), (1, relation, False)]
    assert verdicts([edit(COFFEE), COFFEE]) == [(0, relation, False), (1, relation, True)]


@pytest.mark.parametrize(
    "edit",
    [
        stamped,
        noisy,
        dotted,
        lambda image: image.resize((600, 600)),
        lambda image: image.resize((400, 500)),
        ImageOps.mirror,
        lambda image: image.transpose(Image.Transpose.ROTATE_90),
        lambda image: stamped(image.reduce(2)),
        lambda image: image.resize((1200, 800)),
        lambda image: image.filter(ImageFilter.SHARPEN),
        lambda image: ImageOps.expand(image, 30, "white"),
        lambda image: ImageEnhance.Color(image).enhance(1.3),
        lambda image: ImageEnhance.Brightness(image).enhance(0.9),
    ],
)
def test_both_are_kept_where_either_may_hold_more(edit):
    assert sg.find_duplicates([edit(COFFEE), COFFEE])["keep"].tolist() == [True, True]


def test_a_clean_copy_is_kept_beside_a_larger_one_that_is_ruined():
    assert sg.find_duplicates([compressed(COFFEE, 15), COFFEE.resize((450, 300))])["keep"].tolist() == [True, True]


def test_of_identical_images_the_first_is_kept_and_sizes_are_given():
    table = sg.find_duplicates([CAT.reduce(2), CAT, CAT.copy()])
    assert table["relation"].tolist() == ["resaved", "identical", "identical"]
    assert table["keep"].tolist() == [False, True, False]
    assert table[["height", "width"]].to_numpy().tolist() == [[150, 226], [300, 451], [300, 451]]


def test_a_mark_too_small_for_the_first_comparison_is_kept():
    large = COFFEE.resize((2400, 1600))
    assert verdicts([large, stamped(large)]) == [(0, "edited", True), (1, "edited", True)]


def test_depth_and_transparency_are_kept():
    deep = np.asarray(CAT).astype(np.uint16) * 257
    assert sg.find_duplicates([CAT, deep])["keep"].tolist()[1]
    cut_out = ImageOps.expand(CAT.convert("RGBA"), 20, (0, 0, 0, 0))
    assert sg.find_duplicates([ImageOps.expand(CAT, 20, "white"), cut_out])["keep"].tolist() == [True, True]


def invoice(number):
    page = Image.new("L", (1654, 2339), "white")
    lines = [f"Invoice {number}", *(f"Item {item}: {37 * item % 90}.00, due in thirty days" for item in range(40))]
    ImageDraw.Draw(page).multiline_text((200, 200), "\n".join(lines), font=ImageFont.load_default(28), spacing=18)
    return page


def test_invoices_that_differ_in_one_digit_are_not_copies():
    pages = [invoice(number) for number in (2041, 2042, 2047, 2077)]
    assert verdicts([*pages, compressed(pages[1], 75)]) == [(1, "resaved", True), (4, "resaved", False)]


def test_a_page_with_more_contrast_is_a_copy_unless_a_digit_or_a_faint_mark_differs():
    first, second = (invoice(number).crop((150, 150, 850, 950)) for number in (2043, 2048))
    pencilled = first.copy()
    ImageDraw.Draw(pencilled).line([(550, 100), (650, 300)], 215, 3)
    harsh = ImageEnhance.Contrast(first).enhance(1.6)
    assert verdicts([first, second, pencilled, harsh])[:2] == [(0, "edited", True), (3, "edited", True)]
    assert verdicts([second, harsh]) == verdicts([first, pencilled]) == []


def test_icons_of_other_colours_are_not_joined_by_a_grey_one():
    icons = [Image.new("RGB", (128, 128), "white") for _ in range(4)]
    for icon, color in zip(icons, ("gray", "red", "green", "blue"), strict=True):
        ImageDraw.Draw(icon).polygon([(20, 100), (64, 15), (110, 90), (70, 70)], color)
    assert len(set(sg.duplicate_groups(icons)[1:])) == 3
    assert sg.find_duplicates(icons)["keep"].all()


def test_more_contrast_is_an_edit():
    assert verdicts([ASTRONAUT, ImageEnhance.Contrast(ASTRONAUT).enhance(1.2)]) == [
        (0, "edited", True),
        (1, "edited", True),
    ]


def test_two_captions_are_both_kept():
    posters = [captioned(COFFEE, np.random.default_rng(0), text) for text in ("GOOD MORNING", "ONE MORE CUP")]
    assert verdicts(posters) == [(0, "edited", True), (1, "edited", True)]


@pytest.mark.parametrize("suffix", ["tif", "png"])
def test_every_page_and_frame_counts(tmp_path, suffix):
    first, second = CAT.resize((200, 150)), COFFEE.resize((200, 150))
    paths = [tmp_path / f"{number}.{suffix}" for number in range(4)]
    for path, rest in zip(paths, ([], [second], [stamped(second)], [second]), strict=True):
        first.save(path, save_all=True, append_images=rest)
    assert sg.find_duplicates(paths)["keep"].tolist() == [False, True, True, False]


@pytest.fixture
def photo(tmp_path):
    CAT.save(tmp_path / "cat.png")
    return tmp_path / "cat.png"


def test_a_path_that_is_listed_twice_is_one_file(photo):
    assert verdicts([photo, str(photo)]) == []
    assert sg.duplicate_groups([photo, COFFEE, photo]).tolist() == [0, 1, 0]
    table = sg.find_duplicates([photo], others=[COFFEE, photo])
    assert table[["collection", "image", "keep"]].to_numpy().tolist() == [["X", 0, True], ["others", 1, True]]


@pytest.mark.skipif(sys.platform != "linux", reason="Links need privileges or depend on the file system elsewhere.")
def test_a_link_is_not_a_copy(photo):
    soft, hard = photo.with_name("soft.png"), photo.with_name("hard.png")
    soft.symlink_to(photo)
    hard.hardlink_to(photo)
    assert verdicts([soft, photo, hard]) == []
    assert verdicts([soft, photo, CAT]) == [(1, "identical", True), (2, "identical", False)]


def test_only_groups_that_span_two_collections_are_listed():
    table = sg.find_duplicates([CAT, CAT, COFFEE.reduce(2)], others=[ASTRONAUT, ASTRONAUT, ASTRONAUT, COFFEE])
    assert table[["group", "collection", "image", "keep"]].to_numpy().tolist() == [
        [0, "X", 2, False],
        [0, "others", 3, True],
    ]


def test_unreadable_files_can_be_passed_over(photo):
    cut, missing = photo.with_name("cut.png"), photo.with_name("missing.png")
    cut.write_bytes(photo.read_bytes()[:5000])
    images = [cut, photo, missing, CAT]
    with pytest.raises(OSError, match=r"Image 0: .*cut\.png"):
        sg.find_duplicates(images)
    with pytest.warns(UserWarning, match="2 in all"):
        table = sg.find_duplicates(images, skip_unreadable=True)
    assert table["image"].tolist() == [1, 3]
    assert list(table.attrs["unreadable"]) == [str(cut), str(missing)]
    with pytest.warns(UserWarning, match=r"missing\.png"):
        assert sg.duplicate_groups(images, skip_unreadable=True).tolist() == [0, 1, 2, 1]
    with pytest.raises(ValueError, match="Image 1: Got the bytes"):
        sg.find_duplicates([photo, io.BytesIO()], skip_unreadable=True)


def exif_of(tags):
    exif = Image.Exif()
    exif.update(tags)
    return exif


def png_text(key, text):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text(key, text)
    return chunks


@pytest.mark.parametrize(
    ("suffix", "notes"),
    [
        ("jpg", {"exif": exif_of({ExifTags.IFD.Exif: {ExifTags.Base.DateTimeOriginal: "2019:07:01 12:00:00"}})}),
        ("jpg", {"exif": exif_of({ExifTags.IFD.GPSInfo: {ExifTags.GPS.GPSLatitude: (48.0, 51.0, 30.0)}})}),
        ("jpg", {"xmp": b"<dc:subject><rdf:Bag><rdf:li>Chelsea</rdf:li></rdf:Bag></dc:subject>"}),
        ("png", {"pnginfo": png_text("Description", "Chelsea")}),
        ("tif", {"description": "ImageJ=1.54\nunit=micron"}),
    ],
)
def test_what_a_file_says_about_its_picture_is_kept(tmp_path, suffix, notes):
    bare, noted, small = (tmp_path / f"{name}.{suffix}" for name in ("bare", "noted", "small"))
    CAT.save(bare)
    CAT.save(noted, **notes)
    CAT.reduce(2).save(small, **notes)
    assert verdicts([bare, noted]) == [(0, "identical", False), (1, "identical", True)]
    assert sg.find_duplicates([bare, small])["keep"].tolist() == [True, True]
    assert sg.find_duplicates([small, noted])["keep"].tolist() == [False, True]


def test_what_a_program_says_about_itself_is_not(photo):
    CAT.save(photo.with_name("a.png"), pnginfo=png_text("Software", "An editor"))
    tifffile.imwrite(photo.with_name("b.tif"), np.asarray(CAT))
    assert sg.find_duplicates([photo, *sorted(photo.parent.glob("?.*"))])["keep"].tolist() == [True, False, False]
