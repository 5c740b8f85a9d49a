"""
Find the same object in another photograph
==========================================

``InstanceRetriever`` matches keypoints and then checks that they lie in the same
arrangement. It finds an object from another viewpoint, and it can tell when the
collection does not hold the object at all.
"""

# %%
# The catalogue holds one photograph of each of six things.
import matplotlib.pyplot as plt
from PIL import Image
from skimage import data

import skimgfund as sg

left_view, right_view, _ = data.stereo_motorcycle()
catalogue = {
    "astronaut": data.astronaut(),
    "cat": data.chelsea(),
    "coffee": data.coffee(),
    "motorcycle": left_view,
    "rocket": data.rocket(),
    "cameraman": data.camera(),
}
images = list(catalogue.values())
retriever = sg.InstanceRetriever().fit(images, list(catalogue))

# %%
# The first query is a part of another photograph of the motorcycle, turned. The second
# shows nothing in the catalogue.
turned = Image.fromarray(right_view).rotate(35, Image.Resampling.BICUBIC)
queries = [turned.crop((150, 60, 600, 440)), data.coins()]
results = retriever.search(queries, n_neighbors=3)
print(results[["image", "rank", "label", "inliers", "score"]])

_, ax = plt.subplots(figsize=(6.4, 3.2), layout="constrained")
sg.plot.matches(queries[0], results[:1], images, ax=ax)

# %%
# Every query has a best match, but only one with inliers is confirmed.
best = results[results["rank"] == 1]
answers = best["label"].where(best["inliers"] > 0, "not in the catalogue").tolist()
print(answers)
plt.show()
