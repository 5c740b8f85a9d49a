import subprocess
import sys

import skimgfund as sg

# Other tests fill the cache too. So this also notes each kernel that the users' jobs load and `precompile`'s did not.
JOBS_AS_USERS_RUN_THEM = """
import warnings
import numpy as np
import pandas as pd
from numba.core import event
from skimage import data
import skimgfund as sg
from skimgfund import _precompile
from skimgfund._kernels.cache import KernelCache

warnings.simplefilter("ignore")
with event.install_recorder("numba:compile") as recorder:
    for job in _precompile.JOBS:
        job()
missed = {each.data["dispatcher"].py_func.__name__ for _, each in recorder.buffer}

load = KernelCache.load_overload
KernelCache.load_overload = lambda self, *key: missed.add(self._function.__name__) or load(self, *key)
samples = [image[::2, ::2] for image in (data.astronaut(), data.coffee(), data.coins(), data.camera())]
for scale in (np.uint8(1), np.uint16(257), np.float32(1 / 255), np.float64(1 / 255)):
    photos = [image * scale for image in samples]
    sg.make_image_classifier().fit(photos, [0, 0, 1, 1]).predict(photos)
    sg.group_faces(photos)
    sg.HSVHistogramTransformer().bin_maps(photos)
    sg.ImageRetriever().fit(photos).search(photos)
    sg.QuadtreeSegmenter().regions(photos)
    sg.ObjectSegmenter().regions(photos)
    sg.BlobDetector().detect(photos)
    sg.HarrisCornerDetector().detect(photos)
    for image, sample in zip(photos[::3], samples[::3]):
        mask = np.atleast_3d(sample)[..., 0] > 120
        sg.find_duplicates([*photos, image[25:, ::-1]])
        sg.find_template([image], image[40:70, 90:120])
        sg.match_template(image, image[40:70, 90:120], mask=np.eye(30) == 0)
        sg.warp_image(image, [[1, 0.1, 0], [0, 1, 2], [1e-4, 0, 1]])
        for model in ("translation", "homography"):
            sg.ImageRegistration(model=model).fit([image]).transform([image[10:, 15:]])
        sg.stitch_images([image[:, :175], image[:, 100:]])
        marks = pd.DataFrame({"row": [10, 50], "col": 40, "height": 30, "width": 30, "label": ["a", "b"]})
        sg.EigenpatchDetector(angles=(0, 20)).fit([image[:100, :100]], [marks]).detect([image])
        sg.measure_regions([mask], [image])
        sg.PixelClassifier().fit([image[:64]], [mask[:64]]).predict([image])
        sg.DefectDetector(0.5).fit([image[k : k + 48, 80:128] for k in range(6)]).detect([image])
print(*missed)
"""


def test_nothing_is_left_to_compile_for_a_new_process_in_any_dtype():
    sg.precompile()
    assert subprocess.check_output([sys.executable, "-c", JOBS_AS_USERS_RUN_THEM], text=True).split() == []
