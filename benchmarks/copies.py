"""Edited copies of a photograph, of the kinds that pile up in a folder."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

WORDS = ["summer", "holiday", "with", "the", "best", "view", "of", "2019", "never", "again", "look", "at", "this"]


def compressed(image, quality):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file).copy()


def cropped(image, random, area=0.4):
    width, height = (round(side * area**0.5) for side in image.size)
    left = random.integers(image.width - width + 1)
    top = random.integers(image.height - height + 1)
    return image.crop((left, top, left + width, top + height))


def captioned(image, random, text=None):
    """Words at the top or the bottom, on a bar or on the picture itself."""
    image = image.copy()
    draw = ImageDraw.Draw(image)
    height = round(image.height * random.uniform(0.1, 0.2))
    top = random.choice([0, image.height - height])
    if random.random() < 0.5:
        draw.rectangle((0, top, image.width, top + height), fill="black")
    text = text or " ".join(random.choice(WORDS, 3)).upper()
    font = ImageFont.load_default(0.6 * height)
    draw.text((image.width / 2, top + height / 2), text, "white", font, "mm", stroke_width=1, stroke_fill="black")
    return image


def bordered(image, random):
    return ImageOps.expand(
        image, round(min(image.size) * random.uniform(0.04, 0.15)), random.choice(["white", "black"])
    )


def watermarked(image):
    """The same faint words across the middle of any picture, and the same solid ones in a corner."""
    layer = Image.new("RGBA", image.size)
    draw = ImageDraw.Draw(layer)
    large = ImageFont.load_default(image.width / 7)
    draw.text((image.width / 2, image.height / 2), "STOCK PHOTO", (255, 255, 255, 150), large, "mm")
    small = ImageFont.load_default(image.width / 14)
    draw.text((image.width - 5, image.height - 5), "Studio 54 (c) 2019", "white", small, "rd", stroke_width=1)
    return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")


def worded(image, random):
    """Solid words across the middle."""
    image = image.copy()
    text = " ".join(random.choice(WORDS, 3)).upper()
    font = ImageFont.load_default(image.width * random.uniform(0.06, 0.11))
    color = str(random.choice(["white", "white", "yellow", "red", "black"]))
    outline = {"stroke_width": int(random.integers(3)), "stroke_fill": "black"}
    ImageDraw.Draw(image).text((image.width / 2, image.height / 2), text, color, font, "mm", **outline)
    return image


def with_logo(image, random):
    """A coloured badge in one corner."""
    image = image.copy()
    draw = ImageDraw.Draw(image)
    side = min(image.size) * random.uniform(0.12, 0.25)
    left, top = (random.choice([0.02 * length, 0.98 * length - side]) for length in image.size)
    draw.rounded_rectangle((left, top, left + side, top + side), side / 5, tuple(random.integers(256, size=3).tolist()))
    draw.text((left + side / 2, top + side / 2), "TV", "white", ImageFont.load_default(side / 2), "mm")
    return image


def turned(image, random):
    angle = random.uniform(3, 45) * random.choice([-1, 1])
    return image.rotate(angle, Image.Resampling.BICUBIC, expand=random.random() < 0.5)


def with_noise(image, deviation, random):
    pixels = np.asarray(image, float)
    noise = random.normal(0, deviation, pixels.shape[:2] + (1,) * (pixels.ndim - 2))
    return Image.fromarray((pixels + noise).round().clip(0, 255).astype("u1"))


def lamplight(shape, falloff):
    """From 1, near the top left, to `1 - falloff` in the far corner."""
    rows, cols = np.indices(shape) / np.reshape(shape, (2, 1, 1))
    return 1 - falloff * ((rows - 0.3) ** 2 + (cols - 0.3) ** 2)


def lit_invoice(number, random, falloff=0.5, noise=3, font_size=18):
    """A page under a lamp, as a camera on a stand sees it. Only its number tells it from the others."""
    page = Image.new("L", (850, 1100), 235)
    items = (f"Item {item}: {37 * item % 90}.00, due in thirty days from the date of this letter" for item in range(30))
    text = "\n".join([f"Invoice {number}", *items])
    ImageDraw.Draw(page).multiline_text((85, 90), text, 30, ImageFont.load_default(font_size), spacing=font_size // 2)
    return compressed(with_noise(page * lamplight((1100, 850), falloff), noise, random), 90)


def empty_frame(random, shape=(300, 400), noise=2):
    """What a camera sees of a bare wall."""
    return with_noise(220 * lamplight(shape, 1), noise, random)


EDITS = {
    "grey": lambda image, random: image.convert("L"),
    "mirrored": lambda image, random: ImageOps.mirror(image),
    "turned by quarters": lambda image, random: image.rotate(90 * random.integers(1, 4), expand=True),
    "turned by 3 to 45 degrees": turned,
    "cropped to 40% of the area": cropped,
    "captioned and bordered": lambda image, random: bordered(captioned(image, random), random),
    "a third of the size, JPEG quality 40": lambda image, random: compressed(image.reduce(3), 40),
}
RETOUCHES = {
    "colour x 1.6": lambda image, random: ImageEnhance.Color(image).enhance(1.6),
    "brightness x 1.3": lambda image, random: ImageEnhance.Brightness(image).enhance(1.3),
    "contrast x 1.2": lambda image, random: ImageEnhance.Contrast(image).enhance(1.2),
    "sharpened": lambda image, random: image.filter(ImageFilter.UnsharpMask()),
    "auto levels": lambda image, random: ImageOps.autocontrast(image, 1),
    "a watermark across the middle": lambda image, random: watermarked(image),
    "words across the middle": worded,
    "a corner logo": with_logo,
}


def edited_copies(path, seed, edits=EDITS):
    """Return a photograph and then one copy of each kind in `edits`, each saved as a JPEG file would be."""
    random = np.random.default_rng(seed)
    with Image.open(path) as opened:
        image = opened.convert("RGB")
    return [np.asarray(image), *(np.asarray(compressed(edit(image, random), 90)) for edit in edits.values())]
