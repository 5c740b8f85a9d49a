from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy.io import savemat

from skimgfund.datasets import find_unreadable, load_image_folder, load_mat_images


def fill(folder, images=(), others=()):
    for name in (*images, *others):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name in images:
            Image.new("L", (4, 4)).save(folder / name, "PNG")
        else:
            (folder / name).write_bytes(b"not a picture")


def test_every_image_and_nothing_else_in_natural_order(tmp_path):
    images = ["a 2.PNG", "a 10.png", "B.JPG", "été 1.png", "no_extension", "odd.dat", "s2/x.png", "s10/x.png"]
    clutter = [".DS_Store", "Thumbs.db", "._a.jpg", "README", "notes.txt", "paper.pdf", "weights.h5", "__MACOSX/a.jpg"]
    fill(tmp_path, [*images, ".ipynb_checkpoints/a.png"], clutter)
    (tmp_path / "s2" / "loop").symlink_to(tmp_path)
    assert [str(Path(path).relative_to(tmp_path)) for path in load_image_folder(tmp_path).data] == images


def test_labels_come_from_folders_names_or_a_function(tmp_path):
    fill(tmp_path, ["cats/1_tom.png", "dogs/2_rex.png"])
    assert load_image_folder(tmp_path).target.tolist() == ["cats", "dogs"]
    assert load_image_folder(tmp_path, r"_(\w+)\.", return_X_y=True)[1].tolist() == ["tom", "rex"]
    assert load_image_folder(tmp_path, lambda path: int(path.name[0])).target.tolist() == [1, 2]
    assert load_image_folder(tmp_path, None).target is None
    with pytest.raises(ValueError, match=r"2_rex\.png does not match"):
        load_image_folder(tmp_path, "(tom)")
    with pytest.raises(ValueError, match="exactly one group"):
        load_image_folder(tmp_path, "folders")


def test_an_empty_or_missing_folder_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="no images"):
        load_image_folder(tmp_path)
    with pytest.raises(FileNotFoundError, match="elsewhere"):
        load_image_folder(tmp_path / "elsewhere")


def test_no_photo_is_dropped_silently(tmp_path):
    fill(tmp_path, ["good.png"], ["damaged.jpg"])
    (tmp_path / "link.png").symlink_to(tmp_path / "nowhere.png")
    assert [Path(path).name for path in load_image_folder(tmp_path).data] == ["damaged.jpg", "good.png", "link.png"]
    fill(tmp_path, others=["IMG_1.HEIC"])
    with pytest.raises(OSError, match=r"IMG_1\.HEIC"):
        load_image_folder(tmp_path)
    table = find_unreadable(tmp_path)
    assert [Path(path).name for path in table["path"]] == ["damaged.jpg", "IMG_1.HEIC", "link.png"]
    assert table["image"].tolist() == [0, 2, 3]
    assert find_unreadable([tmp_path / "good.png"]).empty


def test_a_phone_photo_without_its_extension_is_not_dropped(tmp_path):
    (tmp_path / "IMG_2").write_bytes(b"\0\0\0\x18ftypheic" + bytes(40))
    assert len(find_unreadable(tmp_path)) == 1


def test_mat_images_come_from_columns_or_a_stack(tmp_path):
    images, path = np.arange(72, dtype=np.uint8).reshape(3, 4, 6), tmp_path / "set.mat"
    columns = np.column_stack([image.ravel(order="F") for image in images])
    savemat(path, {"columns": columns, "stack": images.transpose(1, 2, 0), "squares": columns[:16]})
    assert_array_equal(load_mat_images(path, "columns", (4, -1)), images)
    assert_array_equal(load_mat_images(path, "stack"), images)
    assert_array_equal(load_mat_images(path, "squares"), images[..., :4])
    with pytest.raises(ValueError, match="image_shape"):
        load_mat_images(path, "columns")
    with pytest.raises(ValueError, match="'stack'"):
        load_mat_images(path, "other")
    path.write_bytes(b"text")
    with pytest.raises(ValueError, match=r"set\.mat"):
        load_mat_images(path, "stack")
