"""From a group photograph to names: detect the faces, crop them, and recognise each."""

import argparse

from _drawn import faces, output, scene

import skimgfund as sg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("people", nargs="?", help="one subfolder of aligned face crops for each person")
parser.add_argument("photo", nargs="?", help="the group photograph")
parser.add_argument("background", nargs="?", help="a folder of scenes without faces")
arguments = parser.parse_args()
if arguments.people and not arguments.photo:
    parser.error("give a photograph as well")
if arguments.people:
    (crops, names), photo = (
        sg.datasets.load_image_folder(arguments.people, return_X_y=True),
        sg.read_image(arguments.photo),
    )
    background = arguments.background and sg.datasets.load_image_folder(arguments.background).data
else:
    (crops, names), background = faces(), [scene(100 + seed) for seed in range(20)]
    photo = scene(999, [(20, 20, 72, 60), (30, 120, 60, 50), (100, 190, 90, 75), (120, 60, 66, 55)], [0, 3, 5, 8])
    print("The photograph shows person A, person D, person F and person I.")

boxes = sg.EigenpatchDetector(verbose=True).fit(crops, background=background).detect([photo])
if boxes.empty:
    raise SystemExit("No faces were found.")
corners = boxes[["row", "col", "height", "width"]].round().astype(int).to_numpy()
found = [photo[row : row + height, col : col + width] for row, col, height, width in corners]
people = sg.make_face_pipeline().fit(crops, names).identify(found)
print(boxes.join(people).round(2))
sg.plot.boxes(photo, boxes, people["label"]).figure.savefig(output("group_photo.png"))
