"""What OC-Cam is measured against."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import cv2
import dlib
import numpy as np

from occam.shared.stack import Stack

_HOG_MARGIN = 24

CONTRIB = Path(__file__).parent.parent / "build/contrib"


def textbook_contours(stack: Stack, threshold: float = 0.15) -> np.ndarray:
    """Raskar et al. 2004 in NumPy and OpenCV, with the paper's clean-up. 0.15 is its best threshold."""
    lit = [np.maximum(frame.astype(np.float32) - stack.dark, 0) for frame in stack.frames]
    brightest = np.maximum.reduce(lit)
    confidence = np.zeros_like(brightest)
    for flash, frame in zip(stack.flashes, lit, strict=True):
        ratio = (frame + 2) / (brightest + 2)
        dx, dy = cv2.Sobel(ratio, cv2.CV_32F, 1, 0, scale=0.25), cv2.Sobel(ratio, cv2.CV_32F, 0, 1, scale=0.25)
        angle = np.radians(flash.angle)
        np.maximum(confidence, dx * np.float32(np.cos(angle)) - dy * np.float32(np.sin(angle)), out=confidence)
    joined = cv2.morphologyEx((confidence > threshold).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((2, 2), np.uint8))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(joined)
    keep = stats[:, cv2.CC_STAT_AREA] >= 100
    keep[0] = False
    return keep[labels]


class Hog:
    """dlib's HOG detector, given a box in every training picture."""

    def __init__(self, folder: Path, *, mirror: bool = False, cost: float = 5, reflect: bool = False) -> None:
        self._border = cv2.BORDER_REFLECT_101 if reflect else cv2.BORDER_REPLICATE
        notes = json.loads((folder / "train_boxes.json").read_text())
        boxes = np.array([note["bbox"] for note in notes["annotations"]])
        # dlib wants one aspect ratio.
        aspect = np.median(boxes[:, 2] / boxes[:, 3])
        halves = np.sqrt(boxes[:, 2:].prod(axis=1) / aspect)[:, None] / 2 * (aspect, 1)
        centres = boxes[:, :2] + boxes[:, 2:] / 2 + _HOG_MARGIN
        corners = np.rint(np.hstack([centres - halves, centres + halves])).astype(int).tolist()
        backgrounds = sorted((folder / "train/backgrounds").iterdir())
        paths = [folder / "train/images" / image["file_name"] for image in notes["images"]] + backgrounds
        options = dlib.simple_object_detector_training_options()
        options.C, options.num_threads, options.add_left_right_image_flips, options.upsample_limit = cost, 1, mirror, 0
        options.detection_window_size = int(np.percentile(boxes[:, 2:].prod(axis=1), 10))
        rectangles = [[dlib.rectangle(*each)] for each in corners] + [[]] * len(backgrounds)
        pictures = [self.prepare(grey_picture(path)) for path in paths]
        self._detector = dlib.train_simple_object_detector(pictures, rectangles, options)

    def prepare(self, picture: np.ndarray) -> np.ndarray:
        """dlib needs room around objects that fill the frame. This is left out of its time."""
        return cv2.copyMakeBorder(picture, *[_HOG_MARGIN] * 4, self._border)

    def detect(self, prepared: np.ndarray) -> list[tuple[float, tuple[int, int, int, int]]]:
        boxes, scores, _ = dlib.simple_object_detector.run_multiple([self._detector], prepared, 0, -1.0)
        return [
            (score, (box.left() - _HOG_MARGIN, box.top() - _HOG_MARGIN, box.width(), box.height()))
            for box, score in zip(boxes, scores, strict=True)
        ]


def grey_picture(path: Path) -> np.ndarray:
    """A photograph, or a stack's picture without shadows."""
    return np.max([cv2.imread(each, cv2.IMREAD_GRAYSCALE) for each in (path.iterdir() if path.is_dir() else [path])], 0)


def linemod(cover: np.ndarray, pictures: list[np.ndarray]) -> tuple[float, list[list[list]]]:
    """Its milliseconds a picture, and each picture's matches as label, similarity and box.

    It is only in OpenCV's contrib build, which cannot share a process with the plain one.
    """
    here, environment = Path(__file__).parent, os.environ | {"PYTHONPATH": str(CONTRIB)}
    job = pickle.dumps((cover, pictures))
    return json.loads(subprocess.check_output([sys.executable, here / "linemod.py"], input=job, env=environment))
