import matplotlib.pyplot as plt
from skimage import data

import skimgfund as sg

faces = data.lfw_subset()[:100]
model = sg.Eigenfaces().fit(faces[:80])

figure, (top, bottom) = plt.subplots(2, figsize=(8, 3.9))
sg.plot.eigenfaces(model, n_components=5, ax=top)
sg.plot.reconstructions(model, faces[85], counts=[1, 5, 15, 40, 79], ax=bottom)
