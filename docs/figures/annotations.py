import json
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image
from skimage import data

import skimgfund as sg

photo = data.coffee()
spoon = [
    [400, 66],
    [424, 72],
    [392, 180],
    [398, 268],
    [366, 324],
    [336, 318],
    [324, 276],
    [352, 228],
]
shapes = [
    {"label": "cup", "shape_type": "rectangle", "points": [[170, 16], [412, 305]]},
    {"label": "spoon", "shape_type": "polygon", "points": spoon},
]
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    Image.fromarray(photo).save(folder / "coffee.jpg")
    (folder / "coffee.json").write_text(json.dumps({"shapes": shapes}))
    (table,) = sg.datasets.load_annotations(folder).target

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 2.9))
left.imshow(photo)
left.add_patch(
    plt.Rectangle((170, 16), 242, 289, fill=False, color="cyan", linewidth=1.6)
)
left.add_patch(plt.Polygon(spoon, fill=False, color="cyan", linewidth=1.6))
left.set_axis_off()
left.set_title("As drawn")
sg.plot.boxes(photo, table, ax=right).set_title("As loaded")
