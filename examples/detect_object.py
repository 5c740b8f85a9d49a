"""Train a detector on a few dozen crops of an object, and find it in a new scene. By default, a warning sign."""

import argparse

from _drawn import output, scene

import skimgfund as sg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("crops", nargs="?", help="a folder of aligned crops of the object")
parser.add_argument("image", nargs="?", help="a scene to search")
parser.add_argument("background", nargs="?", help="a folder of scenes without the object")
arguments = parser.parse_args()
if arguments.crops and not arguments.image:
    parser.error("give a scene to search as well")
if arguments.crops:
    crops, image = sg.datasets.load_image_folder(arguments.crops).data, arguments.image
    background = arguments.background and sg.datasets.load_image_folder(arguments.background).data
else:
    crops = [scene(seed, [(20, 20, 40, 44)], shape=(80, 84))[20:60, 20:64] for seed in range(36)]
    background = [scene(100 + seed) for seed in range(20)]
    image = scene(0, [(20, 30, 30, 33), (90, 100, 80, 88), (0, 245, 50, 55)])

boxes = sg.EigenpatchDetector(verbose=True).fit(crops, background=background).detect([image])
print(boxes.round(1))
sg.plot.boxes(image, boxes).figure.savefig(output("detections.png"))
