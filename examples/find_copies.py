"""
Find the copies in a folder
===========================

``find_duplicates`` groups the files that hold the same picture, even after editing. It
leaves out other photographs of the same scene, and it deletes nothing.
"""

# %%
# Make a folder with edited copies of two photographs. The two motorcycle
# photographs were taken side by side, and are not copies.
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image, ImageDraw, ImageOps
from skimage import data

import skimgfund as sg

astronaut = Image.fromarray(data.astronaut())
cat = Image.fromarray(data.chelsea())
left_view, right_view, _ = data.stereo_motorcycle()
poster = ImageOps.expand(astronaut, 30, "black")
pen = ImageDraw.Draw(poster)
pen.text((286, 500), "GOOD MORNING", "white", anchor="mm", font_size=50)
images = {
    "astronaut": astronaut,
    "astronaut_cropped": astronaut.crop((80, 0, 400, 340)),
    "astronaut_grey": astronaut.convert("L"),
    "astronaut_poster": poster,
    "cat": cat,
    "cat_mirrored": ImageOps.mirror(cat),
    "cat_small": cat.resize((150, 100)),
    "cat_turned": cat.rotate(12, Image.Resampling.BICUBIC),
    "motorcycle_left": Image.fromarray(left_view),
    "motorcycle_right": Image.fromarray(right_view),
}
folder = tempfile.TemporaryDirectory()
for name, image in images.items():
    image.save(Path(folder.name) / f"{name}.jpg")

# %%
# Each row of the result is a file that has a copy. Where ``keep`` is False, a kept file
# shows all that it does.
groups = sg.find_duplicates(sorted(Path(folder.name).iterdir()))
groups["name"] = [Path(path).stem for path in groups["path"]]
print(groups[["group", "name", "relation", "keep", "height", "width"]])
sg.plot.duplicates(groups)
folder.cleanup()
plt.show()
