"""Small files, written as the tools write them. Unless told otherwise, each marks BOX on an image of 80 x 60."""

import json

from PIL import Image

BOX = [10, 20, 30, 40]  # row, col, height, width
YOLO_LINE = f"0 0.5 {25 / 60} 0.5 0.5\n"


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def picture(path, size=(80, 60), orientation=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    if orientation:
        exif[274] = orientation
    Image.new("L", size).save(path, exif=exif)
    return str(path)


def voc_object(corners=(21, 11, 60, 40), name="cat", more=""):
    tags = "".join(f"<{tag}>{x}</{tag}>" for tag, x in zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True))
    return f"<object>{more}<name>{name}</name><bndbox>{tags}</bndbox></object>"


def voc(filename="a.jpg", objects=None, size=(80, 60), more=""):
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    objects = voc_object() if objects is None else objects
    return f"<annotation><filename>{filename}</filename>{more}{sides}{objects}</annotation>"


def coco(names=("a.jpg",), annotations=({"bbox": [20, 10, 40, 30]},), size=(80, 60), label="cat", **more):
    content = {
        "images": [{"id": i, "file_name": name, "width": size[0], "height": size[1]} for i, name in enumerate(names)],
        "categories": [{"id": 7, "name": label}],
        "annotations": [{"image_id": 0, "category_id": 7} | each for each in annotations],
    }
    return json.dumps(content | more, ensure_ascii=False)


def labelme(name="a.jpg", shapes=({},), size=(80, 60)):
    plain = {"label": "cat", "points": [[20, 10], [60, 40]], "group_id": None, "shape_type": "rectangle", "flags": {}}
    content = {"imagePath": name, "imageData": None, "imageWidth": size[0], "imageHeight": size[1]}
    return json.dumps(content | {"shapes": [plain | shape for shape in shapes]}, ensure_ascii=False)


def boxes_in(table):
    return table[["row", "col", "height", "width"]].to_numpy().tolist()
