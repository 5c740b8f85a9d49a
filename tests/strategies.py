"""Hypothesis strategies that favour tiny and odd images."""

import numpy as np
from hypothesis import strategies as st


@st.composite
def images(draw, max_side=24, channels=(None, 3), dtypes=(np.uint8, np.uint16, np.float32, np.float64)):
    shape = (draw(st.integers(1, max_side)), draw(st.integers(1, max_side)))
    n_channels = draw(st.sampled_from(channels))
    dtype = np.dtype(draw(st.sampled_from(dtypes)))
    values = np.random.default_rng(draw(st.integers(0, 2**16))).random(shape + ((n_channels,) if n_channels else ()))
    return values.astype(dtype) if dtype.kind == "f" else np.rint(values * np.iinfo(dtype).max).astype(dtype)


def unit_scale(image):
    """The image as float64 on 0..1."""
    return image / np.iinfo(image.dtype).max if image.dtype.kind == "u" else image.astype(float)


def luma(image):
    """Rec. 601 luma as float64 on 0..1."""
    return unit_scale(image) @ [0.299, 0.587, 0.114] if image.ndim == 3 else unit_scale(image)
