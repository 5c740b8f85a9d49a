"""Reading masks as users have them: numbers or colours, in arrays or files, whole or scribbled."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from skimgfund._core.collection import ImageShape, alpha_of, as_array, resolve_shape
from skimgfund._core.files.page import Decoding
from skimgfund._core.limits import check_pixel_count
from skimgfund.pixels._runs import Runs

MAX_CLASSES = 64
_MOST_STRAY_VALUES = 4  # Thin classes may lie in single pixels too, but lossy compression leaves many more such values.

Label = int | tuple[int, ...]  # A grey colour is its number, so that masks may be saved either way.
Unlabeled = int | Sequence[int] | None


@dataclass(frozen=True)
class Mask:
    """The labels in one mask, and where they are."""

    runs: Runs  # of positions in `labels`, and of -1
    labels: list[Label]
    dtype: np.dtype
    is_color: bool
    palette: dict[Label, Label]  # the colour of each label, where those are a palette's indices

    def numbered(self, classes: Sequence[Label]) -> Runs:
        """Return the runs with each label's position among the classes, which must include it."""
        numbers = np.array([*map(classes.index, self.labels), -1], np.int16)
        return replace(self.runs, values=numbers[self.runs.values])


def as_label(value: Any) -> Label:
    """Return a number or a colour in the one form in which labels are compared."""
    parts = tuple(map(int, np.ravel(value)))
    return parts[0] if len(set(parts)) == 1 else parts


def class_values(masks: Sequence[Mask]) -> np.ndarray:
    """Return the sorted labels of all masks in their type: numbers, or colours (n, 3) if any mask is in colour."""
    labels = {label for mask in masks for label in mask.labels}
    if len(labels) > MAX_CLASSES:
        raise ValueError(f"The masks hold {len(labels)} values in all, past the limit of {MAX_CLASSES} classes.")
    _check_palettes(masks)
    dtype = np.result_type(*{mask.dtype for mask in masks})
    if any(mask.is_color for mask in masks):
        return np.array(sorted(label if isinstance(label, tuple) else (label,) * 3 for label in labels), dtype)
    return np.array(sorted(labels), dtype)


def _check_palettes(masks: Sequence[Mask]) -> None:
    """Refuse palettes that disagree, as they do when a tool gives each file only the colours that it uses."""
    seen: dict[Label, tuple[int, Label]] = {}
    for position, mask in enumerate(masks):
        for index, color in mask.palette.items():
            first, first_color = seen.setdefault(index, (position, color))
            if color != first_color:
                raise ValueError(
                    f"The palette index {index} is the colour {first_color} in mask {first}, but {color} in mask "
                    f"{position}. Pass each mask as PIL.Image.open(path).convert('RGB') to go by the colours, or as "
                    "numpy.asarray(PIL.Image.open(path)) to go by the indices."
                )


def listed_masks(y: Any, n_images: int) -> list[Any]:
    """Check that `y` holds one mask an image, and list them."""
    if y is None:
        raise ValueError("This call requires y to be passed, but the target y is None. Give a mask for each image.")
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    items = y if isinstance(y, list | tuple | pd.Series | Iterator) else np.asarray(y)
    if getattr(items, "ndim", 1) == 0 or hasattr(y, "getbands"):
        raise ValueError("y must be a collection of masks, one for each image. For one mask, pass [mask].")
    items = list(items)
    if len(items) != n_images:
        raise ValueError(
            f"Found inconsistent numbers of samples: {n_images} images and {len(items)} masks. "
            "For one mask, pass [mask]."
        )
    return items


def read_mask(item: Any, shape: tuple[int, ...], unlabeled: Unlabeled, image_shape: ImageShape = None) -> Mask:
    """Read the mask of an image that has this shape. With `image_shape`, it may be a flat row."""
    pixels = _mask_pixels(item, shape, image_shape)
    runs = Runs.of(pixels)
    if pixels.dtype.kind == "f" and not (np.isfinite(runs.values).all() and (runs.values % 1 == 0).all()):
        raise ValueError(
            "Its mask holds fractions or NaN, as after a resize that interpolates. A mask must hold whole numbers, "
            "with the value of `unlabeled` where the class is not known."
        )
    values, firsts, codes = np.unique(
        runs.values, axis=0 if pixels.ndim == 3 else None, return_index=True, return_inverse=True
    )
    ignored = np.array(-1 if unlabeled is None else unlabeled)
    is_kept = (values.reshape(len(values), -1) != ignored).any(axis=1) | (unlabeled is None)
    runs = replace(runs, values=np.where(is_kept, np.cumsum(is_kept) - 1, -1)[codes.ravel()])
    labels = list(map(as_label, values[is_kept]))
    colors = _palette_colors(item, runs.starts[firsts[is_kept]]) if pixels.ndim == 2 else []
    return Mask(runs, labels, pixels.dtype, pixels.ndim == 3, dict(zip(labels, colors, strict=False)))


def _palette_colors(item: Any, places: np.ndarray) -> list[Label]:
    """Return the colours at flat positions of a mask of numbers, or none if it has no palette."""
    if not isinstance(item, str | os.PathLike | Image.Image):
        return []
    shown = as_array(item, Decoding(keep_alpha=True))
    return [as_label(color[:3]) for color in shown.reshape(-1, shown.shape[2])[places]] if shown.ndim == 3 else []


def _mask_pixels(item: Any, shape: tuple[int, ...], image_shape: ImageShape) -> np.ndarray:
    """Return numbers (H, W) or colours (H, W, 3)."""
    if isinstance(item, int | float | np.number | np.bool_):  # The whole image is of one class.
        return np.full(shape[:2], item)
    pixels = as_array(item, Decoding(labels=True))
    if pixels.ndim == 1 and image_shape is not None:
        pixels = pixels.reshape(resolve_shape(len(pixels), image_shape[:2]))
    if pixels.dtype.kind not in "buif" or pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ValueError(
            f"A mask holds numbers (H, W) or colours (H, W, 3), but its mask is {pixels.dtype} of shape {pixels.shape}."
        )
    check_pixel_count(*pixels.shape[:2])
    check_mask_size(pixels.shape, shape)
    if pixels.shape[2:] in ((), (1,)):
        return pixels.reshape(shape[:2])
    alpha = alpha_of(item)
    if alpha is None:
        return pixels
    is_painted = alpha > 0
    if not is_painted.all() and (is_painted & ~pixels[..., :3].any(axis=2)).any():
        raise ValueError(
            "Its mask is partly black and partly transparent, which both count as 0. Paint that class in another "
            "colour, or flatten the mask on a background."
        )
    # Where a painted layer is transparent, its colour is whatever the tool left there.
    return pixels[..., :3] * is_painted[..., np.newaxis]


def check_mask_size(mask: tuple[int, ...], image: tuple[int, ...]) -> None:
    """Refuse a mask that does not lie on its image."""
    if mask[:2] != image[:2]:
        is_transposed = mask[:2] == image[1::-1]
        cause = "One of them is turned, perhaps by an EXIF tag" if is_transposed else "One of them was resized or cut"
        raise ValueError(
            f"It has {image[0]} x {image[1]} pixels, but its mask has the size {mask[0]} x {mask[1]}. {cause}, "
            "or the masks are in another order than the images."
        )


def refuse_smeared(mask: Mask) -> None:
    """Refuse a mask whose values are not classes: too many, or many that lie mostly in specks among other labels."""
    runs = mask.runs
    n_values = len(mask.labels)
    is_labeled = runs.values >= 0
    touches_label = np.append(is_labeled[1:], False) | np.append(False, is_labeled[:-1])
    specks = np.bincount(runs.values[is_labeled & touches_label & (runs.lengths == 1)], minlength=n_values)
    n_stray = np.count_nonzero(2 * specks > runs.counts(n_values))
    if n_stray > _MOST_STRAY_VALUES:
        raise ValueError(
            f"Its mask holds {n_values} different values, many of them in single pixels, as when a mask is saved as "
            "JPEG, resized smoothly or painted with a soft brush. Save it as PNG with one value a class, or "
            "threshold it."
        )
    if n_values > MAX_CLASSES:
        raise ValueError(
            f"Its mask holds {n_values} different values, past the limit of {MAX_CLASSES} classes. If it was saved "
            "as JPEG, save it as PNG. If each object has its own number, pass mask > 0, or use ObjectSegmenter."
        )
