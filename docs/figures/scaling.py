import tracemalloc

import matplotlib.pyplot as plt
from sklearn.datasets import load_sample_images

import skimgfund as sg

path = load_sample_images().filenames[0]
transformer = sg.HSVHistogramTransformer(n_jobs=1)
transformer.transform([path])  # Loading the kernels is not to be counted.


def peak_megabytes(n_files, read):
    tracemalloc.start()
    transformer.transform([read(path) for _ in range(n_files)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


counts = [1, 20, 40, 80]
figure, ax = plt.subplots(figsize=(8, 2.6))
for label, read in {"Arrays, read first": sg.read_image, "Paths": str}.items():
    ax.plot(counts, [peak_megabytes(n, read) for n in counts], marker="o", label=label)
ax.set(xlabel="Photographs", ylabel="Peak memory in MB")
ax.legend()
