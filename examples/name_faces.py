"""Name faces, and turn strangers away. A quarter of the people are kept out, to act as the strangers."""

import argparse

import numpy as np
from _drawn import faces

import skimgfund as sg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", nargs="?", help="one subfolder of aligned crops for each person")
folder = parser.parse_args().folder
crops, names = sg.datasets.load_image_folder(folder, return_X_y=True) if folder else faces(10)

is_stranger = np.isin(names, np.unique(names)[::4])
is_enrolled = ~is_stranger & (np.arange(len(names)) % 2 == 0)
is_query = ~is_stranger & ~is_enrolled
model = sg.make_face_pipeline(false_accept_rate=0.05).fit(crops[is_enrolled], names[is_enrolled])

print(f"Named correctly: {model.score(crops[is_query], names[is_query]):.1%}")
strangers = model.identify(crops[is_stranger])
print(f"Strangers accepted: {(strangers['status'] == 'known').mean():.1%}\n{strangers.head()}")
