"""
Name the people in a photograph
===============================

The face pipeline goes from whole photographs to names. It finds each face, aligns it
by five landmarks, and compares it with the faces that it was given. A face that is
like none of them is unknown.

The sample data holds one portrait of each named person. So the pictures to name here
are **altered copies** of those portraits, and naming them is much easier than naming
a person on another day. The strangers are other people. :doc:`../benchmarks` gives the
accuracy on separate photographs.

This is a classical method. It is not fit for access control, or for any decision about
a person.
"""

# %%
# Enrol two people from the portraits that come with scikit-image and Matplotlib. With a
# subfolder for each person, ``sg.datasets.load_image_folder`` gives yours.
import matplotlib.pyplot as plt
import numpy as np
from matplotlib import cbook
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from skimage import data

import skimgfund as sg

collins = Image.fromarray(data.astronaut())
hopper = Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
model = sg.make_face_pipeline(detect=True).fit([collins, hopper], ["Collins", "Hopper"])

# %%
# Make a picture that the model has not seen. It holds mirrored, tilted, darkened and
# blurred copies, and two strangers from scikit-image's small crops of news photographs.
first = collins.crop((105, 0, 345, 250))
second = hopper.crop((30, 20, 490, 500))
strangers = [Image.fromarray(np.uint8(255 * data.lfw_subset()[i])) for i in (3, 18)]
tiles = [
    ImageOps.mirror(first).rotate(-12),
    ImageOps.expand(strangers[0], 6, "gray"),
    ImageEnhance.Brightness(second.rotate(15)).enhance(0.6),
    ImageOps.mirror(second).convert("L").filter(ImageFilter.GaussianBlur(4)),
    first.reduce(4),
    ImageOps.expand(strangers[1], 6, "gray"),
]
group = Image.new("RGB", (600, 420))
for place, tile in enumerate(tiles):
    group.paste(tile.resize((200, 210)), (200 * (place % 3), 210 * (place // 3)))

people = model.identify_all([group])
print(people[["row", "col", "label", "distance", "status"]].round(2))
print(f"A face is known up to a distance of {model.threshold_:.2f}.")
sg.plot.named_faces(group, people, linewidth=3)

# %%
# ``identify`` takes the main face of each photograph, also on its side.
sideways = second.rotate(90, expand=True)
others = model.identify([sideways, data.chelsea()])
print(others.round(2))

# %%
# Without any names, ``group_faces`` tells which faces show the same person.
album = [group, sideways, collins]
faces = sg.group_faces(album)
sg.plot.face_groups(faces, album)
plt.show()
