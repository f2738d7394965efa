"""Prints the time that OpenCV's linemod takes over each picture, with a part's template at each of 360 angles."""

import pickle
import sys

import cv2
import numpy as np
from measure import milliseconds

cover, pictures = pickle.load(sys.stdin.buffer)
detector = cv2.linemod.Detector([cv2.linemod.ColorGradient.create(10, 63, 55)], [4, 8])
for angle in range(360):
    warp = cv2.getRotationMatrix2D((cover.shape[1] / 2, cover.shape[0] / 2), angle, 1)
    part = cv2.warpAffine((255 * cover).astype(np.uint8), warp, cover.shape[::-1])
    detector.addTemplate([cv2.cvtColor(part, cv2.COLOR_GRAY2BGR)], "part", cv2.dilate(part, None))
assert detector.numTemplates() == 360
coloured = [cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR) for picture in pictures]
print(milliseconds(lambda: [detector.match([picture], 80) for picture in coloured], repeats=2)[0] / len(coloured))
