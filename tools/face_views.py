"""Views of the training faces as a candid photograph might show them: turned, partly hidden and badly lit.

Lengths are pixels of a patch, from its centre. The shares and ranges are rough guesses at such photographs.
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import expit

import skimgfund as sg
from skimgfund._core.geometry import fit_matrix, warp
from skimgfund.detection._scene import cut_by_frame

SIDE = 36
ROWS, COLS = np.indices((SIDE, SIDE), np.float32) - (SIDE - 1) / 2
# Where the eyes and the corners of the mouth lie in the mean of `face_crops.npz`, as (row, col).
FRAMING = {"left_eye": (-5.1, -5.4), "right_eye": (-5.1, 5.4), "left_mouth": (5.8, -4.4), "right_mouth": (5.8, 4.4)}

# A face is kept on a canvas with room and detail to spare.
CANVAS = 84
ZOOM = 1.5
CANVAS_CENTRE = (CANVAS - 1) / 2

# A head is a rounded solid with a nose.
HALF_WIDTH, HALF_HEIGHT, HALF_DEPTH = 12.5, 16.5, 14.0
HEAD_ROW = -2.0
NOSE_ROW, NOSE_LENGTH = 1.5, 3.5
FACE_DEPTH = 12.0  # of the eyes and the mouth

N_POSES = 3000
TURNED_SHARE = 0.55
MOST_YAW = 62  # degrees
PITCH_SPREAD = 10
ROLL_SPREAD = 11
PROFILE_NOSE = 0.8  # A nose that is this many eye distances off centre shows a head that can turn no further.
SHIFT_SPREAD = 1.0  # about what the proposer leaves
SCALE_SPREAD = 0.06
STRETCH_SPREAD = 0.04
PLAIN_JITTER = 0.6  # the share of those three in a plain view

NEW_BACKGROUND_SHARE = 0.3
DARKENED_SHARE = 0.25
SIDE_LIT_SHARE = 0.4
SUNGLASSES_SHARE = 0.06
HAT_SHARE = 0.12
HIDDEN_SHARE = 0.2
CUT_OUT_SHARE = 0.05
CUT_BY_FRAME_SHARE = 0.08
SKETCHED_SHARE = 0.03
GRAINY_SHARE = 0.4
USUAL_BLUR = 0.5
BLUR_SPREAD = 0.4  # in its logarithm
GAMMA_SPREAD = 0.25
USUAL_GRAIN = 0.025  # as a share of the standard deviation in the middle


class Face(NamedTuple):
    canvas: np.ndarray
    nose: float  # how far it lies to the right of the middle, in eye distances
    weight: float  # how often it is drawn


class Pose(NamedTuple):
    """Where each pixel of a patch lies on the upright face that looks at the camera."""

    rows: np.ndarray
    cols: np.ndarray
    head: np.ndarray  # 1 on the head, and 0 around it


def cropped_faces(folder):
    margin = (CANVAS - round(ZOOM * SIDE)) // 2
    crops = np.load(folder / "face_crops.npz")["crops"] / np.float32(255)
    enlarged = (cv2.resize(crop, None, fx=ZOOM, fy=ZOOM, interpolation=cv2.INTER_CUBIC) for crop in crops)
    return [Face(np.pad(crop, margin, "reflect"), 0.0, 1.0) for crop in enlarged]


def eyes_and_mouth(points):
    return np.array([(points[f"{name}_row"], points[f"{name}_col"]) for name in FRAMING])


def head_box(points):
    """The upright box (1, 4) that the detector should give for a row of `points.csv`."""
    matrix = fit_matrix(np.array(list(FRAMING.values())), eyes_and_mouth(points), "similarity")
    side = SIDE * np.hypot(*matrix[:2, 0])
    return np.array([[*(matrix[:2, 2] + 0.5 - side / 2), side, side]])


def marked_face(folder, points):
    """Frame a row of `points.csv`, and mirror it if it looks to the left."""
    found = eyes_and_mouth(points)
    matrix = fit_matrix(ZOOM * np.array(list(FRAMING.values())) + CANVAS_CENTRE, found, "similarity")
    image = sg.read_image(folder / "landmarks" / points["file"])
    canvas = warp(image[..., np.newaxis], matrix, (CANVAS, CANVAS))[..., 0]
    eyes = found[1] - found[0]
    nose = ((points["nose_row"], points["nose_col"]) - found.mean(axis=0)) @ eyes / (eyes @ eyes)
    # These faces vary more than the crops do, and the few that are really turned teach most.
    weight = 1.5 + 10 * min(abs(nose), PROFILE_NOSE)
    return Face(canvas if nose > 0 else canvas[:, ::-1].copy(), abs(nose), weight)


def is_in_head(rows, cols, depths):
    half_width = HALF_WIDTH * (1 - 0.25 * np.clip((rows - NOSE_ROW) / 12, 0, 1))  # The jaw is narrower.
    nose = NOSE_LENGTH * np.exp(-((cols / 2.2) ** 2) - ((rows - NOSE_ROW) / 3.5) ** 2)
    height = ((rows - HEAD_ROW) / HALF_HEIGHT) ** 2
    return (cols / half_width) ** 2 + height**2 + ((depths - nose) / HALF_DEPTH) ** 2 < 1


def pose(yaw, pitch, roll):
    """Follow a ray through each pixel to the turned head. The eyes and the mouth stay in the middle."""
    turn = Rotation.from_euler("xyz", (-yaw, pitch, roll), degrees=True).as_matrix().astype(np.float32)
    face_row, face_col, _ = FACE_DEPTH * turn[:, 2]
    flat = np.stack([ROWS + face_row, COLS + face_col], axis=-1)
    starts = flat @ turn[:2]
    steps = np.arange(HALF_DEPTH + NOSE_LENGTH, -HALF_DEPTH / 2, -0.5, dtype=np.float32)
    is_inside = is_in_head(*(starts[..., [axis]] + steps * turn[2, axis] for axis in range(3)))
    rows, cols, depths = np.moveaxis(starts + steps[is_inside.argmax(axis=2), np.newaxis] * turn[2], 2, 0)
    cols += np.sign(cols) * 0.35 * np.maximum(5 - depths, 0)  # The side of the head is given the look of its rim.
    head = is_inside.any(axis=2)
    tilt = Rotation.from_euler("z", roll, degrees=True).as_matrix()[:2, :2].astype(np.float32)
    around = flat @ tilt
    soft_head = blurred(head.astype(np.float32), 0.8)
    return Pose(np.where(head, rows, around[..., 0]), np.where(head, cols, around[..., 1]), soft_head)


def random_poses(random):
    """Poses in the order of their yaw, which is to the right."""
    yaws = MOST_YAW * random.random(N_POSES) * np.where(random.random(N_POSES) < TURNED_SHARE, 1, 0.15)
    return [pose(yaw, random.normal(0, PITCH_SPREAD), random.normal(0, ROLL_SPREAD)) for yaw in np.sort(yaws)]


def blurred(pixels, sigma):
    return cv2.GaussianBlur(pixels, None, sigma)


def blend(pixels, other, share):
    return pixels + share * (other - pixels)


def oval(rows, cols, centre, radii):
    return expit(2 * min(radii) * (1 - np.hypot((rows - centre[0]) / radii[0], (cols - centre[1]) / radii[1])))


def sketched(pixels):
    """Pixels on 0..1 as in a drawing: dark lines on even paper."""
    pixels = pixels + 0.02  # so that black has a ratio
    return np.minimum(pixels / blurred(pixels, 2.0), 1) ** 2


def with_grain(pixels, random):
    middle = pixels[len(pixels) // 4 : -len(pixels) // 4, pixels.shape[1] // 3 : -pixels.shape[1] // 3]
    strength = USUAL_GRAIN * random.lognormal(0, 0.8) * float(middle.std())
    return pixels + strength * random.standard_normal(pixels.shape, np.float32)


class Studio:
    """Draws views of faces. `textures` are patches of scenes, for what lies behind and before a head."""

    def __init__(self, textures, random):
        self.textures = textures
        self.random = random
        self.poses = random_poses(random)

    def views(self, faces, count, view):
        """Return patches (count, SIDE, SIDE, 1), half of them mirrored. `view` is one of the next two methods."""
        weights = np.array([face.weight for face in faces])
        chosen = self.random.choice(len(faces), count, p=weights / weights.sum())
        patches = np.array([view(faces[index]) for index in chosen], np.float32)[..., np.newaxis]
        patches[::2] = patches[::2, :, ::-1]
        return patches

    def plain(self, face):
        posed = self.poses[self.random.integers(int(N_POSES * (1 - TURNED_SHARE)))]
        return self.out_of_focus(self.photographed(face, posed, PLAIN_JITTER))

    def candid(self, face):
        random = self.random
        room_to_turn = max(1 - face.nose / PROFILE_NOSE, 0) ** 0.3
        posed = self.poses[int(random.random() * room_to_turn * N_POSES)]
        pixels = self.photographed(face, posed, 1.0).clip(0, 1)
        pixels = self.covered(self.lit(pixels, posed), posed).astype(np.float32)
        if self.happens(SKETCHED_SHARE):
            pixels = sketched(pixels)
        pixels = self.out_of_focus(pixels) ** random.lognormal(0, GAMMA_SPREAD)
        return self.framed(with_grain(pixels, random) if self.happens(GRAINY_SHARE) else pixels)

    def out_of_focus(self, pixels):
        return blurred(pixels, USUAL_BLUR * self.random.lognormal(0, BLUR_SPREAD))

    def happens(self, share):
        return self.random.random() < share

    def texture(self):
        """A patch of any brightness, whose contrast is often low."""
        patch = self.textures[self.random.integers(len(self.textures))]
        return ((patch - patch.mean()) * self.random.random() + self.random.random()).clip(0, 1)

    def photographed(self, face, posed, jitter):
        random = self.random
        zooms = (ZOOM * (random.lognormal(0, SCALE_SPREAD) * random.lognormal(0, STRETCH_SPREAD, 2)) ** jitter).tolist()
        centre = random.normal(CANVAS_CENTRE, jitter * ZOOM * SHIFT_SPREAD, 2).tolist()
        rows, cols = zooms[0] * posed.rows + centre[0], zooms[1] * posed.cols + centre[1]
        canvas = face.canvas[:, ::-1] if face.nose < 0.05 and self.happens(0.5) else face.canvas
        return cv2.remap(canvas, cols, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)

    def lit(self, pixels, posed):
        random = self.random
        if self.happens(DARKENED_SHARE):  # The data has few dark or backlit faces. Dark skin keeps its highlights.
            skin = random.uniform(0.35, 0.8) * pixels ** random.uniform(1, 1.8)
            pixels = blend(pixels, skin, posed.head)
        if self.happens(SIDE_LIT_SHARE):
            down, across = random.normal(0, (0.15, 0.25))
            shadow = expit(down * posed.rows + across * posed.cols + random.normal())
            pixels = pixels * (1 - random.uniform(0.3, 0.85) * shadow * posed.head)
        return pixels

    def covered(self, pixels, posed):
        random = self.random
        if self.happens(NEW_BACKGROUND_SHARE):
            neck = oval(posed.rows, posed.cols, (16, 0), (12, 8))
            pixels = blend(self.texture(), pixels, np.maximum(posed.head, neck))
        if self.happens(SUNGLASSES_SHARE):
            lenses = oval(posed.rows, np.abs(posed.cols), (-4.5, 5.4), random.uniform((2.5, 4), (4, 5.2)))
            pixels = pixels * (1 - random.uniform(0.6, 0.95) * lenses)
        if self.happens(HAT_SHARE):
            brim = random.uniform(-12, -7)
            pixels = pixels * (1 - random.uniform(0, 0.7) * posed.head * expit(brim + 4 - posed.rows))
            hat = oval(posed.rows, posed.cols, (brim - 8, 0), (8, random.uniform(14, 26)))
            pixels = blend(pixels, self.texture(), hat)
        if self.happens(HIDDEN_SHARE):  # by a hand, a microphone or another head, which reaches in from the rim
            direction = random.uniform(-0.65, 0.65) * np.pi
            radii = random.uniform(4, 16, 2)
            centre = (radii + random.uniform(0, 8)) * (np.cos(direction), np.sin(direction))
            pixels = blend(pixels, self.texture(), oval(ROWS, COLS, centre, radii))
        return pixels

    def framed(self, pixels):
        """Now and then, cut the face out tightly on a plain ground, or let the frame cut it, as a search reads that."""
        random = self.random
        if self.happens(CUT_OUT_SHARE):
            top, bottom, left, right = random.integers((3, 0, 2, 2), (8, 6, 8, 8))
            ground = np.full_like(pixels, random.random())
            inside = np.s_[top : SIDE - bottom, left : SIDE - right]
            ground[inside] = pixels[inside]
            return blurred(ground, 0.4)
        cut_by_frame(pixels[np.newaxis], [self.happens(CUT_BY_FRAME_SHARE)], 1.0, random)
        return pixels
