"""Prints the time that OpenCV's linemod takes over each picture, and its matches, with a template at 360 angles."""

import json
import pickle
import sys

import cv2
import numpy as np
from linemod_matches import best_matches
from measure import milliseconds

cover, pictures = pickle.load(sys.stdin.buffer)
detector = cv2.linemod.Detector([cv2.linemod.ColorGradient.create(10, 63, 55)], [4, 8])
sizes = {}
for angle in range(360):
    warp = cv2.getRotationMatrix2D((cover.shape[1] / 2, cover.shape[0] / 2), angle, 1)
    part = cv2.warpAffine((255 * cover).astype(np.uint8), warp, cover.shape[::-1])
    number, box = detector.addTemplate([cv2.cvtColor(part, cv2.COLOR_GRAY2BGR)], "part", cv2.dilate(part, None))
    sizes["part", number] = box
assert detector.numTemplates() == 360
coloured = [cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR) for picture in pictures]
(total,) = milliseconds(lambda: [detector.match([picture], 80) for picture in coloured], repeats=2)
print(json.dumps([total / len(coloured), [best_matches(detector.match([each], 80)[0], sizes) for each in coloured]]))
