"""Look at a set of aligned faces through its principal components and its discriminant axes."""

import argparse

import matplotlib.pyplot as plt
from _drawn import faces, output

import skimgfund as sg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", nargs="?", help="one subfolder of crops for each person")
folder = parser.parse_args().folder
crops, names = sg.datasets.load_image_folder(folder, return_X_y=True) if folder else faces()
crops = sg.ImageResizer((72, 60), mode="gray", interpolation="bilinear").transform(crops)

model = sg.Eigenfaces(0.95).fit(crops[1:])
print(f"{model.n_components_} components explain 95% of the variance.")

figure, axes = plt.subplot_mosaic("AAB;AAC;DDE", figsize=(14, 9), layout="constrained")
sg.plot.eigenfaces(model, ax=axes["A"])
sg.plot.cumulative_variance(model, ax=axes["B"])
sg.plot.coefficients(model, crops[0], ax=axes["C"])
sg.plot.reconstructions(model, crops[0], ax=axes["D"]).set_title("A picture that was left out of the fit")
sg.plot.lda_projection(sg.FisherLDA().fit(crops[::2], names[::2]), crops[1::2], names[1::2], ax=axes["E"])
figure.savefig(output("eigenfaces.png"))
sg.plot.morph(model.morph(crops[1], crops[-1], 15), output("morph.gif"))
