"""The weights of the perceptual merge criterion, as fitted by `tools/fit_merge_weights.py`."""

WEIGHTS = {
    # How two regions differ as wholes: a weighted sum.
    "lightness": 0.882,
    "chroma": 2.38,
    "lightness_histogram": 0.134,
    "chroma_histogram": 0.236,
    "texture": 4.65,
    # The contrast along their boundary: another.
    "fine_edge": 3.6,
    "middle_edge": 4.5,
    "coarse_edge": 4.59,
    "texture_edge": 3.28,
    # The gradient inside them, which makes an edge less telling.
    "least_clutter": 0.092,
    "busier_side": 0.342,
    # Powers of the first sum, the clutter, the regions' sizes, and how much of the smaller touches the other.
    "region_power": 1.12,
    "clutter_power": 0.369,
    "size_power": 0.544,
    "larger_size_power": 0.0568,
    "contact_power": 0.709,
    "least_contact": 1.61,
    # How cleanly their colours separate.
    "least_spread": 0.0258,
    "separation_power": 0.526,
    "separation": 0.123,
    # An image with little colour offers less evidence, so what it has counts for more.
    "least_colour": 0.0158,
    "colour_power": 0.444,
    # Scales the cost so that 1 is where merging should stop.
    "gain": 76.3,
}
