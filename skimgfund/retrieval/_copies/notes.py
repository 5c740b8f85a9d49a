"""What a file says about its picture, such as when and where it was taken. Deleting the file would lose that too."""

import hashlib
import re
import struct
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageFile, IptcImagePlugin
from PIL.ExifTags import GPS, IFD, Base

_GEOTIFF = (33550, 33922, 34264, 34735)  # the scale, tie points, matrix and coordinate system of a map
_WORDS = (Base.ImageDescription, Base.Artist, Base.Copyright, Base.Rating, *range(Base.XPTitle, Base.XPSubject + 1))
_OF_THE_FILE = (Base.Make, Base.Model, *_WORDS, *_GEOTIFF)
_OF_THE_SHOT = (Base.DateTimeOriginal, Base.UserComment)
_OF_THE_PLACE = (GPS.GPSLatitude, GPS.GPSLongitude)
_IPTC_CONTENT = 2  # the record of captions, keywords and credits, whose field 0 is only its version
# XMP keeps titles, captions, keywords and authors as the items of lists.
_XMP_FIELD = re.compile(rb"<rdf:li[^>]*>([^<]+)</rdf:li>|Rating(?:=.|>)([1-5])")
# Programs write these of their own accord, whenever they save. The last is how tifffile gives a shape.
_ROUTINE = re.compile(r'Software|date:|XML:|Raw profile|\{"shape": \[[\d, ]*\]\}$')


def read_notes(path: str | None) -> frozenset[str]:
    """Return a file's date, place, camera, captions, keywords, rating and credits. An image in memory has none."""
    if path is None:
        return frozenset()
    try:
        with Image.open(path) as image:
            texts = [_as_text(value) for value in _values(image) if value]
    except (OSError, SyntaxError, ValueError, struct.error):
        # What it says is unknown, so only the same bytes are sure to say it too.
        return frozenset({hashlib.sha256(Path(path).read_bytes()).hexdigest()})
    return frozenset(text for text in texts if text and not _ROUTINE.match(text))


def _values(image: ImageFile.ImageFile) -> Iterator[object]:
    exif = image.getexif()
    yield from map(exif.get, _OF_THE_FILE)
    yield from map(exif.get_ifd(IFD.Exif).get, _OF_THE_SHOT)
    yield from map(exif.get_ifd(IFD.GPSInfo).get, _OF_THE_PLACE)
    for (record, field), value in (IptcImagePlugin.getiptcinfo(image) or {}).items():
        if record == _IPTC_CONTENT and field:
            yield from value if isinstance(value, list) else [value]
    yield from map(b"".join, _XMP_FIELD.findall(image.info.get("xmp") or b""))
    yield from (text for key, text in getattr(image, "text", {}).items() if not _ROUTINE.match(key))  # of a PNG


def _as_text(value: object) -> str:
    """Cameras fill the fields that they do not use with blanks or zeros."""
    return (value.decode("latin-1") if isinstance(value, bytes) else str(value)).strip("\0 \t\r\n")
