import pickle

import matplotlib.pyplot as plt
from skimage import data

import skimgfund as sg

photos = [data.chelsea(), data.coffee(), data.rocket(), data.astronaut()]
images = sg.ImageResizer((120, 120), aspect="crop").transform(photos)
loaded = pickle.loads(pickle.dumps(sg.Eigenfaces().fit(images)))

figure, ax = plt.subplots(figsize=(8, 2.4))
sg.plot.eigenfaces(loaded, n_components=3, ax=ax)
