"""
Find photographs that look alike
================================

``ImageRetriever`` describes each image by its colours and textures, and lists those
nearest to a query. The collection here is made of square pieces of six photographs. For
your own folder, fit on the paths that ``sg.datasets.load_image_folder`` lists.
"""

# %%
# Cut sixteen pieces from each photograph, at random places.
import matplotlib.pyplot as plt
import numpy as np
from skimage import data

import skimgfund as sg

photos = {
    "astronaut": data.astronaut(),
    "cat": data.chelsea(),
    "coffee": data.coffee(),
    "rocket": data.rocket(),
    "galaxies": data.hubble_deep_field(),
    "tissue": data.immunohistochemistry(),
}
random = np.random.default_rng(0)
pieces = []
for photo in photos.values():
    for row, col in random.integers(0, np.subtract(photo.shape[:2], 160), (16, 2)):
        pieces.append(photo[row : row + 160, col : col + 160])
labels = np.repeat(list(photos), 16)

# %%
# Index half of them, and search with a piece from the other half.
collection = pieces[::2]
retriever = sg.ImageRetriever().fit(collection, labels[::2])
query = pieces[33]
results = retriever.search([query], n_neighbors=5)
print(results[["rank", "match", "label", "score"]])
sg.plot.matches(query, results, collection, n_columns=3)

# %%
# Mean average precision is 1 if every query ranks the pieces of its own photograph
# above all others.
precision = retriever.score(pieces[1::2], labels[1::2])
print(f"Mean average precision: {precision:.2f}")
sg.plot.similarity_matrix(retriever.similarity_matrix(), labels[::2])
plt.show()
